"""Finding the table in a text file: its separator, its header, and the rows that are data."""

import csv
import io
import itertools
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from poissoncodec.errors import PmdlError
from poissoncodec.formats.kinds import shown

SEPARATORS = "\t;,| "  # Rarest in ordinary text first: a file with semicolons has commas in its numbers.
LONE = "\x1f"  # The separator of a single column: no text has it.
SAMPLE_ROWS = 2000  # The layout is judged on these, which far outnumber any preamble.
COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|```|sep=.\s*$)")  # But #DIV/0! and #N/A are cells.
MISSING = re.compile(r"|[-+]?(nan|inf|infinity)|#?n/?a|null|none", re.IGNORECASE)
NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?")
# A count with a remark on it. Any other word before a number makes a name, such as Detector 1.
HEDGE = (
    r"about|approx\w*|around|circa|ca?|roughly|nearly|almost|over|under|(less|more) than|at (least|most)|etwa"
)
DAMAGED = re.compile(
    rf"(({HEDGE})\.?|[<>~\u2248\u2264\u2265]=?)\s*\d+|\d+(\s\D+|[*?+])|#.+[!?]", re.IGNORECASE
)
TOTAL = re.compile(r"(grand )?(totals?|sum)\W*", re.IGNORECASE)

Row = tuple[int, list[str]]  # Its line number and its cells.


class Table(NamedTuple):
    separator: str
    names: list[list[str]]  # For each column, its cells in the header rows.
    columns: list[list[str]]
    numeric: list[bool]
    lines: Sequence[int]
    preamble: list[str]
    left_out: list[str]


def parse(text: str) -> Table:
    lines = io.StringIO(text, newline=None).readlines()
    separator = _separator(lines)
    sample = [cells for _, cells in itertools.islice(numbered_rows(lines, separator), SAMPLE_ROWS)]
    if not sample:
        raise ValueError("it has no rows")
    width = _commonest([len(cells) for cells in sample])
    if width == 1:
        separator = LONE
        sample = [cells for _, cells in itertools.islice(numbered_rows(lines, separator), SAMPLE_ROWS)]
    full = [cells for cells in sample if len(cells) == width]
    # The later half of the sample is clear of the header.
    classes = [
        _commonest([_class(cell) for cell in column if cell]) or "number"
        for column in zip(*full[len(full) // 2 :], strict=True)
    ]
    start = _first_data_line(lines, separator, classes)
    if lines[start - 1].strip() == '""':
        raise _refusal(start, lines, "could be a gap (write NaN) or an empty row above the table")
    headings = _headings(lines[: start - 1], separator, width)
    width = max(width, len(headings[-1]) if headings else 0)
    names = [[row[column] for row in headings if any(row[column : column + 1])] for column in range(width)]
    flat: list[str] = []
    numbers = array("q")
    for number, cells in numbered_rows(lines, separator, start):
        if len(cells) != width:
            # A short row has gaps at its end, but at the very top it could be a title of bare numbers.
            unclear = separator == " " or (number == start and not headings)
            if any(cells[width:]) or (len(cells) < width and unclear):
                raise _refusal(number, lines, f"has {len(cells)} fields, but the table has {width}")
            if len(cells) < width and not lines[number - 1].endswith("\n") and not TOTAL.fullmatch(cells[0]):
                raise _refusal(number, lines, "lacks fields and a line end, so the file may be cut short")
            cells = (cells + [""] * width)[:width]
        flat += cells
        numbers.append(number)
    left_out = []
    if width > 1 and any(map(TOTAL.fullmatch, flat[-width:])):
        del flat[-width:]
        left_out.append(f"the totals on line {numbers.pop()}")
    if not numbers:
        raise ValueError("it has no rows of numbers")
    if width == 1 and numbers[-1] - numbers[0] >= len(numbers):
        left_out.append("blank or comment lines between the values")
    columns = [flat[column::width] for column in range(width)]
    if width > 1 and classes[0] != "text":
        for number, label in zip(numbers, columns[0], strict=True):
            if not label[:1].isdigit() and _class(label) == "text":
                raise _refusal(number, lines, "does not start like the other rows")
    numeric = [kind == "number" for kind in classes] + [False] * (width - len(classes))
    preamble = [line.strip() for line in lines[: start - 1] if line.strip()]
    if separator == LONE and any(line.startswith('"') and "," in line for line in lines[start - 1 :]):
        separator = ","  # A spreadsheet quotes the cells that hold its separator.
    return Table(separator, names, columns, numeric, numbers, preamble, left_out)


def numbered_rows(lines: Iterable[str], separator: str, start: int = 1) -> Iterator[Row]:
    """The rows from line `start` on, less comments and empty ones."""
    texts = (
        "" if COMMENT.match(line) else line.strip("\n" if separator == "\t" else None) + "\n"
        for line in itertools.islice(lines, start - 1, None)
    )
    if separator == " ":
        texts = (text.replace("\t", " ") for text in texts)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    number = start
    for cells in reader:
        if reader.line_num + start - 1 > number and (len(cells) < 2 or cells[-1].endswith("\n")):
            raise PmdlError(f"line {number} opens a quote that takes in the lines below; mend it")
        stripped = list(map(str.strip, cells))
        if any(stripped) or (cells == [""] and separator == LONE):  # pandas writes a lone gap as "".
            yield number, stripped
        number = reader.line_num + start


def _separator(lines: Sequence[str]) -> str:
    """The first that splits most lines."""
    sample = [line for line in lines[:SAMPLE_ROWS] if line.strip() and not COMMENT.match(line)]
    bare = [re.sub(r'"[^"]*"', "q", line) for line in sample]
    return next((mark for mark in SEPARATORS if 2 * sum(mark in line for line in bare) > len(bare)), " ")


def _class(cell: str) -> str:
    """A "stamp" starts with a digit and is no number: a date, a time, a range."""
    if NUMBER.fullmatch(cell) and not re.search(r"\.\d\d?\.", cell):  # 31.01.2024 is a date.
        return "number"
    return "number" if MISSING.fullmatch(cell) else "stamp" if cell[0].isdigit() else "text"


def _commonest(values: list[Any]) -> Any:
    """Ties go to the later value, since headers come first."""
    return Counter(reversed(values)).most_common(1)[0][0] if values else None


def _first_data_line(lines: Sequence[str], separator: str, classes: list[str]) -> int:
    """The first row that is like the rest. A damaged row just above it is data too, and no header."""
    start = None
    headed = False
    for number, cells in numbered_rows(lines, separator):
        if not headed and len(cells) > 1 and cells == ["", *map(str, range(len(cells) - 1))]:
            continue  # pandas heads unnamed columns with their numbers.
        telling = [(cell, kind) for cell, kind in zip(cells, classes, strict=False) if kind != "text"]
        alike = [_class(cell) == kind for cell, kind in telling if cell]
        if len(cells) >= len(classes) and all(alike) and (alike or (headed and any(cells))):
            return start or number
        # With no second column to tell by, "about 12" may be a count and not a name or a unit.
        lone = len(telling) == 1 and DAMAGED.fullmatch(telling[0][0])
        damaged = any(alike) or not any(cells) or (lone and (headed or len(classes) == 1 or "#" in lone[0]))
        start = (start or number) if damaged else None
        headed = len(cells) >= len(classes)
    raise ValueError("it has no rows of numbers")


def _headings(above: Sequence[str], separator: str, width: int) -> list[list[str]]:
    """The full rows just above the data: groups, names, units. Without any, the last comment."""
    rows = [cells for _, cells in numbered_rows(above, separator)]
    rows = rows or [
        cells for _, cells in numbered_rows([line.lstrip("# ") for line in above[-1:]], separator)
    ]
    fitting = itertools.takewhile(
        lambda cells: len(cells) == width or (len(cells) > width and separator != " "), reversed(rows)
    )
    headings = list(fitting)[::-1]
    # A spreadsheet pads a title with separators.
    return [] if width > 2 and not any(any(cells[1:]) for cells in headings) else headings


def _refusal(number: int, lines: Sequence[str], fault: str) -> PmdlError:
    line = shown(lines[number - 1].strip()[:60])
    return PmdlError(f"line {number} ('{line}') {fault}; mend it, or start it with # to skip it")
