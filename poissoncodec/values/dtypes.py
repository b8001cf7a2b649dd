"""The dtypes that are stored, and their values as bit patterns.

Read as unsigned integers, the counts of any dtype keep their order and lie below all of its negative
and non-finite values. So one comparison finds the marks, and -0.0 and each NaN keep their identity.
"""

import functools
from typing import Any

import numpy as np

from poissoncodec.errors import PmdlError

EXACT_FLOAT = 2**53  # float64 holds every integer below this.
_SIZES = {"u": (1, 2, 4, 8), "i": (1, 2, 4, 8), "f": (2, 4, 8), "b": (1,)}
# The header's byte: the kind, then log2 of the size, then whether the order is big-endian.
BY_CODE = {
    kind_code | (size.bit_length() - 1) << 2 | big << 4: np.dtype(f"{'<>'[big]}{kind}{size}")
    for kind_code, (kind, sizes) in enumerate(_SIZES.items())
    for size in sizes
    for big in range(1 + (size > 1))
}
CODES = {dtype: code for code, dtype in BY_CODE.items()}


def require_supported(dtype: np.dtype) -> None:
    if dtype not in CODES:
        raise PmdlError(f"dtype {dtype} cannot hold counts; use integers, bool, or floats of up to 64 bits")


@functools.cache
def unsigned(dtype: np.dtype) -> np.dtype:
    """The unsigned dtype of the same size and byte order."""
    return np.dtype(f"u{dtype.itemsize}").newbyteorder(dtype.byteorder)


def patterns(block: np.ndarray) -> np.ndarray:
    """A C-contiguous block's bit patterns, flat and in this machine's byte order."""
    bits = block.reshape(-1).view(unsigned(block.dtype))
    return bits if bits.dtype.isnative else bits.astype(bits.dtype.newbyteorder())


def numbers(bits: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Patterns of counts, as an array whose values are those counts."""
    return bits.view(f"f{dtype.itemsize}") if dtype.kind == "f" else bits


def pattern(value: Any, dtype: np.dtype) -> int:
    return int(patterns(np.array([value], dtype))[0])


def values(bits: list[int], dtype: np.dtype) -> np.ndarray:
    return np.array(bits, unsigned(dtype)).view(dtype)


def named(cells: dict[int, int], dtype: np.dtype) -> dict[str, int]:
    """Numbers of cells by the marks' printed values. All NaNs print alike, so they are added up."""
    names: dict[str, int] = {}
    for value, count in zip(values(list(cells), dtype).tolist(), cells.values(), strict=True):
        names[repr(value)] = names.get(repr(value), 0) + count
    return names
