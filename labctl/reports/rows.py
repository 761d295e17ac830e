"""What a run knows of each point besides its pixels, read a few at a time."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from labctl.arrays import Array
from labctl.devices import Presentations, Roi
from labctl.store.points import Points, maps_from, query

CHUNK = 1024
_COLUMNS = """id, step, position, attempt, start, end, label, prediction, flags, powers,
    map_index, map_time, extra, left, top, columns, rows, binning"""


class Window(NamedTuple):
    """The part of the sensor that a frame shows. Only frames of one window can be stacked."""

    left: int
    top: int
    columns: int
    rows: int
    binning: int

    @property
    def roi(self) -> Roi:
        return Roi(self.left, self.top, self.columns * self.binning, self.rows * self.binning)


class Row(NamedTuple):
    id: int
    step: int
    position: int
    attempt: int
    start: float
    end: float
    label: str | None
    prediction: str | None
    flags: str
    powers: Array
    maps: Presentations | None
    extra: dict[str, Any]
    window: Window

    @property
    def correct(self) -> bool:
        return not self.flags and self.label == self.prediction


def rows_of(points: Points) -> Iterator[Row]:
    statement = f"SELECT {_COLUMNS} FROM points WHERE id >= ? AND id < ? ORDER BY id"
    for first in points.ids[::CHUNK]:
        for row in query(points.folder, statement, first, min(first + CHUNK, points.ids.stop)):
            powers, index, time, extra = row[9:13]
            rest = np.frombuffer(powers, "<f8"), maps_from(index, time), json.loads(extra)
            yield Row._make((*row[:9], *rest, Window(*row[13:])))
