"""Weighted least squares that admits a feature only when it pays its price."""

import numpy as np

from poissoncodec.base.jit import Record, inline, records, step, summing
from poissoncodec.base.scalars import float32, float64, int64
from poissoncodec.entropy.laws.splits import ROW
from poissoncodec.models.pyramid.levels import SLOTS
from poissoncodec.models.pyramid.predictor import CONSTANT

MOST = SLOTS // 2
TARGET = SLOTS  # the row of `feature` with the bias's targets; the dispersion's follow
AT_ONCE = 4  # columns

SYSTEM = records(
    weight=(float32, ROW),
    count=int64,
    slots=(int64, MOST + AT_ONCE),  # followed by the row of the targets
    chosen=(int64, MOST),
    posed=(float64, (MOST, MOST + AT_ONCE)),  # the normal equations; column `count` is their right side
    normal=(float64, (MOST, MOST + 1)),  # the same, as they are solved
)


@inline
def pose(system: Record, prices: np.ndarray, parity: int) -> None:
    """Start a problem in the slots of one parity that have a finite price."""
    system.count = 0
    for slot in range(parity, SLOTS, 2):
        if prices[slot] < np.inf:
            system.slots[system.count] = slot
            system.count += 1
    for column in range(system.count, system.count + AT_ONCE):
        system.slots[column] = TARGET + parity
    for row in range(system.count):
        for column in range(system.count + AT_ONCE):
            system.posed[row, column] = 0


@summing
def accumulate(system: Record, rows: Record) -> None:
    """Add a batch, whose weights are in `system`."""
    slots, feature = system.slots, rows.feature
    for row in range(system.count):
        own, posed = feature[slots[row]], system.posed[row]
        for column in range(row, system.count + 1, AT_ONCE):
            a, b = feature[slots[column]], feature[slots[column + 1]]
            c, d = feature[slots[column + 2]], feature[slots[column + 3]]
            of_a = of_b = of_c = of_d = float32(0)
            for i in range(rows.count):
                term = own[i] * system.weight[i]
                of_a, of_b = of_a + term * a[i], of_b + term * b[i]
                of_c, of_d = of_c + term * c[i], of_d + term * d[i]
            for offset, product in enumerate((of_a, of_b, of_c, of_d)):
                posed[column + offset] += product


@inline
def _allowed(system: Record, row: int, coefficient: float) -> bool:
    """Whether a feature may join. Of the dispersion's coefficients, only the constant may be negative."""
    if not system.slots[row] & 1:
        return True
    allowed, normal = coefficient > 0 or system.slots[row] == CONSTANT, system.normal
    for other in range(system.count):
        if system.chosen[other] and system.slots[other] != CONSTANT:
            allowed &= normal[other, system.count] > normal[other, row] * coefficient
    return allowed


@inline
def _admit(system: Record, row: int) -> None:
    """One Gauss-Jordan step."""
    normal, system.chosen[row] = system.normal, True
    scale = 1 / normal[row, row]
    for column in range(system.count + 1):
        normal[row, column] *= scale
    for other in range(system.count):
        factor = normal[other, row] if other != row else 0.0
        for column in range(system.count + 1):
            normal[other, column] -= factor * normal[row, column]


@step
def solve(system: Record, prices: np.ndarray, free: int, fixed: float, solution: np.ndarray) -> int:
    """Admit features one by one, best first, and return how many. The first `free` of them pay nothing.

    Unless `fixed` is 0, the first feature has that coefficient.
    """
    count, normal, posed = system.count, system.normal, system.posed
    nats = 0.25 if system.slots[0] & 1 else 0.5
    for row in range(count):
        for column in range(count):
            normal[row, column] = posed[min(row, column), max(row, column)]
        normal[row, count], system.chosen[row] = posed[row, count] - fixed * posed[0, row], False
    admitted = first = int64(fixed != 0)
    while True:
        best, most = -1, 0.0
        for row in range(first, count):
            if not system.chosen[row] and normal[row, row] > 1e-4 * posed[row, row]:
                coefficient = normal[row, count] / normal[row, row]
                price = prices[system.slots[row]] if admitted >= free else 0.0
                profit = nats * coefficient * normal[row, count] - price
                if profit > most and _allowed(system, row, coefficient):
                    best, most = row, profit
        if best < 0:
            break
        _admit(system, best)
        admitted += 1
    for row in range(count):
        solution[system.slots[row]] = fixed if row < first else normal[row, count] * system.chosen[row]
    return admitted
