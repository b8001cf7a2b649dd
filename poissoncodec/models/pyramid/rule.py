"""A level's rule, which gives each split its law.

The lean and the dispersion are weighted sums of features. Even slots move the lean and odd slots
the dispersion. With a and b the neighbours of n along the axis, and s = a + b + 2n + 2:

    GRADIENT  (a - b) / s                      CONSTANT  1
    STEEP     GRADIENT * min(ROUGH, 8) / 8     SIZE      n - 1
    FACTOR    the profile at this position     ROUGH     ((a - n)^2 + (b - n)^2) / s
    FAR       GRADIENT, two nodes away         PEAK      max(2n - a - b, 0)^2 / s

The remaining slots are the echoes', a pair each.
"""

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, step
from poissoncodec.base.scalars import float32, float64, int32, int64, uint32
from poissoncodec.entropy.laws import TAILS, each, ladder
from poissoncodec.entropy.numbers import exchange, number, signed
from poissoncodec.models.pyramid.levels import COUNTS, LIVE, PROFILE, SLOTS, Store, gather

GRADIENT, CONSTANT, STEEP, SIZE, FACTOR, ROUGH, FAR, PEAK, FIRST_ECHO = range(9)
# `level.rungs` holds 0 for no weight, or else the weight's sign times (its rung + RUNG_ONE).
RUNG_ONE, LAST_RUNG = 200, 255
MOST_LEAN = 0.999
ONE, ZERO = float32(1), float32(0)


@glue
def _fetch_near(store: Store, level: Record, nodes: Record, splits: Record, side: int, away: int) -> None:
    """The neighbour `away` nodes along the axis, at this node's exposure; or else the node itself."""
    count, last, offset = nodes.count, int32(level.length - 1), away * level.inner
    for i in each(nodes):
        there = int32(int32(nodes.position[i]) + int32(away))
        nodes.other[i] = nodes.index[i] + (uint32(offset) if 0 <= there <= last else uint32(0))
    gather(store.sums, level, int64(COUNTS), nodes.other, count, nodes.fetched)
    if level.exposed:
        gather(store.sums, level, int64(LIVE), nodes.other, count, nodes.fetched_live)
        for i in each(nodes):
            near = float32(nodes.fetched[i]) * (float32(nodes.live[i]) / float32(nodes.fetched_live[i]))
            near = near if nodes.fetched_live[i] else float32(nodes.whole[i])
            full = float32(nodes.whole[i] + splits.n[i])
            nodes.near[side, i] = max(full - near, ZERO) if nodes.holes[i] else near
    else:
        share, per_share = level.last_share, ONE / level.last_share
        for i in each(nodes):
            here = int32(nodes.position[i])
            scale = share if (here == last) & (here + away >= 0) & (away < 0) else ONE
            nodes.near[side, i] = float32(nodes.fetched[i]) * (per_share if here + away == last else scale)


@step
def describe(store: Store, level: Record, nodes: Record, splits: Record, far: bool) -> None:
    """The features that come from the parent level."""
    for turn in range(3 if far else 1, -1, -1):  # two after, two before, one after, one before
        side = turn & 1
        _fetch_near(store, level, nodes, splits, side, (1 + turn // 2) * (2 * side - 1))
        if side:
            continue
        for i in each(nodes):
            a, b, n = nodes.near[0, i], nodes.near[1, i], float32(splits.n[i])
            scale = ONE / (a + b + (n + n) + float32(2))
            gradient, peak = (a - b) * scale, max(n + n - a - b, ZERO)
            rough = (a - n) * scale * (a - n) + (b - n) * scale * (b - n)
            nodes.feature[FAR, i] = nodes.feature[GRADIENT, i]
            nodes.feature[GRADIENT, i] = gradient
            nodes.feature[STEEP, i] = gradient * (min(rough, float32(8)) * float32(0.125))
            nodes.feature[CONSTANT, i] = ONE
            nodes.feature[SIZE, i] = n - ONE
            nodes.feature[ROUGH, i] = rough
            nodes.feature[PEAK, i] = peak * scale * peak
    if level.rungs[FACTOR]:
        for i in each(nodes):
            nodes.feature[FACTOR, i] = level.profile[nodes.position[i]]


@step
def predict(level: Record, nodes: Record, splits: Record) -> None:
    """Give the splits that are not plain their law."""
    for i in each(nodes):
        nodes.total[0, i], nodes.total[1, i] = ZERO, ONE
    for slot in range(SLOTS):
        if level.rungs[slot]:
            weight, feature, total = level.weights[slot], nodes.feature[slot], nodes.total[slot & 1]
            for i in each(nodes):
                total[i] += weight * feature[i]
    for i in each(nodes):
        even = nodes.even_lean[i]
        lean = even + float64(nodes.total[0, i])
        lean = lean if lean > -MOST_LEAN else -MOST_LEAN
        lean = lean if lean < MOST_LEAN else MOST_LEAN
        splits.lean[i] = even if splits.plain[i] else lean
        splits.dispersion[i] = nodes.total[1, i] if nodes.total[1, i] > float32(0.5) else float32(0.5)
    splits.tail = level.tail


@inline
def set_weight(level: Record, slot: int, signed_rung: int) -> None:
    weight = ladder(abs(signed_rung) - RUNG_ONE)
    level.rungs[slot], level.weights[slot] = signed_rung, weight if signed_rung > 0 else -weight


@step
def exchange_rule(lanes: Record, words: np.ndarray, level: Record, latest: np.ndarray) -> None:
    """Write or read a level's rule. `latest` holds the size of the last weight sent in each slot."""
    none, one, two = int64(0), int64(1), int64(2)
    flagged = exchange(lanes, words, int64(level.flag_lean != 0), one)
    level.flag_lean = exchange(lanes, words, level.flag_lean, int64(5)) if flagged else 0
    grouped = exchange(lanes, words, int64(level.grouping != 0), one)
    level.grouping = 1 + exchange(lanes, words, level.grouping - 1, two) if grouped else 0
    modelled = exchange(lanes, words, int64(level.tail != 0), one)
    level.tail = 1 + exchange(lanes, words, level.tail - 1, two) if modelled else 0
    lanes.broken |= (level.tail >= TAILS) | (flagged > level.flag_lean)
    if not lanes.writing:
        for slot in range(SLOTS):
            level.rungs[slot] = 0
    slot = 0
    while modelled and not lanes.broken:
        # One more than the empty slots before the next weight, or 0 after the last.
        gap = 0
        for later in range(SLOTS - 1, slot - 1, -1):
            gap = later - slot + 1 if level.rungs[later] else gap
        gap = number(lanes, words, gap, one)
        if gap == 0:
            break
        slot += gap
        if slot > SLOTS:
            lanes.broken = True
            break
        negative = exchange(lanes, words, int64(level.rungs[slot - 1] < 0), one)
        size = latest[slot - 1] + signed(lanes, words, abs(level.rungs[slot - 1]) - latest[slot - 1], two)
        lanes.broken |= not 0 < size <= LAST_RUNG
        latest[slot - 1] = min(max(size, none), LAST_RUNG)
        set_weight(level, slot - 1, latest[slot - 1] * (1 - 2 * negative))
    if modelled and level.rungs[FACTOR]:
        level.profile_order = exchange(lanes, words, level.profile_order, int64(3))
        lanes.broken |= level.length > PROFILE
        for position in range(min(level.length, PROFILE)):
            factor = signed(lanes, words, int64(level.profile[position]), level.profile_order)
            lanes.broken |= abs(factor) >= 1 << 15
            level.profile[position] = 0 if lanes.broken else factor


@inline
def flag_law(level: Record, splits: Record) -> None:
    """A flag is a binomial split of 1, or of 0 inside a block that is already homogeneous."""
    rest = 1 - abs(level.flag_lean - 16) / 16
    for i in each(splits):
        splits.lean[i] = 1 - rest * rest if level.flag_lean > 16 else rest * rest - 1
    splits.tail = 0


def first_sizes() -> np.ndarray:
    """What `latest` holds at the start of a tile: 1/4 everywhere."""
    return np.full(SLOTS, RUNG_ONE - 8)
