"""MRC images and movies. mrcfile reads the header, but not IMOD's flags for unsigned and packed bytes."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from poissoncodec.formats import headers, raw
from poissoncodec.formats.choice import Entry, unread
from poissoncodec.formats.lazy import Lazy

HEADER_BYTES = 1024
BYTE_MODE, NIBBLE_MODE = 0, 101
IMOD_STAMP, IMOD_OFFSET = 1146047817, 152  # The stamp, then the flags.
SIGNED_FLAG, NIBBLE_FLAG = 1, 16


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    # Cameras often omit the format's stamps, which only `permissive` allows.
    with mrcfile.open(path, "r", permissive=True, header_only=True) as mrc:
        header = mrc.header
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, IMOD_OFFSET).tolist()
    flags = flags if stamp == IMOD_STAMP else None
    mode, width = int(header.mode), int(header.nx)
    if mode == BYTE_MODE and ((flags or 0) & NIBBLE_FLAG or b"4 bits packed" in header.label[0]):
        mode, width = NIBBLE_MODE, 2 * width  # SerialEM's older form counts bytes, not pixels.

    shape = tuple(map(int, mrcfile.utils.data_shape_from_header(header)))
    if mode == NIBBLE_MODE:
        dtype, shape = np.dtype("u1"), (*shape[:-1], -(-width // 2))
    else:
        dtype = mrcfile.utils.data_dtype_from_header(header)
    offset = HEADER_BYTES + int(header.nsymbt)
    rest = path.stat().st_size - offset - math.prod(shape) * dtype.itemsize
    if rest < 0 or min(shape) < 0 or offset < HEADER_BYTES:
        raise ValueError("its header is damaged, or it is cut short")
    if rest:
        return [unread(f"{rest:,} bytes after the last section")]
    stored = np.memmap(path, dtype, "r", offset, shape)

    fields = {name: header[name] for name in header.dtype.names if not name.startswith("extra")}
    metadata = {"mrc": headers.plain(fields)}
    if mode == NIBBLE_MODE:
        found = [Entry("", _nibbles(stored, width), metadata.copy)]
    elif mode == BYTE_MODE:
        found = _bytes(stored, header, flags, metadata)
    else:
        found = [Entry("", stored, metadata.copy)]
    return found + [Entry("the extended header")] * bool(header.nsymbt)


def _nibbles(stored: np.ndarray, width: int) -> Lazy:
    """Two pixels a byte, the first in the low bits. Each row starts a new byte."""

    def read(box: raw.Box) -> np.ndarray:
        start, stop = box[-1].start, box[-1].stop
        pairs = stored[(*box[:-1], slice(start // 2, -(-stop // 2)))]
        pixels = np.stack([pairs & 15, pairs >> 4], axis=-1).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])
        return pixels[..., start % 2 : start % 2 + stop - start]

    return Lazy("the image", (*stored.shape[:-1], width), "u1", read)


def _bytes(signed: np.ndarray, header: Any, flags: int | None, metadata: dict[str, Any]) -> list[Entry]:
    """Bytes are signed since MRC2014. Before it, each program had its own way."""
    unsigned = signed.view("u1")
    low, high = float(header.dmin), float(header.dmax)
    if flags is not None:
        array = signed if flags & SIGNED_FLAG else unsigned
    elif 0 <= low <= high and 127 < high <= 255:
        array = unsigned
    elif header.nversion // 10 == 2014 or -128 <= low < 0 <= high - low:
        array = signed
    elif signed.min() >= 0:
        array = unsigned
    else:  # Nothing says which, and it matters, so the user chooses. Each holds all of the other.
        return [
            Entry("signed", signed, metadata.copy, parts=["unsigned"]),
            Entry("unsigned", unsigned, metadata.copy, parts=["signed"]),
        ]
    return [Entry("", array, metadata.copy, ["signed" if array is signed else "unsigned"])]
