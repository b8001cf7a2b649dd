"""The pyramid of block sums: its geometry, and where its levels are kept.

Level d is the grid of blocks after d splits, in C order. Seen along the axis that it is split on, it
has the shape (outer, length, inner). A *listed* level keeps only its non-zero nodes: see `lists`.
"""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import Record, inline, kernel, records, step
from poissoncodec.base.scalars import float32, float64, int32, int64, uint32

AXES = 32  # A tile has fewer than 2^31 cells, and axes of length 1 are left out.
SLOTS = 40  # a predictor's coefficients
PROFILE = 8192  # the longest axis that may have a profile
MARGIN = 32  # Levels start at multiples of this, and a neighbour just outside one may be read.

# A level's sums, its live cells if it is exposed, and the same two of its children.
COUNTS, LIVE, CHILD_COUNTS, CHILD_LIVE = range(4)
CHILD = CHILD_COUNTS - COUNTS

LEVEL = records(
    nodes=int64,
    children=int64,
    axes=int64,
    extent=(int64, AXES),
    halvings=(int64, AXES),  # log2 of a block's sides
    start=(int64, 4),  # where each of the four begins in `Sums`
    wide=(int64, 4),  # and in which of its arrays
    # The split of this level into the next.
    axis=int64,
    length=int64,
    inner=int64,
    lone=int64,  # whether the last node of a row has no right child
    ragged=int64,  # whether no room is kept for that child
    last_bias=float64,  # The array's end may clip the last block of a row.
    last_share=float32,
    listed=int64,
    places=int64,  # where a listed level's places begin
    position_shift=int64,  # the field of a place that holds the position along the axis
    position_mask=int64,
    exposed=int64,  # whether even biases come from the live cells
    saturation=int64,
    # The level's header.
    flag_rate=int64,  # 0 without flags
    flag_start=int64,
    grouping=int64,  # 0 if no splits share symbols
    full=int64,  # whether nodes, or else groups, are coded even if they are empty
    tail=int64,
    quantised=(int64, SLOTS),
    coefficients=(float32, SLOTS),
    base_dispersion=float32,
    least_dispersion=float32,
    histories=int64,  # how many history features have a coefficient
    history_slot=(int64, SLOTS),
    history_stride=(int64, SLOTS),
    profile_order=int64,
    # The encoder's notes.
    union=int64,  # the OR of its sums
    bits=float64,
    spare_bits=float64,  # about what flags could save
    profile=(np.int16, PROFILE),
)

# The rows of a tile's `plan`. A place has a field of bits for each axis, which starts at bit FIELD.
SHAPE, CELLS, UNIT, FIELD, ORDER = range(5)


class Sums(NamedTuple):
    """Each level lies in `narrow`, of uint16, when its sums fit. `wide` has the integers of the rows."""

    narrow: np.ndarray
    wide: np.ndarray


class Store(NamedTuple):
    """A tile's pyramids, and what is noted of the level at hand."""

    sums: Sums
    places: np.ndarray  # of the nodes of listed levels
    others: np.ndarray  # the nodes whose splits are in no group
    groups: np.ndarray  # [0]: each group's byte of n; [1]: of k
    flags: np.ndarray  # whether each block of a level with flags is homogeneous
    history: np.ndarray


@inline
def finest(level: Record, plan: np.ndarray, axes: int) -> None:
    """Describe the level of cells."""
    level.nodes, level.axes, level.listed, level.flag_rate = 1, axes, False, 0
    for axis in range(axes):
        level.extent[axis], level.halvings[axis] = plan[SHAPE, axis], 0
        level.nodes *= plan[SHAPE, axis]


@inline
def place_first(level: Record, room: int) -> None:
    """Place the finest level that is not listed. `room` is the size of one pyramid."""
    level.start[COUNTS], level.start[LIVE] = MARGIN, MARGIN + room


@step
def coarsen(level: Record, child: Record, plan: np.ndarray, axis: int) -> None:
    """Describe the level that gives `child` when it is split along `axis`, and place it after that."""
    level.axes, level.axis, level.nodes, level.inner, level.children = child.axes, axis, 1, 1, 1
    for each in range(child.axes):
        level.extent[each] = (child.extent[each] + (each == axis)) >> (each == axis)
        level.halvings[each] = child.halvings[each] + (each == axis)
        level.nodes *= level.extent[each]
        level.children *= child.extent[each]
        level.inner *= level.extent[each] if each > axis else 1
    level.length, level.lone = level.extent[axis], child.extent[axis] & 1
    for which in (COUNTS, LIVE):
        level.start[CHILD + which] = child.start[which]
        level.start[which] = (child.start[which] + level.children + MARGIN - 1) & -MARGIN
    half = plan[UNIT, axis] << child.halvings[axis]
    last = plan[CELLS, axis] - (level.length - 1) * 2 * half
    level.last_bias = (2 * min(last, half) - last) / last
    level.last_share = float32(last) / float32(2 * half)
    level.position_shift = plan[FIELD, axis] + level.halvings[axis]
    level.position_mask = (1 << plan[FIELD, axis + 1] - level.position_shift) - 1
    level.ragged, level.listed, level.exposed, level.saturation = level.lone, False, False, 0
    level.flag_rate = level.grouping = level.full = level.tail = 0


@kernel
def lay_out(levels: np.ndarray, plan: np.ndarray, axes: int, first: int, listed: int, room: int) -> None:
    """Describe the levels from `first` on, by the plan's order. The last `listed` of them are listed."""
    depth = len(levels) - 1
    finest(levels[depth], plan, axes)
    for below in range(depth, first - 1, -1):
        if below == depth - listed:
            place_first(levels[below], room)
        if below > first:
            level = levels[below - 1]
            coarsen(level, levels[below], plan, plan[ORDER, below - 1])
            if below > depth - listed:  # Its nodes lie in a row, and so do their children.
                level.listed, level.inner, level.ragged = True, 1, False


@inline
def run_of(level: Record, node: int) -> tuple[int, int, bool]:
    """The node's left child, how many nodes from it on have evenly spaced ones, and whether they are lone."""
    row = node // level.inner
    slab = row // level.length if level.ragged else 0
    position, left = row - slab * level.length, node + (row - slab) * level.inner
    lone = level.ragged != 0 and position == level.length - 1
    if level.inner > 1:
        return left, (row + 1) * level.inner - node, lone
    return left, 1 if lone else level.length - 1 - position if level.ragged else level.nodes - node, lone


@inline
def quotient(value: uint32, reciprocal: float) -> uint32:
    """value // divisor. Exact below 2^31, and unlike an integer division it vectorises."""
    return uint32(int32((float64(int32(value)) + 0.5) * reciprocal))


def values(store: Store, level: Record, which: int = COUNTS) -> np.ndarray:
    """A level's sums, or its children's, as a flat view of the store."""
    start, size = level["start"][which], level["children" if which >= CHILD else "nodes"]
    return store.sums[level["wide"][which]][start : start + size]
