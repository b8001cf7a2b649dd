"""Bins of equal width along a column of an event list, and the counts in them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from poissoncodec.errors import LimitError, PmdlError
from poissoncodec.formats import sparse
from poissoncodec.formats.kinds import shown
from poissoncodec.values.dtypes import EXACT_FLOAT
from poissoncodec.values.sparse import scipy_sparse

DENSE_CELLS = 1 << 26  # A full Chandra image. Larger arrays are kept as their non-zero cells.
MOST_CELLS = 1 << 62
FINEST = 2.0**-48  # A bin this narrow, relative to its edges, is 16 steps of a float64.


class Wanted(NamedTuple):
    """A column, its bins' width, and the range if the user gave one."""

    column: str
    width: float
    span: tuple[float, float] | None = None


def _decimal(number: float) -> Fraction:
    """The number as it was typed, so that three bins of 0.1 end at 0.3."""
    return Fraction(repr(float(number)))


@dataclass(frozen=True)
class Axis:
    """As in `numpy.histogramdd`, a bin holds its lower edge, and the last bin its upper edge too."""

    column: str
    start: float
    width: float
    bins: int

    @classmethod
    def between(cls, column: str, width: float, low: float, high: float) -> Self:
        """From `low`, as many whole bins as reach `high`."""
        bins = math.ceil((_decimal(high) - _decimal(low)) / _decimal(width))
        return cls._checked(column, low, width, max(bins, 1), high)

    @classmethod
    def around(cls, column: str, width: float, least: float, most: float) -> Self:
        """Edges at multiples of the width, so that the bins of two lists line up."""
        first, last = (_decimal(end) // _decimal(width) for end in (least, most))
        return cls._checked(column, float(first * _decimal(width)), width, last - first + 1, most)

    @classmethod
    def _checked(cls, column: str, start: float, width: float, bins: int, end: float) -> Self:
        if width < FINEST * max(abs(start), abs(end)):
            raise PmdlError(
                f"bins of {width:g} are too narrow for {shown(column)}, from {start:g} to {end:g}"
            )
        return cls(column, float(start), float(width), bins)

    def edges(self, numbers: Any) -> np.ndarray:
        """The lower edges of the bins with these numbers, which never fall as the numbers rise."""
        start, width, numbers = _decimal(self.start), _decimal(self.width), np.asarray(numbers, float)
        scale = math.lcm(start.denominator, width.denominator)
        if (abs(start) + self.bins * width + 1) * scale < EXACT_FLOAT:
            return (float(start * scale) + numbers * float(width * scale)) / scale
        return self.start + numbers * self.width

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values >= self.start) & (values <= self.edges(self.bins))

    def numbers(self, values: np.ndarray) -> np.ndarray:
        """The bins of values that it holds. The division can be off by one, so the edges decide."""
        guess = np.floor((values - self.start) / self.width)
        guess -= values < self.edges(guess)
        guess += values >= self.edges(guess + 1)
        return np.minimum(guess, self.bins - 1).astype(np.int64)


def histogram(axes: Sequence[Axis], batches: Iterable[Sequence[np.ndarray]], rows: int) -> tuple[Any, int]:
    """The counts, and their total. Each batch has one array of values for each axis."""
    shape, dtype = tuple(axis.bins for axis in axes), np.dtype(np.int32 if rows < 1 << 31 else np.int64)
    if math.prod(shape) > MOST_CELLS:
        raise LimitError(f"{'x'.join(map(str, shape))} bins are too many; widen them or give ranges")

    def cells(batch: Sequence[np.ndarray]) -> np.ndarray:
        inside = np.all([axis.holds(values) for axis, values in zip(axes, batch, strict=True)], axis=0)
        return np.ravel_multi_index([a.numbers(v[inside]) for a, v in zip(axes, batch, strict=True)], shape)

    if math.prod(shape) <= DENSE_CELLS:
        counts = np.zeros(shape, dtype)
        for batch in batches:
            np.add.at(counts.reshape(-1), cells(batch), dtype.type(1))
        return counts, int(counts.sum(dtype=np.int64))
    make = scipy_sparse().coo_array
    places, values = _tally(map(cells, batches), dtype)
    array = sparse.Sparse(
        "the counts", shape, dtype, lambda: make((values, np.unravel_index(places, shape)), shape)
    )
    return array, int(values.sum(dtype=np.int64))


def _tally(batches: Iterable[np.ndarray], dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The distinct cells and their counts. Batches wait until they are as many, to keep merging cheap."""
    places, counts = np.zeros(0, np.int64), np.zeros(0, dtype)
    waiting: list[np.ndarray] = []

    def merged() -> tuple[np.ndarray, np.ndarray]:
        distinct, which = np.unique(np.concatenate([places, *waiting]), return_inverse=True)
        sums = np.bincount(which[len(places) :], minlength=len(distinct)).astype(dtype)
        sums[which[: len(places)]] += counts
        return distinct, sums

    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= len(places):
            (places, counts), waiting = merged(), []
    return merged()
