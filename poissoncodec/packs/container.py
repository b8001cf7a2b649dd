"""The ZIP around a pack. Its layout follows from the manifest, so damage to its own fields loses nothing."""

import io
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import IO, Any

import zstandard

from poissoncodec.base.limits import Limits
from poissoncodec.container import origins
from poissoncodec.container.source import Origin, Source
from poissoncodec.errors import CorruptError, LimitError, PmdlError
from poissoncodec.packs.manifest import Manifest
from poissoncodec.packs.parsing import parse

SUFFIX = ".pmdz"
MANIFEST, COPY, KEPT = "manifest.json.zst", "manifest-copy.json.zst", "kept.zst"
# The bytes of a local header before the name, and of the Zip64 field that follows the name.
HEADER_BYTES, ZIP64_BYTES = 30, 20
START_BYTES = HEADER_BYTES + len(MANIFEST)
MANIFEST_LEVEL = 9
# The longest header of a Zstandard frame, and a step through one that cannot unfold to over 128 MiB.
FRAME_HEADER_BYTES, STEP_BYTES = 18, 1 << 12
# What zipfile raises on a damaged archive.
_ZIP_ERRORS = (zipfile.BadZipFile, ValueError, NotImplementedError, EOFError, OverflowError, RuntimeError)


class Window(io.RawIOBase):
    """A stretch of a source, as a file. It is shorter than asked if the source is cut."""

    def __init__(self, source: Source, start: int = 0, size: int | None = None) -> None:
        end = source.reach() if size is None else source.reach(start + size)
        self._source, self._start, self._at, self.size = source, start, 0, max(end - start, 0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max((0, self._at, self.size)[whence] + offset, 0)
        return self._at

    def read(self, size: int = -1) -> bytes:
        left = max(self.size - self._at, 0)
        data = self._source.peek(self._start + self._at, left if size < 0 else min(size, left))
        self._at += len(data)
        return data

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens the pack for itself, so that a reader can go to another process."""
        return _reopened, (origins.portable(self._source.origin), self._start, self.size)


def _reopened(origin: Origin, start: int, size: int) -> Window:
    return Window(Source(origin), start, size)


def begins_a_pack(start: bytes) -> bool:
    return start.startswith(b"PK\3\4") and start[HEADER_BYTES:START_BYTES] == MANIFEST.encode()


def compressed(manifest: Manifest) -> bytes:
    return zstandard.ZstdCompressor(MANIFEST_LEVEL, write_checksum=True).compress(manifest.text())


def _contents(manifest: Manifest) -> dict[str, int]:
    """The ZIP's entries between the manifest and its copy, with their sizes."""
    return {KEPT: manifest.kept_bytes} | {f"{n}.pmdl": array.size for n, array in enumerate(manifest.arrays)}


def write(file: IO[bytes], manifest: Manifest, contents: Sequence[Iterable[bytes]]) -> None:
    """Write a pack. `contents` has the kept bytes, and then each array."""
    frame = compressed(manifest)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), frame)
        for name, chunks in zip(_contents(manifest), contents, strict=True):
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as entry:
                entry.writelines(chunks)
        if len(manifest.files) > 1:  # Otherwise damage to the manifest loses no more than damage elsewhere.
            archive.writestr(zipfile.ZipInfo(COPY), frame)


class Container:
    """An open pack. `damage` lists what is wrong with it but has cost no file."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self._source, self._limits = source, limits
        self.damage: list[str] = []
        self.size = source.reach()
        try:
            text, length = self._frame_at(START_BYTES)
        except (CorruptError, LimitError) as error:  # A claim past the limit may be damage too.
            text, length = self._copy(error)
            self.damage.append("the manifest is damaged, so its copy was read")
        self.manifest = parse(text, limits)
        self._entries = {MANIFEST: length} | _contents(self.manifest)
        if len(self.manifest.files) > 1:
            self._entries[COPY] = length
        # Each entry begins a header's length after the last one ends.
        contents = _contents(self.manifest).items()
        steps = (HEADER_BYTES + len(name) + ZIP64_BYTES + size for name, size in contents)
        self._ends = list(accumulate(steps, initial=START_BYTES + length))[1:]

    def kept(self, at: int, size: int) -> Window:
        return Window(self._source, self._ends[0] - self.manifest.kept_bytes + at, size)

    def array(self, number: int) -> Window:
        size = self.manifest.arrays[number].size
        return Window(self._source, self._ends[1 + number] - size, size)

    @property
    def is_cut(self) -> bool:
        return self.size < self._ends[-1]

    def _frame_at(self, start: int) -> tuple[bytes, int]:
        """The text of the manifest that begins here, and the length of its frame."""
        try:
            claims = zstandard.get_frame_parameters(self._source.peek(start, FRAME_HEADER_BYTES))
            if not claims.has_checksum or claims.content_size == zstandard.CONTENTSIZE_UNKNOWN:
                raise zstandard.ZstdError("it has no checksum or no size")
            self._limits.require("manifest_bytes", claims.content_size)
            decoder, text, at = zstandard.ZstdDecompressor().decompressobj(), bytearray(), start
            while not decoder.eof and len(text) <= claims.content_size:
                if not (chunk := self._source.peek(at, STEP_BYTES)):
                    break
                text += decoder.decompress(chunk)
                at += len(chunk)
        except zstandard.ZstdError as error:
            raise CorruptError(f"the pack's manifest is damaged: {error}") from None
        if not decoder.eof:
            raise CorruptError("the pack's manifest is cut short or damaged")
        return bytes(text), at - len(decoder.unused_data) - start

    def _copy(self, error: PmdlError) -> tuple[bytes, int]:
        try:
            with zipfile.ZipFile(self._whole()) as archive:
                start = archive.getinfo(COPY).header_offset + HEADER_BYTES + len(COPY)
            return self._frame_at(max(start, 0))
        except (KeyError, *_ZIP_ERRORS):
            if begins_a_pack(self._source.peek(0, START_BYTES)):
                raise error from None
            raise PmdlError(f"this is not a {SUFFIX} pack, or its start is damaged") from None

    def _whole(self) -> Any:
        return Window(self._source)

    def faults(self) -> Iterator[str]:
        """What is wrong with the pack as a ZIP, whose checksums cover the bytes that no file needs too."""
        try:
            with zipfile.ZipFile(self._whole()) as archive:
                entries = archive.infolist()
                stored = {e.filename: e.file_size for e in entries if e.compress_type == zipfile.ZIP_STORED}
                if stored != self._entries or len(entries) != len(stored):
                    yield "the ZIP's directory does not agree with the manifest"
                elif name := archive.testzip():
                    yield f"{name} fails its checksum"
        except _ZIP_ERRORS:
            yield "the ZIP's directory is damaged or cut off"
