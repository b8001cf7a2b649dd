"""From paths to one array: recognising a file and unpacking it."""

import bz2
import contextlib
import dataclasses
import gzip
import lzma
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from poissoncodec.container.header import MAGIC
from poissoncodec.errors import PmdlError
from poissoncodec.formats import events_text, kinds, series
from poissoncodec.formats.choice import Chooser, Source, choose
from poissoncodec.formats.events import Binning
from poissoncodec.formats.kinds import refusing, shown

GZIP = b"\x1f\x8b"
UNPACKERS = {b"BZh": bz2.BZ2Decompressor, b"\xfd7zXZ\0": lzma.LZMADecompressor}
SIGNATURE_BYTES = 16  # The longest signature fits.
USER_BLOCK = 512  # HDF5 may start after this many bytes times any power of two, as in MATLAB's files.
BUFFER_BYTES = 1 << 20


@contextlib.contextmanager
def read(paths: Sequence[Path], select: str | None = None, chooser: Chooser = choose) -> Iterator[Source]:
    """The counts in one file, or in several as one stack."""
    if not paths:
        raise PmdlError("no input file")
    if len(paths) > 1 and isinstance(chooser, Binning):
        raise PmdlError("--bin takes one event list, not several")
    if len(paths) > 1:
        yield series.stack(list(map(Path, paths)), lambda path: _one(path, select, shown(path), chooser))
    else:
        with _one(Path(paths[0]), select, shown(paths[0]), chooser) as source:
            yield source


@contextlib.contextmanager
def read_pipe(pipe: IO[bytes], select: str | None = None, chooser: Chooser = choose) -> Iterator[Source]:
    """The counts in a stream of .npy, or of any format that has a signature."""
    with spooled(pipe) as path, _one(path, select, "the piped input", chooser) as source:
        yield source


@contextlib.contextmanager
def spooled(pipe: IO[bytes], limit: int | None = None) -> Iterator[Path]:
    """A temporary copy of what a stream holds, up to `limit` bytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pipe")
        with path.open("wb") as file:
            while chunk := pipe.read(
                BUFFER_BYTES if limit is None else min(limit - file.tell(), BUFFER_BYTES)
            ):
                file.write(chunk)
        yield path


@contextlib.contextmanager
def _one(path: Path, select: str | None, where: str, chooser: Chooser) -> Iterator[Source]:
    with contextlib.ExitStack() as stack:
        with refusing(f"cannot read {where}"):
            kind, plain = _recognise(path, stack, where)
            module = kind.load()
            size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
        with refusing(f"cannot read {where} as {kind.title}"), kinds.quietly():
            if kind is kinds.TEXT and isinstance(chooser, Binning):
                entries = events_text.entries(plain, stack, [each.column for each in chooser.wanted])
            else:
                entries = module.entries(plain, stack)
            source = chooser(entries, select, where)
        yield dataclasses.replace(source, file_bytes=source.file_bytes + size)


def _recognise(path: Path, stack: contextlib.ExitStack, where: str) -> tuple[kinds.Kind, Path]:
    """The file's kind and its unpacked path. Signatures go first, since FITS has dozens of suffixes."""
    if path.is_dir():
        return kinds.ZARR, path
    head = _head(path)
    if head.startswith((GZIP, *UNPACKERS)):
        # Seeking back in a packed stream starts it again, so tiles are read from a plain copy.
        packed_suffix = path.suffix.lower() in (".gz", ".bz2", ".xz")
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        plain = Path(folder, path.stem if packed_suffix else path.name)
        with path.open("rb") as packed, plain.open("wb") as file:
            if head.startswith(GZIP):
                shutil.copyfileobj(gzip.GzipFile(fileobj=packed), file)
            else:
                _unpack(packed, file, next(new for start, new in UNPACKERS.items() if head.startswith(start)))
        path, head = plain, _head(plain)
    if not head:
        raise PmdlError(f"{where} is empty")
    kind = next((k for k in kinds.KINDS if head.startswith(k.signatures)), None)
    kind = kind or (kinds.HDF5 if _has_user_block(path) else kinds.by_suffix(path))
    if head.startswith(MAGIC):
        raise PmdlError(f"{where} is a .pmdl file already; `poissoncodec decode` gives its array")
    if kind is None:
        known = ", ".join(k.suffixes[0] for k in kinds.KINDS)
        raise PmdlError(f"{where} is not a kind of file that can be read ({known})")
    return kind, path


def _unpack(packed: IO[bytes], file: IO[bytes], new_stream: Any) -> None:
    """All of a bzip2 or xz file's streams. `bz2.open` and `lzma.open` take a damaged one for the end."""
    rest = b""
    while data := rest or packed.read(BUFFER_BYTES):
        if not (rest := data.lstrip(b"\0")):  # Padding between streams.
            continue
        stream = new_stream()
        file.write(stream.decompress(rest, BUFFER_BYTES))
        while not stream.eof:
            data = packed.read(BUFFER_BYTES) if stream.needs_input else b""
            if stream.needs_input and not data:
                raise EOFError("the compressed data is cut short")
            file.write(stream.decompress(data, BUFFER_BYTES))
        rest = stream.unused_data


def _head(path: Path, offset: int = 0) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(SIGNATURE_BYTES)


def _has_user_block(path: Path) -> bool:
    doublings = (path.stat().st_size // USER_BLOCK).bit_length()
    return any(_head(path, USER_BLOCK << n).startswith(kinds.HDF5.signatures) for n in range(doublings))
