"""container.md: the trunk, the layers, the metadata and the tail."""

import json
from collections import Counter
from collections.abc import Iterable
from math import prod

import numpy as np

from . import general, pyramid, recursive, tree, values
from .fields import Fields, Invalid, Unsupported, frame, must
from .header import GENERAL, PYRAMID, TREE, Header

# This decoder holds everything in memory, and would take hours over more cells than this.
CELL_LIMIT = 2**26
METADATA_LIMIT = 2**26
TAIL_TILES = 16


class File(Fields):
    """Remembers the spans that the tail must copy."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.copied: set[tuple[int, int]] = set()

    def record(self) -> bytes:
        start = self.at if self.copied else 0  # The header's copy takes in the signature.
        body = super().record()
        self.copied.add((start, self.at))
        return body

    def layer(self, listed: Iterable[int], tiled: int) -> dict[int, bytes]:
        """The piece of each tile that has one."""
        if not tiled:
            return {0: self.record()}
        index, pieces, spans = Fields(self.record()), {}, {}
        for tile in listed:
            e = index.varint()
            if e % 2:
                must(e // 2 in pieces, "a shared piece is an earlier tile's")
                pieces[tile], spans[tile] = pieces[e // 2], spans[e // 2]
                self.copied.add(spans[tile])
            elif e:
                must(e >= 8, "a stored piece has room for its crc")
                start = self.at
                pieces[tile] = self.checked(e // 2 - 4)
                spans[tile] = start, self.at
        must(not index.rest(), "an index has one entry for each listed tile")
        return pieces

    def metadata(self) -> dict:
        text = frame(self.record(), range(METADATA_LIMIT + 1))
        try:
            metadata = json.loads(text.decode())
        except (ValueError, RecursionError) as error:
            raise Invalid(f"the metadata is not JSON: {error}") from error
        must(isinstance(metadata, dict), "the metadata is an object")
        return metadata

    def tail(self) -> None:
        size = len(self.data) - self.at - 8
        must(size >= 4, "a file of 16 tiles has a tail")
        copies = Fields(self.checked(size - 4))
        must(self.unsigned(8) == size, "the tail ends with its length")
        for start, stop in sorted(self.copied):
            same = copies.varint() == start and copies.take(copies.varint()) == self.data[start:stop]
            must(same, "the tail's copies equal the originals")
        must(not copies.rest(), "the tail copies nothing else")


def decode(data: bytes) -> tuple[np.ndarray, dict]:
    """The array and its metadata."""
    file = File(data)
    header = Header(file)
    if prod(max(n, 1) for n in header.shape) > CELL_LIMIT:
        raise Unsupported(f"more than {CELL_LIMIT} cells")
    tiles = range(prod(header.grid))
    trunk = [file.record() for _ in range(header.trunk_layers)]
    layers = [file.layer(tiles, header.tiled)] if header.layers else []
    masks = file.layer(tiles, header.tiled) if header.marks else {}
    while len(layers) < header.layers:
        layers.append(file.layer(layers[-1], header.tiled))
    metadata = file.metadata() if header.described else {}
    if len(tiles) >= TAIL_TILES:
        file.tail()
    must(not file.rest(), "nothing follows the last part")

    totals = np.full(header.grid, header.total)
    if trunk:
        given = trunk, header.shape, header.top, header.total, None
        totals = pyramid.decode(*given, header.version, header.unit).counts
    array = np.zeros(header.shape, header.dtype)
    marked: Counter[bytes] = Counter()
    for tile in tiles:
        place = np.unravel_index(tile, header.grid)
        box = array[tuple(slice(i * n, (i + 1) * n) for i, n in zip(place, header.unit, strict=True))]
        pieces = [layer[tile] for layer in layers if tile in layer]
        runs = values.mask(masks[tile], header.marks, box.size) if tile in masks else []
        for run in runs:
            marked[run.mark] += run.length
        box[...] = decode_tile(header, box.shape, int(totals[place]), pieces, runs)
    must(marked == Counter(header.marks), "each mark covers as many cells as the header says")
    return array.reshape(header.array_shape), metadata


def decode_tile(
    header: Header, shape: tuple[int, ...], total: int, pieces: list[bytes], runs: list[values.Run]
) -> np.ndarray:
    must(
        bool(pieces) == (total > 0 or header.model == GENERAL), "a tile has pieces exactly when it needs them"
    )
    if not pieces:
        return values.stored(np.zeros(shape, np.int64), runs, header.dtype)
    first, last_list = Fields(pieces[0]), None
    checksum = first.unsigned(4)
    pieces = [first.rest(), *pieces[1:]]
    if header.model == GENERAL:
        tile = general.decode(pieces[0], shape, header.dtype, header.version)
    else:
        live = np.ones(shape, bool)
        for start, length, _ in runs:
            live.ravel()[start : start + length] = False
        given = [] if pieces == [b""] else pieces, shape, header.inner, total, live if runs else None
        if header.model == PYRAMID:
            counts, last_list = pyramid.decode(*given, header.version)
        else:
            counts = (tree if header.model == TREE else recursive).decode(*given, header.version)
        tile = values.stored(counts * header.divisor, runs, header.dtype)
    found = values.listed_checksum(tile, last_list, runs) if last_list else values.checksum(tile.tobytes())
    must(found == checksum, "a tile's values match their checksum")
    return tile
