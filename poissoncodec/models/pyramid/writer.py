"""From the ledger to a piece's lanes."""

import numpy as np
from numpy import int64, uint32, uint64

from ...entropy.lanes import begin, seal, write
from ...entropy.laws import BATCH, each
from ...entropy.tables import PRECISION
from ...jit import Record, glue, inline, kernel
from .ledger import PLAIN, RULED, Ledger
from .pricing import find_codes
from .rule import exchange_rule, flag_law


@glue
def _flag_codes(
    level: Record, ledger: Ledger, column: int, tables: Record, nodes: Record, splits: Record
) -> np.ndarray:
    anchors, parents = ledger.anchors[column:], ledger.parents[column:]
    for i in each(splits):
        splits.n[i] = 1 - int64(ledger.flags[parents[i]])
        splits.k[i] = splits.n[i] & ledger.flags[anchors[i]]
    flag_law(level, splits)
    find_codes(tables, splits, nodes.other[:])
    return nodes.other[: splits.count]


@inline
def _take_payloads(ledger: Ledger, column: int, splits: Record) -> None:
    """Where a split lies in a homogeneous block, put its plain code in place of the rule's."""
    anchors, union = ledger.anchors[column:], uint32(0)
    for i in each(splits):
        splits.plain[i] = ledger.flags[anchors[i]]
    plain, ruled = ledger.codes[PLAIN, column:], ledger.codes[RULED, column:]
    for i in each(splits):
        mask = uint32(-int64(splits.plain[i]))
        ruled[i] = plain[i] & mask | ruled[i] & ~mask
        union = uint32(union | plain[i] & mask)
    if union >> PRECISION:
        plain_extras, ruled_extras = ledger.extras[PLAIN, column:], ledger.extras[RULED, column:]
        for i in each(splits):
            wide_mask = -int64(splits.plain[i])
            ruled_extras[i] = plain_extras[i] & wide_mask | ruled_extras[i] & ~wide_mask


@kernel
def write_pieces(
    levels: np.ndarray,
    ledger: Ledger,
    all_tables: np.ndarray,
    all_lanes: np.ndarray,
    batches: np.ndarray,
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
                    row = RULED if level.tail else PLAIN
                    codes = ledger.codes[row, column : column + splits.count]
                    if flags:
                        codes = _flag_codes(level, ledger, column, tables, batches[0], splits)
                    elif flagged and level.tail:
                        _take_payloads(ledger, column, splits)
                    write(lanes, words, tables, codes, ledger.extras[row, column:])
            depth += 1
        done += seal(lanes, words, out[uint64(done) :])
        for lane in range(lanes.count):
            piece[2 + lane] = lanes.sizes[lane]
