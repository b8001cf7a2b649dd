"""Tells from a sample whether Zstandard might beat a model, as on repeats, steps and few distinct values."""

import functools
import math

import numpy as np

from poissoncodec.base import zstd
from poissoncodec.base.geometry import GOLDEN
from poissoncodec.base.jit import inline, kernel
from poissoncodec.base.scalars import int64, uint64
from poissoncodec.models.protocol import Sparse

# A tile that takes fewer bytes than this has little to gain.
LEAST_BYTES = 256
# The sample that is compressed: up to this many stretches of this many cells, and this share of the tile.
STRETCHES, STRETCH, SHARE = 32, 64, 1 / 16
# A phrase is this many changes of value. Noise does not repeat one, however sparse it is.
PHRASE = 24
SEARCHES = 4
_MIX, _SHIFT = uint64(0x9E3779B97F4A7C15), uint64(3)


@inline
def _next_change(values: np.ndarray, at: int, stop: int, digest: uint64) -> tuple[int, uint64]:
    """Add the run at `at` to a digest, out of which the runs before the last PHRASE have been shifted."""
    start, value = at, values[uint64(at)]
    while at < stop and values[uint64(at)] == value:
        at += 1
    return at, np.add(
        digest << _SHIFT, np.multiply(np.add(uint64(value) << uint64(20), uint64(at - start)), _MIX)
    )


@kernel
def _repeats(values: np.ndarray, step: int, seen: np.ndarray) -> bool:
    """Whether a phrase comes twice. One is noted at every `step`, so a stretch of that length which has come
    before, at any distance, holds a noted phrase. `seen` is a hash table of zeros.
    """
    mask = uint64(len(seen) - 1)
    for start in range(0, len(values), step):
        at, digest, changes, stop = start, uint64(0), 0, min(start + 64 * PHRASE, len(values))
        while changes < PHRASE and at < stop:
            (at, digest), changes = _next_change(values, at, stop, digest), changes + 1
        if at < stop:
            slot = np.multiply(digest, _MIX) >> uint64(40) & mask
            seen[slot, 0], seen[slot, 1] = digest, at
    for search in range(1, SEARCHES + 1):
        at, digest = int64(search * GOLDEN % 1 * len(values)), uint64(0)
        stop = min(at + step + 8 * PHRASE, len(values))
        while at < stop:
            at, digest = _next_change(values, at, stop, digest)
            slot = np.multiply(digest, _MIX) >> uint64(40) & mask
            if seen[slot, 0] == digest and seen[slot, 1] != at:
                return True
    return False


def has_repeats(values: np.ndarray) -> bool:
    """`values` is flat, and of native integers."""
    step = max(math.isqrt(10 * len(values)), 1)
    seen = np.zeros((1 << (8 * len(values) // step).bit_length(), 2), np.uint64)
    view = values.view(f"u{values.itemsize}")
    view.flags.writeable = False
    return _repeats(view, step, seen)


@functools.lru_cache(64)
def _stretches(size: int) -> np.ndarray:
    count = min(max(int(SHARE * size / STRETCH), 4), STRETCHES)
    starts = ((np.arange(count) + np.arange(count) * GOLDEN % 1) / count * (size - STRETCH)).astype(np.intp)
    return (starts[:, None] + np.arange(STRETCH)).reshape(-1) if size > count * STRETCH else np.arange(size)


def suspected(counts: np.ndarray | Sparse, size: int) -> bool:
    """Whether Zstandard may take less than `size` bytes for a tile."""
    if size < LEAST_BYTES:
        return False
    if isinstance(counts, Sparse):  # Each count, with its distance from the one before.
        values = counts.counts.astype(np.uint32)
        values[1:] += counts.index[1:] - counts.index[:-1] << 8
    else:
        values = counts.reshape(-1)
    sample = values.take(_stretches(len(values)))
    changes = np.count_nonzero(sample[1:] != sample[:-1]) - len(sample) // STRETCH
    if changes < len(sample) // 4 and changes * len(values) < size * len(sample):
        return True  # Stretches cut long runs short, but each run takes Zstandard only a few bytes.
    if sample.itemsize > 1:
        sample = sample.astype(np.min_scalar_type(int(sample.max())), copy=False)
    return zstd.quick_size(sample) * len(values) < size * len(sample) or has_repeats(values)
