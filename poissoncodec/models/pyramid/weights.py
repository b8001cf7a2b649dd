"""Fit a rule's weights to a sample, by iteratively reweighted least squares."""

import numpy as np

from poissoncodec.base.jit import Record, glue, inline, records
from poissoncodec.base.scalars import float32, float64, int64
from poissoncodec.entropy.groups import GROUPINGS
from poissoncodec.entropy.laws import each, rung
from poissoncodec.models.pyramid.echoes import imbalance
from poissoncodec.models.pyramid.levels import PROFILE, SLOTS
from poissoncodec.models.pyramid.regression import SYSTEM, accumulate, pose, solve
from poissoncodec.models.pyramid.rule import LAST_RUNG, ONE, RUNG_ONE, ZERO, predict, set_weight

FIT = records(
    systems=(SYSTEM, 2),
    prices=(float64, SLOTS),  # what a slot must save on the sample, in nats; infinite if it is not on offer
    solution=(float64, SLOTS),
    tally=(float64, (3, GROUPINGS + 1)),
    sums=(float64, (2, PROFILE)),
)

FREEDOM = float32(8)  # Residuals are taken as Student's t, so that outliers are left to the tail.


@inline
def _reweigh(nodes: Record, splits: Record, leans: Record, dispersions: Record, robust: bool) -> None:
    """The weights and targets of one round, for the lean and for the dispersion."""
    trust = ONE / FREEDOM if robust else ZERO
    for i in each(nodes):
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


@glue
def estimate(fit: Record, level: Record, sample: np.ndarray, sample_splits: np.ndarray, rounds: int) -> int:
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
