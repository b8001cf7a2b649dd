"""Decide whether a level keeps its rule, and which of its splits share symbols, by bits and by time."""

import numpy as np

from ...entropy.groups import field_bits, group_size
from ...entropy.laws import SMALL, each
from ...entropy.tables import BIT
from ...jit import Record, step
from ...scalars import int32, int64

# Roughly the cycles that encoder and decoder together spend on each of these.
PLAIN_SPLIT, RULED_SPLIT, LARGE_SPLIT, GROUP, RUN, PASS = 46, 90, 30, 28, 100, 1.1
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
    for grouping in range(tally.shape[1]):
        most, others, large, gain = (1 << field_bits(grouping)) - 1 if grouping else 0, 0, 0, 0
        for batch in range(len(sample)):
            nodes, splits = sample[batch], sample_splits[batch]
            for i in each(nodes):
                other = (nodes.whole[i] > most) | (nodes.even_lean[i] != 0)
                others += int64(other)
                large += int64(other & (splits.n[i] >= SMALL))
                gain += int64(int32(nodes.cost[0, i] - nodes.cost[1, i])) * other
        tally[0, grouping], tally[1, grouping], tally[2, grouping] = others, gain / BIT, large
    seen = level.nodes * share
    runs = seen / (level.inner if level.inner > 1 else level.length if level.last_lean else level.nodes)
    least, tail = np.inf, level.tail
    for grouping in range(tally.shape[1]):
        others, bits = tally[0, grouping], toll * LARGE_SPLIT * tally[2, grouping]
        if grouping:
            size = group_size(grouping)
            groups = seen / size * (1 - (1 - min((tally[0, 0] - others) / seen, 1.0)) ** size)
            bits += GROUPING_BITS * share + toll * (
                GROUP * groups + RUN * runs + PASS * seen * (1 + level.exposed)
            )
        plain = bits + toll * PLAIN_SPLIT * others
        ruled = bits + toll * RULED_SPLIT * others + rule_bits - tally[1, grouping]
        if min(plain, ruled) < least:
            least, level.grouping, level.tail = min(plain, ruled), grouping, tail if ruled < plain else 0
