"""laws.md: from a split's law to its table, and from a symbol to the split."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from .fields import must
from .stream import RawBits, Stream, Table

f32 = np.float32
CORES = (1, 1, 0.875, 0.625)
SHARES = ((1, 0, 0), (0.995, 0.0047, 0.0003), (0.93, 0.065, 0.005), (0.7, 0.26, 0.04))
LARGE, ESCAPE = 64, 128


def dequantise(r: int) -> float:
    return (1 + r % 4 / 4) * 2.0 ** (r // 4)


def quantise(x: np.float32) -> int:
    return ((int(x.view(np.uint32)) + 2**20) >> 21) - 508


@cache
def beta_binomial_table(n: int, tail: int, step: int, r: int) -> Table:
    rest = 1 - step / (32 if tail else 256)
    p = rest * rest / 2
    probabilities = [0.0] * (max(n, 1) + 1)
    for part, share in enumerate(SHARES[tail]):
        theta = 0.0
        if tail:
            c = min((dequantise(r + 8 * part) - 1) / max(n - 1, 1), 0.9)
            theta = max(c / (1 - c), -0.9 * p / max(n, 1))
        w, whole = [1.0], 1.0
        for i in range(n):
            w.append(w[i] * (((n - i) * (p + i * theta)) / ((i + 1) * (1 - p + (n - i - 1) * theta))))
            whole += w[i + 1]
        for i in range(n + 1):
            probabilities[i] += share / whole * w[i]
    return Table.of_probabilities(probabilities)


@cache
def binned_normal_table(tail: int, tosses: int) -> Table:
    probabilities = [0.0] * 128
    for part, share in enumerate(SHARES[tail]):
        m = (tosses + 1) * 4**part + tosses % 2 if part else tosses
        upper = (m + 1) >> 1
        c = share * (1 - SHARES[tail][2] / 4)
        for i in range(1, upper + 1):
            c *= (2 * i - 1) / (2 * i)
        for i in range(min(m - upper, 64) + 1):
            probabilities[64 - i] += c
            if 64 < (above := 64 + m % 2 + i) < 128:
                probabilities[above] += c
            c *= (m - upper - i) / (upper + i + 1)
    left = 1.0
    for probability in probabilities:
        left -= probability
    return Table.of_probabilities([*probabilities, max(left, 0.0)])


@cache
def u_shaped_table(steepness: int, far: float, octave: int) -> Table:
    ratio, below, probabilities = 0.5, 1.0, [0.0] * (2 * octave + 2)
    for _ in range(steepness + 1):
        ratio = math.sqrt(ratio)
    for b in range(octave, -1, -1):
        c = below * (1 - ratio) if b else below
        probabilities[2 * b : 2 * b + 2] = c * (1 - far), c * far
        below *= ratio
    return Table.of_probabilities(probabilities)


class Law(NamedTuple):
    n: int
    mirrored: bool
    table: Table
    step: int = 0
    tosses: int = 0
    width: int = 0
    origin: int = 0
    u_shaped: bool = False

    def extra_bits(self, symbol: int) -> int:
        if self.u_shaped:
            return max(symbol // 2 - 1, 0)
        return self.n.bit_length() if symbol == ESCAPE else self.width

    def split(self, symbol: int, extra: int) -> int:
        if self.u_shaped:
            b, side = divmod(symbol, 2)
            j = extra + (self.n + 1 - 2**b if side else 2**b // 2)
        else:
            j = extra if symbol == ESCAPE else self.origin + (symbol << self.width) + extra
        must(0 <= j <= self.n, "a split lies between 0 and n")
        return self.n - j if self.mirrored else j

    def read(self, stream: Stream, raw: RawBits | None) -> int:
        symbol = stream.symbol(self.table)
        return self.split(symbol, (raw or stream).bits(self.extra_bits(symbol)))


def wide_bins(n: int, a: float, e: float) -> tuple[int, int, int]:
    """(tosses, width, origin)"""
    variance = min(e * n * (1 - a * a), 2.0**110)
    width = max(math.frexp(variance)[1] - 1 - 6, 0) >> 1
    variance /= 4**width
    mean = n * (1 - a) * 0.5
    odd = int(2 * mean + 0.5) % 2
    tosses = int(variance + 0.5) if width else 2 * int((variance - odd) * 0.5 + 0.5) + odd
    return tosses, width, math.floor(mean + 1 - (129 + tosses % 2) * 0.5 * 2**width)


def narrow_bins(n: np.float32, a: np.float32, d: np.float32) -> tuple[int, int, int]:
    fraction, exponent = math.frexp(min(min(d, n) * (n * (1 - a * a)), 2.0**50))
    variance = math.ldexp(int(16 * fraction + 0.5), exponent - 4)
    width = max(math.frexp(variance)[1] - 1 - 6, 0) >> 1
    twice_mean = int(n * (1 - a) + 0.5)
    odd = 0 if width else twice_mean % 2
    tosses = (int(variance / 4**width) + 1 - odd) // 2 * 2 + odd
    return tosses, width, (twice_mean + 2 - odd - 129 * 2**width) // 2


def law(
    n: int, bias: float, tail: int = 0, dispersion: float = 1.0, least: float = 0.5, narrow: bool = False
) -> Law:
    """In a narrow level, `bias` must be a number that binary32 holds."""
    d, a = f32(dispersion) * f32(CORES[tail]), abs(bias)
    if n < LARGE and not (narrow and n and d < 0.3125):
        steps = 32 if tail else 256
        companded = 1 - np.sqrt(1 - f32(a))
        step = min(int(companded * steps + 0.5), steps - 1)
        return Law(n, bias > 0, beta_binomial_table(n, tail, step, min(max(quantise(d), -4), 24)), step)
    e = min(max(float(d), least), float(n))
    if n >= LARGE and 8 * e / n >= 3:
        table = u_shaped_table(min(int(8 * e / n) - 3, 4), (1 - int(a * 4) / 4) / 2, math.frexp(n)[1] - 1)
        return Law(n, bias > 0, table, u_shaped=True)
    tosses, width, origin = narrow_bins(f32(n), f32(a), d) if narrow else wide_bins(n, a, e)
    return Law(n, bias > 0, binned_normal_table(tail, tosses), 0, tosses, width, origin)
