"""Where a file comes from, and what another process needs in order to open the same one."""

import contextlib
import io
import os
from typing import IO

from poissoncodec.container import remote

# A path or a URL, a binary file, or the bytes themselves.
Origin = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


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
