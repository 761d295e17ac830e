"""The values of swept parameters, which a run keeps as the operator wrote them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from labctl.units import parse

_UNITS = ("s", "m", "W", "Hz", "deg")
STORED_UNITS = {
    "start": "s",
    "end": "s",
    "power": "W",
    "watts": "W",
    "peak": "counts",
    "sum": "counts",
    "mean": "counts",
    "width_90": "m",
}
"""Of the plain numbers that labctl's own steps store."""


def quantity(value: object) -> tuple[float, str] | None:
    """A number and its unit, such as (0.04, "s") for "40 ms". None for anything else."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value), ""
    return _parsed(value) if isinstance(value, str) else None


def common_unit(values: Iterable[object]) -> str | None:
    """The unit of values that can all lie on one axis, else None."""
    units = {found[1] if (found := quantity(value)) else None for value in values}
    return units.pop() if len(units) == 1 else None


def number(value: object) -> float:
    return found[0] if (found := quantity(value)) else float("nan")


def order(value: object) -> tuple[float, str]:
    """Numbers by size, then all else by its text."""
    return (number(value), "") if quantity(value) else (float("inf"), str(value))


def condition_order(condition: Mapping[str, object]) -> list[tuple[float, str]]:
    return [order(value) for value in condition.values()]


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[float, str] | None:
    for unit in _UNITS:
        with suppress(ValueError):
            return parse(text, unit, ""), unit
    return None
