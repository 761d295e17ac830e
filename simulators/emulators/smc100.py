"""A Newport SMC100 or CONEX-CC controller with a rotation stage, byte for byte."""

import re
from typing import Any

from ..faults import FaultPlan
from ..world import World
from .port import PortEmulator
from .rotor import Rotor

NOT_REFERENCED, HOMING, MOVING, HOMED, MOVED, DISABLED = 0x0A, 0x1E, 0x28, 0x32, 0x33, 0x3C
NOT_ALLOWED = {NOT_REFERENCED: "H", DISABLED: "J", HOMED: "K", MOVED: "K", HOMING: "L", MOVING: "M"}
FOLLOWING_ERROR = 1 << 5


class SMC100Emulator(PortEmulator):
    """Configuration, jogging and disabling by command are answered as unknown commands."""

    kind = "mount"
    request_end = b"\r\n"
    reply_end = "\r\n"

    def __init__(
        self,
        role: str,
        config: Any,
        world: World,
        faults: FaultPlan,
        *,
        angle: float = 0.0,
        referenced: bool = False,
        speed: float | None = None,
        limits: tuple[float, float] = (-360.0, 360.0),
        reading_clears: bool = True,
        jams: bool = False,
    ) -> None:
        super().__init__(role, config, world, faults)
        self.baud = 921600 if config.model == "conex-cc" else 57600
        self.rotor = Rotor(world, angle)
        self._state = HOMED if referenced else NOT_REFERENCED
        self._speed: float = speed or config.speed
        self._limits = limits
        self._reading_clears = reading_clears
        self._jams = jams
        self._target, self._error, self._fault_bits = angle, "@", 0
        self._serve()

    def close(self) -> None:
        super().close()
        self.rotor.stop()

    def _obey(self, request: str) -> str:
        parts = re.fullmatch(r"([0-9]{1,2})([A-Z]{2})(.*)", request)
        if parts is None:
            return self._fail("A")
        bus, command, value = parts.groups()
        if int(bus) != self.config.bus_address:
            return ""
        if not self.rotor.is_moving():
            self._state = {HOMING: HOMED, MOVING: MOVED}.get(self._state, self._state)
        if value in ("", "?") and (answer := self._answer(command + value)) is not None:
            return f"{bus}{command}{answer}\r\n"
        return self._act(command, value)

    def _refuse(self, request: str) -> str:
        return self._fail("S")

    def _answer(self, query: str) -> str | None:
        answer = {
            "VE": " CONEX-CC V2.0.0" if self.baud == 921600 else " SMC_CC - Controller-driver 3.0",
            "TP": f"{self.rotor.degrees:.5f}",
            "TH": f"{self._target:.5f}",
            "TS": f"{self._fault_bits:04X}{self._state:02X}",
            "TE": self._error,
            "VA?": f"{self._speed:g}",
            "SL?": f"{self._limits[0]:g}",
            "SR?": f"{self._limits[1]:g}",
        }.get(query)
        if self._reading_clears and query == "TE":
            self._error = "@"
        if self._reading_clears and query == "TS":
            self._fault_bits = 0
        return answer

    def _act(self, command: str, value: str) -> str:
        if command in ("PA", "PR"):
            if not re.fullmatch(r"[-+]?[0-9]+(\.[0-9]*)?", value):
                return self._fail("C")
            return self._move(float(value) + (self._target if command == "PR" else 0))
        if command == "OR":
            if self._state != NOT_REFERENCED:
                return self._fail("E" if self._state == HOMING else NOT_ALLOWED[self._state])
            self._state, self._target = HOMING, 0.0
            self.rotor.start(0.0, self._speed)
        elif command in ("ST", "RS"):
            self.rotor.stop()
            if command == "RS" or self._state == HOMING:
                self._state = NOT_REFERENCED
        else:
            return self._fail("A")
        return ""

    def _move(self, target: float) -> str:
        if self._state not in (HOMED, MOVED):
            return self._fail(NOT_ALLOWED[self._state])
        if not self._limits[0] <= target <= self._limits[1]:
            return self._fail("G")
        if self._jams:
            self._state, self._fault_bits = DISABLED, FOLLOWING_ERROR
        else:
            self._state, self._target = MOVING, target
            self.rotor.start(target, self._speed)
        return ""

    def _fail(self, letter: str) -> str:
        self._error = letter
        return ""
