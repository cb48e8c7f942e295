"""Reads CSV with one run in each row."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mcugen.errors import UsageError
from mcugen.ir import BOOL, Array, Port, limits
from mcugen.verify.files import read_bytes

SUFFIXES = (".csv", ".tsv", ".txt")
LABEL_HEADINGS = ("label", "labels", "class")

_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_MISSING = re.compile(r"[-+]?(?:nan|inf|infinity|#?n/?a|null|none)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SAMPLED_LINES = 50


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from None


def read_rows(path: Path, separators: str = "\t;,| ") -> list[Row]:
    """Without blank rows, comments, and the empty cells that end a row."""
    text = read_text(path)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=_separator(text, separators), skipinitialspace=True)
    rows = []
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not re.match(r"#(?![A-Z/]{3})", cells[0]):  # #N/A and its like are a spreadsheet's errors
                rows.append(Row(reader.line_num, cells))
    except csv.Error as error:
        raise UsageError(f"{path}, line {reader.line_num}: {error}") from None
    return rows


def _separator(text: str, separators: str) -> str:
    """The first that most lines have. A comma comes after those that leave it free to be a decimal mark."""
    lines = [line for line in text.splitlines() if line.strip()][-_SAMPLED_LINES:]
    found = Counter(separator for line in lines for separator in separators if separator in line.strip())
    return next((separator for separator in separators if 2 * found[separator] >= len(lines)), ",")


def read_table(path: Path, port: Port) -> tuple[Array, list[str] | None]:
    """The runs, and their labels if a column is headed so."""
    rows, kind = read_rows(path), port.node.type
    start = next((index for index, row in enumerate(rows) if _holds_values(row, kind.count)), None)
    if start is None:
        raise UsageError(f"{path} has no row of numbers. Each run of {kind} takes a row of {kind.count:,}.")
    preamble, rows = [[cell.lower() for cell in row.cells] for row in rows[:start]], rows[start:]
    headings = max(preamble, key=len, default=[])  # a title may come before them, and units after
    if not headings and len(rows) > 1 and kind.count > 1 and rows[0].cells == list(map(str, range(kind.count))):
        raise UsageError(
            f"{path}, line {rows[0].line} counts from 0, as the headings from pandas do. "
            "Delete it if it is that; if it is a run, put a line of headings above it."
        )
    rows = [row for row in rows if [cell.lower() for cell in row.cells] not in preamble]  # files joined end to end
    label = next((index for index, heading in enumerate(headings) if heading in LABEL_HEADINGS), None)
    # pandas writes the row numbers first, under no heading.
    dropped = {label, 0 if headings[:1] == [""] else None} - {None}
    width = kind.count + len(dropped)
    for row in rows:
        if label == len(row.cells) == width - 1:
            raise UsageError(f"{path}, line {row.line} lacks a value or its label")
        if len(row.cells) != width or (label or 0) >= width:
            raise UsageError(
                f"{path}, line {row.line} has {len(row.cells) - len(dropped):,} values, but each run of {kind} takes "
                f'{kind.count:,}. The only other column that it may have is one headed "label".'
            )
    values = [Row(row.line, [cell for index, cell in enumerate(row.cells) if index not in dropped]) for row in rows]
    numbers = _numbers(path, values).reshape(-1, *kind.shape)
    return numbers, None if label is None else [row.cells[label] for row in rows]


def _holds_values(row: Row, count: int) -> bool:
    """A title or a line of headings does not, though it may have a number in it."""
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row.cells)
    gaps = sum(bool(_MISSING.fullmatch(cell)) for cell in row.cells)
    has_label_heading = any(cell.lower() in LABEL_HEADINGS for cell in row.cells)
    is_numbered = row.cells == ["", *map(str, range(count))]
    looks_like_values = numbers + gaps == len(row.cells) or (numbers > 0 and len(row.cells) >= count)
    return looks_like_values and not has_label_heading and not is_numbered


def _numbers(path: Path, rows: list[Row]) -> Array:
    with_comma, has_point = [], False
    for row in rows:
        for cell in row.cells:
            if not _NUMBER.fullmatch(cell):
                raise UsageError(f"{path}, line {row.line}: {cell!r} is not a number. Write it as in -1234.5.")
            has_point |= "." in cell
            if "," in cell:
                with_comma.append((row.line, cell))
    if with_comma and (has_point or all(_THOUSANDS.fullmatch(cell) for _, cell in with_comma)):
        line, cell = with_comma[0]
        raise UsageError(
            f"{path}, line {line}: the comma in {cell!r} may mark decimals or thousands. Write it as in 1234.5."
        )
    return np.array([[float(cell.replace(",", ".")) for cell in row.cells] for row in rows])


def whole_numbers(path: Path, values: Array, port: Port) -> Array:
    """For an integer port with no scale."""
    dtype = port.node.type.dtype
    low, high = (0, 1) if dtype == BOOL else (max(limits(dtype)[0], 1 - 2**53), min(limits(dtype)[1], 2**53 - 1))
    if (wrong := values[(values != np.rint(values)) | (values < low) | (values > high)]).size:
        raise UsageError(f"{path} holds {wrong[0]:g}, but {port.node.type} takes whole numbers from {low} to {high}")
    return values.astype(dtype)
