"""Samples of a level, on which the encoder makes its choices."""

import math

import numpy as np
from numpy import int64

from ...entropy.laws import BATCH
from ...jit import Record, step
from .levels import Store
from .nonzero import GROUP, collect

RUN = 16
GOLDEN = (math.sqrt(5) - 1) / 2  # Hops of this share keep step with no row length.


@step
def draw(store: Store, level: Record, sample: np.ndarray, least: int, share: float) -> tuple[int, float]:
    """Fill batches with the non-zero nodes of runs that are spread evenly over the level.

    It takes `least` nodes, or `share` of the level if that is more, as far as `sample` has room.
    Returns the number of batches and the share taken.
    """
    run = RUN if level.wide[0] or level.nodes < 1 << 18 else 2 * RUN
    runs = (level.nodes + run - 1) // run
    hop = int64(runs * GOLDEN)
    while math.gcd(hop, runs) != 1:
        hop += 1
    batch = full = taken = at = 0
    sample[0].count = 0
    while taken < runs and (full + sample[batch].count < least or taken < share * runs):
        if sample[batch].count > BATCH - GROUP:
            if batch + 1 == len(sample):
                break
            batch, full = batch + 1, full + sample[batch].count
            sample[batch].count = 0
        collect(store, level, at * run, min(at * run + run, level.nodes), sample[batch])
        at, taken = at + hop - (runs if at + hop >= runs else 0), taken + 1
    return batch + 1, taken / runs


@step
def size(sample: np.ndarray) -> int:
    count = 0
    for nodes in sample:
        count += nodes.count
    return count
