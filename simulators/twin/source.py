"""The laser, wave plate and shutter: how much power enters the light path."""

import math
from itertools import pairwise

from labctl.bench.config import Bench
from labctl.devices import MeterConfig, MountConfig

from .flaws import Flaws
from .textures import swing
from .timeline import Timeline


class Source:
    def __init__(self, bench: Bench, flaws: Flaws) -> None:
        self.flaws = flaws
        plate, meter = bench.role("mount"), bench.role("meter")
        self._plate = bench.device(plate, MountConfig) if plate else None
        self._meter = bench.device(meter, MeterConfig) if meter else None
        self.laser = Timeline(0.0)
        self.angle = Timeline(0.0)
        self.passing = Timeline(bench.role("shutter") is None)

    def turn(self, degrees: float, at: float) -> None:
        play = self.flaws.power.backlash / 2
        self.angle.set(min(max(self.angle.values[-1], degrees - play), degrees + play), at)

    def forget(self, before: float) -> None:
        for timeline in (self.laser, self.angle, self.passing):
            timeline.forget(before)

    def before_shutter(self, time: float) -> float:
        flaws = self.flaws
        watts = self.laser.at(time) * flaws.power.laser
        if flaws.drift.power:
            watts *= 1 + flaws.drift.power * swing(flaws.seed, "power", time)
        if self._plate is None:
            return watts
        turned = self.angle.at(time) - self._plate.brightest - flaws.power.plate_offset
        floor = self._plate.extinction
        return watts * (floor + (1 - floor) * math.cos(math.radians(2 * turned)) ** 2)

    def power(self, time: float) -> float:
        return self.before_shutter(time) * self.passing.at(time)

    def on_meter(self, time: float) -> float:
        if self._meter is None:
            return 0.0
        early = self._meter.position == "before-shutter"
        return self._meter.fraction * (self.before_shutter(time) if early else self.power(time))

    def energy(self, start: float, end: float) -> float:
        """Joules that enter the light path between two times."""
        parts = (self.laser, self.angle, self.passing)
        edges = sorted({start, end, *(t for part in parts for t in part.changes(start, end))})
        spans = pairwise(edges)
        return sum(round(b - a, 9) * self.power((a + b) / 2) for a, b in spans)
