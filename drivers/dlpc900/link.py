"""Messages to and from a DLPC900 over hidapi."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from labctl.devices import Device
from labctl.errors import DeviceError

from .protocol import ERRORS, FAILED, READ, REPLY, REPORT, Command, reports

VENDOR, PRODUCT = 0x0451, 0xC900


class RefusalError(DeviceError):
    """The board understood a command and turned it down."""


class Link:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._handle: Any = None
        # It runs on across reconnections, so that an old reply cannot pass for a new one.
        self._sequence = 0

    def open(self, path: str | None) -> dict[str, Any]:
        """Connect, and return what hidapi knows of the board."""
        hid = self._device.surroundings.vendor
        if hid is None:
            try:
                import hid  # type: ignore[no-redef, unused-ignore]
            except ImportError as error:
                raise self._device.fault(f"needs the package hidapi ({error})") from error
        board = self._choose(hid.enumerate(VENDOR, PRODUCT), path)
        handle = hid.device()
        try:
            handle.open_path(board["path"])
        except OSError as error:
            raise self._device.fault(
                f"the board was found but cannot be opened ({error}). Close TI's GUI. On Linux, "
                "add a udev rule that gives you access to USB device 0451:c900",
                transient=True,
            ) from error
        self._handle = handle
        return board

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            handle.close()

    def send(self, command: Command, data: bytes) -> None:
        """Write with no reply. `confirm` tells whether the last such write was taken."""
        self._transmit(0, command, data)

    def confirm(self, command: Command) -> None:
        if code := self.read(Command.ERROR_CODE)[0]:
            raise self._refusal(command, code)

    def write(self, command: Command, data: bytes) -> None:
        self._exchange(REPLY, command, data)

    def read(self, command: Command, size: int = 1) -> bytes:
        """The reply, which has at least `size` bytes."""
        data = self._exchange(READ | REPLY, command, b"")
        if len(data) < size:
            raise self._garbled(command, data)
        return data

    def _choose(self, entries: list[dict[str, Any]], path: str | None) -> dict[str, Any]:
        # A board lists several interfaces, and only the first takes commands.
        boards = {e["path"].decode(): e for e in entries if e["interface_number"] <= 0}
        if path is None and len(boards) == 1:
            (path,) = boards
        if path is not None and path in boards:
            return boards[path]
        if not boards:
            cause = "no DLPC900 is on the USB bus. Check its cable and power"
            raise self._device.fault(cause, transient=True)
        raise self._device.fault(
            f"set `path` to the board that is meant, one of: {', '.join(boards)}",
            transient=path is not None,
        )

    @contextmanager
    def _usb(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"the USB link failed ({error}). Check the cable"
            raise self._device.fault(cause, transient=True) from error

    def _transmit(self, flags: int, command: Command, data: bytes) -> None:
        self._sequence = (self._sequence + 1) % 256
        self._log(f"> {flags:02x} {self._sequence:02x} {command.name}", data)
        with self._usb():
            for report in reports(flags, self._sequence, command, data):
                if self._handle.write(report) < len(report):
                    raise OSError("a report was not written")

    def _exchange(self, flags: int, command: Command, data: bytes) -> bytes:
        self._device.clock.expect(self._device.config.timeout)
        self._transmit(flags, command, data)
        reply = self._receive(command)
        length = int.from_bytes(reply[2:4], "little")
        # No command that this driver sends has a reply of more than one report.
        if len(reply) != REPORT or reply[0] & ~FAILED != flags or length > REPORT - 4:
            raise self._garbled(command, reply)
        if reply[0] & FAILED:
            asking = command is Command.ERROR_CODE
            raise self._refusal(command, None if asking else self.read(Command.ERROR_CODE)[0])
        return reply[4 : 4 + length]

    def _receive(self, command: Command) -> bytes:
        clock, timeout = self._device.clock, self._device.config.timeout
        deadline = clock.now() + timeout
        # A timeout of zero would make hidapi wait for ever.
        while (left := deadline - clock.now()) > 0:
            with self._usb():
                reply = bytes(self._handle.read(REPORT, math.ceil(left * 1000)))
            if not reply:
                break
            self._log("<", reply[: 4 + int.from_bytes(reply[2:4], "little")])
            if reply[1:2] == bytes([self._sequence]):
                return reply
        cause = f"no answer to {command.name} within {timeout:g} s. Check its cable and power"
        raise self._device.fault(cause, transient=True)

    def _log(self, prefix: str, data: bytes) -> None:
        if self._device.wire.isEnabledFor(logging.DEBUG):
            more = f" ... ({len(data)} bytes)" if len(data) > REPORT else ""
            self._device.wire.debug("%s %s%s", prefix, data[:REPORT].hex(" "), more)

    def _garbled(self, command: Command, reply: bytes) -> DeviceError:
        cause = f"garbled answer to {command.name}: {reply[:16].hex(' ') or 'empty'}"
        return self._device.fault(cause, transient=True)

    def _refusal(self, command: Command, code: int | None) -> DeviceError:
        reason = "" if code is None else f" with error {code} ({ERRORS.get(code, 'undefined')})"
        cause = f"the board refused {command.name}{reason}"
        return RefusalError(self._device.role, cause, transient=True)
