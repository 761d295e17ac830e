"""A Thorlabs PM100D or PM400 power meter, byte for byte."""

import math
import re
import time
from typing import Any

from ..faults import FaultPlan
from ..world import World
from .port import PortEmulator
from .scpi import find_header

S120C = '"S120C","16060232","2-JUN-2021",1,18,33'
WAVELENGTHS = (400, 1100)
HEADERS = {
    "*IDN": "identity",
    "*CLS": "clear",
    "*OPC": "complete",
    "SYSTem:SENSor:IDN": "sensor",
    "SYSTem:ERRor[:NEXT]": "error",
    "MEASure[:SCALar][:POWer]": "measure",
    "READ": "measure",
    "FETCh": "fetch",
    "[SENSe[1]:]CORRection:WAVelength": "wavelength",
    "[SENSe[1]:]CORRection[:LOSS][:INPut][:MAGNitude]": "attenuation",
    "[SENSe[1]:]POWer[:DC]:UNIT": "unit",
    "[SENSe[1]:]POWer[:DC]:RANGe:AUTO": "auto range",
    "[SENSe[1]:]POWer[:DC]:REFerence:STATe": "relative",
    "[SENSe[1]:]AVERage[:COUNt]": "samples",
    "INPut[:PDIode]:FILTer[:LPASs][:STATe]": "low pass",
}
RANGES = {"wavelength": WAVELENGTHS, "attenuation": (-60, 60), "samples": (1, 10000)}
FIXED_RANGE, REFERENCE = 1e-4, 1e-3
UNDEFINED, OUT_OF_RANGE = '-113,"Undefined header"', '-222,"Data out of range"'


class PM100Emulator(PortEmulator):
    """It starts as a careless user left it, so each setting that a driver forgets spoils readings.

    Zeroing and the choice of a fixed range are answered as undefined headers.
    """

    kind = "meter"
    request_end = b"\n"
    reply_end = "\n"

    def __init__(
        self,
        role: str,
        config: Any,
        world: World,
        faults: FaultPlan,
        *,
        model: str = "PM100D",
        sensor: str = S120C,
        highest: float = 1.0,
        over_range: str = "9.9E37",
        dark_offset: float = 0.0,
        reports_out_of_range: bool = True,
    ) -> None:
        super().__init__(role, config, world, faults)
        self.settings: dict[str, Any] = {
            "wavelength": 1064,
            "attenuation": 3,
            "unit": "DBM",
            "auto range": 0,
            "relative": 1,
            "samples": 1,
            "low pass": 1,
        }
        self._model, self._sensor = model, sensor
        self._highest, self._over_range = highest, over_range
        self._dark_offset = dark_offset
        self._reports_out_of_range = reports_out_of_range
        self._errors: list[str] = []
        self._last = "0.000000E+00"
        self._serve()

    def _obey(self, request: str) -> str:
        branch, answers = "", []
        for command in request.split(";"):
            header, _, argument = command.strip().partition(" ")
            path = header.removeprefix(":") if header.startswith((":", "*")) else branch + header
            if not header.startswith("*"):
                branch = path[: path.rfind(":") + 1]
            name = HEADERS.get(find_header(path.removesuffix("?"), HEADERS) or "", "")
            if not path.endswith("?"):
                self._set(name, argument.strip().upper())
            elif (answer := self._answer(name, argument.strip().upper())) is not None:
                answers.append(answer)
        return ";".join(answers) + "\n" if answers else ""

    def _refuse(self, request: str) -> str:
        self._queue('-300,"Device-specific error"')
        return ""

    def _answer(self, name: str, argument: str) -> str | None:
        match name:
            case "identity":
                return f"Thorlabs,{self._model},P0000000,2.4.0"
            case "sensor":
                return self._sensor
            case "complete":
                return "1"
            case "error":
                return self._errors.pop(0) if self._errors else '0,"No error"'
            case "measure":
                self._last = self._measure()
                return self._last
            case "fetch":
                return self._last
            case "wavelength" | "attenuation":
                ends = dict(zip(("MIN", "MAX"), RANGES[name], strict=True))
                return f"{ends.get(argument, self.settings[name]):E}"
            case _ if name in self.settings:
                return str(self.settings[name])
        self._queue(UNDEFINED)
        return None

    def _set(self, name: str, argument: str) -> None:
        if name == "clear":
            self._errors.clear()
        elif name not in self.settings:
            self._queue(UNDEFINED)
        elif (value := self._parse(name, argument)) is not None:
            self.settings[name] = value
        elif self._reports_out_of_range:
            self._queue(OUT_OF_RANGE)

    def _parse(self, name: str, argument: str) -> str | float | None:
        if name == "unit":
            return argument if argument in ("W", "DBM") else None
        if name not in RANGES:
            return {"0": 0, "OFF": 0, "1": 1, "ON": 1}.get(argument)
        whole = name == "samples" or (name == "wavelength" and self._model == "PM400")
        if not re.fullmatch("[0-9]+" if whole else r"-?[0-9]+(\.[0-9]*)?", argument):
            return None
        value = int(argument) if whole else float(argument)
        return value if RANGES[name][0] <= value <= RANGES[name][1] else None

    def _measure(self) -> str:
        seconds = self.settings["samples"] * (0.001 if self._model == "PM400" else 0.003)
        began = time.perf_counter()
        self._pause(seconds)
        watts = self.world.meter_power((began + time.perf_counter()) / 2) + self._dark_offset
        if abs(watts) > (self._highest if self.settings["auto range"] else FIXED_RANGE):
            return self._over_range
        watts *= 10 ** (self.settings["attenuation"] / 10)
        watts -= REFERENCE * self.settings["relative"]
        if self.settings["unit"] == "DBM":
            return f"{10 * math.log10(max(watts, 1e-12) / 1e-3):E}"
        return f"{watts:E}"

    def _queue(self, error: str) -> None:
        if len(self._errors) < 30:
            self._errors.append(error)
