"""History features: what the level's earlier splits, in the same line along some axis, say of this one.

Each line of nodes keeps four sums with a forgetting factor: of the imbalance d, of n, of d^2 / n - 1, and
of 1. Quick forgetting follows correlated neighbours, and slow forgetting a fixed pattern.
"""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import bool_, float32, int32, int64, uint32, uint64
from poissoncodec.entropy.laws.splits import each
from poissoncodec.models.pyramid.levels import SLOTS, quotient
from poissoncodec.models.pyramid.predictor import FIRST_HISTORY, ONE, ZERO
from poissoncodec.models.pyramid.rows import imbalance

# History 4r + f runs along the r-th axis from the end, and keeps FORGETTING[f] of its sums at each split.
FORGETTING = np.array([0, 0.7, 0.94, 0.995], float32)
HISTORIES = (SLOTS - FIRST_HISTORY) // 2
LINES = 1 << 17  # An axis with more lines side by side than this has no history.
# By history; for the bias or the dispersion; the sum or its weight; by line. The padding keeps
# the rows out of each other's cache sets.
HISTORY_SHAPE = (HISTORIES, 2, 2, LINES + 16)

# A slot's forgetting factor f, and p, q, r, s in its feature, max(sum / (weight + (p + q n)) + r, s).
Constants = tuple[float32, float32, float32, float32, float32]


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
    span, level.histories = level.nodes, 0
    for slot in range(FIRST_HISTORY, SLOTS):
        if level.quantised[slot]:
            history = (slot - FIRST_HISTORY) // 2
            stride, sums = lines(level, history), memory[history, slot & 1]
            level.history_slot[level.histories], level.history_stride[level.histories] = slot, stride
            span, level.histories = min(span, stride), level.histories + 1
            for line in range(stride):
                sums[0, line] = sums[1, line] = ZERO
    return span


@inline
def _observe(rows: Record) -> None:
    for i in each(rows):
        d, n = imbalance(rows, i), float32(rows.n[i])
        told = float32(int32(n != 0))
        rows.observed[0, i], rows.observed[1, i] = d, n
        rows.observed[2, i], rows.observed[3, i] = d / (n + (ONE - told)) * d - told, told


@inline
def _constants(slot: int) -> Constants:
    forgetting = FORGETTING[(slot - FIRST_HISTORY) // 2 % len(FORGETTING)]
    if slot & 1:
        return forgetting, ONE, ZERO, float32(0.5), ZERO
    if forgetting < 0.9:
        return forgetting, ONE, ONE, ZERO, float32(-np.inf)
    return forgetting, float32(16), ZERO, ZERO, float32(-np.inf)


@inline
def _exchange(
    sums: np.ndarray,
    line: uint64,
    rows: Record,
    i: int,
    slot: uint64,
    constants: Constants,
    recall: bool,
    update: bool,
) -> None:
    """Set a feature from its line's sums, or add to them a split that has something to tell, or both."""
    forgetting, prior, prior_of_n, offset, least = constants
    amount, weight, n = sums[0, line], sums[1, line], float32(rows.n[i])
    if recall:
        mean = amount / (weight + (prior_of_n * n + prior)) + offset
        rows.feature[slot, i] = mean if mean > least else least
    if update:
        kept, row = forgetting if rows.n[i] else ONE, (slot & uint64(1)) << uint64(1)
        sums[0, line] = amount * kept + rows.observed[row, i]
        sums[1, line] = weight * kept + rows.observed[row + uint64(1), i]


@inline
def _visit(level: Record, memory: np.ndarray, rows: Record, recall: bool, update: bool) -> None:
    if update and level.histories:
        _observe(rows)
    stride, offset, straight = 0, 0, False
    for number in range(level.histories):
        if level.history_stride[number] != stride:
            stride = level.history_stride[number]
            line = int64(rows.index[uint64(rows.first)] % uint32(stride))
            size, offset = rows.count - rows.first, line - rows.first
            straight = size == 1 or (rows.straight != 0 and line + size <= stride)
            if not straight:
                for i in each(rows):
                    rows.other[i] = rows.index[i] - quotient(rows.index[i], 1 / stride) * uint32(stride)
        slot = uint64(level.history_slot[number])
        sums = memory[slot - uint64(FIRST_HISTORY) >> uint64(1), slot & uint64(1)]
        constants = _constants(level.history_slot[number])
        if straight:
            for i in each(rows):
                _exchange(sums, uint64(offset + i), rows, i, slot, constants, recall, update)
        else:
            for i in each(rows):
                _exchange(sums, uint64(rows.other[i]), rows, i, slot, constants, recall, update)


@step
def history_features(level: Record, memory: np.ndarray, rows: Record) -> None:
    """Set the features of nodes that do not depend on each other."""
    _visit(level, memory, rows, bool_(True), bool_(False))


@step
def update_history(level: Record, memory: np.ndarray, rows: Record) -> None:
    """Add the splits, whose k is known."""
    _visit(level, memory, rows, bool_(False), bool_(True))


@step
def replay_history(level: Record, memory: np.ndarray, rows: Record) -> None:
    """Both of those, node by node. The encoder knows every k, so its nodes may depend on each other."""
    _visit(level, memory, rows, bool_(True), bool_(True))
