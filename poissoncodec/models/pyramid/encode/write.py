"""From the pyramid to a piece's streams. Each split is coded once, in the order in which it is read."""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel
from poissoncodec.base.scalars import bool_, int64, uint64
from poissoncodec.entropy.lanes.writer import begin_streams, flush, write_groups, write_symbols
from poissoncodec.entropy.laws.choice import choose_laws
from poissoncodec.entropy.laws.splits import each
from poissoncodec.entropy.laws.symbols import to_symbols
from poissoncodec.entropy.laws.tables import build_groups, find_tables
from poissoncodec.models.pyramid.flags import flag_splits, mark_plain
from poissoncodec.models.pyramid.groups import form_groups, group_count, next_groups, pair_groups
from poissoncodec.models.pyramid.history import clear_history, replay_history
from poissoncodec.models.pyramid.levels import Store
from poissoncodec.models.pyramid.nonzero import NONZERO, batches_end, next_batch, ungrouped
from poissoncodec.models.pyramid.predictor import FAR, find_neighbours, predict
from poissoncodec.models.pyramid.rows import load, observe
from poissoncodec.models.pyramid.syntax import exchange_header
from poissoncodec.models.pyramid.workspace import Scratch

# The columns of a table of pieces: its levels and lanes, and then its size and theirs once it is written.
FIRST, END, LANES, SIZE, SIZES = range(5)


class Streams(NamedTuple):
    slots: np.ndarray
    raw: np.ndarray
    out: np.ndarray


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
        at = next_batch(store, level, int64(NONZERO), at, rows)
        mark_plain(store, levels, progress, rows)
        flag_splits(level, rows)
        for i in each(rows):
            rows.k[i] = rows.n[i] & store.flags[uint64(level.flag_start + rows.index[i])]
        _write_splits(lanes, streams, tables, rows)
    progress.flagged = progress.depth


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
        at = next_batch(store, level, others, at, rows)
        load(store, level, rows)
        observe(store.sums, level, rows)
        if level.tail:
            mark_plain(store, levels, progress, rows)
            find_neighbours(store.sums, level, rows, level.quantised[FAR] != 0)
            replay_history(level, store.history, rows)
            predict(level, rows)
        _write_splits(lanes, streams, tables, rows)


@glue
def _write_level(store: Store, levels: np.ndarray, scratch: Scratch, rows: Record, streams: Streams) -> None:
    progress, lanes, tables = scratch.progress[0], scratch.lanes[0], scratch.tables[0]
    level, at = levels[progress.depth], int64(0)
    exchange_header(lanes, streams.raw, level, progress)
    if level.flag_rate:
        _write_flags(store, levels, progress, lanes, streams, tables, rows)
    others = ungrouped(level)
    if level.grouping:
        others = form_groups(store, level, scratch.stretch[0], bool_(True))
        build_groups(tables, level.grouping, store.groups[0, : group_count(level)])
        while at < group_count(level):
            at = next_groups(store, level, at, rows)
            pair_groups(store.groups, level, rows)
            write_groups(lanes, streams.slots, tables, level.grouping, rows.other[: rows.count])
    _write_others(store, levels, progress, others, lanes, streams, tables, rows)


@kernel
def write_levels(
    store: Store,
    levels: np.ndarray,
    scratch: Scratch,
    batches: np.ndarray,
    streams: Streams,
    pieces: np.ndarray,
    stop: int,
) -> None:
    """Write down to depth `stop`. The pieces go end to end into `streams.out`."""
    progress, lanes, written = scratch.progress[0], scratch.lanes[0], 0
    for piece in pieces:
        if progress.depth == piece[FIRST] < stop:
            begin_streams(lanes, streams.slots, streams.raw, piece[LANES])
        while progress.depth < min(piece[END], stop):
            _write_level(store, levels, scratch, batches[0], streams)
            progress.depth += 1
            if progress.depth == piece[END]:
                piece[SIZE] = flush(lanes, streams.slots, streams.raw, streams.out[written:])
                for lane in range(lanes.count):
                    piece[SIZES + lane] = lanes.sizes[lane]
        written += piece[SIZE]
