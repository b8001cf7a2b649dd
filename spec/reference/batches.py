"""tree.md: the batches and the shares that both of the paper's models read."""

from functools import cache

from . import exact
from .fields import ceil_log2, must
from .laws import LARGE, law
from .stream import ONE, Stream, Table

RUN = 65536


def low_bits(stream: Stream, widths: list[int]) -> list[int]:
    values = [0] * len(widths)
    for done in range(0, max(widths, default=0), 16):
        for i, width in enumerate(widths):
            if (b := min(width - done, 16)) > 0:
                values[i] = values[i] << b | stream.flat(2**b)
    return values


def uniform(stream: Stream, sizes: list[int]) -> list[int]:
    shifts = [max((size - 1).bit_length() - 13, 0) for size in sizes]
    tops = [stream.flat(((n - 1) >> w) + 1 + (n > 256)) << w for n, w in zip(sizes, shifts, strict=True)]
    values = [top | low for top, low in zip(tops, low_bits(stream, shifts), strict=True)]
    must(all(value < size for value, size in zip(values, sizes, strict=True)), "a value is below its size")
    return values


def flags(stream: Stream, m: int) -> list[int]:
    ones = uniform(stream, [m + 1])[0] if m else 0
    if ones in (0, m):
        return [int(ones > 0)] * m
    f = max(ones * ONE // m, 1)
    table = Table([ONE - f, f])
    found = [stream.symbol(table) for _ in range(m)]
    must(sum(found) == ones, "as many flags are set as the batch says")
    return found


@cache
def normal_table(tosses: int) -> Table:
    r, power = (tosses - 1) / (tosses + 1), [1.0]
    for _ in range(64 * 65):
        power.append(power[-1] * r)
    weights = [int(power[(s - 64) * (s - 64 - tosses % 2)] * 2**32) for s in range(128)] + [0]
    frequencies = [1 + weight * (ONE - 129) // sum(weights) for weight in weights]
    frequencies[64] += ONE - sum(frequencies)
    return Table(frequencies)


def exact_binomial(stream: Stream, splits: list[tuple[int, float]]) -> list[int]:
    found = []
    for start in range(0, len(splits), exact.RUN):
        run = splits[start : start + exact.RUN]
        parts = exact.run(stream, run)
        raw = low_bits(stream, [n.bit_length() * (j is None) for (n, _), j in zip(run, parts, strict=True)])
        found += [exact.split(*own, j or low) for own, j, low in zip(run, parts, raw, strict=True)]
    return found


def binomial(stream: Stream, splits: list[tuple[int, float]]) -> list[int]:
    """The k of each (n, ratio)."""
    if isinstance(stream, exact.ExactStream):
        return exact_binomial(stream, splits)
    found = []
    for start in range(0, len(splits), RUN):
        laws = [law(n, 2 * ratio - 1) for n, ratio in splits[start : start + RUN]]
        keys = [(0, x.step, x.n) if x.n < LARGE else (2 if x.width else 1, x.tosses) for x in laws]
        symbols = [0] * len(laws)
        for i in sorted(range(len(laws)), key=keys.__getitem__):
            symbols[i] = stream.symbol(normal_table(laws[i].tosses) if laws[i].width else laws[i].table)
        extras = low_bits(stream, [x.extra_bits(symbol) for x, symbol in zip(laws, symbols, strict=True)])
        found += [x.split(symbol, extra) for x, symbol, extra in zip(laws, symbols, extras, strict=True)]
    return found


def chain(stream: Stream, shares: list[tuple[int, int]]) -> list[list[int]]:
    """The parts of each (total, number of parts). The last part holds what is left as the others are read."""
    found = [[0] * (count - 1) + [total] for total, count in shares]
    for p in range(max(map(len, found), default=0)):
        going = [parts for parts in found if p + 1 < len(parts) and parts[-1]]
        for parts, value in zip(going, uniform(stream, [parts[-1] + 1 for parts in going]), strict=True):
            parts[p] = value
            parts[-1] -= value
    return found


def multinomial(stream: Stream, shares: list[tuple[int, list[int]]]) -> list[list[int]]:
    """The parts of each (total, weights). A stretch's first part holds its total."""
    found = [[total] + [0] * (len(weights) - 1) for total, weights in shares]
    stretches = [(parts, 0, weights) for parts, (_, weights) in zip(found, shares, strict=True)]
    while stretches := [(parts, at, w) for parts, at, w in stretches if parts[at] and len(w) > 1]:
        halved = [(parts, at, w, 2 ** (ceil_log2(len(w)) - 1)) for parts, at, w in stretches]
        lefts = binomial(stream, [(parts[at], sum(w[:h]) / sum(w)) for parts, at, w, h in halved])
        stretches = []
        for (parts, at, w, h), k in zip(halved, lefts, strict=True):
            parts[at], parts[at + h] = k, parts[at] - k
            stretches += [(parts, at, w[:h]), (parts, at + h, w[h:])]
    return found
