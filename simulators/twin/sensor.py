"""From the energy that falls on the camera to the counts that it reads out."""

import math
from functools import lru_cache

import numpy as np

from labctl.arrays import Array, Counts
from labctl.devices import CameraConfig, Roi
from labctl.devices.camera import useful_sites
from labctl.optics.geometry import affine, bounds, centred_pixels, transform

from .flaws import CameraFlaws
from .grids import LOBES, Banded, Grid, box_matrix, is_upright, placement, warp
from .textures import generator

_PLANCK_TIMES_C = 1.98644586e-25
_HOTTEST = 0.3


class Sensor:
    def __init__(
        self, config: CameraConfig, flaws: CameraFlaws, wavelength: float, seed: int
    ) -> None:
        self.config, self.flaws, self.wavelength, self.seed = config, flaws, wavelength, seed
        self.to_pixels = centred_pixels(config.shape, config.pitch) @ np.linalg.inv(
            placement(flaws)
        )
        """From metres in the camera's plane to the raw column and row."""
        self._matrices = lru_cache(maxsize=4)(self._make_matrices)
        self._defects = lru_cache(maxsize=4)(self._make_defects)

    def grid(self, roi: Roi, pitch: float) -> Grid:
        """The samples that the pixels of a region are integrated from."""
        pitch = max(pitch, self.config.pitch)
        edges = (
            (roi.left - 0.5, roi.left + roi.width - 0.5),
            (roi.top - 0.5, roi.top + roi.height - 0.5),
        )
        return Grid.covering(*bounds(np.linalg.inv(self.to_pixels), *edges), pitch).grown(LOBES)

    def read(
        self,
        fluence: Array | None,
        grid: Grid,
        roi: Roi,
        binning: int,
        seconds: float,
        moved: tuple[float, float],
        rng: np.random.Generator,
    ) -> Counts:
        """Counts for a fluence in J/m² on `grid`, with the camera `moved` from where it was."""
        config = self.config
        shape = roi.height // binning, roi.width // binning
        sites = 1 if binning == 1 else int(useful_sites(config, self.wavelength, binning).sum())
        response, dark = self._defects(roi, binning, sites)
        # Frames are large, so the work is done in place.
        if fluence is None:
            electrons = np.zeros(shape, np.float32)
        else:
            per_joule = config.quantum_efficiency * self.wavelength / _PLANCK_TIMES_C
            gathered = fluence * np.float32(per_joule * config.pitch**2 * sites)
            electrons = self._bin(gathered, grid, roi, binning, moved)
            electrons *= response
        electrons += dark * np.float32(seconds)
        saturated = electrons >= sites * (config.full_well - _headroom(config.full_well, sites))
        electrons.clip(0, 2 * sites * config.full_well, out=electrons)

        read_variance = np.float32(sites * config.read_noise**2)
        noise = rng.standard_normal(shape, np.float32)
        if read_variance >= 25:
            # Read noise hides the shape of shot noise in dim pixels, and bright ones are Gaussian.
            variance = electrons + read_variance
            noise *= np.sqrt(variance, out=variance)
            electrons += noise
        else:
            electrons = rng.poisson(electrons) + noise * np.sqrt(read_variance)
        top = (1 << config.bits) - 1
        electrons *= np.float32((top - config.black_level) / config.full_well)
        electrons += np.float32(sites * config.black_level + 0.5)
        counts = electrons.clip(0, sites * top, out=electrons).astype(np.uint16)
        counts[saturated] = sites * top
        return counts

    def _bin(
        self, fluence: Array, grid: Grid, roi: Roi, binning: int, moved: tuple[float, float]
    ) -> Array:
        down, across, to_fine = self._matrices(grid, roi, binning, moved)
        mean = down @ (across @ fluence.T).T
        if to_fine is None:
            return mean
        return warp(mean, to_fine, (roi.height // binning, roi.width // binning), smooth=True)

    def _make_matrices(
        self, grid: Grid, roi: Roi, binning: int, moved: tuple[float, float]
    ) -> tuple[Banded, Banded, Array | None]:
        middle = (binning - 1) / 2
        to_raw = affine(binning, binning, roi.left + middle, roi.top + middle)
        to_plane = affine(1, 1, *moved) @ np.linalg.inv(self.to_pixels) @ to_raw
        columns, rows = np.arange(roi.width // binning), np.arange(roi.height // binning)
        if is_upright(to_plane):
            x, y, to_fine = (
                transform(to_plane, columns, 0)[0],
                transform(to_plane, 0, rows)[1],
                None,
            )
        else:
            covered = bounds(to_plane, (0, len(columns) - 1), (0, len(rows) - 1))
            fine = Grid.covering(*covered, grid.pitch / 1.5).grown(4)
            x, y, to_fine = fine.x, fine.y, np.linalg.inv(fine.to_metres) @ to_plane
        width = binning * self.config.pitch * self.flaws.scale
        scale = np.float32(grid.pitch / width)
        down, across = (
            scale * box_matrix(s, b, width, grid.pitch) for s, b in ((grid.y, y), (grid.x, x))
        )
        return Banded(down.T), Banded(across.T), to_fine

    def _make_defects(self, roi: Roi, binning: int, sites: int) -> tuple[Array, Array]:
        """For each bin, its response to light and its dark electrons a second."""
        config, flaws = self.config, self.flaws
        even = np.float32(sites * (flaws.room_light + flaws.dark_current))
        mosaic = config.bayer is not None and binning == 1
        if not (mosaic or flaws.hot_pixels or flaws.gain_spread or flaws.fringes):
            return np.array(1, np.float32), np.array(even)
        rng = generator(self.seed, "sensor")
        window = slice(roi.top, roi.top + roi.height), slice(roi.left, roi.left + roi.width)
        gain = 1 + np.float32(flaws.gain_spread) * rng.standard_normal(config.shape, np.float32)
        if flaws.fringes:
            angle, phase = generator(self.seed, "window").uniform(0, 2 * np.pi, 2)
            y, x = np.indices(config.shape, np.float32, sparse=True)
            across = (math.cos(angle) * x + math.sin(angle) * y) * config.pitch
            gain *= 1 + flaws.fringes * np.cos(
                math.tau * across / flaws.fringe_period + float(phase)
            )
        hot = np.zeros(config.shape, np.float32)
        count = round(flaws.hot_pixels * hot.size)
        hot.flat[rng.integers(hot.size, size=count)] = (
            rng.uniform(0.02, _HOTTEST, count) * config.full_well
        )
        cell = useful_sites(config, self.wavelength, 2)
        useful = np.tile(cell, (-(-config.shape[0] // 2), -(-config.shape[1] // 2)))[window]
        if binning == 1:
            colour = np.where(useful, 1, flaws.bayer_leak).astype(np.float32)
            return gain[window] * colour, hot[window] + even
        bins = roi.height // binning, binning, roi.width // binning, binning
        response, dark = ((raw[window] * useful).reshape(bins).sum((1, 3)) for raw in (gain, hot))
        return response / np.float32(sites), dark + even


def _headroom(full_well: float, sites: int) -> float:
    """How far below the full well a bin's mean lies when noise fills its first raw pixel."""
    return float(np.sqrt(2 * np.log(sites) * full_well))
