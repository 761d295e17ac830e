"""A Thorlabs SC10 shutter controller, byte for byte."""

import re
import time
from typing import Any

from ..faults import FaultPlan, Kind
from ..world import World
from .port import PortEmulator

RANGES = {
    "mode": (1, 5),
    "open": (1, 999999),
    "shut": (1, 999999),
    "rep": (1, 99),
    "trig": (0, 1),
    "xto": (0, 1),
}


class SC10Emulator(PortEmulator):
    """The timed and gated modes are not played out: in them the blade stays closed.

    A jammed blade is freed by the toggle that takes back the one that it failed to follow.
    """

    kind = "shutter"
    request_end = b"\r"
    reply_end = "\r> "

    def __init__(
        self,
        role: str,
        config: Any,
        world: World,
        faults: FaultPlan,
        *,
        mode: int = 1,
        enabled: bool = False,
        interlock_tripped: bool = False,
        interlock_blocks_enabling: bool = True,
        enabled_opens_in_any_mode: bool = False,
        blade_time: float = 0.01,
        error_prefix: str = "Command error ",
    ) -> None:
        super().__init__(role, config, world, faults)
        self.baud = config.baud
        self.interlock_tripped = interlock_tripped
        self._settings = {name: low for name, (low, _) in RANGES.items()} | {"mode": mode}
        self._enabled = enabled
        self._interlock_blocks_enabling = interlock_blocks_enabling
        self._any_mode = enabled_opens_in_any_mode
        self._blade_time = blade_time
        self._error_prefix = error_prefix
        self._jam: Kind | None = None
        now = time.perf_counter()
        self._blade = (self._driven(), self._driven(), now)  # Before, after, and when it changes.
        world.set_shutter(self._driven(), now)
        self._serve()

    def is_passing(self) -> bool:
        """Whether light really gets through."""
        before, after, changes_at = self._blade
        return after if time.perf_counter() >= changes_at else before

    def _obey(self, request: str) -> str:
        name = request.removesuffix("?")
        if request == "ens":
            self._toggle()
        elif name != request and (value := self._value(name)) is not None:
            return f"{request}\r{value}\r> "
        elif (setting := re.fullmatch(r"([a-z]+)=(.*)", request)) and setting[1] in RANGES:
            low, high = RANGES[setting[1]]
            if not re.fullmatch(r"[0-9]{1,6}", setting[2]) or not low <= int(setting[2]) <= high:
                return f"{request}\r{self._error_prefix}CMD_ARG_INVALID\r> "
            self._settings[setting[1]] = int(setting[2])
        elif request not in ("save", "savp", "resp"):
            return self._refuse(request)
        self._move_blade()
        return f"{request}\r> "

    def _refuse(self, request: str) -> str:
        return f"{request}\r{self._error_prefix}CMD_NOT_DEFINED\r> "

    def _suffer(self, fault: Kind) -> None:
        if fault in ("stuck-closed", "stuck-open"):
            self._jam = fault
            self._move_blade()

    def _value(self, name: str) -> object:
        seems_open = self._driven() if self._jam == "stuck-closed" else self.is_passing()
        return {
            "id": "THORLABS SC10 VERSION 1.07",
            "ens": int(self._enabled),
            "closed": int(not seems_open),
            "interlock": int(self.interlock_tripped),
            **self._settings,
        }.get(name)

    def _toggle(self) -> None:
        if self._driven() != self._blade[1]:
            self._jam = None
        blocked = self.interlock_tripped and self._interlock_blocks_enabling
        self._enabled = not self._enabled and not blocked

    def _driven(self) -> bool:
        mode_opens = self._any_mode or self._settings["mode"] == 1
        return self._enabled and mode_opens and not self.interlock_tripped

    def _move_blade(self) -> None:
        heading = self._blade[1]
        passing = self._driven() and self._jam != "stuck-closed"
        passing = passing or (heading and self._jam == "stuck-open")
        if passing != heading:
            arrives = time.perf_counter() + self._blade_time
            self._blade = (self.is_passing(), passing, arrives)
            self.world.set_shutter(passing, arrives)
