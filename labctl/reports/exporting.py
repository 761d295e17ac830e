"""Writes a run in the formats of other programs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from labctl.errors import InputError
from labctl.registry import suggest
from labctl.reports.columns import Tables
from labctl.reports.output import AnyRun, as_run, require_new, writing
from labctl.reports.rows import Window
from labctl.reports.to_csv import write_points, write_results
from labctl.reports.to_hdf5 import write_hdf5
from labctl.reports.to_tiff import write_stack

FORMATS = {"hdf5": (".h5", ".hdf5", ".nc"), "csv": (".csv",), "tiff": (".tif", ".tiff")}
_Files = dict[Path, tuple[Callable[[Path], None], int]]
"""For each file, what writes it and about how large it will be."""


def export(
    run: AnyRun,
    out: Path | str | None = None,
    *,
    formats: Sequence[str] | str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a run, finished or not, as `hdf5`, `csv` and `tiff`. Returns the files.

    `out` is a folder, by default `export` in the run, or a file whose ending says the format.
    """
    opened = as_run(run)
    place = opened.folder / "export" if out is None else Path(out)
    named = next((kind for kind, ends in FORMATS.items() if place.suffix.lower() in ends), None)
    wanted = [formats] if isinstance(formats, str) else formats or ([named] if named else FORMATS)
    for kind in wanted:
        if kind not in FORMATS:
            raise InputError(f"unknown format {kind!r}. {suggest(kind, FORMATS)}")
        if named not in (None, kind):
            raise InputError(f"{place}: is no name for a {kind} file. Name a folder with --out")
    tables = Tables(opened)
    if not tables.points and not tables.results:
        raise InputError(f"{opened.folder}: has no points or results to export")
    files: _Files = {}
    if "hdf5" in wanted:
        size = sum(_bytes(tables, window) for window in tables.windows)
        files[place if named else place / "run.h5"] = partial(write_hdf5, tables), size
    if "csv" in wanted:
        files[place if named else place / "points.csv"] = partial(write_points, tables), 0
        if tables.results:
            results = _extended(place, "-results") if named else place / "results.csv"
            files[results] = partial(write_results, tables), 0
    for window in tables.windows if "tiff" in wanted else ():
        path = _extended(place if named else place / "frames.tif", tables.suffix(window, "-"))
        files[path] = partial(write_stack, tables, window), _bytes(tables, window)
    require_new(files, overwrite)
    for path, (write, size) in files.items():
        with writing(path, size) as unfinished:
            write(unfinished)
    return list(files)


def _extended(path: Path, addition: str) -> Path:
    return path.with_stem(path.stem + addition)


def _bytes(tables: Tables, window: Window) -> int:
    return 2 * window.rows * window.columns * tables.windows[window]
