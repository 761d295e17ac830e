"""Finds the power or exposure at which the camera is well lit."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from labctl.bench.config import Bench
from labctl.errors import MeasurementError
from labctl.safety.limits import power_range
from labctl.units import show

TARGET = 0.25
"""The share of full scale to aim at, which leaves room for images brighter than those tried."""
_DIMMEST = 0.015
_TRIES = 8


@dataclass(frozen=True)
class Brightness:
    fill: float
    """How much of its range the fullest pixel that matters has used."""
    dark: bool
    """Whether there was nothing but noise."""


def usable_powers(bench: Bench, most: float) -> tuple[float, float]:
    """Where to search. The ends of the stage's nominal range may be out of its real reach."""
    lowest, highest = power_range(bench)
    high = min(0.85 * highest, 0.98 * most)
    return min(max(3 * lowest, high / 1000), high), high


def find_setting(
    measure: Callable[[float], Brightness],
    start: float,
    bounds: tuple[float, float],
    unit: str,
    target: float = TARGET,
) -> tuple[float, Brightness]:
    """The watts or seconds, within bounds, at which `measure` comes near the target.

    Where the bounds do not allow it, the error says which filter to insert or take out.
    """
    low, high = bounds
    value = min(max(start, low), high)
    for _ in range(_TRIES):
        seen = measure(value)
        factor = 30.0 if seen.dark else 1 / 16 if seen.fill >= 1 else target / max(seen.fill, 1e-3)
        wanted = min(max(value * factor, low), high)
        if 0.7 < factor < 1.6 or math.isclose(wanted, value, rel_tol=0.01):
            _require_usable(seen, show(value, unit), target)
            return value, seen
        value = wanted
    raise MeasurementError(
        "the camera's signal does not follow the light. Is something flickering?"
    )


def _require_usable(seen: Brightness, setting: str, target: float) -> None:
    if seen.dark:
        raise MeasurementError(
            f"no light reaches the camera where it is expected, even at {setting}. Check that the "
            "shutter opens and the laser is on, and look at the alignment with `labctl snap`"
        )
    if seen.fill < _DIMMEST:
        raise MeasurementError(
            f"the camera is too dim even at {setting}. Take out a filter of density "
            f"{_density(target / max(seen.fill, 1e-3))}, in the bench file too"
        )
    if seen.fill > min(2 * target, 0.95):
        least = "at least " if seen.fill >= 1 else ""
        raise MeasurementError(
            f"the camera is too bright even at {setting}. Insert a filter of density {least}"
            f"{_density(8 * seen.fill / target)} before it, and add it to the bench's `light_path`"
        )


def _density(factor: float) -> str:
    return f"{math.ceil(2 * math.log10(factor)) / 2:g}"
