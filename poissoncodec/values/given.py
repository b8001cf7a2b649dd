"""The array that a user hands in, read a box at a time."""

import math
import os
from typing import Any

import numpy as np

from poissoncodec.base.geometry import WHOLE_CELLS, Box, shape_of
from poissoncodec.errors import PmdlError
from poissoncodec.values import dtypes


class Given:
    """Anything with a shape, a dtype and slicing, or that NumPy can make an array of."""

    def __init__(self, array: Any) -> None:
        if hasattr(array, "tocoo") and not hasattr(array, "__array__"):
            raise PmdlError("this takes a dense array, not a sparse one; pass matrix.toarray()")
        if getattr(array, "is_virtual", False) is True or isinstance(getattr(array, "external", None), list):
            from poissoncodec.values.virtual import Checked  # Only an h5py dataset needs h5py.

            array = Checked(array)
        sliceable = hasattr(array, "shape") and isinstance(getattr(array, "dtype", None), np.dtype)
        if isinstance(array, np.ndarray | np.generic) or not sliceable:
            array = _plain(array)
        if not all(isinstance(side, int | np.integer) for side in array.shape):
            raise PmdlError(f"the array's shape must be known, but it is {array.shape}")
        self.shape: tuple[int, ...] = tuple(map(int, array.shape))
        self.dtype: np.dtype = array.dtype
        self.cells = math.prod(self.shape)
        dtypes.require_supported(self.dtype)
        self._array = array
        if 0 < self.cells <= WHOLE_CELLS:  # Small enough to read, and to put in C order, only once.
            if not isinstance(array, np.ndarray):
                array = self._slice(tuple(slice(0, side) for side in self.shape))
            self._array = np.ascontiguousarray(array)

    def read(self, box: Box) -> np.ndarray:
        """The cells of a box, in any layout. An array without axes counts as having one."""
        return self._array[box] if isinstance(self._array, np.ndarray) else self._slice(box)

    def _slice(self, box: Box) -> np.ndarray:
        block = _plain(self._array[box])
        if block.shape != shape_of(box) or not np.can_cast(block.dtype, self.dtype, "equiv"):
            raise PmdlError(
                f"the array gave {block.dtype} {block.shape} for a slice of {self.dtype} {shape_of(box)}"
            )
        return block.astype(self.dtype, copy=False)


def _is_masked(array: Any) -> bool:
    if isinstance(array, list | tuple):
        return bool(array) and not np.isscalar(array[0]) and any(map(_is_masked, array))
    mask = getattr(array, "mask", None)
    return isinstance(mask, np.ndarray | np.bool_) and bool(mask.any())


def _plain(array: Any) -> np.ndarray:
    if hasattr(array, "__dask_graph__"):  # Its own conversion drops a mask.
        array = array.compute()
    if _is_masked(array):
        raise PmdlError("a masked array would lose its mask; pass array.filled(mark), with a mark such as -1")
    try:
        plain = np.asarray(array)
    except ValueError as error:
        raise PmdlError(f"the input is not an array: {error}") from None
    # NumPy wraps any object in an array without axes.
    if not plain.ndim and plain.dtype.kind in "OSU" and not isinstance(array, np.ndarray | int):
        hint = "; load the file's array first" if isinstance(array, str | os.PathLike) else ""
        raise PmdlError(f"the input is not an array, but of type {type(array).__name__}{hint}")
    if plain.dtype == np.float64 and not hasattr(array, "dtype"):  # A list or a table may hold integers too.
        large = np.abs(plain) >= dtypes.EXACT_FLOAT
        if large.any() and np.asarray(array, object)[large].tolist() != plain[large].tolist():
            raise PmdlError("integers above 2^53 would be rounded to floats; pass an array of one dtype")
    return plain
