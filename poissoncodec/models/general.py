"""The model of values that are not counts. It takes a tile's stored values as they are, in one piece."""

import numpy as np

from poissoncodec import models
from poissoncodec.base import zstd
from poissoncodec.base.geometry import Field, levels_of
from poissoncodec.base.varint import Cursor, varint
from poissoncodec.errors import CorruptError
from poissoncodec.models.protocol import TOTAL_LIMIT, Sparse

# A piece's first byte. Format 1 has none, and only the first two forms, which their length tells apart.
STORED, PLANES, COMPRESSED, SHIFTED = range(4)
# Shifted values start here and not at 0, so that the pyramid does not take the low ones for quiet.
LIFT = 1024
# Floats up to this size are shifted exactly.
LARGEST_FLOAT = 2.0**52


def _patterns(block: np.ndarray) -> np.ndarray:
    return block.reshape(-1).view(np.dtype(f"u{block.itemsize}").newbyteorder(block.dtype.byteorder))


def encode_values(block: np.ndarray, best: bool) -> bytes:
    """The shortest form of a C-contiguous tile."""
    bits = _patterns(block)
    if block.dtype.kind == "i":
        # Zigzag (0, -1, 1, -2, ...) leaves the high bytes of small values zero, whatever their sign.
        bits = (bits << 1) ^ -(bits >> (8 * bits.itemsize - 1))
    stored = block.tobytes()
    forms = {STORED: stored, PLANES: zstd.compress(zstd.planes(bits), zstd.QUICK)}
    if shifted := _shifted(block, best):
        forms[SHIFTED] = shifted
    else:
        forms[COMPRESSED] = zstd.compress([stored], zstd.USUAL)
    form = min(forms, key=lambda form: len(forms[form]))
    return bytes([form]) + forms[form]


def _shifted(block: np.ndarray, best: bool) -> bytes | None:
    """Signed values, such as a camera's after dark subtraction, lifted into counts for the pyramid."""
    low, high = block.min(), block.max()
    if not -np.inf < low < 0 or not high < np.inf or block.size == 1:
        return None
    if block.dtype.kind == "f" and (
        max(-float(low), float(high)) > LARGEST_FLOAT or np.signbit(block[block == 0]).any()
    ):
        return None
    offset = LIFT - int(low)
    if (int(high) + offset) * block.size >= TOTAL_LIMIT or offset >= TOTAL_LIMIT:
        return None
    counts = np.add(block, offset, dtype=np.int64, casting="unsafe")
    if block.dtype.kind == "f" and not np.array_equal(counts - offset, block):
        return None
    order, coded = models.PYRAMID.encode_whole(counts, None, int(high) + offset, best)
    pieces = [varint(len(piece)) + piece for piece in coded.pieces]
    return b"".join([varint(offset), varint(coded.total), bytes(order), *pieces])


def decode_values(piece: bytes, out: np.ndarray, version: int) -> None:
    """Fill a C-contiguous tile."""
    fields, bits = Cursor(piece, "a piece"), _patterns(out)
    form = fields.unsigned(1) if version > 1 else STORED if len(piece) == out.nbytes else PLANES
    if form == SHIFTED and out.dtype.kind in "if":
        _unshift(fields, out, version)
    elif form == PLANES:
        folded = zstd.from_planes(zstd.decompress(fields.rest(), out.nbytes), out.itemsize)
        bits[:] = (folded >> 1) ^ -(folded & 1) if out.dtype.kind == "i" else folded
    elif form == COMPRESSED:
        bits[:] = np.frombuffer(zstd.decompress(fields.rest(), out.nbytes), bits.dtype)
    elif form == STORED and len(piece) - fields.at == out.nbytes:
        bits[:] = np.frombuffer(piece, bits.dtype, offset=fields.at)
    else:
        raise fields.malformed()


def _unshift(fields: Cursor, out: np.ndarray, version: int) -> None:
    offset, total, levels = fields.varint(), fields.varint(), levels_of(out.shape)
    order, pieces = tuple(fields.take(sum(levels))), []
    while not fields.done:
        pieces.append(fields.take(fields.varint()))
    if not 0 < total < TOTAL_LIMIT or tuple(map(order.count, range(out.ndim))) != levels:
        raise CorruptError("a piece of shifted values is malformed")
    counts = models.PYRAMID.decode(pieces, None, Field(out.shape, order, None, version), total)
    with np.errstate(over="ignore"):  # Only a damaged file overflows, and its checksum will say so.
        dense = counts.dense() if isinstance(counts, Sparse) else counts
        np.subtract(dense, offset, out=out, dtype=np.int64, casting="unsafe")
