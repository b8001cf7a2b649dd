"""The encoder's pass over every split, which notes its symbol under the rule and under the binomial."""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import Record, glue, kernel
from poissoncodec.base.scalars import bool_, int64, uint32
from poissoncodec.entropy.groups import FIRST_GROUP
from poissoncodec.entropy.laws import each
from poissoncodec.entropy.tables import BIT
from poissoncodec.models.pyramid.echoes import listen, silence
from poissoncodec.models.pyramid.grouping import form_groups, group_count, next_groups
from poissoncodec.models.pyramid.levels import Store
from poissoncodec.models.pyramid.nodes import find_anchors, load, observe
from poissoncodec.models.pyramid.nonzero import next_batch, next_others
from poissoncodec.models.pyramid.pricing import find_codes, price
from poissoncodec.models.pyramid.rule import FAR, describe, predict

PLAIN, RULED = 0, 1


class Ledger(NamedTuple):
    """A column for each split, level after level; and a cell for each block that may have a flag."""

    codes: np.ndarray  # [PLAIN or RULED]: the entry in the tables, with the number of raw bits above it
    extras: np.ndarray  # [PLAIN or RULED]: the raw bits
    anchors: np.ndarray  # the flag that the split lies under
    blocks: np.ndarray  # [0]: the flag of each non-zero node at a level with flags; [1]: the flag above it
    gains: np.ndarray  # [0]: the cost that the rules save between a flag and those below it
    flags: np.ndarray  # whether the block is homogeneous; cell 0 stands for "no flag"


@glue
def _note(tables: Record, splits: Record, ledger: Ledger, row: int, column: int) -> None:
    find_codes(tables, splits, ledger.codes[row, column:])
    if splits.large:
        extras = ledger.extras[row, column:]
        for i in each(splits):
            extras[i] = splits.extra[i]


@glue
def _list_blocks(store: Store, level: Record, above: Record, nodes: Record, ledger: Ledger) -> None:
    """List the nodes that may get a flag. `above` is the last level with flags, or else this one."""
    at, top = int64(0), above.flag_start == level.flag_start
    for cell in range(level.flag_start, level.flag_start + level.nodes):
        ledger.gains[0, cell] = ledger.gains[1, cell] = 0
    while at < level.nodes:
        at = next_batch(store, level, at, level.nodes, nodes)
        find_anchors(level, above, nodes)
        place = level.first_flag + level.flags_listed
        own, parents = ledger.blocks[0, place:], ledger.blocks[1, place:]
        for i in each(nodes):
            own[i], parents[i] = level.flag_start + nodes.index[i], 0 if top else nodes.anchor[i]
        level.flags_listed += nodes.count


@glue
def _note_groups(
    store: Store, level: Record, tables: Record, nodes: Record, splits: Record, ledger: Ledger
) -> None:
    at, outcomes = int64(0), store.groups[1]
    while at < group_count(level):
        at = next_groups(store, level, tables, at, nodes, splits)
        codes, cost = ledger.codes[PLAIN, level.first + level.groups :], 0
        for i in each(splits):
            rank = tables.rank[uint32(splits.key[i] - FIRST_GROUP), outcomes[nodes.index[i]]]
            codes[i] = entry = uint32(splits.entry[i] + rank)
            cost += int64(tables.cost[entry])
        level.groups, level.bits = level.groups + splits.count, level.bits + cost / BIT


@kernel
def fill(
    store: Store,
    levels: np.ndarray,
    all_tables: np.ndarray,
    memory: np.ndarray,
    batches: np.ndarray,
    batch_splits: np.ndarray,
    stretch: np.ndarray,
    ledger: Ledger,
    floor: int,
) -> None:
    """Note every split. Flags may stand at depth `floor` and at every second level above it."""
    tables, nodes, splits = all_tables[0], batches[0], batch_splits[0]
    column, blocks, cells, above = 0, 0, 1, -1
    ledger.flags[0] = False
    for depth in range(len(levels) - 1):
        level, child = levels[depth], levels[depth + 1]
        level.first, level.first_flag, level.bits = column, blocks, 0.0
        level.flag_start = level.flags_listed = level.groups = 0
        if depth <= floor and (floor - depth) % 2 == 0:
            level.flag_start = cells
            _list_blocks(store, level, levels[above if above >= 0 else depth], nodes, ledger)
            above, cells, blocks = depth, cells + level.nodes, blocks + level.flags_listed
        end = level.nodes
        if level.grouping:
            end = form_groups(store, level, child, stretch[0], nodes, bool_(True))
            _note_groups(store, level, tables, nodes, splits, ledger)
        at, column, prunable = int64(0), column + level.groups, level.tail != 0 and above >= 0
        silence(level, memory)
        while at < end:
            at = next_others(store, level, at, end, level.nodes, nodes)
            load(store, level, child, nodes, splits)
            observe(store, child, nodes, splits)
            bits = 0.0
            for row in range(int64(level.tail != 0 and not prunable), 1 + (level.tail != 0)):
                if row == RULED:
                    describe(store, level, nodes, splits, level.rungs[FAR] != 0)
                    listen(level, memory, nodes, splits, bool_(True), bool_(True))
                    for i in each(nodes):
                        splits.plain[i] = False
                    predict(level, nodes, splits)
                _note(tables, splits, ledger, row, column)
                bits = price(tables, splits, nodes.cost[row])
            if prunable:
                find_anchors(level, levels[above], nodes)
                anchors, gains = ledger.anchors[column:], ledger.gains[0]
                for i in each(nodes):
                    anchors[i] = nodes.anchor[i]
                    nodes.cost[PLAIN, i] -= nodes.cost[RULED, i]
                for i in each(nodes):
                    gains[nodes.anchor[i]] += nodes.cost[PLAIN, i]
            column, level.bits = column + nodes.count, level.bits + bits
        level.listed = column - level.first - level.groups
