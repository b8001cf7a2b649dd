"""The binomial law over whole arrays, for the models that constriction codes.

A split becomes a symbol of a table, and an `extra` that is uniform below `extra_size`.
"""

import numpy as np

from poissoncodec.base.jit import kernel
from poissoncodec.entropy.laws.choice import choose_laws
from poissoncodec.entropy.laws.keys import BINS, FIRST_NORMAL, SMALL
from poissoncodec.entropy.laws.splits import BATCH, WIDE_SPLITS
from poissoncodec.entropy.laws.symbols import frame_unbinned, from_symbols, to_symbols
from poissoncodec.entropy.laws.tables import build, thread_tables
from poissoncodec.entropy.laws.theory import binomial_bits
from poissoncodec.errors import CorruptError

# The rows that `_convert` fills.
KEY, SYMBOL, WIDTH, EXTRA, K = range(5)


@kernel
def _convert(batch: np.ndarray, n: np.ndarray, ratio: np.ndarray, rows: np.ndarray, forward: bool) -> bool:
    """From row K to the others, or from SYMBOL and EXTRA to the others."""
    splits, possible = batch[0], True
    for first in range(0, len(n), BATCH):
        splits.count = min(BATCH, len(n) - first)
        for i in range(splits.count):
            splits.n[i], splits.bias[i] = n[first + i], 2 * ratio[first + i] - 1
            splits.k[i], splits.symbol[i] = rows[K, first + i], rows[SYMBOL, first + i]
            splits.extra[i], splits.width[i] = rows[EXTRA, first + i], 0
        choose_laws(splits)
        if forward:
            to_symbols(splits)
        else:
            if splits.binned:
                frame_unbinned(splits)
            possible &= from_symbols(splits)
        for i in range(splits.count):
            rows[KEY, first + i], rows[K, first + i] = splits.key[i], splits.k[i]
            rows[SYMBOL, first + i], rows[EXTRA, first + i] = splits.symbol[i], splits.extra[i]
            rows[WIDTH, first + i] = splits.width[i]
    return possible


def _flat(values: np.ndarray | float, dtype: type, like: np.ndarray) -> np.ndarray:
    return np.array(np.broadcast_to(values, like.shape), dtype)


def _rows(n: np.ndarray, ratio: np.ndarray, given: dict[int, np.ndarray]) -> tuple[np.ndarray, bool]:
    rows = np.zeros((5, len(n)), np.int64)
    for row, values in given.items():
        rows[row] = values
    batch = np.zeros(1, WIDE_SPLITS)
    return rows, _convert(batch, _flat(n, np.int64, n), _flat(ratio, np.float64, n), rows, K in given)


@kernel
def _start(tables: np.ndarray, key: int) -> int:
    return tables[0].start[key] or build(tables[0], key)


def frequencies(key: int) -> np.ndarray:
    """A table's frequencies: each at least 1, and 2^24 in all."""
    start = int(_start(thread_tables(), int(key)))
    size = max(key % SMALL, 1) + 1 if key < FIRST_NORMAL else BINS + 1
    return np.diff(thread_tables()["cumulative"][0, start : start + size + 1].astype(np.int64))


def tables(n: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """The key of each split's table."""
    return _rows(n, ratio, {})[0][KEY]


def split(n: np.ndarray, ratio: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(symbol, extra)"""
    rows, _ = _rows(n, ratio, {K: k})
    return rows[SYMBOL], rows[EXTRA]


def extra_size(n: np.ndarray, ratio: np.ndarray, symbol: np.ndarray) -> np.ndarray:
    """A power of two; 1 where there is nothing to send."""
    return 1 << _rows(n, ratio, {SYMBOL: symbol})[0][WIDTH]


def join(n: np.ndarray, ratio: np.ndarray, symbol: np.ndarray, extra: np.ndarray) -> np.ndarray:
    """k"""
    rows, possible = _rows(n, ratio, {SYMBOL: symbol, EXTRA: extra})
    if not possible:
        raise CorruptError("a split is larger than its block's count")
    return rows[K]


def theory(n: np.ndarray, ratio: np.ndarray, k: np.ndarray) -> np.ndarray:
    """-log2 Bi(k | n, ratio)"""
    bits = np.empty(len(n))
    binomial_bits(_flat(n, np.int64, n), _flat(k, np.int64, n), _flat(ratio, np.float64, n), bits)
    return bits
