"""What a bundle teaches its network."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch.nn import functional

from tumorlabel.clicks.stack import Stacking
from tumorlabel.images.cases import Case
from tumorlabel.images.mask import Mask
from tumorlabel.images.reading import read_mask, read_scan
from tumorlabel.images.scan import Scan

Forward = Callable[..., Any]
"""The network in training: arrays among the arguments go to its device, and it runs in mixed precision."""


@dataclass(frozen=True)
class Example:
    """A labelled case, read. `others` are further lesions: no target for a click, yet not background."""

    id: str
    scan: Scan
    mask: Mask
    others: Mask

    @classmethod
    def read(cls, case: Case) -> "Example":
        scan = read_scan(case.image)
        return cls(case.id, scan, read_mask(case.masks, scan), read_mask(case.other_masks, scan))

    def labelled_planes(self) -> Iterator[int]:
        """Yield the planes whose label is known. In a cine with a tumour these are only the outlined frames."""
        outlined = Stacking.of(self.scan).stack(self.mask.array).any(axis=(1, 2))
        yield from np.flatnonzero(outlined | (not (self.scan.is_cine and outlined.any()))).tolist()


class Lesson(Protocol):
    """Turns examples into random batches and their loss. A bundle's train config gives its numbers."""

    def load(self, examples: Iterable[Example]) -> int:
        """Keep what training needs of the examples, and return how many samples that gave."""

    def loss(self, forward: Forward, rng: np.random.Generator, batch_size: int) -> torch.Tensor: ...


def overlap_loss(logits: torch.Tensor, target: np.ndarray, weight: np.ndarray) -> torch.Tensor:
    """Return cross-entropy plus each sample's soft Dice loss. Cells of weight 0 do not count."""
    truth, weights = (torch.as_tensor(x, device=logits.device).flatten(1).float() for x in (target, weight))
    logits = logits.flatten(1)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, weights)
    known = weights > 0
    chance, truth = logits.sigmoid() * known, truth * known
    dice = (2 * (chance * truth).sum(1) + 1) / (chance.sum(1) + truth.sum(1) + 1)
    return 2 * entropy + 1 - dice.mean()
