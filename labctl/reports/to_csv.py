"""Tables for spreadsheets."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from labctl.reports.columns import Column, Tables

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def write_points(tables: Tables, path: Path) -> None:
    columns = tables.point_columns
    regions = [f"region {n} (counts)" for n in range(tables.regions)]
    rows = (
        [*(column.cell(record) for column in columns), *row.powers.tolist()]
        + [None] * (tables.regions - len(row.powers))
        for row, record in tables.point_records()
    )
    _write(path, [*map(_heading, columns), *regions], rows)


def write_results(tables: Tables, path: Path) -> None:
    columns = tables.result_columns
    rows = ([column.cell(record) for column in columns] for record in tables.results)
    _write(path, list(map(_heading, columns)), rows)


def _heading(column: Column) -> str:
    return f"{column.name} ({column.unit})" if column.unit else column.name


def _write(path: Path, head: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Without the byte-order mark, Excel takes the file to be in the computer's own encoding.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, head))
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from taking text for a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
