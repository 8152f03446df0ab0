"""What someone sees who opens the server's address."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

router = APIRouter()


@router.get("/", include_in_schema=False)
async def home() -> PlainTextResponse:
    return PlainTextResponse("tumorlabel is running. Enter this address in the MONAI Label module of 3D Slicer.\n")
