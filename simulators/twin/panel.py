"""An SLM as the light meets it: from grey levels over time to a complex transmission."""

import math
from collections import deque
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from labctl.arrays import Array, Levels
from labctl.devices import SLMConfig
from labctl.optics.geometry import centred_pixels, transform

from .flaws import SLMFlaws
from .grids import LOBES, Grid, box_matrix, is_upright, phasor, placement, warp
from .timeline import Timeline

_SETTLED = 7.0
"""Time constants after which a frame has settled, to a part in a thousand."""
_SUBPIXELS = 3
KEPT_FRAMES = 16
"""A panel that goes round this many frames is recognised, and each is worked out only once."""


@dataclass(frozen=True, eq=False)
class Shown:
    levels: Levels
    cell: int

    def at(self, rows: Array, columns: Array) -> Levels:
        """The grey levels of a block of panel pixels."""
        return self.levels.take(rows // self.cell, 0).take(columns // self.cell, 1)


Blend = tuple[tuple[Shown, float], ...]
"""The frames whose phases the liquid crystal holds at one moment, each with its weight."""


class Panel:
    def __init__(self, config: SLMConfig, flaws: SLMFlaws) -> None:
        self.config, self.flaws = config, flaws
        self.frames = Timeline(Shown(np.zeros((1, 1), np.uint8), max(config.shape)))
        self.to_pixels = centred_pixels(config.shape, config.pitch) @ np.linalg.inv(
            placement(flaws)
        )
        """From metres in the panel's plane to its column and row."""
        turns = np.arange(256) / config.two_pi_level
        bent = (
            turns
            + (flaws.bow * np.sin(np.pi * turns) + flaws.wiggle / 2 * np.sin(2 * np.pi * turns))
            / np.pi
        )
        self.phases = (2 * np.pi * flaws.span * bent).astype(np.float32)
        """The true retardance of each grey level."""
        self._recent: deque[Shown] = deque(maxlen=KEPT_FRAMES)

    def show(self, levels: Levels, at: float, cell: int) -> None:
        shown = self._recognise(levels) if cell == 1 else Shown(levels, cell)
        self.frames.set(shown, at + self.flaws.latency)

    def _recognise(self, levels: Levels) -> Shown:
        middle = len(levels) // 2
        for shown in self._recent:
            old = shown.levels
            if np.array_equal(old[middle], levels[middle]) and np.array_equal(old, levels):
                return shown
        self._recent.append(Shown(levels, 1))
        return self._recent[-1]

    def forget(self, before: float) -> None:
        self.frames.forget(before - _SETTLED * self.flaws.settling)

    def changes(self, start: float, end: float) -> list[float]:
        """Times that cut an exposure into slices within which the panel is nearly still."""
        tau = self.flaws.settling
        swaps = self.frames.changes(start - _SETTLED * tau, end)
        if not tau:
            return swaps
        cuts = [
            swap + step * tau
            for swap, following in zip(swaps, [*swaps[1:], math.inf], strict=False)
            for step in (0, 0.4, 1, 2, 3.5, _SETTLED)
            if swap + step * tau < following
        ]
        return [cut for cut in cuts if start < cut < end]

    def blend(self, time: float) -> Blend:
        tau, n, left = self.flaws.settling, self.frames.index(time), 1.0
        parts = []
        while left:
            age = (time - self.frames.times[n]) / tau if tau else math.inf
            older = round(math.exp(-age), 6) if age < _SETTLED else 0.0
            parts.append((self.frames.values[n], left - older))
            n, left = n - 1, older
        return tuple(parts)

    def retardance(self, blend: Blend, rows: Array, columns: Array) -> Array:
        parts = [
            np.float32(w) * cv2.LUT(frame.at(rows, columns), self.phases) for frame, w in blend
        ]
        return np.asarray(sum(parts[1:], parts[0]))

    def respond(self, retardance: Array) -> Array:
        """The complex amplitude that leaves the panel where it has this retardance."""
        flaws, config = self.flaws, self.config
        turn = phasor(retardance)
        if flaws.flicker:
            # Flicker is far faster than an exposure, so only the mean phasor stays in the pattern.
            spread = retardance * np.float32(np.radians(flaws.flicker) / (2 * np.pi))
            turn *= np.exp(spread**2 / -2)
        if config.mode == "amplitude":
            floor = math.sqrt(flaws.extinction)
            turn = (1 + floor) / 2 + (1 - floor) / 2 * turn
        share = config.zero_order if flaws.zero_order is None else flaws.zero_order
        bypass = math.sqrt(share * config.efficiency) * np.exp(
            1j * np.radians(flaws.zero_order_phase)
        )
        return np.asarray(math.sqrt((1 - share) * config.efficiency) * turn + np.complex64(bypass))

    def pixels_under(self, grid: Grid, to_plane: Array) -> tuple[Array, Array, Array]:
        """The row and column at each sample, and whether it is on the panel at all."""
        matrix = self.to_pixels @ to_plane
        if is_upright(matrix):
            u, v = (
                transform(matrix, grid.x, 0)[0][None, :],
                transform(matrix, 0, grid.y)[1][:, None],
            )
        else:
            u, v = transform(matrix, grid.x[None, :], grid.y[:, None])
        rows, columns = (np.floor(position + 0.5 + 1e-9).astype(np.intp) for position in (v, u))
        height, width = self.config.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return rows.clip(0, height - 1), columns.clip(0, width - 1), inside

    def sharp(self, blend: Blend, under: tuple[Array, Array, Array]) -> Array:
        """The transmission on a grid that is as fine as the pixels."""
        rows, columns, inside = under
        top, left = rows.min(), columns.min()
        block = self.retardance(
            blend, np.arange(top, rows.max() + 1), np.arange(left, columns.max() + 1)
        )
        return np.asarray(self.respond(block)[rows - top, columns - left] * inside)

    def band_limited(self, blend: Blend, grid: Grid, to_plane: Array) -> Array:
        """The transmission without the orders that leave the grid's band, which are lost.

        The pixel envelope follows from the pixels' shape.
        """
        matrix = self.to_pixels @ to_plane
        scale = math.hypot(matrix[0, 0], matrix[1, 0]) * grid.pitch
        parts = _SUBPIXELS if self.flaws.crosstalk and scale < 1.5 else 1
        plan = _plan(grid, tuple(matrix.ravel()), self.config.shape, scale, parts)
        rows, columns, down, across, to_fine = plan
        if not len(rows) or not len(columns):
            return np.zeros((grid.rows, grid.columns), np.complex64)
        retardance = self.retardance(blend, rows, columns)
        if self.flaws.crosstalk:
            retardance = cv2.GaussianBlur(retardance, (0, 0), self.flaws.crosstalk * parts)
        values = self.respond(retardance)
        halves = [down @ np.ascontiguousarray(half) @ across for half in (values.real, values.imag)]
        if to_fine is not None:
            halves = [
                warp(half, to_fine, (grid.rows, grid.columns), smooth=True) for half in halves
            ]
        return np.asarray(halves[0] + 1j * halves[1])


@lru_cache(maxsize=16)
def _plan(
    grid: Grid, flat: tuple[float, ...], shape: tuple[int, int], scale: float, parts: int
) -> tuple[Array, Array, Array, Array, Array | None]:
    """The pixels that a grid sees, and the matrices that take them to it."""
    matrix = np.reshape(flat, (3, 3))
    x, y = grid.grown(LOBES).seen_through(matrix)
    if is_upright(matrix):
        u, v, to_fine = transform(matrix, grid.x, 0)[0], transform(matrix, 0, grid.y)[1], None
    else:
        fine = Grid.covering(x, y, scale / 1.5)
        u, v, to_fine = fine.x, fine.y, np.linalg.inv(fine.to_metres) @ matrix @ grid.to_metres
    rows, columns = (
        np.arange(max(math.floor(low), 0) * parts, min(math.ceil(high) + 1, side) * parts)
        for (low, high), side in zip((y, x), shape, strict=True)
    )
    down, across = (
        box_matrix(samples, (boxes + 0.5) / parts - 0.5, 1 / parts, scale)
        for samples, boxes in ((v, rows), (u, columns))
    )
    return rows // parts, columns // parts, down, across.T, to_fine
