"""A level's predictor, which gives each split its law.

The bias and the dispersion are weighted sums of features. Even slots move the bias and odd slots
the dispersion. With a and b the neighbours of n along the axis, and s = a + b + 2n + 2:

    GRADIENT  (a - b) / s                      CONSTANT  1
    STEEP     GRADIENT * min(ROUGH, 8) / 8     SIZE      n - 1
    FACTOR    the profile at this position     ROUGH     ((a - n)^2 + (b - n)^2) / s
    FAR       GRADIENT, two nodes away         PEAK      max(2n - a - b, 0)^2 / s

The remaining slots are the history features', a pair each.
"""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import float32, int32, int64, uint32, uint64
from poissoncodec.entropy.laws.keys import bits_float, dequantise, float_bits
from poissoncodec.entropy.laws.splits import BATCH, each
from poissoncodec.models.pyramid.levels import COUNTS, LIVE, SLOTS, Sums
from poissoncodec.models.pyramid.sums import take

GRADIENT, CONSTANT, STEEP, SIZE, FACTOR, ROUGH, FAR, PEAK, FIRST_HISTORY = range(9)
# `level.quantised` holds 0 for no coefficient, or else its sign times (its quantised size + UNITY).
UNITY, LARGEST = 200, 255
MOST_BIAS = 0.999
END = 3  # This many nodes at each end of a row may have a missing or a clipped neighbour.
ONE, ZERO = float32(1), float32(0)


@inline
def set_coefficient(level: Record, slot: int, quantised: int) -> None:
    size = dequantise(abs(quantised) - UNITY) if quantised else ZERO
    level.quantised[slot], level.coefficients[slot] = quantised, size if quantised > 0 else -size


@inline
def set_version(level: Record, version: int) -> None:
    """Format 1 starts from Poisson's variance, and allows no less than half of it."""
    level.base_dispersion, level.least_dispersion = (1.0, 0.5) if version == 1 else (0.0, 2.0**-20)


@inline
def _scale_at_ends(level: Record, rows: Record, near: np.ndarray, step: int32, first: int, stop: int) -> None:
    """Allow for the clipped last node of a row, and for neighbours that do not exist."""
    last, share, per_share = int32(level.length - 1), level.last_share, ONE / level.last_share
    for i in range(uint64(first), uint64(min(stop, BATCH))):
        there = int32(rows.position[i] + step)
        count = near[i] * (per_share if there == last else share if rows.position[i] == last else ONE)
        near[i] = count if (there >= 0) & (there <= last) else float32(rows.whole[i])


@inline
def _chosen(condition: bool, this: float32, that: float32) -> float32:
    """`this if condition else that`, which would compile to masked loads and stores. Those are slow."""
    mask = -int32(condition)
    return bits_float(int32(float_bits(this) & mask | float_bits(that) & ~mask))


@inline
def _scale_by_live_cells(level: Record, rows: Record, near: np.ndarray, step: int32) -> None:
    last = int32(level.length - 1)
    for i in each(rows):
        live = float32(rows.fetched[i])
        rows.scale[i] = near[i] * (float32(rows.live[i]) / (live if live > ONE else ONE))
    for i in each(rows):
        there = int32(rows.position[i] + step)
        missing = (there < 0) | (there > last) | (rows.fetched[i] == 0)
        near[i] = _chosen(missing, float32(rows.whole[i]), rows.scale[i])
    for i in range(rows.count if level.saturation else 0):
        lacking = float32(rows.n.dtype.type(rows.whole[i] + rows.n[i])) - near[i]
        near[i] = _chosen(rows.complement[i] != 0, lacking if lacking > ZERO else ZERO, near[i])


@inline
def _neighbour(sums: Sums, level: Record, rows: Record, near: np.ndarray, away: int) -> None:
    """The count `away` nodes along the axis, at this node's exposure; or else the node's own."""
    last, step, offset = int32(level.length - 1), int32(away), uint32(away * level.inner & 0xFFFFFFFF)
    # A straight batch along the axis is shifted whole, and what lies outside its row is then replaced.
    along = rows.straight != 0 and level.inner == 1
    for i in range(1 if rows.straight else rows.count):
        there = int32(rows.position[i] + step)
        inside = (there >= 0) & (there <= last) | along
        rows.other[i] = int64(rows.index[i]) + (offset if inside else uint32(0)) & 0xFFFFFFFF
    take(sums, level, int64(COUNTS), rows.other[:], rows.straight, rows.count, rows.fetched[:])
    for i in each(rows):
        near[i] = rows.fetched[i]
    if level.exposed:
        take(sums, level, int64(LIVE), rows.other[:], rows.straight, rows.count, rows.fetched[:])
        _scale_by_live_cells(level, rows, near, step)
    elif along or not (rows.straight and END <= rows.position[0] <= last - END):
        head = min(END, rows.count) if along else rows.count
        for first, stop in ((0, head), (max(rows.count - END, head), rows.count)):
            _scale_at_ends(level, rows, near, step, first, stop)


@step
def find_neighbours(sums: Sums, level: Record, rows: Record, far: bool) -> None:
    """Set all that the features need from the level itself. A listed node has no neighbours."""
    for distance in range(2 if far else 1, 0, -1):
        for side in range(2):
            if level.listed:
                for i in each(rows):
                    rows.near[side, i] = rows.whole[i]
            else:
                _neighbour(sums, level, rows, rows.near[side], distance * (2 * side - 1))
        for i in each(rows):
            a, b, n = rows.near[0, i], rows.near[1, i], float32(rows.n[i])
            rows.scale[i] = ONE / (a + b + (n + n) + float32(2))
        for i in range(rows.count if distance > 1 else 0):
            rows.feature[FAR, i] = (rows.near[0, i] - rows.near[1, i]) * rows.scale[i]
    if level.quantised[FACTOR]:
        describe_profile(level, rows)


@inline
def features(rows: Record, i: int) -> tuple[float32, float32, float32, float32, float32]:
    """GRADIENT, STEEP, SIZE, ROUGH and PEAK."""
    a, b, n, scale = rows.near[0, i], rows.near[1, i], float32(rows.n[i]), rows.scale[i]
    gradient, peak = (a - b) * scale, n + n - a - b
    rough, peak = (a - n) * scale * (a - n) + (b - n) * scale * (b - n), peak if peak > ZERO else ZERO
    steep = gradient * ((rough if rough < float32(8) else float32(8)) * float32(0.125))
    return gradient, steep, n - ONE, rough, peak * scale * peak


@inline
def describe_profile(level: Record, rows: Record) -> None:
    for i in each(rows):
        rows.feature[FACTOR, i] = level.profile[uint32(rows.position[i])]


@step
def predict(level: Record, rows: Record) -> None:
    """Give the splits that are not plain their law."""
    real, least, c = rows.bias.dtype.type, level.least_dispersion, level.coefficients
    of_gradient, of_steep, of_size, of_rough, of_peak = c[GRADIENT], c[STEEP], c[SIZE], c[ROUGH], c[PEAK]
    constant = level.base_dispersion + c[CONSTANT]
    for i in each(rows):
        gradient, steep, size, rough, peak = features(rows, i)
        rows.shift[i] = of_gradient * gradient + of_steep * steep
        rows.dispersion[i] = constant + of_size * size + of_rough * rough + of_peak * peak
    for slot in range(FACTOR, SLOTS):
        if level.quantised[slot] and slot != ROUGH and slot != PEAK:
            coefficient, feature = c[slot], rows.feature[slot]
            moved = rows.dispersion[:] if slot & 1 else rows.shift[:]
            for i in each(rows):
                moved[i] += coefficient * feature[i]
    most = real(MOST_BIAS)
    for i in each(rows):
        even, plain = rows.even_bias[i], rows.plain[i]
        bias = even + real(rows.shift[i])
        bias = bias if bias > -most else -most
        bias = bias if bias < most else most
        rows.bias[i] = even if plain else bias
        rows.dispersion[i] = np.fmax(rows.dispersion[i], least)
    rows.tail, rows.least_dispersion = level.tail, least
