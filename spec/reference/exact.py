"""tree.md: the first byte of a piece of the paper's models, and the binomial batch of an exact piece."""

import math
from functools import lru_cache

from .fields import Fields, must
from .stream import ONE, Stream, Table

RUN, BINS = 4096, 256


class ExactStream(Stream):
    """The stream of an exact piece."""


def opened(piece: bytes, version: int) -> tuple[int, Stream]:
    """A piece's first byte and its stream."""
    exact = len(piece) > 1 and piece[0] == 0
    must(version > 1 or not exact, "version 1 has no exact pieces")
    fields = Fields(piece[exact:])
    return fields.unsigned(), (ExactStream if exact else Stream)(fields.rest())


@lru_cache(RUN)
def law(n: int, p: float) -> tuple[int, int, list[float], Table]:
    """(origin, width, odds, table)"""
    width = max(math.frexp(n * p * (1 - p))[1] - 7, 0) >> 1
    origin = max(int(n * p) - 128 * 2**width, 0)
    odds, masses, start = [], [], 1.0
    for b in range(BINS):
        middle = origin + (b * 2**width + (2**width - 1) / 2)
        odds.append(power := max(n - middle, 0) / (middle + 1) * (p / (1 - p)))
        mass = 1.0
        for _ in range(width):
            mass, power = mass * (1 + power), power * power
        masses.append(mass * start)
        start *= power
    most = max(masses)
    weights = [int(mass / most * 2**32) for mass in masses] + [0]
    whole = sum(weights)
    frequencies = [1 + weight * (ONE - 257) // whole for weight in weights]
    frequencies[weights.index(2**32)] += ONE - sum(frequencies)
    return origin, width, odds, Table(frequencies)


def run(stream: Stream, splits: list[tuple[int, float]]) -> list[int | None]:
    """Steps 1 and 2: each split's j, or None after an escape."""
    laws = [law(n, min(ratio, 1 - ratio)) for n, ratio in splits]
    bins = [stream.symbol(table) for *_, table in laws]
    found: list = [None if b == BINS else x[0] + (b << x[1]) for x, b in zip(laws, bins, strict=True)]
    odds = {i: laws[i][2][b] for i, b in enumerate(bins) if b < BINS}
    for bit in range(max(width for _, width, *_ in laws)):
        for i in odds:
            if laws[i][1] > bit:
                zero = min(max(int(ONE / (1 + odds[i])), 1), ONE - 1)
                found[i] += stream.symbol(Table([zero, ONE - zero])) << bit
                odds[i] *= odds[i]
    return found


def split(n: int, ratio: float, j: int) -> int:
    must(j <= n, "a split lies between 0 and n")
    return n - j if ratio > 0.5 else j
