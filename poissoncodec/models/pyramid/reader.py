"""From a piece's streams to the next levels of the pyramid."""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel
from poissoncodec.base.scalars import bool_, int64, uint64
from poissoncodec.entropy.lanes.reader import read_groups, read_symbols
from poissoncodec.entropy.laws.choice import choose_laws
from poissoncodec.entropy.laws.groups import first_row
from poissoncodec.entropy.laws.keys import FIRST_GROUP
from poissoncodec.entropy.laws.splits import each
from poissoncodec.entropy.laws.symbols import from_symbols
from poissoncodec.entropy.laws.tables import build_groups, find_tables
from poissoncodec.models.pyramid.flags import flag_splits, mark_plain
from poissoncodec.models.pyramid.groups import form_groups, group_count, next_groups, spread_groups
from poissoncodec.models.pyramid.history import clear_history, history_features, update_history
from poissoncodec.models.pyramid.levels import CHILD_COUNTS, COUNTS, Store
from poissoncodec.models.pyramid.lists import list_children
from poissoncodec.models.pyramid.nonzero import NONZERO, batches_end, next_batch, next_part, ungrouped
from poissoncodec.models.pyramid.predictor import FAR, find_neighbours, predict
from poissoncodec.models.pyramid.rows import load, settle
from poissoncodec.models.pyramid.sums import clear_children
from poissoncodec.models.pyramid.syntax import exchange_header
from poissoncodec.models.pyramid.workspace import Scratch

# The columns of a tally. Each counts the uses of every entry of the tables.
OF_FLAGS, OF_SPLITS = range(2)


class Tally(NamedTuple):
    """For the books; `uses` is otherwise empty."""

    uses: np.ndarray
    raw_bits: np.ndarray  # by whether the split is binomial


@inline
def _read(lanes: Record, words: np.ndarray, tables: Record, rows: Record, tally: Tally, row: int) -> None:
    find_tables(tables, rows)
    read_symbols(lanes, words, tables, rows)
    for i in range(rows.first, rows.count if len(tally.uses) else 0):
        tally.uses[uint64(rows.table[i] + rows.symbol[i]), row] += 1
        if rows.binned:
            tally.raw_bits[uint64(rows.tail == 0 or rows.plain[i] != 0)] += rows.width[i]


@glue
def _read_flags(
    store: Store,
    levels: np.ndarray,
    progress: Record,
    lanes: Record,
    words: np.ndarray,
    tables: Record,
    rows: Record,
    tally: Tally,
) -> None:
    level, at = levels[progress.depth], int64(0)
    level.flag_start = progress.flag_cells
    while at < level.nodes and not lanes.broken:
        at = next_batch(store, level, int64(NONZERO), at, rows)
        mark_plain(store, levels, progress, rows)
        flag_splits(level, rows)
        choose_laws(rows)
        _read(lanes, words, tables, rows, tally, int64(OF_FLAGS))
        lanes.broken |= not from_symbols(rows)
        for i in each(rows):
            store.flags[uint64(level.flag_start + rows.index[i])] = rows.k[i] == rows.n[i]
    progress.flagged, progress.flag_cells = progress.depth, progress.flag_cells + level.nodes


@glue
def _read_groups(
    store: Store, level: Record, lanes: Record, words: np.ndarray, tables: Record, rows: Record, tally: Tally
) -> None:
    at, outcomes = int64(0), store.groups[1]
    build_groups(tables, level.grouping, store.groups[0, : group_count(level)])
    for i in range(0 if level.full else group_count(level)):
        outcomes[i] = 0
    while at < group_count(level) and not lanes.broken:
        at = next_groups(store, level, at, rows)
        read_groups(lanes, words, tables, level.grouping, store.groups, rows.index[: rows.count])
        for i in range(rows.count if len(tally.uses) else 0):
            row = first_row(level.grouping) + store.groups[0, rows.index[i]]
            entry = tables.start[uint64(FIRST_GROUP) + row] + tables.rank[row, outcomes[rows.index[i]]]
            tally.uses[uint64(entry), OF_SPLITS] += 1


@glue
def _read_others(
    store: Store,
    levels: np.ndarray,
    progress: Record,
    others: int,
    lanes: Record,
    words: np.ndarray,
    tables: Record,
    rows: Record,
    tally: Tally,
) -> None:
    level, at, progress.union = levels[progress.depth], int64(0), 0
    span = clear_history(level, store.history)
    lanes.broken |= span == 0
    while at < batches_end(level, others) and not lanes.broken:
        at = next_batch(store, level, others, at, rows)
        if rows.count == 0:
            continue
        load(store, level, rows)
        if level.tail:
            mark_plain(store, levels, progress, rows)
            find_neighbours(store.sums, level, rows, level.quantised[FAR] != 0)
        count, rows.count = rows.count, 0
        while rows.count < count:  # A split's law may have to wait for the splits just before it.
            next_part(rows, count, span)
            if level.tail:
                history_features(level, store.history, rows)
                predict(level, rows)
            choose_laws(rows)
            _read(lanes, words, tables, rows, tally, int64(OF_SPLITS))
            lanes.broken |= not from_symbols(rows)
            update_history(level, store.history, rows)
        rows.first = 0
        progress.union |= settle(store.sums, level, rows)
    lanes.broken |= progress.union < 0


@kernel
def read_levels(
    store: Store,
    levels: np.ndarray,
    scratch: Scratch,
    batches: np.ndarray,
    words: np.ndarray,
    tally: Tally,
    stop: int,
    least: int,
) -> int:
    """Read down to depth `stop`, or to a level whose counts are all below `least`, a power of two.

    Returns the depth reached, or -1 if the streams make no sense.
    """
    progress, lanes, tables = scratch.progress[0], scratch.lanes[0], scratch.tables[0]
    stretch, rows = scratch.stretch[0], batches[0]
    while progress.depth < stop and progress.union >= least:
        level, child = levels[progress.depth], levels[progress.depth + 1]
        exchange_header(lanes, words, level, progress)
        if lanes.broken:
            return -1
        if level.flag_rate:
            _read_flags(store, levels, progress, lanes, words, tables, rows, tally)
        level.wide[CHILD_COUNTS] = child.wide[COUNTS] = level.listed != 0 or progress.union >= 1 << 16
        if level.grouping:
            others = form_groups(store, level, stretch, bool_(False))
            _read_groups(store, level, lanes, words, tables, rows, tally)
            spread_groups(store, level, stretch)
        else:
            others = ungrouped(level)
            if not level.full:
                clear_children(store.sums, level)
        _read_others(store, levels, progress, others, lanes, words, tables, rows, tally)
        if lanes.broken:
            return -1
        if level.listed:
            list_children(store, level, child)
        progress.depth += 1
    return progress.depth
