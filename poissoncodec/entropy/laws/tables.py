"""The laws as integer tables. Each is built when it is first needed, with IEEE + - * / sqrt alone."""

import math
import threading

import numpy as np

from poissoncodec.base.jit import Record, inline, records, step
from poissoncodec.base.scalars import float64, int64, uint8, uint32, uint64
from poissoncodec.entropy.laws.groups import PAIR_ROW, first_row, group_probability, pair
from poissoncodec.entropy.laws.keys import (
    BINS,
    FIRST_GROUP,
    FIRST_NORMAL,
    FIRST_U_SHAPED,
    GROUPINGS,
    KEYS,
    MIXTURES,
    SMALL,
    beta_binomial,
    binned_normal,
    u_shaped,
)
from poissoncodec.entropy.laws.splits import each

PRECISION = 24
BIT = 2048  # one bit, in the units in which the encoder counts costs
# The decoder starts its search from a lookup table of the quantile's top bits.
LOOKUP_BITS = 8
LEAST_ROOM = 1 << LOOKUP_BITS >> 2  # A lookup table has four bytes for each entry.
ENTRIES = 1 + FIRST_NORMAL // SMALL * sum(max(n + 2, LEAST_ROOM) for n in range(SMALL))
ENTRIES += (FIRST_GROUP - FIRST_NORMAL) * (BINS + 2) + GROUPINGS * 256 * 257

# There is room for every table, but memory is touched only as they are built.
TABLES = records(
    used=int64,
    groups=(int64, 1 + GROUPINGS),  # by grouping, the bytes of n below this have their tables
    parts=int64,  # of a mixture; as a constant it would triple the compiled code
    probability=(float64, 256),
    weight=(float64, SMALL),
    rank=(np.uint8, (256 * GROUPINGS, 256)),  # a group's symbol, from its byte of k
    outcome=(np.uint8, (256 * GROUPINGS, 256)),  # and back
    bounds=(uint32, (GROUPINGS, 256 * PAIR_ROW)),  # where that symbol starts and ends, at a `pair`
    start=(uint32, KEYS),  # a table's first entry, or 0
    cumulative=(uint32, ENTRIES),
    cost=(np.uint16, ENTRIES),
    lookup=(np.uint8, 4 * ENTRIES),
)

_local = threading.local()


def thread_tables() -> np.ndarray:
    """This thread's TABLES, in an array of one."""
    if not hasattr(_local, "tables"):
        _local.tables = np.zeros(1, TABLES)
        _local.tables["parts"] = MIXTURES.shape[1]
    return _local.tables


@inline
def _add_beta_binomial(tables: Record, key: int, part: int) -> int:
    tail, n, p, theta = beta_binomial(key, part)
    tables.weight[0] = whole = 1.0
    for k in range(n):
        ratio = (n - k) * (p + k * theta) / ((k + 1) * (1 - p + (n - k - 1) * theta))
        tables.weight[k + 1] = tables.weight[k] * ratio
        whole += tables.weight[k + 1]
    for k in range(n + 1):
        tables.probability[k] += MIXTURES[tail, part] / whole * tables.weight[k]
    return max(n, 1) + 1


@inline
def _add_binned_normal(tables: Record, key: int, part: int) -> int:
    tosses, probability = binned_normal(key, part)
    upper = (tosses + 1) // 2
    for i in range(1, upper + 1):
        probability *= (2 * i - 1) / (2 * i)
    # From the middle outwards; an odd number of tosses has two middles.
    for i in range(min(tosses - upper, BINS // 2) + 1):
        above = BINS // 2 + (tosses & 1) + i
        tables.probability[BINS // 2 - i] += probability
        if BINS // 2 < above < BINS:
            tables.probability[above] += probability
        probability *= (tosses - upper - i) / (upper + i + 1)
    left = 1.0
    for symbol in range(BINS):
        left -= tables.probability[symbol]
    tables.probability[BINS] = max(left, 0.0)
    return BINS + 1


@inline
def _add_u_shaped(tables: Record, key: int) -> int:
    steepness, far, octave = u_shaped(key)
    ratio, below = 0.5, 1.0
    for _ in range(steepness + 1):
        ratio = math.sqrt(ratio)
    for length in range(octave, -1, -1):
        probability, below = below * (1 - ratio) if length else below, below * ratio
        tables.probability[2 * length] = probability * (1 - far)
        tables.probability[2 * length + 1] = probability * far
    return 2 * octave + 2


@inline
def _add_group(tables: Record, key: int) -> int:
    size = 0
    for outcome in range(256):
        tables.probability[size] = group_probability(key, outcome)
        tables.rank[key - FIRST_GROUP, outcome], tables.outcome[key - FIRST_GROUP, size] = size, outcome
        size += tables.probability[size] > 0
    tables.outcome[key - FIRST_GROUP, 1] *= size > 1  # A table has two symbols, even for a byte of 0.
    return max(size, 2)


@step
def build(tables: Record, key: int) -> int:
    """Build a table and return its first entry. Every symbol gets a frequency of at least 1."""
    for symbol in range(BINS + 1):
        tables.probability[symbol] = 0
    size = 0
    if key >= FIRST_GROUP:
        size = _add_group(tables, key)
    elif key >= FIRST_U_SHAPED:
        size = _add_u_shaped(tables, key)
    elif key >= FIRST_NORMAL:
        for part in range(tables.parts):
            size = _add_binned_normal(tables, key, part)
    else:
        for part in range(tables.parts):
            size = _add_beta_binomial(tables, key, part)
    spare = left = (1 << PRECISION) - size
    mode = 0
    for symbol in range(size):
        left -= int64(tables.probability[symbol] * spare)
        mode = symbol if tables.probability[symbol] > tables.probability[mode] else mode

    start, high, bucket = 1 + tables.used, 0, 0
    for symbol in range(size):
        frequency = 1 + int64(tables.probability[symbol] * spare) + (left if symbol == mode else 0)
        high += frequency
        tables.cumulative[start + symbol + 1] = high
        tables.cost[start + symbol] = int64((PRECISION - math.log2(frequency)) * BIT + 0.5)
        while bucket << (PRECISION - LOOKUP_BITS) < high:
            tables.lookup[4 * start + bucket] = symbol
            bucket += 1
    tables.used += max(size + 1, LEAST_ROOM)
    tables.start[key] = start
    return start


@inline
def find_table(tables: Record, key: uint64) -> uint64:
    start = uint64(tables.start[key])
    return start if start else uint64(build(tables, int64(key)))


@step
def build_groups(tables: Record, grouping: int, counts: np.ndarray) -> None:
    """Build the tables of these bytes of n, and of all lower ones, so that the coder's loop need not."""
    highest = uint8(0)
    for i in range(len(counts) if tables.groups[grouping] < 256 else 0):
        highest = max(highest, counts[i])
    for counted in range(tables.groups[grouping], int64(highest) + 1):
        row = int64(first_row(grouping)) + counted
        cumulative = tables.cumulative[build(tables, FIRST_GROUP + row) :]
        for outcome in range(256):
            bounds = tables.bounds[grouping - 1, pair(uint8(counted), uint8(outcome)) :]
            symbol = int64(tables.rank[row, outcome])
            bounds[0], bounds[1] = cumulative[symbol], cumulative[symbol + 1]
        tables.groups[grouping] = counted + 1


@step
def find_tables(tables: Record, splits: Record) -> None:
    least = uint32(1)
    for i in each(splits):
        splits.table[i] = tables.start[splits.key[i]]
    for i in each(splits):
        least = min(least, splits.table[i])
    if not least:
        for i in each(splits):
            splits.table[i] = find_table(tables, uint64(splits.key[i]))
