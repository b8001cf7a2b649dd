"""Fit a predictor's coefficients to a sample, by iteratively reweighted least squares."""

import numpy as np

from poissoncodec.base.jit import Record, inline, records, step
from poissoncodec.base.scalars import float32, float64, int32, int64
from poissoncodec.entropy.laws.keys import GROUPINGS, quantise
from poissoncodec.entropy.laws.splits import each
from poissoncodec.models.pyramid.encode.regression import SYSTEM, TARGET, accumulate, pose, solve
from poissoncodec.models.pyramid.levels import PROFILE, SLOTS
from poissoncodec.models.pyramid.predictor import (
    CONSTANT,
    LARGEST,
    ONE,
    ROUGH,
    UNITY,
    ZERO,
    predict,
    set_coefficient,
)
from poissoncodec.models.pyramid.rows import imbalance

FIT = records(
    systems=(SYSTEM, 2),
    offers=(float64, SLOTS),  # the bits that a slot must save beyond its own; infinite if it is not on offer
    prices=(float64, SLOTS),  # all that it must save on the sample, in nats
    solution=(float64, SLOTS),
    earlier=(int64, SLOTS),  # the coefficients of an earlier attempt
    others=(float64, GROUPINGS + 1),  # how many splits each grouping leaves
    gain=(float64, GROUPINGS + 1),  # and the bits that the predictor saves on them
    telling=float64,  # how many of the sample's splits say something of dispersion
    sums=(float64, (2, PROFILE)),
)

FREEDOM = float32(8)  # Residuals are taken as Student's t, so that outliers are left to the tail.
SETTLED = 0.12  # The fit may end when a round moves the dispersion by less than this share.


@inline
def _reweigh(rows: Record, biases: Record, dispersions: Record, share: float32, robust: bool) -> None:
    """The weights and targets of one round, for the bias and for the dispersion's excess over Poisson's."""
    trust = ONE / FREEDOM if robust else ZERO
    for i in each(rows):
        n, bias, counted = float32(rows.n[i]), float32(rows.bias[i]), ZERO if rows.plain[i] else share
        per_n, precision = ONE / max(n, ONE), ONE / rows.dispersion[i]
        observed = imbalance(rows, i) * per_n
        residual = observed - float32(rows.bias[i] - rows.even_bias[i])
        squared = residual * residual * n / max(ONE - bias * bias, float32(0.05))
        weight = (ONE + trust) / (ONE + trust * squared * precision)
        telling = (ONE - per_n) * counted  # A single count says nothing of dispersion.
        biases.weight[i], rows.feature[TARGET, i] = weight * n * precision * counted, observed
        dispersions.weight[i] = telling * precision * precision
        rows.feature[TARGET + 1, i] = squared * weight * (ONE + float32(1.2) * trust * (ONE - per_n)) - ONE


@inline
def _movement(fit: Record, level: Record) -> float:
    """The share by which the solution moves the splits' dispersion, as a root mean square."""
    system, squares = fit.systems[1], 0.0
    for row in range(system.count):
        slot = system.slots[row]
        system.normal[0, row] = fit.solution[slot] + (slot == CONSTANT) - level.coefficients[slot]
        for column in range(row + 1):
            squares += (
                (2 - (column == row))
                * system.normal[0, row]
                * system.normal[0, column]
                * system.posed[column, row]
            )
    return np.sqrt(squares / max(fit.telling, 1e-9))


@inline
def _adopt(fit: Record, level: Record) -> None:
    for slot in range(SLOTS):
        value = fit.solution[slot] if fit.prices[slot] < np.inf else 0.0
        value += slot == CONSTANT
        size = min(max(quantise(float32(abs(value))) + UNITY, 0), LARGEST)
        set_coefficient(level, slot, size if value > 0 else -size)


@step
def estimate(
    fit: Record, level: Record, sample: np.ndarray, unit: float, rounds: tuple[int, int], fresh: bool
) -> int:
    """Fit the splits that are not plain, and predict them. A node of weight `unit` counts as one.

    `rounds` has the least and the most. Unless the fit is `fresh`, it goes on from the level's coefficients.
    Returns how many features were admitted.
    """
    if fresh:
        for slot in range(SLOTS):
            set_coefficient(level, slot, int64(0))
        set_coefficient(level, int64(CONSTANT), int64(UNITY))
        set_coefficient(level, int64(ROUGH), int64(UNITY - 8))
    fit.telling = 0
    for rows in sample:
        telling = int32(0)
        for i in each(rows):
            telling = int32(telling + int32((rows.plain[i] == 0) & (rows.n[i] > 1)))
        fit.telling += telling * rows.weight / unit
    biases, dispersions, admitted, turn, moved = fit.systems[0], fit.systems[1], 1, 0, 0.0
    while admitted:
        last = turn >= rounds[1] or (turn >= rounds[0] and moved < SETTLED)
        robust = turn > 0 or not fresh
        pose(biases, fit.prices, int64(0))
        pose(dispersions, fit.prices, int64(1))
        for rows in sample:
            predict(level, rows)
            if not last:
                _reweigh(rows, biases, dispersions, float32(rows.weight / unit), robust)
                accumulate(biases, rows)
                accumulate(dispersions, rows)
        if last:
            break
        admitted = solve(biases, fit.prices, int64(0), 0.0, fit.solution)
        # Squares weighed by a fitted dispersion understate what it saves over having none.
        moving = solve(dispersions, fit.prices, int64(robust), 0.0, fit.solution)
        if fit.solution[CONSTANT] <= -1:  # The constant keeps the dispersion above 0.
            lower = level.coefficients[CONSTANT] / 4 - 1
            moving = solve(dispersions, fit.prices, int64(2), lower, fit.solution)
        admitted += moving
        moved = _movement(fit, level)
        _adopt(fit, level)
        turn += 1
    return admitted
