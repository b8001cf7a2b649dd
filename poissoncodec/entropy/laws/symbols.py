"""Between a split's k, and its symbol and raw bits."""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import int64, uint32
from poissoncodec.entropy.laws.keys import ESCAPE, FIRST_U_SHAPED, bit_length
from poissoncodec.entropy.laws.splits import each


@inline
def _mirrored(splits: Record, i: int, k: int) -> int:
    """Tables are biased towards small k, so a split with the other bias is coded by its other part."""
    integer = splits.n.dtype.type
    return integer(k + integer(splits.bias[i] > 0) * integer(splits.n[i] - k - k))


@inline
def _shift(splits: Record, i: int) -> int:
    """The width. Its mask lets the compiler keep the shift within the rows' own width."""
    return splits.width[i] & (8 * splits.n.itemsize - 1)


@inline
def unbinned(splits: Record, i: int) -> bool:
    """Whether the symbol is an escape, or from a U-shaped law. Then k is the origin plus the raw bits."""
    return (splits.symbol[i] == ESCAPE) | (splits.key[i] >= uint32(FIRST_U_SHAPED))


@inline
def frame(splits: Record, i: int) -> None:
    """Settle the origin and the width of an `unbinned` split."""
    symbol, n = int64(splits.symbol[i]), int64(splits.n[i])
    if splits.key[i] >= FIRST_U_SHAPED:
        past = 1 << (symbol >> 1)
        splits.origin[i] = n + 1 - past if symbol & 1 else past >> 1
        splits.width[i] = max((symbol >> 1) - 1, 0)
    else:
        splits.origin[i], splits.width[i] = 0, bit_length(n)


@step
def frame_unbinned(splits: Record) -> None:
    symbols = uint32(0)
    for i in each(splits):
        symbols = uint32(symbols | splits.symbol[i])
    if symbols & ESCAPE or splits.u_shaped:
        for i in each(splits):
            if unbinned(splits, i):
                frame(splits, i)


@step
def to_symbols(splits: Record) -> None:
    """From k to symbol and raw bits."""
    integer = splits.n.dtype.type
    if not splits.binned:
        for i in each(splits):
            splits.symbol[i] = _mirrored(splits, i, splits.k[i])
        return
    symbols, largest = integer(0), np.iinfo(splits.n.dtype).max
    for i in each(splits):
        offset, width = integer(_mirrored(splits, i, splits.k[i]) - splits.origin[i]), _shift(splits, i)
        symbol = integer((offset & largest) >> width)  # A negative offset comes out far past the bins.
        splits.extra[i] = offset & integer((1 << width) - 1)
        splits.symbol[i] = symbol = min(symbol, integer(ESCAPE))
        symbols = integer(symbols | symbol)
    if symbols & ESCAPE or splits.u_shaped:
        for i in each(splits):
            if unbinned(splits, i):
                k, n = int64(_mirrored(splits, i, splits.k[i])), int64(splits.n[i])
                if splits.key[i] >= FIRST_U_SHAPED:
                    splits.symbol[i] = 2 * bit_length(min(k, n - k)) + (2 * k > n)
                frame(splits, i)
                splits.extra[i] = k - splits.origin[i]


@step
def from_symbols(splits: Record) -> bool:
    """From symbol and raw bits to k. Returns whether every k is possible."""
    integer = splits.n.dtype.type
    union = integer(0)
    for i in each(splits):
        splits.k[i] = splits.symbol[i]
    if splits.binned:
        for i in each(splits):
            bins = integer(integer(splits.k[i] & -integer(not unbinned(splits, i))) << _shift(splits, i))
            splits.k[i] = splits.origin[i] + bins + splits.extra[i]
    for i in each(splits):
        k = splits.k[i]
        union = integer(union | k | integer(splits.n[i] - k))
        splits.k[i] = _mirrored(splits, i, k)
    return union >= 0
