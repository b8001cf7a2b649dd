"""An open pack, file by file: what unpacking, verifying and the check after packing are built on."""

import contextlib
import hashlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import zstandard

from poissoncodec.api import read
from poissoncodec.base.limits import DEFAULT_LIMITS, Limits
from poissoncodec.base.threads import spread
from poissoncodec.container.source import Origin, Source
from poissoncodec.errors import CorruptError, LimitError, PmdlError, within_memory
from poissoncodec.packs import forms, spans
from poissoncodec.packs.container import Container
from poissoncodec.packs.jobs import Crew, Means
from poissoncodec.packs.manifest import Kept, Member, Part

# A larger file has enough tiles for all the threads.
LARGE_BYTES = 1 << 25
CHUNK_BYTES = 1 << 20
# More lost files than this are counted in the message instead of named.
NAMED_FILES = 20


class DamagedFilesError(CorruptError):
    """Some files cannot be rebuilt. `files` has the name of each, with the cause."""

    def __init__(self, message: str, files: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.files = files or {}


def listed(names: list[str], most: int = NAMED_FILES) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Pack:
    """Any thread may use it."""

    def __init__(self, source: Source, limits: Limits | None = None) -> None:
        self.limits = limits or DEFAULT_LIMITS
        self.container = Container(source, self.limits)
        self.manifest = self.container.manifest
        self._stacks: dict[int, read.Reader] = {}
        self._lock = threading.Lock()

    def reader(self, part: Part) -> read.Reader:
        """The array of a part. A stack is opened once for all its frames."""
        if part.frame is None:
            return self._open(part.array)
        with self._lock:
            if part.array not in self._stacks:
                self._stacks[part.array] = self._open(part.array)
            return self._stacks[part.array]

    def _open(self, number: int) -> read.Reader:
        array = self.manifest.arrays[number]
        window: Any = self.container.array(number)
        reader = read.open(window, 1, limits=self.limits, salvage=True)  # Damage then costs only its tiles.
        if (reader.shape, reader.dtype) != (array.shape, array.dtype):
            raise CorruptError("its array is not the one that the manifest describes")
        return reader

    def _cells(self, part: Part, threads: int | None) -> Iterator[np.ndarray]:
        reader, boxes = self.reader(part), forms.slabs(self.manifest.shape_of(part))
        frame = () if part.frame is None else (part.frame,)
        yield from spread(lambda box: reader[(*frame, *box)], boxes, len(boxes), threads)

    def _kept(self, kept: Kept | None, size: int) -> Iterator[bytes]:
        assert kept, "only a file with kept bytes asks for them"
        window: Any = self.container.kept(kept.at, kept.size)
        try:
            with zstandard.ZstdDecompressor().stream_reader(window) as frame:
                frame.seek(kept.skip)
                while size and (chunk := frame.read(min(size, CHUNK_BYTES))):
                    size -= len(chunk)
                    yield chunk
        except zstandard.ZstdError as error:
            raise CorruptError(f"its kept bytes are damaged: {error}") from None

    def rebuild(self, member: Member, write: Callable[[memoryview], object], means: Means) -> str:
        """Hand a file's bytes to `write`. Return why they are not the file's, or nothing if they are."""
        shares, digest, done = member.shares(), hashlib.sha256(), 0
        arrays = (forms.to_bytes(self._cells(part, means.threads), part.form) for part in member.parts)
        sources = list(map(spans.Stream, [self._kept(member.kept, shares[0]), *arrays], shares))
        chunks = spans.joined(member.runs, sources)
        next_chunk = within_memory(lambda: next(chunks, None))
        while True:
            try:
                chunk = next_chunk()
            except LimitError:
                raise
            except PmdlError as error:
                return "the pack is cut short" if self.container.is_cut else str(error)
            if chunk is None:
                return "" if digest.hexdigest() == member.sha256 else "its bytes fail their SHA-256"
            digest.update(chunk)
            write(chunk)
            means.progress(done := done + len(chunk), member.size)

    def check(self, crew: Crew) -> dict[str, str]:
        """Rebuild every file, and return the cause for each that is lost."""
        self.limits.require("unpacked_bytes", self.manifest.unpacked_bytes)
        files = self.manifest.files
        faults = crew.each(lambda file, means: self.rebuild(file, len, means), files, size_of, LARGE_BYTES)
        return {file.name: fault for file, fault in zip(files, faults, strict=True) if fault}


def size_of(member: Member) -> int:
    return member.size


def damaged(lost: dict[str, str], total: int, outcome: str) -> DamagedFilesError:
    cause = next(iter(lost.values()))
    message = f"{len(lost):,} of {total:,} files cannot be rebuilt ({cause}): {listed(list(lost))}"
    return DamagedFilesError(message + (f"; {outcome}" if len(lost) < total else ""), lost)


@contextlib.contextmanager
def opened(origin: Origin, limits: Limits | None = None) -> Iterator[Pack]:
    with Source(origin) as source:
        yield Pack(source, limits)
