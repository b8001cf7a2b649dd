"""An open file, tile by tile: what every reading function, and the parse, is built on."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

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
from poissoncodec.models.protocol import Sparse
from poissoncodec.values import cells, dtypes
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
                    grid = models.PYRAMID.decode(self.trunk(), None, self.geometry.trunk, total)
                    self._totals = cast(np.ndarray, grid).ravel().tolist()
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
        if stored and not total and header.model.holds_counts:
            raise CorruptError("a tile without counts has pieces")
        return Tile(box, field, total, pieces, self.mask(mask_piece, field.shape), checksum)

    @within_memory
    def mask(self, piece: bytes | None, shape: tuple[int, ...]) -> Mask | None:
        return (
            None
            if piece is None
            else Mask.unpack(piece, shape, self.header.dtype.itemsize, self.header.marks)
        )

    def is_listed(self, tile: Tile) -> bool:
        model = self.header.model
        return model.takes_lists and model.is_listed(tile.pieces, tile.field)

    @within_memory
    def decode(self, tile: Tile, out: np.ndarray | None = None, books: Books | None = None) -> np.ndarray:
        """A tile's stored values, checked. `out`, if given, must be C-contiguous and all zeros."""
        header = self.header
        if out is None:
            out = np.zeros(tile.field.shape, header.dtype)
        if not tile.checksum or self.is_listed(tile):
            index, values = self._listed(tile, books)
            out.reshape(-1)[index] = values
            cells.restore(None, tile.mask, header.divisor, out)
            return out
        if header.model.holds_counts:
            cells.restore(
                cast(np.ndarray, self._counts(tile, tile.live, books)), tile.mask, header.divisor, out
            )
        else:
            header.model.decode_values(b"".join(tile.pieces), out, tile.field.version)
        _require_checksum(tile, cells.checksum(out))
        return out

    @within_memory
    def entries(self, tile: Tile, books: Books | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The flat index and the stored value of each cell that is not zero, checked, in any order."""
        if tile.checksum and not self.is_listed(tile):
            dense = self.decode(tile, books=books).reshape(-1)
            index = np.flatnonzero(dense.view(dtypes.unsigned(dense.dtype)) != 0)
            return index, dense[index]
        index, values = self._listed(tile, books)
        if not tile.mask:
            return index.astype(np.intp), values
        marked, marks = tile.mask.runs.cells()
        marks = marks.astype(dtypes.unsigned(values.dtype)).view(values.dtype)
        return np.concatenate([index, marked], dtype=np.intp), np.concatenate(
            [values, marks], dtype=values.dtype
        )

    def _counts(self, tile: Tile, live: np.ndarray | None, books: Books | None) -> np.ndarray | Sparse:
        model, coded = self.header.model, (tile.pieces, live, tile.field, tile.total)
        return model.decode(*coded) if books is None else model.audit(*coded, books)

    def _listed(self, tile: Tile, books: Books | None) -> tuple[np.ndarray, np.ndarray]:
        """The counts of a tile that has lists, or no pieces: where they are, and their stored values."""
        header = self.header
        if not tile.checksum:
            if tile.total or not header.model.holds_counts:
                raise CorruptError("its pieces are missing")
            return np.zeros(0, np.intp), np.zeros(0, header.dtype)
        counts = cast(Sparse, self._counts(tile, None, books))
        values = cells.stored_values(counts, header.divisor, header.dtype)
        _require_checksum(tile, cells.listed_checksum(counts.index, values, tile.mask))
        return counts.index, values

    def checked(self, number: int, decode: Callable[[Tile], Result]) -> Result:
        """Read a tile and decode it, naming it if it is damaged."""
        try:
            return decode(self.tile(number))
        except CorruptError as error:
            raise CorruptError(f"{self.name(number)} is damaged: {error}") from None

    def values(self, number: int, out: np.ndarray | None = None) -> np.ndarray:
        return self.checked(number, lambda tile: self.decode(tile, out))

    def name(self, number: int) -> str:
        cells = ", ".join(f"{span.start}:{span.stop}" for span in self.geometry.box(number))
        return f"tile {number} [{cells}]"

    def each(
        self, work: Callable[[int], Result], threads: int | None, progress: Progress | None = None
    ) -> Iterator[tuple[Box, Result]]:
        """Each tile's box, with what `work` makes of the tile's number."""
        tiles, meter = self.geometry.tiles, Meter(progress, self.geometry.cells)
        self.totals()  # Damage to the trunk is not that of any one tile.
        for number, result in enumerate(
            spread(work, range(tiles), tiles, threads, math.prod(self.geometry.tile))
        ):
            box = self.geometry.box(number)
            yield box, result
            meter.advance(math.prod(shape_of(box)))


def _require_checksum(tile: Tile, found: bytes) -> None:
    if found != tile.checksum:
        raise CorruptError("the decoded values fail their checksum")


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
