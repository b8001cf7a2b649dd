"""What the container asks of a model. A model codes one tile, whose total is already known."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.books import Books

# Totals stay below this, so that the sum of two fits a signed 64-bit integer.
TOTAL_LIMIT = 1 << 62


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
