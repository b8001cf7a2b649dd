"""Reads the lanes, which lie end to end in `words`."""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import bool_, float64, int64, uint64
from poissoncodec.entropy.lanes import LOW_WORD, ONE, SHIFT, TOP, WORD, WORDS_A_SPLIT
from poissoncodec.entropy.laws import BATCH, frame, unbinned
from poissoncodec.entropy.tables import GUESS_BITS, PRECISION

# The reader checks its place after each batch, so this many words must follow the last lane.
OVERRUN = WORDS_A_SPLIT * BATCH + 8
# From this many lanes on, a wave of symbols, one from each lane, is worth vector instructions.
WAVE = 8


@inline
def _pop(lanes: Record, lane: uint64, low: uint64, high: uint64, word: uint64, in_wave: bool) -> None:
    """Narrow the range, take the word if it is due, and divide for the next symbol while other lanes work."""
    span, point = lanes.range[lane] * (high - low), lanes.point[lane] - lanes.range[lane] * low
    shift = uint64(span <= LOW_WORD) << uint64(5)
    scale, point = span << shift >> SHIFT, point << shift | word << shift >> WORD
    lanes.range[lane], lanes.point[lane] = scale, point
    lanes.at[lane] += shift >> uint64(5)
    if in_wave:  # Only a float division vectorises. It is at most one short.
        quantile = uint64(int64(float64(point) / float64(int64(scale)) - 1e-6))
        quantile += uint64(point - quantile * scale >= scale)
    else:
        quantile = point // scale
    lanes.quantile[lane] = quantile & TOP  # Only a damaged lane's is above TOP.


@inline
def _find(tables: Record, start: uint64, quantile: uint64) -> uint64:
    """The entry of the table at `start` that holds the quantile."""
    entry = start + tables.guess[uint64(4) * start + (quantile >> uint64(PRECISION - GUESS_BITS))]
    entry += uint64(tables.cumulative[entry + ONE] <= quantile)  # The first step needs no branch.
    while tables.cumulative[entry + ONE] <= quantile:
        entry += ONE
    return entry


@inline
def _pop_part(lanes: Record, lane: uint64, width: int, word: uint64, in_wave: bool) -> int:
    """Up to PRECISION raw bits. Taking none changes nothing."""
    unused = uint64(PRECISION - width)
    bits = lanes.quantile[lane] >> unused
    _pop(lanes, lane, bits << unused, bits + ONE << unused, word, in_wave)
    return int64(bits)


@step
def read_raw(lanes: Record, words: np.ndarray, lane: uint64, width: int) -> int:
    value = 0
    while width:
        part = min(width, PRECISION)
        width -= part
        value |= _pop_part(lanes, lane, part, words[lanes.at[lane]], bool_(False)) << width
    return value


@inline
def _read_extra(lanes: Record, words: np.ndarray, splits: Record, lane: uint64, i: uint64) -> None:
    if unbinned(splits, i):
        frame(splits, i)
    splits.extra[i] = read_raw(lanes, words, lane, splits.width[i]) if splits.width[i] else 0


@inline
def _read_wave(
    lanes: Record, words: np.ndarray, tables: Record, splits: Record, first: int, done: int, size: int
) -> None:
    """The splits from `done` on, from the lanes from `first` on."""
    for j in range(size):
        lane, start = uint64(first + j), uint64(splits.entry[uint64(done + j)])
        entry = _find(tables, start, lanes.quantile[lane])
        lanes.low[lane], lanes.high[lane] = tables.cumulative[entry], tables.cumulative[entry + ONE]
        lanes.word[lane], splits.symbol[uint64(done + j)] = words[lanes.at[lane]], entry - start
    for j in range(size):
        lane = uint64(first + j)
        _pop(lanes, lane, lanes.low[lane], lanes.high[lane], lanes.word[lane], bool_(True))
    if not splits.large:
        return
    widest = 0
    for j in range(size):
        i = uint64(done + j)
        widest = max(widest, PRECISION + 1 if unbinned(splits, i) else splits.width[i])
        splits.extra[i] = 0
    if widest > PRECISION:
        for j in range(size):
            _read_extra(lanes, words, splits, uint64(first + j), uint64(done + j))
    elif widest:
        for j in range(size):
            lanes.word[uint64(first + j)] = words[lanes.at[uint64(first + j)]]
        for j in range(size):
            lane, i = uint64(first + j), uint64(done + j)
            splits.extra[i] = _pop_part(lanes, lane, splits.width[i], lanes.word[lane], bool_(True))


@step
def read(lanes: Record, words: np.ndarray, tables: Record, splits: Record) -> None:
    """Read a symbol and its raw bits for each split, whose entry is the start of its table."""
    count, turn, done, large = lanes.count, lanes.turn, 0, splits.large
    while done < splits.count and count >= WAVE:
        first = (turn + done) & (count - 1) & (len(lanes.at) - 1)
        size = min(count - first, splits.count - done, len(lanes.at))
        _read_wave(lanes, words, tables, splits, first, done, size)
        done += size
    for j in range(splits.count - done):
        lane, start = uint64((turn + j) & (count - 1)), uint64(splits.entry[j])
        entry = _find(tables, start, lanes.quantile[lane])
        low, high = uint64(tables.cumulative[entry]), uint64(tables.cumulative[entry + ONE])
        _pop(lanes, lane, low, high, words[lanes.at[lane]], bool_(False))
        splits.symbol[j] = entry - start
        if large:
            _read_extra(lanes, words, splits, lane, uint64(j))
    lanes.turn += splits.count
    check(lanes, count)


@inline
def check(lanes: Record, count: int) -> None:
    """Stop the first `count` lanes from running past their ends."""
    for lane in range(count):
        lanes.broken |= lanes.at[lane] > lanes.end[lane]
        lanes.at[lane] = min(lanes.at[lane], lanes.end[lane])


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
        lanes.range[lane] >>= SHIFT
        lanes.quantile[lane] = lanes.point[lane] // lanes.range[lane] & TOP
        lanes.at[lane], lanes.end[lane] = at + 2, at + (size + 3) // 4 + 1
        done, at = done + size, at + whole + 3
