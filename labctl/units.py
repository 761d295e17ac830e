"""Physical values: written with a unit, held as floats in SI units (angles in degrees)."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

_VALUE = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*", re.DOTALL)
_PREFIXES = ((1.0, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n"), (1e-12, "p"))
# There is no "M", so that "MW" is never taken for a mistyped "mW".
_SHORT = {
    "": 1,
    "k": 1e3,
    "c": 1e-2,
    "m": 1e-3,
    "µ": 1e-6,
    "μ": 1e-6,
    "u": 1e-6,
    "n": 1e-9,
    "p": 1e-12,
}
_LONG = {"": 1, "kilo": 1e3, "centi": 1e-2, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}


def _spellings(symbols: str, names: str, size: float = 1.0) -> dict[str, float]:
    short = {
        p + symbol: size * factor for p, factor in _SHORT.items() for symbol in symbols.split()
    }
    return short | _words(names, size, _LONG)


def _words(
    names: str, size: float, prefixes: Mapping[str, float] | None = None
) -> dict[str, float]:
    forms = product((prefixes or {"": 1}).items(), names.split(), ("", "s"))
    return {prefix + name + plural: size * factor for (prefix, factor), name, plural in forms}


# Importing a units library would take longer than all the rest of `labctl check`.
_UNITS = {
    "m": _spellings("m", "meter metre") | _words("micron", 1e-6),
    "s": _spellings("s sec", "second sec")
    | _words("minute min", 60)
    | _words("hour hr", 3600)
    | {"h": 3600}
    | _words("day", 86400),
    "W": _spellings("W", "watt"),
    "Hz": _spellings("Hz", "hertz") | {"MHz": 1e6},
    "deg": _spellings("deg °", "degree") | _spellings("rad", "radian", math.degrees(1)),
}
_UNITS["m^2"] = {
    name + power: size**2 for name, size in _UNITS["m"].items() for power in ("^2", "2", "²")
}


def _factor(written: str, unit: str) -> float | None:
    parts, wanted = written.split("/"), unit.split("/")
    if len(parts) != len(wanted):
        return None
    sizes = [_UNITS[base].get(part.strip(), 0.0) for part, base in zip(parts, wanted, strict=True)]
    return sizes[0] / math.prod(sizes[1:]) if all(sizes) else None


def parse(value: object, unit: str, example: str) -> float:
    """The number of `unit` in a text such as "20 ms"."""
    text = str(value).replace("−", "-")
    match = _VALUE.fullmatch(text) if len(text) < 100 else None
    if match is None:
        raise ValueError(f"{text[:100]!r} is not a number with a unit, such as {example!r}")
    number, written = match.groups()
    if not written:
        raise ValueError(f"{text} has no unit. Write it like {example!r}")
    if written.startswith(","):
        raise ValueError(f"{text!r} has a comma. Write decimals with a point, and no separators")
    factor = _factor(written, unit)
    if factor is None:
        raise ValueError(f"{written!r} is not a unit that fits here. Write it like {example!r}")
    # Twelve digits make "8 um" and "0.008 mm" the same float.
    result = float(f"{float(number) * factor:.12g}")
    if not math.isfinite(result):
        raise ValueError(f"{text!r} is too large")
    return result


def show(value: float, unit: str) -> str:
    """A value for people to read, such as "2.5 mW"."""
    scale, prefix = next((p for p in _PREFIXES if abs(value) >= p[0] * 0.99995), _PREFIXES[0])
    return f"{value / scale:.4g} {prefix}{unit}"


@dataclass(frozen=True)
class Unit:
    """Marks a pydantic field as a physical value. It is dumped with its unit, so it reads back."""

    unit: str
    example: str

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda value: parse(value, self.unit, self.example),
            handler(source),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda value: f"{value:.12g} {self.unit}"
            ),
        )

    def __get_pydantic_json_schema__(self, _: CoreSchema, __: GetJsonSchemaHandler) -> Any:
        return {"type": "string", "examples": [self.example], "x-unit": self.unit}


def _share(value: object) -> object:
    if not isinstance(value, str | bool):
        return value
    match = _VALUE.fullmatch(str(value)) if len(str(value)) < 100 else None
    if match is None or match[2] not in ("", "%"):
        raise ValueError(f"{value!r:.60} is not a share, such as 0.49 or 49 %")
    return float(f"{float(match[1]) / 100:.12g}") if match[2] else float(match[1])


Offset = Annotated[float, Unit("m", "2.5 mm")]
Length = Annotated[float, Field(gt=0), Unit("m", "8 um")]
Duration = Annotated[float, Field(gt=0), Unit("s", "20 ms")]
Delay = Annotated[float, Field(ge=0), Unit("s", "20 ms")]
Power = Annotated[float, Field(ge=0), Unit("W", "2 mW")]
Frequency = Annotated[float, Field(gt=0), Unit("Hz", "60 Hz")]
Angle = Annotated[float, Unit("deg", "45 deg")]
AngularSpeed = Annotated[float, Field(gt=0), Unit("deg/s", "20 deg/s")]
Irradiance = Annotated[float, Field(gt=0), Unit("W/m^2", "2 W/cm^2")]
Share = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(_share, json_schema_input_type=float | str)
]
