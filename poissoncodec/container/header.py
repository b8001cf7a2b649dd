"""The header: all that is known of an array before its first piece."""

import functools
from typing import NamedTuple

import numpy as np
from bitarray import bitarray

from poissoncodec import models
from poissoncodec.base.geometry import VERSION, Geometry, Shape, geometry_of, levels_of, solid
from poissoncodec.base.limits import Limits
from poissoncodec.base.varint import Cursor, record, varint
from poissoncodec.entropy import omega
from poissoncodec.errors import PmdlError
from poissoncodec.models.protocol import TOTAL_LIMIT, Model
from poissoncodec.values import dtypes
from poissoncodec.values.cells import MAX_MARKS

MAGIC = b"PMDL"
SIGNATURE_BYTES = len(MAGIC) + 1
# NumPy's own limit.
MAX_AXES = 64

_MODEL_BITS, _TILED, _DIVIDED, _MARKED, _DESCRIBED = 0x03, 0x04, 0x08, 0x10, 0x20
# The top bits of the flags repeat the version, less one, and so bring it under the checksum.
_VERSION_SHIFT = 6


class Header(NamedTuple):
    """`total` is in units of `divisor`. `marks` gives the number of cells for each mark's bit pattern."""

    model: Model
    dtype: np.dtype
    shape: Shape
    geometry: Geometry
    total: int
    divisor: int
    marks: dict[int, int]
    trunk_layers: int
    layers: int
    has_metadata: bool

    @property
    def named_marks(self) -> dict[str, int]:
        return dtypes.named(self.marks, self.dtype)

    def require_counts(self, purpose: str) -> None:
        if not self.model.holds_counts:
            raise PmdlError(f"this file's values are not counts, so it has no {purpose}; decode it instead")

    def pack(self) -> bytes:
        geometry = self.geometry
        flags = (
            models.ALL.index(self.model)
            | _DESCRIBED * self.has_metadata
            | geometry.version - 1 << _VERSION_SHIFT
        )
        fields = [*map(varint, self.shape), bytes([self.layers])]
        if geometry.top:
            flags |= _TILED
            fields.append(bytes([*geometry.tile_levels, self.trunk_layers]))
        if self.divisor > 1:
            flags |= _DIVIDED
            fields.append(varint(self.divisor))
        if self.marks:
            flags |= _MARKED
            fields.append(bytes([len(self.marks)]))
            size = self.dtype.itemsize
            fields += [mark.to_bytes(size, "little") + varint(cells) for mark, cells in self.marks.items()]
        bits = omega.encode(self.total + 1)
        if self.model.chooses_order:
            bits.encode(_axis_code(len(geometry.shape)), geometry.inner if len(self.shape) > 1 else ())
        start = bytes([flags, dtypes.CODES[self.dtype], len(self.shape)])
        return MAGIC + bytes([geometry.version]) + record(b"".join([start, *fields, bits.tobytes()]))


def version_of(start: bytes) -> int:
    """The format's version, if a file begins as ours do. `start` may be too short to tell."""
    if not MAGIC.startswith(start[: len(MAGIC)]):
        hint = "; a pack opens with unpack, or with open(select=)" if start.startswith(b"PK") else ""
        raise PmdlError(f"this is not a .pmdl file{hint}")
    version = start[len(MAGIC)] if len(start) > len(MAGIC) else VERSION
    if version > VERSION:
        raise PmdlError(f"the file has format version {version}, newer than {VERSION}; upgrade poissoncodec")
    if version < 1:
        raise PmdlError(f"the file has format version {version}, which does not exist")
    return version


def unpack(body: bytes, version: int, limits: Limits) -> Header:
    """Read the header's record."""
    fields = Cursor(body, "the header")
    flags, code, axes = fields.take(3)
    if flags >> _VERSION_SHIFT != version - 1 or code not in dtypes.BY_CODE:
        raise PmdlError("the file uses a feature that this version lacks; upgrade poissoncodec")
    if axes > MAX_AXES:
        raise fields.malformed()
    model, dtype = models.ALL[flags & _MODEL_BITS], dtypes.BY_CODE[code]
    shape = tuple(fields.varint() for _ in range(axes))
    layers, trunk_layers = fields.unsigned(1), 0
    tile_levels = levels = levels_of(solid(shape))
    if flags & _TILED:
        tile_levels, trunk_layers = tuple(fields.take(len(levels))), fields.unsigned(1)
        if tile_levels == levels or any(map(int.__gt__, tile_levels, levels)) or 0 in shape or not layers:
            raise fields.malformed()
    divisor = fields.varint() if flags & _DIVIDED else 1
    count = fields.unsigned(1) if flags & _MARKED else 0
    marks = {fields.unsigned(dtype.itemsize): fields.varint() for _ in range(count)}

    bits = bitarray(fields.rest(), endian="big")
    total, end = omega.decode(bits)
    total -= 1
    inner = None
    if model.chooses_order and axes > 1:
        width = (axes - 1).bit_length()
        start, end = end, end + width * sum(tile_levels)
        inner = _order(bits[start:end].to01(), width)
        if len(inner) != sum(tile_levels) or tuple(map(inner.count, range(axes))) != tile_levels:
            raise fields.malformed()
    geometry = geometry_of(shape, tile_levels, inner, version)
    geometry.check(limits)
    sound = (
        0 <= len(bits) - end < 8
        and not bits[end:].any()
        and divisor > 0
        and total * divisor < TOTAL_LIMIT
        and len(marks) == count <= MAX_MARKS
        and all(marks.values())
        and sum(marks.values()) <= geometry.cells
        and bool(trunk_layers) == bool(total and geometry.top)
        and (geometry.cells or not (total or layers))
        and (model.holds_counts or (layers == 1 and not (total or marks)))
    )
    if not sound:
        raise fields.malformed()
    described = bool(flags & _DESCRIBED)
    return Header(model, dtype, shape, geometry, total, divisor, marks, trunk_layers, layers, described)


@functools.cache
def _axis_code(axes: int) -> dict[int, bitarray]:
    width = (axes - 1).bit_length()
    return {axis: bitarray(f"{axis:0{width}b}") for axis in range(axes)}


@functools.lru_cache(256)
def _order(digits: str, width: int) -> Shape:
    return tuple(int(digits[at : at + width], 2) for at in range(0, len(digits), width))
