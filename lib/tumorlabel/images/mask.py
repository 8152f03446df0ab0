"""A binary mask on an image's grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from tumorlabel.images.scan import Geometry, Index


@dataclass(frozen=True, eq=False)
class Mask:
    """Only a block around the tumour is held, so that a click costs by the tumour's size, not the volume's."""

    block: np.ndarray
    """[i, j, k] of bool; all outside it is background."""
    start: Index
    geometry: Geometry

    @classmethod
    def from_array(cls, array: np.ndarray, geometry: Geometry) -> "Mask":
        """Take the non-zero voxels of an array that covers the whole image."""
        filled = array != 0
        i, j, k = next(iter(ndimage.find_objects(filled.view(np.uint8))), (slice(0, 0),) * 3)
        return cls(filled[i, j, k].copy(order="F"), (i.start, j.start, k.start), geometry)

    @property
    def region(self) -> tuple[slice, ...]:
        """Where the block lies in the image."""
        return tuple(slice(start, start + size) for start, size in zip(self.start, self.block.shape, strict=True))

    @property
    def array(self) -> np.ndarray:
        """The whole mask, [i, j, k] of bool."""
        array = np.zeros(self.geometry.shape, bool, order="F")
        array[self.region] = self.block
        return array

    def save(self, path: str | Path) -> None:
        """Write the mask with its image's geometry, in the format that the name's ending gives."""
        from tumorlabel.images.writing import write_mask

        write_mask(self, Path(path))
