"""Switching a laser that takes a set point and measures its own output."""

from abc import abstractmethod
from contextlib import suppress

from labctl.clock import poll
from labctl.devices import Laser, LaserConfig
from labctl.errors import DeviceError
from labctl.units import show

from .visa import Link, VisaConfig

SETTLED = 0.05  # The output has arrived when it is within this share of the set point,
READOUT_FLOOR = 2e-4  # or within this many watts.


class SerialLaserConfig(LaserConfig, VisaConfig):
    pass


class SerialLaser(Laser):
    Config = SerialLaserConfig
    config: SerialLaserConfig
    _link: Link
    _watts: float | None = None

    def _close(self) -> None:
        self._link.close()

    def _set_emitting(self, emitting: bool) -> None:
        if not emitting:
            self._switch_off()
            if not poll(self.clock, lambda: not self._is_emitting(), self.config.timeout):
                raise self.fault("did not switch off. Turn its key", transient=True)
            return
        # The set point comes first, since the one left by the last user may be far higher.
        watts = self.config.power if self._watts is None else self._watts
        self._send_set_point(watts)
        try:
            if not self._is_emitting():
                self._switch_on()
            self._wait_for(watts, self.config.warm_up + self.config.timeout)
        except BaseException:
            # Otherwise it could light up later, when nobody expects it.
            with suppress(DeviceError):
                self._switch_off()
            raise

    def _set_output(self, watts: float) -> None:
        self._send_set_point(watts)
        self._watts = watts
        if self._is_emitting():
            self._wait_for(watts, self.config.warm_up + self.config.timeout)

    def diagnose(self) -> dict[str, str]:
        report = {
            "emission": "on" if self.is_emitting() else "off",
            "output": show(self._measure(), "W"),
        }
        if warning := self._trouble() or self._autostart_warning():
            report["warning"] = warning
        return report

    def _wait_for(self, watts: float, seconds: float) -> None:
        def arrived() -> bool:
            close = abs(self._measure() - watts) <= max(SETTLED * watts, READOUT_FLOOR)
            return close and self._is_emitting()

        if not poll(self.clock, arrived, seconds, every=0.02):
            advice = self._trouble() or "Check its key switch, or allow a longer `warm_up`"
            raise self.fault(
                f"gives {show(self._measure(), 'W')}, not {show(watts, 'W')}, "
                f"after {seconds:g} s. {advice}",
                transient=True,
            )

    def _autostart_warning(self) -> str | None:
        return "Autostart is on, so it may emit when it gets power" if self._autostarts() else None

    @abstractmethod
    def _switch_on(self) -> None: ...

    @abstractmethod
    def _switch_off(self) -> None: ...

    @abstractmethod
    def _send_set_point(self, watts: float) -> None: ...

    @abstractmethod
    def _measure(self) -> float:
        """The output in watts, by the laser's own monitor."""

    @abstractmethod
    def _autostarts(self) -> bool: ...

    @abstractmethod
    def _trouble(self) -> str | None:
        """A sentence on the fault that the laser reports, if any."""
