"""Choose each level's rule by minimum description length, on a sample of its splits."""

import math

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, kernel
from poissoncodec.base.scalars import bool_, float32, int64, uint32
from poissoncodec.entropy.laws import BATCH, TAILS, each
from poissoncodec.models.pyramid import factors
from poissoncodec.models.pyramid.echoes import ECHOES, FADES, imbalance, lines, listen, silence
from poissoncodec.models.pyramid.levels import PROFILE, SLOTS, Store
from poissoncodec.models.pyramid.nodes import load, observe
from poissoncodec.models.pyramid.nonzero import next_batch
from poissoncodec.models.pyramid.paths import allow_for_outliers, choose_path
from poissoncodec.models.pyramid.pricing import find_codes, price
from poissoncodec.models.pyramid.rule import (
    FACTOR,
    FAR,
    FIRST_ECHO,
    ONE,
    ROUGH,
    RUNG_ONE,
    ZERO,
    describe,
    set_weight,
)
from poissoncodec.models.pyramid.sample import draw, size
from poissoncodec.models.pyramid.weights import estimate

NAT = 1 / math.log(2)  # in bits
WEIGHT_BITS = 8  # about what it takes to send a weight
OPTIMISM = 1.7  # A weight that is fitted to a sample looks this many bits better there than it is.
# At the default effort a tool must also pay for its time: bits a processor cycle, and bits a split.
# Dense counts, of several bits a split, leave every codec close to their entropy, so they spend less.
SPARSE_CYCLE_BITS, DENSE_CYCLE_BITS = 0.002, 0.0007
PROFILE_TOLL, ECHO_TOLL = 0.04, 0.03
# A level with fewer splits than this takes no time worth a toll, and shows no profile or echo by default.
FEW_SPLITS = 4096
ECHO_ABOVE = len(FADES)  # the one echo of the default effort: the split in the row above
ABOVE = FIRST_ECHO + 2 * ECHO_ABOVE


@glue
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
        at = next_batch(store, level, at, level.nodes, nodes)
        load(store, level, child, nodes, splits)
        observe(store, child, nodes, splits)
        listen(level, memory, nodes, splits, bool_(True), bool_(True))
        kept, seen = kept + (seen % skip == 0), seen + 1
    return kept


@glue
def _probe_above(
    store: Store, level: Record, child: Record, nodes: Record, spare: Record, above: Record
) -> None:
    """ECHO_ABOVE's feature without the pass over the level. Exact where the node above holds a count."""
    stride = uint32(lines(level, ECHO_ABOVE))
    spare.count = nodes.count
    for i in each(nodes):
        spare.index[i] = nodes.index[i] - stride if nodes.index[i] >= stride else nodes.index[i]
    load(store, level, child, spare, above)
    observe(store, child, spare, above)
    for i in each(nodes):
        lean = imbalance(spare, above, i) / (float32(above.n[i] + nodes.whole[i]) + ONE)
        nodes.feature[ABOVE, i] = lean if nodes.index[i] >= stride else ZERO


@inline
def _offer(level: Record, prices: np.ndarray, weight_bits: float, best: bool) -> None:
    """Price the slots whose features the sample has, and start the fit from a rough guess."""
    for slot in range(SLOTS - 1, -1, -1):
        offered = level.rungs[slot & ~1] != 0 if slot >= FIRST_ECHO else slot != FACTOR
        prices[slot] = weight_bits / NAT if offered and best | (slot != FAR) else np.inf
        level.rungs[slot] = 0
    set_weight(level, int64(ROUGH), int64(RUNG_ONE - 8))


@glue
def _choose_tail(level: Record, tables: Record, sample: np.ndarray, sample_splits: np.ndarray) -> None:
    """Try heavier tails while they are shorter, and leave each split's cost under the last such."""
    least = np.inf
    for tail in range(1, TAILS):
        bits = 0.0
        for batch in range(len(sample)):
            sample_splits[batch].tail = tail
            find_codes(tables, sample_splits[batch], sample[batch].other[:])
            bits += price(tables, sample_splits[batch], sample[batch].cost[2])
        if bits >= least:
            break
        least, level.tail = bits, tail
        for nodes in sample:
            for i in each(nodes):
                nodes.cost[1, i] = nodes.cost[2, i]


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
        kept, share = draw(store, level, batches[:-1], int64(512), 1 / 24)
        in_all = size(batches[:kept]) / share
        if best:
            skip = 1 + int64(1.2 * in_all / (BATCH * (len(batches) - 1)))
            kept = _draw_with_echoes(store, level, child, memory, batches[:-1], batch_splits, skip)
            share = 1 / skip
        sample, sample_splits = batches[:kept], batch_splits[:kept]
        tolled = 0 if best or in_all < FEW_SPLITS else size(sample)

        weight_bits = WEIGHT_BITS * share + OPTIMISM * (1 - share)
        _offer(level, fit.prices, weight_bits, best)
        probe = tolled > 0 and 2 * in_all > level.nodes and lines(level, ECHO_ABOVE) >= 32
        if probe:
            fit.prices[ABOVE] = (weight_bits + ECHO_TOLL * tolled) / NAT
        plain_bits = 0.0
        for batch in range(kept):
            nodes, splits = sample[batch], sample_splits[batch]
            load(store, level, child, nodes, splits)
            observe(store, child, nodes, splits)
            describe(store, level, nodes, splits, best)
            if probe:
                _probe_above(store, level, child, nodes, spare, spare_splits)
            find_codes(tables, splits, nodes.other[:])
            plain_bits += price(tables, splits, nodes.cost[0])
            for i in each(nodes):
                splits.plain[i] = False

        profile_bits, admitted = 0.0, 0
        for with_profile in range(2):
            admitted = estimate(fit, level, sample, sample_splits, 3 + 2 * best)
            if with_profile or level.length > min(PROFILE, in_all / 8) or not (best or tolled):
                break
            if not best and factors.correlation(level, sample, sample_splits, fit.sums) < PROFILE_TOLL:
                break
            typical = whole / in_all
            profile_bits = share * factors.measure(
                store, level, child, spare, spare_splits, fit.sums, typical
            )
            fit.prices[FACTOR] = (weight_bits + profile_bits) / NAT
            for nodes in sample:
                for i in each(nodes):
                    nodes.feature[FACTOR, i] = level.profile[nodes.position[i]]

        if admitted:
            _choose_tail(level, tables, sample, sample_splits)
        rule_bits = (admitted + 0.5) * weight_bits + (profile_bits if level.rungs[FACTOR] else 0.0)
        toll = max(SPARSE_CYCLE_BITS * min(size(sample) / (plain_bits + 1), 1.0), DENSE_CYCLE_BITS)
        toll *= 0.001 if best else 1.0 if tolled else 0.25
        choose_path(
            level, sample, sample_splits, fit.tally[:], rule_bits if admitted else np.inf, share, toll
        )
        allow_for_outliers(level, sample, share)
        modelled = depth + 1 if level.tail else modelled
    return modelled
