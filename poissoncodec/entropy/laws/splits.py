"""A batch of splits, as rows that fit the first-level cache.

Rows are *narrow* (int32 and float32) or *wide* (int64 and float64). Steps take either, and numba compiles
each for the width that it meets. Only narrow rows vectorise well without AVX-512.
"""

from typing import Any

import numpy as np

from poissoncodec.base.jit import Record, inline, records
from poissoncodec.base.scalars import uint64

BATCH = 512
ROW = BATCH + 16  # Rows a multiple of 2048 bytes apart would share cache sets.
# Counts below this go in narrow rows.
NARROW_LIMIT = 1 << 30


def split_fields(integer: type, real: type) -> dict[str, Any]:
    return {
        "n": (integer, ROW),
        "k": (integer, ROW),
        "bias": (real, ROW),
        "dispersion": (np.float32, ROW),
        "core": (np.float32, ROW),  # the dispersion of the mixture's narrowest part
        "plain": (np.int32, ROW),  # which splits are binomial although the batch's tail is not 0
        "key": (np.uint32, ROW),
        "table": (np.uint32, ROW),  # the first entry of the key's table
        "symbol": (np.uint32, ROW),
        "origin": (integer, ROW),  # the first k of the first bin
        "width": (integer, ROW),  # the number of raw bits
        "extra": (integer, ROW),  # the raw bits
        "first": np.int64,  # 0, unless the batch is worked in parts; then `count` is where the part ends
        "count": np.int64,
        "tail": np.int64,
        "least_dispersion": np.float32,
        "binned": np.int64,  # whether any split has bins, and so an origin, a width and an extra
        "u_shaped": np.int64,  # whether any split may have a U-shaped law
    }


WIDE_SPLITS = records(**split_fields(np.int64, np.float64))


@inline
def each(batch: Record) -> range:
    """The places of a batch, or of its part. The bounds show the compiler that its rows never overlap."""
    return range(uint64(batch.first & BATCH - 1), uint64(min(batch.count, BATCH)))
