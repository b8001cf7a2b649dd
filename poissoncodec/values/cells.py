"""Turns a tile's stored values into counts and a mask, and back."""

from typing import NamedTuple

import numpy as np
import xxhash

from poissoncodec.base.geometry import Shape
from poissoncodec.errors import PmdlError
from poissoncodec.models.protocol import Sparse
from poissoncodec.values import dtypes
from poissoncodec.values.mask import Mask
from poissoncodec.values.runs import Runs, find_runs

# Far more than any detector uses. It bounds the header, and lets a cell's mark be named in a byte.
MAX_MARKS = 64
CHECKSUM_BYTES = 4
_UINT16_MAX = 0xFFFF


class ChangedError(PmdlError):
    def __init__(self) -> None:
        super().__init__(
            "the input changed while it was being encoded; wait until it is complete, or encode a copy"
        )


class Values(NamedTuple):
    """How an array's values become counts. `peak` is its largest count, before dividing.

    A tile that does not agree with these findings has changed since the survey, and is refused.
    """

    dtype: np.dtype
    marks: frozenset[int]
    divisor: int
    peak: int

    def separate(self, block: np.ndarray, own: bool = False) -> tuple[np.ndarray, Mask | None]:
        """A C-contiguous block's counts as the models take them, and its mask. An `own` one is used up."""
        bits, mask = dtypes.patterns(block), None
        if self.marks and len((runs := self._marked(bits)).start):
            mask = self._mask(runs, block.shape)
            bits = bits if own else bits.copy()
            runs.paint(bits, np.zeros_like(runs.pattern))
        return self._counts(bits).reshape(block.shape), mask

    def separate_runs(self, runs: Runs, shape: Shape) -> tuple[Sparse, Mask | None]:
        """The same for a sparse tile."""
        mask = None
        if (
            self.marks
            and (marked := np.isin(runs.pattern, np.array(list(self.marks), runs.pattern.dtype))).any()
        ):
            mask, runs = Mask(shape, *runs.where(marked)), runs.where(~marked)
        index, bits = runs.cells()
        return Sparse(shape, index, self._counts(bits)), mask

    @property
    def _highest(self) -> int:
        return dtypes.pattern(self.peak, self.dtype) if self.dtype.kind == "f" else self.peak

    def _marked(self, bits: np.ndarray) -> Runs:
        if min(self.marks) > self._highest:
            return find_runs(bits, min(self.marks))[0]
        marks, codes = np.array([0, *self.marks], bits.dtype), np.zeros(len(bits), np.uint8)
        for code in range(1, len(marks)):
            codes[bits == marks[code]] = code
        runs = find_runs(codes, 1)[0]
        return runs._replace(pattern=marks[runs.pattern])

    def _mask(self, runs: Runs, shape: Shape) -> Mask:
        mask = Mask(shape, *runs)
        if not self.marks.issuperset(mask.distinct):
            raise ChangedError
        return mask

    def _counts(self, bits: np.ndarray) -> np.ndarray:
        """Patterns without marks, as uint8, uint16, uint32 or int64."""
        if int(bits.max(initial=0)) > self._highest:
            raise ChangedError
        stored, most = dtypes.numbers(bits, self.dtype), self.peak // self.divisor
        counts = stored.astype(np.int64) if self.dtype.kind == "f" else stored
        if self.divisor > 1:
            counts = counts // self.divisor
        if counts is not stored and not np.array_equal(counts * self.divisor, stored):
            raise ChangedError
        if counts.dtype == np.uint8:
            return counts
        if most <= _UINT16_MAX:
            return counts.astype(np.uint16, copy=False)
        return counts.view(np.int64) if counts.itemsize == 8 else counts.astype(np.uint32, copy=False)


def restore(counts: np.ndarray | None, mask: Mask | None, divisor: int, out: np.ndarray) -> None:
    """Fill a tile of zeros with its stored values. `counts` is None when they are all zero."""
    bits = out.view(dtypes.unsigned(out.dtype))
    target = out if out.dtype.kind == "f" else bits
    if counts is not None and divisor == 1 and target is bits:
        np.copyto(target, counts, casting="unsafe")
    elif counts is not None:
        with np.errstate(over="ignore"):  # Only a damaged file overflows, and its checksum will say so.
            np.multiply(counts, divisor, out=target, dtype=np.int64, casting="unsafe")
    if mask:
        mask.runs.paint(bits)


def stored_values(cells: Sparse, divisor: int, dtype: np.dtype) -> np.ndarray:
    values = np.empty(len(cells.counts), dtype)
    restore(cells.counts, None, divisor, values)
    return values


def checksum(block: np.ndarray) -> bytes:
    """The low 32 bits of XXH3-64 over a C-contiguous tile's stored bytes."""
    return xxhash.xxh3_64_intdigest(block.data).to_bytes(8, "little")[:CHECKSUM_BYTES]


def listed_checksum(index: np.ndarray, values: np.ndarray, mask: Mask | None) -> bytes:
    """The same over a list of a tile's counts and its mask's runs, which spares a pass over the zeros."""
    parts = [index.astype("<u4", copy=False), values]
    if mask:
        parts += [
            mask.start.astype("<u4"),
            mask.length.astype("<u4"),
            mask.mark.astype(dtypes.unsigned(values.dtype)),
        ]
    return checksum(np.concatenate([part.view(np.uint8) for part in parts]))
