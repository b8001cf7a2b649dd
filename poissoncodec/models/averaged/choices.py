"""What a node may be: homogeneous, or cut on one axis. Nodes are weighed in batches, to vectorise.

A cut's ratio has a prior worth `s` counts, centred on the ratio of the halves' exposures. With `n` counts the
posterior keeps `doubt = s / (n + s)` of it, and the cut saves

    (1 - doubt) gain + log(doubt) / 2

nats over the binomial law, where `gain` is the log-likelihood ratio of two rates against one. This is the
beta-binomial's saving by Laplace's method, which serves any exposures without a gamma function.
"""

import math

import numpy as np

from poissoncodec.base import jit
from poissoncodec.base.jit import Record

STOP = 0.5  # the prior of no cut, as in the recursive model
STRENGTHS = (3.0, 20.0)  # `s` for edges and sources, and for gentle slopes
# Columns whose size is a power of two would all compete for the same few lines of the cache.
BATCH, VECTOR = 104, 8

_column = (float, (BATCH,))
# `saving` is that of the best choice without doubt. Weights are relative to it, so none overflows.
NODES = jit.records(
    index=(np.int64, (BATCH,)), count=_column, exposure=_column, saving=_column, whole=_column, total=_column
)
# The cut of each node on one axis. `saving` is without doubt, and includes what is saved inside the halves.
CUTS = jit.records(
    prior=_column,
    gain=_column,
    saving=_column,
    left_count=_column,
    right_count=_column,
    left_exposure=_column,
    right_exposure=_column,
    left=_column,
    right=_column,
)


@jit.step
def weigh_batch(batch: Record, cuts: np.ndarray, size: int) -> None:
    """Weigh each choice by its prior times e^saving.

    `whole` is the weight of no cut and `total` that of all choices. A cut's `left` and `right` divide its
    weight as the posterior divides the counts.
    """
    size = -(-size // VECTOR) * VECTOR  # Stale entries do no harm, and a scalar remainder is slow.
    for j in range(size):
        batch.whole[j] = batch.total[j] = STOP * _decay(batch.saving[j])
    for axis in range(len(cuts)):
        _weigh_cuts(batch, cuts[axis], size)


@jit.inline
def _weigh_cuts(batch: Record, cuts: Record, size: int) -> None:
    for j in range(size):
        per_count, per_exposure = 1 / batch.count[j], 1 / batch.exposure[j]
        p, q = cuts.left_exposure[j] * per_exposure, cuts.right_exposure[j] * per_exposure
        # The counts that tell of the ratio: all of them between equal halves, and none beside marks.
        telling = 2 * (cuts.left_count[j] * q + cuts.right_count[j] * p)
        behind = batch.saving[j] - cuts.saving[j]
        sharp, sharp_doubt = _weight(STRENGTHS[0], telling, cuts.gain[j], behind)
        gentle, gentle_doubt = _weight(STRENGTHS[1], telling, cuts.gain[j], behind)
        prior = cuts.prior[j] * ((1 - STOP) / len(STRENGTHS))
        weight, doubted = prior * (sharp + gentle), prior * (sharp * sharp_doubt + gentle * gentle_doubt)
        trusted = (weight - doubted) * per_count
        cuts.left[j] = doubted * p + trusted * cuts.left_count[j]
        cuts.right[j] = doubted * q + trusted * cuts.right_count[j]
        batch.total[j] += weight


@jit.inline
def _weight(strength: float, telling: float, gain: float, behind: float) -> tuple[float, float]:
    """A cut's e^saving, over that of the best choice without doubt, and its doubt."""
    doubt = strength / (telling + strength)
    return math.sqrt(doubt) * _decay(behind + doubt * gain), doubt


@jit.inline
def _decay(nats: float) -> float:
    """e^-nats, within 0.2% up to 10 nats. Unlike `math.exp` it vectorises, and gives no slow denormals."""
    x = (nats if nats < 1000 else 1000.0) / 64
    power = 1 / (1 + x * (1 + x * (1 / 2 + x * (1 / 6))))
    for _ in range(6):
        power *= power
    return power
