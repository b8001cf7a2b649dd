"""Pieces of the paper's models, whose length is always that of the paper's formulas.

The shared binomial tables are rounded, symmetric and binned. That averages out over Poisson noise, but not
over very unequal halves or a noiseless pattern. A piece that they would put too far from its formulas is
coded again, more slowly, under a table for each split. spec/tree.md has the format.
"""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import constriction
import numpy as np

from poissoncodec.entropy import binomial
from poissoncodec.entropy.batches import PRECISION, WHOLE, Channel, Reader, Writer
from poissoncodec.entropy.books import Books
from poissoncodec.errors import CorruptError
from poissoncodec.models.streams import EXACT, is_exact

# Bins are an eighth of a standard deviation or less, so they span at least eight to either side.
BINS = ESCAPE = 256
# Splits whose tables are built at a time.
RUN = 1 << 12
# What the books allow, less the most that a stream's end takes.
TOLERANCE, SLACK_BITS = 0.00099, 30
# Below this count, the shared table of an even split is the binomial itself.
PLAIN_COUNT = 256

_CATEGORICAL = constriction.stream.model.Categorical(perfect=False)


def written(first_byte: int, write: Callable[[Channel], None]) -> bytes:
    """The piece of all that `write` sends. It may be called twice."""
    shared = _WatchedWriter()
    write(shared)
    stream = shared.finish()
    if abs(shared.excess_bits()) <= TOLERANCE * 8 * len(stream) + SLACK_BITS:
        return bytes([first_byte]) + stream
    write(exact := _ExactWriter())
    return bytes([EXACT, first_byte]) + exact.finish()


def reader_of(piece: bytes, books: Books | None) -> Reader:
    return _ExactReader(piece[2:], books) if is_exact(piece) else Reader(piece[1:], books)


class _WatchedWriter(Writer):
    """Keeps the books of all that the shared tables round."""

    def __init__(self) -> None:
        super().__init__()
        self.books = self._kept = Books()

    def _run(self, line: str, n: np.ndarray, ratio: np.ndarray, k: np.ndarray, known: bool) -> None:
        if n.max() < PLAIN_COUNT and (ratio == 0.5).all():
            self.books = None
        super()._run(line, n, ratio, k, known)
        self.books = self._kept

    def excess_bits(self) -> float:
        return sum(self._kept.tabled.values()) - sum(self._kept.theory.values()) + self._kept.floor


class _Laws(NamedTuple):
    """Bin b of a split starts at `origin + (b << width)`. Within it, each k is `odds[b]` times as likely as
    the one before, so the bits of the offset are independent."""

    origin: np.ndarray
    width: np.ndarray
    odds: np.ndarray
    frequencies: np.ndarray


def _laws(n: np.ndarray, p: np.ndarray) -> _Laws:
    """Bi(k | n, p) for p <= 1/2, with its logarithm drawn straight across each bin."""
    width = np.maximum(np.frexp(n * p * (1 - p))[1].astype(np.int64) - 7, 0) >> 1
    origin = np.maximum((n * p).astype(np.int64) - (BINS // 2 << width), 0)
    side = (1 << width)[:, None]
    middle = origin[:, None] + (np.arange(BINS) * side + (side - 1) / 2)
    odds = np.maximum(n[:, None] - middle, 0) / (middle + 1) * (p / (1 - p))[:, None]
    power, mass = odds.copy(), np.ones_like(odds)
    for bit in range(width.max()):
        wide = width > bit
        mass[wide] *= 1 + power[wide]
        power[wide] *= power[wide]
    mass[:, 1:] *= power[:, :-1].cumprod(axis=1)
    weights = np.pad((mass / mass.max(axis=1, keepdims=True) * 2.0**32).astype(np.int64), [(0, 0), (0, 1)])
    frequencies = 1 + weights * (WHOLE - BINS - 1) // weights.sum(axis=1, keepdims=True)
    frequencies[np.arange(len(n)), weights.argmax(axis=1)] += WHOLE - frequencies.sum(axis=1)
    return _Laws(origin, width, odds, frequencies)


class _Exact(Channel):
    @abc.abstractmethod
    def _own(self, frequencies: np.ndarray, symbols: np.ndarray | None) -> np.ndarray:
        """One symbol under each row of `frequencies`."""

    def binomials(self, line: str, n: np.ndarray, ratio: np.ndarray, k: np.ndarray, known: bool) -> None:
        for start in range(0, len(n), RUN):
            run = slice(start, start + RUN)
            self._run(line, n[run], ratio[run], k[run], known)

    def _run(self, line: str, n: np.ndarray, ratio: np.ndarray, k: np.ndarray, known: bool) -> None:
        p, mirrored = np.minimum(ratio, 1 - ratio), ratio > 0.5
        distinct, row = np.unique(np.rec.fromarrays([n, p]), return_inverse=True)
        laws = _laws(distinct["f0"], distinct["f1"])
        origin, width = laws.origin[row], laws.width[row]
        given = np.where(mirrored, n - k, k) - origin if known else None
        bins = None if given is None else np.minimum((given >> width).view(np.uint64), ESCAPE)
        bins = self._own(laws.frequencies[row], bins)
        escaped = bins == ESCAPE
        offset, rest = self._offsets(laws.odds[row, bins % BINS], np.where(escaped, 0, width), given)
        raw = np.array([count.bit_length() for count in n[escaped].tolist()], np.int64)
        part = origin + (bins << width) + offset
        part[escaped] = self._raw(raw, None if given is None else (given + origin)[escaped])
        if not known:
            if (part > n).any():
                raise CorruptError("a split is larger than its block's count")
            k[:] = np.where(mirrored, n - part, part)
        if self.books:
            rest[escaped] = raw
            theory = binomial.theory(n, ratio, k)
            self._enter(line, theory, PRECISION - np.log2(laws.frequencies[row, bins]) + rest)
            self.books.floor += float(np.maximum(theory - rest - PRECISION, 0).sum())

    def _offsets(
        self, odds: np.ndarray, width: np.ndarray, given: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The low `width` bits of each value, lowest first, and the length of each value's code."""
        offset, length = np.zeros_like(width), np.zeros(len(width))
        for bit in range(width.max()):
            wide = np.flatnonzero(width > bit)
            zero = np.clip((WHOLE / (1 + odds[wide])).astype(np.int64), 1, WHOLE - 1)
            ones = self._own(
                np.stack([zero, WHOLE - zero], 1), None if given is None else given[wide] >> bit & 1
            )
            offset[wide] |= ones << bit
            length[wide] += PRECISION - np.log2(np.where(ones, WHOLE - zero, zero))
            odds[wide] *= odds[wide]
        return offset, length


class _ExactWriter(_Exact, Writer):
    def _own(self, frequencies: np.ndarray, symbols: Any) -> np.ndarray:
        self._coder.encode(symbols.astype(np.int32), _CATEGORICAL, frequencies - 1.0)
        return symbols.astype(np.int64)


class _ExactReader(_Exact, Reader):
    def _own(self, frequencies: np.ndarray, symbols: Any) -> np.ndarray:
        return self._decode(_CATEGORICAL, frequencies - 1.0).astype(np.int64)
