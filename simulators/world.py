"""The twin as simulated devices and emulators see it: hardware states in, sensor readings out."""

from typing import Protocol

from labctl.arrays import Counts, Levels
from labctl.devices import Pattern, Roi


class World(Protocol):
    """Times are on the bench's clock, and never go backwards for one device. Thread-safe."""

    def set_levels(self, role: str, levels: Levels, at: float, cell: int = 1) -> None:
        """An SLM shows this frame from `at` on. Each value fills `cell` pixels squared."""

    def set_mirrors(self, role: str, pattern: Pattern | None, at: float) -> None:
        """A DMD shows this pattern from `at` on. None is all mirrors off."""

    def set_angle(self, degrees: float, at: float) -> None: ...

    def set_shutter(self, passing: bool, at: float) -> None: ...

    def set_laser(self, watts: float, at: float) -> None: ...

    def meter_power(self, at: float) -> float:
        """Watts on the meter's sensor."""

    def expose(self, start: float, end: float, roi: Roi, binning: int = 1) -> Counts:
        """What the camera reads out. A binning of 1 gives raw pixels, colour mosaic included."""
