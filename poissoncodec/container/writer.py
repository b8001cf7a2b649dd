"""Takes pieces tile by tile, and gives them back layer by layer as a file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Protocol

import xxhash

from poissoncodec.base.varint import record, sealed, varint
from poissoncodec.container import tail
from poissoncodec.container.header import Header
from poissoncodec.container.layout import Span, sections

# Tiles that repeat each other share their pieces from this size on. Masks are always shared.
SHARED_BYTES = 256


def new_draft(spool: IO[bytes], tiles: int) -> "Draft":
    """A file in the making. The pieces of several tiles wait in `spool`, which drafts may share."""
    return _Tiled(spool, tiles) if tiles > 1 else _Lone()


class Draft(Protocol):
    size: int

    @property
    def layers(self) -> int: ...

    def add(self, pieces: Sequence[bytes], mask: bytes | None) -> None:
        """Take the next tile."""

    def finish(self, header: Header, trunk: Sequence[bytes], metadata: bytes) -> None:
        """Lay the file out, after the last tile. This settles `size`."""

    def chunks(self) -> Iterable[bytes]: ...


class _Lone:
    """Each layer of one tile is one record, with no index."""

    size = layers = 0
    _pieces: Sequence[bytes] = ()
    _mask: bytes | None = None

    def add(self, pieces: Sequence[bytes], mask: bytes | None) -> None:
        self._pieces, self._mask, self.layers = pieces, mask, len(pieces)

    def finish(self, header: Header, trunk: Sequence[bytes], metadata: bytes) -> None:
        kinds = {
            "counts": iter(self._pieces),
            "mask": iter([self._mask or b""]),
            "metadata": iter([metadata]),
        }
        self._parts = [header.pack(), *[record(next(kinds[kind])) for kind, _ in sections(header)]]
        self.size = sum(map(len, self._parts))

    def chunks(self) -> Iterable[bytes]:
        return self._parts


class _Tiled:
    def __init__(self, spool: IO[bytes], tiles: int) -> None:
        self._spool, self._tiles, self._added = spool, tiles, 0
        # Each layer's sealed pieces by tile: a span of the spool, or the tile that has the same bytes.
        self._counts: list[dict[int, Span | int]] = [{}]
        self._masks: dict[int, Span | int] = {}
        self._owners: dict[tuple[int, bytes], int] = {}  # the first tile with a piece, by layer and digest
        self._parts: list[bytes | Span] = []
        self._shared: list[tuple[int, bytes | Span]] = []
        self.size = 0

    @property
    def layers(self) -> int:
        return len(self._counts)

    def add(self, pieces: Sequence[bytes], mask: bytes | None) -> None:
        number = self._added
        self._added += 1
        self._counts += [{} for _ in pieces[self.layers :]]
        self._spool.seek(0, os.SEEK_END)
        for depth, piece in enumerate(pieces):
            self._counts[depth][number] = self._entry(depth, piece, number, len(piece) >= SHARED_BYTES)
        if mask is not None:
            self._masks[number] = self._entry(-1, mask, number, True)

    def finish(self, header: Header, trunk: Sequence[bytes], metadata: bytes) -> None:
        singles = iter([*trunk, metadata])
        listed: list[Iterable[int]] = [range(self._tiles), *self._counts]
        counts = zip(self._counts, listed, strict=False)
        self._place(header.pack(), shared=True)
        for kind, _ in sections(header):
            if kind == "counts":
                self._place_layer(*next(counts))
            elif kind == "mask":
                self._place_layer(self._masks, range(self._tiles))
            else:
                self._place(record(next(singles)), shared=True)
        if self._tiles >= tail.MIN_TILES:
            self._place(tail.pack([(offset, self._bytes(part)) for offset, part in self._shared]))

    def chunks(self) -> Iterator[bytes]:
        return map(self._bytes, self._parts)

    def _entry(self, layer: int, piece: bytes, number: int, may_share: bool) -> Span | int:
        if may_share:
            owner = self._owners.setdefault((layer, xxhash.xxh3_128_digest(piece)), number)
            if owner != number:
                return owner
        return self._spool.tell(), self._spool.write(sealed(piece))

    def _bytes(self, part: bytes | Span) -> bytes:
        if isinstance(part, bytes):
            return part
        self._spool.seek(part[0])
        return self._spool.read(part[1])

    def _place(self, part: bytes | Span, shared: bool = False) -> None:
        if shared:
            self._shared.append((self.size, part))
        self._parts.append(part)
        self.size += len(part) if isinstance(part, bytes) else part[1]

    def _place_layer(self, layer: dict[int, Span | int], listed: Iterable[int]) -> None:
        entries = (layer.get(number, (0, 0)) for number in listed)
        index = (2 * entry + 1 if isinstance(entry, int) else 2 * entry[1] for entry in entries)
        self._place(record(b"".join(map(varint, index))), shared=True)
        owners = {entry for entry in layer.values() if isinstance(entry, int)}
        for number, entry in layer.items():
            if not isinstance(entry, int):
                self._place(entry, shared=number in owners)
