"""laws.md: from a split's law to its table, and from a symbol to the split."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from .fields import must
from .stream import Stream, Table

f32 = np.float32
CORES = (1, 1, 0.875, 0.625)
SHARES = ((1, 0, 0), (0.995, 0.0047, 0.0003), (0.93, 0.065, 0.005), (0.7, 0.26, 0.04))
LARGE, ESCAPE = 64, 128


def ladder(r: int) -> float:
    return (1 + r % 4 / 4) * 2.0 ** (r // 4)


def rung(x: np.float32) -> int:
    return ((int(x.view(np.uint32)) + 2**20) >> 21) - 508


@cache
def small_table(n: int, tail: int, step: int, r: int) -> Table:
    rest = 1 - step / (32 if tail else 256)
    p = rest * rest / 2
    chances = [0.0] * (max(n, 1) + 1)
    for part, share in enumerate(SHARES[tail]):
        theta = 0.0
        if tail:
            c = min((ladder(r + 8 * part) - 1) / max(n - 1, 1), 0.9)
            theta = max(c / (1 - c), -0.9 * p / max(n, 1))
        w, whole = [1.0], 1.0
        for i in range(n):
            w.append(w[i] * (((n - i) * (p + i * theta)) / ((i + 1) * (1 - p + (n - i - 1) * theta))))
            whole += w[i + 1]
        for i in range(n + 1):
            chances[i] += share / whole * w[i]
    return Table.of_chances(chances)


@cache
def large_table(tail: int, tosses: int) -> Table:
    chances = [0.0] * 128
    for part, share in enumerate(SHARES[tail]):
        m = (tosses + 1) * 4**part + tosses % 2 if part else tosses
        upper = (m + 1) >> 1
        c = share * (1 - SHARES[tail][2] / 4)
        for i in range(1, upper + 1):
            c *= (2 * i - 1) / (2 * i)
        for i in range(min(m - upper, 64) + 1):
            chances[64 - i] += c
            if 64 < (above := 64 + m % 2 + i) < 128:
                chances[above] += c
            c *= (m - upper - i) / (upper + i + 1)
    left = 1.0
    for chance in chances:
        left -= chance
    return Table.of_chances([*chances, max(left, 0.0)])


@cache
def ends_table(steepness: int, far: float, octave: int) -> Table:
    ratio, below, chances = 0.5, 1.0, [0.0] * (2 * octave + 2)
    for _ in range(steepness + 1):
        ratio = math.sqrt(ratio)
    for b in range(octave, -1, -1):
        c = below * (1 - ratio) if b else below
        chances[2 * b : 2 * b + 2] = c * (1 - far), c * far
        below *= ratio
    return Table.of_chances(chances)


class Law(NamedTuple):
    n: int
    mirrored: bool
    table: Table
    step: int = 0
    tosses: int = 0
    width: int = 0
    origin: int = 0
    at_ends: bool = False

    def extra_bits(self, symbol: int) -> int:
        if self.at_ends:
            return max(symbol // 2 - 1, 0)
        return self.n.bit_length() if symbol == ESCAPE else self.width

    def split(self, symbol: int, extra: int) -> int:
        if self.at_ends:
            b, side = divmod(symbol, 2)
            j = extra + (self.n + 1 - 2**b if side else 2**b // 2)
        else:
            j = extra if symbol == ESCAPE else self.origin + (symbol << self.width) + extra
        must(0 <= j <= self.n, "a split lies between 0 and n")
        return self.n - j if self.mirrored else j

    def read(self, stream: Stream) -> int:
        symbol = stream.symbol(self.table)
        return self.split(symbol, stream.bits(self.extra_bits(symbol)))


def law(n: int, lean: float, tail: int = 0, dispersion: float | np.float32 = 1.0) -> Law:
    d, a = f32(dispersion) * f32(CORES[tail]), abs(lean)
    if n < LARGE:
        steps = 32 if tail else 256
        slant = 1 - np.sqrt(1 - f32(a))
        step = min(int(slant * steps + 0.5), steps - 1)
        return Law(n, lean > 0, small_table(n, tail, step, min(max(rung(d), -4), 24)), step)
    e = min(max(float(d), 0.5), float(n)) if tail else 1.0
    if tail and 8 * e / n >= 3:
        table = ends_table(min(int(8 * e / n) - 3, 4), (1 - int(a * 4) / 4) / 2, math.frexp(n)[1] - 1)
        return Law(n, lean > 0, table, at_ends=True)
    spread = min(e * n * (1 - a * a), 2.0**110)
    width = max(math.frexp(spread)[1] - 1 - 6, 0) >> 1
    spread /= 4**width
    mean = n * (1 - a) * 0.5
    odd = int(2 * mean + 0.5) % 2
    tosses = int(spread + 0.5) if width else 2 * int((spread - odd) * 0.5 + 0.5) + odd
    origin = math.floor(mean + 1 - (129 + tosses % 2) * 0.5 * 2**width)
    return Law(n, lean > 0, large_table(tail, tosses), 0, tosses, width, origin)
