"""The power behind a half-wave plate and a polarising splitter. Angles are in degrees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labctl.errors import InputError


@dataclass(frozen=True)
class Malus:
    """The stage works on one slope of this curve, from `darkest` down to `brightest`."""

    brightest: float
    highest: float
    lowest: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.brightest) and 0 <= self.lowest < self.highest < math.inf):
            raise InputError(f"{self} needs a finite angle, and 0 <= lowest < highest")

    @property
    def darkest(self) -> float:
        return self.brightest + 45

    def power(self, angle: float) -> float:
        share = math.cos(math.radians(2 * (angle - self.brightest))) ** 2
        return self.lowest + (self.highest - self.lowest) * share

    def angle(self, watts: float) -> float:
        """The angle on the working slope that comes nearest to this power."""
        share = min(max((watts - self.lowest) / (self.highest - self.lowest), 0.0), 1.0)
        return self.brightest + math.degrees(math.acos(math.sqrt(share))) / 2

    def refined(self, readings: Sequence[tuple[float, float]], scatter: float) -> "Malus":
        """This curve, shifted and scaled to fit (angle, watts) whose angles are good to `scatter`.

        It works from a single reading, as it prefers small changes where several would fit.
        """
        angles, watts = np.array(readings).T
        shifts = np.linspace(-45, 45, 4501)
        floor = self.lowest / self.highest
        turned = np.radians(2 * (angles - self.brightest - shifts[:, None]))
        # In amplitude, an error in angle weighs about the same all along the slope.
        model = np.sqrt(floor + (1 - floor) * np.cos(turned) ** 2)
        seen = np.sqrt(np.maximum(watts, 0) / self.highest)
        data, prior = math.radians(2 * scatter) ** -2, 0.1**-2
        gains = (data * model @ seen + prior) / (data * (model**2).sum(1) + prior)
        misfit = data * ((gains[:, None] * model - seen) ** 2).sum(1)
        best = np.argmin(misfit + prior * (gains - 1) ** 2 + (shifts / 5) ** 2)
        gain = float(gains[best]) ** 2
        return Malus(self.brightest + float(shifts[best]), self.highest * gain, self.lowest * gain)
