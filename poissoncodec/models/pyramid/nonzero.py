"""Picks the nodes of each batch, so that all later work goes by the counts and not by the cells.

A batch is *straight* when its nodes follow each other along one row. Its neighbours and children are then
rows too, and nothing needs gathering.
"""

import numpy as np

from poissoncodec.base.flags import WINDOW, list_flags
from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import int64, uint8, uint64
from poissoncodec.entropy.laws.splits import BATCH, each
from poissoncodec.models.pyramid.levels import COUNTS, Store, Sums, run_of

NONZERO, ALL = -1, -2
FEW = 48  # So few nodes are listed one by one, sooner than as flags.
STRAIGHT = 48  # A shorter row does not repay a batch of its own.


@inline
def _add_above(sums: np.ndarray, start: int, at: int, size: int, above: int, rows: Record) -> None:
    """Add to the batch those of `size` nodes from `at` that exceed `above`. Node 0 lies at `start`."""
    bound, first = sums.dtype.type(min(above, np.iinfo(sums.dtype).max)), uint64(start + at)
    if size <= FEW:
        count = uint64(rows.count)
        for i in range(uint64(size)):
            rows.index[count] = uint64(at) + i
            count += uint64(sums[first + i] > bound)
        rows.count = count
        return
    some = uint8(0)
    for i in range(uint64(min(size, WINDOW))):
        rows.filled[i] = filled = uint8(sums[first + i] > bound)
        some = uint8(some | filled)
    if some:
        rows.count = list_flags(rows.filled[:], size, at, rows.index[:], rows.count)


@inline
def _trim(rows: Record, at: int) -> int:
    """Cut a batch that was listed up to `at` down to size, and return where the next one starts."""
    rows.straight = False
    if rows.count > BATCH:
        rows.count = BATCH
        return int64(rows.index[BATCH])
    return at


@step
def collect(sums: Sums, level: Record, above: int, at: int, stop: int, rows: Record) -> int:
    """Add the nodes from `at` whose counts exceed `above`, until the batch is full. Returns where it is."""
    start = level.start[COUNTS]
    while at < stop and rows.count < BATCH:
        size = min(stop - at, WINDOW)
        if level.wide[COUNTS]:
            _add_above(sums.wide, start, at, size, above, rows)
        else:
            _add_above(sums.narrow, start, at, size, above, rows)
        at += size
    return _trim(rows, at)


@inline
def collect_bytes(data: np.ndarray, at: int, stop: int, rows: Record) -> int:
    """A new batch of the places of non-zero bytes."""
    rows.count = 0
    while at < stop and rows.count < BATCH - BATCH // 4:
        size = min(stop - at, WINDOW)
        _add_above(data, int64(0), at, size, int64(0), rows)
        at += size
    return _trim(rows, at)


@inline
def is_straight(level: Record) -> bool:
    """Whether a full level's rows are long enough for batches of their own."""
    return not level.listed and (level.inner if level.inner > 1 else level.length) >= STRAIGHT


@inline
def follow(at: int, count: int, rows: Record) -> int:
    """A new batch of the `count` places from `at`. Returns the next `at`."""
    rows.count, rows.straight = min(count, BATCH), False
    for i in each(rows):
        rows.index[i] = at + i
    return at + rows.count


@step
def next_batch(store: Store, level: Record, others: int, at: int, rows: Record) -> int:
    """A new batch of nodes. Returns the next `at`.

    `at` runs through the first `others` of `store.others`, or else through the NONZERO nodes or ALL of them.
    """
    if others == NONZERO:
        rows.count = 0
        return collect(store.sums, level, int64(0), at, level.nodes, rows)
    if others == ALL:
        row, straight = level.inner if level.inner > 1 else level.length, is_straight(level)
        room = min(run_of(level, at)[1], row - at % row) if straight else level.nodes - at
        at, rows.straight = follow(at, room, rows), straight
        return at
    listed, count = store.others[at:], min(others - at, BATCH)
    for i in range(count):
        rows.index[i] = listed[i]
    rows.count, rows.straight = count, False
    return at + count


@inline
def next_part(rows: Record, count: int, span: int) -> None:
    """Move on, in a batch of `count`, to as many of the next nodes as lie within `span` of each other."""
    rows.first, stop = rows.count, count
    past = rows.index[uint64(rows.first)] + span
    if rows.index[uint64(count - 1)] >= past:
        stop = rows.first + (span if rows.straight else 1)
        while rows.index[uint64(stop)] < past:
            stop += 1
    rows.count = stop


@inline
def ungrouped(level: Record) -> int:
    """Which nodes a level without groups codes."""
    return ALL if level.full else NONZERO


@inline
def batches_end(level: Record, others: int) -> int:
    return level.nodes if others < 0 else others
