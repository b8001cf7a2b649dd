"""The length of a split in bits, from the formula of its law. No table is consulted."""

import math

import numpy as np

from poissoncodec.base.jit import inline, kernel, step
from poissoncodec.entropy.laws.groups import field
from poissoncodec.entropy.laws.keys import (
    BINS,
    ESCAPE,
    FIRST_GROUP,
    FIRST_NORMAL,
    FIRST_U_SHAPED,
    MIXTURES,
    SMALL,
    beta_binomial,
    binned_normal,
    u_shaped,
)
from poissoncodec.entropy.laws.tables import PRECISION


@inline
def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@inline
def _stirling_rest(x: float) -> float:
    """ln x! - (x ln x - x), which stays small where ln x! itself has no digits to spare."""
    if x < 16:
        return math.lgamma(x + 1) - x * math.log(max(x, 1.0)) + x
    return 0.5 * math.log(2 * math.pi * x) + (1 / 12 - 1 / (360 * x * x)) / x


@inline
def _deviance(x: float, mean: float) -> float:
    """x ln(x / mean) - (x - mean)"""
    return x * math.log1p((x - mean) / mean) - (x - mean) if x else mean


@kernel
def binomial_bits(n: np.ndarray, k: np.ndarray, ratio: np.ndarray, bits: np.ndarray) -> None:
    """-log2 Bi(k | n, ratio), the paper's equation 2."""
    for i in range(len(n)):
        whole, left, right = float(n[i]), float(k[i]), float(n[i] - k[i])
        nats = _stirling_rest(left) + _stirling_rest(right) - _stirling_rest(whole)
        nats += _deviance(left, whole * ratio[i]) + _deviance(right, whole * (1 - ratio[i]))
        bits[i] = nats / math.log(2)


@step
def _probability(key: int, symbol: int) -> float:
    if key >= FIRST_GROUP:
        nats = 0.0
        for place in range(8):
            n, k = field(key, symbol, place)
            nats += _log_choose(float(n), float(k)) - n * math.log(2) if n else 0.0
        return math.exp(nats)
    if key >= FIRST_U_SHAPED:
        steepness, far, octave = u_shaped(key)
        ratio, length = 0.5 ** (0.5 ** (steepness + 1)), symbol >> 1
        return ratio ** (octave - length) * (1 - ratio if length else 1.0) * (far if symbol & 1 else 1 - far)
    mixture = 0.0
    for part in range(3):
        if key < FIRST_NORMAL:
            tail, n, p, theta = beta_binomial(key, part)
            term = MIXTURES[tail, part]
            for i in range(n):
                drawn = (p + i * theta) * (n - i) / (i + 1) if i < symbol else 1 - p + (i - symbol) * theta
                term *= drawn / (1 + i * theta)
            mixture += term if symbol <= n else 0.0
        else:
            tosses, share = binned_normal(key, part)
            heads = tosses // 2 + symbol - BINS // 2
            if 0 <= heads <= tosses:
                mixture += share * math.exp(_log_choose(float(tosses), float(heads)) - tosses * math.log(2))
    return mixture


@inline
def _alphabet(key: int) -> int:
    """How many symbols a key's table has."""
    if key >= FIRST_GROUP:
        size = 1
        for place in range(8):
            size *= field(key, 0, place)[0] + 1
        return size
    if key >= FIRST_U_SHAPED:
        return 2 * u_shaped(key)[2] + 2
    return BINS + 1 if key >= FIRST_NORMAL else max(key % SMALL, 1) + 1


@kernel
def symbol_bits(keys: np.ndarray, symbols: np.ndarray, bits: np.ndarray) -> None:
    """The length of each symbol under the law that its key names. A group's symbol is its byte of k.

    A law gives each of its symbols one part in 2^24, and shares the other parts by its mixture.
    """
    for i in range(len(keys)):
        if symbols[i] == ESCAPE and keys[i] < FIRST_GROUP:
            mixture = 1.0
            for symbol in range(BINS):
                mixture -= _probability(keys[i], symbol)
        else:
            mixture = _probability(keys[i], symbols[i])
        parts = 1 + math.floor(max(mixture, 0.0) * ((1 << PRECISION) - _alphabet(keys[i])))
        bits[i] = PRECISION - math.log2(parts)
