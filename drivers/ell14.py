"""Thorlabs Elliptec ELL14 rotation mount."""

import math
from typing import Annotated

from pydantic import Field

from labctl.clock import sleep_until
from labctl.devices import Mount, MountConfig
from labctl.units import Angle, AngularSpeed

from .visa import Dialect, Link, TryAgain, VisaConfig

REST = 0.1  # A move sent sooner than this after another can go to position 0.
STATUS = {
    0x00: "no error",
    0x01: "communication timeout",
    0x02: "mechanical timeout",
    0x03: "unsupported command",
    0x04: "value out of range",
    0x05: "module isolated",
    0x06: "module out of isolation",
    0x07: "initialisation failed",
    0x08: "thermal fault. Let it cool",
    0x09: "busy",
    0x0A: "sensor fault. Keep magnets away from it",
    0x0B: "motor fault",
    0x0C: "position out of range. Keep angles, `brightest` included, between 0 and 360 deg",
    0x0D: "over-current. Check that nothing blocks it",
}
_IDENTITY = (
    r"IN(?P<type>[0-9A-F]{2})(?P<serial>\w{8})(?P<year>\d{4})(?P<firmware>\w{2})\w{2}"
    r"(?P<travel>[0-9A-F]{4})(?P<pulses>[0-9A-F]{8})"
)


class ELL14Config(MountConfig, VisaConfig):
    speed: AngularSpeed = 430.0
    """How fast the mount turns, for timeouts and estimates."""
    bus_address: Annotated[str, Field(pattern="^[0-9A-F]$")] = "0"
    """The module's address on its bus, 0 to F."""
    tolerance: Annotated[Angle, Field(gt=0)] = 0.2
    """How far from its target a move may end."""


def encode_position(pulses: int) -> str:
    return pulses.to_bytes(4, "big", signed=True).hex().upper()


def decode_position(digits: str) -> int:
    return int.from_bytes(bytes.fromhex(digits), "big", signed=True)


def _refusal(reply: str) -> str | None:
    return {f"GS{code:02X}": meaning for code, meaning in STATUS.items()}.get(reply[1:])


class ELL14(Mount):
    Config = ELL14Config
    config: ELL14Config
    _target = 0.0

    def _open(self) -> dict[str, str]:
        bus = self._bus = self.config.bus_address
        landmarks = {f"{bus}in": f"(?a){bus}{_IDENTITY}", f"{bus}gv": f"{bus}GV([0-9A-F]{{2}})"}
        unasked = f"[0-9A-F](BS..|BO.{{8}})|{bus}GS09"
        name = f"ELL14 at bus address {bus}"
        self._link = Link(
            self, Dialect(name, "", "\r\n", landmarks, 9600, unasked=unasked, refusal=_refusal)
        )
        replies = self._link.open()
        info = replies[f"{bus}in"]
        model = f"ELL{int(info['type'], 16)}"
        if int(info["travel"], 16) != 360 or not int(info["pulses"], 16):
            raise self.fault(f"is an {model}, which is not a rotation mount. Check `address`")
        self._pulses_per_degree = int(info["pulses"], 16) / 360
        self._speed_percent = max(int(replies[f"{bus}gv"][1], 16), 1)
        self._rested_at = self.clock.now() + REST
        return {"model": model, **{key: info[key] for key in ("serial", "year", "firmware")}}

    def _close(self) -> None:
        self._link.close()

    def _home(self) -> None:
        self._link.retrying(lambda: self._turn("ho0", 0.0, travel=720))

    def _move_to(self, degrees: float) -> None:
        command = "ma" + encode_position(round(degrees * self._pulses_per_degree))
        travel = max(abs(degrees - self._target), 360)
        self._link.retrying(lambda: self._turn(command, degrees, travel))

    def _angle(self) -> float:
        return self._degrees(self._link.ask(f"{self._bus}gp", f"{self._bus}PO([0-9A-F]{{8}})")[1])

    def diagnose(self) -> dict[str, str]:
        report = {"angle": f"{self.angle():.2f} deg", "speed": f"{self._speed_percent} %"}
        status = self._link.ask(f"{self._bus}gs", f"{self._bus}GS[0-9A-F]{{2}}")[0]
        if not status.endswith("00"):
            report["warning"] = f"The mount had stored a fault: {_refusal(status) or status}"
        return report

    def _turn(self, command: str, target: float, travel: float) -> None:
        sleep_until(self.clock, self._rested_at)
        self._target = target
        takes = travel / (self.config.speed * self._speed_percent / 100)
        try:
            # A mount may report a mechanical timeout (02) and yet have arrived.
            form = f"{self._bus}(?:PO([0-9A-F]{{8}})|GS0[02])"
            position = self._link.ask_once(self._bus + command, form, takes)[1]
        finally:
            self._rested_at = self.clock.now() + REST
        reached = self._degrees(position) if position else self._angle()
        if abs(reached - target) > self.config.tolerance:
            raise TryAgain(
                f"stopped at {reached:.2f} deg, not {target:.2f} deg. Check that it turns freely",
                transient=False,
            )

    def _degrees(self, digits: str) -> float:
        """The angle on the turn nearest the target, so that 359.99 counts as just below 0."""
        degrees = decode_position(digits) / self._pulses_per_degree
        return self._target + math.remainder(degrees - self._target, 360)
