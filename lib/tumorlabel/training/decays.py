"""The papers' learning-rate schedules, each for `Schedule.decay`."""

import math

from tumorlabel.training.loop import History


def stepwise(step: int, steps: int, history: History, *, every: int) -> float:
    """A tenth after `every` epochs, again and again."""
    return 0.1 ** (len(history) // every)


def on_plateau(step: int, steps: int, history: History, *, patience: int) -> float:
    """A tenth each time that the validation loss has not fallen for `patience` epochs."""
    share, best, waited = 1.0, math.inf, 0
    for epoch in history:
        waited = 0 if epoch["validation_loss"] < best else waited + 1
        best = min(best, epoch["validation_loss"])
        if waited == patience:
            share, waited = share / 10, 0
    return share


def inverse_time(step: int, steps: int, history: History, *, rate: float) -> float:
    return 1 / (1 + rate * step)
