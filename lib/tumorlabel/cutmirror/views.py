"""Cutting an image in four at a centre, mirroring each quarter into a whole view, and folding views back.

Images are NumPy arrays or tensors whose last two axes are the plane; (y, x) is an offset along those two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from tumorlabel.errors import InputError

Cut = Literal["hv", "diagonal"]
CUTS: tuple[Cut, ...] = ("hv", "diagonal")
SIGNS = ((1, 1), (1, -1), (-1, -1), (-1, 1))
"""On which side of each cutting line the quarters A, B, C and D lie; also the four reflections."""
Pixel = tuple[int, int]


def _across_cuts(cut: Cut, y: Any, x: Any) -> tuple[Any, Any]:
    return (y, x) if cut == "hv" else (x + y, x - y)


def reflected(cut: Cut, y: Any, x: Any, signs: tuple[Any, Any]) -> tuple[Any, Any]:
    """Reflect offsets in each cutting line whose sign is -1."""
    first, second = (offset * sign for offset, sign in zip(_across_cuts(cut, y, x), signs, strict=True))
    return (first, second) if cut == "hv" else ((first - second) / 2, (first + second) / 2)


def quarter_at(cut: Cut, y: Any, x: Any) -> np.ndarray:
    """Return the quarter that holds each offset. A pixel on a cutting line is in both; this names one."""
    first, second = _across_cuts(cut, y, x)
    return np.where(first >= 0, np.where(second >= 0, 0, 1), np.where(second >= 0, 3, 2))


def offsets(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (y, x) of a square's cells from its middle, as a column and a row."""
    along = np.arange(side, dtype=np.float32) - (side - 1) / 2
    return along[:, None], along[None]


@lru_cache(maxsize=8)
def sources(cut: Cut, quarter: int, side: int) -> np.ndarray:
    """Return, for each cell of a view, the flat index of the square's cell that it shows."""
    y, x = offsets(side)
    first, second = (np.where(offset < 0, np.int8(-1), np.int8(1)) for offset in _across_cuts(cut, y, x))
    y, x = reflected(cut, y, x, (first * SIGNS[quarter][0], second * SIGNS[quarter][1]))
    return (y + (side - 1) / 2).astype(np.int32) * side + (x + (side - 1) / 2).astype(np.int32)


def mirror(square: Any, cut: Cut, quarter: int) -> Any:
    """Fill a square, of odd or even side, with four copies of one of its quarters."""
    return square.reshape(*square.shape[:-2], -1)[..., sources(cut, quarter, square.shape[-1])]


@dataclass(frozen=True)
class View:
    """Where one mirrored image comes from. The cutting lines run through the centre pixel, so `side` is odd."""

    cut: Cut
    quarter: int
    shape: Pixel
    centre: Pixel
    side: int

    def square(self, image: Any) -> Any:
        """Return the square about the centre, not yet mirrored, with zeros beyond the image."""
        rows, columns = (np.arange(self.side) + at - self.side // 2 for at in self.centre)
        height, width = self.shape
        square = image[..., columns.clip(0, width - 1)][..., rows.clip(0, height - 1), :]
        square[..., (rows < 0) | (rows >= height), :] = 0
        square[..., (columns < 0) | (columns >= width)] = 0
        return square

    def of(self, image: Any) -> Any:
        return mirror(self.square(image), self.cut, self.quarter)


def views_of(shape: Sequence[int], centre: Sequence[float], cuts: Sequence[Cut] = CUTS) -> list[View]:
    """Return four views for each cut. A horizontal-vertical one is as large as its quarter needs, a diagonal one
    as large as the whole image does."""
    if unknown := set(cuts) - set(CUTS):
        raise InputError(f"There is no cut {min(unknown)!r}. Choose from {', '.join(CUTS)}.")
    height, width = shape
    if len(centre) != 2 or not (-0.5 <= centre[0] < height - 0.5 and -0.5 <= centre[1] < width - 0.5):
        raise InputError(f"The centre {list(centre)} is no pixel of the image, which is {height} x {width}.")
    row, column = int(centre[0] + 0.5), int(centre[1] + 0.5)
    down, across = {1: height - 1 - row, -1: row}, {1: width - 1 - column, -1: column}
    radii = [max(down[first], across[second]) for first, second in SIGNS]
    return [
        View(cut, quarter, (height, width), (row, column), 2 * (radius if cut == "hv" else max(radii)) + 1)
        for cut in cuts
        for quarter, radius in enumerate(radii)
    ]


def fold_back(mirrored: Sequence[Any], views: Sequence[View]) -> Any:
    """Undo one cut's four views at native resolution. Return [..., copy, row, column]: the image, four times."""
    y, x = np.indices(views[0].shape) - np.reshape(views[0].centre, (2, 1, 1))
    quarters, cut = quarter_at(views[0].cut, y, x), views[0].cut
    rows, columns = np.array([reflected(cut, y, x, signs) for signs in SIGNS], int).swapaxes(0, 1)
    copies = mirrored[0][..., np.zeros_like(rows), np.zeros_like(rows)]
    for image, view in zip(mirrored, views, strict=True):
        if image.shape[-2:] != (view.side, view.side):
            raise InputError(f"Folding back takes a view at its own side of {view.side}, not {image.shape[-1]}.")
        here, middle = quarters == view.quarter, view.side // 2
        copies[..., *np.nonzero(here)] = image[..., rows[:, here] + middle, columns[:, here] + middle]
    return copies


def centre_of(mask: np.ndarray) -> Pixel:
    """Return the pixel of a lesion that is nearest to its centre of mass, which may itself lie outside."""
    pixels = np.argwhere(mask)
    if not len(pixels):
        raise InputError("An empty mask has no centre to cut at.")
    row, column = pixels[((pixels - pixels.mean(axis=0)) ** 2).sum(axis=1).argmin()].tolist()
    return row, column
