"""Whole numbers in raw bits of the first lane. One call writes or reads, so a layout is spelled out once."""

import numpy as np

from poissoncodec.base.jit import Record, step
from poissoncodec.base.scalars import int64, uint64
from poissoncodec.entropy.lane_reader import check, read_raw
from poissoncodec.entropy.lane_writer import write_raw


@step
def exchange(lanes: Record, words: np.ndarray, value: int, width: int) -> int:
    """Write `value` in `width` bits, or read it. Returns it."""
    lanes.raw_bits += width
    if lanes.writing:
        write_raw(lanes, words, value, width)
        return value
    value = read_raw(lanes, words, uint64(0), width)
    check(lanes, int64(1))
    return value


@step
def number(lanes: Record, words: np.ndarray, value: int, order: int) -> int:
    """`exchange` for a number below 2^61, in the exponential Golomb code of the given order."""
    value += 1 << order
    width, one = order, int64(1)
    while width < 61 and exchange(lanes, words, int64(value >> width > 1), one):
        width += 1
    return (1 << width) + exchange(lanes, words, value & ((1 << width) - 1), width) - (1 << order)


@step
def signed(lanes: Record, words: np.ndarray, value: int, order: int) -> int:
    """`number` for 0, -1, 1, -2, 2 ..."""
    folded = number(lanes, words, (value << 1) ^ (value >> 63), order)
    return (folded >> 1) ^ -(folded & 1)
