"""The pyramid of block sums: its geometry, its storage, and the passes over whole levels.

Level d is the grid of blocks after d splits, in C order. Seen along the axis that it is split on, it
has the shape (outer, length, inner).
"""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import Record, inline, kernel, records, step
from poissoncodec.base.scalars import float32, float64, int64, uint32

AXES = 32  # A tile has fewer than 2^31 cells, and axes of length 1 are left out.
SLOTS = 40  # the weights of a rule
PROFILE = 8192  # the longest axis that may have a profile

# Beside the counts, a tile with marks or a ceiling has a pyramid of live cells.
COUNTS, LIVE = 0, 1

LEVEL = records(
    nodes=int64,
    axes=int64,
    extent=(int64, AXES),
    halvings=(int64, AXES),  # log2 of a block's sides
    start=(int64, 2),  # where COUNTS and LIVE begin in the store
    wide=(int64, 2),  # and in which of its arrays
    # The split of this level into the next.
    axis=int64,
    length=int64,
    inner=int64,
    last_lean=float64,  # The array's end may clip the last block of a row.
    last_share=float32,
    exposed=int64,  # whether leans come from the live cells
    ceiling=int64,
    flag_lean=int64,  # 0 without flags
    flag_start=int64,  # where this level's flags begin
    grouping=int64,  # 0 if no splits share symbols
    tail=int64,
    rungs=(int64, SLOTS),
    weights=(float32, SLOTS),
    profile_order=int64,
    profile=(np.int16, PROFILE),
    # The encoder's notes.
    union=int64,  # the OR of its sums
    first_flag=int64,  # its place in the ledger's blocks
    flags_listed=int64,
    first=int64,  # its column in the ledger: groups, then the other splits
    groups=int64,
    listed=int64,
    bits=float64,
)

# The rows of a tile's `plan`.
SHAPE, CELLS, UNIT, ORDER = range(4)


class Sums(NamedTuple):
    """Each level lies in `narrow` when its sums fit, which cuts the memory traffic to a quarter."""

    narrow: np.ndarray
    wide: np.ndarray


class Store(NamedTuple):
    """A tile's pyramids, and the lists that are made of the level at hand."""

    sums: Sums
    others: np.ndarray  # the nodes whose splits are in no group
    groups: np.ndarray  # [0]: each group's byte of n; [1]: of k
    offsets: np.ndarray  # scratch for `collect`, of uint16
    fours: np.ndarray  # the same memory: element i is the four offsets from i on


@step
def finest(level: Record, plan: np.ndarray, axes: int, room: int) -> None:
    """Describe the level of cells. `room` is the size of one pyramid in the store."""
    level.nodes, level.axes = 1, axes
    level.start[COUNTS], level.start[LIVE] = 0, room
    for axis in range(axes):
        level.extent[axis], level.halvings[axis] = plan[SHAPE, axis], 0
        level.nodes *= plan[SHAPE, axis]


@step
def coarsen(level: Record, child: Record, plan: np.ndarray, axis: int) -> None:
    """Describe the level that gives `child` when it is split along `axis`."""
    level.axes, level.axis, level.nodes, level.inner = child.axes, axis, 1, 1
    for each in range(child.axes):
        level.extent[each] = (child.extent[each] + (each == axis)) >> (each == axis)
        level.halvings[each] = child.halvings[each] + (each == axis)
        level.nodes *= level.extent[each]
        level.inner *= level.extent[each] if each > axis else 1
    level.length = level.extent[axis]
    for which in range(2):
        level.start[which] = child.start[which] + child.nodes
    half = plan[UNIT, axis] << child.halvings[axis]
    last = plan[CELLS, axis] - (level.length - 1) * 2 * half
    level.last_lean = (2 * min(last, half) - last) / last
    level.last_share = float32(last) / float32(2 * half)
    level.exposed = level.ceiling = level.flag_lean = level.grouping = level.tail = 0


@kernel
def lay_out(levels: np.ndarray, plan: np.ndarray, axes: int, room: int) -> None:
    """Describe every level, from the plan's order."""
    finest(levels[-1], plan, axes, room)
    for depth in range(len(levels) - 2, -1, -1):
        coarsen(levels[depth], levels[depth + 1], plan, plan[ORDER, depth])


@step
def _add_pairs(child: np.ndarray, sums: np.ndarray, level: Record, length: int) -> int:
    """Sum pairs along the level's axis, which is `length` long in `child`. Returns the OR of the sums."""
    inner, outer, union = level.inner, level.nodes // (level.length * level.inner), 0
    if length % 2 == 0:
        length, outer = length * outer, 1
    pairs = length // 2
    for slab in range(outer):
        source, target = child[slab * length * inner :], sums[slab * (length - pairs) * inner :]
        if inner == 1:
            for i in range(pairs):
                both = int64(source[2 * i]) + int64(source[2 * i + 1])
                target[i] = both
                union |= both
        else:
            for pair in range(pairs):
                left, right = source[2 * pair * inner :], source[(2 * pair + 1) * inner :]
                row = target[pair * inner :]
                for i in range(inner):
                    both = int64(left[i]) + int64(right[i])
                    row[i] = both
                    union |= both
        lone, row = source[2 * pairs * inner :], target[pairs * inner :]
        for i in range(inner * (length % 2)):
            row[i] = lone[i]
    return union


@step
def add_up(store: Store, level: Record, child: Record, which: int) -> int:
    """Fill a level from its child, and return the OR of its sums."""
    source, target, length = child.start[which], level.start[which], child.extent[level.axis]
    level.wide[which] = True
    if child.wide[which]:
        return _add_pairs(store.sums.wide[source:], store.sums.wide[target:], level, length)
    union = _add_pairs(store.sums.narrow[source:], store.sums.narrow[target:], level, length)
    if union < 1 << 16:
        level.wide[which] = False
        return union
    return _add_pairs(store.sums.narrow[source:], store.sums.wide[target:], level, length)


@kernel
def expose(store: Store, levels: np.ndarray, first: int, ceiling: int) -> None:
    """Sum the live cells, for the splits from depth `first` on."""
    levels[-1].wide[LIVE] = False
    for depth in range(len(levels) - 2, first - 1, -1):
        add_up(store, levels[depth], levels[depth + 1], int64(LIVE))
        levels[depth].exposed, levels[depth].ceiling = True, ceiling


@step
def gather(sums: Sums, level: Record, which: int, index: np.ndarray, count: int, out: np.ndarray) -> None:
    narrow, wide = sums.narrow[level.start[which] :], sums.wide[level.start[which] :]
    if level.wide[which]:
        for i in range(count):
            out[i] = wide[index[i]]
    else:
        for i in range(count):
            out[i] = narrow[index[i]]


@inline
def quotient(value: uint32, reciprocal: float) -> uint32:
    """value // divisor. Exact below 2^31, and unlike an integer division it vectorises."""
    return uint32(np.int32((float64(np.int32(value)) + 0.5) * reciprocal))


def values(store: Store, level: Record) -> np.ndarray:
    """A level's sums, as a flat view of the store."""
    start = level["start"][COUNTS]
    return store.sums[level["wide"][COUNTS]][start : start + level["nodes"]]
