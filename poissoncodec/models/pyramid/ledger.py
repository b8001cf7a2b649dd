"""The encoder's pass over every split, which notes its symbol under the rule and under the binomial."""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint32

from ...entropy.tables import PRECISION
from ...jit import Record, inline, kernel
from .echoes import listen, silence
from .levels import Store, collect
from .nodes import find_anchors, load, observe
from .pricing import price
from .rule import FAR, describe, predict

PLAIN, RULED = 0, 1
ENTRY_MASK = (1 << PRECISION) - 1


class Ledger(NamedTuple):
    """A column for each split, level after level; and a cell for each block that may have a flag."""

    codes: np.ndarray  # [PLAIN or RULED]: the entry in the tables, with the number of raw bits above it
    extras: np.ndarray  # [PLAIN or RULED]: the raw bits
    anchors: np.ndarray  # the flag that the split lies under
    parents: np.ndarray  # at a level with flags: the flag above
    gains: np.ndarray  # [0]: the bits that the rules save between a flag and those below it
    flags: np.ndarray  # whether the block is homogeneous; cell 0 stands for "no flag"


@inline
def _note(codes: np.ndarray, extras: np.ndarray, splits: Record) -> None:
    if splits.large:
        for i in range(splits.count):
            codes[i] = splits.entry[i] | uint32(splits.width[i] << PRECISION)
            extras[i] = splits.extra[i]
    else:
        for i in range(splits.count):
            codes[i] = splits.entry[i]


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
        level.first, level.large, level.flag_start, level.bits = column, False, 0, 0.0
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
            count, plain_bits, ruled_bits = nodes.count, nodes.near[0], nodes.near[1]
            load(store, level, child, nodes, splits)
            observe(store, child, nodes, splits)
            if level.tail:
                describe(store, level, nodes, splits, level.rungs[FAR] != 0)
                listen(level, memory, nodes, splits, np.bool_(True))
            bits = price(tables, splits, plain_bits)
            _note(ledger.codes[PLAIN, column:], ledger.extras[PLAIN, column:], splits)
            level.large |= splits.large
            if level.tail:
                for i in range(count):
                    splits.plain[i] = False
                predict(level, nodes, splits)
                bits = price(tables, splits, ruled_bits)
                _note(ledger.codes[RULED, column:], ledger.extras[RULED, column:], splits)
            level.bits += bits

            if level.flag_start:
                if parent >= 0:
                    find_anchors(level, levels[parent], nodes)
                parents = ledger.parents[column:]
                for i in range(count):
                    parents[i] = nodes.anchor[i] if parent >= 0 else 0
            if above >= 0 and (level.tail or level.flag_start):
                find_anchors(level, levels[above], nodes)
                anchors, gains = ledger.anchors[column:], ledger.gains[0]
                for i in range(count):
                    anchors[i] = nodes.anchor[i]
                for i in range(count if level.tail else 0):
                    gains[nodes.anchor[i]] += plain_bits[i] - ruled_bits[i]
            column += count
        level.listed = column - level.first
