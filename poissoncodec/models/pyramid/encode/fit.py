"""Choose each level's predictor and mode by minimum description length, on a sample of its splits."""

import math

import numpy as np

from poissoncodec.base.geometry import VERSION
from poissoncodec.base.jit import Record, glue, inline, kernel
from poissoncodec.base.scalars import bool_, float32, int32, int64, uint32, uint64
from poissoncodec.entropy.laws.keys import GROUPINGS, TAILS
from poissoncodec.entropy.laws.splits import BATCH, each
from poissoncodec.entropy.laws.tables import BIT
from poissoncodec.models.pyramid.encode import profile
from poissoncodec.models.pyramid.encode.coefficients import estimate
from poissoncodec.models.pyramid.encode.modes import (
    FULL,
    MODELLED,
    ON_TRIAL,
    PLAIN,
    choose_mode,
    in_group,
    price,
)
from poissoncodec.models.pyramid.encode.sample import SHORTEST_RUN, draw_strata
from poissoncodec.models.pyramid.history import FORGETTING, clear_history, lines, replay_history
from poissoncodec.models.pyramid.levels import PROFILE, SLOTS, Store
from poissoncodec.models.pyramid.nonzero import NONZERO, is_straight, next_batch
from poissoncodec.models.pyramid.predictor import (
    CONSTANT,
    FACTOR,
    FAR,
    FIRST_HISTORY,
    GRADIENT,
    ONE,
    PEAK,
    ROUGH,
    SIZE,
    STEEP,
    ZERO,
    describe_profile,
    features,
    find_neighbours,
    set_coefficient,
    set_version,
)
from poissoncodec.models.pyramid.rows import imbalance, load, observe

NAT = 1 / math.log(2)  # in bits
COEFFICIENT_BITS = 8  # about what it takes to send one
OPTIMISM = 1.7  # A coefficient that is fitted to a sample looks this many bits better there than it is.
LEAST_SAMPLE, SAMPLE_SHARE, MOST_SAMPLE = 256, 1 / 128, 4 * BATCH
BRIGHT = 32  # From this mean count on, rare features are worth many bits, and the sample is twice as large.
# At the default effort a tool must also pay for its time: bits a processor cycle, and bits a split.
# Dense counts, of several bits a split, leave every codec close to their entropy, so they spend less.
SPARSE_CYCLE_BITS, DENSE_CYCLE_BITS = 0.0055, 0.002
PROFILE_BITS, ABOVE_BITS, FAR_BITS = 0.04, 0.03, 0.02
# A level with fewer splits than this takes little time, and shows no profile or history by default.
FEW_SPLITS = 4096
# The one history of the default effort: the split in the row above.
ABOVE = FIRST_HISTORY + 2 * len(FORGETTING)
# The least and the most rounds of a fit. Noise far from Poisson's, or with heavy tails, settles late.
FEW_ROUNDS, ROUNDS, BEST_ROUNDS = (2, 3), (2, 5), (5, 7)
CALM_BITS = 6  # A split on which the predictor saves this much keeps its block from being homogeneous.


@kernel
def draw_with_history(store: Store, levels: np.ndarray, depth: int, sample: np.ndarray) -> int:
    """Go through a whole level, as every history needs, and keep evenly spaced batches. Returns how many."""
    level = levels[depth]
    for slot in range(SLOTS):
        level.quantised[slot] = (
            slot >= FIRST_HISTORY and 0 < lines(level, (slot - FIRST_HISTORY) // 2) < level.nodes
        )
    clear_history(level, store.history)
    at, seen, kept, skip = int64(0), 0, 0, 1
    while at < level.nodes:
        if kept == len(sample):  # Every second batch makes room.
            for half in range(kept // 2):
                sample[half] = sample[2 * half]
            kept, skip = kept // 2, 2 * skip
        rows = sample[kept]
        at = next_batch(store, level, int64(NONZERO), at, rows)
        load(store, level, rows)
        observe(store.sums, level, rows)
        replay_history(level, store.history, rows)
        kept, seen = kept + (seen % skip == 0), seen + 1
    for rows in sample[:kept]:
        rows.weight = seen / kept
    return kept


@inline
def _describe(rows: Record) -> None:
    feature = rows.feature
    for i in each(rows):
        gradient, steep, feature[SIZE, i], feature[ROUGH, i], feature[PEAK, i] = features(rows, i)
        feature[GRADIENT, i], feature[STEEP, i], feature[CONSTANT, i] = gradient, steep, ONE


@inline
def _probe_above(store: Store, level: Record, rows: Record, above: Record) -> None:
    """ABOVE's feature without the pass over the level. Exact where the node above is in no group."""
    stride = uint32(lines(level, (ABOVE - FIRST_HISTORY) // 2))
    above.count, above.straight = rows.count, False
    for i in each(rows):
        above.index[i] = rows.index[i] - stride if rows.index[i] >= stride else rows.index[i]
    load(store, level, above)
    observe(store.sums, level, above)
    for i in each(rows):
        bias = imbalance(above, i) / (float32(above.n[i]) + float32(rows.whole[i]) + ONE)
        rows.feature[ABOVE, i] = bias if rows.index[i] >= stride else ZERO


@inline
def _offer(fit: Record, level: Record, splits: float, best: bool) -> None:
    """Offer the slots whose features the sample has, each for the bits that its time is worth."""
    for slot in range(SLOTS):
        at_hand = best and level.quantised[slot] != 0 if slot >= FIRST_HISTORY else slot != FACTOR
        fit.offers[slot], level.quantised[slot] = 0.0 if at_hand else np.inf, 0
    if not best:
        dense = splits >= FEW_SPLITS and 2 * splits > level.nodes
        has_rows = lines(level, (ABOVE - FIRST_HISTORY) // 2) >= 32
        fit.offers[FAR] = FAR_BITS * splits if dense else np.inf
        fit.offers[ABOVE] = ABOVE_BITS * splits if dense and has_rows else np.inf


@inline
def _leave_out_groups(fit: Record, sample: np.ndarray, grouping: int) -> float:
    """Make plain what a grouping takes, and price the slots. Returns the others' typical weight."""
    weights = squares = 0.0
    for rows in sample:
        others = int32(0)
        for i in each(rows):
            rows.plain[i] = grouped = int32(in_group(rows, i, grouping))
            others = int32(others + 1 - grouped)
        weights, squares = weights + others * rows.weight, squares + others * rows.weight * rows.weight
    unit = squares / weights if weights else 1.0
    for slot in range(SLOTS):
        fit.prices[slot] = ((COEFFICIENT_BITS + fit.offers[slot]) / unit + OPTIMISM * (1 - 1 / unit)) / NAT
    return unit


@inline
def _choose_tail(tables: Record, sample: np.ndarray) -> int:
    """Try heavier tails while they are shorter, and leave each split's cost under the last such."""
    least = np.inf
    for tail in range(1, TAILS):
        bits = 0.0
        for rows in sample:
            rows.tail = tail
            bits += price(tables, rows, int64(ON_TRIAL))
        if bits >= least:
            return tail - 1
        least = bits
        for rows in sample:
            for i in each(rows):
                rows.cost[MODELLED, i] = rows.cost[ON_TRIAL, i]
    return TAILS - 1


@inline
def _lost_where_calm(sample: np.ndarray, grouping: int) -> float:
    """About the bits that flags would save: what the predictor loses in the sample's calm stretches."""
    bits = 0.0
    for rows in sample:
        lost = 0
        for i in each(rows):
            excess = int32(rows.cost[MODELLED, i] - rows.cost[PLAIN, i])
            rows.cost[ON_TRIAL, i] = excess * int32(not in_group(rows, i, grouping))
        for first in range(0, rows.count - SHORTEST_RUN + 1, SHORTEST_RUN):
            whole = least = 0
            for i in range(uint64(first), uint64(first + SHORTEST_RUN)):
                whole, least = whole + rows.cost[ON_TRIAL, i], min(least, rows.cost[ON_TRIAL, i])
            lost += whole * (least > -CALM_BITS * BIT)
        bits += lost / BIT * rows.weight
    return bits


@inline
def _second_grouping(fit: Record, level: Record) -> int:
    """A grouping that leaves so few splits that they deserve a fit of their own, or 0."""
    for grouping in range(max(level.grouping, 1), GROUPINGS + 1):
        if fit.others[grouping] < (0.4 if level.tail and grouping == level.grouping else 0.1) * fit.others[0]:
            return grouping if fit.others[grouping] else 0
    return 0


@glue
def _fit(
    store: Store,
    level: Record,
    fit: Record,
    tables: Record,
    sample: np.ndarray,
    spare: Record,
    total: int,
    best: bool,
) -> None:
    splits = plain_bits = 0.0
    for rows in sample:
        splits += rows.count * rows.weight
    _offer(fit, level, splits, best)
    for rows in sample:
        load(store, level, rows)
        observe(store.sums, level, rows)
        find_neighbours(store.sums, level, rows, fit.offers[FAR] < np.inf)
        _describe(rows)
        if fit.offers[ABOVE] < np.inf and not best:
            _probe_above(store, level, rows, spare)
        plain_bits += price(tables, rows, int64(PLAIN))
    cycle_bits = max(SPARSE_CYCLE_BITS * min(splits / (plain_bits + 1), 1.0), DENSE_CYCLE_BITS)
    cycle_bits *= 0.001 if best else 1.0 if splits >= FEW_SPLITS else 0.5

    may_profile = level.length <= min(PROFILE, splits / 8) and (best or splits >= FEW_SPLITS)
    rounds = BEST_ROUNDS if best else ROUNDS if splits >= FEW_SPLITS else FEW_ROUNDS
    least, left_out, fresh = np.inf, int64(0), bool_(True)
    while True:
        admitted = estimate(fit, level, sample, _leave_out_groups(fit, sample, left_out), rounds, fresh)
        fresh = bool_(True)
        if may_profile:
            may_profile = False
            # If the split above has the same position, it stands in for a profile and so hides it.
            hidden = level.quantised[ABOVE] > 0 and level.axis != level.axes - 2
            if best or hidden or (admitted and profile.correlation(level, sample, fit.sums) >= PROFILE_BITS):
                level.full = is_straight(level) and splits > FULL * level.nodes
                fit.offers[FACTOR] = profile.measure(store, level, spare, fit.sums, total / splits)
                for rows in sample:
                    describe_profile(level, rows)
                fresh = admitted == 0
                continue
        tail = _choose_tail(tables, sample) if admitted else 0
        bits = (admitted + 1) * COEFFICIENT_BITS + (fit.offers[FACTOR] if level.quantised[FACTOR] else 0.0)
        score, grouping, full, modelled = choose_mode(
            fit, level, sample, bits if admitted else np.inf, cycle_bits
        )
        if score < least and (grouping >= left_out or not modelled):
            least, level.grouping, level.full, level.tail = score, grouping, full, tail if modelled else 0
            level.bits = plain_bits + (bits - fit.gain[grouping] if modelled else 0.0)
            level.spare_bits = _lost_where_calm(sample, grouping) if modelled else 0.0
            for slot in range(SLOTS):
                fit.earlier[slot] = level.quantised[slot]
        if left_out or (splits < FEW_SPLITS and level.union < 256 and not best):
            break
        left_out = _second_grouping(fit, level)
        if not left_out:
            break
    for slot in range(SLOTS):
        set_coefficient(level, slot, fit.earlier[slot] if level.tail else 0)


@kernel
def fit_levels(
    store: Store,
    levels: np.ndarray,
    tables: np.ndarray,
    fits: np.ndarray,
    batches: np.ndarray,
    first: int,
    stop: int,
    total: int,
    drawn: int,
) -> None:
    """Set the headers of some levels. At the best effort there is one, whose `drawn` batches have history."""
    for depth in range(first, stop):
        level, kept = levels[depth], drawn
        set_version(level, int64(VERSION))
        if not drawn:
            wanted = min(int64(SAMPLE_SHARE * min(level.nodes, total)), MOST_SAMPLE)
            wanted = max(2 * wanted if total // level.nodes >= BRIGHT else wanted, LEAST_SAMPLE)
            kept = draw_strata(store.sums, level, min(total / level.nodes, 1.0), wanted, batches[:-1])
        _fit(store, level, fits[0], tables[0], batches[:kept], batches[-1], total, drawn > 0)
