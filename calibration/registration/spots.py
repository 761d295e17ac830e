"""Finds marks in frames, and fits the map from a panel's pixels to the camera's."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from labctl.arrays import Array
from labctl.errors import MeasurementError
from labctl.optics.geometry import mapped

_FAINTEST = 0.1
"""The share of a typical mark's light below which one counts as missing."""


@dataclass(frozen=True)
class Sightings:
    """Marks on a panel, and where the camera saw them. Both are columns and rows of raw pixels."""

    shown: Array
    seen: Array
    power: Array

    def only(self, kept: Array) -> "Sightings":
        return Sightings(self.shown[kept], self.seen[kept], self.power[kept])

    def errors(self, matrix: Array) -> Array:
        return np.asarray(self.seen - mapped(matrix, self.shown))


def joined(several: Sequence[Sightings]) -> Sightings:
    return Sightings(*map(np.concatenate, zip(*map(astuple, several), strict=True)))


def rms(errors: Array) -> float:
    """The typical length of these vectors, without the worst twentieth, which dust may spoil."""
    squares = np.sort((errors**2).sum(-1))
    return float(np.sqrt(squares[: math.ceil(0.95 * len(squares))].mean()))


def brightest(frame: Array, width: float) -> Array:
    """The column and row at which a mark of this width fits best."""
    import cv2

    side = 2 * round(width / 2) + 1
    row, column = np.unravel_index(cv2.blur(frame, (side, side)).argmax(), frame.shape)
    return np.array([column, row], float)


def centroid(frame: Array, start: Array, sigma: float) -> tuple[Array, float]:
    """The point about which the light balances under a Gaussian window, and that light."""
    reach = math.ceil(4 * sigma)
    columns, rows = (
        np.arange(max(round(v) - reach, 0), min(round(v) + reach + 1, side))
        for v, side in zip(start, frame.shape[::-1], strict=True)
    )
    part, point, power = frame[np.ix_(rows, columns)].astype(float), start, 0.0
    for _ in range(40):
        across, down = (
            np.exp(-(((v - middle) / sigma) ** 2) / 2)
            for v, middle in zip((columns, rows), point, strict=True)
        )
        if (power := float(down @ part @ across)) <= 0:
            return start, 0.0
        moved = np.array([down @ part @ (across * columns), (down * rows) @ part @ across]) / power
        if np.abs(moved - point).max() < 1e-4:
            break
        point = moved
    return point, power


def find_near(frame: Array, expected: Array, reach: float, width: float) -> tuple[Array, Array]:
    """The position and light of the brightest mark within reach of each expected position."""
    import cv2

    sigma = max(width / 2, 1.0)
    smooth = cv2.GaussianBlur(frame, (0, 0), sigma)
    seen, power = expected.copy(), np.zeros(len(expected))
    for n, point in enumerate(expected):
        left, top = np.maximum(np.rint(point - reach), 0).astype(int)
        right, bottom = np.maximum(np.rint(point + reach + 1), 0).astype(int)
        if (part := smooth[top:bottom, left:right]).size:
            row, column = np.unravel_index(part.argmax(), part.shape)
            seen[n], power[n] = centroid(frame, np.array([left + column, top + row], float), sigma)
    return seen, power


def window_sum(frame: Array, middle: Array, half: float) -> float:
    """The counts within a square about a column and row of a frame."""
    columns, rows = (
        slice(max(math.ceil(v - half), 0), max(math.ceil(v + half), 0)) for v in middle
    )
    return float(frame[rows, columns].sum(dtype=np.float64))


def without_missing(sightings: Sightings) -> Sightings:
    return sightings.only(sightings.power > _FAINTEST * np.quantile(sightings.power, 0.8))


def fit_map(sightings: Sightings, role: str, *, keystone: bool) -> Array:
    """The homography, or affine map, that fits the marks once the stray ones are left out."""
    import cv2

    kept = sightings
    for _ in range(4):
        matrix = np.eye(3)
        if keystone and len(kept.shown) >= 8:
            matrix, _ = cv2.findHomography(kept.shown, kept.seen)
        elif len(kept.shown) >= 3:
            points = np.c_[kept.shown, np.ones(len(kept.shown))]
            matrix[:2] = np.linalg.lstsq(points, kept.seen, rcond=None)[0].T
        if len(kept.shown) < 3 or matrix is None or abs(np.linalg.det(matrix)) < 1e-9:
            raise MeasurementError(
                f"the marks on {role!r} fit no map onto the camera. Look at its image with "
                "`labctl snap`, and focus the camera"
            )
        misses = np.hypot(*sightings.errors(matrix).T)
        kept = sightings.only(misses <= 3.5 * np.median(misses) + 1e-6)
    return np.asarray(matrix)
