"""HDF5's selections, as NumPy indices."""

import math
from typing import Any

import h5py
import numpy as np

from poissoncodec.base.geometry import Box, Shape
from poissoncodec.errors import PmdlError

Axes = list[Any]  # A hyperslab: for each axis, a range or an array of the rising indices that it takes.


def is_unlimited(space: Any) -> bool:
    regular = space.get_select_type() == h5py.h5s.SEL_HYPERSLABS and space.is_regular_hyperslab()
    return regular and any(h5py.h5s.UNLIMITED in part for part in space.get_regular_hyperslab())


def unlimited_axis(space: Any) -> int:
    _, _, counts, blocks = space.get_regular_hyperslab()
    return [h5py.h5s.UNLIMITED in pair for pair in zip(counts, blocks, strict=True)].index(True)


def axes_of(space: Any, shape: Shape) -> Axes:
    """The part of a selection that lies within `shape`."""
    if space.get_select_type() == h5py.h5s.SEL_ALL:
        return [range(length) for length in shape]
    if space.get_select_type() == h5py.h5s.SEL_NONE or len(space.shape) != len(shape):
        return [range(0)]
    if space.is_regular_hyperslab():
        return list(map(_regular, *space.get_regular_hyperslab(), shape))
    # A list of indices along an axis, as in layout[[0, 1, 5]], is stored as a union of blocks.
    spans = space.get_select_hyper_blocklist().astype(np.int64).transpose(2, 0, 1)
    axes = [np.unique(np.concatenate([np.arange(a, b + 1) for a, b in axis])) for axis in spans]
    if size(axes) != space.get_select_npoints():
        raise PmdlError("a virtual dataset maps a region that is no grid, so its sources cannot be checked")
    return [axis[axis < length] for axis, length in zip(axes, shape, strict=True)]


def _regular(start: int, stride: int, count: int, block: int, length: int) -> Any:
    if count == 1 or stride == block:
        return range(start, min(start + count * block, length))
    starts = range(start, length, stride)[:count]
    if block == 1:
        return starts
    cells = np.add.outer(np.array(starts, np.int64), np.arange(block)).ravel()
    return cells[cells < length]


def size(axes: Axes) -> int:
    return math.prod(map(len, axes))


def index(axes: Axes, box: Box) -> tuple[Any, ...]:
    """Where the cells are in an array that holds `box`."""
    pairs = [(axis, span.start) for axis, span in zip(axes, box, strict=True)]
    if all(axis[-1] - axis[0] + 1 == len(axis) for axis in axes):
        return tuple(slice(axis[0] - origin, axis[-1] + 1 - origin) for axis, origin in pairs)
    return np.ix_(*(np.asarray(axis) - origin for axis, origin in pairs))
