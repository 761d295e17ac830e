"""Stored points, read from disk only as they are asked for."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, overload

import numpy as np

from labctl.arrays import Array, Counts
from labctl.devices import Frame, Presentations, Roi
from labctl.errors import InputError
from labctl.store.layout import DATABASE, FRAMES, Point

_CHUNK = 1024


def query(folder: Path, statement: str, *values: Any) -> list[Any]:
    """Rows from a run's database. No connection is kept, so nothing holds up a writer or a copy."""
    path = folder / DATABASE
    # Unlike `Path.as_uri`, an empty authority also works for network shares.
    address = "file://" + path.as_uri().removeprefix("file:").replace("///", "/", 1)

    def rows(option: str) -> list[Any]:
        with closing(sqlite3.connect(f"{address}?{option}", uri=True, timeout=10)) as db:
            return db.execute(statement, values).fetchall()

    try:
        try:
            return rows("mode=ro")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                raise
        # The writer died as it switched its log on or off. The journal that it left, which only a
        # writer can clear, concerns one flag in the header, and every row is in the file.
        return rows("immutable=1")
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be read ({error}). Copy the whole run folder") from None


def point_from(folder: Path, row: Sequence[Any]) -> Point:
    attempt, start, end, _, offset, rows, columns, left, top, binning, full_scale = row[4:15]
    label, prediction, flags, powers, index, time, extra = row[15:]
    pixels = np.fromfile(folder / FRAMES, "<u2", rows * columns, offset=offset)
    if pixels.size < rows * columns:
        raise InputError(f"{folder / FRAMES}: shorter than its points. Copy the run again")
    roi = Roi(left, top, columns * binning, rows * binning)
    return Point(
        Frame(pixels.reshape(rows, columns), start, end, roi, binning, full_scale),
        np.frombuffer(powers, "<f8"),
        label,
        prediction,
        tuple(flags.split()),
        maps_from(index, time),
        json.loads(extra),
        attempt,
    )


def maps_from(index: bytes, time: bytes) -> Presentations | None:
    return Presentations(np.frombuffer(index, "<i4"), np.frombuffer(time, "<f8")) if index else None


class Points(Sequence[Point]):
    """A stretch of a run's points. The properties read one column each, without the frames."""

    def __init__(self, folder: Path, ids: range) -> None:
        self.folder, self.ids = folder, ids

    def __repr__(self) -> str:
        return f"<{len(self)} points of {self.folder.name}>"

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> Point: ...
    @overload
    def __getitem__(self, index: slice) -> "Points": ...
    def __getitem__(self, index: int | slice) -> "Point | Points":
        if isinstance(index, slice):
            return Points(self.folder, self.ids[index])
        (row,) = query(self.folder, "SELECT * FROM points WHERE id = ?", self.ids[index])
        return point_from(self.folder, row)

    def __iter__(self) -> Iterator[Point]:
        return (point_from(self.folder, row) for row in self._rows("*"))

    @property
    def frames(self) -> "Frames":
        return Frames(self)

    @property
    def powers(self) -> Array:
        """Points × regions. Where steps differ in their regions, the rest is NaN."""
        rows = [np.frombuffer(blob, "<f8") for (blob,) in self._rows("powers")]
        table = np.full((len(rows), max(map(len, rows), default=0)), np.nan)
        for target, row in zip(table, rows, strict=True):
            target[: len(row)] = row
        return table

    @property
    def labels(self) -> Array:
        return np.array([label or "" for (label,) in self._rows("label")], str)

    @property
    def predictions(self) -> Array:
        return np.array([name or "" for (name,) in self._rows("prediction")], str)

    @property
    def flags(self) -> list[tuple[str, ...]]:
        return [tuple(flags.split()) for (flags,) in self._rows("flags")]

    @property
    def times(self) -> Array:
        """Points × 2: when each exposure began and ended, in bench seconds since the run began."""
        return np.array(list(self._rows("start, end")), float).reshape(-1, 2)

    @property
    def maps(self) -> list[Presentations | None]:
        return [maps_from(*row) for row in self._rows("map_index, map_time")]

    @property
    def extras(self) -> list[dict[str, Any]]:
        return [json.loads(extra) for (extra,) in self._rows("extra")]

    def _rows(self, columns: str) -> Iterator[Any]:
        for first in range(0, len(self.ids), _CHUNK):
            ids = self.ids[first : first + _CHUNK]
            low, high = sorted((ids[0], ids[-1]))
            chosen = "id BETWEEN ? AND ? AND (id - ?) % ? = 0"
            statement = f"SELECT {columns} FROM points WHERE {chosen} ORDER BY id"
            rows = query(self.folder, statement, low, high, low, abs(ids.step))
            yield from rows if ids.step > 0 else reversed(rows)


class Frames(Sequence[Counts]):
    """The pixels of each point. `numpy.asarray` stacks them."""

    def __init__(self, points: Points) -> None:
        self._points = points

    def __repr__(self) -> str:
        return f"<{len(self)} frames of {self._points.folder.name}>"

    def __len__(self) -> int:
        return len(self._points)

    @overload
    def __getitem__(self, index: int) -> Counts: ...
    @overload
    def __getitem__(self, index: slice) -> "Frames": ...
    def __getitem__(self, index: int | slice) -> "Counts | Frames":
        if isinstance(index, slice):
            return Frames(self._points[index])
        return self._points[index].frame.pixels

    def __iter__(self) -> Iterator[Counts]:
        return (point.frame.pixels for point in self._points)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(list(self), dtype)
