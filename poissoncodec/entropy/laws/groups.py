"""Neighbouring small splits share a symbol: eight of n <= 1, four of n <= 3, two of 15, or one of 255.

A group's n fill one byte, in fields of 1, 2, 4 or 8 bits with the first split lowest, and so do its k.
Each split in it is an exact binomial with no bias. `grouping` is 1 to 4 for those four widths.
"""

import numpy as np

from poissoncodec.base.jit import inline, step
from poissoncodec.base.scalars import uint8, uint16, uint32, uint64
from poissoncodec.entropy.laws.keys import FIRST_GROUP

PAIR_ROW = 2 * 256 + 16  # Rows a multiple of 2048 bytes apart would share cache sets.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view("<u8")
_EACH_BYTE = uint64(0x0102040810204080)  # gathers the low bits of eight bytes in the top one


@inline
def field_bits(grouping: int) -> int:
    return 1 << (grouping - 1)


@inline
def group_size(grouping: int) -> int:
    return 16 >> grouping


@inline
def first_row(grouping: int) -> uint64:
    """A group's row, in the tables of ranks and outcomes, is this plus its byte of n."""
    return uint64(256 * (grouping - 1))


@inline
def pair(counted: uint8, outcome: uint8) -> uint32:
    """A group's place in the writer's table, from its bytes of n and k."""
    return uint32(uint32(counted) * uint32(PAIR_ROW) + uint32(outcome) * uint32(2))


@inline
def field(key: int, outcome: int, place: int) -> tuple[int, int]:
    """The n and k at a place in a group, given its byte of k. Past the last place they are 0."""
    width = field_bits(1 + (key - FIRST_GROUP) // 256)
    shift, most = min(place * width, 8), (1 << width) - 1
    return (key - FIRST_GROUP) % 256 >> shift & most, outcome >> shift & most


@inline
def group_probability(key: int, outcome: int) -> float:
    probability = 1.0
    for place in range(group_size(1 + (key - FIRST_GROUP) // 256)):
        n, k = field(key, outcome, place)
        if k > n:
            return 0.0
        for i in range(min(k, n - k)):
            probability = probability * (n - i) / (i + 1)
        for _ in range(n):
            probability *= 0.5
    return probability


@step
def fold(small: np.ndarray, count: int, grouping: int, out: np.ndarray) -> None:
    """Pack bytes that hold small numbers into `count` groups."""
    if grouping == 1:
        eights = small.view(uint64)
        for i in range(count):
            out[i] = np.multiply(eights[i], _EACH_BYTE) >> uint64(56)
    elif grouping == 2:
        fours = small.view(uint32)
        for i in range(count):
            halves = uint32(fours[i] | fours[i] >> 6)
            out[i] = (halves | halves >> 12) & 0xFF
    elif grouping == 3:
        pairs = small.view(uint16)
        for i in range(count):
            out[i] = uint16(pairs[i] | pairs[i] >> 4) & 0xFF
    else:
        for i in range(count):
            out[i] = small[i]


@inline
def unfold(groups: np.ndarray, count: int, grouping: int, small: np.ndarray) -> None:
    """Undo `fold`."""
    if grouping == 1:
        eights = small.view(uint64)
        for i in range(count):
            eights[i] = _BITS[groups[i]]
    elif grouping == 2:
        fours = small.view(uint32)
        for i in range(count):
            halves = uint32(groups[i] | uint32(groups[i]) << 12)
            fours[i] = (halves | halves << 6) & 0x03030303
    elif grouping == 3:
        pairs = small.view(uint16)
        for i in range(count):
            pairs[i] = (groups[i] | uint16(groups[i]) << 4) & 0x0F0F
    else:
        for i in range(count):
            small[i] = groups[i]
