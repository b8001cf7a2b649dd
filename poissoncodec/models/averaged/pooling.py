"""Cells that the average cannot tell apart pool their counts, along curves that boxes fit badly."""

import itertools
import math

import numpy as np

from poissoncodec.base.geometry import Box, Shape
from poissoncodec.base.progress import Meter
from poissoncodec.base.threads import spread
from poissoncodec.models.averaged.likeness import pool

# The most cells that one pools with: in an image, those within 12 pixels.
NEIGHBOURS = 440
# With more axes, a block would be nearly all margin.
MOST_AXES = 4
BLOCK_CELLS = 1 << 17
# Cells worked on at a time, so that their rows stay in the cache from one neighbour to the next.
STRETCH = 1 << 12
# A variance is a difference of squares, so below this share of one it is rounding. Such cells stay put.
LEAST_VARIANCE = 1e-14


def pooled(
    counts: np.ndarray,
    exposure: np.ndarray,
    rates: np.ndarray,
    variances: np.ndarray,
    threads: int | None,
    meter: Meter,
) -> np.ndarray:
    """`rates`, moved toward the pooled ones in place. The total count is kept."""
    if counts.ndim > MOST_AXES or counts.size == 1:
        return rates
    offsets = _offsets(counts.shape)
    boxes = _boxes(counts.shape)

    def work(box: Box) -> tuple[Box, np.ndarray]:
        return box, _moves(box, offsets, counts, exposure, rates, variances)

    moves, gained, lost = np.empty(counts.shape), 0.0, 0.0
    for box, move in spread(work, boxes, len(boxes), threads):
        moves[box], moved = move, move * exposure[box]
        gained, lost = gained + moved[moved > 0].sum(), lost - moved[moved < 0].sum()
        meter.advance(move.size)
    # Holding back the larger side keeps the total, and leaves alone the sources that did not move.
    if min(gained, lost) > 0:
        larger = moves > 0 if gained > lost else moves < 0
        np.multiply(moves, min(gained, lost) / max(gained, lost), moves, where=larger)
        rates += moves
    return rates


def _offsets(shape: Shape) -> np.ndarray:
    """The steps to the nearest cells, one of each opposite pair."""
    offsets = np.zeros((1, 0), np.int64)
    for length in shape:
        steps = np.arange(max(1 - length, -NEIGHBOURS), min(length, NEIGHBOURS + 1))
        offsets = np.column_stack([offsets.repeat(len(steps), 0), np.tile(steps, len(offsets))])
        if len(offsets) > NEIGHBOURS + 1:
            distances = (offsets**2).sum(1)
            offsets = offsets[distances < np.sort(distances)[NEIGHBOURS + 1]]
    return offsets[len(offsets) // 2 + 1 :]


def _boxes(shape: Shape) -> list[Box]:
    sides = list(shape)
    while math.prod(sides) > BLOCK_CELLS:
        sides[np.argmax(sides)] = -(-max(sides) // 2)
    spans = (
        [slice(at, min(at + side, n)) for at in range(0, n, side)]
        for n, side in zip(shape, sides, strict=True)
    )
    return list(itertools.product(*spans))


def _moves(box: Box, offsets: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
    """How far each rate of a box moves. The pooled rate and its own are weighed by their precisions."""
    margins = (abs(offsets).max(0) + 1).tolist()
    outer = tuple(slice(max(s.start - m, 0), s.stop + m) for s, m in zip(box, margins, strict=True))
    core = tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(box, outer, strict=True))
    # Rows lie end to end. Where the array ends, empty cells keep one from reaching the next.
    inner = arrays[0][outer].shape
    shape = [max(n, c.stop + m, n + m - c.start) for n, c, m in zip(inner, core, margins, strict=True)]
    strides = math.prod(shape) // np.cumprod(shape)
    steps = offsets @ strides
    lead = int(steps.max() + strides.sum())
    cells, sums = np.zeros((2, 4, math.prod(shape) + 2 * lead))

    def shaped(rows: np.ndarray) -> np.ndarray:
        return rows[:, lead:-lead].reshape(-1, *shape)

    shaped(cells)[:, *map(slice, inner)] = [array[outer] for array in arrays]
    counts, exposure, rate, variance = cells
    variance[~(variance > LEAST_VARIANCE * rate**2)] = np.finfo(float).tiny
    rate[exposure == 0], variance[exposure == 0] = 0, np.inf  # These differ from nothing.
    sums[:] = counts, exposure, exposure, exposure * rate
    last = lead + int(np.dot([c.stop - 1 for c in core], strides))
    first = max(lead + int(np.dot([c.start for c in core], strides) - steps.max()), lead)
    stretch = max(STRETCH, 8 * int(strides.sum()))
    pool(cells, sums, steps, strides, first, last + 1, np.empty((3, stretch + 2 * strides.sum())))

    _, exposure, rate, variance = shaped(cells)[:, *core]
    counts, exposed, exposed_twice, expected = shaped(sums)[:, *core]
    with np.errstate(invalid="ignore", divide="ignore"):
        # The pooled rate errs by its noise, and by how the others' rates differ from this one.
        error = rate * exposed_twice / exposed**2 + (expected / exposed - rate) ** 2
        return np.where(exposure > 0, (counts / exposed - rate) * (variance / (variance + error)), 0.0)
