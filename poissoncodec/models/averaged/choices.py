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
SHARP, GENTLE = 3.0, 20.0  # `s` for edges and sources, and for slopes
# Columns whose size is a power of two would all compete for the same few lines of the cache.
BATCH, VECTOR = 104, 8

_column = (float, (BATCH,))
# `saving` is that of the best choice without doubt. Weights are relative to it, so none overflows.
NODES = jit.records(index=(np.int64, (BATCH,)), saving=_column, whole=_column, total=_column)
# The cut of each node on one axis. `saving` is without doubt, and includes what is saved inside the halves.
CUTS = jit.records(
    prior=_column, telling=_column, gain=_column, saving=_column, sharp=_column, gentle=_column
)


@jit.inline
def telling_counts(left: Record, right: Record, per_exposure: float) -> float:
    """The `n` of a cut: all its counts between halves of equal exposure, and none beside marks."""
    return 2 * (left.count * right.exposure + right.count * left.exposure) * per_exposure


@jit.inline
def doubt_of(strength: float, telling: float) -> float:
    return strength / (telling + strength)


@jit.step
def weigh_batch(batch: Record, cuts: np.ndarray, size: int) -> None:
    """Weigh each choice, `whole`, `sharp` and `gentle`, by its prior times e^saving. `total` is their sum."""
    size = -(-size // VECTOR) * VECTOR  # Stale entries do no harm, and a scalar remainder is slow.
    for j in range(size):
        batch.whole[j] = batch.total[j] = STOP * _decay(batch.saving[j])
    for axis in range(len(cuts)):
        cut = cuts[axis]
        for j in range(size):
            prior, behind = cut.prior[j] * ((1 - STOP) / 2), batch.saving[j] - cut.saving[j]
            cut.sharp[j] = prior * _weight(doubt_of(SHARP, cut.telling[j]), cut.gain[j], behind)
            cut.gentle[j] = prior * _weight(doubt_of(GENTLE, cut.telling[j]), cut.gain[j], behind)
            batch.total[j] += cut.sharp[j] + cut.gentle[j]


@jit.inline
def _weight(doubt: float, gain: float, behind: float) -> float:
    """A cut's e^saving, over that of the best choice without doubt."""
    return math.sqrt(doubt) * _decay(behind + doubt * gain)


@jit.inline
def _decay(nats: float) -> float:
    """e^-nats, within 0.2% up to 10 nats. Unlike `math.exp` it vectorises, and gives no slow denormals."""
    x = (nats if nats < 1000 else 1000.0) / 64
    power = 1 / (1 + x * (1 + x * (1 / 2 + x * (1 / 6))))
    for _ in range(6):
        power *= power
    return power
