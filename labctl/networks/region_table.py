"""Detector regions from a CSV table."""

import re
import unicodedata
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
_UNIT = re.compile(r"[(\[]?([a-zµμ]*m)[)\]]?", re.IGNORECASE)
_FLOAT = re.compile(r"-?\d{1,9}[.,]\d+([eE][-+]?\d\d?)?")

Columns = list[tuple[str, str]]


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
    regions: list[Region] = []
    for line, cells in rows:
        if len(cells) > len(columns):
            raise table.error(line, f"{len(cells)} cells, but only {len(columns)} headings")
        if not regions and _holds_units(columns, cells):
            columns = _with_units(table, line, columns, cells)
            continue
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
    return _with_whole_labels(regions)


def _with_whole_labels(regions: list[Region]) -> tuple[Region, ...]:
    """NumPy and pandas save the class 7 in a table of floats as 7.0 or 7.000e+00."""
    numbers = [float(r.label.replace(",", ".")) for r in regions if _FLOAT.fullmatch(r.label)]
    if len(numbers) < len(regions) or not all(number.is_integer() for number in numbers):
        return tuple(regions)
    pairs = zip(regions, numbers, strict=True)
    return tuple(region.model_copy(update={"label": str(int(n))}) for region, n in pairs)


def _holds_units(columns: Columns, cells: list[str]) -> bool:
    named = {name: cell for (name, _), cell in zip(columns, cells, strict=False)}
    return all(_UNIT.fullmatch(named.get(name, "")) for name in ("x", "y"))


def _with_units(table: Table, line: int, columns: Columns, cells: list[str]) -> Columns:
    """Origin and data loggers put the units in a row of their own, below the headings."""
    merged = []
    for (name, unit), cell in zip(columns, [*cells, *[""] * len(columns)], strict=False):
        match = _UNIT.fullmatch(cell) if name in _LENGTHS else None
        below = match[1].lower() if match else unit
        if unit not in ("", below):
            raise table.error(line, f"{name} is in {below} here, but in {unit} in its heading")
        merged.append((name, below))
    return merged


def _column(heading: str) -> tuple[str, str]:
    """The field and the unit in a heading such as "X (mm)", "x [mm]" or "x_mm"."""
    match = _HEADING.fullmatch(unicodedata.normalize("NFKC", heading[:100]))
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
