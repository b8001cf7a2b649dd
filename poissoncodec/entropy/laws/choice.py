"""From a split's n, bias and dispersion to the key of its table, and to where its bins lie."""

from collections.abc import Callable

import numpy as np

from poissoncodec.base.jit import Record, by_type, inline, step
from poissoncodec.base.scalars import float32, float64, int32, int64
from poissoncodec.entropy.laws.keys import (
    BINS,
    CORE,
    DISPERSIONS,
    FINE_STEPS,
    FIRST_NORMAL,
    FIRST_U_SHAPED,
    OCTAVES,
    SMALL,
    STEEPNESSES,
    STEPS,
    TOSSES,
    U_BIASES,
    bit_length,
    bits_float,
    float_bits,
    quantise,
)
from poissoncodec.entropy.laws.splits import each

ONE, HALF = float32(1), float32(0.5)
# No beta-binomial is this narrow, so in narrow rows a small split below it takes a binned normal.
SUB_POISSON = float32(0.3125)
# A dispersion from about this share of n on may call for a U-shaped law.
NEARLY_U_SHAPED = float32(0.37)
MOST_VARIANCE = int32(127 + 50 << 23)  # the bits of 2^50, which keeps narrow bins within 32 bits


@inline
def _find_cores(splits: Record) -> bool:
    """Set the dispersion of each law's narrowest part, and whether any has bins. Returns whether all have."""
    core, binomial, binned = CORE[splits.tail], int32(splits.tail == 0), int32(0)
    for i in each(splits):
        n, dispersion = splits.n[i], splits.dispersion[i] * core
        splits.plain[i] = plain = int32(splits.plain[i] | binomial)
        splits.core[i] = dispersion = ONE if plain else dispersion
        binned = int32(
            binned + int32((n >= SMALL) | (dispersion < SUB_POISSON) & (n > 0) & (splits.n.itemsize == 4))
        )
    splits.binned = binned
    return binned == splits.count - splits.first


@inline
def _choose_beta_binomials(splits: Record) -> None:
    """Give every split the key of a small one."""
    first_row = int32(FINE_STEPS + (splits.tail - 1) * DISPERSIONS * STEPS)
    for i in each(splits):
        # Steps crowd towards the ends, where a ratio must be known more exactly.
        companded = ONE - np.sqrt(ONE - abs(float32(splits.bias[i])))
        steps = float32(FINE_STEPS) if splits.plain[i] else float32(STEPS)
        nearest = companded * steps + HALF
        splits.key[i] = int32(nearest if nearest < steps - HALF else steps - HALF)
    for i in each(splits):
        law = min(max(int32(quantise(splits.core[i]) + 4), int32(0)), int32(DISPERSIONS - 1))
        row = int32(splits.key[i] + (int32(first_row + law * STEPS) & -int32(splits.plain[i] == 0)))
        splits.key[i] = row * SMALL + (splits.n[i] & (SMALL - 1))


def _narrow_normals(splits: Record) -> None:
    """Bins are 2^width wide, and the law has (2 sigma / 2^width)^2 tosses, to four significant bits."""
    steep, first_key = int32(0), int32(splits.tail * TOSSES)
    for i in each(splits):
        n, bias, dispersion = float32(splits.n[i]), splits.bias[i], splits.core[i]
        variance = (dispersion if dispersion < n else n) * (n * (ONE - bias * bias))
        splits.width[i] = min(float_bits(variance), MOST_VARIANCE) + (1 << 19) & -(1 << 20)
        splits.origin[i] = int32(n * (ONE - abs(bias)) + HALF)
        steep = int32(steep | int32(dispersion > NEARLY_U_SHAPED * n) & int32(splits.n[i] >= SMALL))
    for i in each(splits):
        variance_bits, twice_mean, key = splits.width[i], splits.origin[i], int32(splits.key[i])
        width = int32(max(int32((variance_bits >> 23) - 127 - 6), int32(0)) >> 1)
        # With bins of one, the parity of the tosses puts the law's middle within a quarter of the mean.
        odd = int32(twice_mean & int32(width == 0))
        tosses = int32(int32(bits_float(int32(variance_bits - (width << 24)))) + 1 - odd & -2 | odd)
        origin = int32(int32(twice_mean + 2 - odd - (BINS + 1 << (width & 31))) >> 1)
        normal_key = int32(FIRST_NORMAL + (int32(0) if splits.plain[i] else first_key) + tosses)
        binned = -int32((splits.n[i] >= SMALL) | (splits.core[i] < SUB_POISSON) & (splits.n[i] > 0))
        splits.key[i] = normal_key if binned else key
        splits.origin[i], splits.width[i] = origin & binned, width & binned
    splits.u_shaped = steep


@inline
def _power_of_two(exponent: int) -> float:
    return np.int64((1023 + exponent) << 52).view(np.float64)


@inline
def _exponent(value: float) -> int:
    return (int64(np.float64(value).view(np.int64)) >> 52) - 1023


def _wide_normals(splits: Record) -> None:
    """The same in binary64, and with every number of tosses."""
    tail, least, steep = splits.tail, float64(splits.least_dispersion), 0
    for i in each(splits):
        n, skew, key = float64(splits.n[i]), abs(splits.bias[i]), int64(splits.key[i])
        plain, dispersion = splits.plain[i], float64(splits.core[i])
        dispersion = dispersion if dispersion > least else least
        variance = (dispersion if dispersion < n else n) * n * (1 - skew * skew)
        variance = variance if variance < 2.0**110 else 2.0**110
        width = max(_exponent(variance) - 6, 0) >> 1
        variance *= _power_of_two(-2 * width)
        mean = n * (1 - skew) * 0.5
        odd = int64(2 * mean + 0.5) & 1
        tosses = int64(variance + 0.5) if width else 2 * int64((variance - odd) * 0.5 + 0.5) + odd
        origin = int64(np.floor(mean + 1 - (BINS + 1 + (tosses & 1)) * 0.5 * _power_of_two(width)))
        normal_key, binned = FIRST_NORMAL + (0 if plain else tail * TOSSES) + tosses, splits.n[i] >= SMALL
        splits.key[i] = normal_key if binned else key
        splits.origin[i], splits.width[i] = origin if binned else 0, width if binned else 0
        steep |= int64(binned & (dispersion > NEARLY_U_SHAPED * n))
    splits.u_shaped = steep


@by_type
def _choose_normals(splits: np.dtype) -> Callable[[Record], None]:
    return _narrow_normals if splits["n"].base == np.int32 else _wide_normals


@inline
def _choose_u_shaped(splits: Record) -> None:
    for i in each(splits):
        if splits.core[i] > NEARLY_U_SHAPED * float32(splits.n[i]) and splits.n[i] >= SMALL:
            n, dispersion = float64(splits.n[i]), float64(splits.core[i])
            steepness = min(int64(8 * min(dispersion, n) / n) - 3, STEEPNESSES - 1)
            shape = steepness * U_BIASES + int64(abs(float64(splits.bias[i])) * U_BIASES)
            if steepness >= 0:
                splits.key[i] = FIRST_U_SHAPED + shape * OCTAVES + bit_length(int64(n)) - 1


@step
def choose_laws(splits: Record) -> None:
    """Set each split's key. Its bias must lie in [-1, 1]. Under tail 0, all splits become plain."""
    if not _find_cores(splits):
        _choose_beta_binomials(splits)
    splits.u_shaped = False
    if splits.binned:
        _choose_normals(splits)
    if splits.u_shaped:
        _choose_u_shaped(splits)
