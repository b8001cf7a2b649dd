"""The axis order: from the finest level up, merge the axis whose pairs look most alike."""

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel, summing
from poissoncodec.base.scalars import float32, int32, int64, uint32
from poissoncodec.entropy.laws.keys import float_bits
from poissoncodec.entropy.laws.splits import BATCH, each
from poissoncodec.models.pyramid.encode.sample import draw
from poissoncodec.models.pyramid.levels import CHILD_COUNTS, COUNTS, ORDER, Sums, coarsen, quotient
from poissoncodec.models.pyramid.sums import add_up, take

# What it costs, in the units of `_unlikeness`, to double a block's side. Near-ties keep blocks square.
SQUARENESS = 0.002
POISSON = 0.19  # the unlikeness of Poisson noise
OPEN = -1  # in the plan's order, an axis that is yet to be chosen


@inline
def _log(x: float32) -> float32:
    """ln x to within 0.004, in a form that vectorises."""
    bits = float_bits(x)
    fraction = float32(int32(bits & 0x7FFFFF)) * float32(2.0**-23)
    octaves = float32(int32(bits - (127 << 23))) * float32(2.0**-23)
    return (octaves + float32(0.346) * fraction * (float32(1) - fraction)) * float32(0.693147)


@summing
def _unlikeness(sums: Sums, level: Record, axis: int, noise: float, sample: np.ndarray) -> float:
    """The mean of log1p(z^2 / 4) over pairs with a count, where z^2 = (L - R)^2 / (noise (L + R))."""
    extent, stride, scale = uint32(level.extent[axis]), 1, float32(4 * noise)
    for later in range(axis + 1, level.axes):
        stride *= level.extent[later]
    score, pairs, per_stride, per_extent = float32(0), float32(0), 1 / stride, 1 / extent
    for rows in sample:
        for i in each(rows):
            row = quotient(rows.index[i], per_stride)
            position = uint32(row - quotient(row, per_extent) * extent)
            after = uint32(stride) if uint32(position + 1) < extent else uint32(0)
            rows.other[i] = rows.index[i] - uint32(stride) if position & 1 else rows.index[i] + after
        take(sums, level, int64(COUNTS), rows.other[:], int64(0), rows.count, rows.fetched[:])
        for i in each(rows):
            here, there = float32(rows.whole[i]), float32(rows.fetched[i])
            # A pair with two counts is twice as likely to be in the sample.
            weight = float32(rows.other[i] != rows.index[i]) * (float32(0.5) if there else float32(1))
            score += weight * _log(float32(1) + (here - there) / (scale * (here + there)) * (here - there))
            pairs += weight
    return score / pairs if pairs else 1.0


@glue
def _choose(sums: Sums, level: Record, sample: np.ndarray, wanted: int, density: float) -> int:
    choices = chosen = 0
    for axis in range(level.axes):
        if level.extent[axis] > 1:
            choices, chosen = choices + 1, axis
    if choices == 1:
        return chosen
    sample, noise = sample[: draw(sums, level, int64(0), density, wanted, sample)], 1.0
    for _ in range(3):
        least = quietest = np.inf
        for axis in range(level.axes):
            if level.extent[axis] > 1:
                unlikeness = _unlikeness(sums, level, axis, noise, sample)
                quietest, score = min(quietest, unlikeness), unlikeness + SQUARENESS * level.halvings[axis]
                if score <= least:
                    least, chosen = score, axis
        if quietest > POISSON / 2:
            break
        noise *= max(quietest / POISSON, 0.01)  # Values quieter than Poisson are judged by their own noise.
    return chosen


@kernel
def sum_levels(
    sums: Sums,
    levels: np.ndarray,
    plan: np.ndarray,
    sample: np.ndarray,
    depth: int,
    share: float,
    density: float,
    limit: int,
) -> int:
    """Sum up from the level at `depth`, until the total or a level that reaches `limit`. Returns its depth.

    An open axis is chosen on `share` of a level, of which about `density` is not zero at first.
    """
    while depth and levels[depth].union < limit:
        level, child, depth = levels[depth - 1], levels[depth], depth - 1
        if plan[ORDER, depth] == OPEN:
            wanted = max(min(child.nodes // 32, 2 * BATCH), int64(share * child.nodes), 96)
            plan[ORDER, depth] = _choose(sums, child, sample, wanted, density)
        coarsen(level, child, plan, plan[ORDER, depth])
        level.wide[CHILD_COUNTS], density = child.wide[COUNTS], min(2 * density, 1.0)
        level.union = add_up(sums, levels, depth, int64(COUNTS), child.union)
    return depth
