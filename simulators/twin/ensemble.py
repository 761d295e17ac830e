"""An exposure through many random maps, from the mean and variance of what each cell showed.

The mean phasors make one coherent field. What is left over is independent from cell to cell, so
its intensities add, which is a convolution with the image of one cell.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from labctl.arrays import Array

from .grids import Grid, intensity
from .optics import Light, Optics
from .panel import Blend, Panel, Shown

FEWEST_MAPS = 20
_LEAST_FILL = 0.6
"""A cell is imaged as a whole square, which is wrong where only a small part of it is lit."""


class Ensemble:
    def __init__(self, optics: Optics) -> None:
        self.optics = optics
        planes = optics.planes
        # Only then does moving a source do nothing to its image but move it.
        self._shift_invariant = planes[0].dmd is not None and all(
            abs(optics.rays(0, n)[0][0]) < 1e-6 and plane.dmd is None
            for n, plane in enumerate(planes[1:], 1)
        )
        self._spread = lru_cache(maxsize=16)(self._make_spread)
        self._time = 0.0

    def cycling(self, start: float, end: float) -> str | None:
        """The SLM that shows enough maps in this exposure to be treated as an ensemble."""
        for role, device in self.optics.devices.items():
            if self._shift_invariant and isinstance(device, Panel) and self.optics.layer(role):
                frames = device.frames
                shown = frames.values[frames.index(start) : frames.index(end) + 1]
                cells = {frame.cell for frame in shown}
                if len(shown) >= FEWEST_MAPS and len(cells) == 1 and cells != {1}:
                    return role
        return None

    def irradiance(self, role: str, start: float, end: float, camera: Grid) -> Array | None:
        """The mean intensity while all else is still, or None where this method does not hold."""
        optics, time = self.optics, (start + end) / 2
        layer, light = optics.layer(role), optics.enter(time, without=role)
        if layer is None or light is None:
            return None
        panel, grid = optics.panel(layer), optics.planes[0].grid.part(light.window)
        cell = panel.frames.at(time).cell
        rows, columns, inside = optics.under(layer, grid)
        rows, columns = rows // cell, columns // cell
        down, across = (
            np.arange(rows.min(), rows.max() + 1),
            np.arange(columns.min(), columns.max() + 1),
        )
        owner = (rows - down[0]) * len(across) + columns - across[0]
        field = light.values * inside

        strength, fill, width = _cell_sources(field, owner, down.size * across.size)
        whole = (cell * panel.config.pitch / abs(layer.scale[0]) / grid.pitch) ** 2
        if fill < _LEAST_FILL * whole:
            return None

        mean, variance = _moments(panel, start, end, down * cell, across * cell)
        coherent = optics.to_camera(Light(field * mean.take(owner), light.window), time, camera)
        lit = np.flatnonzero(strength)
        middle = (cell - 1) / 2
        pixels = np.stack(
            [
                across[lit % len(across)] * cell + middle,
                down[lit // len(across)] * cell + middle,
                np.ones(len(lit)),
            ]
        )
        x, y = (np.linalg.inv(panel.to_pixels) @ pixels)[:2] / np.array(layer.scale)[:, None]
        return coherent + self._add_cells(x, y, (strength * variance)[lit], width, time, camera)

    def _add_cells(
        self, x: Array, y: Array, weight: Array, width: float, time: float, camera: Grid
    ) -> Array:
        (a, _, _, _), (sx, sy) = self.optics.rays(0, len(self.optics.planes))
        u, v = a * sx * x / camera.pitch, a * sy * y / camera.pitch
        margin = 32 * (int(max(np.abs(u).max(), np.abs(v).max()) + 2) // 32 + 1)
        side = 2 * margin + 1
        left, top = np.floor(u).astype(np.intp), np.floor(v).astype(np.intp)
        sources = np.zeros(side * side)
        for row, row_share in ((top, 1 - (v - top)), (top + 1, v - top)):
            for column, share in ((left, 1 - (u - left)), (left + 1, u - left)):
                index = (row + margin) * side + column + margin
                sources += np.bincount(index, weight * row_share * share, side * side)
        self._time = time
        spread, shape = self._spread(self.optics.blends(time), width, camera.grown(margin))
        spectrum = fft.rfft(sources.reshape(side, side).astype(np.float32), shape[1])
        image = fft.irfft2(fft.fft(spectrum, shape[0], axis=0) * spread, shape)
        return np.asarray(image[2 * margin :, 2 * margin :][: camera.rows, : camera.columns])

    def _make_spread(
        self, _: tuple[Blend, ...], width: float, camera: Grid
    ) -> tuple[Array, tuple[int, int]]:
        """The spectrum of the image of one cell on the axis."""
        grid = self.optics.planes[0].grid
        half = math.ceil(width / 2) + 1
        rows, columns = (slice(n // 2 - half, n // 2 + half) for n in (grid.rows, grid.columns))
        box = _box(width, half)
        light = Light(np.outer(box, box).astype(np.complex64), (rows, columns))
        image = self.optics.to_camera(light, self._time, camera, stray=False)
        shape = fft.next_fast_len(camera.rows), fft.next_fast_len(camera.columns, real=True)
        return fft.rfft2(image, shape), shape


def _cell_sources(field: Array, owner: Array, cells: int) -> tuple[Array, float, float]:
    """Each cell's strength; and of a typical cell, the lit area and its width, in samples.

    Dithering and edges leave cells partly lit, and a narrower source scatters more widely.
    """
    rows, columns = np.nonzero(field)
    values, owner = field[rows, columns], owner[rows, columns]
    strength = sum(np.bincount(owner, part, cells) ** 2 for part in (values.real, values.imag))
    total = float(np.sum(strength))
    if not total:
        return np.zeros(cells), 0.0, 0.0
    size = np.abs(values)
    mass, x, y, square = (
        np.bincount(owner, size * power, cells)
        for power in (1, columns, rows, columns**2 + rows**2)
    )
    mass = np.maximum(mass, np.finfo(float).tiny)
    spread = (square / mass - (x / mass) ** 2 - (y / mass) ** 2) @ strength / (2 * total)
    # Widths come in steps, so that the image of a cell can be used again.
    width = round(_width_for(float(spread)) * 8) / 8
    return np.asarray(strength), total / float(size @ size), width


def _box(width: float, half: int) -> Array:
    """A source of this width on `2 * half` samples, which add up to one."""
    cover = np.clip(width / 2 - np.abs(np.arange(-half, half) + 0.5) + 0.5, 0, 1)
    return np.asarray(cover / cover.sum())


def _width_for(spread: float) -> float:
    """The width of the `_box` that has this variance."""
    widths = np.arange(2, math.sqrt(12 * spread) + 3, 0.25)
    half = math.ceil(widths[-1] / 2) + 1
    squares = (np.arange(-half, half) + 0.5) ** 2
    return float(np.interp(spread, [_box(width, half) @ squares for width in widths], widths))


def _moments(
    panel: Panel, start: float, end: float, rows: Array, columns: Array
) -> tuple[Array, Array]:
    """The mean and variance over time of the phasor at these pixels, transitions included."""
    edges = np.array([start, *panel.changes(start, end), end])
    blends = [panel.blend(time) for time in (edges[:-1] + edges[1:]) / 2]
    frames: dict[Shown, int] = {}
    mixing = np.zeros((len(blends), len(panel.frames.values)), np.float32)
    for n, blend in enumerate(blends):
        for frame, weight in blend:
            mixing[n, frames.setdefault(frame, len(frames))] = weight
    levels = np.stack([frame.at(rows, columns).ravel() for frame in frames])
    phasors = panel.respond(mixing[:, : len(frames)] @ panel.phases.take(levels))
    # Rounding keeps the result the same whatever the clock read when the exposure began.
    shares = (np.diff(edges) / (end - start)).round(7).astype(np.float32)
    mean = shares.astype(np.complex64) @ phasors
    return mean, np.maximum(shares @ intensity(phasors) - intensity(mean), 0)
