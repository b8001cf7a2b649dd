"""A dataset's chunks as .pmdl files, and the filter's `cd_values` that describe them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import h5py
import numpy as np

from poissoncodec.api.encode import EFFORTS, encode
from poissoncodec.api.read import decode_archive
from poissoncodec.base.limits import DEFAULT_LIMITS
from poissoncodec.errors import CorruptError, PmdlError
from poissoncodec.tiles.archive import opened
from poissoncodec.values import dtypes

VERSION = 1
BIG_ENDIAN, SHUFFLED = 1, 2
# h5py reads back at most 16 `cd_values`, and five come before the sides.
MAX_AXES = 11


def options(effort: str) -> tuple[int, int]:
    """The `cd_values` that a writer gives. The rest are filled in when a dataset is created."""
    if effort not in EFFORTS:
        raise PmdlError(f"effort must be {' or '.join(EFFORTS)}, not {effort!r}")
    return VERSION, int(effort == "best")


def number_dtype(datatype: Any) -> np.dtype | None:
    """The dtype that an HDF5 type's bytes are coded as, if they are one number."""
    if isinstance(datatype, h5py.h5t.TypeEnumID):
        datatype = datatype.get_super()
    if isinstance(datatype, h5py.h5t.TypeIntegerID):
        kind = "i" if datatype.get_sign() == h5py.h5t.SGN_2 else "u"
    elif isinstance(datatype, h5py.h5t.TypeFloatID):
        kind = "f"
    else:
        return None
    big = datatype.get_order() == h5py.h5t.ORDER_BE
    same = (d for d in dtypes.CODES if (d.kind, d.itemsize) == (kind, datatype.get_size()))
    return next((dtype.newbyteorder(">" if big else "<") for dtype in same), None)


def _zeros(size: int) -> np.ndarray:
    return DEFAULT_LIMITS.zeros((size,), np.uint8)


class Form(NamedTuple):
    """What each chunk of one dataset holds. `shuffled` says that HDF5's shuffle filter comes first."""

    dtype: np.dtype
    shape: tuple[int, ...]
    best: bool = False
    shuffled: bool = False

    @classmethod
    def of(cls, datatype: Any, chunk: tuple[int, ...], best: bool, shuffled: bool = False) -> Self:
        dtype = number_dtype(datatype)
        if dtype is None:
            dtype, chunk, shuffled = np.dtype("u1"), (math.prod(chunk), datatype.get_size()), False
        if len(chunk) > MAX_AXES:
            chunk = (math.prod(chunk[: 1 - MAX_AXES]), *chunk[1 - MAX_AXES :])
        return cls(dtype, chunk, best, shuffled)

    @classmethod
    def parse(cls, values: Sequence[int]) -> Self:
        if values and values[0] != VERSION:
            raise PmdlError(f"the dataset has version {values[0]} of the filter; upgrade poissoncodec")
        try:
            _, best, kind, size, flags, *shape = values
            dtype = np.dtype(f"{'>' if flags & BIG_ENDIAN else '<'}{chr(kind)}{size}")
            dtypes.require_supported(dtype)
        except (TypeError, ValueError, OverflowError):
            raise CorruptError("the filter's cd_values do not describe a chunk") from None
        return cls(dtype, tuple(shape), bool(best), bool(flags & SHUFFLED))

    def values(self) -> tuple[int, ...]:
        flags = BIG_ENDIAN * self.dtype.str.startswith(">") | SHUFFLED * self.shuffled
        return VERSION, int(self.best), ord(self.dtype.kind), self.dtype.itemsize, flags, *self.shape

    def encode(self, chunk: np.ndarray) -> bytes:
        """Code a chunk's bytes, given as a flat array of uint8."""
        if self.shuffled:
            chunk = chunk.reshape(self.dtype.itemsize, -1).T.ravel()
        cells, effort = chunk.view(self.dtype).reshape(self.shape), "best" if self.best else "default"
        try:
            return encode(cells, effort=effort, threads=1)
        except PmdlError:  # Fractions are not counts, but their bit patterns are integers.
            return encode(cells.view(dtypes.unsigned(self.dtype)), effort=effort, threads=1)

    def decode(self, data: bytes, zeros: Callable[[int], np.ndarray] = _zeros) -> np.ndarray:
        """A chunk's bytes, in the flat uint8 that `zeros` allocates. HDF5 would read past too few."""
        with opened(data) as archive:
            dtype, shape = archive.header.dtype, archive.header.shape
            if shape != self.shape or dtype not in (self.dtype, dtypes.unsigned(self.dtype)):
                raise CorruptError(f"a chunk holds {dtype} {shape}, not {self.dtype} {self.shape}")
            size = math.prod(shape) * dtype.itemsize
            archive.limits.require("decoded_bytes", size)
            chunk = zeros(size)
            decode_archive(archive, 1, chunk.view(dtype).reshape(shape))
        if self.shuffled:
            chunk[:] = chunk.reshape(-1, dtype.itemsize).T.ravel()
        return chunk
