"""From the list of a sparse tile's counts to its pyramid, whose last levels are lists too."""

import math

import numpy as np

from poissoncodec.base.geometry import Field, any_order, levels_of, square
from poissoncodec.base.jit import kernel
from poissoncodec.base.scalars import int64, uint32, uint64
from poissoncodec.entropy.laws.splits import NARROW_LIMIT
from poissoncodec.models.protocol import Sparse
from poissoncodec.models.pyramid.encode.build import Pyramid, build, open_plan, ordered, sum_up
from poissoncodec.models.pyramid.framing import outline
from poissoncodec.models.pyramid.levels import COUNTS, MARGIN, Store, lay_out, quotient, values
from poissoncodec.models.pyramid.lists import first_list, keep_list, right_bit, to_index, to_places
from poissoncodec.models.pyramid.workspace import MOST_LISTED_LEVELS, Room, nodes_at, workspace

# Levels are listed while under about this share of their nodes hold a count.
LISTED_DENSITY = 0.4
# The order of the listed levels is chosen on a crop of about this many counts, and within these sizes.
CROP_COUNTS, CROP_CELLS = 2048, (1 << 12, 1 << 18)


def _listed_levels(cells: Sparse) -> int:
    return int(math.log2(max(LISTED_DENSITY * math.prod(cells.shape) / len(cells.index), 1)))


def would_list(cells: Sparse) -> bool:
    fits = sum(levels_of(cells.shape)) <= MOST_LISTED_LEVELS and cells.counts.sum(dtype=float) < NARROW_LIMIT
    return fits and _listed_levels(cells) > 0


def finest_order(cells: Sparse) -> tuple[int, ...]:
    """The order of as many of the last levels as a dense crop around a middling count has."""
    shape, size = cells.shape, math.prod(cells.shape)
    wanted = min(max(CROP_COUNTS * size // max(len(cells.index), 1), CROP_CELLS[0]), CROP_CELLS[1])
    sides = [1 << levels for levels in square(shape, 1 << (wanted - 1).bit_length())]
    middle = np.unravel_index(cells.index[len(cells.index) // 2], shape)
    # The crop is aligned as the blocks are, and avoids the clipped ones at the ends.
    starts = [
        max(min(int(at) // side, whole // side - 1), 0) * side
        for at, side, whole in zip(middle, sides, shape, strict=True)
    ]
    crop = np.zeros(list(map(min, sides, shape)), np.int32)
    corners = [(at, at + side - 1) for at, side in zip(starts, crop.shape, strict=True)]
    first, last = np.asarray(np.ravel_multi_index(corners, shape), np.uint32)
    near = slice(cells.index.searchsorted(first), cells.index.searchsorted(last, "right"))
    box = np.array([shape, starts, crop.shape])
    _crop(cells.index[near], cells.counts[near].astype(np.int32), box, crop.reshape(-1))
    return build(crop, int(crop.max()), any_order(crop.shape), True, False).tile.order


@kernel
def _crop(index: np.ndarray, counts: np.ndarray, box: np.ndarray, out: np.ndarray) -> None:
    """The rows of `box` are the tile's shape, and the crop's start and shape."""
    for i in range(len(index)):
        rest, at, stride = index[i], 0, 1
        for axis in range(box.shape[1] - 1, -1, -1):
            outer = quotient(rest, 1 / box[0, axis])
            within, rest = rest - outer * box[0, axis] - box[1, axis], outer
            if not 0 <= within < box[2, axis]:
                break
            at, stride = at + within * stride, stride * box[2, axis]
        else:
            out[at] = counts[i]


@kernel
def _sort_keys(
    levels: np.ndarray, first: int, places: np.ndarray, nodes: np.ndarray, keys: np.ndarray
) -> None:
    """Each cell's node in the first list, then its way down from there, then its own number."""
    for depth in range(first, len(levels) - 1):
        shift = uint32(levels[depth].position_shift - 1 & 31)
        for i in range(len(keys)):
            nodes[i] = uint32(nodes[i] << 1) | uint32(places[i] >> shift) & uint32(1)
    for i in range(len(keys)):
        keys[i] = uint64(nodes[i]) << uint64(32) | uint64(i)


@kernel
def _merge_up(
    store: Store, levels: np.ndarray, first: int, nodes: int, free: int
) -> tuple[int, int, int, int]:
    """Make each list from the one below it. The last starts the places, and lies at `free` in the sums.

    Returns the first list's length, and where its counts, children and places are.
    """
    sums, places, counts, at = store.sums.wide, store.places, free, 0
    children = free = counts + nodes
    for depth in range(len(levels) - 2, first - 1, -1):
        level, bit = levels[depth], right_bit(levels[depth])
        below, below_places, pairs, own_places = sums[counts:], places[at:], sums[free:], places[at + nodes :]
        for i in range(2 * nodes):
            pairs[i] = 0
        node, previous = uint64(0), uint32(below_places[0] & ~bit)
        for i in range(nodes):
            place = uint32(below_places[i] & ~bit)
            node, previous = node + uint64(place != previous), place
            pairs[node + node + uint64(place != below_places[i])], own_places[node] = below[i], place
        at, nodes, children = at + nodes, int64(node) + 1, free
        counts, free, union = children + 2 * nodes, children + 3 * nodes, 0
        own = sums[counts:]
        for i in range(nodes):
            own[i] = pairs[2 * i] + pairs[2 * i + 1]
            union |= own[i]
        level.union = union
        if depth > first:
            keep_list(level, nodes, counts, children, at)
    return nodes, counts, children, at


def build_listed(cells: Sparse, tile: Field, choose: bool, best: bool) -> tuple[Pyramid, Sparse]:
    """Also returns the cells in the order of the last list. With `choose`, the levels take the best order."""
    _, axes, order, _ = outline(tile)
    depth, size, listed = len(order), len(cells.index), _listed_levels(cells)
    if choose:
        finest = finest_order(cells)[-listed:]
        listed, rest = len(finest), list(tile.order)
        for axis in finest:
            rest.remove(axis)
        tile = Field(tile.shape, (*rest, *finest))
    first, levels = depth - listed, workspace.levels[: depth + 1]
    rows = open_plan(tile, first if choose else 0)
    room = Room(nodes_at(tile, first), (listed + 1) * size + MARGIN)
    store = workspace.store(room, False)
    lay_out(levels, rows, len(axes), first, listed, room.pyramid)

    places, nodes, keys = np.empty(size, np.uint32), cells.index.copy(), np.empty(size, np.uint64)
    to_places(levels, depth, rows, nodes, places)
    to_index(levels, first, rows, places, nodes)
    _sort_keys(levels, first, places, nodes, keys)
    keys.sort(kind="stable")  # It merges the runs that C order leaves.
    moved = np.bitwise_and(keys, 0xFFFFFFFF, out=keys).view(np.int64)
    cells = Sparse(cells.shape, cells.index.take(moved), cells.counts.take(moved))
    store.places[:size] = places.take(moved)
    store.sums.wide[room.first_list : room.first_list + size] = cells.counts
    length, counts, children, at = _merge_up(store, levels, first, size, room.first_list)

    # The first list is also the last of the full levels.
    to_index(levels, first, rows, store.places[at:], nodes[:length])
    levels[first]["wide"][COUNTS] = True
    full = values(store, levels[first])
    full[:] = 0
    full[nodes[:length]] = store.sums.wide[counts : counts + length]
    total, _ = sum_up(levels, rows, room, first, False, length / len(full), best)
    first_list(levels, first, length, counts, children, at)
    return Pyramid(ordered(tile, rows) if choose else tile, levels, room, total, 0, listed), cells
