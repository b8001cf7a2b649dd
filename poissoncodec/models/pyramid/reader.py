"""From a piece's lanes to the next levels of the pyramid."""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel, records, step
from poissoncodec.base.scalars import bool_, float64, int64, uint32
from poissoncodec.entropy.groups import FIRST_GROUP
from poissoncodec.entropy.lane_reader import read, unseal
from poissoncodec.entropy.lanes import begin
from poissoncodec.entropy.laws import each, from_symbols, place
from poissoncodec.entropy.tables import look_up
from poissoncodec.models.pyramid.echoes import listen, silence
from poissoncodec.models.pyramid.grouping import form_groups, group_count, next_groups, spread_groups
from poissoncodec.models.pyramid.levels import COUNTS, Store
from poissoncodec.models.pyramid.nodes import find_anchors, load, settle
from poissoncodec.models.pyramid.nonzero import next_batch, next_others
from poissoncodec.models.pyramid.rule import FAR, describe, exchange_rule, flag_law, predict

PROGRESS = records(
    depth=int64,
    above=int64,  # the last level with flags, or -1
    flag_cells=int64,
    union=int64,  # the OR of the last level's sums
    traced=int64,
)

# What the books need to know of each symbol.
FLAG, RULED_SPLIT, PAYLOAD, GROUP = range(4)
TRACE = records(
    n=int64,
    k=int64,
    lean=float64,
    key=np.uint32,
    entry=np.uint32,
    symbol=np.uint8,
    width=np.uint8,
    kind=np.uint8,
)


class Reading(NamedTuple):
    progress: np.ndarray
    lanes: np.ndarray
    tables: np.ndarray
    words: np.ndarray
    flags: np.ndarray
    latest: np.ndarray
    memory: np.ndarray
    stretch: np.ndarray
    trace: np.ndarray  # empty, or with room for every symbol of the tile


@step
def _read_splits(reading: Reading, splits: Record, are_flags: bool) -> None:
    lanes, tables, progress = reading.lanes[0], reading.tables[0], reading.progress[0]
    place(splits)
    look_up(tables, splits)
    read(lanes, reading.words, tables, splits)
    lanes.broken |= not from_symbols(splits)
    if len(reading.trace):
        for i in each(splits):
            note = reading.trace[progress.traced + i]
            note.n, note.k, note.lean, note.key = splits.n[i], splits.k[i], splits.lean[i], splits.key[i]
            note.symbol, note.entry = splits.symbol[i], splits.entry[i] + splits.symbol[i]
            note.width = splits.width[i] if splits.large else 0
            note.kind = FLAG if are_flags else RULED_SPLIT if splits.tail and not splits.plain[i] else PAYLOAD
        progress.traced += splits.count


@glue
def _inherit(reading: Reading, levels: np.ndarray, level: Record, nodes: Record, splits: Record) -> None:
    """Mark as plain just the splits that lie in a homogeneous block."""
    above = reading.progress[0].above
    if above >= 0:
        find_anchors(level, levels[above], nodes)
        for i in each(nodes):
            splits.plain[i] = reading.flags[nodes.anchor[i]]
    else:
        for i in each(nodes):
            splits.plain[i] = False


@glue
def _read_flags(store: Store, levels: np.ndarray, reading: Reading, nodes: Record, splits: Record) -> None:
    progress = reading.progress[0]
    level = levels[progress.depth]
    level.flag_start, at = progress.flag_cells, int64(0)
    flags = reading.flags[level.flag_start :]
    while at < level.nodes and not reading.lanes[0].broken:
        at = next_batch(store, level, at, level.nodes, nodes)
        _inherit(reading, levels, level, nodes, splits)
        splits.count = nodes.count
        for i in each(nodes):
            splits.n[i] = 1 - int64(splits.plain[i])
        flag_law(level, splits)
        _read_splits(reading, splits, bool_(True))
        for i in each(nodes):
            flags[nodes.index[i]] = splits.k[i] == splits.n[i]
    progress.above, progress.flag_cells = progress.depth, progress.flag_cells + level.nodes


@inline
def _clear(sums: np.ndarray, count: int) -> None:
    for i in range(count):
        sums[i] = 0


@glue
def _read_groups(store: Store, level: Record, reading: Reading, nodes: Record, splits: Record) -> None:
    progress, lanes, tables = reading.progress[0], reading.lanes[0], reading.tables[0]
    at, outcomes = int64(0), store.groups[1]
    _clear(outcomes, group_count(level) + 8)
    while at < group_count(level) and not lanes.broken:
        at = next_groups(store, level, tables, at, nodes, splits)
        read(lanes, reading.words, tables, splits)
        for i in each(splits):
            outcomes[nodes.index[i]] = tables.outcome[uint32(splits.key[i] - FIRST_GROUP), splits.symbol[i]]
        for i in range(splits.count if len(reading.trace) else 0):
            note = reading.trace[progress.traced]
            note.n, note.key, note.symbol, note.width, note.kind = (
                1,
                splits.key[i],
                outcomes[nodes.index[i]],
                0,
                GROUP,
            )
            note.entry, progress.traced = splits.entry[i] + splits.symbol[i], progress.traced + 1


@glue
def _read_level(store: Store, levels: np.ndarray, reading: Reading, nodes: Record, splits: Record) -> None:
    progress, lanes = reading.progress[0], reading.lanes[0]
    level, child = levels[progress.depth], levels[progress.depth + 1]
    child.wide[COUNTS] = progress.union >= 1 << 16
    end = level.nodes
    if level.grouping:
        end = form_groups(store, level, child, reading.stretch[0], nodes, bool_(False))
        _read_groups(store, level, reading, nodes, splits)
        spread_groups(store, level, child, reading.stretch[0])
    elif child.wide[COUNTS]:
        _clear(store.sums.wide[child.start[COUNTS] :], child.nodes)
    else:
        _clear(store.sums.narrow[child.start[COUNTS] :], child.nodes)
    at, span, progress.union = int64(0), silence(level, reading.memory), 0
    lanes.broken |= span == 0
    while at < end and not lanes.broken:
        at = next_others(store, level, at, end, span, nodes)
        if nodes.count == 0:
            continue
        load(store, level, child, nodes, splits)
        if level.tail:
            _inherit(reading, levels, level, nodes, splits)
            describe(store, level, nodes, splits, level.rungs[FAR] != 0)
            listen(level, reading.memory, nodes, splits, bool_(True), bool_(False))
            predict(level, nodes, splits)
        _read_splits(reading, splits, bool_(False))
        if level.tail:
            listen(level, reading.memory, nodes, splits, bool_(False), bool_(True))
        progress.union |= settle(store, level, child, nodes, splits)
    lanes.broken |= progress.union < 0
    progress.depth += 1


@kernel
def read_piece(
    store: Store,
    levels: np.ndarray,
    reading: Reading,
    batches: np.ndarray,
    batch_splits: np.ndarray,
    data: np.ndarray,
    count: int,
    stop: int,
) -> bool:
    """Read `count` lanes, whose sizes are set, down to depth `stop`. False if they make no sense."""
    lanes, progress = reading.lanes[0], reading.progress[0]
    begin(lanes, count, bool_(False))
    unseal(lanes, reading.words, data)
    while progress.depth < stop and not lanes.broken:
        exchange_rule(lanes, reading.words, levels[progress.depth], reading.latest)
        if lanes.broken:
            break
        if levels[progress.depth].flag_lean:
            _read_flags(store, levels, reading, batches[0], batch_splits[0])
        _read_level(store, levels, reading, batches[0], batch_splits[0])
    return not lanes.broken
