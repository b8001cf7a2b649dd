"""Sparse arrays in files: checking their indices, which SciPy's compiled loops trust, and gathering them."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from poissoncodec.formats import raw
from poissoncodec.formats.kinds import refusing, shown
from poissoncodec.formats.lazy import Lazy
from poissoncodec.values.sparse import canonical, scipy_sparse


class Sparse(Lazy):
    """An array that `load` gives as one of SciPy's. The encoder takes its entries; a slice is dense.

    `stored` is the file's array of values, if a sample of them can be had without loading the rest.
    """

    def __init__(
        self, name: str, shape: raw.Shape, dtype: np.dtype, load: Callable[[], Any], stored: Any = None
    ) -> None:
        super().__init__(name, shape, dtype.newbyteorder("="), self._dense)
        self._load, self.stored = load, stored

    @functools.cached_property
    def _entries(self) -> Any:
        with refusing(f"cannot read {shown(self._name)}"):
            return canonical(self._load()).tocoo()

    def tocoo(self, copy: bool = False) -> Any:
        return self._entries.tocoo(copy=copy)

    def _dense(self, box: raw.Box) -> np.ndarray:
        entries = self._entries
        rows = slice(*entries.coords[0].searchsorted(np.array([box[0].start, box[0].stop])))
        places = [
            along[rows].astype(np.int64) - s.start for along, s in zip(entries.coords, box, strict=True)
        ]
        block = np.zeros([s.stop - s.start for s in box], self.dtype)
        inside = np.all([(at >= 0) & (at < n) for at, n in zip(places, block.shape, strict=True)], axis=0)
        block[tuple(at[inside] for at in places)] = entries.data[rows][inside]
        return block


def shape_from(sides: Any) -> raw.Shape:
    sides = np.asarray(sides)
    if sides.ndim != 1 or not sides.size or sides.dtype.kind not in "iu" or (sides < 0).any():
        raise ValueError(f"its shape, {shown(sides.tolist())[:60]}, is not a list of lengths")
    return tuple(sides.tolist())


def indices(numbers: np.ndarray, length: int, count: int) -> np.ndarray:
    """`count` positions along an axis of this length."""
    if numbers.shape != (count,) or (count and numbers.dtype.kind not in "iu"):
        raise ValueError(f"it has {count:,} values, but its indices are {numbers.dtype} {numbers.shape}")
    if count and not 0 <= numbers.min() <= numbers.max() < length:
        raise ValueError(f"its indices run from {numbers.min()} to {numbers.max()}, on an axis of {length:,}")
    return numbers.astype(np.int32 if length < 1 << 31 else np.int64, copy=False)


def compressed(
    layout: str, shape: raw.Shape, values: np.ndarray, index: np.ndarray, starts: np.ndarray
) -> Any:
    """A "csr", "csc" or "bsr" array from its three parts. SciPy would drop values past the last pointer."""
    if values.ndim != (3 if layout == "bsr" else 1) or len(shape) > 2:
        raise ValueError(f"values of shape {values.shape} make no {layout} matrix of shape {shape}")
    grid = (1, *shape)[-2:]
    if layout == "bsr":
        grid = tuple(side // block for side, block in zip(grid, values.shape[1:], strict=True))
    lines, length = grid[::-1] if layout == "csc" else grid
    if starts.shape != (lines + 1,) or starts.dtype.kind not in "iu":
        raise ValueError(f"its shape calls for {lines + 1:,} pointers, not {starts.dtype} {starts.shape}")
    if starts[0] != 0 or starts[-1] != len(values) or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"its pointers do not rise from 0 to the number of its values, {len(values):,}")
    index, starts = indices(index, length, len(values)), indices(starts, len(values) + 1, lines + 1)
    return getattr(scipy_sparse(), f"{layout}_array")((native(values), index, starts), shape)


def native(values: np.ndarray) -> np.ndarray:
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def gathered(shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks) -> Any:
    """The blocks as one of SciPy's arrays. A block that is one already is the whole array."""
    parts: list[tuple[np.ndarray, ...]] = [(*np.zeros((len(shape), 0), np.int64), np.zeros(0, dtype))]
    blocks = iter(blocks)
    first = list(itertools.islice(blocks, 1))
    if first and hasattr(first[0][1], "tocoo"):
        return first[0][1]
    for box, block in raw.covering(shape, itertools.chain(first, blocks)):
        within = np.nonzero((block != 0) | np.signbit(block))
        parts.append((*(at + s.start for at, s in zip(within, box, strict=True)), block[within]))
    *places, values = map(np.concatenate, zip(*parts, strict=True))
    return canonical(scipy_sparse().coo_array((native(values), tuple(places)), shape))
