"""Sample grids, and moving values between them and the pixels of a device."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from labctl.arrays import Array
from labctl.optics.geometry import affine, bounds, rotation

from .flaws import DMDFlaws, Placed

LOBES = 8
"""The half-width, in samples, of the kernel that limits the band."""
_U = np.linspace(-LOBES, LOBES, 4097)
_KERNEL = np.sinc(_U) * np.kaiser(len(_U), 6.0)
_STEP = (np.cumsum(_KERNEL) - _KERNEL / 2) / _KERNEL.sum()
_BAND_ROWS = 64

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Grid:
    """Evenly spaced samples. `left` and `top` are the position of the first."""

    left: float
    top: float
    columns: int
    rows: int
    pitch: float

    @classmethod
    def covering(cls, x: tuple[float, float], y: tuple[float, float], pitch: float) -> "Grid":
        """The samples in these ranges, of a lattice that is symmetric about the axis."""
        (left, right), (top, bottom) = (
            (int(np.floor(low / pitch + 1e-6)), int(np.ceil(high / pitch - 1e-6)))
            for low, high in (x, y)
        )
        return cls((left + 0.5) * pitch, (top + 0.5) * pitch, right - left, bottom - top, pitch)

    @cached_property
    def x(self) -> Array:
        return self.left + self.pitch * np.arange(self.columns)

    @cached_property
    def y(self) -> Array:
        return self.top + self.pitch * np.arange(self.rows)

    @property
    def to_metres(self) -> Array:
        return affine(self.pitch, self.pitch, self.left, self.top)

    def window(self, x: tuple[float, float], y: tuple[float, float]) -> Window:
        """The rows and columns within these ranges."""
        return slice(*np.searchsorted(self.y, y).tolist()), slice(
            *np.searchsorted(self.x, x).tolist()
        )

    def part(self, window: Window) -> "Grid":
        rows, columns = window
        left, top = self.left + columns.start * self.pitch, self.top + rows.start * self.pitch
        return Grid(left, top, columns.stop - columns.start, rows.stop - rows.start, self.pitch)

    def grown(self, samples: int) -> "Grid":
        return self.part(
            (slice(-samples, self.rows + samples), slice(-samples, self.columns + samples))
        )

    def seen_through(self, matrix: Array) -> tuple[tuple[float, float], tuple[float, float]]:
        return bounds(matrix @ self.to_metres, (0, self.columns - 1), (0, self.rows - 1))


def placement(flaws: Placed) -> Array:
    """From metres on a device, measured from its middle, to metres in its plane."""
    sx, sy = (flaws.scale * (-1 if flipped else 1) for flipped in flaws.flip)
    matrix = affine(sx, sy)
    if isinstance(flaws, DMDFlaws) and (flaws.foreshortening != 1 or any(flaws.keystone)):
        tilt = rotation(45) @ affine(flaws.foreshortening, 1) @ rotation(-45)
        tilt[2, :2] = flaws.keystone
        matrix = matrix @ tilt
    return np.asarray(affine(1, 1, *flaws.offset) @ rotation(flaws.rotation) @ matrix)


def box_matrix(samples: Array, boxes: Array, width: float, pitch: float) -> Array:
    """Boxes of this width, as seen at `samples` by a field that is band-limited to `pitch`."""
    distance = samples[:, None] - boxes
    upper, lower = (
        np.interp((distance + edge) / pitch, _U, _STEP) for edge in (width / 2, -width / 2)
    )
    return np.asarray(upper - lower, np.float32)


class Banded:
    """A matrix whose rows each reach only a few neighbouring columns. It skips the rest."""

    def __init__(self, matrix: Array) -> None:
        self.rows, self._blocks = len(matrix), []
        for first in range(0, len(matrix), _BAND_ROWS):
            rows = slice(first, first + _BAND_ROWS)
            used = np.flatnonzero(matrix[rows].any(0))
            columns = slice(used[0], used[-1] + 1) if len(used) else slice(0)
            self._blocks.append((rows, columns, np.ascontiguousarray(matrix[rows, columns])))

    def __matmul__(self, values: Array) -> Array:
        result = np.empty((self.rows, values.shape[1]), np.float32)
        for rows, columns, block in self._blocks:
            np.matmul(block, values[columns], out=result[rows])
        return result


def is_upright(matrix: Array) -> bool:
    """Whether a map keeps rows as rows, so that each axis can be treated alone."""
    return not (matrix[0, 1] or matrix[1, 0] or matrix[2, 0] or matrix[2, 1])


def warp(values: Array, to_source: Array, shape: tuple[int, int], *, smooth: bool) -> Array:
    """Interpolate. `smooth` is for band-limited values that have samples to spare."""
    method = cv2.INTER_LANCZOS4 if smooth else cv2.INTER_LINEAR
    flags = method | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(values, to_source, shape[::-1], flags=flags))


def phasor(phase: Array) -> Array:
    """exp(i phase) in single precision, several times faster than `np.exp`."""
    phase = phase.astype(np.float32, copy=False)
    result = np.empty(phase.shape, np.complex64)
    result.real, result.imag = np.cos(phase), np.sin(phase)
    return result


def intensity(field: Array) -> Array:
    return np.asarray(field.real**2 + field.imag**2)
