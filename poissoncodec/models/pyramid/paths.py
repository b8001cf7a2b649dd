"""Decide whether a level keeps its rule, and which of its splits share symbols, by bits and by time."""

import numpy as np
from numpy import int32, int64

from ...entropy.groups import GROUPINGS, field_bits
from ...entropy.laws import each
from ...entropy.tables import BIT
from ...jit import Record, step

# Roughly the cycles that encoder and decoder together spend on each of these.
PLAIN_SPLIT, RULED_SPLIT, GROUP, GROUPED_NODE = 48, 90, 36, 14
GROUPING_BITS = 2


@step
def choose_path(
    level: Record,
    sample: np.ndarray,
    sample_splits: np.ndarray,
    tally: np.ndarray,
    rule_bits: float,
    share: float,
    toll: float,
) -> None:
    """The sample, `share` of the level, holds its costs with and without the rule. A cycle is `toll` bits."""
    for grouping in range(GROUPINGS + 1):
        most, others, gain = (1 << field_bits(grouping)) - 1 if grouping else -1, 0, 0
        for batch in range(len(sample)):
            nodes, splits = sample[batch], sample_splits[batch]
            for i in each(nodes):
                other = (splits.n[i] > most) | (splits.n[i] != 0) & (nodes.even_lean[i] != 0)
                others += int64(other)
                gain += int64(int32(nodes.cost[0, i] - nodes.cost[1, i])) * other
        tally[0, grouping], tally[1, grouping] = others, gain / BIT
    least, tail = np.inf, level.tail
    for grouping in range(GROUPINGS + 1):
        others, bits = tally[0, grouping], 0.0
        if grouping:
            bits = GROUPING_BITS * share + toll * tally[0, 0] * (GROUPED_NODE + GROUP / (16 >> grouping))
        plain = bits + toll * PLAIN_SPLIT * others
        ruled = bits + toll * RULED_SPLIT * others + rule_bits - tally[1, grouping]
        if min(plain, ruled) < least:
            least, level.grouping, level.tail = min(plain, ruled), grouping, tail if ruled < plain else 0
