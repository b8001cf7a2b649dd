"""Arrays with one value for each block of cells. The last block along an axis may be short."""

import functools

import numpy as np

from poissoncodec.base.geometry import Box, Shape
from poissoncodec.models.protocol import Regions


def pooled(sums: np.ndarray, block: Shape, larger: Shape) -> np.ndarray:
    """Sums over blocks, added up into larger blocks."""
    for axis, (old, new) in enumerate(zip(block, larger, strict=True)):
        if new > old:
            sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], new // old), axis, np.int64)
    return sums


def lengths(shape: Shape, block: Shape) -> list[np.ndarray]:
    """The blocks' lengths along each axis."""
    return [np.diff(np.arange(0, side, step), append=side) for side, step in zip(shape, block, strict=True)]


def sizes(shape: Shape, block: Shape) -> np.ndarray:
    """The number of cells in each block."""
    return functools.reduce(np.multiply.outer, lengths(shape, block))


def expanded(values: np.ndarray, shape: Shape, block: Shape) -> np.ndarray:
    """Each block's value in all of its cells."""
    for axis, repeats in reversed(list(enumerate(lengths(shape, block)))):
        if block[axis] > 1:
            values = values.repeat(repeats, axis)
    return values


def covering(box: Box, block: Shape) -> Box:
    """The blocks that hold a box of cells."""
    return tuple(
        slice(span.start // step, -(-span.stop // step)) for span, step in zip(box, block, strict=True)
    )


def as_regions(sums: np.ndarray, shape: Shape, block: Shape) -> Regions:
    start = np.indices(sums.shape, np.int64).reshape(sums.ndim, -1).T * block
    return Regions(start, np.minimum(start + block, shape), sums.astype(np.int64).reshape(-1))
