"""values.md: the forms of values that are not counts."""

from math import prod

import numpy as np

from . import pyramid
from .fields import Fields, ceil_log2, frame, from_planes, must
from .values import patterns, stored

STORED, PLANES, COMPRESSED, SHIFTED = range(4)


def decode(piece: bytes, shape: tuple[int, ...], dtype: np.dtype, version: int) -> np.ndarray:
    fields, size = Fields(piece), prod(shape) * dtype.itemsize
    form = fields.unsigned() if version > 1 else STORED if len(piece) == size else PLANES
    must(form <= SHIFTED, "a form is at most 3")
    if form == SHIFTED:
        return shifted(fields, shape, dtype, version)
    data = fields.rest() if form == STORED else frame(fields.rest(), range(size, size + 1))
    must(len(data) == size, "a piece has as many bytes as its tile")
    if form == PLANES:
        z = from_planes(data, dtype.itemsize)
        if dtype.kind == "i":
            z = np.where(z & 1, ~(z >> 1), z >> 1)
        data = z.astype(patterns(dtype)).tobytes()
    return np.frombuffer(data, dtype).reshape(shape)


def shifted(fields: Fields, shape: tuple[int, ...], dtype: np.dtype, version: int) -> np.ndarray:
    offset, total = fields.varint(), fields.varint()
    must(dtype.kind in "if" and 0 < total < 2**62, "shifted values are signed, and have a total in range")
    axes = [a for a, n in enumerate(shape) for _ in range(ceil_log2(n))]
    order, pieces = list(fields.take(len(axes))), []
    must(sorted(order) == axes, "the order names each axis once for each level")
    while fields.at < len(fields.data):
        pieces.append(fields.take(fields.varint()))
    return stored(pyramid.decode(pieces, shape, order, total, None, version).counts - offset, [], dtype)
