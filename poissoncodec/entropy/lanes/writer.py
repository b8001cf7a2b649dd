"""Writes a piece's streams. A lane's words go to 64-bit `slots`, in which carries wait until the flush."""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import int64, uint32, uint64
from poissoncodec.entropy.lanes.raw import write_extras
from poissoncodec.entropy.lanes.state import LOW_WORD, ONE, SHIFT, WORD
from poissoncodec.entropy.laws.keys import bit_length

State = tuple[uint64, uint64, uint64, uint64]  # a lane's range, point, carries and place, in registers


@inline
def _take(lanes: Record, lane: uint64) -> State:
    return lanes.range[lane], lanes.point[lane], lanes.carries[lane], lanes.at[lane]


@inline
def _put(lanes: Record, lane: uint64, state: State) -> None:
    lanes.range[lane], lanes.point[lane], lanes.carries[lane], lanes.at[lane] = state


@inline
def _push(state: State, slots: np.ndarray, low: uint32, frequency: uint32) -> State:
    """Narrow the range to a symbol's share. A word goes out with the carries above it."""
    span, point, carries, at = state
    scale = span >> SHIFT
    span, moved = scale * uint64(frequency), np.add(point, scale * uint64(low))
    carries += uint64(moved < point)
    if span <= LOW_WORD:
        slots[at] = carries << WORD | moved >> WORD
        return span << WORD, moved << WORD, uint64(0), at + ONE
    return span, moved, carries, at


@step
def write_symbols(lanes: Record, slots: np.ndarray, raw: np.ndarray, tables: Record, splits: Record) -> None:
    """Write each split's symbol, whose table is found, and its raw bits."""
    count, size = uint64(lanes.count), uint64(splits.count)
    for first in range(lanes.count):  # One lane at a time keeps its state in registers.
        lane, i = uint64(lanes.turn + first & lanes.count - 1), uint64(first)
        state = _take(lanes, lane)
        while i < size:
            entry = uint64(uint32(splits.table[i] + splits.symbol[i]))
            low = tables.cumulative[entry]
            state, i = _push(state, slots, low, uint32(tables.cumulative[entry + ONE] - low)), i + count
        _put(lanes, lane, state)
    lanes.turn += splits.count
    if splits.binned:
        write_extras(lanes, raw, splits)


@step
def write_groups(lanes: Record, slots: np.ndarray, tables: Record, grouping: int, pairs: np.ndarray) -> None:
    """Write groups, each of which is given as 256 times its byte of n, plus its byte of k."""
    count, size, share = uint64(lanes.count), uint64(len(pairs)), tables.share[grouping - 1]
    for first in range(lanes.count):
        lane, i = uint64(lanes.turn + first & lanes.count - 1), uint64(first)
        state = _take(lanes, lane)
        while i < size:
            state, i = _push(state, slots, share[pairs[i], 0], share[pairs[i], 1]), i + count
        _put(lanes, lane, state)
    lanes.turn += len(pairs)


@inline
def begin_streams(lanes: Record, raw: np.ndarray, count: int, room: int) -> None:
    """Start `count` lanes, which share `room` slots, and the raw bits."""
    lanes.count, lanes.raw_in_lanes, lanes.turn, lanes.writing, lanes.broken = count, False, 0, True, False
    lanes.raw_at = raw[0] = 0
    for lane in range(count):
        lanes.range[lane], lanes.point[lane], lanes.carries[lane] = ~uint64(0), 0, 0
        lanes.at[lane] = lanes.limit[lane] = lane * (room // count)


@step
def flush(lanes: Record, slots: np.ndarray, raw: np.ndarray, out: np.ndarray) -> int:
    """Put the lanes, as big-endian bytes, and then the raw bits end to end in `out`. Returns their size.

    A lane ends with the fewest bytes that, followed by zeros, name a point in its range.
    """
    done = 0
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
