"""The two passes over a block's nodes: up to weigh each node's choices, and down to share out its counts.

The nodes lie in C order of their intervals, so each comes after its halves. Indexes are unsigned where that
spares numba's test for negative ones.
"""

import math

import numpy as np
from numba import int64, uint64

from poissoncodec.base import jit
from poissoncodec.base.jit import Record
from poissoncodec.models.averaged.choices import BATCH, CUTS, NODES, weigh_batch

NODE = np.dtype(
    [
        ("count", float),
        ("exposure", float),
        ("fit", float),  # count log(count / exposure)
        ("saving", float),  # nats that the mixture of all its parses saves over homogeneity
        ("mass", float),  # expected counts, from the parses in which it is a node
        ("rate", float),  # from the parses in which it lies inside a homogeneous node
    ]
)
# Where an axis's intervals lie among all, and the one that the pass has reached.
AXIS = np.dtype([("first", np.int64), ("intervals", np.int64), ("stride", np.int64), ("at", np.int64)])


class Space:
    """A thread's memory, kept from block to block since fresh pages are slow."""

    def __init__(self, axes: int, nodes: int) -> None:
        self._nodes, self._parts = np.empty(nodes, NODE), np.empty((nodes, 2 * axes + 1), np.float32)
        self._batch, self._cuts = jit.aligned(1, NODES), jit.aligned(axes, CUTS)

    def average(self, counts: np.ndarray, exposure: np.ndarray, tables: list[np.ndarray]) -> np.ndarray:
        """What the roots in `tables`, the intervals of each axis, add to each cell's rate."""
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
            return cells["rate"] + cells["mass"] / cells["exposure"]


@jit.kernel
def weigh(
    nodes: np.ndarray,
    parts: np.ndarray,
    intervals: np.ndarray,
    axes: np.ndarray,
    batches: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Fill each node and its row of `parts`: what of its mass each half gets on each axis, and what stays."""
    batch, size = batches[0], 0
    for index in range(len(nodes)):
        node = nodes[index]
        priors, latest = _add_halves(nodes, index, intervals, axes)
        node.fit = node.count * math.log(node.count / node.exposure) if node.count else 0.0
        node.saving = node.rate = 0.0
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
    for axis in range(len(axes)):
        interval, cut = _interval(intervals, axes[axis]), cuts[axis]
        first, second = _halves(index, interval, axes[axis])
        left, right = nodes[first], nodes[second]
        # Rounding can make the gain negative, and an axis that cannot be cut has none.
        gain = max(left.fit + right.fit - node.fit, 0.0) if interval.prior else 0.0
        saving = gain + left.saving + right.saving
        cut.prior[j], cut.gain[j], cut.saving[j] = interval.prior * scale, gain, saving
        cut.left_count[j], cut.left_exposure[j] = left.count, left.exposure
        cut.right_count[j], cut.right_exposure[j] = right.count, right.exposure
        best = max(best, saving)
    batch.index[j], batch.count[j], batch.exposure[j], batch.saving[j] = (
        index,
        node.count,
        node.exposure,
        best,
    )


@jit.step
def _settle(nodes: np.ndarray, parts: np.ndarray, batch: Record, cuts: np.ndarray, size: int) -> None:
    weigh_batch(batch, cuts, size)
    for j in range(size):
        index, scale = uint64(batch.index[j]), 1 / batch.total[j]
        nodes[index].saving = batch.saving[j] + math.log(batch.total[j])
        for axis in range(len(cuts)):
            parts[index, 2 * axis] = cuts[axis].left[j] * scale
            parts[index, 2 * axis + 1] = cuts[axis].right[j] * scale
        parts[index, 2 * len(cuts)] = batch.whole[j] * scale


@jit.kernel
def share_out(nodes: np.ndarray, parts: np.ndarray, intervals: np.ndarray, axes: np.ndarray) -> None:
    """Pass each node's mass and rate down, until the cells have it all."""
    for index in range(len(nodes) - 1, -1, -1):
        _step(axes, -1)
        node, divisible = nodes[index], False
        for axis in range(len(axes)):
            interval = _interval(intervals, axes[axis])
            if interval.prior:
                divisible, (left, right) = True, _halves(index, interval, axes[axis])
                if node.count:
                    nodes[left].mass += node.mass * parts[index, 2 * axis]
                    nodes[right].mass += node.mass * parts[index, 2 * axis + 1]
        if divisible and node.exposure:  # Any one pair of halves covers the node.
            whole = parts[index, 2 * len(axes)] if node.count else 1.0
            rate = node.rate + node.mass * whole / node.exposure
            nodes[left].rate += rate
            nodes[right].rate += rate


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
