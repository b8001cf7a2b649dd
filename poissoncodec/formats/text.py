"""CSV and other text columns. A cell that could mean two numbers is refused, with its line."""

import json
import re
from contextlib import ExitStack, suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from poissoncodec.errors import LimitError, PmdlError
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.table import MISSING, NUMBER, SAMPLE_ROWS, Table, parse
from poissoncodec.values.dtypes import EXACT_FLOAT

MAX_BYTES = 1 << 27  # The table is held as Python strings, at up to 50 times its size.
AXIS_ROWS = 12  # This many counts in a row neither rise nor add up by chance.
LABEL_COLUMNS = 5  # This many counts in a row seldom go in equal steps by chance.
FAR_FROM_ZERO = 10  # Where every count is at least this, a 0 has a chance of e**-10 or less.

GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*(?P<fraction>(?!\1)[.,]\d+)?")
TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 and 1,234: a fraction, or thousands?


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    if path.stat().st_size > MAX_BYTES:
        raise LimitError(f"a text file may have {MAX_BYTES >> 20} MB; save a larger table as .npy")
    data = path.read_bytes()
    table = parse(data.decode(json.detect_encoding(data), errors="replace"))
    used = [c for c, cells in enumerate(table.columns) if any(cells) or table.names[c]]
    if used and not any(table.names):  # An empty column within a grid is a gap in an image.
        used = list(range(used[0], used[-1] + 1))
    found = [_column(table, column, alone=sum(table.numeric[c] for c in used) == 1) for column in used]
    if _could_be_header(table, [entry.array for entry in found if entry.array is not None]):
        raise PmdlError(
            f"line {table.lines[0]} could be a header of numbers, such as pandas writes; "
            "start it with # if it is, or put a line of names above it if it is data"
        )
    parts = [entry.name for entry in found if entry.array is not None and not entry.auxiliary]
    matrix = [entry.array for entry in found if entry.array is not None and not entry.auxiliary]
    if len(matrix) > 1 and not any(entry.refusal and not entry.auxiliary for entry in found):
        # A bare grid of numbers is an image, and storing all of it chooses nothing. Two columns could
        # be one, cut at its decimal or thousands comma.
        if not any(table.names) and len(found) > 2 and all(entry.array is not None for entry in found):
            grid = _grid([entry.array for entry in found])
            if len(matrix) == len(found):
                return [Entry("table", grid), *map(Entry, table.left_out)]
            parts = [entry.name for entry in found]
        else:
            grid = _grid(matrix)
        found.append(Entry("table", grid, parts=parts))
    return found + [Entry(note) for note in table.left_out]


def _could_be_header(table: Table, columns: list[np.ndarray]) -> bool:
    """Whether the first row numbers the columns, or labels them in equal steps as the next row does not."""
    if any(table.names) or not columns or len(table.lines) < 2:
        return False
    numbered = [cells[0] for cells in table.columns] == list(map(str, range(len(table.columns))))
    if (
        len(table.columns) == 1
    ):  # A count of 0 is common, but not above counts that are all high, or all decimals.
        unlike = columns[0][1:].min() >= FAR_FROM_ZERO or all("." in cell for cell in table.columns[0][1:])
        return numbered and len(table.lines) > 3 and unlike
    if len(columns) < 3:
        return numbered
    first, second = (np.array([column[row] for column in columns], float) for row in range(2))
    steps = np.diff(first)
    if (np.diff(second) == steps).all() or not (steps == steps[0]).all():
        return numbered and len(columns) < len(table.columns)
    return bool((steps[0] == 1 and first[0] in (0, 1)) or (steps[0] != 0 and len(columns) >= LABEL_COLUMNS))


def _grid(columns: list[np.ndarray]) -> np.ndarray:
    grid = np.stack(columns, axis=1)
    if grid.dtype.kind == "f" and (np.abs(grid[np.isfinite(grid)]) >= EXACT_FLOAT).any():
        raise ValueError("it has both gaps and numbers past 2**53, which no dtype holds together")
    return grid[0] if len(grid) == 1 else grid


def _column(table: Table, column: int, alone: bool) -> Entry:
    aliases = [*table.names[column], str(column + 1)]
    name = " ".join(table.names[column]) or aliases[-1]
    if not table.numeric[column]:
        return Entry(name, aliases=aliases)
    cells = table.columns[column]
    try:
        values = _values(table, column, name)
    except PmdlError as error:
        # Mostly fractions: times or rates. Mostly whole: counts with a fault, which the user must hear of.
        sample = cells[:SAMPLE_ROWS]
        fractions = sum(bool(re.search(r"[.,]\d*[1-9]", c)) and not _could_be_whole(c) for c in sample)
        notes = not any(map(NUMBER.search, sample))
        other = notes or (2 * fractions > len(sample) and not alone)
        return Entry(name, aliases=aliases, refusal=str(error), auxiliary=other)
    metadata = {"text": {"column": name, "preamble": table.preamble}}
    auxiliary = not np.isfinite(values).any() or (not alone and _is_axis(values, first=column == 0))
    return Entry(name, values, lambda: metadata, aliases, auxiliary=auxiliary)


def _could_be_whole(cell: str) -> bool:
    with suppress(InvalidOperation):
        return bool(TWO_WAYS.fullmatch(cell)) or number_in(cell) % 1 == 0
    return False


def _is_axis(values: np.ndarray, first: bool) -> bool:
    """Channels, row numbers or times: equal steps anywhere, or a steady rise in the first column."""
    if len(values) < 3 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    even = steps[0] != 0 and (steps == steps[0]).all()
    return bool(even or (first and len(values) >= AXIS_ROWS and (steps > 0).all()))


def _values(table: Table, column: int, name: str) -> np.ndarray:
    """int64, or float64 with NaN where there are gaps."""
    cells = table.columns[column]

    def refuse(row: int, fault: str) -> PmdlError:
        return PmdlError(f"line {table.lines[row]}, column {shown(name)}: '{shown(cells[row][:40])}' {fault}")

    try:
        values = np.array(list(map(int, cells)), np.int64)
    except (ValueError, OverflowError):
        distinct = dict.fromkeys(cells)
        present = [cell for cell in distinct if not MISSING.fullmatch(cell)]
        # The rest of the column can settle 1.000 and 1,234.
        padded = all(re.search(r"\d\.000$", cell) for cell in present) or (
            table.separator == ";" and all(cell.endswith(",000") for cell in present)
        )
        thousands = table.separator == "," and all(re.fullmatch(r"-?\d{1,3}(,\d{3})*", c) for c in present)
        for cell in distinct:
            try:
                distinct[cell] = _value(cell, padded, thousands)
            except ValueError as error:
                raise refuse(cells.index(cell), str(error)) from None
        gaps = len(present) < len(distinct)
        if gaps and (large := [cell for cell in present if abs(distinct[cell] or 0) > EXACT_FLOAT]):
            raise refuse(cells.index(large[0]), "is too large for a column that has gaps") from None
        values = np.array([distinct[cell] for cell in cells], np.float64 if gaps else np.int64)
    label = table.columns[0][-1] if column else None
    chance = AXIS_ROWS if label != "" else 2  # A last row that lacks its label needs less to be a total.
    adds_up = np.count_nonzero(values[:-1]) >= chance and values[-1] == values[:-1].sum()
    if adds_up and not (label and label[0].isdigit()):
        raise refuse(-1, "is the sum of the rows above; delete that line if it is a total")
    return values


def _value(cell: str, padded: bool, thousands: bool) -> int | float:
    if MISSING.fullmatch(cell):
        return float(cell) if "inf" in cell.lower() else np.nan
    if thousands:
        cell = cell.replace(",", "")
    elif TWO_WAYS.fullmatch(cell) and not padded:
        raise ValueError("could be a fraction or thousands; write counts as plain digits")
    try:
        number = number_in(cell)
    except InvalidOperation:
        raise ValueError(
            "is not a number; write NaN for a gap, or start the line with # to skip it"
        ) from None
    if not number.is_finite() or not -(2**63) <= number < 2**63:
        raise ValueError("does not fit a 64-bit integer")
    if number != int(number):
        raise ValueError("is not a whole number")
    return int(number)


def number_in(cell: str) -> Decimal:
    """The number, in any of the ways that spreadsheets group digits and mark decimals."""
    cell = cell.replace("\u2212", "-")
    if (grouped := GROUPED.fullmatch(cell)) and not TWO_WAYS.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return Decimal(cell.replace(",", "."))
