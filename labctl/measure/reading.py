"""Reads the power in each region from a frame, and says when that cannot be trusted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labctl.alignment.regions import Patch, region_powers
from labctl.alignment.sensor import UNKNOWN_SENSOR, KnownSensor
from labctl.arrays import Array, Counts
from labctl.devices import Frame
from labctl.errors import MeasurementError
from labctl.store.layout import Point

_LEAST_SIGNAL = 8.0
"""Standard deviations of dark noise that the brightest region must stand above its background."""
_ENOUGH_ROWS = 64


def dark_noise(background: Frame) -> float:
    """The standard deviation of one dark frame less another, and at least half a count."""
    rows = background.pixels[:: -(-len(background.pixels) // _ENOUGH_ROWS)]
    # Steps between neighbours have the same noise, and their median is blind to hot pixels.
    steps = np.abs(np.diff(rows.astype(np.float32), axis=1))
    return max(1.48 * float(np.median(steps)), 0.5) if steps.size else 0.5


def total_counts(pixels: Counts) -> int:
    # A column's sum fits 32 bits, which are added several times as fast as 64.
    return int(pixels.sum(0, "u4").sum(dtype="u8"))


def dark_limits(background: Frame) -> tuple[float, float]:
    """The peak and the sum of a frame, one of which any light on it should pass."""
    pixels, margin = background.pixels, _LEAST_SIGNAL * dark_noise(background)
    return int(pixels.max()) + margin / 2, total_counts(pixels) + margin * pixels.size**0.5


@dataclass(frozen=True)
class Reader:
    regions: list[Patch]
    background: Frame
    """Taken with the beam blocked."""
    sensor: KnownSensor = UNKNOWN_SENSOR

    @cached_property
    def _dark(self) -> Counts:
        return self.sensor.mended(self.background)

    @cached_property
    def _dark_powers(self) -> Array:
        return region_powers(self._dark, self.regions)

    @cached_property
    def _region_noise(self) -> Array:
        return dark_noise(self.background) * np.sqrt(
            [(patch.weights**2).sum() for patch in self.regions]
        )

    def check_background(self) -> None:
        level = max(float(np.median(self.background.pixels[p.window])) for p in self.regions)
        if level > 0.5 * self.background.full_scale:
            raise MeasurementError(
                "with the beam blocked the camera is over half full. Shut out the room light, "
                "and check that the shutter really blocks the beam"
            )

    def powers(self, pixels: Counts) -> Array:
        return np.asarray(region_powers(pixels, self.regions) - self._dark_powers)

    def fill(self, pixels: Counts) -> float:
        """How much of its range the fullest pixel of the regions has used. 1 is saturated."""
        fullest = 0.0
        for patch in self.regions:
            dark = self._dark[patch.window].astype(np.float32)
            signal, top = pixels[patch.window] - dark, self.background.full_scale
            fullest = max(fullest, self.sensor.fill(signal, dark, top, patch.weights > 0))
        return fullest

    def read(self, point: Point) -> Point:
        """The point with its powers, flagged if it is `saturated` or `dark`."""
        pixels = self.sensor.mended(point.frame)
        powers, flags = self.powers(pixels), point.flags
        if pixels.max() >= self.sensor.linear * point.frame.full_scale and self.fill(pixels) >= 1:
            flags += ("saturated",)
        if (powers < _LEAST_SIGNAL * self._region_noise).all():
            flags += ("dark",)
        return replace(point, powers=powers, flags=flags)
