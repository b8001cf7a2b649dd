"""Writes a piece's streams. A lane's words go to 64-bit `slots`, in which carries wait until the flush."""

import numpy as np

from poissoncodec.base.jit import Record, kernel, step
from poissoncodec.base.scalars import int64, uint32, uint64
from poissoncodec.entropy.lanes.raw import write_extras
from poissoncodec.entropy.lanes.state import LOW_WORD, ONE, SHIFT, WORD
from poissoncodec.entropy.laws.keys import bit_length


@step
def write_symbols(lanes: Record, slots: np.ndarray, raw: np.ndarray, tables: Record, splits: Record) -> None:
    """Write each split's symbol, whose table is found, and its raw bits."""
    count, size = uint64(lanes.count), uint64(splits.count)
    for first in range(lanes.count):  # One lane at a time keeps its state in registers.
        lane, i = uint64(lanes.turn + first & lanes.count - 1), uint64(first)
        span, point, carries, at = lanes.range[lane], lanes.point[lane], lanes.carries[lane], lanes.at[lane]
        while i < size:
            scale, entry = span >> SHIFT, uint64(uint32(splits.table[i] + splits.symbol[i]))
            low = uint64(tables.cumulative[entry])
            span, moved = scale * (uint64(tables.cumulative[entry + ONE]) - low), np.add(point, scale * low)
            carries, point, i = carries + uint64(moved < point), moved, i + count
            if span <= LOW_WORD:
                slots[at] = carries << WORD | point >> WORD
                span, point, carries, at = span << WORD, point << WORD, uint64(0), at + ONE
        lanes.range[lane], lanes.point[lane], lanes.carries[lane], lanes.at[lane] = span, point, carries, at
    lanes.turn += splits.count
    if splits.binned:
        write_extras(lanes, raw, splits)


@kernel
def begin_streams(all_lanes: np.ndarray, raw: np.ndarray, count: int, room: int) -> None:
    """Start `count` lanes, which share `room` slots, and the raw bits."""
    lanes = all_lanes[0]
    lanes.count, lanes.raw_in_lanes, lanes.turn, lanes.writing, lanes.broken = count, False, 0, True, False
    lanes.raw_at = raw[0] = 0
    for lane in range(count):
        lanes.range[lane], lanes.point[lane], lanes.carries[lane] = ~uint64(0), 0, 0
        lanes.at[lane] = lanes.limit[lane] = lane * (room // count)


@kernel
def flush(all_lanes: np.ndarray, slots: np.ndarray, raw: np.ndarray, out: np.ndarray) -> int:
    """Put the lanes, as big-endian bytes, and then the raw bits end to end in `out`. Returns their size.

    A lane ends with the fewest bytes that, followed by zeros, name a point in its range.
    """
    lanes, done = all_lanes[0], 0
    for lane in range(lanes.count):
        words, last = slots[lanes.limit[lane] :], int64(lanes.at[lane] - lanes.limit[lane])
        spare = (bit_length(int64(lanes.range[lane] >> WORD)) - 1) // 8
        words[last] = lanes.carries[lane] << WORD | lanes.point[lane] >> WORD
        carry = uint64((1 << 8 * spare) - 1) + uint64((lanes.point[lane] & LOW_WORD) != 0)
        for i in range(last, -1, -1):
            carry, byte = carry + words[uint64(i)], uint64(done + 4 * i)
            for j in range(4):
                out[byte + uint64(j)] = (carry >> uint64(24 - 8 * j)) & uint64(255)
            carry >>= WORD
        lanes.sizes[lane] = 4 * (last + 1) - spare
        done += lanes.sizes[lane]
    source, target, size = raw.view(np.uint8), out[done:], (int64(lanes.raw_at) + 7) // 8
    for i in range(size):
        target[i] = source[i]
    return done + size
