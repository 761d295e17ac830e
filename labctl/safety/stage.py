"""The power stage: ask for milliwatts, get milliwatts."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from labctl.devices import Laser, Meter, Mount
from labctl.errors import InputError, LabctlError, LimitError, MeasurementError
from labctl.safety.malus import Malus
from labctl.units import show

TOLERANCE, HAND_TOLERANCE = 0.005, 0.05
RESOLUTION, HAND_RESOLUTION = 0.05, 0.5
"""Degrees to which a plate can be set again and again."""
BACKLASH = 2.0
"""Degrees. Every move ends with at least this much travel towards the bright side."""
OFFSET = 8.0
"""Degrees by which the plate may be off the bench file's `brightest` without harm."""
EXCESS = 1.15
"""The factor by which the laser may be brighter than it says without harm."""
FAINTEST = 0.25
"""A meter that sees a smaller share of the expected light is not trusted."""
PROBE = 2.0
"""Degrees between two readings that must tell one slope from the other."""
READINGS = 16


@dataclass(frozen=True)
class PowerSetting:
    watts: float
    """What was asked for."""
    measured: float | None
    angle: float | None


class Gate(Protocol):
    def let(self, passing: bool) -> None: ...

    def verify(self) -> None: ...


class Stage:
    """Call it with the beam blocked, and block afterwards: its meter may have needed light."""

    def __init__(
        self,
        laser: Laser,
        mount: Mount | None,
        meter: Meter | None,
        gate: Gate,
        ask: Callable[[str], str],
        *,
        has_shutter: bool,
    ) -> None:
        self.laser, self.mount, self.meter = laser, mount, meter
        self._gate, self._ask, self._has_shutter = gate, ask, has_shutter
        self.needs_light = meter is not None and not (
            has_shutter and meter.config.position == "before-shutter"
        )
        """Whether the meter sees nothing while the beam is blocked."""
        self._hand_turned = mount is not None and mount.manual
        self._resolution = HAND_RESOLUTION if self._hand_turned else RESOLUTION
        self._tolerance = HAND_TOLERANCE if (mount or laser).manual else TOLERANCE
        self._learnt: tuple[Malus, Malus] | None = None
        self._output: float | None = None
        self._angle: float | None = None

    def forget(self, device: Laser | Mount) -> None:
        """Assume nothing about a device that may have been through a power cut."""
        if device is self.laser:
            self._output = None
        else:
            self._angle = None

    def read(self) -> float:
        assert self.meter is not None
        watts = self.meter.read() / self.meter.config.fraction
        self._gate.verify()
        return watts

    def deliver(
        self, watts: float, ceiling: float, malus: Malus | None, start: float | None = None
    ) -> PowerSetting:
        """Set a power. No more than `ceiling` enters the light path, meanwhile or afterwards."""
        if self.mount is None:
            return self._by_laser(watts, ceiling)
        power = self.laser.config.power
        given = malus or Malus(
            self.mount.config.brightest, power, power * self.mount.config.extinction
        )
        if self.meter is None:
            if not given.lowest * (1 - TOLERANCE) <= watts <= given.highest * (1 + TOLERANCE):
                raise LimitError(
                    f"the plate was measured to pass {show(given.lowest, 'W')} to "
                    f"{show(given.highest, 'W')}, so {show(watts, 'W')} is out of reach"
                )
            self._emit(power)
            self._turn(given.angle(watts))
            return PowerSetting(watts, None, self._angle)
        with self._head_in_beam():
            curve, doubt = given, OFFSET if malus is None else self._small_doubt
            if self._learnt is not None and self._learnt[0] == given:
                curve, doubt = self._learnt[1], self._small_doubt
            angle = curve.angle(watts) if start is None else start
            if self.needs_light:
                curve, angle = self._dark_start(given, curve, doubt, watts, ceiling)
            self._emit(power)
            return self._by_plate(watts, ceiling, given, curve, angle, start)

    def sweep(self, angles: Sequence[float], ceiling: float) -> list[float]:
        """The power at each angle. If light must enter the path, the laser is turned down."""
        if self.mount is None or self.meter is None:
            raise InputError("measuring the wave plate's curve needs a mount and a power meter")
        share = min(1.0, ceiling / (EXCESS * self.laser.config.power)) if self.needs_light else 1.0
        with self._head_in_beam():
            seen = dict(self._survey(angles, share, ceiling))
        return [seen[angle] for angle in angles]

    @property
    def _small_doubt(self) -> float:
        return 0.3 + 2 * self._resolution

    def _by_laser(self, watts: float, ceiling: float) -> PowerSetting:
        if self.meter is None:
            self._emit(watts)
            return PowerSetting(watts, None, None)
        aim = min(watts, ceiling * (1 - self._tolerance / 2))
        output = min(aim, ceiling / EXCESS) if self.needs_light else aim
        with self._head_in_beam():
            for _ in range(READINGS):
                self._emit(output)
                seen = self._look(ceiling)
                if abs(seen - watts) <= self._tolerance * watts and seen <= ceiling:
                    return PowerSetting(watts, seen, None)
                if seen < FAINTEST * output:
                    raise self._too_dark(seen)
                if seen < aim and output == self.laser.config.power:
                    break
                output = min(output * aim / seen, self.laser.config.power)
            raise self._out_of_reach(watts, seen)

    def _dark_start(
        self, given: Malus, curve: Malus, doubt: float, watts: float, ceiling: float
    ) -> tuple[Malus, float]:
        """An angle that is safe to open at, even if the curve is `doubt` degrees out."""
        worst = _worst(given, curve, curve.lowest)
        if worst.power(worst.darkest - doubt) > ceiling:
            if worst.power(worst.darkest - self._small_doubt) > ceiling:
                raise LimitError(
                    f"the plate may pass more than the {show(ceiling, 'W')} allowed now even at "
                    "its darkest, and the meter needs an open beam. Lower the laser's `power`"
                )
            share = ceiling / worst.power(worst.darkest - doubt - 2 * PROBE)
            readings = self._survey(
                [curve.darkest + n * 2 * PROBE for n in (1, -1)], share, ceiling
            )
            curve, doubt = curve.refined(readings, self._resolution), self._small_doubt
            worst = _worst(given, curve, curve.lowest)
        return curve, min(worst.angle(watts) + doubt, curve.darkest)

    def _by_plate(
        self,
        watts: float,
        ceiling: float,
        given: Malus,
        prior: Malus,
        angle: float,
        start: float | None,
    ) -> PowerSetting:
        readings: list[tuple[float, float]] = []
        near_misses = blind = 0
        for _ in range(READINGS):
            self._turn(angle)
            seen = self._look(ceiling)
            readings.append((angle, seen))
            curve = prior.refined(readings, self._resolution)
            blind = blind + 1 if seen < min(1e-4 * given.highest, watts / 2) else 0
            if blind > 1 or (len(readings) > 1 and curve.highest < FAINTEST * given.highest):
                raise self._too_dark(seen)
            grain = abs(curve.power(curve.angle(watts) + self._resolution) - watts)
            if not curve.lowest <= watts <= curve.highest:
                grain = 0.0
            # Next to the ceiling, the last step that is safe falls short by a grain.
            near = abs(seen - watts) <= grain * (2 if watts + 2 * grain > ceiling else 1)
            near_misses += near
            good = abs(seen - watts) <= self._tolerance * watts or (
                near and (near_misses > 2 or angle == start or self._hand_turned)
            )
            if good and seen <= ceiling and (start in (None, angle) or near_misses > 2):
                if max(readings)[0] - min(readings)[0] >= PROBE:
                    self._learnt = given, curve
                return PowerSetting(watts, seen, angle)

            aim = min(watts, ceiling - max(grain / 2, ceiling * self._tolerance / 4))
            goal = curve.angle(aim)
            if curve.brightest < angle < curve.darkest:
                goal += angle - curve.angle(seen)
            if start is not None:
                passed = seen > watts + 2 * grain and not good
                if angle == start or (len(readings) > 1 and (passed or start > curve.darkest)):
                    start = None
            if blind:
                goal = angle - PROBE
            elif start is not None:
                goal = start
            if self.needs_light and (goal < angle or len(readings) == 1):
                room = self._room(_worst(given, curve, 0.0), seen, ceiling)
                if len(readings) == 1:
                    # One reading cannot tell a misplaced plate from a meter that reads low.
                    room = min(room, PROBE)
                goal = min(max(goal, angle - room), angle + room)
            angle = goal
        raise self._out_of_reach(watts, min((w for _, w in readings), key=lambda w: abs(w - watts)))

    def _room(self, worst: Malus, seen: float, ceiling: float) -> float:
        """How far the plate can turn either way from a reading and stay under the ceiling."""
        if ceiling >= worst.highest:
            return math.inf
        return max(worst.angle(seen) - worst.angle(ceiling) - self._resolution, 0.0)

    def _survey(
        self, angles: Sequence[float], share: float, ceiling: float
    ) -> list[tuple[float, float]]:
        """Readings at a share of the laser's output, scaled up to all of it."""
        self._emit(self.laser.config.power * share)
        readings = []
        for angle in sorted(set(angles), reverse=True):
            self._turn(angle)
            readings.append((angle, self._look(ceiling) / share))
        return readings

    def _emit(self, output: float) -> None:
        changed = output != self._output
        if changed:
            self._gate.let(False)
            self._output = None
            self.laser.set_output(output)
            self._output = output
        if self._has_shutter and (changed or not self.laser.is_emitting()):
            self._gate.let(False)
            self.laser.set_emitting(True)

    def _turn(self, angle: float) -> None:
        """Light stays on only for a motor's step up the slope, which the caller keeps small."""
        assert self.mount is not None
        before, self._angle = self._angle, None
        if before is None or angle > before or self._hand_turned:
            self._gate.let(False)
            if not self._hand_turned:
                if before is None:
                    self.mount.home()
                self.mount.move_to(angle + BACKLASH)
        if angle != before:
            self.mount.move_to(angle)
        self._angle = angle

    def _look(self, ceiling: float) -> float:
        if self.needs_light:
            self._gate.let(True)
        seen = self.read()
        if self.needs_light and seen > ceiling * (1 + self._tolerance):
            self._gate.let(False)
            raise MeasurementError(
                f"the meter saw {show(seen, 'W')} enter the light path, where {show(ceiling, 'W')} "
                "is allowed, so the beam was blocked. Check the laser's `power`, the plate's "
                "`brightest` and the meter's `fraction` in the bench file"
            )
        return seen

    @contextmanager
    def _head_in_beam(self) -> Iterator[None]:
        held = self.meter is not None and self.meter.config.position == "by-hand"
        if held:
            self._ask("Put the power meter's head in the beam, where it enters the light path")
        yield
        if held:
            self._gate.let(False)
            self._ask("Take the power meter's head out of the beam")

    def _too_dark(self, seen: float) -> LabctlError:
        if not self.laser.is_emitting():
            return self.laser.fault("has dropped out. Check its interlock and key", transient=True)
        return MeasurementError(
            f"little or no light reaches the power meter ({show(seen, 'W')}), although the laser "
            "is on. Check that the shutter moves, that the head is in the beam, and its `fraction`"
        )

    def _out_of_reach(self, watts: float, nearest: float) -> LabctlError:
        if not self.laser.is_emitting():
            return self._too_dark(nearest)
        return MeasurementError(
            f"the power came no nearer to {show(watts, 'W')} than {show(nearest, 'W')}. "
            "Check that the laser is steady and can give that much, and that the plate turns"
        )


def _worst(given: Malus, curve: Malus, lowest: float) -> Malus:
    """The steepest that the curve may really be."""
    return Malus(curve.brightest, EXCESS * max(given.highest, curve.highest), EXCESS * lowest)
