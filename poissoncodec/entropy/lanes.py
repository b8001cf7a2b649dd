"""constriction's range coder (32-bit words, 64-bit state, 24-bit tables), compiled, in interleaved lanes.

Each lane is a stream of its own, so the processor can work on several symbols at once. In `words`,
word i of a lane is at i * lanes + lane while writing. While reading, the lanes lie end to end.
"""

import numpy as np
from numpy import int64, uint32, uint64

from ..jit import Record, inline, records, step
from .laws import BATCH, ESCAPE, bit_length
from .tables import GUESS_BITS, PRECISION

MOST_LANES = 8
# A symbol and its raw bits take at most 24 + 62 bits.
WORDS_A_SPLIT = 3
# A reader checks its place after each batch, so this many words must follow the last lane.
OVERRUN = WORDS_A_SPLIT * BATCH + 8

LANES = records(
    range=(uint64, MOST_LANES),  # The reader keeps it shifted down by PRECISION.
    quantile=(uint64, MOST_LANES),
    # The writer's low end of the range, or the reader's distance from it.
    point=(uint64, MOST_LANES),
    carries=(uint64, MOST_LANES),  # out of the writer's point, since its last word
    at=(uint64, MOST_LANES),
    end=(uint64, MOST_LANES),
    sizes=(int64, MOST_LANES),  # in bytes
    count=int64,  # a power of two
    turn=int64,  # how many splits have been dealt to the lanes
    writing=int64,
    broken=int64,
    raw_bits=int64,  # what `number` and `exchange` have taken
)

WORD, LOW_WORD = uint64(32), uint64(0xFFFFFFFF)
SHIFT, TOP = uint64(PRECISION), uint64((1 << PRECISION) - 1)
Pen = tuple[uint64, uint64, uint64, uint64]  # a lane's range, point, carries and place, while it is written


@inline
def _push(pen: Pen, words: np.ndarray, count: uint64, low: uint64, size: uint64) -> Pen:
    """Narrow the range. A word goes out with the carries above it, and `seal` passes those on."""
    span, point, carries, at = pen
    scale = span >> SHIFT
    span, rise = scale * size, scale * low
    carries += uint64(rise > ~point)
    point = np.add(point, rise)
    if span <= LOW_WORD:
        words[at] = carries << WORD | point >> WORD
        return span << WORD, point << WORD, uint64(0), at + count
    return span, point, carries, at


@inline
def _push_raw(pen: Pen, words: np.ndarray, count: uint64, value: int, width: int) -> Pen:
    while width > PRECISION:
        width -= PRECISION
        pen = _push(pen, words, count, uint64(value >> width) & TOP, uint64(1))
    if width:
        unused = uint64(PRECISION - width)
        pen = _push(pen, words, count, (uint64(value) << unused) & TOP, uint64(1) << unused)
    return pen


@inline
def _push_entry(pen: Pen, words: np.ndarray, count: uint64, tables: Record, entry: uint64) -> Pen:
    low = tables.cumulative[entry]
    return _push(pen, words, count, uint64(low), uint64(uint32(tables.cumulative[entry + uint64(1)] - low)))


@inline
def _take_pen(lanes: Record, lane: int) -> Pen:
    return lanes.range[lane], lanes.point[lane], lanes.carries[lane], lanes.at[lane]


@inline
def _put_pen(lanes: Record, lane: int, pen: Pen) -> None:
    lanes.range[lane], lanes.point[lane], lanes.carries[lane], lanes.at[lane] = pen


@step
def write(lanes: Record, words: np.ndarray, tables: Record, codes: np.ndarray, extras: np.ndarray) -> None:
    """Deal splits to the lanes in turn. A code is an entry of the tables, with the number of the split's
    raw bits above it. Those bits are in `extras`.
    """
    count, size, union = uint64(lanes.count), uint64(len(codes)), uint32(0)
    for each_code in range(len(codes)):
        union = uint32(union | codes[each_code])
    for first in range(lanes.count):  # One lane at a time keeps its state in registers.
        lane, i = (lanes.turn + first) & (lanes.count - 1), uint64(first)
        pen = _take_pen(lanes, lane)
        while i < size and union <= TOP:
            pen, i = _push_entry(pen, words, count, tables, uint64(codes[i])), i + count
        while i < size:
            pen = _push_entry(pen, words, count, tables, uint64(codes[i]) & TOP)
            pen, i = _push_raw(pen, words, count, extras[i], int64(codes[i] >> PRECISION)), i + count
        _put_pen(lanes, lane, pen)
    lanes.turn += len(codes)


@inline
def _look_ahead(lanes: Record, lane: uint64, span: uint64, point: uint64) -> None:
    """Divide now for the lane's next symbol, so that the other lanes' turns hide the wait."""
    scale = span >> SHIFT
    lanes.range[lane], lanes.point[lane] = scale, point
    lanes.quantile[lane] = point // scale & TOP  # Only a damaged lane's is above TOP.


@inline
def _pop(lanes: Record, words: np.ndarray, lane: uint64, low: uint64, size: uint64) -> None:
    """Whether a word is due is computed, since a branch on it would often be mispredicted."""
    span, point = lanes.range[lane] * size, lanes.point[lane] - lanes.range[lane] * low
    at, shift = lanes.at[lane], uint64(span <= LOW_WORD) << uint64(5)
    lanes.at[lane] = at + (shift >> uint64(5))
    _look_ahead(lanes, lane, span << shift, point << shift | (words[at] << shift) >> WORD)


@inline
def _pop_part(lanes: Record, words: np.ndarray, lane: uint64, width: int) -> int:
    unused = uint64(PRECISION - width)
    bits = lanes.quantile[lane] >> unused
    _pop(lanes, words, lane, bits << unused, uint64(1) << unused)
    return int64(bits)


@inline
def _pop_raw(lanes: Record, words: np.ndarray, lane: uint64, width: int) -> int:
    value = 0
    while width > PRECISION:
        width -= PRECISION
        value |= _pop_part(lanes, words, lane, int64(PRECISION)) << width
    return value | _pop_part(lanes, words, lane, width) if width else value


@inline
def _pop_symbol(lanes: Record, words: np.ndarray, tables: Record, lane: uint64, start: uint64) -> uint64:
    quantile, one = lanes.quantile[lane], uint64(1)
    entry = start + uint64(tables.guess[uint64(4) * start + (quantile >> uint64(PRECISION - GUESS_BITS))])
    entry += uint64(tables.cumulative[entry + one] <= quantile)
    low, high = uint64(tables.cumulative[entry]), uint64(tables.cumulative[entry + one])
    while high <= quantile:
        entry += one
        low, high = high, uint64(tables.cumulative[entry + one])
    _pop(lanes, words, lane, low, high - low)
    return entry - start


@step
def read(lanes: Record, words: np.ndarray, tables: Record, splits: Record) -> None:
    """Read a symbol and its raw bits for each split, whose entry is the start of its table."""
    count, last, turn, size = (
        lanes.count,
        uint64(lanes.count - 1),
        uint64(lanes.turn),
        min(splits.count, BATCH),
    )
    if splits.large:
        # A round of the lanes takes its symbols and then its raw bits, so that no step waits on the last.
        for first in range(0, size, count):
            for i in range(uint64(first), uint64(min(first + count, size))):
                start = uint64(splits.entry[i])
                splits.symbol[i] = _pop_symbol(lanes, words, tables, (turn + i) & last, start)
            for i in range(uint64(first), uint64(min(first + count, size))):
                if splits.symbol[i] == ESCAPE:
                    splits.width[i] = bit_length(splits.n[i])
                splits.extra[i] = _pop_raw(lanes, words, (turn + i) & last, splits.width[i])
    else:
        for j in range(size):
            lane, start = (turn + uint64(j)) & last, uint64(splits.entry[j])
            splits.symbol[j] = _pop_symbol(lanes, words, tables, lane, start)
    lanes.turn += size
    for each_lane in range(count):
        _check(lanes, each_lane)


@inline
def _check(lanes: Record, lane: int) -> None:
    if lanes.at[lane] > lanes.end[lane]:
        lanes.broken = True
        lanes.at[lane] = lanes.end[lane]


@step
def exchange(lanes: Record, words: np.ndarray, value: int, width: int) -> int:
    """Write `value` to the first lane in `width` raw bits, or read it from there. Returns it."""
    lanes.raw_bits += width
    if lanes.writing:
        _put_pen(
            lanes, int64(0), _push_raw(_take_pen(lanes, int64(0)), words, uint64(lanes.count), value, width)
        )
        return value
    value = _pop_raw(lanes, words, uint64(0), width)
    _check(lanes, int64(0))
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


@inline
def begin(lanes: Record, count: int, writing: bool) -> None:
    lanes.count, lanes.writing, lanes.turn, lanes.broken = count, writing, 0, False
    for lane in range(count):
        _put_pen(lanes, lane, (~uint64(0), uint64(0), uint64(0), uint64(lane)))


@step
def seal(lanes: Record, words: np.ndarray, out: np.ndarray) -> int:
    """End the lanes, and put them end to end in `out` as big-endian bytes.

    A lane ends with the fewest bytes that, followed by zeros, name a point in its range.
    """
    count, done = lanes.count, 0
    for lane in range(count):
        last = int64(lanes.at[lane]) // count
        spare = (bit_length(int64(lanes.range[lane] >> WORD)) - 1) // 8
        point = lanes.point[lane]
        words[last * count + lane] = lanes.carries[lane] << WORD | point >> WORD
        carry = uint64((1 << 8 * spare) - 1) + uint64((point & LOW_WORD) != 0)
        for i in range(last, -1, -1):
            byte = uint64(done + 4 * i)
            carry += words[uint64(i * count + lane)]
            for j in range(4):
                out[byte + uint64(j)] = (carry >> uint64(24 - 8 * j)) & uint64(255)
            carry >>= WORD
        lanes.sizes[lane] = 4 * (last + 1) - spare
        done += lanes.sizes[lane]
    return done


@step
def unseal(lanes: Record, words: np.ndarray, data: np.ndarray) -> None:
    """Start reading lanes that lie end to end in `data`, as `lanes.sizes` says."""
    done, at = 0, 0
    for lane in range(lanes.count):
        size = lanes.sizes[lane]
        whole, source, target = size // 4, data[done:], words[at:]
        for i in range(whole):
            high = int64(source[4 * i]) << 24 | int64(source[4 * i + 1]) << 16
            target[i] = high | int64(source[4 * i + 2]) << 8 | int64(source[4 * i + 3])
        target[whole] = target[whole + 1] = target[whole + 2] = 0
        for i in range(size % 4):
            target[whole] |= uint64(int64(source[4 * whole + i]) << (24 - 8 * i))
        _look_ahead(lanes, uint64(lane), ~uint64(0), target[0] << WORD | target[1])
        lanes.at[lane], lanes.end[lane] = at + 2, at + (size + 3) // 4 + 1
        done, at = done + size, at + whole + 3
