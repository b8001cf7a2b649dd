"""The paper's comparison of class 0 with class 1, compiled for the encoders. No decoder uses it.

Factorials are written as k! = (k / e)^k * stirling(k). The large factors then cancel on paper and not
in floating point, so lengths stay accurate for counts of any size.
"""

import functools
import math
from typing import cast

import numpy as np

from poissoncodec.base.jit import step

inline = functools.partial(step, forceinline=True, fastmath={"contract"})

LN2 = math.log(2)
# numba compiles a function again for a literal argument. This zero is not one.
ZERO = cast(int, np.int64(0))
# Stands for an expected count of zero, so that ratios stay finite.
TINY = 1e-200
# Terms of the series in `deviance` for a relative error of 1e-5, and of 1e-14.
ROUGH, FINE = 4, 11
# Beyond the table, four terms of Stirling's series are good to 1e-13.
_STIRLING = np.array([math.factorial(k) / k**k * math.exp(k) for k in range(256)])


@inline
def bits_of(value: float) -> int:
    """The bit pattern of a float. Those of non-negative floats are in the same order as the floats."""
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inline
def float_of(bits: int) -> float:
    return np.int64(bits).view(np.float64)  # type: ignore[return-value]


@inline
def rough_log(value: float) -> float:
    """The natural logarithm, at most 0.06 too small."""
    return (bits_of(value) - (1023 << 52)) * (LN2 / (1 << 52))


@inline
def deviance(count: float, mean: float, terms: int) -> float:
    """count * log(count / mean) + mean - count, with no call to a library, so that loops vectorise."""
    top, mean = max(count, 1.0), max(mean, TINY)
    octaves = (bits_of(top) - bits_of(mean) + (1 << 51)) >> 52
    near = float_of(bits_of(mean) + (octaves << 52))
    s = (top - near) / (top + near)  # At most 0.2, and log(top / near) = 2 atanh(s).
    series = 0.0
    for term in range(terms):
        series = series * (s * s) + 2.0 / (2 * (terms - term) - 1)
    return count * (octaves * LN2 + s * series) - (count - mean)


@inline
def stirling(count: int) -> float:
    """k! / (k / e)^k."""
    if count < len(_STIRLING):
        return _STIRLING[count]
    x = 1.0 / count
    return math.sqrt(2 * math.pi * count) * (1 + x * (1 / 12 + x * (1 / 288 - x * (139 / 51840))))


@step
def saving(counts: np.ndarray, weights: np.ndarray, first: int, end: int) -> tuple[float, float]:
    """Compare the two ways to share a total among the parts `first` to `end`.

    Class 0 is the multinomial law with the parts' weights. Class 1 sends each part but the last as one
    of (what is left + 1) equally likely values. Returns L0 - L1 in nats, and exp(L1).
    """
    total, weight, choices = counts[end - 1], weights[end - 1], 1.0
    for part in range(end - 2, first - 1, -1):
        total += counts[part]
        weight += weights[part]
        choices *= total + 1.0
    rate, misfit, factor = total / max(weight, TINY), 0.0, 1.0
    for part in range(first, end):
        misfit += deviance(float(counts[part]), rate * weights[part], FINE)
        factor *= stirling(counts[part])
    return misfit + math.log(factor / stirling(total) / choices), choices
