"""What another process needs in order to open the same file."""

import contextlib
import io
import os

import xxhash

from poissoncodec.container import remote
from poissoncodec.container.source import Origin, Source

# A file opens with its header and coarsest levels, and ends with its finest or with its indexes.
STAMP_BYTES = 1 << 10


def anchored(origin: Origin) -> Origin:
    """An origin that means the same in any working directory. A local file stands for its path."""
    if isinstance(origin, io.BufferedReader | io.BufferedRandom | io.FileIO):
        name = getattr(origin, "name", None)
        with contextlib.suppress(OSError):
            if isinstance(name, str) and os.path.samestat(os.stat(name), os.fstat(origin.fileno())):
                return os.path.realpath(name)
    elif isinstance(origin, str | os.PathLike) and not remote.is_url(origin):
        return os.path.realpath(origin)
    return origin


def portable(origin: Origin) -> Origin:
    """An origin that can be pickled. fsspec's files and BytesIO see to that themselves."""
    if isinstance(origin, str | bytes) or hasattr(origin, "read"):
        return origin
    return bytes(memoryview(origin))  # type: ignore[arg-type]


def stamp(source: Source) -> int:
    """A digest of a file's length and of both its ends, which tells it from one that has taken its name."""
    size = source.reach()
    ends = source.peek(0, STAMP_BYTES) + source.peek(max(size - STAMP_BYTES, 0), STAMP_BYTES)
    return xxhash.xxh3_64_intdigest(ends, size)
