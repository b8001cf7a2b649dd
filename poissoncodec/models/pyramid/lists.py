"""The last levels of a sparse tile, as lists of their non-zero nodes.

A node's *place* holds the coordinates of its block's first cell, each in a field of bits. The first list is
in C order, and each later one has every node's children in its stead. Lists lie in `Sums.wide`. A listed
level's children lie there too, as a left and a right one for each node.
"""

import numpy as np

from poissoncodec.base.jit import Record, inline, kernel, step
from poissoncodec.base.scalars import int64, uint32, uint64
from poissoncodec.entropy.laws.splits import each
from poissoncodec.models.pyramid.levels import CHILD_COUNTS, COUNTS, FIELD, Store, quotient
from poissoncodec.models.pyramid.nonzero import collect
from poissoncodec.models.pyramid.sums import take


@inline
def right_bit(level: Record) -> uint32:
    """What a right child's place has more than its parent's."""
    return uint32(1 << level.position_shift - 1)


@inline
def keep_list(level: Record, nodes: int, counts: int, children: int, places: int) -> None:
    """Say how long a level's list is, and where its counts, its children's counts and its places begin."""
    level.nodes, level.children, level.places = nodes, 2 * nodes, places
    level.start[COUNTS], level.start[CHILD_COUNTS] = counts, children
    level.wide[COUNTS] = level.wide[CHILD_COUNTS] = True


@kernel
def to_places(
    levels: np.ndarray, depth: int, plan: np.ndarray, index: np.ndarray, places: np.ndarray
) -> None:
    """The places of a level's nodes, from their indices in C order. It uses up `index`."""
    level = levels[depth]
    for i in range(len(index)):
        places[i] = 0
    for axis in range(level.axes - 1, -1, -1):
        extent, per_extent = uint32(level.extent[axis]), 1 / level.extent[axis]
        shift = uint32((plan[FIELD, axis] + level.halvings[axis]) & 31)
        for i in range(len(index)):
            rest = quotient(index[i], per_extent)
            places[i] |= uint32(index[i] - rest * extent) << shift
            index[i] = rest


@kernel
def to_index(levels: np.ndarray, depth: int, plan: np.ndarray, places: np.ndarray, index: np.ndarray) -> None:
    """The index in C order of the level's node that holds each place."""
    level = levels[depth]
    for i in range(len(index)):
        index[i] = 0
    for axis in range(level.axes):
        shift = plan[FIELD, axis] + level.halvings[axis]
        extent, mask = uint32(level.extent[axis]), uint32((1 << plan[FIELD, axis + 1] - shift) - 1)
        for i in range(len(index)):
            index[i] = index[i] * extent + (uint32(places[i] >> uint32(shift & 31)) & mask)


@kernel
def start_list(
    store: Store,
    levels: np.ndarray,
    depth: int,
    plan: np.ndarray,
    batches: np.ndarray,
    first: int,
    room: int,
) -> None:
    """List a full level's non-zero nodes. Their counts go to `first` in the sums, and have that `room`."""
    level, rows, at, listed = levels[depth], batches[0], int64(0), 0
    while at < level.nodes:
        rows.count = 0
        at = collect(store.sums, level, int64(0), at, level.nodes, rows)
        counts, found = store.sums.wide[first + listed :], store.others[listed:]
        take(store.sums, level, int64(COUNTS), rows.index[:], int64(0), rows.count, counts)
        for i in each(rows):
            found[i] = rows.index[i]
        listed += rows.count
    to_places(levels, depth, plan, store.others[:listed], store.places)
    keep_list(level, listed, first, first + room, int64(0))


@step
def list_children(store: Store, level: Record, child: Record) -> None:
    """Make the decoder's next list. Its counts replace the level's, and its places take the other half."""
    half = len(store.places) // 2
    counts, pairs = store.sums.wide[level.start[COUNTS] :], store.sums.wide[level.start[CHILD_COUNTS] :]
    places, child_places = store.places[level.places :], store.places[half - level.places :]
    listed, bit = uint64(0), right_bit(level)
    for i in range(level.nodes):
        left, right, place = pairs[2 * i], pairs[2 * i + 1], places[i]
        counts[listed], child_places[listed] = left, place
        listed += uint64(left != 0)
        counts[listed], child_places[listed] = right, place | bit
        listed += uint64(right != 0)
    keep_list(child, int64(listed), level.start[COUNTS], level.start[CHILD_COUNTS], half - level.places)


@kernel
def first_list(levels: np.ndarray, depth: int, nodes: int, counts: int, children: int, places: int) -> None:
    keep_list(levels[depth], nodes, counts, children, places)
