"""Decide whether a level keeps its rule, and which of its splits share symbols, by bits and by time."""

import numpy as np

from poissoncodec.base.jit import Record, glue, step
from poissoncodec.base.scalars import int32, int64
from poissoncodec.entropy.groups import field_bits, group_size
from poissoncodec.entropy.laws import SMALL, each
from poissoncodec.entropy.tables import BIT
from poissoncodec.models.pyramid.levels import SLOTS
from poissoncodec.models.pyramid.rule import PEAK, RUNG_ONE, set_weight

# Roughly the cycles that encoder and decoder together spend on each of these.
PLAIN_SPLIT, RULED_SPLIT, LARGE_SPLIT, GROUP, RUN, PASS = 46, 90, 30, 28, 100, 1.1
GROUPING_BITS = 2
FEW_OUTLIERS = 8
WORTHY_GAIN = 0.02  # bits a split, for which a fitted rule is kept although it may not suit the outliers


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


@glue
def allow_for_outliers(level: Record, sample: np.ndarray, share: float) -> None:
    """Give a rule of its own to a few counts far above the rest, too few for the sample to fit one.

    They are likely to be hot pixels, so a lone peak's split goes mostly to one side. Groups take the rest.
    """
    usual = ordinary = outliers = gain = 0
    for nodes in sample:
        for i in each(nodes):
            small = int64(nodes.whole[i] < 128)
            usual, ordinary, outliers = usual | nodes.whole[i] * small, ordinary + small, outliers + 1 - small
            gain += int64(int32(nodes.cost[0, i] - nodes.cost[1, i])) * small
    if level.union < max(256, 16 * usual) or outliers > FEW_OUTLIERS:
        return
    if level.tail and gain > WORTHY_GAIN * BIT * ordinary:
        return
    if level.grouping or 100 * ordinary > level.nodes * share:  # Sparser counts are single, and feel no rule.
        level.grouping = max(level.grouping, 3 if usual < 16 else 4)
    level.tail = 2
    for slot in range(SLOTS):
        level.rungs[slot] = 0
    set_weight(level, int64(PEAK), int64(RUNG_ONE - 4))
