"""Lists the places of set flags, in a time that goes by how many are set."""

import numpy as np

from poissoncodec.base.jit import inline, step
from poissoncodec.base.scalars import int64, uint64

WINDOW = 512  # flags at a time, a byte each
EACH_BYTE = uint64(0x0102040810204080)  # gathers the low bits of eight bytes in the top one
_DE_BRUIJN = 0x03F79D71B4CB0A89
_PLACES = np.argsort([(_DE_BRUIJN << place) % 2**64 >> 58 for place in range(64)]).astype(np.uint8)
_ONE, _ALL = uint64(1), ~uint64(0)


@inline
def _lowest(mask: uint64) -> int:
    """The place of the lowest set bit."""
    return int64(_PLACES[np.multiply(mask & (~mask + _ONE), uint64(_DE_BRUIJN)) >> uint64(58)])


@step
def list_flags(flags: np.ndarray, size: int, first: int, places: np.ndarray, count: int) -> int:
    """Put `first + i` after the `count` places so far, for each set flag i below `size`. Returns the count.

    `flags` has room for `size` rounded up to 64.
    """
    for i in range(size, (size + 63) & -64):
        flags[uint64(i)] = 0
    eights, listed = flags.view(np.uint64), uint64(count)
    for word in range((size + 63) >> 6):
        mask, base = uint64(0), first + 64 * word
        for i in range(8):
            mask |= np.multiply(eights[uint64(8 * word + i)], EACH_BYTE) >> uint64(56) << uint64(8 * i)
        if mask == _ALL:
            for i in range(64):
                places[listed + uint64(i)] = base + i
            listed += uint64(64)
            continue
        while mask:
            places[listed] = base + _lowest(mask)
            mask, listed = mask & (mask - _ONE), listed + _ONE
    return int64(listed)
