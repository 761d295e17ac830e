"""Frames as a stack that ImageJ opens."""

from collections.abc import Iterator
from pathlib import Path

import tifffile

from labctl.arrays import Counts
from labctl.reports.columns import Tables
from labctl.reports.rows import Row, Window, rows_of
from labctl.reports.text import condition_text

LARGEST_PLAIN = 2**32 - 2**25
"""Past this size ImageJ's own layout holds: one page's header, and the frames end to end."""
_PAGE_BYTES = 1024


def write_stack(tables: Tables, window: Window, path: Path) -> None:
    run, count = tables.run, tables.windows[window]
    mark = "SIMULATED " * run.simulated

    def label(row: Row) -> str:
        read = f"class {row.label} read as {row.prediction}" if row.prediction else ""
        parts = f"{mark}point {row.id}", read, condition_text(tables.steps[row.step].condition)
        return "; ".join(filter(None, parts))[:120].encode(errors="replace").decode()

    def frames() -> Iterator[Counts]:
        for row, pixels in zip(rows_of(tables.points), tables.points.frames, strict=True):
            if row.window == window:
                yield pixels

    info = f"{mark}labctl run {run.folder.name!a}\nRaw counts, background included\n{window}"
    labels = [label(row) for row in rows_of(tables.points) if row.window == window]
    tifffile.imwrite(
        path,
        frames(),
        shape=(count, window.rows, window.columns),
        dtype="<u2",
        imagej=True,
        metadata={"axes": "TYX", "Info": info, "Labels": labels},
        truncate=count * (2 * window.rows * window.columns + _PAGE_BYTES) > LARGEST_PLAIN,
    )
