"""What clicks do to an outline that they did not make: a proposal, or a stored label."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from tumorlabel.images.mask import Mask
from tumorlabel.images.scan import Index


def surviving(earlier: Mask, removed: Sequence[Index], replacement: Mask | None, *, is_cine: bool) -> Mask:
    """Return the connected parts that hold no removing click and do not overlap the replacement."""
    if earlier.block.size == 0:
        return earlier
    neighbours = np.ones((3, 3, 3), bool)
    neighbours[:, :, ::2] = not is_cine  # each frame stands alone
    parts, _ = ndimage.label(earlier.block, neighbours)
    points = np.reshape(removed, (-1, 3)).astype(int)
    if replacement:
        points = np.vstack([points, np.argwhere(replacement.block) + replacement.start])
    points -= earlier.start
    touched = parts[tuple(points[((points >= 0) & (points < parts.shape)).all(axis=1)].T)]
    return Mask(earlier.block & ~np.isin(parts, touched), earlier.start, earlier.geometry)
