"""The summed-area tables of one block, and the saving of a cut read from them.

Every block is seen as three axes, a, b and x, with any others summed out. Rows run along x.
"""

from typing import Any, NamedTuple

import numpy as np

from poissoncodec.base.jit import step
from poissoncodec.entropy.classes import ZERO, inline, saving
from poissoncodec.models.cells import Cells
from poissoncodec.models.protocol import Regions
from poissoncodec.models.recursive.batch import END
from poissoncodec.models.recursive.blocks import CUT_AXES, may_cut

Triple = tuple[int, int, int]
ORIGIN = (ZERO, ZERO, ZERO)

# Rows follow the array's memory unless that makes them too short to vectorise.
SHORT_ROW = 24


class Areas(NamedTuple):
    """Room for any block of a tile. `weights` is empty when every cell weighs 1."""

    counts: np.ndarray
    weights: np.ndarray
    lanes: np.ndarray
    part_counts: np.ndarray
    part_weights: np.ndarray
    offsets: np.ndarray
    axes: np.ndarray


class View(NamedTuple):
    """A block along a, b and x: its sides, and what each adds to a class and to a part's number."""

    sides: Triple
    class_steps: Triple
    part_steps: Triple
    parts: int


def areas_for(size: int, weighted: bool) -> Areas:
    room = 2 * size + 2  # A row of zeros, and a zero at the start of each row.
    return Areas(
        np.empty(room, np.int64),
        np.empty(room if weighted else 0),
        np.zeros(END),
        np.empty(1 << CUT_AXES, np.int64),
        np.empty(1 << CUT_AXES),
        np.empty(size, np.int64),
        np.empty((4, CUT_AXES), np.int64),
    )


@inline
def row_at(sides: Triple, a: int, b: int) -> int:
    """Where the sums over [0, a) and [0, b) start in a table."""
    return ((a - 1) * sides[1] + b) * (sides[2] + 1) if a > 0 and b > 0 else 0


@inline
def corner_rows(sides: Triple, a0: int, a1: int, b0: int, b1: int) -> tuple[int, int, int, int]:
    return row_at(sides, a1, b1), row_at(sides, a0, b1), row_at(sides, a1, b0), row_at(sides, a0, b0)


@inline
def strip_sum(table: np.ndarray, rows: tuple[int, int, int, int], x: int) -> Any:
    """The sum over [0, x) of the strip between four corner rows."""
    return (table[np.uint64(rows[0] + x)] - table[np.uint64(rows[1] + x)]) - (
        table[np.uint64(rows[2] + x)] - table[np.uint64(rows[3] + x)]
    )


@step
def box(areas: Areas, sides: Triple, low: Triple, high: Triple) -> tuple[int, float]:
    """The count and the weight of a box."""
    rows = corner_rows(sides, low[0], high[0], low[1], high[1])
    count = strip_sum(areas.counts, rows, high[2]) - strip_sum(areas.counts, rows, low[2])
    if len(areas.weights):
        return count, strip_sum(areas.weights, rows, high[2]) - strip_sum(areas.weights, rows, low[2])
    return count, float((high[0] - low[0]) * (high[1] - low[1]) * (high[2] - low[2]))


@inline
def half(low: int, vertex: int, high: int, upper: int) -> tuple[int, int]:
    """One side of a cut. An axis that is not cut has only its upper side."""
    return (vertex, high) if upper else (low, vertex)


@step
def cut_saving(areas: Areas, view: View, low: Triple, vertex: Triple) -> tuple[float, int]:
    """L0 - Li in nats for the box from `low` to the block's far corner, and the number of parts.

    The parts' counts are left in `areas.part_counts`.
    """
    sides, steps = view.sides, view.part_steps
    parts = ZERO
    for part in range(view.parts):
        a0, a1 = half(low[0], vertex[0], sides[0], (part & steps[0]) == steps[0])
        b0, b1 = half(low[1], vertex[1], sides[1], (part & steps[1]) == steps[1])
        x0, x1 = half(low[2], vertex[2], sides[2], (part & steps[2]) == steps[2])
        if a0 < a1 and b0 < b1 and x0 < x1:
            areas.part_counts[parts], areas.part_weights[parts] = box(
                areas, sides, (a0, b0, x0), (a1, b1, x1)
            )
            parts += 1
    return saving(areas.part_counts, areas.part_weights, ZERO, parts)[0], parts


@step
def load(areas: Areas, cells: Cells, blocks: Regions, row: int) -> View:
    """Fill the tables for a block."""
    sides, strides, class_steps, part_steps = areas.axes[0], areas.axes[1], areas.axes[2], areas.axes[3]
    for slot in range(CUT_AXES):
        sides[slot], strides[slot], class_steps[slot], part_steps[slot] = 1, 0, 1, 0
    slot, vertices, parts, summed = CUT_AXES, 1, 1, ZERO + 1
    areas.offsets[0] = 0
    for axis in range(len(cells.strides) - 1, -1, -1):
        side, stride = blocks.stop[row, axis] - blocks.start[row, axis], cells.strides[axis]
        for each in range(summed):
            areas.offsets[each] += blocks.start[row, axis] * stride
        if may_cut(blocks, row, axis):
            slot -= 1
            sides[slot], strides[slot], class_steps[slot], part_steps[slot] = side, stride, vertices, parts
            vertices *= side
            parts *= 2
        else:
            for each in range(summed, summed * side):
                areas.offsets[each] = areas.offsets[each - summed] + stride
            summed *= side

    a, b, x = 0, 1, 2
    if sides[x] < SHORT_ROW and sides[b] > sides[x]:
        b, x = x, b
    if sides[x] < SHORT_ROW and sides[a] > sides[x]:
        a, x = x, a
    shape, steps = (sides[a], sides[b], sides[x]), (strides[a], strides[b], strides[x])
    offsets = areas.offsets[:summed]
    if len(cells.narrow):
        _accumulate(cells.narrow, offsets, shape, steps, areas.counts)
    else:
        _accumulate(cells.wide, offsets, shape, steps, areas.counts)
    if len(cells.exposure):
        _accumulate(cells.exposure, offsets, shape, steps, areas.weights)
    elif len(cells.live):
        _accumulate(cells.live, offsets, shape, steps, areas.weights)
    return View(
        shape,
        (class_steps[a], class_steps[b], class_steps[x]),
        (part_steps[a], part_steps[b], part_steps[x]),
        parts,
    )


@step
def _accumulate(
    values: np.ndarray, offsets: np.ndarray, sides: Triple, steps: Triple, table: np.ndarray
) -> None:
    """Make the summed-area table of `values`, adding up the layers that start at `offsets`."""
    for x in range(sides[2] + 1):
        table[x] = 0
    for a in range(sides[0]):
        for b in range(sides[1]):
            here, above, beside, both = corner_rows(sides, a, a + 1, b, b + 1)
            cell = a * steps[0] + b * steps[1]
            table[here] = running = table[0]
            if len(offsets) == 1 and a == 0:  # All rows of a series or an image.
                cell += offsets[0]
                for x in range(1, sides[2] + 1):
                    running += values[np.uint64(cell)]
                    cell += steps[2]
                    table[np.uint64(here + x)] = running + table[np.uint64(beside + x)]
                continue
            for x in range(1, sides[2] + 1):
                running += values[np.uint64(cell + offsets[0])]
                layer = 1
                while layer < len(offsets):
                    running += values[np.uint64(cell + offsets[layer])]
                    layer += 1
                cell += steps[2]
                rest = table[np.uint64(beside + x)] - table[np.uint64(both + x)]
                table[np.uint64(here + x)] = running + table[np.uint64(above + x)] + rest
