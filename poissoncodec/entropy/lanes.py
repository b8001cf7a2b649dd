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
    count=int64,  # a power of two
    turn=int64,  # how many splits have been dealt to the lanes
    writing=int64,
    broken=int64,
    raw_bits=int64,  # what `number` and `exchange` have taken
    range=(uint64, MOST_LANES),
    point=(uint64, MOST_LANES),  # the reader's distance from the low end of the range
    at=(uint64, MOST_LANES),
    end=(uint64, MOST_LANES),
    sizes=(int64, MOST_LANES),  # in bytes
)

WORD, LOW_WORD = uint64(32), uint64(0xFFFFFFFF)
SHIFT, TOP = uint64(PRECISION), uint64((1 << PRECISION) - 1)


@inline
def _push(lanes: Record, words: np.ndarray, lane: uint64, count: uint64, low: uint64, size: uint64) -> None:
    """Narrow the range. Its low end adds up in the 64-bit `words`, and `seal` settles the carries."""
    scale, at = lanes.range[lane] >> SHIFT, lanes.at[lane]
    words[at] += (scale * low) >> WORD
    words[at + count] += (scale * low) & LOW_WORD
    narrowed = scale * size
    spent = uint64(narrowed <= LOW_WORD)
    lanes.range[lane] = narrowed << (spent * WORD)
    lanes.at[lane] = at + spent * count


@inline
def _peek(lanes: Record, lane: uint64) -> uint64:
    return min(lanes.point[lane] // (lanes.range[lane] >> SHIFT), TOP)


@inline
def _pop(lanes: Record, words: np.ndarray, lane: uint64, low: uint64, size: uint64) -> None:
    scale, at = lanes.range[lane] >> SHIFT, lanes.at[lane]
    point, narrowed = lanes.point[lane] - scale * low, scale * size
    spent = uint64(narrowed <= LOW_WORD)
    lanes.range[lane] = narrowed << (spent * WORD)
    lanes.point[lane] = (point << (spent * WORD)) | (words[at] * spent)
    lanes.at[lane] = at + spent


@inline
def _push_raw(lanes: Record, words: np.ndarray, lane: uint64, value: int, width: int) -> None:
    while width > 0:
        part = min(width, PRECISION)
        width -= part
        size = uint64(1 << (PRECISION - part))
        _push(lanes, words, lane, uint64(lanes.count), (uint64(value >> width) * size) & TOP, size)
        value &= (1 << width) - 1


@inline
def _pop_raw(lanes: Record, words: np.ndarray, lane: uint64, width: int) -> int:
    value = 0
    while width > 0:
        part = min(width, PRECISION)
        width -= part
        unused = uint64(PRECISION - part)
        bits = _peek(lanes, lane) >> unused
        _pop(lanes, words, lane, bits << unused, uint64(1) << unused)
        value = (value << part) | int64(bits)
    return value


@step
def write(lanes: Record, words: np.ndarray, tables: Record, splits: Record) -> None:
    """Deal a batch's entries, each with its raw bits, to the lanes in turn."""
    count, turn, large = lanes.count, lanes.turn, splits.large
    for i in range(splits.count):
        lane, entry = uint64((turn + i) & (count - 1)), uint64(splits.entry[i])
        low, high = uint64(tables.cumulative[entry]), uint64(tables.cumulative[entry + uint64(1)])
        _push(lanes, words, lane, uint64(count), low, high - low)
        if large:
            _push_raw(lanes, words, lane, splits.extra[i], splits.width[i])
    lanes.turn += splits.count


@step
def read(lanes: Record, words: np.ndarray, tables: Record, splits: Record) -> None:
    """Read a symbol and its raw bits for each split, whose entry is the start of its table."""
    count, turn, large, one = lanes.count, lanes.turn, splits.large, uint64(1)
    for i in range(splits.count):
        lane, start = uint64((turn + i) & (count - 1)), uint64(splits.entry[i])
        quantile = _peek(lanes, lane)
        entry = start + uint64(tables.guess[uint64(4) * start + (quantile >> uint64(PRECISION - GUESS_BITS))])
        entry += uint64(tables.cumulative[entry + one] <= quantile)
        while tables.cumulative[entry + one] <= quantile:
            entry += one
        low = uint64(tables.cumulative[entry])
        _pop(lanes, words, lane, low, uint64(tables.cumulative[entry + one]) - low)
        splits.symbol[i] = uint32(entry - start)
        if large:
            if entry - start == ESCAPE:
                splits.width[i] = bit_length(splits.n[i])
            splits.extra[i] = _pop_raw(lanes, words, lane, splits.width[i])
    lanes.turn += splits.count
    for each in range(count):
        _check(lanes, each)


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
        _push_raw(lanes, words, uint64(0), value, width)
        return value
    value = _pop_raw(lanes, words, uint64(0), width)
    _check(lanes, 0)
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
    """Start `count` lanes. For writing, `words` must hold zeros."""
    lanes.count, lanes.writing, lanes.turn, lanes.broken = count, writing, 0, False
    for lane in range(count):
        lanes.range[lane] = ~uint64(0)
        lanes.at[lane] = lane


@step
def seal(lanes: Record, words: np.ndarray, out: np.ndarray) -> int:
    """End the lanes, put them end to end in `out` as big-endian bytes, and leave `words` zero again.

    A lane ends with the fewest bytes that, followed by zeros, name a point in its range.
    """
    count, done = lanes.count, 0
    for lane in range(count):
        last = int64(lanes.at[lane]) // count
        spare = (bit_length(int64(lanes.range[lane] >> WORD)) - 1) // 8
        words[last * count + lane] += uint64((1 << 8 * spare) - 1)
        carry = (words[(last + 1) * count + lane] + LOW_WORD) >> WORD
        words[(last + 1) * count + lane] = 0
        for i in range(last, -1, -1):
            at, byte = uint64(i * count + lane), uint64(done + 4 * i)
            carry += words[at]
            words[at] = 0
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
        lanes.point[lane] = target[0] << WORD | target[1]
        lanes.at[lane], lanes.end[lane] = at + 2, at + (size + 3) // 4 + 1
        done, at = done + size, at + whole + 3
