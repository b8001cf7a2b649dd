"""A batch of a level's non-zero nodes: where they lie, and what there is to split in each."""

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, records, step
from poissoncodec.base.scalars import float32, float64, int64, uint32
from poissoncodec.entropy.laws import BATCH, each
from poissoncodec.models.pyramid.levels import COUNTS, LIVE, SLOTS, Store, gather, quotient
from poissoncodec.models.pyramid.nonzero import GROUP, WINDOW

NODES = records(
    index=(uint32, BATCH),
    position=(uint32, BATCH),  # along the axis that is split
    left=(uint32, BATCH),  # the children's indices; equal where there is no right child
    right=(uint32, BATCH),
    anchor=(uint32, BATCH),  # the flag that the node lies under
    other=(uint32, BATCH),
    whole=(int64, BATCH),
    live=(int64, BATCH),
    # The left child's count is basis + k, or basis - k where the split is one of holes.
    basis=(int64, BATCH),
    holes=(np.uint8, BATCH),
    even_lean=(float64, BATCH),  # the lean of a uniform intensity
    fetched=(int64, BATCH),
    fetched_live=(int64, BATCH),
    near=(float32, (2, BATCH)),
    feature=(float32, (SLOTS, BATCH)),
    total=(float32, (2, BATCH)),
    heard=(float32, (BATCH, 4)),
    said=(float32, (BATCH, 4)),
    cost=(np.int32, (3, BATCH)),  # under the binomial, under the rule, and under a rule on trial
    filled=(np.uint64, WINDOW // 8),
    masks=(np.uint64, WINDOW // GROUP),
    count=int64,
)


@step
def load(store: Store, level: Record, child: Record, nodes: Record, splits: Record) -> None:
    """From the nodes' indices to their splits under a uniform intensity.

    A split whose outcome is certain has n = 0. Under a ceiling, a block that is more than half full
    splits its holes: what it lacks to be full.
    """
    inner, length, last_lean = uint32(level.inner), uint32(level.length), level.last_lean
    per_inner, per_length, odd = 1 / level.inner, 1 / level.length, uint32(child.extent[level.axis] % 2)
    splits.count, final = nodes.count, uint32(level.length - 1)
    gather(store.sums, level, int64(COUNTS), nodes.index, nodes.count, nodes.whole)
    for i in each(nodes):
        index = nodes.index[i]
        row = quotient(index, per_inner)
        slab = quotient(row, per_length)
        position, left = uint32(row - slab * length), uint32(index + uint32(uint32(row - slab * odd) * inner))
        nodes.position[i], nodes.left[i] = position, left
        nodes.right[i] = left if (position == final) & (odd != 0) else uint32(left + inner)
    if level.exposed:
        _expose(store, level, child, nodes, splits)
    else:
        for i in each(nodes):
            whole, lone = nodes.whole[i], nodes.left[i] == nodes.right[i]
            nodes.basis[i], splits.n[i] = whole if lone else 0, 0 if lone else whole
            splits.lean[i] = nodes.even_lean[i] = last_lean if nodes.position[i] == final else 0.0
    splits.tail = 0


@glue
def _expose(store: Store, level: Record, child: Record, nodes: Record, splits: Record) -> None:
    gather(store.sums, level, int64(LIVE), nodes.index, nodes.count, nodes.live)
    gather(store.sums, child, int64(LIVE), nodes.left, nodes.count, nodes.fetched)
    ceiling = level.ceiling
    for i in each(nodes):
        whole, live, left = nodes.whole[i], nodes.live[i], nodes.fetched[i]
        lacking = ceiling * live - whole
        holes = (lacking >= 0) & (lacking < whole)
        nodes.holes[i] = holes
        nodes.basis[i] = whole if left == live else ceiling * left if holes else 0
        splits.n[i] = 0 if (left == 0) | (left == live) else lacking if holes else whole
        splits.lean[i] = nodes.even_lean[i] = (2 * left - live) / max(live, 1)


@step
def observe(store: Store, child: Record, nodes: Record, splits: Record) -> None:
    """The encoder's k."""
    gather(store.sums, child, int64(COUNTS), nodes.left, nodes.count, splits.k)
    for i in each(nodes):
        splits.k[i] = abs(splits.k[i] - nodes.basis[i])


@inline
def _settle(sums: np.ndarray, nodes: Record) -> None:
    for i in each(nodes):
        sums[nodes.right[i]] = nodes.whole[i]
    for i in each(nodes):
        sums[nodes.left[i]] = nodes.fetched[i]


@step
def settle(store: Store, level: Record, child: Record, nodes: Record, splits: Record) -> int:
    """Store the children that the decoder's k gives. Returns their OR: negative if they are impossible."""
    union = 0
    for i in each(nodes):
        basis, k = nodes.basis[i], splits.k[i]
        left = basis - k if level.exposed and nodes.holes[i] else basis + k
        right = nodes.whole[i] - left
        union |= left | right
        nodes.fetched[i], nodes.whole[i] = left, right
    if child.wide[COUNTS]:
        _settle(store.sums.wide[child.start[COUNTS] :], nodes)
    else:
        _settle(store.sums.narrow[child.start[COUNTS] :], nodes)
    return union


@step
def find_anchors(level: Record, above: Record, nodes: Record) -> None:
    """The place of the flag of each node's block in level `above`, which may be the level itself."""
    start, stride = uint32(above.flag_start), uint32(1)
    for i in each(nodes):
        nodes.anchor[i], nodes.other[i] = start, nodes.index[i]
    for axis in range(level.axes - 1, -1, -1):
        extent, per_extent = uint32(level.extent[axis]), 1 / level.extent[axis]
        shift = uint32((above.halvings[axis] - level.halvings[axis]) & 31)
        for i in each(nodes):
            rest = quotient(nodes.other[i], per_extent) if axis else uint32(0)
            nodes.anchor[i] += uint32(uint32(nodes.other[i] - rest * extent) >> shift) * stride
            nodes.other[i] = rest
        stride = uint32(stride * above.extent[axis])
