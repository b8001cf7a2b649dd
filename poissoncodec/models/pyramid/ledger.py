"""The encoder's pass over every split, which notes its symbol under the rule and under the binomial."""

from typing import NamedTuple

import numpy as np
from numpy import int64

from ...entropy.laws import each
from ...jit import Record, glue, kernel
from .echoes import listen, silence
from .levels import Store
from .nodes import find_anchors, load, observe
from .nonzero import collect
from .pricing import find_codes, price
from .rule import FAR, describe, predict

PLAIN, RULED = 0, 1


class Ledger(NamedTuple):
    """A column for each split, level after level; and a cell for each block that may have a flag."""

    codes: np.ndarray  # [PLAIN or RULED]: the entry in the tables, with the number of raw bits above it
    extras: np.ndarray  # [PLAIN or RULED]: the raw bits
    anchors: np.ndarray  # the flag that the split lies under
    parents: np.ndarray  # at a level with flags: the flag above
    gains: np.ndarray  # [0]: the cost that the rules save between a flag and those below it
    flags: np.ndarray  # whether the block is homogeneous; cell 0 stands for "no flag"


@glue
def _note(tables: Record, splits: Record, ledger: Ledger, row: int, column: int) -> None:
    find_codes(tables, splits, ledger.codes[row, column:])
    if splits.large:
        extras = ledger.extras[row, column:]
        for i in each(splits):
            extras[i] = splits.extra[i]


@kernel
def fill(
    store: Store,
    levels: np.ndarray,
    all_tables: np.ndarray,
    memory: np.ndarray,
    batches: np.ndarray,
    batch_splits: np.ndarray,
    ledger: Ledger,
    floor: int,
) -> None:
    """Note every split. Flags may stand at depth `floor` and at every second level above it."""
    tables, nodes, splits = all_tables[0], batches[0], batch_splits[0]
    column, cells, above = 0, 1, -1
    ledger.flags[0] = False
    for depth in range(len(levels) - 1):
        level, child, parent = levels[depth], levels[depth + 1], above
        level.first, level.flag_start, level.bits = column, 0, 0.0
        if depth <= floor and (floor - depth) % 2 == 0:
            level.flag_start, above = cells, depth
            for cell in range(cells, cells + level.nodes):
                ledger.gains[0, cell] = ledger.gains[1, cell] = 0
            cells += level.nodes
        silence(level, memory)
        at = int64(0)
        while at < level.nodes:
            nodes.count = 0
            at = collect(store, level, at, level.nodes, nodes)
            load(store, level, child, nodes, splits)
            observe(store, child, nodes, splits)
            bits = 0.0
            for row in range(1 + (level.tail != 0)):
                if row == RULED:
                    describe(store, level, nodes, splits, level.rungs[FAR] != 0)
                    listen(level, memory, nodes, splits, np.bool_(True))
                    for i in each(nodes):
                        splits.plain[i] = False
                    predict(level, nodes, splits)
                if row == RULED or above >= 0 or not level.tail:
                    _note(tables, splits, ledger, row, column)
                    bits = price(tables, splits, nodes.cost[row])
            level.bits += bits

            if level.flag_start:
                if parent >= 0:
                    find_anchors(level, levels[parent], nodes)
                parents = ledger.parents[column:]
                for i in each(nodes):
                    parents[i] = nodes.anchor[i] if parent >= 0 else 0
            if above >= 0 and (level.tail or level.flag_start):
                find_anchors(level, levels[above], nodes)
                anchors, gains = ledger.anchors[column:], ledger.gains[0]
                for i in each(nodes):
                    anchors[i] = nodes.anchor[i]
                for i in range(nodes.count if level.tail else 0):
                    gains[nodes.anchor[i]] += nodes.cost[PLAIN, i] - nodes.cost[RULED, i]
            column += nodes.count
        level.listed = column - level.first
