"""constriction's range coder, fed with whole arrays of symbols.

Writer and Reader have the same methods. The writer is given the values and the reader is given None, and
both return them, so one traversal serves the encoder, the decoder and the books.
"""

import abc
import functools
from typing import Any

import constriction
import numpy as np

from poissoncodec.entropy import binomial
from poissoncodec.entropy.books import Books
from poissoncodec.entropy.laws.keys import BINS, ESCAPE, FIRST_NORMAL, KEYS, SMALL
from poissoncodec.entropy.laws.tables import PRECISION
from poissoncodec.errors import CorruptError

WHOLE = 1 << PRECISION
# Splits are grouped by table this many at a time, which keeps the working arrays in the cache.
RUN = 1 << 16
# A uniform value sends this many leading bits as one symbol, so rounding costs under 0.001 bits.
LEADING_BITS = 13
# The last symbol of a uniform table takes what division leaves over. Above this size that could pass
# 0.4% of its share, so the table gets one more symbol, which is never sent.
PLAIN_SIZE = 256
# Raw bits go this many to a symbol. constriction's uniform tables must be smaller than 2^24.
RAW_BITS = 16

_UNIFORM = constriction.stream.model.Uniform()


def categorical(frequencies: np.ndarray) -> Any:
    """constriction adds 1 to each weight, so this is exactly our table."""
    return constriction.stream.model.Categorical(frequencies - 1.0, perfect=False)


def _normal(tosses: int) -> np.ndarray:
    """The table for bins wider than one: a normal curve with the middle and the variance of the bell.

    A bin then stands for many tosses, whose tails the bell of a few is too thin to match. That would put
    files with many splits at 3 to 5 sigma more than 0.1% above the paper's formula.
    """
    away = np.arange(BINS) - BINS // 2
    exponents = away * (away - tosses % 2)
    ratio = (tosses - 1) / (tosses + 1)  # Within 3e-6 of exp(-2 / tosses).
    powers = np.append(1.0, np.full(exponents.max(), ratio)).cumprod()
    weights = np.append(powers[exponents] * 2.0**32, 0).astype(np.int64)
    frequencies = 1 + weights * (WHOLE - len(weights)) // weights.sum()
    frequencies[BINS // 2] += WHOLE - frequencies.sum()
    return frequencies


@functools.cache
def _table(key: int) -> tuple[Any, np.ndarray]:
    frequencies = binomial.frequencies(key) if key < KEYS else _normal(key - KEYS - FIRST_NORMAL)
    return categorical(frequencies), PRECISION - np.log2(frequencies)


def _bit_length(values: np.ndarray) -> np.ndarray:
    """From the exponent of a float. Clearing the bit below the highest stops it from rounding up."""
    return np.frexp(values & ~(values >> 1))[1].astype(np.int64)


class Channel(abc.ABC):
    """One stream. `line` names the line of the books that its bits go to."""

    books: Books | None = None

    @abc.abstractmethod
    def _flat(self, sizes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        """One symbol under each of the uniform tables of `sizes`."""

    @abc.abstractmethod
    def _tabled(self, model: Any, symbols: np.ndarray, start: int, end: int) -> None:
        """Write, or fill in, a stretch of int32 symbols that share a table."""

    def _enter(self, line: str, theory: Any, tabled: Any) -> None:
        if self.books:
            self.books.theory[line] += float(np.sum(theory))
            self.books.tabled[line] += float(np.sum(tabled))

    def uniform(self, line: str, sizes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        """Values that are equally likely below their `sizes`, which are at least 2."""
        if not len(sizes):
            return sizes
        shift, alphabet = np.zeros_like(sizes), sizes
        if sizes.max() > PLAIN_SIZE:
            shift = np.maximum(_bit_length(sizes - 1) - LEADING_BITS, 0)
            alphabet = ((sizes - 1) >> shift) + 1 + (sizes > PLAIN_SIZE)
        leading = self._flat(alphabet, None if values is None else values >> shift)
        rest = self._raw(shift, values)
        if self.books:
            share = WHOLE // alphabet + (leading == alphabet - 1) * (WHOLE % alphabet)
            self._enter(line, np.log2(sizes), PRECISION - np.log2(share) + shift)
        if values is None:
            values = leading << shift | rest
            if (values >= sizes).any():
                raise CorruptError("a value is past the end of its range")
        return values

    def _raw(self, widths: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        """The low `widths` bits of each value, highest first."""
        out = np.zeros(len(widths), np.int64)
        index = np.flatnonzero(widths)
        left = widths[index]
        while len(index):
            sizes = 1 << np.minimum(left, RAW_BITS)
            left = np.maximum(left - RAW_BITS, 0)
            bits = self._flat(sizes, None if values is None else (values[index] >> left) & (sizes - 1))
            if values is None:
                out[index] |= bits << left
            index, left = index[left > 0], left[left > 0]
        return out

    def flags(self, line: str, amount: int, values: np.ndarray | None) -> np.ndarray:
        """Flags under a rate of their own: how many are set, and then each with that probability."""
        if not amount:
            return np.zeros(0, bool)
        given = None if values is None else np.array([np.count_nonzero(values)])
        ones = int(self.uniform(line, np.array([amount + 1]), given)[0])
        if ones in (0, amount):
            return np.full(amount, ones > 0)
        share = max(ones * WHOLE // amount, 1)
        table, seen = np.array([WHOLE - share, share]), np.array([amount - ones, ones])
        symbols = np.empty(amount, np.int32) if values is None else values.astype(np.int32)
        self._tabled(categorical(table), symbols, 0, amount)
        if np.count_nonzero(symbols) != ones:
            raise CorruptError("a level's flags do not match their number")
        self._enter(line, seen * np.log2(amount / seen), seen * np.log2(WHOLE / table))
        return symbols > 0

    def binomials(self, line: str, n: np.ndarray, ratio: np.ndarray, k: np.ndarray, known: bool) -> None:
        """Write `k` if it is `known`, or else fill it in. Each k follows Bi(k | n, ratio)."""
        for start in range(0, len(n), RUN):
            run = slice(start, start + RUN)
            self._run(line, n[run], ratio[run], k[run], known)

    def _run(self, line: str, n: np.ndarray, ratio: np.ndarray, k: np.ndarray, known: bool) -> None:
        keys, widths = binomial.tables(n, ratio), np.zeros_like(n)
        if large := n.max() >= SMALL:
            widths = _bit_length(binomial.extra_size(n, ratio, widths) - 1)
            keys += KEYS * (widths > 0)
        order = np.lexsort((keys.astype(np.uint16), (keys >> 16).astype(np.uint8)))  # Two radix passes.
        keys = keys[order]
        starts = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist()]
        groups = list(zip(map(_table, keys[starts].tolist()), starts, [*starts[1:], len(n)], strict=True))
        symbols, extra = binomial.split(n, ratio, k) if known else (np.empty_like(n), None)
        grouped = symbols.astype(np.int32)[order]
        for (model, _), start, end in groups:
            self._tabled(model, grouped, start, end)
        if not known:
            symbols[order] = grouped
        if large:
            escaped = symbols == ESCAPE
            widths[escaped] = _bit_length(n[escaped])
        extra = self._raw(widths, extra)
        if not known:
            k[:] = binomial.join(n, ratio, symbols, extra)
        if self.books:
            theory = binomial.theory(n, ratio, k)
            bits = [bits for (_, bits), _, _ in groups]
            firsts = np.cumsum([0, *map(len, bits[:-1])]).repeat(np.diff([*starts, len(n)]))
            self._enter(line, theory, np.concatenate(bits)[firsts + grouped].sum() + widths.sum())
            # No symbol costs more than PRECISION bits, however unlikely its law makes it.
            self.books.floor += float(np.maximum(theory - widths - PRECISION, 0).sum())


class Writer(Channel):
    def __init__(self) -> None:
        self._coder = constriction.stream.queue.RangeEncoder()

    def _flat(self, sizes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        assert values is not None
        self._coder.encode(values.astype(np.int32), _UNIFORM, sizes.astype(np.int32))
        return values

    def _tabled(self, model: Any, symbols: np.ndarray, start: int, end: int) -> None:
        self._coder.encode(symbols[start:end], model)

    def finish(self) -> bytes:
        """Big-endian words. The last is rounded up within the final range, and its zero bytes dropped."""
        words = self._coder.get_compressed()
        if not len(words):
            return b""
        _, (_, width) = self._coder.pos()
        spare = (1 << ((width >> 32).bit_length() - 1) // 8 * 8) - 1
        if (last := (int(words[-1]) + spare) & ~spare) < 1 << 32:
            words[-1] = last
        data = words.astype(">u4").tobytes()
        return data[:-4] + data[-4:].rstrip(b"\0")


class Reader(Channel):
    """Reads a stream as if zeros followed it without end. Its bits go into `books`, if given."""

    def __init__(self, data: bytes, books: Books | None = None) -> None:
        words = np.frombuffer(data + bytes(8 + -len(data) % 4), ">u4")
        self._coder = constriction.stream.queue.RangeDecoder(words.astype(np.uint32))
        self.books = books
        if books:
            books.streams += 1
            books.stream_bits += 8 * len(data)

    def _decode(self, *arguments: Any) -> np.ndarray:
        try:
            return self._coder.decode(*arguments)
        except AssertionError:  # constriction's name for a point that lies under no symbol.
            raise CorruptError("a stream is not valid for its tables") from None

    def _flat(self, sizes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        return self._decode(_UNIFORM, sizes.astype(np.int32)).astype(np.int64)

    def _tabled(self, model: Any, symbols: np.ndarray, start: int, end: int) -> None:
        symbols[start:end] = self._decode(model, end - start)
