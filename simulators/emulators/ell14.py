"""A Thorlabs Elliptec ELL14 rotation mount, byte for byte."""

import re
import struct
import time
from typing import Any

from ..faults import FaultPlan
from ..world import World
from .port import PortEmulator
from .rotor import Rotor

# Requests have no terminator, so each is framed by the number of digits that it carries.
DIGITS = {"ho": 1, "ca": 1, "sv": 2, "ma": 8, "mr": 8, "sj": 8, "so": 8}
TOO_SOON = 0.05


class ELL14Emulator(PortEmulator):
    """Jogging, offsets, motor tuning and changes of address are answered as unsupported."""

    kind = "mount"
    baud = 9600
    reply_end = "\r\n"

    def __init__(
        self,
        role: str,
        config: Any,
        world: World,
        faults: FaultPlan,
        *,
        angle: float = 0.0,
        pulses: int = 143_360,
        busy_before_position: bool = False,
        button_messages: bool = False,
        return_resets_parser: bool = False,
        partial_request_expires: float | None = None,
        negative_targets: bool = True,
        wraps_position: bool = False,
        status_after_move: int | None = None,
        stops_short: float = 0.0,
    ) -> None:
        super().__init__(role, config, world, faults)
        self.rotor = Rotor(world, angle)
        self._bus: str = config.bus_address
        self._pulses = pulses
        self._busy_before_position = busy_before_position
        self._button_messages = button_messages
        self._return_resets_parser = return_resets_parser
        self._expires = partial_request_expires
        self._negative_targets = negative_targets
        self._wraps_position = wraps_position
        self._status_after_move = status_after_move
        self._stops_short = stops_short
        self._status, self._percent = 0, 100
        self._stopped_at = -TOO_SOON
        self._partial = (b"", 0.0)
        self._serve()

    def close(self) -> None:
        self.rotor.stop()
        super().close()

    def _split(self, pending: bytes) -> tuple[bytes | None, bytes]:
        partial, since = self._partial
        if self._expires is not None and time.perf_counter() - since > self._expires:
            pending = pending.removeprefix(partial)
        if self._return_resets_parser and b"\r" in pending[: _length(pending)]:
            return self._split(pending.partition(b"\r")[2])
        length = _length(pending)
        whole = len(pending) >= length
        self._partial = (b"" if whole else pending, time.perf_counter())
        return (pending[:length], pending[length:]) if whole else (None, pending)

    def _obey(self, request: str) -> str:
        bus, command, data = request[0], request[1:3], request[3:]
        if bus != self._bus:
            return ""
        if not re.fullmatch("[0-9A-F]*", data):
            return self._fail(0x03)
        match command:
            case "in":
                return self._say(f"IN0E11400509202015010168{self._pulses:08X}")
            case "gs":
                status, self._status = self._status, 0
                return self._say(f"GS{status:02X}")
            case "gp":
                return self._position()
            case "gv":
                return self._say(f"GV{self._percent:02X}")
            case "sv" if 1 <= int(data, 16) <= 100:
                self._percent = int(data, 16)
                return self._say("GS00")
            case "ho" if data in "01":
                return self._move(0.0)
            case "sv" | "ho":
                return self._fail(0x04)
            case "mr":
                return self._move(self.rotor.degrees + self._degrees(data))
            case "ma" if self._degrees(data) < 0 and not self._negative_targets:
                return self._fail(0x0C)
            case "ma":
                rushed = time.perf_counter() - self._stopped_at < TOO_SOON
                return self._move(0.0 if rushed else self._degrees(data) - self._stops_short)
        return self._fail(0x03)

    def _refuse(self, request: str) -> str:
        return self._fail(0x01)

    def _move(self, degrees: float) -> str:
        if self._busy_before_position:
            self._send(self._say("GS09"))
        self.rotor.start(degrees, self.config.speed * self._percent / 100)
        self.rotor.wait()
        self._stopped_at = time.perf_counter()
        if self._status_after_move is not None:
            return self._fail(self._status_after_move)
        return self._position()

    def _degrees(self, data: str) -> float:
        return float(struct.unpack(">i", bytes.fromhex(data))[0] * 360 / self._pulses)

    def _position(self) -> str:
        count = round(self.rotor.degrees * self._pulses / 360)
        count %= self._pulses if self._wraps_position else 2**32
        unasked = self._say("BS00") + self._say("BO00001000") if self._button_messages else ""
        return unasked + self._say(f"PO{count:08X}")

    def _fail(self, status: int) -> str:
        self._status = status
        return self._say(f"GS{status:02X}")

    def _say(self, text: str) -> str:
        return f"{self._bus}{text}\r\n"


def _length(pending: bytes) -> int:
    return 3 + DIGITS.get(pending[1:3].decode("latin-1"), 0)
