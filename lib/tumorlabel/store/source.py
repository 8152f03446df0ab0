"""Where the images come from."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tumorlabel.images.cases import Case, find_cases
from tumorlabel.images.reading import scan_files


class Source:
    """A folder or a case list. A source of another kind overrides these, and gives each image a local path."""

    def __init__(self, path: Path, cache: Path | None = None) -> None:
        self.path, self._cache = path.resolve(), cache

    def cases(self) -> list[Case]:
        return find_cases(self.path, cache=self._cache)

    def files(self, case: Case) -> list[Path]:
        """The files that hold the case's image, ready to be read."""
        return scan_files(case.image)

    def is_at_hand(self, case: Case) -> bool:
        """Whether `files` costs no download. A pass over all images leaves the others out."""
        return True

    def state(self, known: Iterable[Case]) -> int:
        """A number that changes whenever the cases may have, and costs far less than finding them."""
        paths = _walk(self.path) if self.path.is_dir() else (self.path, *(case.image for case in known))
        total = 0
        for path in paths:
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116
                total += hash((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return total


def _walk(root: Path) -> Iterator[str]:
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (f"{folder}{os.sep}{name}" for name in names if not name.startswith("."))
