"""Zstandard frames, for all that is not counts: masks, metadata and general values."""

import threading
from collections.abc import Sequence

import numpy as np
import zstandard

from poissoncodec.errors import CorruptError

# Levels: noise gains nothing from a search for matches, while text and masks are short and repetitive.
QUICK, USUAL, THOROUGH = 1, 3, 9
# A shorter part does not repay a Huffman table of its own.
OWN_BLOCK_BYTES = 256
FRAME_BYTES = 10


def compress(parts: Sequence[bytes], level: int) -> bytes:
    """One frame of the parts end to end, each coded by its own statistics."""
    frame = zstandard.ZstdCompressor(level).compressobj(sum(map(len, parts)))
    chunks = []
    for part in parts[:-1]:
        chunks.append(frame.compress(part))
        if len(part) >= OWN_BLOCK_BYTES:
            chunks.append(frame.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return b"".join([*chunks, frame.compress(parts[-1]), frame.flush()])


class _Compressors(threading.local):
    """Setting one up takes longer than a small sample."""

    def __init__(self) -> None:
        self.usual = zstandard.ZstdCompressor(USUAL)


_kept = _Compressors()


def quick_size(sample: np.ndarray) -> int:
    """The bytes that a small array takes, without those of the frame."""
    return len(_kept.usual.compress(sample.data)) - FRAME_BYTES


def content_size(frame: bytes) -> int:
    """The size that a frame claims, or -1 if it claims none."""
    try:
        return zstandard.frame_content_size(frame)
    except zstandard.ZstdError as error:
        raise CorruptError(f"a Zstandard frame is malformed: {error}") from None


def decompress(frame: bytes, size: int) -> bytes:
    if size <= 0 or content_size(frame) != size:
        raise CorruptError("a Zstandard frame has the wrong size")
    try:
        return zstandard.ZstdDecompressor().decompress(frame, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise CorruptError(f"a Zstandard frame is malformed: {error}") from None


def planes(numbers: np.ndarray) -> list[bytes]:
    """The lowest byte of every unsigned number, then the next byte of each, and so on."""
    little = numbers.astype(f"<u{numbers.itemsize}", copy=False)
    return [plane.tobytes() for plane in little.view(np.uint8).reshape(-1, numbers.itemsize).T]


def from_planes(data: bytes | np.ndarray, width: int) -> np.ndarray:
    """The numbers of `width` bytes whose planes lie end to end in `data`."""
    return np.stack(list(np.frombuffer(data, np.uint8).reshape(width, -1)), axis=1).view(f"<u{width}")[:, 0]
