"""Whole numbers in raw bits. One call writes or reads, so a layout is spelled out once."""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import bool_, int64, uint64
from poissoncodec.entropy.lanes.raw import read_bits, unfinished_word, write_bits
from poissoncodec.entropy.lanes.reader import check, pop_bits


@step
def exchange(lanes: Record, words: np.ndarray, value: int, width: int) -> int:
    """Write `value` in `width` bits, or read it. Returns it."""
    at = lanes.raw_at
    lanes.number_bits += width
    if lanes.raw_in_lanes:
        value = pop_bits(lanes, uint64(0), words, width)
    elif lanes.writing:
        pending = uint64(words[unfinished_word(lanes)])
        lanes.raw_at += uint64(width)
        words[unfinished_word(lanes)] = write_bits(
            words, at, pending, uint64(value), uint64(width), bool_(True)
        )
        return value
    else:
        value = int64(read_bits(words, at, uint64(width), bool_(True)))
        lanes.raw_at += uint64(width)
    check(lanes)
    return value


@step
def number(lanes: Record, words: np.ndarray, value: int, order: int) -> int:
    """`exchange` for a number below 2^61, in the exponential Golomb code of the given order."""
    value += 1 << order
    width, one = order, int64(1)
    while width < 61 and exchange(lanes, words, int64(value >> width > 1), one):
        width += 1
    return (1 << width) + exchange(lanes, words, value & ((1 << width) - 1), width) - (1 << order)


@inline
def signed(lanes: Record, words: np.ndarray, value: int, order: int) -> int:
    """`number` for 0, -1, 1, -2, 2 ..."""
    folded = number(lanes, words, (value << 1) ^ (value >> 63), order)
    return (folded >> 1) ^ -(folded & 1)
