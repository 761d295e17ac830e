"""Figures of one frame, for aligning by hand. Positions are columns and rows of that frame."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from labctl.arrays import Array, Counts

_NOISE_MARGIN = 6.0
"""Standard deviations above the background that noise does not reach in millions of pixels."""
_FLOOR = 0.01
"""Pixels below this share of the peak are left out, or stray light would move the centroid."""


@dataclass(frozen=True)
class Spot:
    peak: int
    peak_at: tuple[int, int]
    fill: float
    """The peak as a share of full scale."""
    sum: int
    background: float
    """The median pixel, which is the dark level while light covers less than half of the frame."""
    saturated: float
    """The share of the pixels at full scale."""
    centroid: tuple[float, float] | None
    """None if nothing stands out from the background."""
    widths: tuple[float, float] | None
    """Four standard deviations across and down: the 1/e² diameters of a Gaussian spot."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def describe(self) -> str:
        text = f"peak {self.peak} ({self.fill:.0%}), sum {self.sum}"
        if self.centroid and self.widths:
            (x, y), (across, down) = self.centroid, self.widths
            text += f", centroid ({x:.1f}, {y:.1f}), widths {across:.1f} × {down:.1f} px"
        else:
            text += ", no spot"
        return text + (f", SATURATED {100 * self.saturated:.2g}%" if self.saturated else "")


def measure_spot(pixels: Counts, full_scale: int) -> Spot:
    below = np.bincount(pixels.ravel(), minlength=full_scale + 1).cumsum()
    low, background = np.searchsorted(below, np.array([0.16, 0.5]) * pixels.size).tolist()
    row, column = np.unravel_index(pixels.argmax(), pixels.shape)
    peak = int(pixels[row, column])
    floor = max(_NOISE_MARGIN * (background - low + 0.5), _FLOOR * (peak - background))
    centroid = widths = None
    if peak > background + floor:
        light = np.where(pixels > int(background + floor), pixels - np.float32(background), 0)
        (x, across), (y, down) = (_moments(light.sum(axis, dtype=float)) for axis in (0, 1))
        centroid, widths = (x, y), (4 * across, 4 * down)
    return Spot(
        peak=peak,
        peak_at=(int(column), int(row)),
        fill=peak / full_scale,
        sum=int(pixels.sum(dtype=np.uint64)),
        background=float(background),
        saturated=float(1 - below[full_scale - 1] / pixels.size),
        centroid=centroid,
        widths=widths,
    )


def histogram(pixels: Counts, full_scale: int, bins: int = 64) -> Array:
    """How many pixels lie in each of equal bins from zero to full scale."""
    counts = np.bincount(pixels.ravel(), minlength=full_scale + 1)
    return np.bincount(np.arange(len(counts)) * bins // len(counts), counts, bins).astype(np.int64)


def _moments(weights: Array) -> tuple[float, float]:
    positions = np.arange(len(weights))
    mean = np.average(positions, weights=weights)
    return float(mean), float(np.sqrt(np.average((positions - mean) ** 2, weights=weights)))
