"""A level's small even splits, taken straight from its sums, a stretch at a time.

This is the fastest mode: it computes no laws. The nodes that it cannot take stand in their groups with
n = 0, and are listed in `store.others`.
"""

import numpy as np

from poissoncodec.base.flags import list_flags
from poissoncodec.base.jit import Record, inline, records, step
from poissoncodec.base.scalars import int32, int64, uint8, uint16, uint32, uint64
from poissoncodec.entropy.laws.groups import field_bits, fold, group_size, pair, unfold
from poissoncodec.entropy.laws.splits import each
from poissoncodec.models.pyramid.levels import CHILD_COUNTS, CHILD_LIVE, COUNTS, LIVE, Store, Sums, run_of
from poissoncodec.models.pyramid.nonzero import collect_bytes, follow
from poissoncodec.models.pyramid.rows import listed_position
from poissoncodec.models.pyramid.sums import left_of, put_children

SIZE = 2048
TOO_LARGE = 0xFFFF  # Sums are clipped to this, which no group takes.
_ROW = SIZE + 192  # Rows a multiple of 2048 bytes apart would share cache sets.
STRETCH = records(
    n=(uint16, _ROW),
    live=(uint16, _ROW),
    left=(uint16, _ROW),
    other=(uint8, _ROW),
    small=(uint8, _ROW),
)


@inline
def _clipped(sums: np.ndarray, at: uint64, stride: int, out: np.ndarray) -> None:
    most = sums.dtype.type(TOO_LARGE)
    if stride == 1:
        for i in range(uint64(len(out))):
            out[i] = min(sums[at + i], most)
    else:
        for i in range(uint64(len(out))):
            out[i] = min(left_of(sums, at, i), most)


@step
def _fetch(sums: Sums, level: Record, which: int, at: int, out: np.ndarray) -> None:
    """Fill `out` with the sums of the nodes from `at`, or with those of their left children."""
    done = 0
    while done < len(out):
        first, size, stride = at, len(out), 1
        if which >= CHILD_COUNTS:
            first, size, _ = run_of(level, at + done)
            stride += level.inner == 1
        if level.wide[which]:
            _clipped(sums.wide, uint64(level.start[which] + first), stride, out[done : done + size])
        else:
            _clipped(sums.narrow, uint64(level.start[which] + first), stride, out[done : done + size])
        done += size


@inline
def _exclude_uneven(store: Store, level: Record, stretch: Record, at: int, count: int) -> None:
    """Put out of reach each count whose split has a bias, or is one of a complement."""
    if level.exposed:
        _fetch(store.sums, level, int64(LIVE), at, stretch.live[:count])
        _fetch(store.sums, level, int64(CHILD_LIVE), at, stretch.left[:count])
        saturation = uint32(min(level.saturation, 512) if level.saturation else 512)
        for i in range(min(count, SIZE)):
            n, live = uint32(stretch.n[i]), uint32(stretch.live[i])
            even = (live == uint32(2 * stretch.left[i])) & (uint32(saturation * live) >= uint32(2 * n))
            stretch.n[i] = n if even | (n == 0) else uint32(TOO_LARGE)
    elif level.last_bias and level.listed:
        final = int32(level.length - 1)
        for i in range(min(count, SIZE)):
            last = listed_position(store, level, uint64(at + i)) == final
            stretch.n[i] = uint16(TOO_LARGE) if last else stretch.n[i]
    elif level.last_bias:
        slab = level.length * level.inner
        for end in range(at // slab * slab + slab - at, count + level.inner, slab):
            edge = stretch.n[max(end - level.inner, 0) : min(end, count)]
            for i in range(len(edge)):
                edge[i] = TOO_LARGE if edge[i] else 0


@step
def form_groups(store: Store, level: Record, stretch: Record, known: bool) -> int:
    """Fill `store.groups` with the bytes of n and, if k is `known`, of k. Returns the number of others."""
    most, others = uint16((1 << field_bits(level.grouping)) - 1), int64(0)
    for at in range(0, level.nodes, SIZE):
        count, first = min(level.nodes - at, SIZE), at // group_size(level.grouping)
        _fetch(store.sums, level, int64(COUNTS), at, stretch.n[:count])
        _exclude_uneven(store, level, stretch, at, count)
        padded, union = count + -count % 8, uint16(0)
        groups = padded // group_size(level.grouping)
        for i in range(count, padded):
            stretch.n[uint64(i)] = 0
        for i in range(min(padded, SIZE)):
            n = stretch.n[i]
            stretch.other[i] = n > most
            stretch.small[i] = uint16(0) if n > most else n
            union = uint16(union | n)
        fold(stretch.small[:], groups, level.grouping, store.groups[0, first:])
        if known:
            _fetch(store.sums, level, int64(CHILD_COUNTS), at, stretch.left[:count])
            for i in range(min(padded, SIZE)):
                k = uint8(stretch.left[i] & 0xFF)
                stretch.small[i] = k if stretch.small[i] else uint8(0)
            fold(stretch.small[:], groups, level.grouping, store.groups[1, first:])
        if union > most:
            others = list_flags(stretch.other[:], count, at, store.others, others)
    return others


@inline
def group_count(level: Record) -> int:
    return -(-level.nodes // group_size(level.grouping))


@inline
def next_groups(store: Store, level: Record, at: int, rows: Record) -> int:
    """A batch of the groups that are coded. Returns the next `at`."""
    if level.full:
        return follow(at, group_count(level) - at, rows)
    return collect_bytes(store.groups[0], at, group_count(level), rows)


@step
def pair_groups(groups: np.ndarray, level: Record, rows: Record) -> None:
    """Set `other` to each group's `pair`."""
    counts, outcomes, first = groups[0], groups[1], uint64(rows.index[0])
    if level.full:
        for i in each(rows):
            rows.other[i] = pair(counts[first + i], outcomes[first + i])
    else:
        for i in each(rows):
            rows.other[i] = pair(counts[rows.index[i]], outcomes[rows.index[i]])


@step
def spread_groups(store: Store, level: Record, stretch: Record) -> None:
    """Write every child from `store.groups`. Those of the other nodes are replaced later."""
    for at in range(0, level.nodes, SIZE):
        count, first, done = min(level.nodes - at, SIZE), at // group_size(level.grouping), 0
        groups = -(-count // group_size(level.grouping))
        unfold(store.groups[1, first:], groups, level.grouping, stretch.small[:])
        n, k = stretch.n[:count], stretch.small[:]
        _fetch(store.sums, level, int64(COUNTS), at, n)
        while done < count:
            left, size, lone = run_of(level, at + done)
            put_children(store.sums, level, left, lone, n[done : done + size], k[done:])
            done += size
