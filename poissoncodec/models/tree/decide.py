"""Class 0 against class 1, as the paper's equations 3 and 4 decide. Ties go to class 0."""

import math
from collections.abc import Sequence

import numpy as np

from poissoncodec.base.jit import kernel
from poissoncodec.entropy.classes import LN2, ZERO, rough_log, saving
from poissoncodec.models.tree.levels import Children

# Lengths closer than this, in nats, are not trusted to floating point.
CLOSE = 1e-9
# exp(L0 - L1) is a fraction over (weight in lowest terms)^total. If that is below e^PLAIN, then a
# fraction within CLOSE of 1 is 1.
PLAIN = 19.0
# Above this total, integers would take seconds. Lengths within CLOSE then count as tied.
EXACT_TOTAL = 1 << 14
_UNSURE = 2


def prefers_class_1(counts: Sequence[int], weights: Sequence[int]) -> bool:
    """Whether L1 < L0, in integers."""
    left, likelihood = sum(counts), 1
    for count, weight in zip(counts[:-1], weights, strict=False):
        likelihood *= math.comb(left, count) * weight**count * (left + 1)
        left -= count
    return likelihood * weights[-1] ** left < sum(weights) ** sum(counts)


def decide(family: Children, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Whether each node takes class 1, and roughly the level's length in bytes."""
    chosen = np.empty(len(family.fan), np.uint8)
    nats = _decide(family, counts, chosen)
    if chosen.max() == _UNSURE:
        ends = family.fan.cumsum()
        for node in np.flatnonzero(chosen == _UNSURE):
            own = slice(ends[node] - family.fan[node], ends[node])
            chosen[node] = prefers_class_1(counts[own].tolist(), family.weight[own].tolist())
    return chosen.view(bool), nats / LN2 / 8


@kernel
def _decide(family: Children, counts: np.ndarray, chosen: np.ndarray) -> float:
    nats, first = 0.0, ZERO
    for node in range(len(chosen)):
        end = first + family.fan[node]
        saved, choices = saving(counts, family.weight, first, end)
        nats += rough_log(choices) + min(saved, 0.0)
        chosen[node] = saved > CLOSE
        if abs(saved) <= CLOSE:
            total = weight = unit = 0
            for child in range(first, end):
                total += counts[child]
                weight += family.weight[child]
                unit = math.gcd(unit, family.weight[child])
            if total <= EXACT_TOTAL and total * rough_log(1.07 * weight / unit) > PLAIN and end > first + 1:
                chosen[node] = _UNSURE
        first = end
    return nats
