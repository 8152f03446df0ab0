"""Tell a file's format from its name."""

from enum import Enum
from typing import Final


class Format(Enum):
    PICTURE = "picture"
    VOLUME = "volume"
    DICOM = "DICOM"


EXTENSIONS: Final = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"), Format.PICTURE),
    **dict.fromkeys((".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".mha"), Format.VOLUME),
    **dict.fromkeys((".dcm", ".dicom", ".ima"), Format.DICOM),
}


def split_extension(name: str) -> tuple[str, str]:
    """Return the stem and the lower-case image extension, which is empty if the name has none. Other dots stay."""
    for count in (2, 1):
        stem = name.rsplit(".", count)[0]
        if (extension := name[len(stem) :].lower()) in EXTENSIONS:
            return stem, extension
    return name, ""


def format_of(name: str) -> Format:
    """DICOM files go by any name, so whatever is not known to be something else may be one."""
    return EXTENSIONS.get(split_extension(name)[1], Format.DICOM)
