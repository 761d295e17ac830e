"""A DLPC900 board as its USB port sees it, and a stand-in for the `hid` module that leads there."""

import struct
import threading
import time
from collections import deque
from types import SimpleNamespace
from typing import Any

from ..faults import KINDS, FaultPlan
from ..world import World
from .dlpc900_controller import BAD_PARAMETER, POWER, CommandError, Controller, Quirks

_REPORT, _BUFFER = 64, 512
_MOST_CATCH_UP = 0.02


class DLPC900Emulator:
    """Takes one report in each USB frame, and answers in the frame after."""

    def __init__(
        self, role: str, config: Any, world: World, faults: FaultPlan, quirks: Quirks | None = None
    ) -> None:
        self.overrides: dict[str, Any] = {}
        self.controller = Controller(
            config.shape,
            lambda pattern, at: world.set_mirrors(role, pattern, at),
            quirks or Quirks(),
        )
        self._role, self._faults = role, faults
        self._path = (getattr(config, "path", None) or f"emulated:{role}").encode()
        self._frame = 1 / getattr(config, "report_rate", 1000)
        self._lateness = 1.2 * config.timeout
        self._lock = threading.Lock()
        self._message = bytearray()
        self._replies: deque[tuple[float, bytes]] = deque()
        self._connected = self._deaf = False
        self._due = self._returned = self._busy_until = 0.0

    def close(self) -> None:
        self.controller.sequencer.halt()

    def interfaces(self) -> list[dict[str, Any]]:
        """What hidapi lists: the board's other interface, then the one for commands."""
        board = {"vendor_id": 0x0451, "product_id": 0xC900, "serial_number": "emulated"}
        return [
            board | {"path": self._path + b":1", "interface_number": 1, "product_string": ""},
            board | {"path": self._path, "interface_number": 0, "product_string": "DLPC900"},
        ]

    def connect(self, path: bytes) -> bool:
        self._connected = path == self._path
        return self._connected

    def pulse(self) -> bool:
        """An edge on TRIG_IN_1. Says whether a pattern was waiting for it."""
        return self.controller.sequencer.trigger()

    def write(self, report: bytes) -> int:
        """Bytes written, or -1, as hidapi gives."""
        if not self._connected or len(report) != _REPORT + 1 or report[0] != 0:
            return -1
        self._use_frame()
        with self._lock:
            self._message += report[1:]
            size = 4 + int.from_bytes(self._message[2:4], "little")
            if len(self._message) >= min(size, _BUFFER):
                message, self._message = bytes(self._message[:size]), bytearray()
                self._take(message, well_formed=6 <= size <= _BUFFER)
        self._returned = time.perf_counter()
        return len(report)

    def read(self, timeout: float) -> bytes | None:
        """The next report, nothing if none came in time, or None if the link is down."""
        if not self._connected:
            return None
        deadline = time.perf_counter() + timeout
        with self._lock:
            waiting = self._replies and self._replies[0][0] <= deadline
            ready, reply = self._replies.popleft() if waiting else (deadline, b"")
        time.sleep(max(ready - time.perf_counter(), 0))
        if reply:
            self._use_frame()
        self._returned = time.perf_counter()
        return reply

    def _use_frame(self) -> None:
        # Back-to-back reports keep to the frame rate, although each sleep overshoots.
        now = time.perf_counter()
        streaming = now - self._returned < self._frame
        self._due = (max(self._due, now - _MOST_CATCH_UP) if streaming else now) + self._frame
        if self._due > now:
            time.sleep(self._due - now)

    def _take(self, message: bytes, *, well_formed: bool) -> None:
        flags, command = message[0], int.from_bytes(message[4:6], "little")
        answered = bool(flags & 0x40)
        kinds = KINDS["dmd"] if answered else ("timeout", "error")
        fault = self._faults.strike(self._role, *kinds)
        # USB loses no report unnoticed, so a board that hangs does so until the host has waited.
        if fault == "timeout" or self._deaf:
            self._deaf = not answered
            return
        controller, data = self.controller, b""
        try:
            if fault == "error":
                raise CommandError(2)
            if not well_formed or flags & 0x3F:
                raise CommandError(BAD_PARAMETER)
            if flags & 0x80:
                data = controller.read(command)
            else:
                controller.write(command, message[6:])
        except CommandError as error:
            controller.fail(error.code)
            flags |= 0x20
        else:
            if command != 0x0100 or controller.quirks.reading_clears_code:
                controller.error = 0
            if command == 0x1A31:
                self._busy_until = time.perf_counter() + controller.quirks.busy_after_configuration
            if command == POWER and message[6:] == b"\x02":
                self._connected = not controller.quirks.reset_disconnects
        if answered:
            length = len(data) ^ (0x5A00 if fault == "garbled-reply" else 0)
            reply = (struct.pack("<BBH", flags, message[1], length) + data).ljust(_REPORT, b"\xa5")
            ready = time.perf_counter() + (self._lateness if fault == "late-reply" else 0)
            self._replies.append((max(ready, self._busy_until), reply))


class _Device:
    """What the driver gets from `hid.device()`."""

    def __init__(self, remote: Any) -> None:
        self._remote = remote
        self._open = False

    def open_path(self, path: bytes) -> None:
        self._open = self._remote.connect(path)
        if not self._open:
            raise OSError("open failed")

    def close(self) -> None:
        self._open = False

    def write(self, buff: bytes) -> int:
        self._require_open()
        return int(self._remote.write(bytes(buff)))

    def read(self, max_length: int, timeout_ms: int = 0) -> list[int]:
        self._require_open()
        if timeout_ms <= 0:
            raise RuntimeError("hidapi could block for ever on a read with no timeout")
        reply = self._remote.read(timeout_ms / 1000)
        if reply is None:
            raise OSError("read error")
        return list(reply[:max_length])

    def _require_open(self) -> None:
        if not self._open:
            raise ValueError("not open")


def vendor(remote: Any) -> Any:
    """A stand-in for the `hid` module. `remote` is the emulator, or a proxy for it."""

    def matching(vendor_id: int = 0, product_id: int = 0) -> list[dict[str, Any]]:
        return [
            entry
            for entry in remote.interfaces()
            if vendor_id in (0, entry["vendor_id"]) and product_id in (0, entry["product_id"])
        ]

    return SimpleNamespace(enumerate=matching, device=lambda: _Device(remote))
