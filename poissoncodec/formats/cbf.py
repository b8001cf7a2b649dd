"""CBF detector frames, through fabio."""

import base64
import hashlib
import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from fabio.cbfimage import DATA_TYPES, CbfImage
from fabio.compression import decByteOffset

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers
from poissoncodec.formats.choice import Entry, unread
from poissoncodec.formats.kinds import shown


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    section = path.read_bytes().partition(CbfImage.BINARAY_SECTION)[2]
    if CbfImage.STARTER not in section:
        raise ValueError("it ends before its image starts")  # fabio would wait for the rest for ever.
    # fabio only logs a wrong checksum and goes on, so it is compared here.
    packed = stack.enter_context(CbfImage())
    stream = packed.read(str(path), check_MD5=False, only_raw=True)
    digest = base64.b64encode(hashlib.md5(stream, usedforsecurity=False).digest()).decode()
    if (
        len(stream) != int(packed.header["X-Binary-Size"])
        or packed.header.get("Content-MD5", digest) != digest
    ):
        raise PmdlError(f"{shown(path.name)} is cut short or damaged: its size or checksum is wrong")
    if CbfImage.STARTER in section.partition(CbfImage.STARTER)[2][len(stream) :]:
        return [unread("the images after the first")]
    return [Entry("", _values(stream, packed.header), lambda: {"cbf": headers.plain(dict(packed.header))})]


def _values(stream: bytes, header: dict[str, str]) -> np.ndarray:
    """fabio's own `read` stops after two dimensions, and takes a type that it does not know for int32."""
    form = header["conversions"], header.get("X-Binary-Element-Byte-Order", "LITTLE_ENDIAN").upper()
    kind = header.get("X-Binary-Element-Type", "unsigned 32-bit integer")  # The format's default.
    if form != ("x-CBF_BYTE_OFFSET", "LITTLE_ENDIAN") or kind not in DATA_TYPES:
        raise ValueError(
            f"only little-endian integers in byte-offset form are read, not {kind}, {', '.join(form)}"
        )
    shape = [int(header.get(f"X-Binary-Size-{axis}-Dimension", 1)) for axis in ("Third", "Second", "Fastest")]
    cells = math.prod(shape)
    values = decByteOffset(stream, min(cells, len(stream)) + 1, np.dtype(DATA_TYPES[kind]))
    if len(values) != cells:
        raise ValueError(
            f"it holds {'more' if len(values) > cells else 'fewer'} values than its dimensions say"
        )
    return np.asarray(values, DATA_TYPES[kind]).reshape(shape if shape[0] > 1 else shape[1:])
