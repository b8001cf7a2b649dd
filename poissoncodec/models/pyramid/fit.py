"""Choose each level's rule by minimum description length, on a sample of its splits."""

import math

import numpy as np
from numpy import float32, float64, int64, uint32

from ...entropy.laws import BATCH, TAILS, place, rung, to_symbols
from ...entropy.tables import look_up
from ...jit import Record, inline, kernel, records, step
from . import factors
from .echoes import ECHOES, FADES, imbalance, lines, listen, silence
from .levels import PROFILE, SLOTS, Store, collect
from .nodes import load, observe
from .regression import SYSTEM, accumulate, pose, solve
from .rule import (
    FACTOR,
    FAR,
    FIRST_ECHO,
    LAST_RUNG,
    ONE,
    ROUGH,
    RUNG_ONE,
    ZERO,
    describe,
    predict,
    set_weight,
)
from .sample import draw

FIT = records(
    systems=(SYSTEM, 2),
    prices=(float64, SLOTS),  # what a slot must save on the sample, in nats; infinite if it is not on offer
    solution=(float64, SLOTS),
    sums=(float64, (2, PROFILE)),
)

WEIGHT_BITS = 8  # about what it takes to send a weight
FREEDOM = float32(8)  # The fit treats residuals as Student's t, so that outliers are left to the tail.
# At the default effort a tool must also pay for its time, in bits a split.
RULE_TOLL, PROFILE_TOLL, ECHO_TOLL = 0.003, 0.02, 0.03
ECHO_ABOVE = len(FADES)  # the one echo of the default effort: the split in the row above


@step
def price_symbols(tables: Record, splits: Record, bits: np.ndarray) -> None:
    """Find each split's entry in the tables, and its length."""
    place(splits)
    to_symbols(splits)
    look_up(tables, splits)
    for i in range(splits.count):
        splits.entry[i] += splits.symbol[i]
        bits[i] = tables.bits[splits.entry[i]]
    if splits.large:
        for i in range(splits.count):
            bits[i] += float32(splits.width[i])


def total(values: np.ndarray, count: int) -> float32:
    whole = ZERO
    for i in range(count):
        whole += values[i]
    return whole


total = step(total, fastmath={"reassoc"})


@step
def _length(level: Record, tables: Record, sample: np.ndarray, sample_splits: np.ndarray) -> float:
    """The sample's bits, with the laws that its splits hold."""
    bits = 0.0
    for batch in range(len(sample)):
        sample_splits[batch].tail = level.tail
        price_symbols(tables, sample_splits[batch], sample[batch].total[0])
        bits += total(sample[batch].total[0], sample[batch].count)
    return bits


@inline
def _reweigh(nodes: Record, splits: Record, leans: Record, dispersions: Record, robust: bool) -> None:
    """One step of iteratively reweighted least squares, for the lean and for the dispersion."""
    trust = ONE / FREEDOM if robust else ZERO
    for i in range(nodes.count):
        n, lean = float32(splits.n[i]), float32(splits.lean[i])
        per_n, precision = ONE / max(n, ONE), ONE / splits.dispersion[i]
        observed = imbalance(nodes, splits, i) * per_n
        residual = observed - float32(splits.lean[i] - nodes.even_lean[i])
        squared = residual * residual * n / max(ONE - lean * lean, float32(0.05))
        weight = (ONE + trust) / (ONE + trust * squared * precision)
        telling = ONE - per_n  # A single count says nothing of dispersion.
        leans.weight[i], leans.target[i] = weight * n * precision, observed
        dispersions.weight[i] = telling * precision * precision
        dispersions.target[i] = squared * weight * (ONE + float32(1.2) * trust * telling) - ONE


@step
def _estimate(fit: Record, level: Record, sample: np.ndarray, sample_splits: np.ndarray, rounds: int) -> int:
    """Fit the weights, starting from the level's. Returns how many are not zero."""
    leans, dispersions, admitted = fit.systems[0], fit.systems[1], 1
    for turn in range(rounds + 1):
        pose(leans, fit.prices, int64(0))
        pose(dispersions, fit.prices, int64(1))
        for batch in range(len(sample)):
            predict(level, sample[batch], sample_splits[batch])
            if admitted and turn < rounds:
                _reweigh(sample[batch], sample_splits[batch], leans, dispersions, turn > 0)
                accumulate(leans, sample[batch])
                accumulate(dispersions, sample[batch])
        if turn == rounds or not admitted:
            break
        admitted = solve(leans, fit.prices, int64(0), fit.solution)
        # Squares weighed by a fitted dispersion understate what it saves over having none.
        admitted += solve(dispersions, fit.prices, int64(turn > 0), fit.solution)
        for slot in range(SLOTS):
            weight = fit.solution[slot] if fit.prices[slot] < np.inf else 0.0
            size = min(max(rung(float32(abs(weight))) + RUNG_ONE, 0), LAST_RUNG)
            set_weight(level, slot, size if weight > 0 else -size)
    return admitted


@inline
def _draw_with_echoes(
    store: Store,
    level: Record,
    child: Record,
    memory: np.ndarray,
    sample: np.ndarray,
    sample_splits: np.ndarray,
    skip: int,
) -> int:
    """Go through the whole level, as echoes need, and keep one batch in `skip`. Returns how many."""
    for echo in range(ECHOES):
        level.rungs[FIRST_ECHO + 2 * echo] = 0 < lines(level, echo) < level.nodes
    silence(level, memory)
    at, seen, kept = int64(0), 0, 0
    while at < level.nodes and kept < len(sample):
        nodes, splits = sample[kept], sample_splits[kept]
        nodes.count = 0
        at = collect(store, level, at, level.nodes, nodes)
        load(store, level, child, nodes, splits)
        observe(store, child, nodes, splits)
        listen(level, memory, nodes, splits, at >= 0)
        kept, seen = kept + (seen % skip == 0), seen + 1
    return kept


@inline
def _probe_above(
    store: Store, level: Record, child: Record, nodes: Record, spare: Record, above: Record
) -> None:
    """ECHO_ABOVE's feature without the pass over the level. It is exact where the node above holds a count."""
    stride = uint32(lines(level, ECHO_ABOVE))
    spare.count = nodes.count
    for i in range(nodes.count):
        spare.index[i] = nodes.index[i] - stride if nodes.index[i] >= stride else nodes.index[i]
    load(store, level, child, spare, above)
    observe(store, child, spare, above)
    for i in range(nodes.count):
        lean = imbalance(spare, above, i) / (float32(above.n[i] + nodes.whole[i]) + ONE)
        nodes.feature[FIRST_ECHO + 2 * ECHO_ABOVE, i] = lean if nodes.index[i] >= stride else ZERO


@kernel
def fit_rules(
    store: Store,
    levels: np.ndarray,
    fits: np.ndarray,
    all_tables: np.ndarray,
    memory: np.ndarray,
    batches: np.ndarray,
    batch_splits: np.ndarray,
    whole: int,
    best: bool,
) -> int:
    """Set every level's rule, and return the depth below which all are plain. The last batch is spare."""
    fit, tables, spare, spare_splits, modelled = fits[0], all_tables[0], batches[-1], batch_splits[-1], 0
    for depth in range(len(levels) - 1):
        level, child = levels[depth], levels[depth + 1]
        level.tail = 1
        for slot in range(SLOTS):
            level.rungs[slot] = 0
        kept, share = draw(store, level, batches[:-1], int64(1024), 1 / 16)
        count = 0
        for batch in range(kept):
            count += batches[batch].count
        splits_in_all = count / share
        if best:
            skip = 1 + int64(1.2 * splits_in_all / (BATCH * (len(batches) - 1)))
            kept = _draw_with_echoes(store, level, child, memory, batches[:-1], batch_splits, skip)
            count = 0
            for batch in range(kept):
                count += batches[batch].count
            share = 1 / skip
        sample, sample_splits = batches[:kept], batch_splits[:kept]

        # A weight that is fitted to a sample looks better there than it is.
        price = WEIGHT_BITS * math.log(2) * share + 1.2 * (1 - share)
        for slot in range(SLOTS):
            offered = level.rungs[slot & ~1] != 0 if slot >= FIRST_ECHO else slot != FACTOR
            fit.prices[slot] = price if offered and (best or slot != FAR) else np.inf
        probe = not best and 2 * splits_in_all > level.nodes >= 1 << 14 and lines(level, ECHO_ABOVE) >= 32
        if probe:
            fit.prices[FIRST_ECHO + 2 * ECHO_ABOVE] = price + ECHO_TOLL * math.log(2) * count
        for slot in range(SLOTS):
            level.rungs[slot] = 0
        for batch in range(kept):
            load(store, level, child, sample[batch], sample_splits[batch])
            observe(store, child, sample[batch], sample_splits[batch])
            describe(store, level, sample[batch], sample_splits[batch], best)
            if probe:
                _probe_above(store, level, child, sample[batch], spare, spare_splits)
        plain_bits = _length(level, tables, sample, sample_splits)
        for batch in range(kept):
            for i in range(sample[batch].count):
                sample_splits[batch].plain[i] = False

        set_weight(level, ROUGH, RUNG_ONE - 8)
        admitted, extra_bits = _estimate(fit, level, sample, sample_splits, 3 + 2 * best), 0.0
        toll = 0.0 if best else PROFILE_TOLL
        if (
            level.length <= PROFILE
            and splits_in_all > 8 * level.length
            and (
                best
                or (
                    splits_in_all > 4096
                    and factors.correlation(level, sample, sample_splits, fit.sums) > toll
                )
            )
        ):
            typical = whole / splits_in_all
            profile_bits = factors.measure(store, level, child, spare, spare_splits, fit.sums, typical)
            fit.prices[FACTOR] = price + profile_bits * math.log(2) * share
            for batch in range(kept):
                for i in range(sample[batch].count):
                    sample[batch].feature[FACTOR, i] = level.profile[sample[batch].position[i]]
            admitted = _estimate(fit, level, sample, sample_splits, 3 + 2 * best)
            extra_bits = profile_bits * share if level.rungs[FACTOR] else 0.0

        least, chosen = np.inf, 0
        for tail in range(1, TAILS if admitted else 1):
            level.tail = tail
            bits = _length(level, tables, sample, sample_splits)
            if bits >= least:
                break
            least, chosen = bits, tail
        extra_bits += admitted * price / math.log(2) + 4 * share
        extra_bits += 0.0 if best or splits_in_all < 1024 else RULE_TOLL * count
        level.tail = chosen if least + extra_bits < plain_bits else 0
        level.bits = (least if level.tail else plain_bits) / share
        modelled = depth + 1 if level.tail else modelled
    return modelled
