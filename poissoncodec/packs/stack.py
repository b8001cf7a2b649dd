"""Arrays that lie in files, as the one array that the encoder slices."""

import functools
import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from poissoncodec.base.geometry import Box, shape_of
from poissoncodec.packs import forms
from poissoncodec.packs.found import ChangedError, Found
from poissoncodec.packs.manifest import BYTE_OFFSET

# Smaller frames share a tile, whose own costs would otherwise show.
LEAST_TILE_CELLS = 1 << 16
# The encoder reads on one thread, which undoing byte offset would hold up. So many frames are made ready.
AHEAD = 3


class Stack:
    """Like arrays in several files, or one in one, sliced as a single array without being held whole."""

    def __init__(self, frames: Sequence[tuple[str, Found]], read_ahead: bool) -> None:
        self._frames, like = frames, frames[0][1]
        self._shape, self.dtype = like.shape, like.dtype
        self.shape, self.tile = like.shape, forms.slab(like.shape)
        if len(frames) > 1:
            depth = 1 << max(LEAST_TILE_CELLS // like.cells, 1).bit_length() - 1
            self.shape, self.tile = (len(frames), *self.shape), (depth, *self.tile)
        self._ahead, self._readers = AHEAD * read_ahead, ThreadPoolExecutor(AHEAD, "poissoncodec-reader")
        self._whole = functools.lru_cache(self._ahead + 2)(self._start)

    def _start(self, number: int) -> Future[np.ndarray]:
        return self._readers.submit(_cells, *self._frames[number], 0, math.prod(self._shape))

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._whole.cache_clear()

    def __getitem__(self, box: Box) -> np.ndarray:
        if len(self._frames) == 1:
            return self._read(0, box)
        numbers = range(len(self._frames))[box[0]]
        if len(numbers) == 1:
            return self._read(numbers[0], box[1:])[None]
        out = np.empty(shape_of(box), self.dtype)
        for place, number in enumerate(numbers):
            out[place] = self._read(number, box[1:])
        return out

    def _read(self, number: int, box: Box) -> np.ndarray:
        path, found = self._frames[number]
        if found.form == BYTE_OFFSET:
            wanted, *_ = map(self._whole, range(len(self._frames))[number : number + 1 + self._ahead])
            return wanted.result().reshape(self._shape)[box]
        # The box is cut from the least slab around it.
        sides = shape_of(box)
        axis = next((axis for axis, side in enumerate(sides) if side > 1), len(sides) - 1)
        corner = [span.start for span in box[: axis + 1]] + [0] * (len(box) - axis - 1)
        around = sides[: axis + 1] + self._shape[axis + 1 :]
        cells = _cells(path, found, int(np.ravel_multi_index(corner, self._shape)), math.prod(around))
        return cells.reshape(around)[(slice(None),) * (axis + 1) + box[axis + 1 :]]


def _cells(path: str, found: Found, first: int, count: int) -> np.ndarray:
    with open(path, "rb") as file:
        cells = found.read_cells(file, first, count)
    if cells is None:
        raise ChangedError(path)
    return cells
