"""Options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tumorlabel.errors import InputError

if TYPE_CHECKING:
    from tumorlabel.images.cases import Case

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A bundle's name, such as us_deepgrow.")]
Sources = Annotated[list[Path], typer.Argument(metavar="CASES...", help="Folders of studies, or CSV case lists.")]
WorkspaceOption = Annotated[
    Path | None, typer.Option("--workspace", help="Where labels and trained models are, if not in CASES/.tumorlabel.")
]


def numbers(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, not {text!r}.") from None


def labelled_cases(sources: Sequence[Path], workspace: Path | None) -> "list[Case]":
    from tumorlabel.store import open_cases

    return [case for source in sources for case in open_cases(source, workspace) if case.masks]


def models_folder(source: Path, workspace: Path | None) -> Path:
    from tumorlabel.store.workspace import Workspace

    return Workspace.of(source, workspace).models
