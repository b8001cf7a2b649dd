"""Reads at any offset, and from any thread, out of bytes, a file, a pipe or a URL."""

import contextlib
import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import IO, Any, Self

import xxhash

from poissoncodec.container import origins, remote
from poissoncodec.container.origins import Origin
from poissoncodec.errors import PmdlError, TruncatedError

# Past every offset that a file can name.
ENDLESS = 1 << 80
# What is taken from a pipe at a time, and how much of it is kept in memory before it goes to disk.
PIPE_BYTES = 1 << 24
# A file opens with its header and coarsest levels, and ends with its finest or with its indexes.
STAMP_BYTES = 1 << 10


class Source:
    """The first `max_bytes` of an origin. It closes only what it opened."""

    def __init__(self, origin: Origin, max_bytes: int | None = None) -> None:
        # Copies, as (offset, bytes), that are read in place of what the origin has there.
        self.patches: Sequence[tuple[int, bytes]] = ()
        self.origin = origin if isinstance(origin, bytes) else origins.anchored(origin)
        self._cap = ENDLESS if max_bytes is None else max_bytes
        self._closers: list[Callable[[], object]] = []
        self._pipe: IO[bytes] | remote.Remote | None = None
        self.is_remote = False  # whether each read may be a request to a server
        self._lock = threading.Lock()
        self._fetch: Callable[[int, int], bytes]
        self._bytes = origin if isinstance(origin, bytes) else None
        if isinstance(origin, str) and remote.is_url(origin):
            self._attach(self._own(remote.open_url(origin)), local=False)
        elif self._bytes is None and isinstance(origin, str | os.PathLike):
            self._attach(self._own(open(origin, "rb")), local=True)  # noqa: SIM115
        elif hasattr(origin, "read"):
            self._attach(origin, local=False)
        else:
            data = _buffer(origin)
            self._size = len(data)
            self._fetch = lambda offset, size: bytes(data[offset : offset + size])

    def _own(self, file: Any) -> Any:
        """Close a file along with this source. Nobody closes the copy of a reader that a worker gets."""
        self._closers.append(closer := weakref.finalize(self, file.close))
        closer.atexit = False  # A program may still be reading in its own exit handlers.
        return file

    def _attach(self, file: Any, local: bool) -> None:
        if isinstance(file, io.TextIOBase):
            raise PmdlError("the file is open as text; open it with mode 'rb'")
        self._file, self._fetch = file, self._seek_and_read
        if remote.is_remote(file):
            file = self._own(remote.Remote(file, self._cap))
            if file.has_ranges:
                self._size, self._fetch, self.is_remote = self._file.size, file.fetch, True
                return
        if not (hasattr(file, "seekable") and file.seekable()):
            self._pipe, self._size = file, 0
            self._file = self._own(tempfile.SpooledTemporaryFile(PIPE_BYTES))  # noqa: SIM115
            return
        file.seek(0, os.SEEK_END)
        self._size = file.tell()
        if local and os.name == "posix":  # Forked children share a file's position, which pread ignores.
            self._fetch = lambda offset, size: os.pread(file.fileno(), size, offset)

    def _seek_and_read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def reach(self, end: int = ENDLESS) -> int:
        """`end`, or the length if that is less. A pipe is drained no further."""
        end = min(end, self._cap)
        if self._pipe:
            with self._lock:
                self._file.seek(self._size)
                while self._size < end and (more := self._pipe.read(min(end - self._size, PIPE_BYTES))):
                    self._size += self._file.write(more)
        return min(end, self._size)

    def require(self, end: int) -> None:
        if (size := self.reach(end)) < end:
            raise TruncatedError(f"the file is cut short: it has {size:,} bytes of at least {end:,}", end)

    def peek(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes: fewer only at the end."""
        if self._bytes is not None and not self.patches:
            return self._bytes[offset : min(offset + size, self._cap)]
        size = self.reach(offset + size) - offset
        data = b""
        while len(data) < size:
            more = self._fetch(offset + len(data), size - len(data))
            if not more:
                raise TruncatedError("the file shrank while it was being read", offset + size)
            data += more
        for start, copy in self.patches:
            low, high = max(start - offset, 0), min(start + len(copy) - offset, len(data))
            if low < high:
                data = data[:low] + copy[offset + low - start : offset + high - start] + data[high:]
        return data

    def read(self, offset: int, size: int) -> bytes:
        if self._pipe or offset + size > min(self._size, self._cap):
            self.require(offset + size)
        return self.peek(offset, size)

    def stamp(self) -> int:
        """A digest of the length and of both ends, which tells the file from one that has taken its name."""
        size = self.reach()
        ends = self.peek(0, STAMP_BYTES) + self.peek(max(size - STAMP_BYTES, 0), STAMP_BYTES)
        return xxhash.xxh3_64_intdigest(ends, size)

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (origins.portable(self.origin), self._cap)

    def close(self) -> None:
        for close in reversed(self._closers):
            close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _buffer(origin: Any) -> bytes | memoryview:
    if isinstance(origin, bytes):
        return origin
    with contextlib.suppress(TypeError, ValueError):
        return memoryview(origin).cast("B")
    raise PmdlError(f"expected bytes, a path, a URL or a binary file, not {type(origin).__name__}")
