"""Looking two cuts ahead.

A small source in a large flat block pays for no single cut. It pays for two: one at its near corner, and
one at its far corner. Only the first is made here; the search then finds the second, or a better one.
"""

import math

import numpy as np

from poissoncodec.base.jit import step
from poissoncodec.entropy.classes import LN2, ROUGH, bits_of, deviance, float_of, inline
from poissoncodec.models.recursive.areas import (
    ORIGIN,
    Areas,
    Triple,
    View,
    box,
    corner_rows,
    cut_saving,
    strip_sum,
)
from poissoncodec.models.recursive.batch import BATCH, COUNTS, SCORE, WEIGHTS

# The most deviant of N windows of flat noise scores about log N. A window must beat that by this much.
NOTABLE = 1.0
# Each face of a box is tried this many steps to either side, with steps that halve down to one cell.
REACH = 4


@step
def look_ahead(areas: Areas, view: View, middle: bool) -> tuple[int, float]:
    """The cut at the near corner of the most deviant box, and the nats saved by cutting the box out.

    The saving allows for naming both cuts and for the flags of the parts. With `middle`, the box starts
    in the middle half of the x axis.
    """
    sides = view.sides
    vertices = sides[0] * sides[1] * sides[2]
    total, weight = box(areas, sides, ORIGIN, sides)
    low, width = _deviant_window(areas, sides, total / weight, math.log(vertices) + NOTABLE, middle)
    if width == 0:
        return 0, 0.0
    low, high = _fit(areas, sides, low, width, float(total), weight)
    far = (
        high[0] if high[0] < sides[0] else low[0],
        high[1] if high[1] < sides[1] else low[1],
        high[2] if high[2] < sides[2] else low[2],
    )
    choice = low[0] * view.class_steps[0] + low[1] * view.class_steps[1] + low[2] * view.class_steps[2]
    inner = (sides[0] - low[0]) * (sides[1] - low[1]) * (sides[2] - low[2])
    first, parts = cut_saving(areas, view, ORIGIN, low)
    second, more = cut_saving(areas, view, low, far)
    return choice, first + second - math.log(float(vertices) * inner) - (parts + more) * LN2


@inline
def _deviant_window(areas: Areas, sides: Triple, rate: float, bar: float, middle: bool) -> tuple[Triple, int]:
    """The corner and width of the cube whose deviance is highest and above `bar`, or width 0.

    Widths are powers of two, and cubes overlap by half. They are clipped to the block.
    """
    lanes, skip = areas.lanes, sides[2] // 4 if middle else 0
    corner, found, width = (0, 0, 0), 0, 1
    while 2 * width <= max(sides[0], sides[1], sides[2]):
        hop = max(width // 2, 1)
        da, db, dx = min(width, sides[0]), min(width, sides[1]), min(width, sides[2])
        windows = (min(sides[2] - dx, sides[2] - skip) - skip) // hop + 1
        for a in range(0, sides[0] - da + 1, hop):
            for b in range(0, sides[1] - db + 1, hop):
                rows = corner_rows(sides, a, a + da, b, b + db)
                for done in range(0, windows, BATCH):
                    run, x = min(BATCH, windows - done), skip + done * hop
                    _windows(areas.counts, rows, (x, dx, hop), run, lanes[COUNTS:])
                    if len(areas.weights):
                        _windows(areas.weights, rows, (x, dx, hop), run, lanes[WEIGHTS:])
                    else:
                        for i in range(run):
                            lanes[WEIGHTS + i] = da * db * dx
                    top = 0
                    for i in range(run):
                        lanes[SCORE + i] = score = deviance(
                            lanes[COUNTS + i], rate * lanes[WEIGHTS + i], ROUGH
                        )
                        top = max(top, bits_of(score))
                    if float_of(top) > bar:
                        bar, found = float_of(top), width
                        for i in range(run):
                            if lanes[SCORE + i] == bar:
                                corner = (a, b, x + i * hop)
        width *= 2
    return corner, found


@inline
def _windows(
    table: np.ndarray, rows: tuple[int, int, int, int], along: Triple, run: int, out: np.ndarray
) -> None:
    x, length, hop = along
    for i in range(run):
        out[i] = strip_sum(table, rows, x + i * hop + length) - strip_sum(table, rows, x + i * hop)


@inline
def _fit(
    areas: Areas, sides: Triple, corner: Triple, width: int, total: float, weight: float
) -> tuple[Triple, Triple]:
    """Move a window's faces, one at a time, to where the box differs most from the rest of the block."""
    low, high = areas.axes[0], areas.axes[1]
    for axis in range(3):
        low[axis], high[axis] = corner[axis], min(corner[axis] + width, sides[axis])
    rate, best, hop = total / weight, 0.0, width
    while hop:
        for face in range(6):
            axis, moving = face >> 1, high if face & 1 else low
            start = kept = moving[axis]
            for shift in range(-REACH, REACH + 1):
                moving[axis] = start + shift * hop
                if 0 <= low[axis] < high[axis] <= sides[axis]:
                    count, share = box(areas, sides, (low[0], low[1], low[2]), (high[0], high[1], high[2]))
                    score = deviance(float(count), rate * share, ROUGH)
                    score += deviance(total - count, rate * (weight - share), ROUGH)
                    # The greater part of a block is no source: what is left over would be.
                    if score > best and 2 * share <= weight:
                        best, kept = score, moving[axis]
            moving[axis] = kept
        hop //= 2
    return (low[0], low[1], low[2]), (high[0], high[1], high[2])
