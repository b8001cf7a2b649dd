"""Samples of a level, on which the encoder makes its choices."""

import math

import numpy as np

from poissoncodec.base.jit import Record, step
from poissoncodec.base.scalars import int64
from poissoncodec.entropy.laws import BATCH
from poissoncodec.models.pyramid.levels import Store
from poissoncodec.models.pyramid.nonzero import GROUP, WINDOW, collect

RUN = 16
PROBES = 32  # If this many runs hold under one count each, the runs become whole windows.
GOLDEN = (math.sqrt(5) - 1) / 2  # Hops of this share keep step with no row length.


@step
def draw(store: Store, level: Record, sample: np.ndarray, least: int, share: float) -> tuple[int, float]:
    """Fill batches with the non-zero nodes of runs that are spread evenly over the level.

    It takes `least` nodes, or `share` of the level if that is more, as far as `sample` has room.
    Returns the number of batches and the share taken.
    """
    sample[0].count = 0
    for turn in range(PROBES if level.nodes >= 64 * WINDOW else 0):
        start = int64(turn * GOLDEN % 1 * (level.nodes - RUN))
        collect(store, level, start, start + RUN, sample[0])
    sparse = level.nodes >= 64 * WINDOW and sample[0].count < PROBES
    run = level.nodes if level.nodes <= least else WINDOW if sparse else RUN
    runs = (level.nodes + run - 1) // run
    hop = int64(runs * GOLDEN)
    while math.gcd(hop, runs) != 1:
        hop += 1
    batch = full = seen = at = 0
    sample[0].count = 0
    while seen < level.nodes and (full + sample[batch].count < least or seen < share * level.nodes):
        start, stop = at * run, min(at * run + run, level.nodes)
        while start < stop:
            if sample[batch].count > BATCH - GROUP:
                if batch + 1 == len(sample):
                    return batch + 1, seen / level.nodes
                batch, full = batch + 1, full + sample[batch].count
                sample[batch].count = 0
            reached = collect(store, level, start, stop, sample[batch])
            start, seen = reached, seen + reached - start
        at += hop - (runs if at + hop >= runs else 0)
    return batch + 1, seen / level.nodes


@step
def size(sample: np.ndarray) -> int:
    count = 0
    for nodes in sample:
        count += nodes.count
    return count
