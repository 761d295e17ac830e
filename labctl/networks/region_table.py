"""Detector regions from a CSV table."""

import re
from pathlib import Path

from labctl.errors import InputError
from labctl.files.document import Document
from labctl.files.table import Numbers, Table, read_table
from labctl.networks.masks import Region
from labctl.registry import suggest

_LENGTHS = ("x", "y", "width", "height")
_ALIASES = {"class": "label", "name": "label", "w": "width", "size": "width", "h": "height"}
_IGNORED = ("", "#", "index", "note", "notes", "comment", "comments", "remarks", "description")
_SIGNS = {"+": 1, "1": 1, "+1": 1, "1.0": 1, "-": -1, "-1": -1, "-1.0": -1}
_HEADING = re.compile(r"([^\s_/(\[]*)[\s_/(\[]*(?:in )?(.*?)[)\]]?", re.DOTALL)


def read_regions(path: Path) -> tuple[Region, ...]:
    """One region for each row. A length has its unit in its cell or in the column's heading."""
    table = read_table(path)
    rows = table.rows()
    for line, cells in rows:
        columns = [_column(cell) for cell in cells]
        if {"x", "y"} <= {name for name, _ in columns}:
            _check_columns(table, line, [name for name, _ in columns])
            break
    else:
        raise InputError(f"{path}: has no heading row such as `label, x (mm), y (mm), width (mm)`")
    numbers = Numbers(table)
    regions = []
    for line, cells in rows:
        if len(cells) > len(columns):
            raise table.error(line, f"{len(cells)} cells, but only {len(columns)} headings")
        fields: dict[str, object] = {}
        for (name, unit), cell in zip(columns, cells, strict=False):
            if cell and name in _LENGTHS:
                text = numbers.respell(line, cell)
                fields[name] = f"{text} {unit}".strip() if text[-1] in "0123456789." else text
            elif cell and name == "sign":
                fields[name] = _SIGNS.get(cell.replace("−", "-"), cell)
            elif cell and name == "label":
                fields[name] = cell
        regions.append(Document(str(path), path.parent, lines={(): line}).validate(Region, fields))
    numbers.finish()
    if not regions:
        raise InputError(f"{path}: has no regions below its headings")
    return tuple(regions)


def _column(heading: str) -> tuple[str, str]:
    """The field and the unit in a heading such as "X (mm)", "x [mm]" or "x_mm"."""
    match = _HEADING.fullmatch(heading[:100])
    name, unit = match.groups() if match else (heading, "")
    # Headings are often in capitals, and no bench is measured in megametres.
    return _ALIASES.get(name.lower(), name.lower()), unit.lower()


def _check_columns(table: Table, line: int, names: list[str]) -> None:
    for name in names:
        if name not in Region.model_fields and name not in _IGNORED:
            choices = [*Region.model_fields, "notes"]
            raise table.error(line, f"unknown column {name!r}. {suggest(name, choices)}")
        if name not in _IGNORED and names.count(name) > 1:
            raise table.error(line, f"more than one column gives the {name}")
