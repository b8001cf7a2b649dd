"""The tail: a spare copy of all that several tiles depend on, found from the file's end."""

from collections.abc import Sequence

from poissoncodec.base.varint import CRC_BYTES, Cursor, sealed, unsealed, varint
from poissoncodec.container.source import Source
from poissoncodec.errors import CorruptError

# With fewer tiles the copies are a noticeable share of a small file, and there is little to contain.
MIN_TILES = 16
LENGTH_BYTES = 8


def pack(copies: Sequence[tuple[int, bytes]]) -> bytes:
    body = sealed(b"".join(varint(offset) + varint(len(copy)) + copy for offset, copy in copies))
    return body + len(body).to_bytes(LENGTH_BYTES, "little")


def size(spans: Sequence[tuple[int, int]]) -> int:
    """The length of a tail that copies these (offset, size) spans."""
    copies = sum(len(varint(offset)) + len(varint(size)) + size for offset, size in spans)
    return copies + CRC_BYTES + LENGTH_BYTES


def find(source: Source) -> list[tuple[int, bytes]]:
    """The copies in a file's tail, read without any help from its front."""
    end = source.reach() - LENGTH_BYTES
    length = int.from_bytes(source.read(max(end, 0), LENGTH_BYTES), "little")
    if length > end:
        raise CorruptError("the file has no tail")
    fields = Cursor(unsealed(source.read(end - length, length), "the tail"), "the tail")
    copies = []
    while not fields.done:
        copies.append((fields.varint(), fields.take(fields.varint())))
    return copies
