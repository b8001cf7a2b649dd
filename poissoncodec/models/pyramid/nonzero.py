"""Lists a level's non-zero nodes, so that all later work goes by the counts and not by the cells."""

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, step
from poissoncodec.base.scalars import int64, uint64
from poissoncodec.entropy.laws import BATCH
from poissoncodec.models.pyramid.levels import COUNTS, Store

GROUP = 64  # A batch is full when it lacks room for this many nodes.
FULL = BATCH - GROUP
WINDOW = 512
_EACH_BYTE = uint64(0x0102040810204080)  # gathers the low bits of eight bytes in the top one
_EACH_QUARTER = uint64(0x0001000100010001)
# For each byte: how many of its bits are set, and which, as eight 16-bit numbers in two words.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_HOW_MANY = _BITS.sum(axis=1, dtype=uint64)
_WHICH = np.argsort(1 - _BITS, kind="stable").astype(np.uint16).view(uint64)


@step
def _sift(offsets: np.ndarray, fours: np.ndarray, at: int, nodes: Record) -> int:
    """List a window's filled nodes, eight at a time and without a branch that data could upset.

    Returns how many it looked at before the batch was full.
    """
    masks, union = nodes.masks.view(np.uint8), uint64(0)
    for i in range(WINDOW // 8):
        masks[i] = np.multiply(nodes.filled[i], _EACH_BYTE) >> uint64(56)
        union |= nodes.filled[i]
    seen, count, room = 0 if union else WINDOW, uint64(0), uint64(FULL - nodes.count)
    while seen < WINDOW and count <= room:
        for i in range(8):
            mask, base = masks[uint64(seen // 8 + i)], uint64(seen + 8 * i) * _EACH_QUARTER
            fours[count], fours[count + uint64(4)] = _WHICH[mask, 0] + base, _WHICH[mask, 1] + base
            count += _HOW_MANY[mask]
        seen += GROUP
    index = nodes.index[nodes.count :]
    for i in range(int64(count)):
        index[i] = at + offsets[i]
    nodes.count += int64(count)
    return seen


@step
def collect_from(store: Store, sums: np.ndarray, at: int, stop: int, nodes: Record) -> int:
    filled = nodes.filled.view(np.uint8)
    while stop - at >= WINDOW and nodes.count <= FULL:
        window = sums[at:]
        for i in range(WINDOW):
            filled[i] = window[i] != 0
        at += _sift(store.offsets, store.fours, at, nodes)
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
        return collect_from(store, store.sums.wide[level.start[COUNTS] :], at, stop, nodes)
    return collect_from(store, store.sums.narrow[level.start[COUNTS] :], at, stop, nodes)


@inline
def trim(nodes: Record, at: int) -> int:
    """Cut a batch, collected up to `at`, down to FULL, which is whole vectors. Returns the new `at`."""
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
