"""Passes over the stored sums: adding up a level, and moving parts of one to and from rows."""

import numpy as np

from poissoncodec.base.jit import Record, inline, kernel, step
from poissoncodec.base.scalars import int32, int64, uint64
from poissoncodec.models.pyramid.levels import CHILD, CHILD_COUNTS, LIVE, Sums

NARROW_PAIRS = 1 << 15  # The sums of pairs below this fit `Sums.narrow`.


@step
def _add_pairs(child: np.ndarray, sums: np.ndarray, level: Record) -> int:
    integer, inner = sums.dtype.type, level.inner
    slabs, pairs, union = 1, level.nodes // inner, integer(0)
    if level.ragged:
        slabs, pairs = pairs // level.length, level.length - 1
    for slab in range(slabs):
        source, target = child[slab * (2 * pairs + 1) * inner :], sums[slab * (pairs + 1) * inner :]
        if inner == 1:
            for i in range(pairs):
                target[i] = both = integer(integer(source[2 * i]) + source[2 * i + 1])
                union = integer(union | both)
        for pair in range(0 if inner == 1 else pairs):
            left, right, row = uint64(2 * pair * inner), uint64((2 * pair + 1) * inner), uint64(pair * inner)
            for i in range(uint64(inner)):
                target[row + i] = both = integer(integer(source[left + i]) + source[right + i])
                union = integer(union | both)
        for i in range(uint64(inner * level.ragged)):
            target[uint64(pairs * inner) + i] = lone = integer(source[uint64(2 * pairs * inner) + i])
            union = integer(union | lone)
    return int64(union)


@kernel
def add_up(sums: Sums, levels: np.ndarray, depth: int, which: int, child_union: int) -> int:
    """Fill a level from its children, whose OR is given. Returns the OR of its own sums."""
    level = levels[depth]
    source, target = level.start[CHILD + which], level.start[which]
    level.wide[which] = level.wide[CHILD + which] or child_union >= NARROW_PAIRS
    if depth:
        levels[depth - 1].wide[CHILD + which] = level.wide[which]
    if level.wide[CHILD + which]:
        return _add_pairs(sums.wide[source:], sums.wide[target:], level)
    if level.wide[which]:
        return _add_pairs(sums.narrow[source:], sums.wide[target:], level)
    return _add_pairs(sums.narrow[source:], sums.narrow[target:], level)


def expose(sums: Sums, levels: np.ndarray, live: np.ndarray | None, first: int, saturation: int) -> None:
    """Let the splits from depth `first` on know the live cells, if that tells them anything."""
    if live is None and not saturation:
        return
    depth, union = len(levels) - 1, 1
    start = levels["start"][depth, LIVE]
    sums.narrow[start : start + levels["nodes"][depth]] = True if live is None else live.reshape(-1)
    levels["wide"][depth - 1, CHILD + LIVE] = False
    for above in range(depth - 1, first - 1, -1):
        union = add_up(sums, levels, above, LIVE, union)
    levels["exposed"][first:depth], levels["saturation"][first:depth] = True, saturation


@inline
def left_of(sums: np.ndarray, first: uint64, pair: uint64) -> int:
    """The first of a pair of sums. Only a loop that reads both vectorises, so the second is masked out."""
    at, none = first + uint64(2) * pair, sums.dtype.type(len(sums) >> 48)  # The compiler cannot know it is 0.
    return sums.dtype.type(sums[at] | sums[at + uint64(1)] & none)


@inline
def _take(sums: np.ndarray, start: int, index: np.ndarray, stride: int, count: int, out: np.ndarray) -> None:
    first = uint64(start + int32(index[0]))
    if stride == 0:
        for i in range(count):
            out[i] = sums[uint64(start) + index[i]]
    elif stride == 1:
        for i in range(uint64(count)):
            out[i] = sums[first + i]
    else:
        for i in range(uint64(count)):
            out[i] = left_of(sums, first, i)


@step
def take(
    sums: Sums, level: Record, which: int, index: np.ndarray, stride: int, count: int, out: np.ndarray
) -> None:
    """The sums at `index` or, with a stride of 1 or 2, those from index[0] on."""
    if level.wide[which]:
        _take(sums.wide, level.start[which], index, stride, count, out)
    else:
        _take(sums.narrow, level.start[which], index, stride, count, out)


@inline
def _put(sums: np.ndarray, left: uint64, apart: uint64, n: np.ndarray, k: np.ndarray) -> None:
    if apart == 1:
        for i in range(uint64(len(n))):
            sums[left + uint64(2) * i], sums[left + uint64(2) * i + uint64(1)] = k[i], n[i] - k[i]
    else:
        for i in range(uint64(len(n))):
            sums[left + apart + i] = n[i] - k[i]
        for i in range(uint64(len(n))):
            sums[left + i] = k[i]


@inline
def put_children(sums: Sums, level: Record, left: int, lone: bool, n: np.ndarray, k: np.ndarray) -> None:
    """Store k and n - k for a run of nodes, the first of which has the child `left`."""
    at, apart = uint64(level.start[CHILD_COUNTS] + left), uint64(0 if lone else level.inner)
    if level.wide[CHILD_COUNTS]:
        _put(sums.wide, at, apart, n, k)
    else:
        _put(sums.narrow, at, apart, n, k)


@inline
def clear_children(sums: Sums, level: Record) -> None:
    start = uint64(level.start[CHILD_COUNTS])
    if level.wide[CHILD_COUNTS]:
        for i in range(uint64(level.children)):
            sums.wide[start + i] = 0
    else:
        for i in range(uint64(level.children)):
            sums.narrow[start + i] = 0
