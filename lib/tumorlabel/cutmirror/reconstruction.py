"""From predicted views to one smooth boundary: a radius for each angle about the centre."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.interpolate import make_smoothing_spline

from tumorlabel.cutmirror.views import SIGNS, Cut, Pixel, View, offsets, quarter_at, reflected
from tumorlabel.errors import InputError

RAYS = 360
ANGLES = (np.arange(RAYS) + 0.5) * 2 * np.pi / RAYS - np.pi
"""No ray runs along a cutting line, so each belongs to one quarter."""
SMOOTHING = 0.999
SEAM = math.pi / 9


def ray_at(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the number of the ray that is nearest to each offset."""
    return ((np.arctan2(y, x) + np.pi) * (RAYS / (2 * np.pi))).astype(int) % RAYS


def trace(prediction: np.ndarray) -> np.ndarray:
    """Return where each ray from a square's middle last leaves its positive cells: all NaN if there are none."""
    if not (prediction > 0).any():
        return np.full(RAYS, np.nan)
    values = cv2.remap(_without_islands(prediction), *_rays(len(prediction)), cv2.INTER_LINEAR, borderValue=(-1,))
    inside, rays = values > 0, np.arange(RAYS)
    hit = inside.any(axis=1)
    last = np.where(hit, values.shape[1] - 1 - inside[:, ::-1].argmax(axis=1), 0)
    before, after = values[rays, last], values[rays, last + 1]
    return last + np.divide(before, before - after, out=np.zeros(RAYS), where=hit)


@lru_cache(maxsize=8)
def _rays(side: int) -> tuple[np.ndarray, np.ndarray]:
    steps = np.arange(side / math.sqrt(2) + 3)
    x, y = (np.outer(wave(ANGLES), steps).astype(np.float32) + (side - 1) / 2 for wave in (np.cos, np.sin))
    return x, y


def _without_islands(prediction: np.ndarray) -> np.ndarray:
    """Keep the part at the middle or, if there is none, those about as near as the nearest: its mirror images."""
    inside = prediction > 0
    count, parts = cv2.connectedComponents(inside.astype(np.uint8))
    if count > 2:
        distances = np.hypot(*offsets(len(prediction)))
        near = inside & (distances <= 1.5 * distances[inside].min())
        prediction = np.where(inside & ~np.isin(parts, np.unique(parts[near])), -prediction, prediction)
    return np.ascontiguousarray(prediction, np.float32)


@lru_cache(maxsize=8)
def _smoother(p: float) -> np.ndarray:
    """A smoothing spline is linear in its data, so SciPy fits it once, and any later fit is a matrix product."""
    three_periods = np.concatenate([ANGLES - 2 * np.pi, ANGLES, ANGLES + 2 * np.pi])
    # Each ray's radius is the mean of four copies, and counts as four points.
    weights, radii = np.full(3 * RAYS, float(len(SIGNS))), np.tile(np.eye(RAYS), (3, 1))
    return make_smoothing_spline(three_periods, radii, weights, lam=(1 - p) / max(p, 1e-3))(ANGLES)


@dataclass(frozen=True)
class Reconstruction:
    """Single mode if given one cut, complex mode if given both."""

    p: float = SMOOTHING
    """MATLAB's smoothing parameter, for angles in radians: 1 interpolates, and less smooths more."""
    h: float = SEAM
    """In complex mode, the diagonal cut speaks within this angle of the horizontal and the vertical."""

    def __post_init__(self) -> None:
        if not (0 <= self.p <= 1 and 0 <= self.h <= math.pi / 4):
            raise InputError(f"p must lie from 0 to 1 and h from 0 to pi/4, not p = {self.p} and h = {self.h}.")

    def __call__(self, predictions: Sequence[np.ndarray], views: Sequence[View]) -> np.ndarray:
        """Return the image's mask from a prediction for each view: a square of any size, positive in the lesion."""
        y, x = np.sin(ANGLES), np.cos(ANGLES)
        outlines = {view.cut: np.full(RAYS, np.nan) for view in views}
        for prediction, view in zip(predictions, views, strict=True):
            radii, own = trace(prediction) * view.side / len(prediction), quarter_at(view.cut, y, x) == view.quarter
            copies = [radii[ray_at(*reflected(view.cut, y[own], x[own], signs))] for signs in SIGNS]
            outlines[view.cut][own] = np.mean(copies, axis=0)
        return fill(self.fit(outlines), views[0].shape, views[0].centre)

    def fit(self, outlines: Mapping[Cut, np.ndarray]) -> np.ndarray:
        """Return the smooth radius of each ray. Where a cut has NaN the other stands in, or else the rays beside."""
        straight, diagonal = (outlines.get(cut, np.full(RAYS, np.nan)) for cut in ("hv", "diagonal"))
        near_seam = np.abs((ANGLES + np.pi / 4) % (np.pi / 2) - np.pi / 4) <= self.h
        radii = np.where(near_seam & ~np.isnan(diagonal) | np.isnan(straight), diagonal, straight)
        known = ~np.isnan(radii)
        if not known.any():
            return np.zeros(RAYS)
        radii = np.interp(ANGLES, ANGLES[known], radii[known], period=2 * np.pi)
        return np.maximum(_smoother(self.p) @ radii, 0)


def fill(radii: np.ndarray, shape: Pixel, centre: Pixel) -> np.ndarray:
    """Return the pixels that lie nearer to the centre than their ray's radius."""
    mask, reach = np.zeros(shape, bool), int(radii.max()) + 1
    rows, columns = (slice(max(at - reach, 0), min(at + reach, size)) for at, size in zip(centre, shape, strict=True))
    y, x = (axis.astype(np.float32) - at for axis, at in zip(np.ogrid[rows, columns], centre, strict=True))
    mask[rows, columns] = np.hypot(y, x) < radii[ray_at(y, x)]
    mask[centre] = radii.any()
    return mask
