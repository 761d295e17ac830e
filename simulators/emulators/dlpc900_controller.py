"""The commands of the emulated DLPC900. Where TI's guide forbids something, it fails here."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from labctl.devices import Pattern

from .dlpc900_image import BadImageError, Image, decode
from .dlpc900_mirrors import Entry, Sequencer

VIDEO, PRE_STORED, ON_THE_FLY = 0, 1, 3
UNKNOWN_COMMAND, WRONG_MODE, BAD_PARAMETER, ABSENT = 3, 5, 6, 7
POWER, IDLE, PARK, MODE = 0x0200, 0x0201, 0x0609, 0x1A1B
LONG_FLIP, SHORT_FLIP, INVERT, TRIGGER_IN, BLOCKS = 0x1008, 0x1009, 0x1A30, 0x1A35, 0x1A40


@dataclass(frozen=True)
class Quirks:
    """The state that the board is found in, and behaviour that no source settles."""

    firmware: tuple[int, int, int] = (6, 1, 0)
    mode: int = PRE_STORED
    reading_clears_code: bool = False
    code_while_running: int = WRONG_MODE
    exposure_fails_at: Literal["definition", "configuration"] = "definition"
    ascending_images: Literal["work", "refused", "corrupt"] = "corrupt"
    holds_when_stopped: bool = False
    """Whether the last pattern stays up after a stop, a pause or a finite sequence."""
    reset_disconnects: bool = True
    busy_after_configuration: float = 0.0


class CommandError(Exception):
    def __init__(self, code: int) -> None:
        self.code = code


def _need(condition: object, code: int) -> None:
    if not condition:
        raise CommandError(code)


def _fields(layout: str, data: bytes) -> tuple[int, ...]:
    _need(len(data) == struct.calcsize(layout), BAD_PARAMETER)
    return struct.unpack(layout, data)


class Controller:
    def __init__(
        self, shape: tuple[int, int], put: Callable[[Pattern | None, float], None], quirks: Quirks
    ) -> None:
        self.shape, self.quirks = shape, quirks
        self.controllers = 2 if shape == (1600, 2560) else 1
        self.sequencer = Sequencer(put, holds=quirks.holds_when_stopped)
        self.factory_pattern = Pattern(np.indices((256, 256)).sum(axis=0) % 32 < 16, 400, 800)
        self.reset()

    def reset(self) -> None:
        self.sequencer.halt()
        self.error = 0
        self.hardware_status = 0x11 if self.controllers == 2 else 0x01
        self.settings = dict.fromkeys((POWER, IDLE, PARK, LONG_FLIP, SHORT_FLIP, INVERT), b"\0")
        self.settings[MODE] = bytes([self.quirks.mode])
        self.settings[TRIGGER_IN] = struct.pack("<HB", 105, 0)
        self.settings[BLOCKS] = bytes([0, 14 + self.controllers])
        self._forget_patterns()
        # The factory's sequence plays from power-up.
        self.sequencer.running = self.quirks.mode == PRE_STORED

    def read(self, command: int) -> bytes:
        _need(not self._on(POWER), WRONG_MODE)
        major, minor, patch = self.quirks.firmware
        answers = self.settings | {
            0x0100: bytes([self.error]),
            0x0205: struct.pack("<HBB", patch, minor, major) * 4,
            0x0206: bytes([self.controllers]) + b"emulated".ljust(31, b"\0"),
            0x1A0A: bytes([self.hardware_status]),
            0x1A0B: b"\x01",
            0x1A0C: bytes([self._on(PARK) | self.sequencer.running << 1]),
        }
        _need(command in answers, UNKNOWN_COMMAND)
        return answers[command]

    def write(self, command: int, data: bytes) -> None:
        _need(command == POWER or not self._on(POWER), WRONG_MODE)
        lacking = {
            PARK: self.quirks.firmware < (4, 1, 0),
            0x1A32: self.quirks.firmware < (5, 0, 0),
            **dict.fromkeys((0x1A2C, 0x1A2D), self.controllers == 1),
            LONG_FLIP: self.controllers == 2,
        }
        _need(not lacking.get(command), UNKNOWN_COMMAND)
        if command in self.settings:
            return self._set(command, data)
        actions: dict[int, Callable[[bytes], None]] = {
            0x1A24: self._control,
            0x1A2A: lambda data: self._begin_image(0, data),
            0x1A2B: lambda data: self._image_data(0, data),
            0x1A2C: lambda data: self._begin_image(1, data),
            0x1A2D: lambda data: self._image_data(1, data),
            0x1A31: self._configure,
            0x1A32: self._reorder,
            0x1A34: self._define,
        }
        _need(command in actions, UNKNOWN_COMMAND)
        _need(self.settings[MODE][0] != VIDEO, WRONG_MODE)
        if command != 0x1A24:
            self._need_stopped()
        return actions[command](data)

    def fail(self, code: int) -> None:
        """Record a failed command. Any image on its way is lost."""
        self.error = code
        self._incoming.clear()

    def _on(self, setting: int) -> bool:
        return self.settings[setting] != b"\0"

    def _need_stopped(self) -> None:
        _need(not self.sequencer.running, self.quirks.code_while_running)

    def _forget_patterns(self) -> None:
        self._defined: dict[int, Entry] = {}
        self._table: list[Entry] = []
        self._layout: list[tuple[int, int, int]] = []
        self._order: list[Entry] = []
        self._shown = 0
        self._incoming: dict[int, tuple[int, int, bytearray]] = {}
        self._halves: dict[tuple[int, int], list[bytes]] = {}
        self._images: dict[int, Image] = {}
        self._flips = (False, False)

    def _set(self, command: int, data: bytes) -> None:
        _need(len(data) == len(self.settings[command]), BAD_PARAMETER)
        if command == TRIGGER_IN:
            _need(_fields("<HB", data)[0] >= 104, 13)
        elif command != BLOCKS:
            _need(data[0] <= {POWER: 2, MODE: 3}.get(command, 1), BAD_PARAMETER)
        if command in (IDLE, TRIGGER_IN):
            _need(self.settings[MODE][0] != VIDEO, WRONG_MODE)
        if command not in (POWER, PARK):
            self._need_stopped()
        self.settings[command] = data
        if command == POWER and data == b"\x02":
            self.reset()
        elif command in (POWER, PARK) and data == b"\x01":
            self.sequencer.halt()
            self.sequencer.show(None)
            self._order = []
        elif command in (MODE, INVERT):
            self._forget_patterns()

    def _define(self, data: bytes) -> None:
        index, low, high, options, dark_low, dark_high, more, place = _fields("<HHBBHBBH", data)
        entry = Entry(
            exposure=(low | high << 16) * 1e-6,
            dark=(dark_low | dark_high << 16) * 1e-6,
            triggered=bool(options & 0x80),
            depth=(options >> 1 & 7) + 1 + (more & 2) * 4,
            image=place & 0x7FF,
            bit=place >> 11,
        )
        _need(index < 400, 15)
        _need(entry.bit < 24, 10)
        _need(entry.image < 18, 17)
        _need(entry.depth == 1, 16)  # Grey levels are not emulated.
        _need(not 0 < entry.dark < 104.5e-6, 12)
        _need(entry.exposure > 104.5e-6 or self.quirks.exposure_fails_at != "definition", 14)
        self._defined[index] = entry
        self._table, self._order = [], []

    def _configure(self, data: bytes) -> None:
        count, shown = _fields("<HI", data)
        _need(0 < count <= 400, 15)
        _need(all(index in self._defined for index in range(count)), ABSENT)
        table = [self._defined[index] for index in range(count)]
        _need(all(entry.exposure > 104.5e-6 for entry in table), 14)
        layout = [(entry.image, entry.bit, entry.depth) for entry in table]
        if self._layout and layout != self._layout:
            self._halves, self._images = {}, {}
        self._table = [
            replace(entry, ends_black=following.triggered)
            for entry, following in zip(table, table[1:] + table[:1], strict=True)
        ]
        self._layout, self._order, self._shown = layout, self._table, shown

    def _reorder(self, data: bytes) -> None:
        count, shown = _fields("<HI", data[:6])
        indices = _fields(f"<{count}H", data[6:])
        _need(self._table, ABSENT)
        _need(indices and max(indices) < len(self._table), 15)
        self._order, self._shown = [self._table[index] for index in indices], shown

    def _begin_image(self, half: int, data: bytes) -> None:
        _need(self.settings[MODE][0] == ON_THE_FLY, WRONG_MODE)
        index, size = _fields("<HI", data)
        _need(index < 18, 17)
        _need(size >= 48, BAD_PARAMETER)
        lower = [key for key in self._halves if key[1] == half and key[0] < index]
        if self.quirks.ascending_images != "work":
            # Starting over from the top is the normal way to replace a batch.
            again = (index, half) in self._halves
            _need(again or not lower or self.quirks.ascending_images == "corrupt", 17)
            for key in lower:
                del self._halves[key]
                self._images.pop(key[0], None)
        self._halves.pop((index, half), None)
        self._images.pop(index, None)
        self._incoming[half] = (index, size, bytearray())
        self._flips = (self._on(SHORT_FLIP), self._on(LONG_FLIP))

    def _image_data(self, half: int, data: bytes) -> None:
        _need(half in self._incoming, ABSENT)
        index, size, received = self._incoming[half]
        (length,) = _fields("<H", data[:2])
        _need(0 < length == len(data) - 2 <= size - len(received), BAD_PARAMETER)
        received += data[2:]
        if len(received) < size:
            return
        del self._incoming[half]
        height, width = self.shape
        try:
            self._halves[index, half] = decode(bytes(received), width // self.controllers, height)
        except BadImageError:
            return  # Real boards report nothing, and show the factory's pattern.
        parts = [self._halves.get((index, n), []) for n in range(self.controllers)]
        if all(parts):
            self._images[index] = Image.of(*parts)

    def _control(self, data: bytes) -> None:
        (action,) = _fields("B", data)
        _need(action <= 2, BAD_PARAMETER)
        if action < 2:
            self.sequencer.halt()
            if action == 0:
                self.sequencer.position = 0
                self.hardware_status &= 0x3F
        elif not self.sequencer.running:
            _need(not self._on(IDLE) and not self._on(PARK), WRONG_MODE)
            _need(self._order, ABSENT)
            self.sequencer.start(self._order, self._shown, self._plane)

    def _plane(self, entry: Entry) -> Pattern | None:
        if entry.image not in self._images:
            return self.factory_pattern
        pattern = self._images[entry.image].plane(entry.bit)
        first, count = self.settings[BLOCKS]
        blocks = 14 + self.controllers
        if not (any(self._flips) or self._on(INVERT) or count < blocks):
            return pattern
        mirrors = pattern.full(self.shape) if pattern else np.zeros(self.shape, bool)
        mirrors = np.flip(mirrors ^ self._on(INVERT), tuple(np.flatnonzero(self._flips)))
        block = np.arange(self.shape[0]) * blocks // self.shape[0]
        return Pattern(mirrors & ((first <= block) & (block < first + count))[:, None])
