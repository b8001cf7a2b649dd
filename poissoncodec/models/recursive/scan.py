"""The best cut of one block.

Every vertex gets a rough score in vectorised loops, and only those that may be the best get an exact one.
"""

import math

import numpy as np

from poissoncodec.base.jit import step
from poissoncodec.entropy.classes import (
    ROUGH,
    TINY,
    ZERO,
    bits_of,
    deviance,
    float_of,
    inline,
    rough_log,
    stirling,
)
from poissoncodec.models.recursive.areas import (
    ORIGIN,
    Areas,
    Triple,
    View,
    box,
    corner_rows,
    cut_saving,
    half,
    strip_sum,
)
from poissoncodec.models.recursive.batch import BATCH, COUNTS, FACTOR, LEFT, NAME, SCORE, WEIGHTS

# Lengths this close, in nats, are tied. The lower class wins a tie, so no cut wins any.
TIE = 1e-10
# Two rough scores may be out of order by this many nats, plus this fraction of their size.
SLACK, RELATIVE_SLACK = 0.25, 2e-5


@inline
def vertex_of(view: View, choice: int) -> Triple:
    sides, steps = view.sides, view.class_steps
    return choice // steps[0] % sides[0], choice // steps[1] % sides[1], choice // steps[2] % sides[2]


@inline
def margin(side: int, middle: bool) -> int:
    """The least distance from a cut to either end of an axis."""
    return max(side // 4, 1) if middle else 1


@inline
def _allowed(offset: int, side: int, middle: bool) -> bool:
    return offset == 0 or min(offset, side - offset) >= margin(side, middle)


@step
def best_cut(areas: Areas, view: View, price: float, middle: bool) -> tuple[int, float]:
    """The class that saves most, and its saving in nats; or class 0 if none saves more than `price`.

    With `middle`, only cuts in the middle half of each axis are tried.
    """
    sides = view.sides
    total, weight = box(areas, sides, ORIGIN, sides)
    rate, shift = total / weight, math.log(stirling(total))
    choice, best, filled = ZERO, price, ZERO
    edge = margin(sides[2], middle)
    for a in range(sides[0]):
        for b in range(sides[1]):
            if not (_allowed(a, sides[0], middle) and _allowed(b, sides[1], middle)):
                continue
            x = ZERO
            while x <= sides[2] - edge:
                run = 1 if x == 0 and edge > 1 else min(BATCH - filled, sides[2] - edge + 1 - x)
                _gather(areas, view, (a, b, x), run, filled)
                filled += run
                x = max(x + run, edge)
                if filled == BATCH:
                    choice, best = _judge(areas, view, filled, rate, shift, choice, best)
                    filled = ZERO
    return _judge(areas, view, filled, rate, shift, choice, best)


@inline
def _gather(areas: Areas, view: View, vertex: Triple, run: int, lane: int) -> None:
    """Put the parts of `run` vertices along x into the lanes. Only a part with no cells has weight 0."""
    sides, steps, lanes = view.sides, view.part_steps, areas.lanes
    a, b, x = vertex
    name = a * view.class_steps[0] + b * view.class_steps[1] + x * view.class_steps[2]
    for i in range(run):
        lanes[np.uint64(NAME + lane + i)] = name + i * view.class_steps[2]
    for part in range(view.parts):
        if part & steps[2]:
            continue
        a0, a1 = half(0, a, sides[0], (part & steps[0]) == steps[0])
        b0, b1 = half(0, b, sides[1], (part & steps[1]) == steps[1])
        rows = corner_rows(sides, a0, a1, b0, b1)
        low, high = part * BATCH + lane, (part + steps[2]) * BATCH + lane
        count = strip_sum(areas.counts, rows, sides[2])
        for i in range(run):
            before = strip_sum(areas.counts, rows, x + i)
            lanes[np.uint64(COUNTS + low + i)] = before
            lanes[np.uint64(COUNTS + high + i)] = count - before
        area = float((a1 - a0) * (b1 - b0))
        if len(areas.weights) and area:
            weight = strip_sum(areas.weights, rows, sides[2])
            for i in range(run):
                share = strip_sum(areas.weights, rows, x + i)
                lanes[np.uint64(WEIGHTS + low + i)] = max(share, TINY) if x + i else 0.0
                lanes[np.uint64(WEIGHTS + high + i)] = max(weight - share, TINY)
        else:
            for i in range(run):
                lanes[np.uint64(WEIGHTS + low + i)] = area * (x + i)
                lanes[np.uint64(WEIGHTS + high + i)] = area * (sides[2] - x - i)


@inline
def _score(lanes: np.ndarray, parts: int, filled: int, rate: float) -> float:
    """Score each lane roughly with its saving plus log(stirling(total)), and return the highest score.

    This is `classes.saving` with Gosper's form of stirling(k)^2, 2 pi k + pi / 3.
    """
    padded = np.uint64((filled + 7) & -8)  # Whole vectors cost less than a scalar remainder.
    # A signed index might count from the end, which would keep the loops from vectorising.
    scores, factors, lefts = np.uint64(SCORE), np.uint64(FACTOR), np.uint64(LEFT)
    for i in range(padded):
        lanes[scores + i], lanes[factors + i], lanes[lefts + i] = 0.0, 1.0, 1.0
    for part in range(parts - 1, -1, -1):
        counts, weights = lanes[COUNTS + part * BATCH :], lanes[WEIGHTS + part * BATCH :]
        sent = 1.0 if part < parts - 1 else 0.0
        for i in range(padded):
            count, weight = counts[i], weights[i]
            lanes[lefts + i] = left = lanes[lefts + i] + count
            lanes[factors + i] *= 2 * math.pi * count + math.pi / 3
            lanes[scores + i] += deviance(count, rate * weight, ROUGH) - rough_log(left) * sent * (weight > 0)
    top = 0
    for i in range(np.uint64(filled)):
        score = lanes[scores + i] + 0.5 * rough_log(lanes[factors + i])
        lanes[scores + i] = score
        top = max(top, bits_of(score))
    return float_of(top)


@step
def _judge(
    areas: Areas, view: View, filled: int, rate: float, shift: float, choice: int, best: float
) -> tuple[int, float]:
    """The better of (choice, best) and the vertices in the lanes."""
    top = _score(areas.lanes, view.parts, filled, rate)
    bar = max(top, best + shift) * (1 - RELATIVE_SLACK) - SLACK - 0.06 * (view.parts - 1)
    if top < bar:
        return choice, best
    for i in range(filled):
        if areas.lanes[SCORE + i] >= bar and areas.lanes[NAME + i]:
            name = int(areas.lanes[NAME + i])
            saved = cut_saving(areas, view, ORIGIN, vertex_of(view, name))[0]
            if saved > best + TIE or (saved > best - TIE and name < choice):
                choice, best = name, saved
    return choice, best
