"""Studies with their labels. Files are the truth; the SQLite index only remembers what was read from them."""

from pathlib import Path
from typing import TYPE_CHECKING

from tumorlabel.store.workspace import Workspace

if TYPE_CHECKING:
    from tumorlabel.images.cases import Case

__all__ = ["Workspace", "open_cases"]


def open_cases(source: Path, workspace: Path | None = None) -> list["Case"]:
    """The cases of a folder or a case list, and those uploaded, each with its newest label. Nothing is created."""
    # Imported here, since inference and training use this package's durable writes alone.
    from tumorlabel.store.catalogue import Catalogue

    return Catalogue.read_only(source, workspace).cases()
