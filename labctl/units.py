"""Physical values: written with a unit, held as floats in SI units (angles in degrees)."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

# A short list loads in a fraction of the time of pint's own, and has no look-alikes such as "mil"
# for "mm", or "MW" for "mW".
_DEFINITIONS = """
pico- = 1e-12 = p-
nano- = 1e-9 = n-
micro- = 1e-6 = µ- = μ- = u-
milli- = 1e-3 = m-
centi- = 1e-2 = c-
kilo- = 1e3 = k-
meter = [length] = m = metre
second = [time] = s = sec
watt = [power] = W
degree = [angle] = deg = °
micron = micrometer
minute = 60 second = min
hour = 60 minute = h
day = 24 hour
hertz = 1 / second = Hz
megahertz = 1e6 hertz = MHz
radian = 57.29577951308232 degree = rad
""".strip().splitlines()
_VALUE = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*", re.DOTALL)
_UNIT = re.compile(r"([A-Za-zµμ°]{1,20}(?: ?/ ?[A-Za-zµμ]{1,20})?)(\^?2|²)?")
_PREFIXES = ((1.0, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n"), (1e-12, "p"))


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry(_DEFINITIONS)  # type: ignore[arg-type, unused-ignore]


@cache
def _factor(written: str, unit: str) -> float | None:
    if written == unit:
        return 1.0
    if (match := _UNIT.fullmatch(written)) is None:
        return None
    import pint

    try:
        quantity = _registry().Quantity(1.0, match[1] + ("^2" if match[2] else ""))
        return float(quantity.to(unit).magnitude)
    except (pint.PintError, ValueError):  # pint takes "nan" for a number.
        return None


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
