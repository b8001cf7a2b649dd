"""From the pyramid to a piece's streams. Each split is coded once, in the order in which it is read."""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel
from poissoncodec.base.scalars import bool_, int64, uint32, uint64
from poissoncodec.entropy.lanes.writer import write_symbols
from poissoncodec.entropy.laws.choice import choose_laws
from poissoncodec.entropy.laws.keys import FIRST_GROUP
from poissoncodec.entropy.laws.splits import each
from poissoncodec.entropy.laws.symbols import to_symbols
from poissoncodec.entropy.laws.tables import find_tables
from poissoncodec.models.pyramid.flags import flag_splits, mark_plain
from poissoncodec.models.pyramid.groups import form_groups, group_count, next_groups
from poissoncodec.models.pyramid.history import clear_history, replay_history
from poissoncodec.models.pyramid.levels import Store
from poissoncodec.models.pyramid.nonzero import NONZERO, batches_end, next_batch, ungrouped
from poissoncodec.models.pyramid.predictor import FAR, find_neighbours, predict
from poissoncodec.models.pyramid.rows import load, observe
from poissoncodec.models.pyramid.syntax import exchange_header
from poissoncodec.models.pyramid.workspace import Scratch


class Streams(NamedTuple):
    slots: np.ndarray
    raw: np.ndarray


@inline
def _write_splits(lanes: Record, streams: Streams, tables: Record, rows: Record) -> None:
    choose_laws(rows)
    to_symbols(rows)
    find_tables(tables, rows)
    write_symbols(lanes, streams.slots, streams.raw, tables, rows)


@glue
def _write_flags(
    store: Store,
    levels: np.ndarray,
    progress: Record,
    lanes: Record,
    streams: Streams,
    tables: Record,
    rows: Record,
) -> None:
    level, at = levels[progress.depth], int64(0)
    while at < level.nodes:
        at = next_batch(store, level, int64(NONZERO), at, level.nodes, rows)
        mark_plain(store, levels, progress, rows)
        flag_splits(level, rows)
        for i in each(rows):
            rows.k[i] = rows.n[i] & store.flags[uint64(level.flag_start + rows.index[i])]
        _write_splits(lanes, streams, tables, rows)
    progress.flagged = progress.depth


@glue
def _write_groups(
    store: Store, level: Record, lanes: Record, streams: Streams, tables: Record, rows: Record
) -> None:
    at, outcomes = int64(0), store.groups[1]
    while at < group_count(level):
        at = next_groups(store, level, at, rows)
        find_tables(tables, rows)
        for i in each(rows):
            rows.symbol[i] = tables.rank[uint32(rows.key[i] - FIRST_GROUP), outcomes[rows.index[i]]]
        write_symbols(lanes, streams.slots, streams.raw, tables, rows)


@glue
def _write_others(
    store: Store,
    levels: np.ndarray,
    progress: Record,
    others: int,
    lanes: Record,
    streams: Streams,
    tables: Record,
    rows: Record,
) -> None:
    level, at = levels[progress.depth], int64(0)
    clear_history(level, store.history)
    while at < batches_end(level, others):
        at = next_batch(store, level, others, at, level.nodes, rows)
        load(store, level, rows)
        observe(store.sums, level, rows)
        if level.tail:
            mark_plain(store, levels, progress, rows)
            find_neighbours(store.sums, level, rows, level.quantised[FAR] != 0)
            replay_history(level, store.history, rows)
            predict(level, rows)
        _write_splits(lanes, streams, tables, rows)


@kernel
def write_levels(
    store: Store, levels: np.ndarray, scratch: Scratch, batches: np.ndarray, streams: Streams, stop: int
) -> None:
    """Write down to depth `stop`."""
    progress, lanes, tables, rows = scratch.progress[0], scratch.lanes[0], scratch.tables[0], batches[0]
    while progress.depth < stop:
        level = levels[progress.depth]
        others = ungrouped(level)
        exchange_header(lanes, streams.raw, level, progress)
        if level.flag_rate:
            _write_flags(store, levels, progress, lanes, streams, tables, rows)
        if level.grouping:
            others = form_groups(store, level, scratch.stretch[0], bool_(True))
            _write_groups(store, level, lanes, streams, tables, rows)
        _write_others(store, levels, progress, others, lanes, streams, tables, rows)
        progress.depth += 1
