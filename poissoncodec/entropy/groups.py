"""Neighbouring small splits share a symbol: eight of n <= 1, four of n <= 3, two of 15, or one of 255.

A group's n fill one byte, in fields of 1, 2, 4 or 8 bits with the first split lowest, and so do its k.
Each split in it is an exact binomial with no lean. `grouping` is 1 to 4 for those four widths.
"""

import numpy as np

from poissoncodec.base.jit import inline, step
from poissoncodec.base.scalars import uint16
from poissoncodec.entropy.laws import ENDS_KEYS, FIRST_ENDS

GROUPINGS = 4
# A group's key is this, plus 256 for each earlier grouping, plus its byte of n.
FIRST_GROUP = FIRST_ENDS + ENDS_KEYS
ALL_KEYS = FIRST_GROUP + 256 * GROUPINGS


@inline
def field_bits(grouping: int) -> int:
    return 1 << (grouping - 1)


@inline
def group_size(grouping: int) -> int:
    return 16 >> grouping


@inline
def field(key: int, outcome: int, place: int) -> tuple[int, int]:
    """The n and k at a place in a group, given its byte of k. Past the last place they are 0."""
    width = field_bits(1 + (key - FIRST_GROUP) // 256)
    shift, most = min(place * width, 8), (1 << width) - 1
    return (key - FIRST_GROUP) % 256 >> shift & most, outcome >> shift & most


@inline
def group_chance(key: int, outcome: int) -> float:
    chance = 1.0
    for place in range(group_size(1 + (key - FIRST_GROUP) // 256)):
        n, k = field(key, outcome, place)
        if k > n:
            return 0.0
        for i in range(min(k, n - k)):
            chance = chance * (n - i) / (i + 1)
        for _ in range(n):
            chance *= 0.5
    return chance


@step
def fold(rows: np.ndarray, count: int, grouping: int, out: np.ndarray) -> None:
    """Pack `count` small numbers, a multiple of 8, from rows[0] into bytes. The other rows are scratch."""
    for row in range(GROUPINGS - grouping):
        pairs, packed, above = (
            rows[row].view(uint16),
            rows[row + 1],
            uint16(1 << (field_bits(grouping) << row)),
        )
        count //= 2
        for i in range(count):
            packed[i] = uint16(pairs[i]) + uint16(pairs[i] >> 8) * above
    packed = rows[GROUPINGS - grouping]
    for i in range(count):
        out[i] = packed[i]


@step
def unfold(rows: np.ndarray, count: int, grouping: int, source: np.ndarray) -> None:
    """Undo `fold`."""
    count, packed = count // group_size(grouping), rows[GROUPINGS - grouping]
    for i in range(count):
        packed[i] = source[i]
    for row in range(GROUPINGS - grouping - 1, -1, -1):
        pairs, packed, width = rows[row].view(uint16), rows[row + 1], field_bits(grouping) << row
        low, lift = uint16((1 << width) - 1), uint16(256 >> width)  # Products stay 16-bit; shifts would not.
        for i in range(count):
            pairs[i] = packed[i] & low | packed[i] * lift & 0xFF00
        count *= 2
