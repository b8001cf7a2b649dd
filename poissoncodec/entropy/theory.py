"""The length of a split in bits, from the formula of its law. No table is consulted."""

import math

import numpy as np

from poissoncodec.base.jit import inline, kernel, step
from poissoncodec.entropy.groups import FIRST_GROUP, field
from poissoncodec.entropy.laws import BINS, ESCAPE, FIRST_BELL, FIRST_ENDS, MIXTURES, bell, ends, urn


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
def _chance(key: int, symbol: int) -> float:
    if key >= FIRST_GROUP:
        nats = 0.0
        for place in range(8):
            n, k = field(key, symbol, place)
            nats += _log_choose(float(n), float(k)) - n * math.log(2)
        return math.exp(nats)
    if key >= FIRST_ENDS:
        steepness, far, octave = ends(key)
        ratio, length = 0.5 ** (0.5 ** (steepness + 1)), symbol >> 1
        return ratio ** (octave - length) * (1 - ratio if length else 1.0) * (far if symbol & 1 else 1 - far)
    chance = 0.0
    for part in range(3):
        if key < FIRST_BELL:
            tail, n, p, theta = urn(key, part)
            nats = _log_choose(float(n), float(symbol))
            for i in range(n):
                weight = p + i * theta if i < symbol else 1 - p + (i - symbol) * theta
                nats += math.log(weight / (1 + i * theta))
            chance += MIXTURES[tail, part] * math.exp(nats)
        else:
            _, tosses, share = bell(key, part)
            heads = tosses // 2 + symbol - BINS // 2
            if 0 <= heads <= tosses:
                chance += share * math.exp(_log_choose(float(tosses), float(heads)) - tosses * math.log(2))
    return chance


@kernel
def symbol_chances(keys: np.ndarray, symbols: np.ndarray, chances: np.ndarray) -> None:
    """The probability of each symbol under the mixture that its key names. A group's is its byte of k."""
    for i in range(len(keys)):
        if symbols[i] == ESCAPE and keys[i] < FIRST_GROUP:
            chances[i] = 1.0
            for symbol in range(BINS):
                chances[i] -= _chance(keys[i], symbol)
        else:
            chances[i] = _chance(keys[i], symbols[i])
