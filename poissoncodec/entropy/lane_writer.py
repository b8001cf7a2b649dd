"""Writes the lanes. In `words`, word i of a lane is at i * lanes + lane."""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import int64, uint32, uint64
from poissoncodec.entropy.lanes import LOW_WORD, SHIFT, TOP, WORD
from poissoncodec.entropy.laws import bit_length
from poissoncodec.entropy.tables import PRECISION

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
def write_raw(lanes: Record, words: np.ndarray, value: int, width: int) -> None:
    """Raw bits, to the first lane."""
    _put_pen(lanes, int64(0), _push_raw(_take_pen(lanes, int64(0)), words, uint64(lanes.count), value, width))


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
