"""A level's mode: whether it keeps its predictor, and which splits share symbols, by bits and by time."""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import int32, int64, uint32, uint64
from poissoncodec.entropy.laws.choice import choose_laws
from poissoncodec.entropy.laws.groups import field_bits, group_size
from poissoncodec.entropy.laws.keys import GROUPINGS
from poissoncodec.entropy.laws.splits import each
from poissoncodec.entropy.laws.symbols import to_symbols
from poissoncodec.entropy.laws.tables import BIT, find_tables
from poissoncodec.models.pyramid.nonzero import is_straight

# Roughly the cycles that encoder and decoder together spend on each of these.
PLAIN_SPLIT, MODELLED_SPLIT, GATHERING, GROUP, LISTING, RUN, PASS = 70, 105, 20, 36, 8, 100, 1.1
GROUPING_BITS = 2
FULL = 0.7  # With this share of non-zero nodes, it is quicker to code the others too than to gather.
# The rows of `cost`.
PLAIN, MODELLED, ON_TRIAL = range(3)


@step
def price(tables: Record, rows: Record, row: int) -> float:
    """Set each split's cost under the law that it holds, in 1 / BIT. Returns the bits that they stand for."""
    choose_laws(rows)
    to_symbols(rows)
    find_tables(tables, rows)
    kind, whole, binned = uint64(row), int32(0), int32(rows.binned != 0)
    for i in each(rows):
        rows.other[i] = tables.cost[uint32(rows.table[i] + rows.symbol[i])]
    for i in each(rows):
        rows.cost[kind, i] = cost = int32(rows.other[i] + int32(rows.width[i] * binned) * BIT)
        whole = int32(whole + cost)
    return whole / BIT * rows.weight


@inline
def in_group(rows: Record, i: int, grouping: int) -> bool:
    most = rows.n.dtype.type((1 << field_bits(grouping)) - 1 if grouping else 0)
    return (rows.whole[i] <= most) & (rows.even_bias[i] == 0)


@inline
def _tally(fit: Record, sample: np.ndarray) -> None:
    for grouping in range(GROUPINGS + 1):
        fit.others[grouping] = fit.gain[grouping] = 0
        for rows in sample:
            others = gain = int32(0)
            for i in each(rows):
                other = int32(not in_group(rows, i, grouping))
                others = int32(others + other)
                gain = int32(gain + int32(rows.cost[PLAIN, i] - rows.cost[MODELLED, i]) * other)
            fit.others[grouping] += others * rows.weight
            fit.gain[grouping] += gain / BIT * rows.weight


@inline
def choose_mode(
    fit: Record, level: Record, sample: np.ndarray, predictor_bits: float, cycle_bits: float
) -> tuple[float, int, bool, bool]:
    """The best mode's bits beyond plain splits', with time; its grouping; if it is full; if modelled."""
    _tally(fit, sample)
    row = level.inner if level.inner > 1 else level.length
    runs = level.nodes / row if level.inner > 1 or (level.last_bias and not level.listed) else 1.0
    best = np.inf, int64(0), False, False
    for grouping in range(GROUPINGS + 1):
        others, cycles, gathering = fit.others[grouping], 0.0, GATHERING
        if grouping:
            size, grouped = group_size(grouping), min((fit.others[0] - others) / level.nodes, 1.0)
            filled = (GROUP + LISTING) * (1 - (1 - grouped) ** size)
            full = filled > GROUP and not level.listed
            cycles = (GROUP if full else filled) * level.nodes / size + RUN * runs
            cycles += PASS * level.nodes * (1 + level.exposed)
        else:
            full = is_straight(level) and others > FULL * level.nodes
            others, gathering = (float(level.nodes), 0) if full else (others, GATHERING)
        bits = GROUPING_BITS * (grouping > 0) + cycle_bits * cycles
        plain = bits + cycle_bits * others * (PLAIN_SPLIT + gathering)
        modelled = bits + cycle_bits * others * (MODELLED_SPLIT + 2 * gathering)
        modelled += predictor_bits - fit.gain[grouping]
        if min(plain, modelled) < best[0]:
            best = min(plain, modelled), grouping, full, modelled < plain
    return best
