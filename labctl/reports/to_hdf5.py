"""A run as one HDF5 file. Dimension scales give it the names that xarray and netCDF look for."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from labctl.reports.columns import Column, Tables, free_name
from labctl.reports.rows import CHUNK, Window, rows_of
from labctl.store.points import point_from, query

FORMAT_VERSION = 1
_BUFFER_BYTES = 2**22
_TEXT = h5py.string_dtype()
_TYPES = {int: "<i8", float: "<f8", str: _TEXT}
_MAPS = {"of_point": ("<i8", ""), "index": ("<i4", ""), "time": ("<f8", "s")}
_NO_VALUES = "This is a netCDF dimension but not a netCDF variable."


class Variable:
    """A data set with named dimensions, filled from its start a block at a time."""

    def __init__(
        self, group: h5py.Group, name: str, over: Sequence[str], dtype: Any, unit: str = ""
    ) -> None:
        shape = [len(group[dimension]) for dimension in over]
        self.data = group.create_dataset(name, shape, dtype)
        for axis, dimension in zip(self.data.dims, over, strict=True):
            axis.attach_scale(group[dimension])
            axis.label = dimension
        if dtype is not _TEXT:
            self.data.attrs["units"] = unit or "1"
        self._held: list[Any] = []
        self._written = 0
        row_bytes = int(np.prod(shape[1:])) * self.data.dtype.itemsize
        self._room = max(min(_BUFFER_BYTES // max(row_bytes, 1), 8 * CHUNK), 1)

    def extend(self, values: Iterable[Any]) -> None:
        self._held.extend(values)
        if len(self._held) >= self._room or self._written + len(self._held) == len(self.data):
            end = self._written + len(self._held)
            if self._held:
                self.data[self._written : end] = np.array(self._held, self.data.dtype)
            self._held, self._written = [], end


def _dimension(group: h5py.Group, name: str, values: Any, unit: str = "1") -> h5py.Dataset:
    scale = group.create_dataset(name, data=values)
    scale.make_scale(name)
    scale.attrs["units"] = unit
    return scale


def _text(value: str | None) -> bytes:
    """HDF5 ends a text at its first zero byte."""
    return (value or "").replace("\0", "\ufffd").encode(errors="replace")


def _table(
    group: h5py.Group, over: str, columns: Sequence[Column]
) -> Callable[[dict[str, Any]], None]:
    """Makes a variable for each column, and returns the function that adds a record."""
    variables = {}
    for column in (column for column in columns if column.name != over):
        name = free_name(re.sub(r"[^\w-]", "_", column.name) or "_", group)
        variables[column] = Variable(group, name, [over], _TYPES[column.kind], column.unit)

    def add(record: dict[str, Any]) -> None:
        for column, variable in variables.items():
            cell = column.cell(record)
            variable.extend(
                [_text(cell) if column.kind is str else np.nan if cell is None else cell]
            )

    return add


def write_hdf5(tables: Tables, path: Path) -> None:
    run = tables.run
    with h5py.File(path, "w", track_order=True) as file:
        file.attrs.update(
            format_version=FORMAT_VERSION,
            title=_text("SIMULATED " * run.simulated + run.manifest["protocol"]).decode(),
            simulated=int(run.simulated),
            status=tables.status,
            manifest=json.dumps(run.manifest),
            devices=json.dumps(run.fact("devices", {})),
        )
        _write_points(tables, file)
        _write_results(tables, file.create_group("results"))
        _write_steps(tables, file.create_group("steps"))


def _write_points(tables: Tables, file: h5py.Group) -> None:
    _dimension(file, "point", np.arange(len(tables.points)))
    _dimension(file, "region", np.arange(tables.regions))
    powers = Variable(file, "powers", ["point", "region"], "<f8", "counts")
    stacks = {window: _stack(tables, file, window) for window in tables.windows}
    shown = file.create_group("maps")
    # It has no values of its own, so it takes no room however many maps there were.
    shown.create_dataset("presentation", [tables.presentations], "<f4").make_scale(_NO_VALUES)
    maps = [Variable(shown, name, ["presentation"], *kind) for name, kind in _MAPS.items()]
    add = _table(file, "point", tables.point_columns)
    for (row, record), pixels in zip(tables.point_records(), tables.points.frames, strict=True):
        add(record)
        powers.extend([[*row.powers, *[np.nan] * (tables.regions - len(row.powers))]])
        stacks[row.window].extend([pixels])
        if row.maps:
            values = [row.id] * len(row.maps.index), row.maps.index.tolist(), row.maps.time.tolist()
            for variable, part in zip(maps, values, strict=True):
                variable.extend(part)


def _stack(tables: Tables, file: h5py.Group, window: Window) -> Variable:
    """Names the dimensions of one window's frames, and writes their backgrounds."""
    end = tables.suffix(window, "_")
    chosen = "left = ? AND top = ? AND columns = ? AND rows = ? AND binning = ?"
    if end:
        ids = (row.id for row in rows_of(tables.points) if row.window == window)
        _dimension(file, f"point{end}", np.fromiter(ids, "<i8"))
    image = [f"row{end}", f"column{end}"]
    for name, first, count in zip(image, window[1::-1], (window.rows, window.columns), strict=True):
        middles = first + window.binning * (np.arange(count) + 0.5) - 0.5
        _dimension(file, name, middles, "sensor pixels")
    folder = tables.run.folder
    if aids := query(folder, f"SELECT * FROM aids WHERE name = 'background' AND {chosen}", *window):
        firsts = query(folder, "SELECT first_point FROM steps ORDER BY id")
        served = [firsts[step][0] + position for _, step, position, *_ in aids]
        _dimension(file, f"from_point{end}", served)
        backgrounds = Variable(
            file, f"backgrounds{end}", [f"from_point{end}", *image], "<u2", "counts"
        )
        for aid in aids:
            backgrounds.extend([point_from(folder, aid).frame.pixels])
    return Variable(file, f"frames{end}", [f"point{end}", *image], "<u2", "counts")


def _write_results(tables: Tables, group: h5py.Group) -> None:
    _dimension(group, "step", np.array([record["step"] for record in tables.results], "<i8"))
    add = _table(group, "step", tables.result_columns)
    for record in tables.results:
        add(record)


def _write_steps(tables: Tables, group: h5py.Group) -> None:
    _dimension(group, "step", np.arange(len(tables.steps)))
    names = "name", "arguments", "condition", "inputs", "result", "notes"
    add = _table(group, "step", [Column(name, str, "") for name in names])
    for step in tables.steps:
        add({**vars(step), "notes": tables.run.notes(step.index)})
