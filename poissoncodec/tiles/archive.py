"""An open file, tile by tile: what every reading function, and the parse, is built on."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from poissoncodec import models
from poissoncodec.base.geometry import Box, Field, shape_of
from poissoncodec.base.limits import DEFAULT_LIMITS, Limits
from poissoncodec.base.progress import Meter, Progress
from poissoncodec.base.threads import spread
from poissoncodec.container import metadata
from poissoncodec.container.layout import Layout
from poissoncodec.container.source import Origin, Source
from poissoncodec.entropy.books import Books
from poissoncodec.errors import CorruptError, within_memory
from poissoncodec.values import cells, general
from poissoncodec.values.mask import Mask

Result = TypeVar("Result")


class Tile(NamedTuple):
    """A tile's checked pieces, and all else that a model needs. `total` is in units of the divisor."""

    box: Box
    field: Field
    total: int
    pieces: list[bytes]
    mask: Mask | None
    checksum: bytes

    @property
    def live(self) -> np.ndarray | None:
        return self.mask.live if self.mask else None


class Archive:
    """A file's header and tiles. Once its layers have been walked, any thread may use it."""

    def __init__(self, source: Source, limits: Limits | None = None) -> None:
        self.limits = limits or DEFAULT_LIMITS
        self.layout = Layout(source, self.limits)
        self.header = self.layout.header
        self.geometry = self.header.geometry
        self._totals: list[int] | None = None
        self._lock = threading.Lock()

    def trunk(self) -> list[bytes]:
        return [self.layout.piece(span, "the trunk") for span in self.layout.spans("trunk", 0)]

    def totals(self) -> list[int]:
        """Each tile's total. The trunk is decoded once."""
        with self._lock:
            if self._totals is None:
                total = self.header.total
                if self.header.trunk_layers:
                    grid = models.load("pyramid").decode(self.trunk(), None, self.geometry.trunk, total)
                    self._totals = grid.ravel().tolist()
                else:
                    self._totals = [total] * self.geometry.tiles
            return self._totals

    def metadata(self) -> dict[str, Any]:
        if not self.header.has_metadata:
            return {}
        return metadata.unpack(self._only("metadata", 0) or b"", self.limits)

    def check_shared(self) -> None:
        """Check every byte that belongs to no tile."""
        self.metadata()
        self.layout.check_tail()

    def _only(self, kind: str, number: int) -> bytes | None:
        """An entry's piece in a kind of layer that a file has once."""
        if not self.layout.layers[kind]:
            raise CorruptError(f"the {kind} cannot be found")
        span = self.layout.layers[kind][0].spans.get(number)
        return self.layout.piece(span, f"the {kind}") if span else None

    def tile(self, number: int) -> Tile:
        stored = [self.layout.piece(span) for span in self.layout.spans("counts", number)]
        return self.assemble(number, stored, self._only("mask", number) if self.header.marks else None)

    def assemble(self, number: int, stored: list[bytes], mask_piece: bytes | None) -> Tile:
        """A tile from its leading pieces as they are stored. This reads nothing but the trunk."""
        header, box, total = self.header, self.geometry.box(number), self.totals()[number]
        field = self.geometry.field(box)
        checksum, pieces = split_checksum(stored)
        if stored and not (total or header.model == models.GENERAL):
            raise CorruptError("a tile without counts has pieces")
        return Tile(box, field, total, pieces, self.mask(mask_piece, field.shape), checksum)

    @within_memory()
    def mask(self, piece: bytes | None, shape: tuple[int, ...]) -> Mask | None:
        return (
            None
            if piece is None
            else Mask.unpack(piece, shape, self.header.dtype.itemsize, self.header.marks)
        )

    @within_memory()
    def decode(self, tile: Tile, out: np.ndarray | None = None, books: Books | None = None) -> np.ndarray:
        """A tile's stored values, checked. `out`, if given, must be C-contiguous and all zeros."""
        header = self.header
        if out is None:
            out = np.zeros(tile.field.shape, header.dtype)
        if not tile.checksum:
            if tile.total or header.model == models.GENERAL:
                raise CorruptError("its pieces are missing")
            cells.restore(None, tile.mask, header.divisor, out)
            return out
        if header.model == models.GENERAL:
            general.decode(b"".join(tile.pieces), out)
        else:
            model, coded = models.load(header.model), (tile.pieces, tile.live, tile.field, tile.total)
            counts = model.decode(*coded) if books is None else model.audit(*coded, books)
            cells.restore(counts, tile.mask, header.divisor, out)
        if cells.checksum(out) != tile.checksum:
            raise CorruptError("the decoded values fail their checksum")
        return out

    def values(self, number: int, out: np.ndarray | None = None) -> np.ndarray:
        """Read and decode a tile, naming it if it is damaged."""
        try:
            return self.decode(self.tile(number), out)
        except CorruptError as error:
            raise CorruptError(f"{self.name(number)} is damaged: {error}") from None

    def name(self, number: int) -> str:
        cells = ", ".join(f"{span.start}:{span.stop}" for span in self.geometry.box(number))
        return f"tile {number} [{cells}]"

    def each(
        self, work: Callable[[int], Result], threads: int | None, progress: Progress | None = None
    ) -> Iterator[tuple[Box, Result]]:
        """Each tile's box, with what `work` makes of the tile's number."""
        tiles, meter = self.geometry.tiles, Meter(progress, self.geometry.cells)
        self.totals()  # Damage to the trunk is not that of any one tile.
        for number, result in enumerate(spread(work, range(tiles), tiles, threads)):
            box = self.geometry.box(number)
            yield box, result
            meter.advance(math.prod(shape_of(box)))


def split_checksum(stored: list[bytes]) -> tuple[bytes, list[bytes]]:
    """The checksum of a tile's values, which opens its first piece, and the model's own pieces."""
    if not stored:
        return b"", []
    pieces = [stored[0][cells.CHECKSUM_BYTES :], *stored[1:]]
    return stored[0][: cells.CHECKSUM_BYTES], [] if pieces == [b""] else pieces


@contextlib.contextmanager
def opened(origin: Origin, limits: Limits | None = None) -> Iterator[Archive]:
    """Open a whole file, with every index read."""
    with Source(origin) as source:
        archive = Archive(source, limits)
        archive.layout.walk_whole()
        yield archive
