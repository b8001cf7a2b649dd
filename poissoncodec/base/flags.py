"""Lists the places of set flags, in a time that goes by how many are set."""

import numpy as np

from poissoncodec.base.jit import inline, step
from poissoncodec.base.scalars import int64, uint64

WINDOW = 512  # flags at a time, a byte each
EACH_BYTE = uint64(0x0102040810204080)  # gathers the low bits of eight bytes in the top one
_DE_BRUIJN = 0x03F79D71B4CB0A89
_PLACES = np.argsort([(_DE_BRUIJN << place) % 2**64 >> 58 for place in range(64)]).astype(np.uint8)
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
# A byte's set bits: their places, followed by the others', and how many they are.
_SET, _COUNT = np.argsort(1 - _BITS, kind="stable").astype(np.uint32), _BITS.sum(1, np.uint8)
_ONE = uint64(1)


@inline
def _lowest(mask: uint64) -> int:
    """The place of the lowest set bit."""
    return int64(_PLACES[np.multiply(mask & (~mask + _ONE), uint64(_DE_BRUIJN)) >> uint64(58)])


@step
def list_flags(flags: np.ndarray, size: int, first: int, places: np.ndarray, count: int) -> int:
    """Put `first + i` after the `count` places so far, for each set flag i below `size`. Returns the count.

    `flags`, and `places` after `count`, have room for `size` rounded up to 64.
    """
    for i in range(size, (size + 63) & -64):
        flags[uint64(i)] = 0
    eights, listed = flags.view(np.uint64), uint64(count)
    for word in range((size + 63) >> 6):
        mask, base = uint64(0), first + 64 * word
        for i in range(8):
            mask |= np.multiply(eights[uint64(8 * word + i)], EACH_BYTE) >> uint64(56) << uint64(8 * i)
        if mask & mask >> _ONE & mask >> uint64(2) & mask >> uint64(3):  # Four in a row: many are set.
            for byte in range(8):
                eight = mask >> uint64(8 * byte) & uint64(0xFF)
                for i in range(8):
                    places[listed + uint64(i)] = base + 8 * byte + _SET[eight, i]
                listed += _COUNT[eight]
            continue
        while mask:
            places[listed] = base + _lowest(mask)
            mask, listed = mask & (mask - _ONE), listed + _ONE
    return int64(listed)
