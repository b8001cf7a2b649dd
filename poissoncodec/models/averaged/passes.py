"""The two passes over a block's nodes: up to weigh each node's choices, and down to share out its counts.

The nodes lie in C order of their intervals, so each comes after its halves. Indexes are unsigned where that
spares numba's test for negative ones.
"""

import math

import numpy as np

from poissoncodec.base import jit
from poissoncodec.base.jit import Record
from poissoncodec.base.scalars import int64, uint64
from poissoncodec.models.averaged import choices
from poissoncodec.models.averaged.choices import BATCH, CUTS, GENTLE, NODES, SHARP

NODE = np.dtype(
    [
        ("count", float),
        ("exposure", float),
        ("fit", float),  # count log(count / exposure)
        ("saving", float),  # nats that the mixture of all its parses saves over homogeneity
        ("mass", float),  # expected counts, from the parses in which it is a node
        ("rate", float),  # from the parses in which it lies inside a homogeneous node
        ("mass_squared", float),  # The expected squares of those two give the posterior variance.
        ("rate_squared", float),
    ]
)
# Where an axis's intervals lie among all, and the one that the pass has reached.
AXIS = np.dtype([("first", np.int64), ("intervals", np.int64), ("stride", np.int64), ("at", np.int64)])


class Space:
    """A thread's memory, kept from block to block since fresh pages are slow."""

    def __init__(self, axes: int, nodes: int) -> None:
        self._nodes, self._parts = jit.aligned(nodes, NODE), np.empty((nodes, 2 * axes + 1), np.float32)
        self._batch, self._cuts = jit.aligned(1, NODES), jit.aligned(axes, CUTS)

    def average(self, counts: np.ndarray, exposure: np.ndarray, tables: list[np.ndarray]) -> np.ndarray:
        """What the roots in `tables`, the intervals of each axis, add to each rate and to its square."""
        shape = [len(table) for table in tables]
        nodes, intervals = self._nodes[: math.prod(shape)], np.concatenate(tables)
        axes = np.zeros(len(shape), AXIS)
        axes["first"], axes["intervals"] = np.cumsum(shape) - shape, shape
        axes["stride"] = len(nodes) // np.cumprod(shape)
        cells = nodes.reshape(shape)[tuple(map(slice, counts.shape))]
        cells["count"], cells["exposure"] = counts, exposure
        weigh(nodes, self._parts, intervals, axes, self._batch, self._cuts)
        share_out(nodes, self._parts, intervals, axes)
        with np.errstate(invalid="ignore"):
            rates = cells["rate"] + cells["mass"] / cells["exposure"]
            return np.stack([rates, cells["rate_squared"] + cells["mass_squared"] / cells["exposure"] ** 2])


@jit.kernel
def weigh(
    nodes: np.ndarray,
    parts: np.ndarray,
    intervals: np.ndarray,
    axes: np.ndarray,
    batches: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Fill each node and its row of `parts`: the probability of each cut on each axis, and then of none."""
    batch, size = batches[0], 0
    for index in range(len(nodes)):
        node = nodes[index]
        priors, latest = _add_halves(nodes, index, intervals, axes)
        node.fit = node.count * math.log(node.count / node.exposure) if node.count else 0.0
        node.saving = node.rate = node.rate_squared = 0.0
        if node.count and priors:
            if size == BATCH or (size and latest >= batch.index[0]):  # A half may still be in the batch.
                _settle(nodes, parts, batch, cuts, size)
                size = 0
            _enter(nodes, index, intervals, axes, priors, batch, cuts, uint64(size))
            size += 1
        _step(axes, 1)
    _settle(nodes, parts, batch, cuts, size)


@jit.inline
def _add_halves(nodes: np.ndarray, index: int, intervals: np.ndarray, axes: np.ndarray) -> tuple[float, int]:
    """Set a node's count, exposure and mass. Return the sum of its axes' priors, and its latest half."""
    root, priors, left, right = 1.0, 0.0, uint64(0), uint64(0)
    for axis in range(len(axes)):
        interval = _interval(intervals, axes[axis])
        root *= interval.root
        if interval.prior:
            priors += interval.prior
            left, right = _halves(index, interval, axes[axis])
    node = nodes[index]
    if priors:
        node.count = nodes[left].count + nodes[right].count
        node.exposure = nodes[left].exposure + nodes[right].exposure
    node.mass = root * node.count
    node.mass_squared = node.mass * (node.count + 1)
    return priors, int64(max(left, right))


@jit.inline
def _enter(
    nodes: np.ndarray,
    index: int,
    intervals: np.ndarray,
    axes: np.ndarray,
    priors: float,
    batch: Record,
    cuts: np.ndarray,
    j: int,
) -> None:
    """Copy a node and its halves into place `j` of the batch."""
    node, best, scale = nodes[index], 0.0, 1 / priors
    per_exposure = 1 / node.exposure
    for axis in range(len(axes)):
        interval, cut = _interval(intervals, axes[axis]), cuts[axis]
        first, second = _halves(index, interval, axes[axis])
        left, right = nodes[first], nodes[second]
        # Rounding can make the gain negative, and an axis that cannot be cut has none.
        gain = max(left.fit + right.fit - node.fit, 0.0) if interval.prior else 0.0
        saving = gain + left.saving + right.saving
        cut.prior[j], cut.gain[j], cut.saving[j] = interval.prior * scale, gain, saving
        cut.telling[j] = choices.telling_counts(left, right, per_exposure)
        best = max(best, saving)
    batch.index[j], batch.saving[j] = index, best


@jit.step
def _settle(nodes: np.ndarray, parts: np.ndarray, batch: Record, cuts: np.ndarray, size: int) -> None:
    choices.weigh_batch(batch, cuts, size)
    for j in range(size):
        index, scale = uint64(batch.index[j]), 1 / batch.total[j]
        nodes[index].saving = batch.saving[j] + math.log(batch.total[j])
        for axis in range(len(cuts)):
            parts[index, 2 * axis] = cuts[axis].sharp[j] * scale
            parts[index, 2 * axis + 1] = cuts[axis].gentle[j] * scale
        parts[index, 2 * len(cuts)] = batch.whole[j] * scale


@jit.kernel
def share_out(nodes: np.ndarray, parts: np.ndarray, intervals: np.ndarray, axes: np.ndarray) -> None:
    """Pass each node's mass and rate down, until the cells have it all."""
    for index in range(len(nodes) - 1, -1, -1):
        _step(axes, -1)
        node, divisible, whole = nodes[index], False, 1.0
        if not node.exposure:
            continue
        per_exposure, scale = 1 / node.exposure, 0.0
        for axis in range(len(axes)):
            interval = _interval(intervals, axes[axis])
            if not interval.prior:
                continue
            first, second = _halves(index, interval, axes[axis])
            if node.count:  # Without counts, every parse of it is flat.
                if not divisible:
                    scale = 1 / _sum(parts[index])
                    whole = parts[index, 2 * len(axes)] * scale
                sharp, gentle = parts[index, 2 * axis] * scale, parts[index, 2 * axis + 1] * scale
                _divide(node, nodes[first], nodes[second], per_exposure, sharp, gentle)
            divisible = True
        if divisible:  # Any one pair of halves covers the node.
            for half in (nodes[first], nodes[second]):
                half.rate += node.rate + whole * per_exposure * node.mass
                half.rate_squared += (
                    node.rate_squared + whole * per_exposure * per_exposure * node.mass_squared
                )


@jit.inline
def _divide(
    node: Record, left: Record, right: Record, per_exposure: float, sharp: float, gentle: float
) -> None:
    """Give the halves their posterior shares of the mass, under two cuts of these probabilities."""
    telling, per_count = choices.telling_counts(left, right, per_exposure), 1 / node.count
    for strength, probability in ((SHARP, sharp), (GENTLE, gentle)):
        doubt = choices.doubt_of(strength, telling)
        of_exposure, of_count = doubt * per_exposure, (1 - doubt) * per_count
        p = of_exposure * left.exposure + of_count * left.count
        q = of_exposure * right.exposure + of_count * right.count
        mass, squared, variance = probability * node.mass, probability * node.mass_squared, p * q * of_count
        left.mass += mass * p
        right.mass += mass * q
        left.mass_squared += squared * (p * p + variance)
        right.mass_squared += squared * (q * q + variance)


@jit.inline
def _sum(row: np.ndarray) -> float:
    """Probabilities are stored as float32, but a bright cell's variance needs them to add up to 1."""
    total = 0.0
    for column in range(len(row)):
        total += row[column]
    return total


@jit.inline
def _interval(intervals: np.ndarray, axis: Record) -> Record:
    return intervals[uint64(axis.first + axis.at)]


@jit.inline
def _halves(index: int, interval: Record, axis: Record) -> tuple[int, int]:
    return uint64(index - interval.left * axis.stride), uint64(index - interval.right * axis.stride)


@jit.inline
def _step(axes: np.ndarray, by: int) -> None:
    """Move `at` to the next node or the one before, wrapping between the last and the first."""
    for number in range(len(axes) - 1, -1, -1):
        axis = axes[number]
        axis.at += by
        if 0 <= axis.at < axis.intervals:
            return
        axis.at -= by * axis.intervals
