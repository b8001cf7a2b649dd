"""A level's small even splits, taken straight from its rows of sums, a stretch at a time.

This is the fast path: it lists no nodes and computes no laws. The nodes that it cannot take stand in
their groups with n = 0, and are listed in `store.others`.
"""

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, records, step
from poissoncodec.base.scalars import int64, uint8, uint16, uint32
from poissoncodec.entropy.groups import FIRST_GROUP, field_bits, fold, group_size, unfold
from poissoncodec.entropy.laws import each
from poissoncodec.entropy.tables import look_up
from poissoncodec.models.pyramid.levels import COUNTS, LIVE, Store, Sums
from poissoncodec.models.pyramid.nonzero import collect_from, trim

SIZE = 4096
ALL = 0xFFFF  # Sums are clipped to this, which no group takes.
_ROW = SIZE + 320  # Rows a multiple of 4096 bytes apart would fall on the same cache sets.
STRETCH = records(
    n=(uint16, _ROW),
    live=(uint16, _ROW),
    left=(uint16, _ROW),
    other=(uint8, _ROW),
    n_rows=(uint8, (4, _ROW)),
    k_rows=(uint8, (4, _ROW)),
)


@inline
def _copy(sums: np.ndarray, stride: int, count: int, out: np.ndarray) -> None:
    for i in range(count if stride == 1 else 0):
        out[i] = min(sums[i], ALL)
    for i in range(count if stride == 2 else 0):
        out[i] = min(sums[2 * i], ALL)


@step
def _fetch(sums: Sums, level: Record, which: int, at: int, stride: int, count: int, out: np.ndarray) -> None:
    if level.wide[which]:
        _copy(sums.wide[level.start[which] + at :], stride, count, out)
    else:
        _copy(sums.narrow[level.start[which] + at :], stride, count, out)


@inline
def _run(level: Record, child: Record, node: int, most: int) -> tuple[int, int, bool]:
    """The node's left child, how many nodes from it on have evenly spaced ones, and whether they are lone."""
    odd, row = child.extent[level.axis] % 2, node // level.inner
    slab = row // level.length if odd else 0
    position, left = row - slab * level.length, node + (row - slab) * level.inner
    lone = odd and position == level.length - 1
    if level.inner > 1:
        return left, min((row + 1) * level.inner - node, most), lone
    return left, 1 if lone else min(level.length - 1 - position, most) if odd else most, lone


@step
def _fetch_left(
    store: Store, level: Record, child: Record, which: int, at: int, count: int, out: np.ndarray
) -> None:
    done = 0
    while done < count:
        left, size, _ = _run(level, child, at + done, count - done)
        _fetch(store.sums, child, which, left, 1 + (level.inner == 1), size, out[done:])
        done += size


@glue
def _spoil_uneven(store: Store, level: Record, child: Record, stretch: Record, at: int, count: int) -> None:
    """Put out of reach each count whose split has a lean, or is one of holes."""
    if level.exposed:
        _fetch(store.sums, level, int64(LIVE), at, int64(1), count, stretch.live[:])
        _fetch_left(store, level, child, int64(LIVE), at, count, stretch.left[:])
        ceiling = uint32(min(level.ceiling, 512) if level.ceiling else 512)
        for i in range(min(count, SIZE)):
            n, live = uint32(stretch.n[i]), uint32(stretch.live[i])
            even = (live == uint32(2) * stretch.left[i]) & (uint32(ceiling * live) >= uint32(2) * n)
            stretch.n[i] = n if even | (n == 0) else ALL
    elif level.last_lean:
        slab = level.length * level.inner
        for end in range(at // slab * slab + slab - at, count + level.inner, slab):
            edge = stretch.n[max(end - level.inner, 0) : min(end, count)]
            for i in range(len(edge)):
                edge[i] = ALL if edge[i] else 0


@step
def form_groups(
    store: Store, level: Record, child: Record, stretch: Record, nodes: Record, known: bool
) -> int:
    """Fill `store.groups` with the bytes of n and, if `known`, of k. Returns how many others there are."""
    most, listed = uint16((1 << field_bits(level.grouping)) - 1), 0
    for at in range(0, level.nodes, SIZE):
        count = min(level.nodes - at, SIZE)
        _fetch(store.sums, level, int64(COUNTS), at, int64(1), count, stretch.n[:])
        _spoil_uneven(store, level, child, stretch, at, count)
        if known:
            _fetch_left(store, level, child, int64(COUNTS), at, count, stretch.left[:])
        for i in range(count, count + -count % 8):
            stretch.n[i] = stretch.left[i] = 0
        count, union, first = count + -count % 8, uint16(0), at // group_size(level.grouping)
        for i in range(min(count, SIZE)):
            n, k = stretch.n[i], stretch.left[i]
            stretch.other[i], union = n > most, uint16(union | n)
            stretch.n_rows[0, i], stretch.k_rows[0, i] = 0 if n > most else n, 0 if n > most else k
        fold(stretch.n_rows, count, level.grouping, store.groups[0, first:])
        if known:
            fold(stretch.k_rows, count, level.grouping, store.groups[1, first:])
        done = int64(0)
        while union > most and done < count:
            nodes.count = 0
            done, others = collect_from(store, stretch.other[:], done, count, nodes), store.others[listed:]
            for i in each(nodes):
                others[i] = at + nodes.index[i]
            listed += nodes.count
    return listed


@inline
def group_count(level: Record) -> int:
    return -(-level.nodes // group_size(level.grouping))


@glue
def next_groups(store: Store, level: Record, tables: Record, at: int, nodes: Record, splits: Record) -> int:
    """A batch of the groups that hold a count, with their tables. Returns the next `at`."""
    nodes.count = 0
    at = trim(nodes, collect_from(store, store.groups[0], at, group_count(level), nodes))
    splits.count, splits.large = nodes.count, False
    counts, first = store.groups[0], FIRST_GROUP + 256 * (level.grouping - 1)
    for i in each(nodes):
        splits.key[i] = first + counts[nodes.index[i]]
    look_up(tables, splits)
    return at


@inline
def _put(sums: np.ndarray, apart: int, n: np.ndarray, k: np.ndarray) -> None:
    """Write a run's children. Each right one is `apart` from its left one; lone nodes have 0 there."""
    if apart == 1:
        for i in range(len(n)):
            sums[2 * i], sums[2 * i + 1] = k[i], n[i] - k[i]
    else:
        right = sums[apart:]
        for i in range(len(n)):
            right[i] = n[i] - k[i]
        for i in range(len(n)):
            sums[i] = k[i]


@glue
def spread_groups(store: Store, level: Record, child: Record, stretch: Record) -> None:
    """Write every child from `store.groups`. Those of the other nodes become 0."""
    start = child.start[COUNTS]
    for at in range(0, level.nodes, SIZE):
        count, first, done = min(level.nodes - at, SIZE), at // group_size(level.grouping), 0
        unfold(stretch.n_rows, count + -count % 8, level.grouping, store.groups[0, first:])
        unfold(stretch.k_rows, count + -count % 8, level.grouping, store.groups[1, first:])
        while done < count:
            left, size, lone = _run(level, child, at + done, count - done)
            n, k = stretch.n_rows[0][done : done + size], stretch.k_rows[0][done : done + size]
            if child.wide[COUNTS]:
                _put(store.sums.wide[start + left :], 0 if lone else level.inner, n, k)
            else:
                _put(store.sums.narrow[start + left :], 0 if lone else level.inner, n, k)
            done += size
