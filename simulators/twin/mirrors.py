"""A DMD as the light meets it."""

import math

import numpy as np

from labctl.arrays import Array
from labctl.devices import DMDConfig, Pattern
from labctl.optics.geometry import affine, bounds, centred_pixels

from .flaws import DMDFlaws
from .grids import Grid, Window, placement, warp
from .timeline import Timeline


class MirrorArray:
    def __init__(self, config: DMDConfig, flaws: DMDFlaws) -> None:
        self.config, self.flaws = config, flaws
        self.frames: Timeline[Pattern | None] = Timeline(None)
        self.to_pixels = centred_pixels(config.shape, config.pitch) @ np.linalg.inv(
            placement(flaws)
        )

    def show(self, pattern: Pattern | None, at: float) -> None:
        lit = None
        if pattern is not None and (rows := np.flatnonzero(pattern.mirrors.any(1))).size:
            columns = np.flatnonzero(pattern.mirrors.any(0))
            block = pattern.mirrors[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            lit = Pattern(block, pattern.top + int(rows[0]), pattern.left + int(columns[0]))
        self.frames.set(lit, at)

    def forget(self, before: float) -> None:
        self.frames.forget(before)

    def changes(self, start: float, end: float) -> list[float]:
        return self.frames.changes(start, end)

    def lit(self, pattern: Pattern, grid: Grid, to_plane: Array) -> Window:
        """The part of a grid that the pattern lights."""
        rows, columns = pattern.window
        to_grid = np.linalg.inv(self.to_pixels @ to_plane)
        reach = 0.99
        x, y = ((span.start - reach, span.stop - 1 + reach) for span in (columns, rows))
        return grid.window(*bounds(to_grid, x, y))

    def transmission(self, pattern: Pattern, grid: Grid, to_plane: Array) -> Array:
        to_block = affine(1, 1, -pattern.left, -pattern.top) @ self.to_pixels @ to_plane
        amplitude = pattern.mirrors * np.float32(math.sqrt(self.config.efficiency))
        return warp(amplitude, to_block @ grid.to_metres, (grid.rows, grid.columns), smooth=False)
