"""An array that a reader has found in a file."""

import bisect
import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from poissoncodec.base.geometry import Shape
from poissoncodec.errors import PmdlError
from poissoncodec.packs import forms
from poissoncodec.packs.manifest import BYTE_OFFSET, PLAIN

# The rows of a table are read about this many bytes at a time.
TABLE_BYTES = 1 << 24


class ChangedError(PmdlError):
    """An input is no longer what it was."""

    def __init__(self, name: object) -> None:
        super().__init__(f"{name} changed while it was being packed; pack it again when it is at rest")


def read_exactly(file: IO[bytes], at: int, size: int) -> np.ndarray:
    data = np.empty(size, np.uint8)
    file.seek(at)
    if file.readinto(data) != size:  # type: ignore[attr-defined]
        raise ChangedError(file.name)
    return data


class Column(NamedTuple):
    """Of each `row` bytes, the `width` that begin at `start`."""

    row: int
    start: int
    width: int


@dataclass(frozen=True)
class Found:
    """The array's bytes are those of `extents`, each an offset and a size, or one column of them."""

    label: str
    shape: Shape
    dtype: np.dtype
    extents: tuple[tuple[int, int], ...]
    form: str = PLAIN
    column: Column | None = None

    @classmethod
    def at(cls, offset: int, label: str, shape: Iterable[int], dtype: np.dtype, form: str = PLAIN) -> "Found":
        """An array that lies in one piece."""
        sides = tuple(map(int, shape))
        return cls(label, sides, dtype, ((int(offset), math.prod(sides) * dtype.itemsize),), form)

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def _starts(self) -> list[int]:
        return list(itertools.accumulate((size for _, size in self.extents), initial=0))

    @property
    def size(self) -> int:
        return self._starts[-1] // self.column.row * self.column.width if self.column else self._starts[-1]

    def read_bytes(self, file: IO[bytes], start: int, stop: int) -> np.ndarray:
        pieces = []
        while start < stop:
            pieces.append(self._piece(file, start, stop)[: stop - start])
            start += pieces[-1].size
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _piece(self, file: IO[bytes], start: int, stop: int) -> np.ndarray:
        """As many of the array's bytes from `start` on as one read gives."""
        if not self.column:
            number = bisect.bisect_right(self._starts, start) - 1
            at = self.extents[number][0] + start - self._starts[number]
            return read_exactly(file, at, min(stop, self._starts[number + 1]) - start)
        row, offset, width = self.column
        first, skipped = divmod(start, width)
        rows = min(-(-stop // width) - first, TABLE_BYTES // row + 1)
        table = read_exactly(file, self.extents[0][0] + first * row, rows * row).reshape(rows, row)
        return table[:, offset : offset + width].flatten()[skipped:]

    def read_cells(self, file: IO[bytes], first: int, count: int) -> np.ndarray | None:
        """Cells in C order, or None if the bytes are not in their form. Byte offset is decoded whole."""
        if self.form != BYTE_OFFSET:
            width = self.dtype.itemsize
            data = self.read_bytes(file, first * width, (first + count) * width)
            return forms.to_cells(data, self.form, self.dtype, count)
        cells = forms.to_cells(self.read_bytes(file, 0, self.size), self.form, self.dtype, self.cells)
        return None if cells is None else cells[first : first + count]
