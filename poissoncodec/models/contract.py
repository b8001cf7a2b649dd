"""What the container asks of a model. A model codes one tile, whose total is already known."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

# Totals stay below this, so that the sum of two fits a signed 64-bit integer.
TOTAL_LIMIT = 1 << 62
# The lines of the books.
LINES = ("total", "decisions", "splits", "payloads")


class Field(NamedTuple):
    """What encoder and decoder both know of a tile.

    `order` names the axis that each level halves, from coarse to fine. After `depth` levels a block
    is `2 ** order[depth:].count(axis)` cells long on each axis, clipped at `shape`.

    `unit` is for the trunk, whose cells are tiles: it has the tile's shape, while `shape` is the whole
    array's. The values coded then have the shape `ceil(shape / unit)`.
    """

    shape: tuple[int, ...]
    order: tuple[int, ...]
    unit: tuple[int, ...] | None = None


class Coded(NamedTuple):
    """A coded tile. Each piece refines those before it, and the first never depends on the mask."""

    total: int
    pieces: list[bytes]


class Regions(NamedTuple):
    """Boxes that partition a tile: one row each, `stop` exclusive, all int64."""

    start: np.ndarray
    stop: np.ndarray
    count: np.ndarray  # type: ignore[assignment]  # It hides tuple.count, which nothing needs.


class Glimpse(NamedTuple):
    """What some of a tile's pieces show: exact block sums after `depth` levels, or else regions."""

    depth: int
    sums: np.ndarray | None
    regions: Regions | None = None


@dataclass
class Books:
    """Bits by line of `LINES`.

    `theory` comes from the formulas of the laws that the file names, and `tabled` from the coder's
    integer tables. `floor` is the part of `theory` that the tables' probability floor saves.
    `stream_bits` is the real length of the `streams` range-coded streams; the rest of a piece is framing.
    """

    theory: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LINES, 0.0))
    tabled: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LINES, 0.0))
    floor: float = 0.0
    streams: int = 0
    stream_bits: int = 0


class Model(Protocol):
    """The functions of a model's module.

    `counts` is C-contiguous uint8, uint16 or int64, with at least one axis and one cell, and zero at marks.
    `live` is a C-contiguous bool array of the same shape, False at marks, or None without marks. With
    fewer than two pieces, `live` may be None although the tile has marks. A tile whose total is zero
    has no pieces. Malformed pieces raise CorruptError.
    """

    def encode(
        self, counts: np.ndarray, live: np.ndarray | None, tile: Field, first: int, best: bool
    ) -> Coded:
        """Code a tile. The first piece ends as soon as it can after `first` levels."""

    def decode(self, pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int) -> np.ndarray:
        """Return the counts as uint16 or int64, in memory that this thread's next call may reuse."""

    def glimpse(
        self, pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, depth: int | None
    ) -> Glimpse:
        """Decode leading pieces, to their end or until at least `depth` levels are known."""

    def reach(self, pieces: Sequence[bytes], tile: Field) -> int:
        """The depth that leading pieces reach, from their first bytes and without importing numba."""

    def parse(
        self, pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int
    ) -> tuple[Regions, np.ndarray | None]:
        """The encoder's regions, and the model's intensity where that is not count / live cells."""

    def audit(
        self, pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, books: Books
    ) -> np.ndarray:
        """Decode, and add the tile's bits to `books`."""
