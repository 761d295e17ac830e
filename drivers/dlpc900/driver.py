"""The DLPC900 in pattern-on-the-fly mode.

A batch is uploaded once. To hold one of its patterns, the look-up table is reordered into an
endless sequence of that one entry with no dark time. That needs no new upload, has no time limit,
and does not depend on what the mirrors do in a pause or after a stop, which TI leaves unsaid.
"""

import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from labctl.clock import poll, sleep_until
from labctl.devices import DMD, Pattern, Surroundings
from labctl.errors import InputError
from labctl.units import show

from . import protocol, timing
from .config import LONGEST_EXPOSURE, MODELS, SHORTEST_EXPOSURE, DLPC900Config
from .encoder import PLANES, encode
from .layout import groups, halves, is_dual
from .link import Link, RefusalError
from .protocol import ON_THE_FLY, START, STOP, Command

_OFF, _ON = b"\x00", b"\x01"
_SHORTEST_IDLE = 3.0
_TRIGGER_DELAY_US = 105
_CONTROLLERS = (
    (Command.BEGIN_IMAGE, Command.IMAGE_DATA),
    (Command.BEGIN_SECOND_IMAGE, Command.SECOND_IMAGE_DATA),
)


class DLPC900(DMD):
    Config = DLPC900Config
    config: DLPC900Config

    def __init__(self, role: str, config: Any, surroundings: Surroundings) -> None:
        super().__init__(role, config, surroundings)
        self._link = Link(self)
        self._idle_on_close = False
        self._idle_until = float("-inf")
        self._triggered = False

    @classmethod
    def seconds(cls, config: Any, patterns: Sequence[Pattern]) -> tuple[float, float]:
        return timing.seconds(config, patterns)

    def reconnect(self) -> None:
        # Idling would toggle the mirrors in the beam, and then have to last three seconds.
        self._idle_on_close = False
        super().reconnect()

    def verify(self) -> None:
        self._begin()
        self._require_healthy()
        if (self.showing is not None or self._triggered) and not self._running():
            raise self.fault("the pattern sequence has stopped", transient=True)

    def follow_trigger(
        self, exposure: float, edge: Literal["rising", "falling"] = "rising"
    ) -> None:
        """Let each edge on TRIG_IN_1 show the batch's next pattern for `exposure` seconds.

        The mirrors are off in between, and the batch starts over after its last pattern.
        `show` and `load` end it, and so does a reconnection.
        """
        if not self.batch or self.config.stepping != "reorder":
            raise InputError(f"{self.role}: load a batch first, with `stepping: reorder`")
        if not SHORTEST_EXPOSURE <= exposure <= LONGEST_EXPOSURE:
            raise InputError(
                f"{self.role}: a triggered pattern lasts {show(SHORTEST_EXPOSURE, 's')} to "
                f"{show(LONGEST_EXPOSURE, 's')}, not {show(exposure, 's')}"
            )
        if self.before_show is not None:
            for pattern in self.batch:
                self.before_show(pattern)
        self._begin()
        self._position, self._triggered = None, True
        self._link.write(Command.SEQUENCE, STOP)
        settings = struct.pack("<HB", _TRIGGER_DELAY_US, ("rising", "falling").index(edge))
        self._link.write(Command.TRIGGER_IN, settings)
        self._define(len(self.batch), exposure, triggered=True)
        self._start()

    def diagnose(self) -> dict[str, str]:
        self._begin()
        began, exchanges = self.clock.now(), 20
        for _ in range(exchanges):
            status = self._link.read(Command.HARDWARE_STATUS)[0]
        rate = 2 * exchanges / max(self.clock.now() - began, 1e-9)
        found = {"hardware status": f"{status:#04x}", "report rate": f"{rate:.0f} Hz"}
        warnings = protocol.troubles(status)
        if not self._link.read(Command.SYSTEM_STATUS)[0] & 1:
            warnings.append("its memory test failed")
        if warnings:
            found["warning"] = f"{'; '.join(warnings)}. Switch the board off and on"
        return found

    def _open(self) -> dict[str, str]:
        link = self._link
        board = link.open(self.config.path)
        # Waking is the one command that standby allows. Seven more complete any message that a
        # killed program left unfinished, which would otherwise swallow the next commands.
        for _ in range(7):
            link.send(Command.POWER_MODE, _OFF)
        link.write(Command.POWER_MODE, _OFF)
        patch, minor, major = struct.unpack_from("<HBB", link.read(Command.VERSION, 16))
        hardware = link.read(Command.HARDWARE)
        model = self._require_model(hardware[0])
        if major < 5 and self.config.stepping == "reorder":
            raise self.fault(
                f"firmware {major}.{minor}.{patch} cannot reorder patterns. Update it to 5.0 or "
                "later, or write `stepping: upload`, which is slower"
            )
        self._enter_pattern_mode(park=(4, 1, 0) <= (major, minor, patch) <= (5, 0, 0))
        self._require_healthy()
        return {
            "model": model,
            "serial": board["serial_number"] or "unknown",
            "path": board["path"].decode(),
            "firmware": f"{major}.{minor}.{patch}",
            "tag": hardware[1:].partition(b"\x00")[0].decode("ascii", "replace"),
        }

    def _close(self) -> None:
        idle, self._idle_on_close = self._idle_on_close, False
        try:
            if idle:
                self._link.write(Command.SEQUENCE, STOP)
                self._link.write(Command.IDLE_MODE, _ON)
                self._idle_until = self.clock.now() + _SHORTEST_IDLE
        finally:
            self._link.close()

    def _require_model(self, kind: int) -> str:
        if kind not in MODELS:
            raise self.fault(f"its DMD is of type {kind}, neither a DLP6500 nor a DLP9000")
        model, pixels = MODELS[kind]
        # The board would take images of another size without complaint, and show rubbish.
        if pixels != self.config.pixels:
            raise self.fault(f"the board has a {model}. Write `pixels: {list(pixels)}`")
        return model

    def _enter_pattern_mode(self, *, park: bool) -> None:
        link, dual = self._link, is_dual(self.config.shape)
        with suppress(RefusalError):  # Video mode has no sequence to stop.
            link.write(Command.SEQUENCE, STOP)
        sleep_until(self.clock, self._idle_until)
        with suppress(RefusalError):  # Nor has it an idle mode.
            link.write(Command.IDLE_MODE, _OFF)
        link.write(Command.DISPLAY_MODE, ON_THE_FLY)
        self._idle_on_close, self._triggered = True, False
        link.write(Command.SEQUENCE, STOP)
        link.write(Command.IDLE_MODE, _OFF)
        if park:  # TI's advisory DLPT028: blocks of mirrors may otherwise stick.
            link.write(Command.PARK, _ON)
        if link.read(Command.MAIN_STATUS)[0] & 1:
            link.write(Command.PARK, _OFF)
        # Another program may have left any of these set.
        link.write(Command.INVERT, _OFF)
        link.write(Command.SHORT_FLIP, _OFF)
        if not dual:
            link.write(Command.LONG_FLIP, _OFF)
        link.write(Command.ACTIVE_BLOCKS, bytes([0, 16 if dual else 15]))

    def _load(self, patterns: Sequence[Pattern]) -> None:
        if self.config.stepping == "reorder":
            self._upload(patterns)
        else:
            self._link.write(Command.SEQUENCE, STOP)

    def _show(self, index: int) -> None:
        if self.config.stepping == "upload":
            self._upload(self.batch[index : index + 1])
        else:
            # Unacknowledged writes save a USB frame each. If the stop fails, so does the reorder.
            self._link.send(Command.SEQUENCE, STOP)
            if self._triggered:
                self._define(len(self.batch), self.config.dwell)
            self._link.send(Command.LUT_REORDER, protocol.lut_reorder(index))
            self._link.confirm(Command.LUT_REORDER)
        self._start()

    def _define(self, count: int, exposure: float, *, triggered: bool = False) -> None:
        for index in range(count):
            image, bit = divmod(index, PLANES)
            entry = protocol.lut_entry(
                index, exposure, image, bit, clear=triggered, triggered=triggered
            )
            self._link.write(Command.LUT_DEFINITION, entry)
        self._link.write(Command.LUT_CONFIGURATION, protocol.lut_configuration(count))
        self._triggered = triggered

    def _upload(self, patterns: Sequence[Pattern]) -> None:
        link = self._link
        link.write(Command.SEQUENCE, STOP)
        self._define(len(patterns), self.config.dwell)
        for index, group in reversed(list(enumerate(groups(patterns)))):
            parts = halves(group, self.config.shape)
            for part, (begin, data) in zip(parts, _CONTROLLERS, strict=False):
                image = encode(*part)
                link.write(begin, struct.pack("<HI", index, len(image)))
                for chunk in protocol.chunks(image):
                    self.clock.expect(self.config.timeout)
                    link.send(data, chunk)
                link.confirm(data)
        # TI's guides disagree on whether this goes before or after the images.
        link.write(Command.LUT_CONFIGURATION, protocol.lut_configuration(len(patterns)))

    def _start(self) -> None:
        self._link.send(Command.SEQUENCE, START)
        if not poll(self.clock, self._running, self.config.timeout, every=0.001):
            raise self.fault("the pattern sequence did not start", transient=True)

    def _running(self) -> bool:
        """Whether the sequencer runs and the mirrors are not parked."""
        return self._link.read(Command.MAIN_STATUS)[0] & 0b11 == 0b10

    def _require_healthy(self) -> None:
        status = self._link.read(Command.HARDWARE_STATUS)[0]
        troubles = protocol.troubles(status)
        if is_dual(self.config.shape) and not status & 0x10:
            troubles.append("its second controller is not ready")
        if troubles:
            cause = f"{'; '.join(troubles)}. If this lasts, switch the board off and on"
            raise self.fault(cause, transient=True)
