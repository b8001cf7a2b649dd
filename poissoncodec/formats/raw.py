"""Writing blocks into a file that holds an array in C order, as .npy, FITS, TIFF and HDF5 all can.

This uses plain writes. A writable memory map would die of SIGBUS on a full disk.
"""

import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from poissoncodec.errors import PmdlError

Shape = tuple[int, ...]
Box = tuple[slice, ...]
Blocks = Iterable[tuple[Box, np.ndarray]]

RUN_BYTES = 1 << 16  # From this length on, a write costs by its bytes and not by the call.
WINDOW_BYTES = 1 << 27  # The most memory spent on joining neighbouring blocks into longer runs.


def place(file: IO[bytes], offset: int, shape: Shape, dtype: np.dtype, blocks: Blocks) -> None:
    """Write `blocks`, which cover the array once in any order, into the array that starts at `offset`."""
    strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
    for box, block in _joined(shape, dtype, covering(shape, blocks)):
        split = _run_axis(shape, block.shape)
        starts = np.array([offset + sum(s.start * stride for s, stride in zip(box, strides, strict=True))])
        for length, stride in zip(block.shape[:split], strides, strict=False):
            starts = np.add.outer(starts, np.arange(length) * stride).ravel()
        runs = np.ascontiguousarray(block, dtype).reshape(len(starts), -1).view(np.uint8)
        for start, run in zip(starts.tolist(), runs, strict=True):
            file.seek(start)
            file.write(run.data)
    file.flush()


def spool(shape: Shape, dtype: np.dtype, blocks: Blocks) -> np.ndarray:
    """The array as a read-only map of a temporary file, which vanishes with it."""
    with tempfile.TemporaryFile() as file:
        place(file, 0, shape, dtype, blocks)
        return np.memmap(file, dtype, "r", shape=shape)


def covering(shape: Shape, blocks: Blocks) -> Iterator[tuple[Box, np.ndarray]]:
    """The non-empty blocks, with explicit bounds. Raises at the end if cells are missing."""
    cells = 0
    for box, block in blocks:
        if block.size:
            cells += block.size
            yield bounded(box, shape), block
    if cells != math.prod(shape):
        raise PmdlError(f"got {cells} cells for an array of {math.prod(shape)}")


def bounded(box: Box, shape: Shape) -> Box:
    """`box` with a slice for every axis, and no None in any."""
    whole = (*box, *[slice(None)] * (len(shape) - len(box)))
    return tuple(slice(*s.indices(length)) for s, length in zip(whole, shape, strict=True))


def grown(unit: Shape, shape: Shape, cells: int) -> Shape:
    """A block of whole `unit`s, widened from the last axis to hold at most about `cells`."""
    block = list(unit)
    for axis in reversed(range(len(shape))):
        block[axis] = min(shape[axis], unit[axis] * max(1, cells // max(1, math.prod(block))))
        if block[axis] < shape[axis]:
            break
    return tuple(block)


def _run_axis(shape: Shape, block: Shape) -> int:
    """The first axis from which on a block's cells are contiguous in the file."""
    return max((axis for axis, length in enumerate(block) if length != shape[axis]), default=0)


def _joined(shape: Shape, dtype: np.dtype, blocks: Blocks) -> Iterator[tuple[Box, np.ndarray]]:
    """Join successive narrow tiles into wide windows, so that they take fewer writes."""
    blocks = iter(blocks)
    first = next(blocks, None)
    if first is None:
        return
    blocks = itertools.chain([first], blocks)
    tile = first[1].shape
    runs = math.prod(tile[: _run_axis(shape, tile)])
    window = grown(tile, shape, min(WINDOW_BYTES, runs * RUN_BYTES) // dtype.itemsize)
    if window == tile:
        yield from blocks
        return

    def window_of(item: tuple[Box, np.ndarray]) -> Box | None:
        starts = [s.start - s.start % length for s, length in zip(item[0], window, strict=True)]
        outer = bounded(tuple(slice(a, a + n) for a, n in zip(starts, window, strict=True)), shape)
        return outer if all(s.stop <= o.stop for s, o in zip(item[0], outer, strict=True)) else None

    buffer = np.empty(math.prod(window), dtype)
    for outer, members in itertools.groupby(blocks, window_of):
        if outer is None:
            yield from members
            continue
        lengths = [s.stop - s.start for s in outer]
        joined = buffer[: math.prod(lengths)].reshape(lengths)
        parts = []
        for box, block in members:
            inner = tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(box, outer, strict=True))
            joined[inner] = block
            parts.append((box, joined[inner]))
        yield from [(outer, joined)] if sum(part.size for _, part in parts) == joined.size else parts
