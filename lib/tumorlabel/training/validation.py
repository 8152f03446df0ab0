"""Which cases judge a model, and how."""

import hashlib
from collections.abc import Iterator

import numpy as np

from tumorlabel.clicks.annotator import CAREFUL, depth_inside, first_click, next_click
from tumorlabel.clicks.prompt import Prompt
from tumorlabel.clicks.stack import Stacking
from tumorlabel.images.cases import Case
from tumorlabel.inference.segmenter import Prediction, Segmenter
from tumorlabel.training.lesson import Example

VALIDATION_SHARE = 0.15


def is_validation(case: Case, share: float = VALIDATION_SHARE) -> bool:
    """A case's side depends only on its patient, or else its id: never on which other cases there are."""
    digest = hashlib.sha256((case.group or case.id).encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:4]) < share * 2**32


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Two empty masks agree fully."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else 1.0


def annotate(
    segmenter: Segmenter, example: Example, clicks: int, seed: int, depth: float = CAREFUL
) -> Iterator[tuple[Prompt, Prediction, float]]:
    """Yield the prompt, result and Dice after each simulated click, or once with no prompt if `clicks` is 0."""
    stacking, planes = Stacking.of(example.scan), list(example.labelled_planes())
    truth, prompt = stacking.stack(example.mask.array)[planes], Prompt()
    # A cine's frames are no neighbours in space.
    spacing = stacking.spacing if stacking.is_volume else (max(truth.shape), 1, 1)

    def clicked(point: np.ndarray, is_foreground: bool) -> Prompt:
        click = (stacking.index((planes[point[0]], *point[1:])),)
        return Prompt(prompt.foreground + click * is_foreground, prompt.background + click * (not is_foreground))

    if clicks:
        prompt = clicked(first_click(depth_inside(truth, spacing), depth, np.random.default_rng(seed)), True)
    for remaining in reversed(range(max(clicks, 1))):
        prediction = segmenter(example.scan, prompt)
        mask = stacking.stack(prediction.mask.array)[planes]
        yield prompt, prediction, dice(mask, truth)
        if remaining:
            point, is_foreground, error = next_click(truth, mask, spacing)
            prompt = clicked(point, is_foreground) if error else prompt
