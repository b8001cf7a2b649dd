"""The axis order: from the finest level up, merge the axis whose pairs look most alike."""

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel, summing
from poissoncodec.base.scalars import float32, int64, uint32
from poissoncodec.entropy.laws import each
from poissoncodec.models.pyramid.levels import COUNTS, ORDER, Store, add_up, coarsen, finest, gather, quotient
from poissoncodec.models.pyramid.sample import GOLDEN, draw

# What it costs, in the units of `_unlikeness`, to double a block's side. Near-ties keep blocks square.
SQUARENESS = 0.002


@inline
def _log(x: float32) -> float32:
    """ln x to within 0.004, in a form that vectorises."""
    bits = np.float32(x).view(np.int32)
    fraction = float32(bits & 0x7FFFFF) * float32(2.0**-23)
    octaves = float32(bits) * float32(2.0**-23) - float32(127)
    return (octaves + float32(0.346) * fraction * (float32(1) - fraction)) * float32(0.693147)


@summing
def _unlikeness(store: Store, level: Record, axis: int, sample: np.ndarray) -> float:
    """The mean of log1p(z^2 / 4) over the pairs that hold a count, where z^2 = (L - R)^2 / (L + R)."""
    extent, stride = uint32(level.extent[axis]), 1
    for later in range(axis + 1, level.axes):
        stride *= level.extent[later]
    score, pairs, per_stride, per_extent = float32(0), float32(0), 1 / stride, 1 / extent
    for nodes in sample:
        for i in each(nodes):
            row = quotient(nodes.index[i], per_stride)
            position = uint32(row - quotient(row, per_extent) * extent)
            after = uint32(stride) if position + 1 < extent else uint32(0)
            nodes.other[i] = nodes.index[i] - uint32(stride) if position & 1 else nodes.index[i] + after
        gather(store.sums, level, int64(COUNTS), nodes.other, nodes.count, nodes.fetched)
        for i in each(nodes):
            here, there = float32(nodes.whole[i]), float32(nodes.fetched[i])
            # A pair with two counts is twice as likely to be in the sample.
            weight = float32(nodes.other[i] != nodes.index[i]) * (float32(0.5) if there else float32(1))
            score += weight * _log(
                float32(1) + (here - there) / (float32(4) * (here + there)) * (here - there)
            )
            pairs += weight
    return score / pairs if pairs else 1.0


@glue
def _choose(store: Store, level: Record, sample: np.ndarray, share: float) -> int:
    choices = chosen = 0
    for axis in range(level.axes):
        if level.extent[axis] > 1:
            choices, chosen = choices + 1, axis
    if choices == 1:
        return chosen
    sample = sample[: draw(store, level, sample, int64(1024), share)[0]]
    for nodes in sample:
        gather(store.sums, level, int64(COUNTS), nodes.index, nodes.count, nodes.whole)
    least = np.inf
    for axis in range(level.axes):
        if level.extent[axis] > 1:
            score = _unlikeness(store, level, axis, sample) + SQUARENESS * level.halvings[axis]
            if score <= least:
                least, chosen = score, axis
    return chosen


@kernel
def build(
    store: Store,
    levels: np.ndarray,
    plan: np.ndarray,
    axes: int,
    wide: bool,
    sample: np.ndarray,
    share: float,
) -> bool:
    """Sum the cells up to the total, choosing the order where the plan has -1. False on overflow."""
    finest(levels[-1], plan, axes, len(store.sums.narrow) // 2)
    levels[-1].wide[COUNTS] = wide
    for depth in range(len(levels) - 2, -1, -1):
        if plan[ORDER, depth] < 0:
            plan[ORDER, depth] = _choose(store, levels[depth + 1], sample, share)
        coarsen(levels[depth], levels[depth + 1], plan, plan[ORDER, depth])
        levels[depth].union = add_up(store, levels[depth], levels[depth + 1], int64(COUNTS))
        if levels[depth].union >> 62:
            return False
    return True


@kernel
def likely_ceiling(store: Store, levels: np.ndarray) -> int:
    """The largest value in a sample of the cells, if it often fills two neighbours; otherwise 0."""
    cells, top, pairs, filled = levels[-1].nodes, 0, 0, 0
    for turn in range(min(cells - 1, 1024)):
        at = int64(turn * GOLDEN % 1 * (cells - 1))
        if levels[-1].wide[COUNTS]:
            here, there = store.sums.wide[at], store.sums.wide[at + 1]
        else:
            here, there = int64(store.sums.narrow[at]), int64(store.sums.narrow[at + 1])
        if here > top:
            top, pairs = here, 0
        pairs += (here == top) & (there == top)
        filled += here > 0
    return top if pairs >= max(4, filled // 100) else 0
