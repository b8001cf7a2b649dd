"""Turns a tile's stored values into counts and a mask, and back."""

from typing import NamedTuple

import numpy as np
import xxhash

from poissoncodec.values import dtypes
from poissoncodec.values.mask import Mask

# Far more than any detector uses. It bounds the header, and lets a cell's mark be named in a byte.
MAX_MARKS = 64
CHECKSUM_BYTES = 4
_UINT16_MAX = 0xFFFF


class Values(NamedTuple):
    """How an array's values become counts. `peak` is its largest count, before dividing."""

    dtype: np.dtype
    marks: frozenset[int]
    divisor: int
    peak: int

    def separate(self, block: np.ndarray) -> tuple[np.ndarray, Mask | None]:
        """A C-contiguous block's counts as the models take them, and its mask if it has marks."""
        bits = dtypes.patterns(block)
        counts, mask = dtypes.numbers(bits, self.dtype), None
        narrow = self.peak <= _UINT16_MAX
        if self.marks:
            marked = self._marked(bits)
            if mask := Mask.find(bits, marked, block.shape):
                with np.errstate(invalid="ignore"):  # Whatever the marks become is overwritten.
                    counts = counts.astype(np.uint16 if narrow else counts.dtype)
                counts[marked] = 0
                mask.live = np.logical_not(marked, out=marked).reshape(block.shape)
        if self.divisor > 1:
            counts = (counts.astype(np.int64) if counts.dtype.kind == "f" else counts) // self.divisor
        if narrow or counts.max() <= _UINT16_MAX:
            counts = counts if counts.dtype == np.uint8 else counts.astype(np.uint16, copy=False)
        elif counts.dtype == np.uint64:
            counts = counts.view(np.int64)
        else:
            counts = counts.astype(np.int64, copy=False)
        return counts.reshape(block.shape), mask

    def _marked(self, bits: np.ndarray) -> np.ndarray:
        lowest = min(self.marks)
        if lowest > (dtypes.pattern(self.peak, self.dtype) if self.dtype.kind == "f" else self.peak):
            return bits >= lowest
        return np.isin(bits, np.array(list(self.marks), bits.dtype))


def restore(counts: np.ndarray | None, mask: Mask | None, divisor: int, out: np.ndarray) -> None:
    """Fill a tile of zeros with its stored values. `counts` is None when they are all zero."""
    bits = out.view(dtypes.unsigned(out.dtype))
    target = out if out.dtype.kind == "f" else bits
    if counts is not None:
        with np.errstate(over="ignore"):  # Only a damaged file overflows, and its checksum will say so.
            if divisor > 1:
                np.multiply(counts, divisor, out=target, dtype=np.int64, casting="unsafe")
            else:
                np.copyto(target, counts, casting="unsafe")
    if mask:
        mask.paint(bits)


def checksum(block: np.ndarray) -> bytes:
    """The low 32 bits of XXH3-64 over a C-contiguous tile's stored bytes."""
    return xxhash.xxh3_64_intdigest(block.data).to_bytes(8, "little")[:CHECKSUM_BYTES]
