"""Takes a file out of gzip, bzip2 or xz."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from typing import IO, Any

from poissoncodec.errors import CorruptError

CHUNK_BYTES = 1 << 20
# Each suffix's signature.
WRAPPERS = {".gz": b"\x1f\x8b", ".bz2": b"BZh", ".xz": b"\xfd7zXZ\0"}


def contents(path: str, suffix: str) -> Iterator[bytes]:
    """What is inside a file, every byte of which must belong to its compression."""
    with open(path, "rb") as file:
        if not file.peek().startswith(WRAPPERS[suffix.lower()]):
            raise CorruptError(f"it is not a {suffix} file")
        try:
            if suffix.lower() == ".gz":
                with gzip.open(file) as inner:
                    yield from iter(lambda: inner.read(CHUNK_BYTES), b"")
            else:
                yield from _streams(
                    file, bz2.BZ2Decompressor if suffix.lower() == ".bz2" else lzma.LZMADecompressor
                )
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise CorruptError(f"its compression is damaged: {error}") from None


def _streams(file: IO[bytes], decoder_type: Any) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` would drop whatever follows the last sound stream, without a word."""
    data = file.read(CHUNK_BYTES)
    while data:
        decoder = decoder_type()
        while not decoder.eof:
            if decoder.needs_input and not (data := data or file.read(CHUNK_BYTES)):
                raise EOFError("it is cut short")
            yield decoder.decompress(data, CHUNK_BYTES)
            data = b""
        data = decoder.unused_data or file.read(CHUNK_BYTES)
