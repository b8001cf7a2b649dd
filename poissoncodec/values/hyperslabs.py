"""HDF5's selections, as NumPy indices."""

import math
from typing import Any

import h5py
import numpy as np

from poissoncodec.base.geometry import Shape
from poissoncodec.errors import PmdlError

Axes = list[np.ndarray]  # A hyperslab, as the rising indices that it takes along each axis.


def is_unlimited(space: Any) -> bool:
    regular = space.get_select_type() == h5py.h5s.SEL_HYPERSLABS and space.is_regular_hyperslab()
    return regular and any(h5py.h5s.UNLIMITED in part for part in space.get_regular_hyperslab())


def unlimited_axis(space: Any) -> int:
    _, _, counts, blocks = space.get_regular_hyperslab()
    return [h5py.h5s.UNLIMITED in pair for pair in zip(counts, blocks, strict=True)].index(True)


def axes_of(space: Any, shape: Shape) -> Axes:
    """The part of a selection that lies within `shape`."""
    if space.get_select_type() == h5py.h5s.SEL_ALL:
        return [np.arange(length) for length in shape]
    if space.get_select_type() == h5py.h5s.SEL_NONE or len(space.shape) != len(shape):
        return [np.arange(0)]
    if space.is_regular_hyperslab():
        axes = []
        for start, stride, count, block, length in zip(*space.get_regular_hyperslab(), shape, strict=True):
            starts = np.arange(start, length, min(stride, length) or 1)[: min(count, length)]
            cells = np.add.outer(starts, np.arange(min(block, length))).ravel()
            axes.append(cells[cells < length])
        return axes
    # A list of indices along an axis, as in layout[[0, 1, 5]], is stored as a union of blocks.
    spans = space.get_select_hyper_blocklist().astype(np.int64).transpose(2, 0, 1)
    axes = [np.unique(np.concatenate([np.arange(a, b + 1) for a, b in axis])) for axis in spans]
    if size(axes) != space.get_select_npoints():
        raise PmdlError("a virtual dataset maps a region that is no grid, so its sources cannot be checked")
    return [axis[axis < length] for axis, length in zip(axes, shape, strict=True)]


def size(axes: Axes) -> int:
    return math.prod(map(len, axes))


def index(axes: Axes) -> tuple[Any, ...]:
    if all(axis[-1] - axis[0] + 1 == len(axis) for axis in axes):
        return tuple(slice(axis[0], axis[-1] + 1) for axis in axes)
    return np.ix_(*axes)
