"""Echoes: what the level's earlier splits, in the same line along some axis, say of this one.

Each line of nodes keeps four fading sums: of the imbalance d = (2k - n) - n * even lean, of n, of
d^2 / n - 1, and of 1. A quick fade follows correlated neighbours, and a slow one a fixed pattern.
"""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import float32, float64, int64, uint32
from poissoncodec.entropy.laws import BATCH, each
from poissoncodec.models.pyramid.levels import SLOTS, quotient
from poissoncodec.models.pyramid.rule import FIRST_ECHO, ONE, ZERO

# Echo 4r + f runs along the r-th axis from the end, and fades by FADES[f] at each split.
FADES = np.array([0, 0.7, 0.94, 0.995], float32)
ECHOES = (SLOTS - FIRST_ECHO) // 2
LINES = 1 << 17  # An axis with more lines side by side than this has no echoes.
MEMORY_SHAPE = (ECHOES, LINES, 4)


@inline
def lines(level: Record, echo: int) -> int:
    """The distance between neighbours along an echo's axis, or 0 if the level cannot have it."""
    stride = int64(echo // len(FADES) < level.axes)
    for back in range(min(echo // len(FADES), level.axes)):
        stride *= level.extent[level.axes - 1 - back]
    return stride if stride <= LINES else 0


@inline
def _heard(level: Record, echo: int) -> bool:
    return (level.rungs[FIRST_ECHO + 2 * echo] | level.rungs[FIRST_ECHO + 2 * echo + 1]) != 0


@step
def silence(level: Record, memory: np.ndarray) -> int:
    """Clear the level's echoes. Returns how many nodes in a row are deaf to each other, or 0 for a
    rule with an impossible echo.
    """
    span = level.nodes
    for echo in range(ECHOES):
        if level.tail and _heard(level, echo):
            span = min(span, lines(level, echo))
            for line in range(lines(level, echo)):
                for i in range(4):
                    memory[echo, line, i] = ZERO
    return span


@inline
def imbalance(nodes: Record, splits: Record, i: int) -> float32:
    return float32(float64(2 * splits.k[i] - splits.n[i]) - float64(splits.n[i]) * nodes.even_lean[i])


@step
def listen(level: Record, memory: np.ndarray, nodes: Record, splits: Record, hear: bool, speak: bool) -> None:
    """`hear` sets the echoes' features. With `speak`, k is known, and each split then joins the sums."""
    for echo in range(ECHOES):
        if not _heard(level, echo):
            continue
        stride, fade, sums = lines(level, echo), FADES[echo % len(FADES)], memory[echo]
        per_stride, heard = 1 / stride, nodes.heard
        for i in each(nodes):
            nodes.other[i] = nodes.index[i] - quotient(nodes.index[i], per_stride) * uint32(stride)
        for i in range(min(nodes.count, BATCH) if speak else 0):
            d, n = imbalance(nodes, splits, i), float32(splits.n[i])
            nodes.said[i, 0], nodes.said[i, 1], nodes.said[i, 2], nodes.said[i, 3] = (
                d,
                n,
                d / n * d - ONE,
                ONE,
            )
        for i in each(nodes):
            line = nodes.other[i]
            for j in range(4):
                heard[i, j] = before = sums[line, j]
                if speak and splits.n[i]:
                    sums[line, j] = before * fade + nodes.said[i, j]
        leans, dispersions = nodes.feature[FIRST_ECHO + 2 * echo], nodes.feature[FIRST_ECHO + 2 * echo + 1]
        for i in range(min(nodes.count, BATCH) if hear else 0):
            prior = float32(splits.n[i]) + ONE if fade < 0.9 else float32(16)
            leans[i] = heard[i, 0] / (heard[i, 1] + prior)
            dispersions[i] = max(heard[i, 2] / (heard[i, 3] + ONE) + float32(0.5), ZERO)
