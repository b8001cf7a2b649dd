"""Lists the places of set flags, in a time that goes by how many are set."""

import numpy as np

from poissoncodec.base.jit import inline, step
from poissoncodec.base.scalars import int64, uint64

WINDOW = 512  # flags at a time, a byte each
_DE_BRUIJN = 0x03F79D71B4CB0A89
_PLACES = np.argsort([(_DE_BRUIJN << place) % 2**64 >> 58 for place in range(64)]).astype(np.uint8)
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
# A byte's set bits: their places, followed by the others', two to a word; and how many they are.
_SET = np.argsort(1 - _BITS, kind="stable").astype("<u4").view("<u8").astype(np.uint64)
_COUNT = _BITS.sum(1, np.uint8)
_ONE, _HALF, _BOTH_HALVES = uint64(1), uint64(32), uint64(1 << 32 | 1)


@inline
def _lowest(mask: uint64) -> uint64:
    """The place of the lowest set bit."""
    return uint64(_PLACES[np.multiply(mask & np.subtract(uint64(0), mask), uint64(_DE_BRUIJN)) >> uint64(58)])


@inline
def _transposed(mask: uint64) -> uint64:
    """Swap the rows and columns of eight bytes of eight bits."""
    for apart, chosen in ((7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0xF0F0F0F0)):
        differing = (mask ^ mask >> uint64(apart)) & uint64(chosen)
        mask ^= differing ^ differing << uint64(apart)
    return mask


@step
def list_flags(flags: np.ndarray, size: int, first: int, places: np.ndarray, count: int) -> int:
    """Put `first + i` after the `count` places so far, for each set flag i below `size`. Returns the count.

    `flags`, and `places` after `count`, have room for `size` rounded up to 64.
    """
    for i in range(size, (size + 63) & -64):
        flags[uint64(i)] = 0
    eights, listed = flags.view(np.uint64), uint64(count)
    for word in range((size + 63) >> 6):
        mask, base = uint64(0), uint64(first + 64 * word)
        for i in range(8):
            mask = mask + mask + eights[uint64(8 * word + 7 - i)]
        if not mask:
            continue
        mask = _transposed(mask)
        if mask & mask >> _ONE & mask >> uint64(2):  # Three in a row: many are set.
            for byte in range(8):
                eight = mask >> uint64(8 * byte) & uint64(0xFF)
                for i in range(4):
                    two = _SET[eight, i] + (base + uint64(8 * byte)) * _BOTH_HALVES
                    at = listed + uint64(2 * i)
                    places[at], places[at + _ONE] = two & uint64(0xFFFFFFFF), two >> _HALF
                listed += _COUNT[eight]
            continue
        while mask:
            for _ in range(4):  # The loop's end is easier to foresee in fours.
                places[listed] = base + _lowest(mask)
                mask, listed = mask & np.subtract(mask, _ONE), listed + uint64(mask != 0)
    return int64(listed)
