"""Chooses the roots' size and the number of shifts for an array, and deals the roots out to blocks."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poissoncodec.base.geometry import Box, Shape
from poissoncodec.models.averaged.intervals import Roots, tilings

# No average is wider than a root. Between these sizes, it is as large as holds this many cells with counts.
LEAST_ROOT_CELLS, MOST_ROOT_CELLS, ROOT_OCCUPIED = 1 << 12, 1 << 16, 512
# With three axes or more, larger roots overlap too much for the 2% of the error that they save.
MOST_CUBE_ROOT_CELLS = 1 << 14
# A quarter as many shifts raise an image's error by 4%.
MOST_SHIFTS = 64
# Time goes with the nodes, so arrays of many axes get fewer shifts.
MOST_NODES_A_CELL = 100
# What a thread holds for a block: about 100 MB.
BLOCK_NODES = 1_250_000
# A longer block would save no overlap worth having, and leave threads idle.
BLOCK_SIDE = 1 << 15


class Block(NamedTuple):
    """The roots that are every combination of some roots on each axis."""

    roots: tuple[Roots, ...]

    @property
    def box(self) -> Box:
        return tuple(roots.span for roots in self.roots)

    def axes(self) -> list[np.ndarray]:
        return [roots.intervals() for roots in self.roots]


def plan(shape: Shape, occupied: int) -> tuple[list[Block], int]:
    """The blocks of an array in which `occupied` cells have counts, and the most nodes in one of them."""
    sides = _sides(shape, occupied)
    shifts = _doubled(sides, _affordable)
    rows = list(map(tilings, shape, sides, shifts))
    taken = [
        min(len(r), n * max(BLOCK_SIDE // side, 1)) for r, n, side in zip(rows, shifts, sides, strict=True)
    ]

    def grouped(axis: int) -> list[Roots]:
        firsts = range(0, len(rows[axis]), taken[axis])
        return [Roots.of(rows[axis][first : first + taken[axis]], shifts[axis]) for first in firsts]

    groups = list(map(grouped, range(len(shape))))
    intervals = list(map(_most_intervals, groups))
    while math.prod(intervals) > BLOCK_NODES:  # This ends, since `_sides` lets one root fit.
        axis = max(range(len(shape)), key=lambda axis: (taken[axis] - 1) / shifts[axis])
        taken[axis] = taken[axis] * 7 // 8
        groups[axis] = grouped(axis)
        intervals[axis] = _most_intervals(groups[axis])
    return list(map(Block, itertools.product(*groups))), math.prod(intervals)


def _most_intervals(groups: list[Roots]) -> int:
    return max(len(roots.intervals()) for roots in groups)


def _sides(shape: Shape, occupied: int) -> list[int]:
    most = MOST_ROOT_CELLS if len(shape) < 3 else MOST_CUBE_ROOT_CELLS
    cells = np.clip(ROOT_OCCUPIED * math.prod(shape) / max(occupied, 1), LEAST_ROOT_CELLS, most)

    def fits(sides: list[int]) -> bool:
        # With the slivers that join it, a root is less than twice its side.
        widest = [n if n < 2 * side else (3 * side - 1) // 2 for n, side in zip(shape, sides, strict=True)]
        return (
            math.prod(map(min, sides, shape)) <= cells and math.prod(2 * n - 1 for n in widest) <= BLOCK_NODES
        )

    return _doubled(list(shape), fits)


def _affordable(shifts: list[int]) -> bool:
    """On an axis with 2^k shifts, k + 1 widths lie at every position; the rest add up to one more."""
    nodes = math.prod(n.bit_length() + 1 for n in shifts)
    return math.prod(shifts) <= MOST_SHIFTS and nodes <= MOST_NODES_A_CELL


def _doubled(enough: list[int], allowed: Callable[[list[int]], bool]) -> list[int]:
    """Powers of two, doubled in turn from the last axis, until each is enough or no more is allowed."""
    found = [1] * len(enough)
    for _ in range(max(enough).bit_length()):
        for axis in reversed(range(len(found))):
            trial = [*found[:axis], 2 * found[axis], *found[axis + 1 :]]
            if found[axis] < enough[axis] and allowed(trial):
                found = trial
    return found
