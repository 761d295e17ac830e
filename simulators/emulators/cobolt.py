"""A Cobolt laser, byte for byte."""

from typing import Any

from ..faults import FaultPlan
from ..world import World
from .laser_head import LaserEmulator

INTERLOCK_FAULT = 3


class CoboltEmulator(LaserEmulator):
    request_end = b"\r"

    def __init__(
        self,
        role: str,
        config: Any,
        world: World,
        faults: FaultPlan,
        *,
        autostart: bool = False,
        interlock_open: bool = False,
        key_on: bool = True,
        fault_code: int = 0,
        start_time: float = 0.1,
    ) -> None:
        super().__init__(role, config, world, faults)
        self._autostart, self._interlock_open, self._key_on = autostart, interlock_open, key_on
        self._fault_code = INTERLOCK_FAULT if interlock_open else fault_code
        self._fit_head(start_time)
        self._serve()

    def _obey(self, request: str) -> str:
        answers = {
            "?": "OK",
            "sn?": "12345",
            "glm?": "0532-06-91-0100-100",
            "gfv?": "8.001",
            "hrs?": "1234.50",
            "l?": int(self.head.on),
            "@cobas?": int(self._autostart),
            "p?": f"{self.head.set_point:.4f}",
            "pa?": f"{self.head.output():.4f}",
            "ilk?": int(self._interlock_open),
            "f?": self._fault_code,
        }
        if request in answers:
            return f"{answers[request]}\r\n"
        return "OK\r\n" if self._act(request) else self._refuse(request)

    def _refuse(self, request: str) -> str:
        return "Syntax error: illegal command\r\n"

    def _act(self, request: str) -> bool:
        if request.startswith("p "):
            return self._set_power(request[2:], 0.0, 2 * self.config.power)
        if request == "l0":
            self.head.switch(False)
        elif request == "@cob1" or (request == "l1" and not self._autostart):
            self.head.switch(self._key_on and not self._fault_code)
        elif request == "cf":
            self._fault_code = INTERLOCK_FAULT if self._interlock_open else 0
        else:
            return request in ("cp", "ci")
        return True
