"""From the ledger to a piece's lanes."""

import numpy as np
from numpy import int64, uint32, uint64

from ...entropy.lanes import begin, seal, write
from ...entropy.laws import BATCH
from ...entropy.tables import PRECISION
from ...jit import Record, glue, inline, kernel
from .ledger import ENTRY_MASK, PLAIN, RULED, Ledger
from .pricing import price
from .rule import exchange_rule, flag_law


@glue
def _fetch_flags(level: Record, ledger: Ledger, column: int, tables: Record, splits: Record) -> None:
    anchors, parents = ledger.anchors[column:], ledger.parents[column:]
    for i in range(splits.count):
        splits.n[i] = 1 - int64(ledger.flags[parents[i]])
        splits.k[i] = splits.n[i] & ledger.flags[anchors[i]]
    flag_law(level, splits)
    price(tables, splits, splits.dispersion[:])


@inline
def _fetch_splits(level: Record, ledger: Ledger, column: int, flagged: bool, splits: Record) -> None:
    """Take each split's code from the row that its flag names."""
    row = RULED if level.tail else PLAIN
    codes, extras = ledger.codes[row, column:], ledger.extras[row, column:]
    for i in range(splits.count):
        splits.entry[i] = codes[i]
    for i in range(splits.count if level.large else 0):
        splits.extra[i] = extras[i]
    if flagged and level.tail:
        codes, extras, anchors = (
            ledger.codes[PLAIN, column:],
            ledger.extras[PLAIN, column:],
            ledger.anchors[column:],
        )
        for i in range(splits.count):
            splits.plain[i] = ledger.flags[anchors[i]]
        for i in range(splits.count):
            plain_code = codes[i]
            splits.entry[i] = plain_code if splits.plain[i] else splits.entry[i]
        for i in range(splits.count if level.large else 0):
            plain_extra = extras[i]
            splits.extra[i] = plain_extra if splits.plain[i] else splits.extra[i]
    union = uint32(0)
    for i in range(splits.count if level.large else 0):
        union = uint32(union | splits.entry[i])
        splits.width[i] = splits.entry[i] >> PRECISION
        splits.entry[i] &= ENTRY_MASK
    splits.large = union > ENTRY_MASK


@kernel
def write_pieces(
    levels: np.ndarray,
    ledger: Ledger,
    all_tables: np.ndarray,
    all_lanes: np.ndarray,
    batch_splits: np.ndarray,
    words: np.ndarray,
    latest: np.ndarray,
    pieces: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the pieces end to end. Each row of `pieces` holds the depth at which one ends and its number
    of lanes, and gets the lanes' sizes after those.
    """
    tables, lanes, splits = all_tables[0], all_lanes[0], batch_splits[0]
    depth, done, flagged = 0, 0, False
    for piece in pieces:
        begin(lanes, piece[1], np.bool_(True))
        while depth < piece[0]:
            level = levels[depth]
            exchange_rule(lanes, words, level, latest)
            flagged |= level.flag_lean != 0
            for flags in range(int64(level.flag_lean != 0), -1, -1):
                for column in range(level.first, level.first + level.listed, BATCH):
                    splits.count = min(BATCH, level.first + level.listed - column)
                    if flags:
                        _fetch_flags(level, ledger, column, tables, splits)
                    else:
                        _fetch_splits(level, ledger, column, flagged, splits)
                    write(lanes, words, tables, splits)
            depth += 1
        done += seal(lanes, words, out[uint64(done) :])
        for lane in range(lanes.count):
            piece[2 + lane] = lanes.sizes[lane]
