"""The laws as integer tables. Each is built when it is first needed, with IEEE + - * / sqrt alone."""

import math
import threading

import numpy as np

from poissoncodec.base.jit import Record, records, step
from poissoncodec.base.scalars import float64, int64, uint32
from poissoncodec.entropy.groups import ALL_KEYS, FIRST_GROUP, GROUPINGS, group_chance
from poissoncodec.entropy.laws import (
    BINS,
    ENDS_KEYS,
    FIRST_BELL,
    FIRST_ENDS,
    MIXTURES,
    SMALL,
    TAILS,
    TOSSES,
    bell,
    each,
    ends,
    urn,
)

PRECISION = 24
BIT = 2048  # one bit, in the units in which the encoder counts costs
# The decoder starts its search from a guess, looked up by the top bits of the quantile.
GUESS_BITS = 8
LEAST_ROOM = 1 << GUESS_BITS >> 2  # Guesses take four bytes for each entry.
ENTRIES = 1 + FIRST_BELL // SMALL * sum(max(n + 2, LEAST_ROOM) for n in range(SMALL))
ENTRIES += (TAILS * TOSSES + ENDS_KEYS) * (BINS + 2) + GROUPINGS * 256 * 257

# There is room for every table, but memory is touched only as they are built.
TABLES = records(
    used=int64,
    parts=int64,  # of a mixture; as a constant it would triple the compiled code
    chance=(float64, 256),
    weight=(float64, SMALL),
    rank=(np.uint8, (256 * GROUPINGS, 256)),  # a group's symbol, from its byte of k
    outcome=(np.uint8, (256 * GROUPINGS, 256)),  # and back
    start=(uint32, ALL_KEYS),  # a table's first entry, or 0
    cumulative=(uint32, ENTRIES),
    cost=(np.uint16, ENTRIES),
    guess=(np.uint8, 4 * ENTRIES),
)

_local = threading.local()


def thread_tables() -> np.ndarray:
    """This thread's TABLES, in an array of one."""
    if not hasattr(_local, "tables"):
        _local.tables = np.zeros(1, TABLES)
        _local.tables["parts"] = MIXTURES.shape[1]
    return _local.tables


@step
def _add_urn(tables: Record, key: int, part: int) -> int:
    tail, n, p, theta = urn(key, part)
    tables.weight[0] = whole = 1.0
    for k in range(n):
        ratio = (n - k) * (p + k * theta) / ((k + 1) * (1 - p + (n - k - 1) * theta))
        tables.weight[k + 1] = tables.weight[k] * ratio
        whole += tables.weight[k + 1]
    for k in range(n + 1):
        tables.chance[k] += MIXTURES[tail, part] / whole * tables.weight[k]
    return max(n, 1) + 1


@step
def _add_bell(tables: Record, key: int, part: int) -> int:
    _, tosses, chance = bell(key, part)
    upper = (tosses + 1) // 2
    for i in range(1, upper + 1):
        chance *= (2 * i - 1) / (2 * i)
    # From the middle outwards; an odd number of tosses has two middles.
    for i in range(min(tosses - upper, BINS // 2) + 1):
        above = BINS // 2 + (tosses & 1) + i
        tables.chance[BINS // 2 - i] += chance
        if BINS // 2 < above < BINS:
            tables.chance[above] += chance
        chance *= (tosses - upper - i) / (upper + i + 1)
    left = 1.0
    for symbol in range(BINS):
        left -= tables.chance[symbol]
    tables.chance[BINS] = max(left, 0.0)
    return BINS + 1


@step
def _add_ends(tables: Record, key: int) -> int:
    steepness, far, octave = ends(key)
    ratio, below = 0.5, 1.0
    for _ in range(steepness + 1):
        ratio = math.sqrt(ratio)
    for length in range(octave, -1, -1):
        chance, below = below * (1 - ratio) if length else below, below * ratio
        tables.chance[2 * length], tables.chance[2 * length + 1] = chance * (1 - far), chance * far
    return 2 * octave + 2


@step
def _add_group(tables: Record, key: int) -> int:
    size = 0
    for outcome in range(256):
        tables.chance[size] = group_chance(key, outcome)
        tables.rank[key - FIRST_GROUP, outcome], tables.outcome[key - FIRST_GROUP, size] = size, outcome
        size += tables.chance[size] > 0
    return max(size, 2)


@step
def build(tables: Record, key: int) -> int:
    """Build a table and return its first entry. Every symbol gets a frequency of at least 1."""
    for symbol in range(BINS + 1):
        tables.chance[symbol] = 0
    size = (
        _add_group(tables, key) if key >= FIRST_GROUP else _add_ends(tables, key) if key >= FIRST_ENDS else 0
    )
    for part in range(0 if size else tables.parts):
        size = _add_urn(tables, key, part) if key < FIRST_BELL else _add_bell(tables, key, part)
    spare = left = (1 << PRECISION) - size
    mode = 0
    for symbol in range(size):
        left -= int64(tables.chance[symbol] * spare)
        mode = symbol if tables.chance[symbol] > tables.chance[mode] else mode

    start, high, bucket = 1 + tables.used, 0, 0
    for symbol in range(size):
        frequency = 1 + int64(tables.chance[symbol] * spare) + (left if symbol == mode else 0)
        high += frequency
        tables.cumulative[start + symbol + 1] = high
        tables.cost[start + symbol] = int64((PRECISION - math.log2(frequency)) * BIT + 0.5)
        while bucket << (PRECISION - GUESS_BITS) < high:
            tables.guess[4 * start + bucket] = symbol
            bucket += 1
    tables.used += max(size + 1, LEAST_ROOM)
    tables.start[key] = start
    return start


@step
def look_up(tables: Record, splits: Record) -> None:
    """Point each split's entry at the start of its table."""
    for i in each(splits):
        start = tables.start[splits.key[i]]
        splits.entry[i] = start if start else build(tables, int64(splits.key[i]))
