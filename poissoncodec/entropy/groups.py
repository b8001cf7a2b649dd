"""Tiny splits share a symbol: eight of n <= 1, four of n <= 3, or two of n <= 15.

A group's n fill one byte, in fields of 1, 2 or 4 bits with the first split lowest, and so do its k.
Each split in it is an exact binomial with no lean. `grouping` is 1, 2 or 3 for those three widths.
"""

import numpy as np
from numpy import int64, uint16

from ..jit import Record, inline, step
from .laws import BATCH, KEYS, each

GROUPINGS = 3
FIRST_GROUP = KEYS  # A group's key is this, plus 256 for each earlier grouping, plus its byte of n.
ALL_KEYS = FIRST_GROUP + 256 * GROUPINGS


@inline
def field_bits(grouping: int) -> int:
    return 1 << (grouping - 1)


@inline
def group_chance(key: int, outcome: int) -> float:
    """The probability of a byte of k. It is exact: a whole number over a power of two."""
    width, chance = field_bits(1 + (key - FIRST_GROUP) // 256), 1.0
    for shift in range(0, 8, width):
        n, k = (key - FIRST_GROUP) % 256 >> shift & (1 << width) - 1, outcome >> shift & (1 << width) - 1
        for i in range(k):
            chance = chance * (n - i) / (i + 1)
        chance /= 1 << n
    return chance


@step
def fold(rows: np.ndarray, count: int, grouping: int) -> int:
    """Pack `count` small numbers from rows[0] into bytes, in rows[4 - grouping]. Returns how many bytes."""
    for i in range(8):
        rows[0, count + i] = 0
    count += -count % (16 >> grouping)
    for row in range(4 - grouping):
        pairs, packed, width = rows[row].view(uint16), rows[row + 1], uint16(field_bits(grouping) << row)
        count //= 2
        for i in range(count):
            packed[i] = pairs[i] | uint16(uint16(pairs[i] >> uint16(8)) << width)
    return count


@step
def unfold(rows: np.ndarray, count: int, grouping: int) -> None:
    """Undo `fold`, for `count` bytes."""
    for row in range(3 - grouping, -1, -1):
        pairs, packed, width = rows[row].view(uint16), rows[row + 1], uint16(field_bits(grouping) << row)
        low = uint16((1 << width) - 1)
        for i in range(count):
            pairs[i] = uint16(packed[i] & low) | uint16(uint16(packed[i] >> width) << uint16(8))
        count *= 2


@step
def form(splits: Record, grouping: int) -> int:
    """Group a batch's splits, and return how many are not tiny. Those stand in their groups with n = 0.

    Afterwards `plain` marks the tiny ones, and `key` and `count` are the groups'.
    """
    most, tiny = (1 << field_bits(grouping)) - 1, 0
    for i in each(splits):
        n = splits.n[i]
        fits = (n == 0) | (n <= most) & (splits.lean[i] == 0)
        splits.plain[i], splits.folds[0, i] = fits, n if fits else 0
        tiny += int64(fits)
    others = splits.count - tiny
    splits.count = fold(splits.folds, splits.count, grouping)
    packed, first = splits.folds[4 - grouping], FIRST_GROUP + 256 * (grouping - 1)
    for i in range(min(splits.count, BATCH)):
        splits.key[i] = first + packed[i]
    splits.large = splits.even = False
    return others
