"""A flag makes a block homogeneous: all of its splits are binomial, and so form a multinomial payload."""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import uint32
from poissoncodec.entropy.laws.splits import each
from poissoncodec.models.pyramid.levels import Store, quotient

EVEN_RATE = 16  # `flag_rate` runs from 1 to 31, and at this half of the flags are set.


@inline
def _inherit(store: Store, level: Record, flagged: Record, rows: Record) -> None:
    start, stride = uint32(flagged.flag_start), uint32(1)
    for i in each(rows):
        rows.block[i], rows.other[i] = start, rows.index[i]
    for axis in range(level.axes - 1, -1, -1):
        extent, per_extent = uint32(level.extent[axis]), 1 / level.extent[axis]
        shift = uint32((flagged.halvings[axis] - level.halvings[axis]) & 31)
        for i in each(rows):
            rest = quotient(rows.other[i], per_extent)
            rows.block[i] += uint32(uint32(rows.other[i] - rest * extent) >> shift) * stride
            rows.other[i] = rest
        stride = uint32(stride * flagged.extent[axis])
    for i in each(rows):
        rows.plain[i] = store.flags[rows.block[i]]


@step
def mark_plain(store: Store, levels: np.ndarray, progress: Record, rows: Record) -> None:
    """Mark as plain just the nodes that lie in a homogeneous block. Flags do not reach into lists."""
    level = levels[progress.depth]
    if progress.flagged >= 0 and not level.listed:
        _inherit(store, level, levels[progress.flagged], rows)
    else:
        for i in each(rows):
            rows.plain[i] = False


@inline
def flag_splits(level: Record, rows: Record) -> None:
    """A flag is a binomial split of 1, or of 0 inside a block that is already homogeneous."""
    rest = 1 - abs(level.flag_rate - EVEN_RATE) / EVEN_RATE
    bias = 1 - rest * rest if level.flag_rate > EVEN_RATE else rest * rest - 1
    for i in each(rows):
        rows.n[i], rows.bias[i] = 1 - rows.plain[i], bias
    rows.tail = 0
