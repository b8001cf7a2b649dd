"""Finds a file's pieces by walking its layers from the front."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from poissoncodec.base.limits import Limits
from poissoncodec.base.varint import CRC_BYTES, VARINT_BYTES, Cursor, unsealed
from poissoncodec.container import header as headers
from poissoncodec.container import tail
from poissoncodec.container.header import SIGNATURE_BYTES, Header
from poissoncodec.container.source import Source
from poissoncodec.errors import CorruptError

# Offset and size, checksum included.
Span = tuple[int, int]

# Read with a record's length, so that a header or a short index takes one call.
PEEK_BYTES = 256
# The longest header that the format allows.
MAX_HEADER_BYTES = 4777


class Layer(NamedTuple):
    """`spans` has the pieces by tile. `shared` is all of the layer that several tiles need."""

    spans: dict[int, Span]
    shared: list[Span]
    end: int


def sections(header: Header) -> list[tuple[str, int]]:
    """The kind of each layer in the file's order, and how many tiles it is for."""
    tiles = header.geometry.tiles
    return [
        *[("trunk", 1)] * header.trunk_layers,
        *[("counts", tiles)] * min(header.layers, 1),
        *[("mask", tiles)] * bool(header.marks),
        *[("counts", tiles)] * (header.layers - 1),
        *[("metadata", 1)] * header.has_metadata,
    ]


class Layout:
    """A file's header, and the layers found so far by kind."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        version = headers.version_of(source.peek(0, SIGNATURE_BYTES))
        body, self.end = self._record(SIGNATURE_BYTES, MAX_HEADER_BYTES, "the header")
        self.header = headers.unpack(body, version, limits)
        self.header_end = self.end
        self.layers: dict[str, list[Layer]] = {"trunk": [], "counts": [], "mask": [], "metadata": []}
        # All that several tiles depend on, which the tail repeats.
        self.shared = [(0, self.end)]

    def walk(self) -> Iterator[tuple[str, Layer]]:
        """Read each layer's index in turn. The layer's pieces may yet lie past the end of the file."""
        for kind, entries in sections(self.header):
            earlier = self.layers[kind]
            if entries == 1:
                layer = self._single(self.end)
            else:  # A tile that has run out of pieces is not listed again.
                layer = self._indexed(self.end, earlier[-1].spans if earlier else range(entries))
            self.layers[kind].append(layer)
            self.shared += layer.shared
            self.end = layer.end
            yield kind, layer

    def walk_whole(self) -> None:
        """Read every index, and refuse a file that is not as long as they say."""
        for _ in self.walk():
            pass
        self.check_length()

    def check_length(self) -> None:
        end = self.end + (tail.size(self.shared) if self.has_tail else 0)
        self.source.require(end)
        if self.source.reach(end + 1) > end:
            raise CorruptError(f"the file should end after {end:,} bytes, but more follow")

    @property
    def has_tail(self) -> bool:
        return self.header.geometry.tiles >= tail.MIN_TILES

    def check_tail(self) -> None:
        if self.has_tail:
            expected = tail.pack([(offset, self.source.read(offset, size)) for offset, size in self.shared])
            if self.source.read(self.end, len(expected)) != expected:
                raise CorruptError("the spare copy of the header and indexes differs from them")

    def piece(self, span: Span, what: str = "a piece") -> bytes:
        return unsealed(self.source.read(*span), what)

    def spans(self, kind: str, number: int) -> list[Span]:
        """Where one tile's pieces lie, in the layers found so far."""
        return [layer.spans[number] for layer in self.layers[kind] if number in layer.spans]

    def _length(self, offset: int, what: str) -> tuple[Span, bytes]:
        """The span of the record at `offset`, and as much of that span as one read gave."""
        ahead = self.source.peek(offset, PEEK_BYTES)
        if len(ahead) < VARINT_BYTES and min(ahead, default=0x80) >= 0x80:
            self.source.require(offset + len(ahead) + 1 + CRC_BYTES)
        fields = Cursor(ahead, what)
        size = fields.varint() + CRC_BYTES
        return (offset + fields.at, size), ahead[fields.at : fields.at + size]

    def _record(self, offset: int, most: int, what: str) -> tuple[bytes, int]:
        (start, size), data = self._length(offset, what)
        if size - CRC_BYTES > most:
            raise CorruptError(f"{what} is malformed")
        if len(data) < size:
            data = self.source.read(start, size)
        return unsealed(data, what), start + size

    def _single(self, offset: int) -> Layer:
        span, _ = self._length(offset, "a piece's length")
        end = span[0] + span[1]
        return Layer({0: span}, [(offset, end - offset)], end)

    def _indexed(self, offset: int, tiles: Collection[int]) -> Layer:
        body, end = self._record(offset, len(tiles) * VARINT_BYTES, "an index")
        index, fields = (offset, end - offset), Cursor(body, "an index")
        spans: dict[int, Span] = {}
        shared = set()
        for number in tiles:
            value, borrowed = divmod(fields.varint(), 2)
            if borrowed and value in spans:
                spans[number] = spans[value]
                shared.add(spans[value])
            elif borrowed or 0 < value < CRC_BYTES:
                raise fields.malformed()
            elif value:
                spans[number] = end, value
                end += value
        if not fields.done:
            raise fields.malformed()
        return Layer(spans, [index, *sorted(shared)], end)
