"""The forms in which cells lie in a file, and the slabs in which arrays are stored and rebuilt."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from poissoncodec.base.geometry import TILE_CELLS, Box, Shape
from poissoncodec.packs.manifest import BIASED, BYTE_OFFSET

# An array of up to this many cells is one tile. That takes in the frames of most detectors.
WHOLE_CELLS = 1 << 22


def slab(shape: Shape) -> Shape:
    """The shape of tiles whose cells follow each other in C order, so that a file is rebuilt as a stream."""
    if math.prod(shape) <= WHOLE_CELLS:
        return shape
    sides, room = [], TILE_CELLS
    for side in reversed(shape):
        sides.append(side if side <= room else 1 << room.bit_length() - 1)
        room = max(room // side, 1)
    return tuple(reversed(sides))


def slabs(shape: Shape) -> list[Box]:
    cuts = (
        [slice(start, min(start + step, side)) for start in range(0, side, step)]
        for side, step in zip(shape, slab(shape), strict=True)
    )
    return list(itertools.product(*cuts))


def to_bytes(blocks: Iterable[np.ndarray], form: str) -> Iterator[np.ndarray]:
    """The bytes of an array that comes as slabs."""
    previous = 0
    for block in blocks:
        cells = block.reshape(-1)
        if form == BYTE_OFFSET:
            from poissoncodec.packs import byte_offset  # Only CBF pays for loading these kernels.

            cells = cells.astype(np.int32, copy=False)
            yield byte_offset.encode(cells, previous)
            previous = int(cells[-1])
        else:
            yield (_unbiased(cells) if form == BIASED else cells).view(np.uint8)


def to_cells(data: np.ndarray, form: str, dtype: np.dtype, cells: int) -> np.ndarray | None:
    """The cells of some bytes, or None unless `to_bytes` gives those bytes back."""
    if form != BYTE_OFFSET:
        return _unbiased(data.view(dtype)) if form == BIASED else data.view(dtype)
    from poissoncodec.packs import byte_offset

    wide = byte_offset.decode(data, cells)
    if wide is None or dtype.itemsize == wide.itemsize:
        return None if wide is None else wide.view(dtype)
    narrow = wide.astype(dtype)
    return narrow if np.array_equal(narrow, wide) else None


def _unbiased(cells: np.ndarray) -> np.ndarray:
    """Invert each top bit, which is how FITS gets unsigned numbers from signed ones, and back."""
    return np.bitwise_xor(cells, cells.dtype.type(1 << 8 * cells.itemsize - 1), out=np.empty_like(cells))
