"""Lists a level's non-zero nodes, so that all later work goes by the counts and not by the cells."""

import numpy as np
from numpy import int64, uint64

from ...entropy.laws import BATCH
from ...jit import Record, glue, inline, step
from .levels import COUNTS, Store

GROUP = 64  # A batch is full when it lacks room for this many nodes.
FULL = BATCH - GROUP
WINDOW = 512
_EACH_BYTE = uint64(0x0102040810204080)  # gathers the low bits of eight bytes in the top one
_EACH_QUARTER = uint64(0x0001000100010001)
# For each byte: how many of its bits are set, and which, as eight 16-bit numbers in two words.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_HOW_MANY = _BITS.sum(axis=1, dtype=uint64)
_WHICH = np.argsort(1 - _BITS, kind="stable").astype(np.uint16).view(uint64)


@inline
def _sift(sums: np.ndarray, fours: np.ndarray, size: int, nodes: Record) -> tuple[int, int]:
    """List the non-zero ones of `size` sums, eight at a time and without a branch that data could upset.

    Returns how many were looked at, and how many offsets were written.
    """
    filled, masks = nodes.filled.view(np.uint8), nodes.masks.view(np.uint8)
    at, count, room = 0, uint64(0), uint64(FULL - nodes.count)
    while at + WINDOW <= size and count <= room:
        window, union, base = sums[at:], uint64(0), uint64(at) * _EACH_QUARTER
        for i in range(WINDOW):
            filled[i] = window[i] != 0
        for i in range(WINDOW // 8):
            masks[i] = np.multiply(nodes.filled[i], _EACH_BYTE) >> uint64(56)
            union |= nodes.filled[i]
        if not union:
            at += WINDOW
            continue
        for group in range(WINDOW // GROUP):
            for i in range(8):
                mask = masks[8 * group + i]
                fours[count], fours[count + uint64(4)] = _WHICH[mask, 0] + base, _WHICH[mask, 1] + base
                count, base = count + _HOW_MANY[mask], base + uint64(8) * _EACH_QUARTER
            at += GROUP
            if count > room:
                break
    return at, int64(count)


@step
def collect_from(store: Store, sums: np.ndarray, at: int, stop: int, nodes: Record) -> int:
    while stop - at >= WINDOW and nodes.count <= FULL:
        seen, found = _sift(sums[at:], store.fours, min(stop - at, (1 << 16) - WINDOW), nodes)
        index = nodes.index[nodes.count :]
        for i in range(found):
            index[i] = at + store.offsets[i]
        at, nodes.count = at + seen, nodes.count + found
    count = uint64(nodes.count)
    while at < stop and count <= FULL:
        rest, size = sums[at:], min(GROUP, stop - at)
        for i in range(size):
            nodes.index[count] = at + i
            count += uint64(rest[i] != 0)
        at += size
    nodes.count = count
    return at


@step
def collect(store: Store, level: Record, at: int, stop: int, nodes: Record) -> int:
    """Add the non-zero nodes from `at` to the batch, until it is full. Returns where that was."""
    if level.wide[COUNTS]:
        return collect_from(store, store.wide[level.start[COUNTS] :], at, stop, nodes)
    return collect_from(store, store.narrow[level.start[COUNTS] :], at, stop, nodes)


@inline
def trim(nodes: Record, at: int) -> int:
    """Cut a batch that was collected up to `at` down to FULL, which is whole vectors. Returns the new `at`."""
    if nodes.count > FULL:
        nodes.count = FULL
        return int64(nodes.index[FULL])
    return at


@glue
def next_batch(store: Store, level: Record, at: int, stop: int, nodes: Record) -> int:
    nodes.count = 0
    return trim(nodes, collect(store, level, at, stop, nodes))


@glue
def next_others(store: Store, level: Record, at: int, end: int, span: int, nodes: Record) -> int:
    """A new batch of the nodes that are in no group, all within `span` of each other. Returns the next `at`.

    `at` runs to `end`: through `store.others` in a level with groups, and otherwise through its nodes.
    """
    if not level.grouping:
        return next_batch(store, level, at, min(at + span, end), nodes)
    others, count = store.others[at:], min(end - at, FULL, span)
    while others[count - 1] - others[0] >= span:
        count = (count + 1) // 2
    for i in range(count):
        nodes.index[i] = others[i]
    nodes.count = count
    return at + count


def scratch() -> tuple[np.ndarray, np.ndarray]:
    """A store's `offsets` and `fours`."""
    offsets = np.zeros(BATCH + 16, np.uint16)
    return offsets, np.ndarray(BATCH + 8, uint64, offsets, strides=offsets.strides)
