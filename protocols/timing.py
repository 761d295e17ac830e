"""Estimates of the time that the power stage takes."""

from labctl.bench.config import Bench
from labctl.devices import MeterConfig, MountConfig, ShutterConfig

_COMMAND = 0.02


def power_seconds(bench: Bench) -> float:
    """A typical change of power: a turn of some degrees, and two rounds of trimming it."""
    plate, meter = bench.role("mount"), bench.role("meter")
    turning = 20 / bench.device(plate, MountConfig).speed if plate else 0.0
    reading = bench.device(meter, MeterConfig).averaging if meter else 0.0
    return turning + 2 * (reading + 3 * _COMMAND)


def shutter_seconds(bench: Bench) -> float:
    """Opening the beam and blocking it again."""
    shutter = bench.role("shutter")
    return 2 * ((bench.device(shutter, ShutterConfig).settle if shutter else 0.0) + 3 * _COMMAND)
