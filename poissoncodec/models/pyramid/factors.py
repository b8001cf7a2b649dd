"""Row and column factors: a profile of the lean along the axis that a level splits."""

import math

import numpy as np

from poissoncodec.base.jit import Record, glue, step
from poissoncodec.base.scalars import float32, int64
from poissoncodec.entropy.laws import each
from poissoncodec.models.pyramid.echoes import imbalance
from poissoncodec.models.pyramid.levels import Store
from poissoncodec.models.pyramid.nodes import load, observe
from poissoncodec.models.pyramid.nonzero import next_batch


@step
def correlation(level: Record, sample: np.ndarray, sample_splits: np.ndarray, sums: np.ndarray) -> float:
    """How alike the fitted residuals at one position are, less two standard errors."""
    for position in range(level.length):
        sums[0, position] = sums[1, position] = 0
    squares = count = 0.0
    for batch in range(len(sample)):
        nodes, splits = sample[batch], sample_splits[batch]
        for i in each(nodes):
            n = float32(splits.n[i])
            residual = float32(2 * splits.k[i] - splits.n[i]) - n * float32(splits.lean[i])
            nodes.near[0, i] = residual / np.sqrt(max(n * splits.dispersion[i], float32(1)))
        for i in each(nodes):
            residual = min(max(nodes.near[0, i], -3.0), 3.0)
            sums[0, nodes.position[i]] += residual
            sums[1, nodes.position[i]] += 1
            squares += residual * residual
        count += nodes.count
    products, pairs = -squares, -count
    for position in range(level.length):
        products += sums[0, position] ** 2
        pairs += sums[1, position] ** 2
    return products * count / (pairs * squares) - 2 * math.sqrt(2 / pairs) if pairs * squares > 0 else 0.0


@glue
def measure(
    store: Store,
    level: Record,
    child: Record,
    nodes: Record,
    splits: Record,
    sums: np.ndarray,
    typical: float,
) -> float:
    """Set the level's profile from all of its splits, and return the bits that it takes to send.

    Nodes far above the `typical` count, such as a peak's, count for less than their size.
    """
    for position in range(level.length):
        sums[0, position] = sums[1, position] = 0
    at, damping = int64(0), float32(1 / (4 * typical))
    while at < level.nodes:
        at = next_batch(store, level, at, level.nodes, nodes)
        load(store, level, child, nodes, splits)
        observe(store, child, nodes, splits)
        for i in each(nodes):
            weight = float32(1) / max(float32(1), float32(splits.n[i]) * damping)
            nodes.near[0, i] = weight * imbalance(nodes, splits, i)
            nodes.near[1, i] = weight * float32(splits.n[i])
        for i in each(nodes):
            sums[0, nodes.position[i]] += nodes.near[0, i]
            sums[1, nodes.position[i]] += nodes.near[1, i]
    excess = total = 0.0
    for position in range(level.length):
        excess += sums[0, position] ** 2 / sums[1, position] - 1 if sums[1, position] else 0.0
        total += sums[1, position]
    if excess <= 0:
        return np.inf
    # A step finer than the noise of the estimate, or than the splits' own scatter, buys nothing.
    spread = math.sqrt(excess / total)
    size = max(2 * math.sqrt(level.length / total), spread / 24)
    level.profile_order = min(int64(math.log2(1 + spread / size * 0.8)), 7)
    bits = 0.0
    for position in range(level.length):
        lean = sums[0, position] / (sums[1, position] + 0.5 * total / excess)
        factor = min(max(int64(np.floor(lean / size + 0.5)), -9999), 9999)
        level.profile[position] = factor
        folded = ((factor << 1) ^ (factor >> 63)) >> level.profile_order
        bits += 2 * int64(math.log2(folded + 1)) + 1 + level.profile_order
    return bits
