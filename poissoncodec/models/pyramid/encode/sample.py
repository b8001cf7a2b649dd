"""Samples of a level, on which the encoder makes its choices."""

import math

import numpy as np

from poissoncodec.base.flags import WINDOW
from poissoncodec.base.geometry import GOLDEN
from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import int64, uint64
from poissoncodec.entropy.laws.keys import bit_length
from poissoncodec.entropy.laws.splits import BATCH, each
from poissoncodec.models.pyramid.levels import COUNTS, Sums
from poissoncodec.models.pyramid.nonzero import collect
from poissoncodec.models.pyramid.sums import take

SHORTEST_RUN, NODES_A_RUN = 16, 6
RARE = 24  # Counts that fewer than one in this many of a stratum reach get a stratum of their own.
STRATUM = 64  # nodes in each stratum but the first


@step
def draw(sums: Sums, level: Record, above: int, density: float, wanted: int, sample: np.ndarray) -> int:
    """Fill batches with nodes whose counts exceed `above`, from runs that are spread evenly over the level.

    About `density` of the nodes are such. Sets each batch's `whole` and `weight`. Returns how many.
    """
    run = (
        level.nodes if level.nodes <= wanted else int64(min(max(NODES_A_RUN / density, SHORTEST_RUN), WINDOW))
    )
    runs = (level.nodes + run - 1) // run
    hop = int64(runs * GOLDEN)
    while math.gcd(hop, runs) != 1:
        hop += 1
    batch = seen = turn = start = stop = int64(0)
    sample[0].count = 0
    while seen < level.nodes and batch * BATCH + sample[batch].count < wanted:
        if sample[batch].count == BATCH:
            if batch + 1 == len(sample):
                break
            batch += 1
            sample[batch].count = 0
        if start == stop:
            start, stop = turn * run, min(turn * run + run, level.nodes)
            turn += hop - (runs if turn + hop >= runs else 0)
        reached = collect(sums, level, above, start, stop, sample[batch])
        start, seen = reached, seen + reached - start
    for rows in sample[: batch + 1]:
        rows.weight = level.nodes / seen
        take(sums, level, int64(COUNTS), rows.index[:], int64(0), rows.count, rows.whole[:])
    return batch + 1


@inline
def _common(stratum: np.ndarray) -> tuple[int, int]:
    """The least 2^j - 1 that only a stratum's rare counts exceed, and how many do."""
    union = size = rare = int64(0)
    for rows in stratum:
        size += rows.count
        for i in each(rows):
            union |= rows.whole[i]
    bound = (1 << bit_length(union)) - 1
    while bound > 1:
        exceeding = 0
        for rows in stratum:
            for i in each(rows):
                exceeding += rows.whole[i] > bound >> 1
        if exceeding * RARE > size:
            break
        bound, rare = bound >> 1, exceeding
    return bound, rare


@inline
def draw_strata(sums: Sums, level: Record, density: float, wanted: int, sample: np.ndarray) -> int:
    """Draw the non-zero nodes, then ever larger and rarer counts, which would be missed or overweighted."""
    first = kept = above = int64(0)
    while True:
        kept += draw(sums, level, above, density, wanted, sample[kept:])
        weight = sample[first].weight
        if weight == 1 or kept == len(sample):
            return kept
        bound, rare = _common(sample[first:kept])
        if level.union >> 1 <= bound or bound <= above:
            return kept
        for rows in sample[first:kept]:
            common = uint64(0)
            for i in each(rows):
                rows.index[common] = rows.index[i]
                common += uint64(rows.whole[i] <= bound)
            rows.count = common
        first, above, density, wanted = kept, bound, (rare + 0.1) * weight / level.nodes, int64(STRATUM)
