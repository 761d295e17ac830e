"""A run as two tables, of points and of results, with a type and a unit for each column."""

import json
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from labctl.devices.slm import effective_maps
from labctl.reports.pictures import PICTURE
from labctl.reports.rows import Row, Window, rows_of
from labctl.reports.values import STORED_UNITS, number, quantity
from labctl.store.run import Run


@dataclass(frozen=True)
class Column:
    name: str
    kind: type
    """int, float or str. Whole numbers with gaps are floats."""
    unit: str

    def cell(self, record: dict[str, Any]) -> Any:
        """None where the record has no value."""
        value = record.get(self.name)
        if value is None:
            return None
        if self.kind is str:
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return number(value) if isinstance(value, str) else self.kind(value)


def columns_of(records: Iterable[dict[str, Any]], swept: Callable[[str], bool]) -> list[Column]:
    """Only what was `swept` is read as a quantity, so a class named "5 m" stays text."""
    kinds: dict[str, set[tuple[type, str]]] = {}
    filled: dict[str, int] = {}
    count = 0
    for record in records:
        count += 1
        for name, value in record.items():
            kinds.setdefault(name, set())
            if value is not None:
                kinds[name].add(_kind(value, swept(name)))
                filled[name] = filled.get(name, 0) + 1
    columns = []
    for name, found in kinds.items():
        if (int, "") in found and (len(found) > 1 or filled[name] < count):
            found = found - {(int, "")} | {(float, "")}
        kind, unit = next(iter(found)) if len(found) == 1 else (str, "")
        own = "" if kind is str else STORED_UNITS.get(name, "")
        columns.append(Column(name, kind, unit or own))
    return columns


def _kind(value: Any, swept: bool) -> tuple[type, str]:
    if isinstance(value, int):
        return (int if abs(value) < 2**63 else str), ""
    if isinstance(value, float):
        return float, ""
    return (float, found[1]) if swept and (found := quantity(value)) else (str, "")


class Tables:
    """What a run held at one moment, so that files of a running run agree with each other."""

    def __init__(self, run: Run) -> None:
        self.run, self.points = run, run.points
        self.status, self.steps = run.status, run.steps
        self.windows: dict[Window, int] = {}
        """How many frames each has."""
        self.regions = self.presentations = 0
        self._swept = {name for step in self.steps for name in step.condition}
        self.point_columns = columns_of(self._surveyed(), self._is_swept)

    def point_records(self) -> Iterator[tuple[Row, dict[str, Any]]]:
        for row in rows_of(self.points):
            maps = row.maps and effective_maps(row.maps.dwell(row.start, row.end))
            own = {
                "point": row.id,
                "simulated": self.run.simulated,
                "step": row.step,
                "position": row.position,
                "attempt": row.attempt,
                "start": row.start,
                "end": row.end,
                "label": row.label,
                "prediction": row.prediction,
                "correct": None if row.prediction is None else row.correct,
                "flags": row.flags,
                "effective_maps": maps,
            }
            extra = {name: value for name, value in row.extra.items() if name != PICTURE}
            yield row, _merged(own, self.steps[row.step].condition, extra)

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """Lists, such as confusion matrices, are left to the steps' own records."""
        records = []
        for step in self.steps:
            if step.reports and (result := step.result) is not None:
                own = {"step": step.index, "simulated": self.run.simulated, "name": step.name}
                figures = {k: v for k, v in result.items() if not isinstance(v, list | dict)}
                if "confusion" in result:
                    figures["accuracy_low"], figures["accuracy_high"] = result["interval"]
                # A step may give back the very value that was swept.
                fresh = {k: v for k, v in figures.items() if step.condition.get(k, ...) != v}
                records.append(_merged(own, step.condition, fresh))
        return records

    @cached_property
    def result_columns(self) -> list[Column]:
        return columns_of(self.results, self._is_swept)

    def suffix(self, window: Window, joint: str) -> str:
        """Tells a window's frames from the others, if there are others."""
        return f"{joint}{list(self.windows).index(window) + 1}" if len(self.windows) > 1 else ""

    def _is_swept(self, name: str) -> bool:
        return name.rstrip("_") in self._swept and name not in ("label", "prediction")

    def _surveyed(self) -> Iterator[dict[str, Any]]:
        for row, record in self.point_records():
            self.windows[row.window] = self.windows.get(row.window, 0) + 1
            self.regions = max(self.regions, len(row.powers))
            self.presentations += len(row.maps.index) if row.maps else 0
            yield record


def _merged(*parts: dict[str, Any]) -> dict[str, Any]:
    """A name that is taken gets an underscore after it."""
    record: dict[str, Any] = {}
    for part in parts:
        for name, value in part.items():
            record[free_name(name, record)] = value
    return record


def free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
