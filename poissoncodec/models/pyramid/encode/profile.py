"""Row and column factors: a profile of the bias along the axis that a level splits."""

import math

import numpy as np

from poissoncodec.base.jit import Record, inline, summing
from poissoncodec.base.scalars import float32, int64, uint32
from poissoncodec.entropy.laws.splits import each
from poissoncodec.models.pyramid.levels import Store
from poissoncodec.models.pyramid.nonzero import next_batch, ungrouped
from poissoncodec.models.pyramid.rows import imbalance, load, observe


@inline
def _clear(level: Record, sums: np.ndarray) -> None:
    for position in range(level.length):
        sums[0, position] = sums[1, position] = 0


@summing
def _add_by_position(level: Record, rows: Record, sums: np.ndarray) -> None:
    for row in range(2):
        terms, totals, total = rows.observed[row], sums[row], float32(0)
        if not rows.straight:
            for i in each(rows):
                totals[uint32(rows.position[i])] += terms[i]
        elif level.inner == 1:
            totals = totals[rows.position[0] :]
            for i in each(rows):
                totals[i] += terms[i]
        else:
            for i in each(rows):
                total += terms[i]
            totals[rows.position[0]] += total


@inline
def correlation(level: Record, sample: np.ndarray, sums: np.ndarray) -> float:
    """How alike the fitted residuals at one position are, less two standard errors."""
    _clear(level, sums)
    squares = count = 0.0
    for rows in sample:
        for i in each(rows):
            n = float32(rows.n[i])
            residual = imbalance(rows, i) - n * float32(rows.bias[i] - rows.even_bias[i])
            residual /= np.sqrt(max(n * rows.dispersion[i], float32(1)))
            rows.observed[0, i], rows.observed[1, i] = min(max(residual, float32(-3)), float32(3)), 1
        for i in each(rows):
            squares += rows.observed[0, i] ** 2
        _add_by_position(level, rows, sums)
        count += rows.count
    products, pairs = -squares, -count
    for position in range(level.length):
        products += sums[0, position] ** 2
        pairs += sums[1, position] ** 2
    return products * count / (pairs * squares) - 2 * math.sqrt(2 / pairs) if pairs * squares > 0 else 0.0


@inline
def measure(store: Store, level: Record, rows: Record, sums: np.ndarray, typical: float) -> float:
    """Set the level's profile from all of its splits, and return the bits that it takes to send.

    Nodes far above the `typical` count, such as a peak's, count for less than their size.
    """
    _clear(level, sums)
    at, damping = int64(0), float32(1 / (4 * typical))
    while at < level.nodes:
        at = next_batch(store, level, ungrouped(level), at, rows)
        load(store, level, rows)
        observe(store.sums, level, rows)
        for i in each(rows):
            weight = float32(1) / max(float32(1), float32(rows.n[i]) * damping)
            rows.observed[0, i] = weight * imbalance(rows, i)
            rows.observed[1, i] = weight * float32(rows.n[i])
        _add_by_position(level, rows, sums)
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
        bias = sums[0, position] / (sums[1, position] + 0.5 * total / excess)
        factor = min(max(int64(np.floor(bias / size + 0.5)), -9999), 9999)
        level.profile[position] = factor
        folded = ((factor << 1) ^ (factor >> 63)) >> level.profile_order
        bits += 2 * int64(math.log2(folded + 1)) + 1 + level.profile_order
    return bits
