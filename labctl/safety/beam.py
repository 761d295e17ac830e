"""The one object through which all control of the beam goes."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from labctl.bench.backend import Backend
from labctl.bench.config import MAIN_SETUP
from labctl.devices import DMD, Device, Laser, Meter, Mount, Pattern
from labctl.errors import DeviceError, InputError
from labctl.safety import limits
from labctl.safety.blocking import blocking_devices, release
from labctl.safety.gate import Gate
from labctl.safety.guarded import guard
from labctl.safety.malus import Malus
from labctl.safety.signals import shielded
from labctl.safety.stage import PowerSetting, Stage

__all__ = ["Beam", "Malus", "PowerSetting"]

UNGUARDED = (
    "This bench has a manual laser and no shutter, so labctl cannot block the beam by itself, "
    "not even after a crash. Confirm that you will stay with the bench"
)


class Beam:
    """The laser, plate, meter and shutter of a bench, held to the bench's limits."""

    _gate: Gate
    _stage: Stage

    def __init__(self, backend: Backend, ask: Callable[[str], str]) -> None:
        self._backend, self._bench, self._ask = backend, backend.bench, ask
        self.devices: dict[str, Device] = {}
        self.setup = MAIN_SETUP
        self.setting: PowerSetting | None = None
        self.malus: Malus | None = None
        """A measured curve, which takes the place of the bench file's."""
        self.on_change: Callable[[bool], None] = lambda may_pass: None
        """Told True before the beam opens, and False once a block is confirmed."""
        self._dmds: dict[str, DMD] = {}
        self._started = False
        self._stale = False

    @property
    def is_open(self) -> bool:
        return self._started and self._gate.passing

    def start(self) -> None:
        """Block the beam, whatever an earlier process left behind, and then open the rest."""
        blocker, laser = blocking_devices(self._backend, self._ask)
        guardian = None
        if self._backend.guarded and blocker.manual:
            self._ask(UNGUARDED)
        elif self._backend.guarded:
            blocker, guardian = guard(self._backend, blocker, laser)
        self._gate = Gate(blocker, laser, guardian)
        self._gate.on_change = lambda may_pass: self.on_change(may_pass)
        self.devices = {device.role: device for device in (blocker, laser) if device}
        try:
            self._gate.start()
        except BaseException:
            release(laser)
            self._gate.release()
            raise
        self._started = True
        try:
            self._open_stage(laser or blocker, has_shutter=laser is not None)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Block the beam and release every device. Closing twice is harmless."""
        if not self._started:
            return
        with shielded(), ExitStack() as closing:
            self._started, self.setting = False, None
            closing.callback(self._gate.release)
            try:
                self._gate.block()
            except BaseException:
                for device in self.devices.values():
                    release(device)
                raise
            for device in self.devices.values():
                closing.callback(device.close)

    def open(self) -> None:
        self._require_started()
        if self.setting is None:
            raise InputError("set the power before opening the beam, with the step `set_power`")
        self._check_irradiance(self.setting.watts)
        if self.is_open:
            self.verify()
            return
        if self._stale:
            self._deliver(self.setting.watts, self.setting.angle)
        self._gate.let(True)

    def block(self) -> None:
        """Block the beam. Then raise, as `verify` would, if it had been cut while open."""
        if not self._started:
            return
        was_open = self.is_open
        self._gate.block()
        # During clean-up, the error that caused it matters more.
        if was_open and sys.exception() is None:
            self._gate.report_cut()

    def verify(self) -> None:
        """Raise if the guardian has cut the beam since it was opened. Call after each exposure."""
        self._require_started()
        self._gate.verify()

    def recover(self, role: str) -> None:
        """Reconnect a device after a transient fault. The beam is left blocked."""
        self._require_started()
        device = self.devices[role]
        if device is self._gate.blocker:
            self._gate.reconnect()
        else:
            self._gate.block()
            device.reconnect()
        if isinstance(device, Laser | Mount):
            self._stage.forget(device)
            self._stale = True

    def watch(self, dmd: DMD) -> None:
        """Hold the irradiance limit for what this DMD shows. One not watched may show anything."""
        self._dmds[dmd.role] = dmd
        dmd.before_show = partial(self._before_show, dmd.role)

    def power_limit(self) -> float:
        """The most power allowed with the patterns that are shown now."""
        return limits.power_limit(self._bench, self.setup, self._patterns())

    def set_power(self, watts: float, angle: float | None = None) -> PowerSetting:
        """Deliver this power to the light path. The plate stays at `angle` if that gives it."""
        self._require_started()
        limits.check_power(self._bench, watts)
        was_open = self.is_open
        if was_open or self._stage.needs_light:
            self._check_irradiance(watts)
        self.block()
        self.setting = None
        setting = self._deliver(watts, angle)
        if was_open:
            self.open()
        return setting

    def measure(self) -> float | None:
        """The watts that enter the light path when open, or None if the meter cannot tell now."""
        self.verify()
        meter = self._stage.meter
        if meter is None or meter.config.position == "by-hand":
            return None
        return self._stage.read() if self.is_open or not self._stage.needs_light else None

    def sweep_plate(self, angles: Sequence[float]) -> list[float]:
        """The watts at each angle. Leaves the beam blocked and its power unset."""
        self._require_started()
        self.block()
        self.setting = None
        try:
            return self._stage.sweep(angles, self.power_limit())
        finally:
            self._gate.let(False)

    def _open_stage(self, laser: Device, *, has_shutter: bool) -> None:
        if has_shutter:
            laser.open()
        mount, meter = self._open_device("mount"), self._open_device("meter")
        assert isinstance(laser, Laser)
        assert isinstance(mount, Mount | None)
        assert isinstance(meter, Meter | None)
        self._stage = Stage(laser, mount, meter, self._gate, self._ask, has_shutter=has_shutter)

    def _open_device(self, kind: str) -> Device | None:
        role = self._bench.role(kind)
        if role is None:
            return None
        device = self.devices[role] = self._backend.device(role, self._ask)
        device.open()
        return device

    def _deliver(self, watts: float, angle: float | None) -> PowerSetting:
        ceiling = self.power_limit() if self._stage.needs_light else self._bench.limits.power
        try:
            setting = self._stage.deliver(watts, ceiling, self.malus, angle)
        finally:
            self._gate.let(False)
        self.setting, self._stale = setting, False
        return setting

    def _patterns(self) -> dict[str, Pattern | None]:
        return {role: dmd.showing for role, dmd in self._dmds.items()}

    def _check_irradiance(self, watts: float, coming: limits.Patterns | None = None) -> None:
        patterns = {**self._patterns(), **(coming or {})}
        limits.check_irradiance(self._bench, self.setup, patterns, watts)

    def _before_show(self, role: str, pattern: Pattern) -> None:
        if self.is_open and self.setting is not None:
            self._check_irradiance(self.setting.watts, {role: pattern})

    def _require_started(self) -> None:
        if not self._started:
            raise DeviceError("beam", "is not started")
