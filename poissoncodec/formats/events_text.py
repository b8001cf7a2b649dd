"""The columns of an event list in text, of any length. Unlike counts, its numbers may have fractions."""

import itertools
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from decimal import InvalidOperation
from pathlib import Path

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.formats import text
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.table import MISSING, SAMPLE_ROWS, TOTAL, Row, Table, numbered_rows, parse

BATCH_ROWS = 1 << 14


class _Column:
    """Reads a column's cells in batches. Whether 1.234 is a fraction is settled by the rest of them."""

    def __init__(self, number: int, name: str, separator: str, stack: ExitStack) -> None:
        self.number, self._name, self._separator = number, name, separator
        self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._decimal: set[str] = set()  # The marks that some cell shows to be decimal.
        self._doubts: dict[str, tuple[int, str]] = {}  # By mark, the first cell that could mean two numbers.
        self._bare = False  # Whether some number has no mark.

    def add(self, rows: list[Row]) -> None:
        cells = [row[self.number] for _, row in rows]
        values = None
        if "." in self._decimal or not any("." in cell for cell in cells):
            with suppress(ValueError):
                values = np.array(list(map(float, cells)))
                self._bare = True
        if values is None:
            values = np.array([self._value(line, cell) for (line, _), cell in zip(rows, cells, strict=True)])
        self._file.write(values.data)

    def _value(self, line: int, cell: str) -> float:
        if MISSING.fullmatch(cell):
            return np.nan
        marks = re.findall("[.,]", cell)
        if text.TWO_WAYS.fullmatch(cell):
            self._doubts.setdefault(marks[0], (line, cell))
        elif marks and marks.count(marks[-1]) == 1:
            self._decimal.add(marks[-1])
        self._bare |= not marks
        try:
            return float(text.number_in(cell))
        except (InvalidOperation, ValueError):
            raise self._refusal(line, cell, "is not a number; start the line with # to skip it") from None

    def _refusal(self, line: int, cell: str, fault: str) -> PmdlError:
        return PmdlError(f"line {line}, column {shown(self._name)}: '{shown(cell[:40])}' {fault}")

    def finish(self) -> np.ndarray:
        # Where commas separate fields, a point is decimal. So it is if every number has three decimals.
        if not self._decimal and (self._separator == "," or not (self._bare or self._separator == ";")):
            self._decimal.add(".")
        for mark, (line, cell) in self._doubts.items():
            if mark not in self._decimal:
                raise self._refusal(line, cell, "could be a fraction or thousands; write it without grouping")
        self._file.flush()
        return np.memmap(self._file, float, "r")


def entries(path: Path, stack: ExitStack, wanted: Sequence[str]) -> list[Entry]:
    """An entry for each column. Only those that could be `wanted` are read, into temporary files."""
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    file = stack.enter_context(path.open(encoding=encoding, errors="replace"))
    head = list(itertools.islice(file, SAMPLE_ROWS))
    table = parse("".join(head))
    if not any(table.names) and [c[0] for c in table.columns] == list(map(str, range(len(table.columns)))):
        raise PmdlError(
            f"line {table.lines[0]} could be a header of numbers, such as pandas writes; "
            "start it with # if it is, or put a line of names above it if it is data"
        )
    found, columns = [], []
    metadata = {"text": {"preamble": table.preamble}}
    for number, names in enumerate(table.names):
        bare = [re.split(r"[(\[/]", name)[0].strip() for name in names]  # Without the unit.
        aliases = [*names, *bare, " ".join(names), str(number + 1)]
        name = next((name for name in bare[-2:] if name), aliases[-1])
        found.append(Entry(name, metadata=lambda: metadata, aliases=aliases))
        if {alias.casefold() for alias in aliases} & {column.casefold() for column in wanted}:
            columns.append(_Column(number, name, table.separator, stack))
    left_out: list[Entry] = []
    rows = _rows(itertools.chain(head, file), table, left_out)
    while columns and (batch := list(itertools.islice(rows, BATCH_ROWS))):
        for column in columns:
            column.add(batch)
    for column in columns:
        found[column.number] = replace(found[column.number], array=column.finish())
    return found + left_out


def _rows(lines: Iterable[str], table: Table, left_out: list[Entry]) -> Iterator[Row]:
    """The rows of data, all as wide as the table, less a last row of totals."""
    width = len(table.columns)
    rows = itertools.chain(numbered_rows(lines, table.separator, table.lines[0]), [(0, [])])
    for (line, cells), (following, _) in itertools.pairwise(rows):
        if len(cells) != width:
            if any(cells[width:]) or (len(cells) < width and table.separator == " "):
                raise PmdlError(f"line {line} has {len(cells)} fields, but the table has {width}")
            cells = (cells + [""] * width)[:width]
        if not following and width > 1 and any(map(TOTAL.fullmatch, cells)):
            left_out.append(Entry(f"the totals on line {line}"))
        else:
            yield line, cells
