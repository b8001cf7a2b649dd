"""Files behind a URL, read through fsspec by the ranges that are needed."""

import contextlib
import errno
import re
import sys
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from poissoncodec.errors import PmdlError

# A scheme has two letters or more, unlike a drive. fsspec chains schemes with "::".
_URL = re.compile(r"([a-z][a-z0-9+.-]+::)*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# fsspec's caches that a user chooses in order to keep what is fetched. The others only read far ahead.
KEEPING_CACHES = ("all", "blockcache", "mmap", "parts")
# A request's own headers are about this long, so nothing is saved by asking for less.
LEAST_BYTES = 1 << 10
# Reads that follow each other fetch ahead by this share of what they have covered, up to MOST_AHEAD bytes.
AHEAD_SHARE, MOST_AHEAD = 0.25, 1 << 22
# A whole decode moves through all layers at once, with a window on each.
WINDOWS = 32
ATTEMPTS = 3


def is_url(origin: object) -> bool:
    return isinstance(origin, str) and _URL.match(origin) is not None


def public(text: str) -> str:
    """Text without the passwords and queries of its URLs. A query may hold a token."""
    return re.sub(r"(://)(?:[^/\s]*@)?([^?\s]*)(?:\?[^\s'\"]*)?", r"\1\2", text)


def open_url(url: str) -> Any:
    try:
        import fsspec

        system, path = fsspec.url_to_fs(url)
    except ImportError as error:
        raise PmdlError(f"a URL needs more packages: pip install 'poissoncodec[url]' ({error})") from None
    except ValueError as error:
        raise PmdlError(public(f"{url} cannot be opened: {error}")) from None
    with _explained(url):
        return system.open(path, "rb")


def is_remote(file: object) -> bool:
    """Whether this is one of fsspec's buffered files. Nobody has one before fsspec is imported."""
    spec = sys.modules.get("fsspec.spec")
    return spec is not None and isinstance(file, spec.AbstractBufferedFile)


@contextlib.contextmanager
def _explained(url: str) -> Iterator[None]:
    """Turn each file system's own errors into an OSError, which no reader takes for damage to the file."""
    try:
        yield
    except Exception as error:
        cause = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
        status = getattr(cause, "status", None)
        if status == 404 or isinstance(cause, FileNotFoundError):
            raise OSError(errno.ENOENT, "No such file", public(url)) from None
        reason = f"{status} {getattr(cause, 'message', '')}" if status else str(cause) or repr(cause)
        raise OSError(errno.EIO, public(f"the transfer failed: {reason}"), public(url)) from None


class _Window(NamedTuple):
    """Fetched bytes, which end a run of reads that began at `origin`."""

    origin: int
    start: int
    data: bytes


class Remote:
    """One of fsspec's files, without its read-ahead of megabytes at every seek."""

    def __init__(self, file: Any, cap: int) -> None:
        self._file, self._end = file, min(file.size or 0, cap)
        self._windows: deque[_Window] = deque(maxlen=WINDOWS)
        self._lock = threading.Lock()
        # Only the asynchronous file systems take several requests at once.
        self._turn = contextlib.nullcontext() if file.fs.async_impl else threading.Lock()
        self._keeps = getattr(file.cache, "name", None) in KEEPING_CACHES
        self._own_stream = None
        self.has_ranges = self._probe()

    def _probe(self) -> bool:
        """Tell whether the server has ranges. If not, go on with a stream that is at the file's start."""
        file, http = self._file, sys.modules.get("fsspec.implementations.http")
        if not (http and isinstance(file, http.HTTPFile | http.HTTPStreamFile)) or self._keeps:
            return True
        with _explained(file.path):
            if isinstance(file, http.HTTPFile):
                with contextlib.suppress(ValueError):  # The server sent the whole file.
                    file._fetch_range(1, 2)
                    return True
            elif not file.loc:
                return False
            options = {name: value for name, value in file.kwargs.items() if name != "asynchronous"}
            self._file = self._own_stream = file.fs.open(file.path, "rb", block_size=0, **options)
        return False

    def read(self, size: int) -> bytes:
        """The next bytes from a server that has no ranges."""
        with _explained(self._file.path):
            return self._file.read(size)

    def fetch(self, offset: int, size: int) -> bytes:
        end, origin, held = offset + size, offset, b""
        with self._lock:
            for window in self._windows:
                if window.start <= offset and end <= window.start + len(window.data):
                    return window.data[offset - window.start : end - window.start]
            for window in self._windows:
                if window.start <= offset <= window.start + len(window.data):
                    origin, held = window.origin, window.data[offset - window.start :]
                    self._windows.remove(window)
                    break
            # Where another run began, its bytes have been fetched already.
            limit = min([self._end, *(window.origin for window in self._windows if window.origin >= end)])
        ahead = min(int(AHEAD_SHARE * (offset - origin)), MOST_AHEAD)
        stop = min(max(end + ahead, offset + LEAST_BYTES), limit)
        data = held + self._range(offset + len(held), stop)
        kept = size if size > MOST_AHEAD else 0  # Nothing that long is read twice.
        with self._lock:
            self._windows.append(_Window(origin, offset + kept, data[kept:]))
        return data[:size]

    def _range(self, start: int, stop: int) -> bytes:
        for _ in range(ATTEMPTS - 1):
            with contextlib.suppress(OSError):
                return self._request(start, stop)
        return self._request(start, stop)

    def _request(self, start: int, stop: int) -> bytes:
        with _explained(self._file.path), self._lock if self._keeps else self._turn:
            if self._keeps:
                self._file.seek(start)
            data = self._file.read(stop - start) if self._keeps else self._file._fetch_range(start, stop)
            if len(data) != stop - start:
                raise OSError(f"{len(data):,} bytes came for a range of {stop - start:,}")
            return data

    def close(self) -> None:
        self._windows.clear()
        if self._own_stream:
            self._own_stream.close()
