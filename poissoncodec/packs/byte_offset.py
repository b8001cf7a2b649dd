"""CBF's byte offset: each cell less the one before, in one byte, or in two or four after an escape."""

import numpy as np

from poissoncodec.base.jit import inline, kernel
from poissoncodec.base.scalars import int32, int64, uint8, uint64

ESCAPE = 0x80
# The most bytes that a cell takes.
LONGEST = 7
# Nearly all runs of this many cells have no escape, and go through a loop without branches.
BLOCK = 128


def decode(data: np.ndarray, cells: int) -> np.ndarray | None:
    """The int32 cells of these bytes, or None unless `encode` gives exactly these bytes back."""
    out = np.empty(cells, np.int32)
    return out if _decode(data, out) else None


def encode(cells: np.ndarray, previous: int) -> np.ndarray:
    """The bytes of int32 cells that follow a cell whose value is `previous`."""
    out = np.empty(LONGEST * cells.size, np.uint8)  # Pages that stay untouched cost nothing.
    return out[: _encode(cells, previous, out)]


@inline
def _signed(data: np.ndarray, at: int, width: int) -> int:
    """The little-endian number of `width` bytes."""
    number = int64(0)
    for place in range(width):
        number |= int64(data[at + place]) << 8 * place
    sign = int64(1) << 8 * width - 1
    return (number ^ sign) - sign


@kernel
def _decode(data: np.ndarray, out: np.ndarray) -> bool:
    at, value = 0, int64(0)
    for first in range(0, out.size, BLOCK):
        count = min(BLOCK, out.size - first)
        if at + count > data.size:
            return False
        escaped = False
        for step in range(count):  # An unsigned index spares the test for a negative one.
            escaped |= data[uint64(at + step)] == ESCAPE
        if not escaped:
            for step in range(count):
                value += int64(np.int8(data[uint64(at + step)]))
                out[uint64(first + step)] = value
            at += count
            continue
        for cell in range(first, first + count):
            width, shorter = 1, -1  # `shorter` is the largest size of a difference that fewer bytes hold.
            while True:
                if width > 4 or at + width > data.size:
                    return False
                difference, largest = _signed(data, at, width), (1 << 8 * width - 1) - 1
                at += width
                if difference >= -largest:
                    break
                width, shorter = 2 * width, largest
            if abs(difference) <= shorter:
                return False
            value += difference
            out[cell] = value
    return at == data.size


@inline
def _put(out: np.ndarray, at: int, number: int, width: int) -> int:
    for place in range(width):
        out[at + place] = uint8(number >> 8 * place)
    return at + width


@kernel
def _encode(cells: np.ndarray, previous: int, out: np.ndarray) -> int:
    at = 0
    for first in range(0, cells.size, BLOCK):
        count = min(BLOCK, cells.size - first)
        if first:
            wide = False
            for step in range(count):
                small = int32(cells[uint64(first + step)] - cells[uint64(first + step - 1)])
                out[uint64(at + step)] = uint8(small)
                wide |= (small < -0x7F) | (small > 0x7F)
            if not wide:
                at += count
                continue
            previous = int64(cells[first - 1])
        for cell in range(first, first + count):
            difference, width = int64(int32(cells[cell] - previous)), 1
            previous = int64(cells[cell])
            while width < 4 and abs(difference) >> 8 * width - 1:
                at = _put(out, at, 1 << 8 * width - 1, width)
                width *= 2
            at = _put(out, at, difference, width)
    return at
