"""What a bundle teaches its network."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
import torch
from torch.nn import functional

from tumorlabel.training.example import Example

Forward = Callable[..., Any]
"""The network in training: arrays among the arguments go to its device, and it runs in mixed precision."""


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
