"""The general-purpose code of a tile whose values are not counts."""

import numpy as np

from poissoncodec.base import zstd
from poissoncodec.values import dtypes


def encode(block: np.ndarray) -> bytes:
    """Compressed byte planes, or the stored bytes if those are no longer. The length tells which."""
    bits = dtypes.patterns(block)
    if block.dtype.kind == "i":
        # Zigzag (0, -1, 1, -2, ...) leaves the high bytes of small values zero, whatever their sign.
        bits = (bits << 1) ^ -(bits >> (8 * bits.itemsize - 1))
    frame = zstd.compress(zstd.planes(bits), zstd.QUICK)
    return frame if len(frame) < block.nbytes else block.tobytes()


def decode(piece: bytes, out: np.ndarray) -> None:
    """Fill a C-contiguous tile."""
    stored = dtypes.unsigned(out.dtype)
    if len(piece) == out.nbytes:
        bits = np.frombuffer(piece, stored)
    else:
        bits = zstd.from_planes(zstd.decompress(piece, out.nbytes), out.itemsize)
        if out.dtype.kind == "i":
            bits = (bits >> 1) ^ -(bits & 1)
    out.reshape(-1).view(stored)[:] = bits
