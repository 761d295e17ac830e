"""A Coherent OBIS laser, byte for byte."""

from typing import Any

from ..faults import FaultPlan
from ..world import World
from .laser_head import LaserEmulator
from .scpi import find_header

HEADERS = {
    "SYSTem:COMMunicate:HANDshaking": "handshake",
    "SYSTem:COMMunicate:PROMpt": "prompt",
    "SYSTem:INFormation:MODel": "model",
    "SYSTem:INFormation:SNUMber": "serial",
    "SYSTem:INFormation:WAVelength": "wavelength",
    "SYSTem:AUTostart": "autostart",
    "SYSTem:CDRH": "delayed",
    "SYSTem:STATus": "status",
    "SYSTem:FAULt": "faults",
    "SOURce:AM:STATe": "emission",
    "SOURce:AM:INTernal": "mode",
    "SOURce:POWer:LEVel:IMMediate:AMPLitude": "set point",
    "SOURce:POWer:LEVel": "output",
    "SOURce:POWer:LIMit:LOW": "lowest",
    "SOURce:POWer:LIMit:HIGH": "highest",
}


class OBISEmulator(LaserEmulator):
    request_end = b"\r\n"

    def __init__(
        self,
        role: str,
        config: Any,
        world: World,
        faults: FaultPlan,
        *,
        handshake: bool = True,
        prompt: bool = False,
        emission_delay: float = 0.1,
        error_reply: str = "ERR-100",
        word_format: str = "08X",
        lowest: float = 0.0,
    ) -> None:
        super().__init__(role, config, world, faults)
        self._switches = {"handshake": handshake, "prompt": prompt, "autostart": False}
        self._switches["delayed"] = emission_delay > 0
        self._error_reply, self._word_format = error_reply, word_format
        self._limits = (lowest, 1.1 * config.power)
        self._fit_head(emission_delay)
        self._serve()

    def _obey(self, request: str) -> str:
        header, _, argument = request.partition(" ")
        name = HEADERS.get(find_header(header.removesuffix("?"), HEADERS) or "", "")
        if header.endswith("?") and (answer := self._answer(name)) is not None:
            return f"{answer}\r\n" + self._finish("OK")
        if not header.endswith("?") and self._act(name, argument.upper()):
            return self._finish("OK")
        return self._refuse(request)

    def _refuse(self, request: str) -> str:
        return self._finish(self._error_reply)

    def _finish(self, verdict: str) -> str:
        handshake = f"{verdict}\r\n" if self._switches["handshake"] else ""
        return handshake + ("> " if self._switches["prompt"] else "")

    def _answer(self, name: str) -> str | None:
        switches = {**self._switches, "emission": self.head.on}
        status = 0x6 if self.head.lit else 0x12 if self.head.on else 0x8
        return {
            **{key: "ON" if on else "OFF" for key, on in switches.items()},
            "model": "OBIS 532nm LS",
            "serial": "123456",
            "wavelength": "532",
            "status": format(status, self._word_format),
            "faults": format(0, self._word_format),
            "set point": f"{self.head.set_point:.5f}",
            "output": f"{self.head.output():.5f}",
            "lowest": f"{self._limits[0]:.5f}",
            "highest": f"{self._limits[1]:.5f}",
        }.get(name)

    def _act(self, name: str, argument: str) -> bool:
        if name == "set point":
            return self._set_power(argument, *self._limits)
        if name == "emission" and argument in ("ON", "OFF"):
            self.head.switch(argument == "ON")
        elif name in self._switches and argument in ("ON", "OFF"):
            self._switches[name] = argument == "ON"
        else:
            return (name, argument) == ("mode", "CWP")
        return True
