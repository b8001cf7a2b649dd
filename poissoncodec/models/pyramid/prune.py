"""MDL pruning: a block is homogeneous when a flag and a multinomial payload are shorter than its rules."""

import math

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel, step
from poissoncodec.entropy.tables import BIT
from poissoncodec.models.pyramid.ledger import Ledger


@glue
def _blocks(ledger: Ledger, level: Record) -> tuple[np.ndarray, np.ndarray]:
    """The flag of each of a level's non-zero nodes, and the flag above it."""
    return ledger.blocks[0, level.first_flag :], ledger.blocks[1, level.first_flag :]


@inline
def _price_flags(level: Record, raised: int, sent: int) -> float:
    """Choose the law of a level's flags, and return their length."""
    if raised == 0:
        level.flag_lean = 0
        return 0.0
    rare = min(raised, sent - raised)
    steps = min(int(16.5 - 16 * math.sqrt(2 * rare / sent)), 15)
    level.flag_lean = 16 + steps if rare < raised else 16 - steps
    chance = (1 - steps / 16) ** 2 / 2
    return 5 - rare * math.log2(chance) - (sent - rare) * math.log2(1 - chance)


@step
def _prune_from(levels: np.ndarray, ledger: Ledger, floor: int) -> float:
    """Decide the flags from `floor` up. Returns the bits that they cost, less those that they save."""
    own, below, flags = ledger.gains[0], ledger.gains[1], ledger.flags
    for depth in range(floor, -1, -2):
        cells, parents = _blocks(ledger, levels[depth])
        for i in range(levels[depth].flags_listed):
            gain = own[cells[i]] + below[cells[i]]
            below[cells[i]] = 0
            flags[cells[i]] = gain <= 0
            below[parents[i]] += max(gain, 0) - BIT  # A flag takes about a bit.
    cost = 0.0
    for depth in range(floor % 2, floor + 1, 2):
        cells, parents = _blocks(ledger, levels[depth])
        raised = inherited = lost = 0
        for i in range(levels[depth].flags_listed):
            flags[cells[i]] |= flags[parents[i]]
            raised += flags[cells[i]]
            inherited += flags[parents[i]]
            lost += own[cells[i]] * int(flags[cells[i]])
        cost += lost / BIT + _price_flags(
            levels[depth], raised - inherited, levels[depth].flags_listed - inherited
        )
    return cost


@kernel
def prune(levels: np.ndarray, ledger: Ledger, floor: int, tolerance: float) -> None:
    """Keep the finest flags that do not lengthen the tile by more than the share `tolerance`."""
    bits = 0.0
    for depth in range(len(levels) - 1):
        bits += levels[depth].bits
    depth = floor
    while depth >= 0 and _prune_from(levels, ledger, depth) > tolerance * bits:
        levels[depth].flag_lean = 0
        cells, parents = _blocks(ledger, levels[depth])
        for i in range(levels[depth].flags_listed):
            ledger.gains[0, parents[i]] += ledger.gains[0, cells[i]]
            ledger.flags[cells[i]] = False
        depth -= 2
    # The levels that lost their flags inherit from those that kept them.
    for lower in range(depth + 2, floor + 1, 2):
        cells, parents = _blocks(ledger, levels[lower])
        for i in range(levels[lower].flags_listed):
            ledger.flags[cells[i]] = ledger.flags[parents[i]]
