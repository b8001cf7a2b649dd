"""The paper's MDL rule on a pyramid of sums: from the bottom up, keep the cuts that shorten the code."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import inline, kernel
from poissoncodec.entropy.classes import LN2, ROUGH, deviance, rough_log, stirling

CUT = 2 * LN2  # A cut adds two blocks, each with a bit that says whether it is cut in turn.
NORMAL = 16  # From this variance on, the binomial is taken as normal.
CALM = 3  # A split within this many variances of its mean never pays for a cut by itself.


class Pruned(NamedTuple):
    """A level's sums, its blocks' live cells, and the nats that the best cuts in each save, or 0."""

    sums: np.ndarray
    live: np.ndarray
    saving: np.ndarray


@inline
def _class_one_saves(left: int, right: int, ratio: float) -> float:
    """L0 - L1 in nats: the binomial's length, less that of a choice among n + 1."""
    n = float(left + right)
    variance = n * ratio * (1 - ratio)
    if variance >= NORMAL:
        return (left - n * ratio) ** 2 / (2 * variance) + 0.5 * rough_log(2 * math.pi * variance / (n * n))
    misfit = deviance(float(left), n * ratio, ROUGH) + deviance(float(right), n * (1 - ratio), ROUGH)
    return misfit + math.log(stirling(left) * stirling(right) / stirling(left + right) / (n + 1))


@kernel
def _prune_level(child: Pruned, parent: Pruned) -> None:
    """Both have the shape (outer, length, inner)."""
    outer, length, inner = parent.sums.shape
    for o in range(outer):
        for p in range(length):
            lone = 2 * p + 1 == child.sums.shape[1]
            a, b = 2 * p, 2 * p + 1 - lone
            for i in range(inner):
                left, live, saving = child.sums[o, a, i], child.live[o, a, i], child.saving[o, a, i]
                right, right_live = (0, 0) if lone else (child.sums[o, b, i], child.live[o, b, i])
                saving += 0.0 if lone else child.saving[o, b, i]
                if live and right_live and left + right:
                    n, ratio = float(left + right), live / (live + right_live)
                    if saving or (left - n * ratio) ** 2 > CALM * n * ratio * (1 - ratio):
                        saving += _class_one_saves(left, right, ratio) - CUT
                parent.sums[o, p, i], parent.live[o, p, i] = left + right, live + right_live
                parent.saving[o, p, i] = max(saving, 0.0)


def prune(sums: np.ndarray, live: np.ndarray, order: Sequence[int]) -> list[Pruned]:
    """The levels, from coarse to fine, that lead to `sums` by halving the axes of `order`."""
    levels = [
        Pruned(
            np.require(sums, np.int64, ["C", "W"]),
            np.require(live, np.int32, ["C", "W"]),
            np.zeros(sums.shape, np.float32),
        )
    ]
    for axis in reversed(order):
        child, shape = levels[-1], list(levels[-1].sums.shape)
        shape[axis] = (shape[axis] + 1) // 2
        levels.append(Pruned(*(np.empty(shape, array.dtype) for array in child)))
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        _prune_level(*(Pruned(*(a.reshape(outer, -1, inner) for a in level)) for level in levels[-2:]))
    return levels[::-1]
