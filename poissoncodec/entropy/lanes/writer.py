"""Writes a piece's streams.

Each symbol adds to the low end of its lane's range. Between one word and the next, those additions stay
within the range, and so below 2^64. So a lane need only keep their running sum modulo 2^64, and note it in
a slot for each word. `flush` takes the differences, and does all of the carrying.
"""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import int64, uint32, uint64
from poissoncodec.entropy.lanes.raw import write_extras
from poissoncodec.entropy.lanes.state import LOW_WORD, ONE, SHIFT, WORD
from poissoncodec.entropy.laws.keys import bit_length
from poissoncodec.entropy.laws.splits import each

State = tuple[uint64, uint64, uint64]  # a lane's range, point and place, in registers
_LEAD = uint64(2)  # A lane's slots follow two zeros, as the sums before its first word.


@inline
def _take(lanes: Record, lane: uint64) -> State:
    return lanes.range[lane], lanes.point[lane], lanes.at[lane]


@inline
def _put(lanes: Record, lane: uint64, state: State) -> None:
    lanes.range[lane], lanes.point[lane], lanes.at[lane] = state


@inline
def _push(state: State, slots: np.ndarray, bounds: np.ndarray, entry: uint32, least: uint64) -> State:
    """Narrow the range to a symbol's share. There is no branch, since a word falls due at random."""
    (scale, point, at), low = state, uint64(bounds[entry])
    span, point = scale * (uint64(bounds[uint64(entry) + ONE]) - low), np.add(point, scale * low)
    slots[at], due = point, span < least
    return span << WORD - SHIFT if due else span >> SHIFT, point, at + uint64(due)


@step
def _write(lanes: Record, slots: np.ndarray, bounds: np.ndarray, entries: np.ndarray) -> None:
    """Write symbols, each of which has the share from `bounds[entry]` to `bounds[entry + 1]`."""
    count, size = uint64(lanes.count), uint64(len(entries))
    # The least range is 2^32. Written as a constant, it costs four more instructions a symbol.
    least = uint64(lanes.writing) << WORD
    for first in range(0, lanes.count, 2):  # Two lanes fit the registers, and hide each other's latency.
        one, i = uint64(lanes.turn + first) & count - ONE, uint64(first)
        other, pairs_end = one + ONE & count - ONE, size if count > ONE else uint64(0)
        this, that = _take(lanes, one), _take(lanes, other)
        while i + ONE < pairs_end:
            this = _push(this, slots, bounds, entries[i], least)
            that, i = _push(that, slots, bounds, entries[i + ONE], least), i + count
        while i < size:
            this, i = _push(this, slots, bounds, entries[i], least), i + count
        _put(lanes, other, that)
        _put(lanes, one, this)
    lanes.turn += len(entries)


@step
def write_symbols(lanes: Record, slots: np.ndarray, raw: np.ndarray, tables: Record, splits: Record) -> None:
    """Write each split's symbol, whose table is found, and its raw bits."""
    for i in each(splits):
        splits.table[i] += splits.symbol[i]
    _write(lanes, slots, tables.cumulative[:], splits.table[: splits.count])
    if splits.binned:
        write_extras(lanes, raw, splits)


@inline
def write_groups(lanes: Record, slots: np.ndarray, tables: Record, grouping: int, pairs: np.ndarray) -> None:
    """Write groups, each of which is given as the `pair` of its bytes of n and k."""
    _write(lanes, slots, tables.bounds[grouping - 1], pairs)


@inline
def begin_streams(lanes: Record, slots: np.ndarray, raw: np.ndarray, count: int) -> None:
    """Start `count` lanes, which share the slots, and the raw bits."""
    lanes.count, lanes.raw_in_lanes, lanes.turn, lanes.writing, lanes.broken = count, False, 0, True, False
    lanes.raw_at = raw[0] = 0
    for lane in range(count):
        lanes.range[lane], lanes.point[lane] = ~uint64(0) >> SHIFT, 0
        first = lane * (len(slots) // count)
        slots[first] = slots[first + 1] = 0
        lanes.at[lane] = lanes.limit[lane] = uint64(first) + _LEAD


@step
def flush(lanes: Record, slots: np.ndarray, raw: np.ndarray, out: np.ndarray) -> int:
    """Put the lanes, as big-endian bytes, and then the raw bits end to end in `out`. Returns their size.

    A lane ends with the fewest bytes that, followed by zeros, name a point in its range.
    """
    done = 0
    for lane in range(lanes.count):
        sums, last = slots[lanes.limit[lane] - _LEAD :], int64(lanes.at[lane] - lanes.limit[lane])
        spare = (bit_length(int64(lanes.range[lane] >> WORD - SHIFT)) - 1) // 8
        added = np.subtract(lanes.point[lane], sums[last + 1])
        carry = uint64((1 << 8 * spare) - 1) + uint64((added & LOW_WORD) != 0)
        for i in range(last, -1, -1):
            earlier, byte = np.subtract(sums[uint64(i + 1)], sums[uint64(i)]), uint64(done + 4 * i)
            carry, added = carry + (added >> WORD) + (earlier & LOW_WORD), earlier
            for j in range(4):
                out[byte + uint64(j)] = (carry >> uint64(24 - 8 * j)) & uint64(255)
            carry >>= WORD
        lanes.sizes[lane] = 4 * (last + 1) - spare
        done += lanes.sizes[lane]
    source, target, size = raw.view(np.uint8), out[done:], (int64(lanes.raw_at) + 7) // 8
    for i in range(size):
        target[i] = source[i]
    return done + size
