"""What the container asks of a model. A model codes one tile, whose total is already known."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from poissoncodec.base.geometry import Field, Shape
from poissoncodec.entropy.books import Books

# Totals stay below this, so that the sum of two fits a signed 64-bit integer.
TOTAL_LIMIT = 1 << 62
# This many distinct counts show that a common factor is a scale, and not chance.
WARY_COUNTS = 4


class Sparse(NamedTuple):
    """A tile as a list of its non-zero cells: their indices in C order, as uint32, and their counts."""

    shape: tuple[int, ...]
    index: np.ndarray  # type: ignore[assignment]  # It hides tuple.index, which nothing needs.
    counts: np.ndarray

    def dense(self) -> np.ndarray:
        cells = np.zeros(self.shape, self.counts.dtype)
        cells.reshape(-1)[self.index] = self.counts
        return cells


class Coded(NamedTuple):
    """A coded tile. Each piece refines those before it, and the first never depends on the mask.

    `listed` is what `decode` will return, if that is a list.
    """

    total: int
    pieces: list[bytes]
    listed: Sparse | None = None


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
    """A model's traits and functions.

    `counts` is C-contiguous and unsigned or int64, with at least one axis and one cell, and zero at marks.
    `live` is a C-contiguous bool array of the same shape, False at marks, or None without marks. With
    fewer than two pieces, `live` may be None although the tile has marks. A tile whose total is zero
    has no pieces. Malformed pieces raise CorruptError.
    """

    name: str
    holds_counts: bool  # If not, it has only `encode_values` and `decode_values`.
    has_blocks: bool  # whether its glimpses are block sums, and not regions
    chooses_order: bool  # If so, it has `choose_order` and `encode_whole`, and the header holds its order.
    takes_lists: bool  # If so, it has `would_list` and `is_listed`, and its counts may be `Sparse`.

    def encode(
        self, counts: np.ndarray | Sparse, live: np.ndarray | None, tile: Field, first: int, best: bool
    ) -> Coded:
        """Code a tile. The first piece ends as soon as it can after `first` levels."""

    def decode(
        self, pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int
    ) -> np.ndarray | Sparse:
        """Return the counts, as integers, in memory that this thread's next call may reuse."""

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
    ) -> np.ndarray | Sparse:
        """Decode, and add the tile's bits to `books`."""

    def choose_order(self, counts: np.ndarray | Sparse, halvings: Shape) -> Shape:
        """The order for tiles like this one, given how often each axis is halved."""

    def encode_whole(
        self, counts: np.ndarray | Sparse, live: np.ndarray | None, peak: int, best: bool
    ) -> tuple[Shape, Coded]:
        """Choose the order of an array's only tile, and code it. No count exceeds `peak`."""

    def would_list(self, counts: Sparse) -> bool:
        """Whether `encode` takes these counts as they are. It then needs no `live`."""

    def is_listed(self, pieces: Sequence[bytes], tile: Field) -> bool:
        """Whether `decode` will return a list. It then needs no `live`."""

    def encode_values(self, block: np.ndarray, best: bool) -> bytes:
        """The one piece of a C-contiguous tile of stored values."""

    def decode_values(self, piece: bytes, out: np.ndarray, version: int) -> None:
        """Fill a C-contiguous tile with them."""
