"""Measures the Malus curve of the wave plate and splitter."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING

import numpy as np

from labctl.alignment.alignment import Alignment
from labctl.arrays import Array
from labctl.bench.config import Bench
from labctl.devices import LaserConfig, MeterConfig, MountConfig
from labctl.errors import MeasurementError
from labctl.routines import DAY, Check, Cost, Fit, Routine, Taker
from labctl.safety.malus import Malus
from labctl.safety.stage import FAINTEST, HAND_TOLERANCE
from labctl.units import show

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ANGLES = np.array([0, 8, 16, 24, 32, 38, 42, 45, 48, 52, 60, 70, 80])
"""From the brightest. They crowd where it is darkest, since that sets the lowest power."""
_SHARES = (0.9, 0.7, 0.5, 0.3)
"""Lower down, a mount's repeatability alone costs more than the limit."""


class Power(Routine[Array]):
    """The plate's brightest angle, and the most and least power that it passes."""

    probe = "turns of the wave plate, read by the power meter"
    camera_position = "not used"
    capture_range = "any angle of the plate; at least a quarter of the laser's `power`"
    helped_by = ()
    fresh_for = 7 * DAY

    def targets(self, bench: Bench) -> Sequence[str]:
        return bench.roles("mount") if bench.role("meter") else []

    def roles(self, bench: Bench, target: str) -> Sequence[str]:
        return [*bench.roles("laser"), target, *bench.roles("meter")]

    def cost(self, bench: Bench, target: str) -> Cost:
        reading = bench.device(str(bench.role("meter")), MeterConfig).averaging + 0.02
        turning = 250 / bench.device(target, MountConfig).speed
        return Cost(seconds=turning + (len(_ANGLES) + len(_SHARES)) * reading)

    def acquire(self, taker: Taker, target: str) -> Array:
        by_hand = taker.rig.devices[target].manual
        angles = taker.bench.device(target, MountConfig).brightest + _ANGLES[:: 1 + by_hand]
        return np.array([angles, _sweep(taker, angles.tolist())])

    def fit(self, data: Array, alignment: Alignment, target: str) -> Fit:
        angles, watts = data
        if np.ptp(watts) < 0.5 * watts.max():
            raise MeasurementError(
                f"the power hardly changes as {target!r} turns. Check that the plate is fixed in "
                "its mount, and that the meter is behind the splitter"
            )
        turns = np.radians(4 * angles)
        terms = np.stack([np.ones_like(turns), np.cos(turns), np.sin(turns)], -1)
        # An error in angle changes the power by about its square root.
        weights = (np.abs(watts) + 1e-3 * watts.max()) ** -0.5
        mean, cos, sin = np.linalg.lstsq(terms * weights[:, None], watts * weights, rcond=None)[0]
        swing, nominal = np.hypot(cos, sin), alignment.bench.device(target, MountConfig).brightest
        offset = (np.degrees(np.arctan2(sin, cos)) / 4 - nominal + 45) % 90 - 45
        curve = Malus(float(nominal + offset), float(mean + swing), float(max(mean - swing, 0)))
        figures = {
            "brightest angle": curve.brightest,
            "highest watts": curve.highest,
            "lowest watts": curve.lowest,
            "remark": "watts are the meter's, so its own error and its `fraction` go unseen",
        }
        return Fit({"malus": np.array(astuple(curve))}, figures)

    def verify(self, taker: Taker, target: str) -> Sequence[Check]:
        curve = Malus(*taker.alignment.facts["malus"].tolist())
        wanted = curve.highest * np.array(_SHARES)
        seen = _sweep(taker, [curve.angle(watts) for watts in wanted.tolist()])
        limit = HAND_TOLERANCE if taker.rig.devices[target].manual else 0.01
        advice = "Let the laser warm up, and check that the plate does not slip in its mount"
        error = float(np.abs(seen / wanted - 1).max())
        return [Check("the power's error without feedback", 100 * error, 100 * limit, "%", advice)]

    def plot(self, figure: "Figure", data: Array, fit: Fit) -> None:
        curve, (angles, watts) = Malus(*fit.facts["malus"].tolist()), data
        fine = np.linspace(angles.min(), angles.max(), 400)
        for axes, scale in zip(figure.subplots(1, 2), ("linear", "log"), strict=True):
            axes.plot(fine, [1e3 * curve.power(angle) for angle in fine], label="fit")
            axes.plot(angles, 1e3 * watts, "o", label="meter")
            axes.set(xlabel="angle (degrees)", ylabel="power (mW)", yscale=scale)
        axes.legend()


def _sweep(taker: Taker, angles: list[float]) -> Array:
    bench = taker.bench
    watts = np.array(taker.rig.beam.sweep_plate(angles))
    if watts.max() < FAINTEST * bench.device(str(bench.role("laser")), LaserConfig).power:
        raise MeasurementError(
            f"the beam is blocked before the meter, which saw {show(watts.max(), 'W')} at most. "
            "Check that the laser emits, that the meter's head is in the beam, and its `fraction`"
        )
    return watts
