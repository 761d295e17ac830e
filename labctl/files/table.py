"""CSV files as spreadsheets and scripts save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labctl.arrays import Array
from labctl.errors import InputError
from labctl.files.binary import MIB, reading

MAX_LINE = MIB
MAX_LINES = 100_000

_QUOTED = re.compile(r'"[^"]*"')
_SKIPPED = re.compile(r'\s*$|"?sep=."?\s*$|```')
# Spreadsheets write a failed formula as #N/A or #DIV/0!, and a narrow column as ####.
_COMMENT = re.compile(r"#+ |#$")
_VALUE = re.compile(r"(?!\d{4}-\d\d)[-+−]?[.,]?\d|#|(?i:nan|-?inf)$")
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}(?![\deE])")


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[str]
    delimiter: str

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty with its line number, without spaces around the cells."""
        spaced = self.delimiter == " "
        lines = (line.strip() for line in self.lines) if spaced else self.lines
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield reader.line_num, cells
        except csv.Error as error:
            raise self.error(reader.line_num, f"not a CSV table ({error})") from None


class Numbers:
    """Spells a table's numbers with a decimal point, and refuses what could mean two things."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._marks: dict[str, InputError | None] = {}

    def respell(self, line: int, cell: str) -> str:
        cell = cell.replace("−", "-")
        mark = "," if _DECIMAL_COMMA.match(cell) else "." if "." in cell else None
        if mark is None or self._marks.get(mark, True) is None:
            return cell.replace(",", ".", 1) if mark == "," else cell
        # Only locales that write decimal commas separate cells with semicolons.
        native = (mark == ",") == (self._table.delimiter == ";")
        doubt = self._table.error(
            line,
            f"{cell!r} may have a decimal mark or a thousands separator. Save without "
            "thousands separators, or with four decimals",
        )
        doubtful = _MAYBE_THOUSANDS.match(cell) and not native
        self._marks[mark] = self._marks.get(mark, doubt) if doubtful else None
        if len(self._marks) > 1:
            raise self._table.error(
                line,
                f"{cell!r}: the table mixes points and commas in its numbers. "
                "Use one decimal mark, and no thousands separators",
            )
        return cell.replace(",", ".", 1)

    def respell_row(self, line: int, cells: list[str]) -> list[str]:
        settled = self._marks == {".": None} and not re.search("[,−]", "".join(cells))
        return cells if settled else [self.respell(line, cell) for cell in cells]

    def finish(self) -> None:
        for doubt in filter(None, self._marks.values()):
            raise doubt


def read_table(path: Path, limit: int = MIB) -> Table:
    lines: list[str] = []
    with reading(path, "a CSV table"):
        if path.stat().st_size > limit:
            raise InputError(f"{path}: larger than {limit // MIB} MiB, the limit for this table")
        try:
            with path.open(encoding="utf-8-sig") as file:
                while line := file.readline(MAX_LINE + 1):
                    if len(line) > MAX_LINE or len(lines) == MAX_LINES:
                        raise InputError(
                            f"{path}, line {len(lines) + 1}: over the limit of {MAX_LINES:,} "
                            f"lines of {MAX_LINE:,} characters"
                        )
                    lines.append("\n" if _SKIPPED.match(line) else line)
        except UnicodeDecodeError:
            raise InputError(f'{path}: not UTF-8 text. Save it as "CSV UTF-8"') from None
    return Table(path, lines, _delimiter(lines))


def _delimiter(lines: list[str]) -> str:
    """The separator that most rows have. Commas come last, as they may be decimal marks."""
    rows = [_QUOTED.sub("", line).strip(" \n") for line in lines if line[0] not in "\n#"][:50]
    common = (mark for mark in "\t;," if 2 * sum(mark in row for row in rows) >= len(rows))
    return next(common, " ")


def read_matrix(path: Path, limit: int, max_side: int) -> Array:
    """A block of numbers, without any titles, or the row and column names of a data frame."""
    table = read_table(path, limit)
    numbers = Numbers(table)
    rows: list[Array] = []
    margin, named = 0, False
    heading: list[str] = []
    for line, cells in table.rows():
        if _COMMENT.match(cells[0]):
            continue
        if not rows and _is_heading(cells):
            heading = cells
            continue
        if not rows:
            first_line = line
            named = len(heading) == len(cells)
            # Columns on the left are empty, or hold row names under an empty corner.
            margin = next(index for index, cell in enumerate(heading if named else cells) if cell)
        if len(rows) == max_side or len(cells) - margin > max_side:
            raise table.error(line, f"over the limit of {max_side} rows or columns")
        if rows and len(cells) - margin != len(rows[0]):
            raise table.error(
                line, f"{len(cells) - margin} values, but the rows above have {len(rows[0])}"
            )
        if not named and any(cells[:margin]):
            raise table.error(first_line, "column 1 is empty, where a number belongs")
        rows.append(_values(table, numbers, line, cells, margin))
    numbers.finish()
    if not rows:
        raise InputError(f"{path}: holds no rows of numbers")
    matrix = np.stack(rows)
    for name, values in (("row", matrix), ("column", matrix.T)):
        if len(values) > 1 and _counts_up(values[0]) and not (np.diff(values[1]) == 1).all():
            raise InputError(
                f"{path}: the first {name} counts up like a heading. Remove it, or, if it is "
                "data, save the array as .npy"
            )
    return matrix


def _values(table: Table, numbers: Numbers, line: int, cells: list[str], margin: int) -> Array:
    texts = numbers.respell_row(line, cells[margin:])
    try:
        return np.array(texts, float)
    except ValueError:
        column = margin + next(index for index, text in enumerate(texts) if not _is_number(text))
        found = f"holds {cells[column]!r:.40}" if cells[column] else "is empty"
        raise table.error(line, f"column {column + 1} {found}, where a number belongs") from None


def _is_number(text: str) -> bool:
    try:
        float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return False
    return True


def _is_heading(cells: list[str]) -> bool:
    """Words only, or column numbers beside an empty corner."""
    if not cells[0] and all(cell.isascii() and cell.isdigit() for cell in cells[1:]):
        return _counts_up(np.array(cells[1:], float))
    return not any(map(_VALUE.match, cells))


def _counts_up(values: Array) -> bool:
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
