"""Weighted least squares that admits a feature only when it pays its price."""

import numpy as np

from poissoncodec.base.jit import Record, records, step, summing
from poissoncodec.base.scalars import float32, float64, int64
from poissoncodec.entropy.laws import BATCH
from poissoncodec.models.pyramid.levels import SLOTS
from poissoncodec.models.pyramid.rule import CONSTANT

MOST = SLOTS // 2

SYSTEM = records(
    weight=(float32, BATCH),
    target=(float32, BATCH),
    count=int64,
    slots=(int64, MOST),
    chosen=(int64, MOST),
    least_pivot=(float64, MOST),
    normal=(float64, (MOST, MOST + 1)),  # the normal equations; column `count` is their right side
)


@summing
def _dot(a: np.ndarray, b: np.ndarray, weight: np.ndarray, count: int) -> float32:
    total = float32(0)
    for i in range(count):
        total += a[i] * weight[i] * b[i]
    return total


@step
def pose(system: Record, prices: np.ndarray, parity: int) -> None:
    """Start a problem in the slots of one parity that have a finite price."""
    system.count = 0
    for slot in range(parity, SLOTS, 2):
        if prices[slot] < np.inf:
            system.slots[system.count] = slot
            system.count += 1
    for row in range(system.count):
        for column in range(system.count + 1):
            system.normal[row, column] = 0


@step
def accumulate(system: Record, nodes: Record) -> None:
    """Add a batch, whose weights and targets are in `system`."""
    for row in range(system.count):
        feature = nodes.feature[system.slots[row]]
        for column in range(row, system.count):
            other = nodes.feature[system.slots[column]]
            system.normal[row, column] += _dot(feature, other, system.weight, nodes.count)
        system.normal[row, system.count] += _dot(feature, system.target[:], system.weight, nodes.count)


@step
def solve(system: Record, prices: np.ndarray, free: int, weights: np.ndarray) -> int:
    """Admit features one by one, best first, by Gauss-Jordan steps. Returns how many.

    The first `free` of them pay nothing. Of the dispersion's weights, only the constant may be negative.
    """
    count, normal = system.count, system.normal
    nats, first_positive = (0.25, CONSTANT + 1) if system.slots[0] & 1 else (0.5, SLOTS)
    for row in range(count):
        system.chosen[row], system.least_pivot[row] = False, 1e-4 * normal[row, row]
        for column in range(row):
            normal[row, column] = normal[column, row]
    admitted = 0
    while True:
        best, most = -1, 0.0
        for row in range(count):
            if system.chosen[row] or not normal[row, row] > system.least_pivot[row]:
                continue
            weight = normal[row, count] / normal[row, row]
            profit = nats * weight * normal[row, count] - prices[system.slots[row]] * (admitted >= free)
            allowed = weight > 0 or system.slots[row] < first_positive
            for other in range(count):
                if system.chosen[other] and system.slots[other] >= first_positive:
                    allowed &= normal[other, count] > normal[other, row] * weight
            if allowed and profit > most:
                best, most = row, profit
        if best < 0:
            break
        system.chosen[best], admitted, scale = True, admitted + 1, 1 / normal[best, best]
        for column in range(count + 1):
            normal[best, column] *= scale
        for row in range(count):
            factor = normal[row, best] if row != best else 0.0
            for column in range(count + 1):
                normal[row, column] -= factor * normal[best, column]
    for row in range(count):
        weights[system.slots[row]] = normal[row, count] if system.chosen[row] else 0.0
    return admitted
