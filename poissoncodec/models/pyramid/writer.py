"""From the ledger to a piece's lanes."""

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel
from poissoncodec.base.scalars import bool_, int64, uint32, uint64
from poissoncodec.entropy.lane_writer import seal, write
from poissoncodec.entropy.lanes import begin
from poissoncodec.entropy.laws import each
from poissoncodec.entropy.tables import PRECISION
from poissoncodec.models.pyramid.ledger import PLAIN, RULED, Ledger
from poissoncodec.models.pyramid.nonzero import FULL
from poissoncodec.models.pyramid.pricing import find_codes
from poissoncodec.models.pyramid.rule import exchange_rule, flag_law

RUN = 4096  # codes at a time: enough for a long stretch in each lane, and few enough to stay in cache


@glue
def _flag_codes(ledger: Ledger, level: Record, at: int, tables: Record, splits: Record) -> np.ndarray:
    cells, parents = ledger.blocks[0, at:], ledger.blocks[1, at:]
    for i in each(splits):
        splits.n[i] = 1 - int64(ledger.flags[parents[i]])
        splits.k[i] = splits.n[i] & ledger.flags[cells[i]]
    flag_law(level, splits)
    find_codes(tables, splits, splits.symbol[:])
    return splits.symbol[: splits.count]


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
        begin(lanes, piece[1], bool_(True))
        while depth < piece[0]:
            level = levels[depth]
            exchange_rule(lanes, words, level, latest)
            flagged |= level.flag_lean != 0
            start, stop = level.first + level.groups, level.first + level.groups + level.listed
            for column in range(start, stop if flagged and level.tail else start, FULL):
                splits.count = min(FULL, stop - column)
                _take_payloads(ledger, column, splits)
            at = level.first - (level.flags_listed if level.flag_lean else 0)
            while at < stop:  # through the level's flags, its groups and its other splits
                row, column = RULED if level.tail and at >= start else PLAIN, max(at, level.first)
                codes = ledger.codes[row, column : min(column + RUN, start if at < start else stop)]
                if at < level.first:
                    splits.count = min(FULL, level.first - at)
                    block = level.first_flag + level.flags_listed - (level.first - at)
                    codes = _flag_codes(ledger, level, block, tables, splits)
                write(lanes, words, tables, codes, ledger.extras[row, column:])
                at += len(codes)
            depth += 1
        done += seal(lanes, words, out[uint64(done) :])
        for lane in range(lanes.count):
            piece[2 + lane] = lanes.sizes[lane]
