"""What clicks do to an outline that they did not make: a proposal, or a stored label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from tumorlabel.clicks.annotator import depth_inside
from tumorlabel.clicks.prompt import Prompt
from tumorlabel.images.mask import Mask
from tumorlabel.images.scan import Index

MIDDLE = 0.6
"""A removing click at least this share as deep as a part's deepest point means the whole part."""


def surviving(earlier: Mask, removed: Sequence[Index], replacement: Mask | None, *, is_cine: bool) -> Mask:
    """Return the connected parts that hold no removing click and do not overlap the replacement."""
    if earlier.block.size == 0:
        return earlier
    parts, points = _parts(earlier, is_cine), np.reshape(removed, (-1, 3)).astype(int)
    if replacement:
        points = np.vstack([points, np.argwhere(replacement.block) + replacement.start])
    touched = parts[_within(earlier, points)]
    return Mask(earlier.block & ~np.isin(parts, touched), earlier.start, earlier.geometry)


def anchored(prompt: Prompt, proposal: Mask, *, is_cine: bool) -> Prompt:
    """Click the middle of each part that has a removing click near its edge, so that it is trimmed and not dropped."""
    parts, anchors = _parts(proposal, is_cine), []
    kept, removed = (_within(proposal, clicks) for clicks in (prompt.foreground, prompt.background))
    for number in sorted(set(parts[removed]) - {0, *parts[kept]}):
        part = np.ascontiguousarray(number == parts.T)
        depth = np.stack([depth_inside(plane[None], (1, 1, 1))[0] for plane in part]).T
        if depth[removed].max() < MIDDLE * depth.max():
            i, j, k = np.add(np.unravel_index(depth.argmax(), depth.shape), proposal.start).tolist()
            anchors.append((i, j, k))
    return replace(prompt, foreground=(*anchors, *prompt.foreground))


def _parts(mask: Mask, is_cine: bool) -> np.ndarray:
    neighbours = np.ones((3, 3, 3), bool)
    neighbours[:, :, ::2] = not is_cine  # each frame stands alone
    return ndimage.label(mask.block, neighbours)[0]


def _within(mask: Mask, points: Sequence[Index] | np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the index, into the mask's block, of the points that lie in it."""
    cells = np.reshape(points, (-1, 3)).astype(int) - mask.start
    return tuple(cells[((cells >= 0) & (cells < mask.block.shape)).all(axis=1)].T)
