"""Reads a piece's streams, which lie end to end in `words`."""

import numpy as np

from poissoncodec.base.jit import Record, inline, kernel, step
from poissoncodec.base.scalars import float64, int64, uint32, uint64
from poissoncodec.entropy.lanes.raw import read_extras
from poissoncodec.entropy.lanes.state import (
    LOW_WORD,
    MOST_LANES,
    ONE,
    SHIFT,
    TOP,
    WORD,
)
from poissoncodec.entropy.laws.groups import first_row
from poissoncodec.entropy.laws.keys import FIRST_GROUP
from poissoncodec.entropy.laws.splits import BATCH, each
from poissoncodec.entropy.laws.symbols import frame, frame_unbinned, unbinned
from poissoncodec.entropy.laws.tables import LOOKUP_BITS, PRECISION

# The reader checks its places after each batch, in which a split takes at most 24 + 62 bits. So `words` needs
# this many beyond the piece's own.
SPARE_WORDS = 3 * BATCH + 3 * MOST_LANES + 16
_BUCKET_SHIFT = uint64(PRECISION - LOOKUP_BITS)


@inline
def _keep(lanes: Record, lane: uint64, span: uint64, point: uint64) -> None:
    """Keep a lane's state, and divide for its next symbol while the other lanes work.

    Both sides are exact as floats, and many processors divide those far faster than integers.
    """
    scale = span >> SHIFT
    bucket = int64(float64(int64(point >> _BUCKET_SHIFT)) / float64(int64(scale)))
    lanes.range[lane], lanes.point[lane] = scale, point
    lanes.bucket[lane] = bucket & (1 << LOOKUP_BITS) - 1  # Only a damaged lane's is out of range.


@inline
def _narrow(lanes: Record, lane: uint64, words: np.ndarray, low: uint64, high: uint64) -> None:
    """Narrow the range to a part of it, and take in a word if one is due."""
    span, point, at = high - low, lanes.point[lane] - low, lanes.at[lane]
    due, longer = span <= LOW_WORD, point << WORD | uint64(words[at])
    lanes.at[lane] = at + uint64(due)
    _keep(lanes, lane, span << WORD if due else span, longer if due else point)


@inline
def _pop(lanes: Record, lane: uint64, words: np.ndarray, tables: Record, start: uint64) -> uint64:
    scale, point, cumulative = lanes.range[lane], lanes.point[lane], tables.cumulative
    symbol = uint64(tables.lookup[uint64(4) * start + lanes.bucket[lane]])
    low, high = scale * uint64(cumulative[start + symbol]), scale * uint64(cumulative[start + symbol + ONE])
    while point >= high:
        if cumulative[start + symbol + ONE] > TOP:  # Only a damaged lane points past the last symbol.
            break
        symbol += ONE
        low, high = high, scale * uint64(cumulative[start + symbol + ONE])
    _narrow(lanes, lane, words, low, high)
    return symbol


@step
def pop_bits(lanes: Record, lane: uint64, words: np.ndarray, width: int) -> int:
    """Raw bits from a lane, highest first."""
    value = 0
    while width:
        part, scale = min(width, PRECISION), lanes.range[lane]
        width, unused = width - part, uint64(PRECISION - part)
        bits = (lanes.point[lane] // scale & TOP) >> unused
        _narrow(lanes, lane, words, scale * (bits << unused), scale * (bits + ONE << unused))
        value = value << part | int64(bits)
    return value


@inline
def check(lanes: Record) -> None:
    """Stop the streams from running past their ends."""
    for lane in range(lanes.count):
        lanes.broken |= lanes.at[lane] > lanes.limit[lane]
        lanes.at[lane] = min(lanes.at[lane], lanes.limit[lane])
    lanes.broken |= lanes.raw_at > lanes.raw_end
    lanes.raw_at = min(lanes.raw_at, lanes.raw_end)


@step
def read_symbols(lanes: Record, words: np.ndarray, tables: Record, splits: Record) -> None:
    """Read a symbol and its raw bits for each split, whose table is found."""
    turn, last = uint64(lanes.turn - splits.first & MOST_LANES - 1), uint64(lanes.count - 1)
    if splits.binned and lanes.raw_in_lanes:
        for i in each(splits):
            lane = turn + uint64(i) & last
            splits.symbol[i] = _pop(lanes, lane, words, tables, uint64(splits.table[i]))
            if unbinned(splits, i):
                frame(splits, i)
            splits.extra[i] = pop_bits(lanes, lane, words, int64(splits.width[i])) if splits.width[i] else 0
    else:
        for i in each(splits):
            splits.symbol[i] = _pop(lanes, turn + uint64(i) & last, words, tables, uint64(splits.table[i]))
        if splits.binned:
            frame_unbinned(splits)
            read_extras(lanes, words, splits)
    lanes.turn += splits.count - splits.first
    check(lanes)


@step
def read_groups(
    lanes: Record, words: np.ndarray, tables: Record, grouping: int, groups: np.ndarray, index: np.ndarray
) -> None:
    """Read the bytes of k in groups[1], for the bytes of n in groups[0] that `index` names."""
    turn, last = uint64(lanes.turn), uint64(lanes.count - 1)
    first, counts, outcomes = first_row(grouping), groups[0], groups[1]
    for i in range(len(index)):
        place = index[i]
        row = first + counts[place]
        start = uint64(tables.start[uint64(FIRST_GROUP) + row])
        symbol = _pop(lanes, turn + uint64(i) & last, words, tables, start)
        outcomes[place] = tables.outcome[row, symbol]
    lanes.turn += len(index)
    check(lanes)


@kernel
def open_streams(
    all_lanes: np.ndarray, words: np.ndarray, data: np.ndarray, count: int, raw_in_lanes: bool
) -> None:
    """Start on `count` lanes, whose sizes are set, and on the raw bits after them. They fill `data`."""
    lanes, done, at = all_lanes[0], 0, 0
    lanes.count, lanes.raw_in_lanes, lanes.turn, lanes.writing, lanes.broken = count, raw_in_lanes, 0, 0, 0
    for lane in range(count):
        size = lanes.sizes[lane]
        source, target = data[done:], words[at:]
        for i in range(size // 4):
            high = uint32(source[4 * i]) << 24 | uint32(source[4 * i + 1]) << 16
            target[i] = high | uint32(source[4 * i + 2]) << 8 | uint32(source[4 * i + 3])
        target[size // 4] = target[size // 4 + 1] = target[size // 4 + 2] = 0
        for i in range(size & -4, size):
            target[i // 4] |= uint32(source[i]) << (24 - 8 * (i % 4))
        _keep(lanes, uint64(lane), ~uint64(0), uint64(target[0]) << WORD | uint64(target[1]))
        lanes.at[lane], lanes.limit[lane] = at + 2, at + (size + 3) // 4 + 1
        done, at = done + size, at + size // 4 + 3
    source, raw = data[done:], words[at:].view(np.uint8)
    for i in range(len(source)):
        raw[i] = source[i]
    lanes.raw_at, lanes.raw_end = 32 * at, 32 * at + 8 * len(source)
