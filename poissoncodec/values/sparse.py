"""An array known by its non-zero cells alone: a SciPy sparse array, or a dense one that was scanned."""

import functools
import math
from types import ModuleType
from typing import Any, Self

import numpy as np

from poissoncodec.base.geometry import GOLDEN, Geometry, Shape
from poissoncodec.errors import LimitError, PmdlError
from poissoncodec.values import dtypes
from poissoncodec.values.given import Given
from poissoncodec.values.runs import Runs, find_runs

# Cells that are looked at to tell how many of an array's hold a count.
SAMPLE_CELLS = 1 << 10
# A tile is coded from a list of its counts if they fill at most this share of at least this many cells.
LISTED_SHARE, LISTED_CELLS = 0.045, 1 << 17
POINTED_ROWS = 1 << 24  # Pointers to this many rows take little memory, however few the entries.


def scipy_sparse() -> ModuleType:
    try:
        from scipy import sparse
    except ImportError:
        raise PmdlError("sparse arrays need SciPy; install it with: pip install scipy") from None
    return sparse


@functools.lru_cache(64)
def _sample_places(shape: Shape) -> tuple[tuple[np.ndarray, ...], ...]:
    """Some cells, and those after them. Steps of the golden ratio fall evenly, and in step with no row."""
    places = np.sort(np.arange(SAMPLE_CELLS) * GOLDEN % 1 * (math.prod(shape) - 1)).astype(np.intp)
    return np.unravel_index(places, shape), np.unravel_index(places + 1, shape)


def filled_share(block: np.ndarray) -> tuple[float, float]:
    """About what share of a block is not zero: with a detector's gaps, and without."""
    bits, (places, after) = block.view(f"u{block.itemsize}"), _sample_places(block.shape)
    here = bits[places]
    filled, gaps = int(np.count_nonzero(here)), 0
    if LISTED_SHARE * SAMPLE_CELLS < filled < SAMPLE_CELLS / 4:  # Gaps have large patterns, and come in runs.
        gaps = int(np.count_nonzero(here >= 0xFF)) and int(
            np.count_nonzero((here >= 0xFF) & (bits[after] == here))
        )
    return filled / SAMPLE_CELLS, (filled - gaps) / SAMPLE_CELLS


def scanned(block: np.ndarray) -> Runs | None:
    """The non-zero cells of a block, if it is sparse."""
    if block.size < LISTED_CELLS or (share := filled_share(block)[1]) > LISTED_SHARE:
        return None
    return find_runs(dtypes.patterns(np.ascontiguousarray(block)), 1, int(1.2 * share * block.size))[0]


def canonical(array: Any) -> Any:
    """In C order, with each cell once. Entries for one cell add up, as in the programs that write them."""
    by_rows = array.ndim == 2 and array.shape[0] <= max(array.nnz, POINTED_ROWS)

    def summed(entries: Any) -> Any:
        entries = entries.tocsr(copy=True) if by_rows else entries.tocoo(copy=True)
        entries.sum_duplicates()
        return entries

    merged = summed(array)
    if merged.nnz < array.nnz and array.dtype.kind != "b":
        wide = array.tocoo(copy=True)
        wide.data = np.where(np.isfinite(wide.data), wide.data, 0).astype(float)
        right, known = summed(wide).data, np.isfinite(merged.data)
        wide.data = np.abs(wide.data)
        if (right != merged.data)[known].any() or summed(wide).data.max() >= dtypes.EXACT_FLOAT:
            raise PmdlError(f"repeated cells have values too large to add exactly as {array.dtype}")
    return merged


class SparseGiven:
    """`whole` has the runs of non-zero cells, by their positions in the C order of the whole array."""

    def __init__(self, shape: Shape, dtype: np.dtype, whole: Runs) -> None:
        self.shape, self.dtype, self.cells, self.whole = shape, dtype, math.prod(shape), whole
        self._tilings: dict[Shape, tuple[Runs, np.ndarray]] = {}

    @classmethod
    def of_scipy(cls, array: Any) -> Self:
        dtypes.require_supported(array.dtype)
        if math.prod(array.shape) >> 63:
            raise LimitError(f"a sparse array of shape {array.shape} has too many cells")
        entries = canonical(array.tocoo()).tocoo()
        start = (
            np.ravel_multi_index(entries.coords, entries.shape).astype(np.int64)
            if entries.nnz
            else np.zeros(0, np.int64)
        )
        patterns = dtypes.patterns(np.ascontiguousarray(entries.data, array.dtype))
        rising = np.argsort(start, kind="stable")
        runs = Runs(start[rising], np.ones_like(start), patterns[rising])
        return cls(tuple(map(int, array.shape)), array.dtype, runs.where(runs.pattern != 0))

    def _by_tile(self, geometry: Geometry) -> tuple[Runs, np.ndarray]:
        """Single cells tile by tile, by their positions within those, and where each tile's begin."""
        number = within = np.zeros_like(self.whole.start)
        places = np.unravel_index(self.whole.start, geometry.shape)
        for at, levels, side, count in zip(
            places, geometry.tile_levels, geometry.shape, geometry.grid, strict=True
        ):
            corner = at >> levels << levels
            number = number * count + (at >> levels)
            within = within * np.minimum(side - corner, 1 << levels) + at - corner
        rising = np.argsort(number, kind="stable")
        runs = Runs(within[rising], self.whole.length, self.whole.pattern[rising])
        return runs, number[rising].searchsorted(np.arange(geometry.tiles + 1))

    def fullest(self, geometry: Geometry) -> int:
        """The number of the tile with the most cells that are not zero."""
        return int(np.diff(self._tiling(geometry)[1]).argmax())

    def _tiling(self, geometry: Geometry) -> tuple[Runs, np.ndarray]:
        if geometry.tile_levels not in self._tilings:
            self._tilings[geometry.tile_levels] = self._by_tile(geometry)
        return self._tilings[geometry.tile_levels]

    def tile(self, geometry: Geometry, number: int) -> Runs:
        """Only an array whose runs are single cells can be cut into several tiles."""
        if geometry.tiles == 1:
            return self.whole
        runs, starts = self._tiling(geometry)
        return Runs(*(column[starts[number] : starts[number + 1]] for column in runs))


def given_of(array: Any) -> Given | SparseGiven:
    return SparseGiven.of_scipy(array) if hasattr(array, "tocoo") else Given(array)


def painted(runs: Runs, shape: Shape, dtype: np.dtype) -> np.ndarray:
    block = np.zeros(shape, dtype)
    runs.paint(block.view(dtypes.unsigned(dtype)))
    return block
