"""History features: what the level's earlier splits, in the same line along some axis, say of this one.

Each line of nodes keeps four sums with a forgetting factor: of the imbalance d, of n, of d^2 / n - 1, and
of 1. Quick forgetting follows correlated neighbours, and slow forgetting a fixed pattern.
"""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import bool_, float32, int64, uint32, uint64
from poissoncodec.entropy.laws.splits import each
from poissoncodec.models.pyramid.levels import SLOTS, quotient
from poissoncodec.models.pyramid.predictor import FIRST_HISTORY, ONE, ZERO
from poissoncodec.models.pyramid.rows import imbalance

# History 4r + f runs along the r-th axis from the end, and keeps FORGETTING[f] of its sums at each split.
FORGETTING = np.array([0, 0.7, 0.94, 0.995], float32)
HISTORIES = (SLOTS - FIRST_HISTORY) // 2
LINES = 1 << 17  # An axis with more lines side by side than this has no history.
# By history; for the bias or the dispersion; the sum or its weight; by line.
HISTORY_SHAPE = (HISTORIES, 2, 2, LINES)


@inline
def lines(level: Record, history: int) -> int:
    """The distance between neighbours along a history's axis, or 0 if the level cannot have it."""
    back = history // len(FORGETTING)
    stride = int64(back < level.axes and not level.listed)
    for axis in range(max(level.axes - back, 0), level.axes):
        stride *= level.extent[axis]
    return stride if stride <= LINES else 0


@step
def clear_history(level: Record, memory: np.ndarray) -> int:
    """Returns how many nodes in a row do not depend on each other, or 0 if a history is impossible."""
    span, level.has_history = level.nodes, False
    for slot in range(FIRST_HISTORY, SLOTS):
        if level.quantised[slot]:
            history = (slot - FIRST_HISTORY) // 2
            stride, sums = lines(level, history), memory[history, slot & 1]
            span, level.has_history = min(span, stride), True
            for line in range(stride):
                sums[0, line] = sums[1, line] = ZERO
    return span


@inline
def _observe(rows: Record, of_dispersion: bool) -> None:
    for i in each(rows):
        d, n = imbalance(rows, i), float32(rows.n[i])
        told = ONE if n else ZERO
        rows.observed[0, i] = d / (n + (ONE - told)) * d - told if of_dispersion else d
        rows.observed[1, i] = told if of_dispersion else n


@inline
def _feature(rows: Record, slot: int, forgetting: float32) -> None:
    feature = rows.feature[slot]
    for i in each(rows):
        prior = ONE if slot & 1 else float32(rows.n[i]) + ONE if forgetting < 0.9 else float32(16)
        mean = rows.recalled[0, i] / (rows.recalled[1, i] + prior)
        feature[i] = max(mean + float32(0.5), ZERO) if slot & 1 else mean


@inline
def _exchange(
    sums: np.ndarray, line: uint64, rows: Record, i: int, forgetting: float32, update: bool
) -> None:
    """Recall a line's sums and, if asked, add to them a split that has something to tell."""
    rows.recalled[0, i], rows.recalled[1, i] = amount, weight = sums[0, line], sums[1, line]
    if update:
        kept = forgetting if rows.n[i] else ONE
        sums[0, line] = amount * kept + rows.observed[0, i]
        sums[1, line] = weight * kept + rows.observed[1, i]


@step
def _visit(level: Record, memory: np.ndarray, rows: Record, recall: bool, update: bool) -> None:
    for slot in range(FIRST_HISTORY, SLOTS if level.has_history else 0):
        if not level.quantised[slot]:
            continue
        history = (slot - FIRST_HISTORY) // 2
        stride, sums = lines(level, history), memory[history, slot & 1]
        forgetting, first = FORGETTING[history % len(FORGETTING)], int64(rows.index[0]) % stride
        if update:
            _observe(rows, slot & 1 != 0)
        if rows.straight and first + rows.count <= stride:
            for i in each(rows):
                _exchange(sums, uint64(first + i), rows, i, forgetting, update)
        else:
            for i in each(rows):
                rows.other[i] = rows.index[i] - quotient(rows.index[i], 1 / stride) * uint32(stride)
            for i in each(rows):
                _exchange(sums, uint64(rows.other[i]), rows, i, forgetting, update)
        if recall:
            _feature(rows, slot, forgetting)


@inline
def history_features(level: Record, memory: np.ndarray, rows: Record) -> None:
    """Set the features of nodes that do not depend on each other."""
    _visit(level, memory, rows, bool_(True), bool_(False))


@inline
def update_history(level: Record, memory: np.ndarray, rows: Record) -> None:
    """Add the splits, whose k is known."""
    _visit(level, memory, rows, bool_(False), bool_(True))


@inline
def replay_history(level: Record, memory: np.ndarray, rows: Record) -> None:
    """Both of those, node by node. The encoder knows every k, so its nodes may depend on each other."""
    _visit(level, memory, rows, bool_(True), bool_(True))
