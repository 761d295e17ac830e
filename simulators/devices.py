"""Simulated devices of every kind. They feed the twin directly, and wait on the bench's clock."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from labctl.arrays import Array, Counts, Levels
from labctl.clock import sleep_until
from labctl.devices import (
    DMD,
    SLM,
    Camera,
    Device,
    Laser,
    Meter,
    Mount,
    Pattern,
    Presentations,
    Roi,
    Shutter,
    Surroundings,
)
from labctl.devices.slm import swap_frames

from .faults import FaultPlan, Kind
from .world import World

_COMMAND_TIME = 0.005
_MOUNT_STEP = 360 / 143_360
_LINK_FAULTS: tuple[Kind, ...] = ("timeout", "late-reply", "garbled-reply", "error")


class Simulated(Device):
    def __init__(
        self,
        role: str,
        config: Any,
        surroundings: Surroundings,
        world: World,
        faults: FaultPlan,
        driver: type[Device],
    ) -> None:
        super().__init__(role, config, surroundings)
        self.world, self.faults, self.driver = world, faults, driver
        self.manual = driver.manual  # type: ignore[misc]

    def begin_point(self) -> None:
        """A chance for the faults that need no command."""

    def _open(self) -> dict[str, str]:
        return {"model": f"simulated {self.kind}", "serial": self.role}

    def _close(self) -> None:
        pass

    def _may_fail(self, *kinds: Kind) -> None:
        if kind := self.faults.strike(self.role, *kinds):
            self.clock.sleep(self.config.timeout if kind in ("timeout", "late-reply") else 0)
            raise self.fault(f"simulated fault: {kind}", transient=True)

    def _command(self) -> None:
        self.clock.sleep(_COMMAND_TIME)
        self._may_fail(*_LINK_FAULTS)


class SimulatedSLM(Simulated, SLM):
    def _next_refresh(self) -> float:
        self._may_fail("timeout", "dead-display")
        refresh = self.config.refresh
        time = (math.floor(self.clock.now() * refresh + 1e-6) + 1) / refresh
        sleep_until(self.clock, time)
        return time

    def _show(self, levels: Levels) -> float:
        time = self._next_refresh()
        self.world.set_levels(self.role, levels, time)
        return time

    def _preload(self, maps: Levels, cell: int) -> None:
        self._maps, self._cell = maps, cell

    def _start_cycle(self, interval: float) -> float:
        start, refresh = self._next_refresh(), self.config.refresh
        index = np.arange(len(self._maps))
        self._play(index, start + swap_frames(len(index), interval, refresh) / refresh)
        self._may_drop_maps()
        return start

    def begin_point(self) -> None:
        if self._cycling:
            self._may_drop_maps()

    def _may_drop_maps(self) -> None:
        if self.faults.strike(self.role, "dropped-maps"):
            self._play(self._plan.index[::3], self._plan.time[::3])

    def _play(self, index: Array, times: Array) -> None:
        self._plan = Presentations(index, times)
        for n, time in zip(index.tolist(), times.tolist(), strict=True):
            self.world.set_levels(self.role, self._maps[n], time, self._cell)

    def _stop_cycle(self) -> Presentations:
        now = self.clock.now()
        shown = self._plan.time <= now + 1e-9
        held = self._maps[self._plan.index[shown][-1]]
        self.world.set_levels(self.role, held, now, self._cell)
        return Presentations(self._plan.index[shown], self._plan.time[shown])


class SimulatedDMD(Simulated, DMD):
    def _load(self, patterns: Sequence[Pattern]) -> None:
        assert issubclass(self.driver, DMD)
        self._may_fail(*_LINK_FAULTS)
        self.world.set_mirrors(self.role, None, self.clock.now())
        loading, stepping = self.driver.seconds(self.config, patterns)
        self._step = stepping - self.config.settle
        self.clock.sleep(loading)

    def _show(self, index: int) -> None:
        self._may_fail(*_LINK_FAULTS)
        self.clock.sleep(self._step)
        self.world.set_mirrors(self.role, self.batch[index], self.clock.now())

    def _close(self) -> None:
        self.world.set_mirrors(self.role, None, self.clock.now())


class SimulatedCamera(Simulated, Camera):
    def _configure(self, exposure: float, roi: Roi) -> float:
        return max(round(exposure, 6), 1e-6)

    def _capture(self) -> tuple[Counts, float]:
        return self._expose(1)

    def _capture_binned(self) -> tuple[Counts, float]:
        # Rendering the bins themselves saves the noise of every raw pixel.
        return self._expose(self.binning)

    def _expose(self, binning: int) -> tuple[Counts, float]:
        start, exposure = self.clock.now(), self.exposure or 0.0
        if getattr(self.config, "trigger", "software") == "software":
            self._triggered()
        sleep_until(self.clock, start + exposure + self.roi.height * self.config.row_time)
        self._may_fail("timeout", "late-reply", "failed-buffer", "unplugged")
        return self.world.expose(start, start + exposure, self.roi, binning), start


class SimulatedMount(Simulated, Mount):
    _position = 0.0

    def _home(self) -> None:
        self._move_to(0.0)

    def _move_to(self, degrees: float) -> None:
        self._command()
        target = round(degrees / _MOUNT_STEP) * _MOUNT_STEP
        travel = abs(target - self._position)
        stops = np.linspace(self._position, target, math.ceil(travel / 2) + 1)[1:]
        for angle in stops.tolist():
            self.clock.sleep(travel / len(stops) / self.config.speed)
            self.world.set_angle(angle, self.clock.now())
        self._position = target

    def _angle(self) -> float:
        self._command()
        return self._position


class SimulatedMeter(Simulated, Meter):
    def _read(self) -> float:
        self._command()
        self.clock.sleep(self.config.averaging)
        return self.world.meter_power(self.clock.now())


class SimulatedShutter(Simulated, Shutter):
    _passing = False

    def _set_passing(self, passing: bool) -> None:
        self._command()
        if passing == self._passing:
            return
        stuck = self.faults.strike(self.role, "stuck-closed" if passing else "stuck-open")
        if stuck != "stuck-open":
            self._passing = passing
            self.world.set_shutter(passing and not stuck, self.clock.now())

    def _is_passing(self) -> bool:
        self._command()
        return self._passing


class SimulatedLaser(Simulated, Laser):
    _emitting = False
    _watts: float | None = None

    def begin_point(self) -> None:
        if self._emitting and self.faults.strike(self.role, "drop-out"):
            self._switch(False)

    def _switch(self, emitting: bool) -> None:
        self._emitting = emitting
        watts = self.config.power if self._watts is None else self._watts
        self.world.set_laser(watts * emitting, self.clock.now())

    def _set_emitting(self, emitting: bool) -> None:
        self._command()
        self._switch(emitting)

    def _is_emitting(self) -> bool:
        self._command()
        return self._emitting

    def _set_output(self, watts: float) -> None:
        self._command()
        self._watts = watts
        self._switch(self._emitting)


SIMULATED: dict[str, type[Simulated]] = {
    device.kind: device
    for device in (
        SimulatedSLM,
        SimulatedDMD,
        SimulatedCamera,
        SimulatedMount,
        SimulatedMeter,
        SimulatedShutter,
        SimulatedLaser,
    )
}
