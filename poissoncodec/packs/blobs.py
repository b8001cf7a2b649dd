"""Compressed bytes on their way into a pack: in memory when they are few, and otherwise in a scratch file."""

import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from poissoncodec.base.geometry import TILE_CELLS
from poissoncodec.base.threads import default_threads

# That of the zstd command, and the highest that needs no more memory to read.
LEVEL, BEST_LEVEL = 3, 19
# Up to this many bytes are compressed in one call. More go through Zstandard's own threads.
SMALL_BYTES = 1 << 23
CHUNK_BYTES = 1 << 20


class Stretch(NamedTuple):
    path: Path
    at: int
    size: int

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.at)
            for done in range(0, self.size, CHUNK_BYTES):
                yield file.read(min(CHUNK_BYTES, self.size - done))


Blob = bytes | Stretch


def size_of(blob: Blob) -> int:
    return blob.size if isinstance(blob, Stretch) else len(blob)


def discard(blob: Blob) -> None:
    if isinstance(blob, Stretch):
        blob.path.unlink()


def scratch_file(scratch: Path) -> Path:
    return scratch / uuid.uuid4().hex


def whole(path: Path) -> Stretch:
    return Stretch(path, 0, os.path.getsize(path))


def zstd_chunks(chunks: Iterable[Any], size: int, best: bool, threads: int | None) -> Iterator[bytes]:
    """One Zstandard frame of `size` bytes. It does not depend on the number of threads."""
    if size <= SMALL_BYTES:
        data = b"".join(chunks)
        yield min((zstandard.compress(data, level) for level in (LEVEL, BEST_LEVEL)[: 1 + best]), key=len)
        return
    # These are the zstd command's settings. Any others cost more than it on some files.
    workers = threads or default_threads(TILE_CELLS)
    frame = zstandard.ZstdCompressor(BEST_LEVEL if best else LEVEL, threads=workers).compressobj(size)
    yield from map(frame.compress, chunks)
    yield frame.flush()


def compressed(chunks: Iterable[Any], size: int, best: bool, threads: int | None, scratch: Path) -> Blob:
    frame = zstd_chunks(chunks, size, best, threads)
    if size <= SMALL_BYTES:
        return b"".join(frame)
    with (path := scratch_file(scratch)).open("xb") as file:
        file.writelines(frame)
    return whole(path)


class Shelf:
    """Takes blobs out of memory, into one file."""

    def __init__(self, scratch: Path) -> None:
        self._path = scratch_file(scratch)
        self._file = self._path.open("xb")

    def put(self, blob: Blob) -> Stretch:
        return (
            blob
            if isinstance(blob, Stretch)
            else Stretch(self._path, self._file.tell(), self._file.write(blob))
        )

    def close(self) -> None:
        self._file.close()
