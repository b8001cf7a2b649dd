"""Reduces a field of any size and number of axes to what fits in a picture."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.tiles import blocks

# More steps than these along an axis would be finer than the picture's own pixels.
IMAGE_STEPS, SERIES_STEPS = 1024, 4096
# With this many steps, each one is sure of a pixel: a lone count or a saturated cell stays in sight.
BOLD_STEPS = 384
# The most cells that a picture expands to a full-shape array in memory: 2 GB of float64.
MOST_CELLS = 1 << 28


class Scene(NamedTuple):
    """Counts a cell on a grid of blocks, NaN where a block has no live cell.

    `marked` and `saturated` are bool arrays of the full `shape`, or None when there are none to show.
    """

    rates: np.ndarray
    block: tuple[int, ...]
    shape: tuple[int, ...]
    marked: np.ndarray | None = None
    saturated: np.ndarray | None = None


class Projection(NamedTuple):
    """Values on one or two axes, and for each axis the cell positions at which steps begin and end."""

    values: np.ndarray
    edges: list[np.ndarray]


def is_saturated(marks: np.ndarray) -> np.ndarray:
    """Which marks are the top of their dtype's range."""
    return marks == (np.iinfo(marks.dtype).max if marks.dtype.kind in "iu" else np.inf)


def of_regions(regions: np.ndarray, shape: tuple[int, ...]) -> Scene:
    """A field too large to expand: each region's count is spread over the blocks that it touches."""
    block = np.ones(len(shape), np.int64)
    while math.prod((grid := -(-np.array(shape) // block)).tolist()) > 4 * IMAGE_STEPS**2:
        block[grid.argmax()] *= 2
    sums = np.zeros(grid)
    for start, stop, count in regions[["start", "stop", "count"]]:
        touched = sums[tuple(map(slice, start // block, -(-stop // block)))]
        touched += count / touched.size
    sides = tuple(block.tolist())
    return Scene(sums / blocks.sizes(shape, sides), sides, shape)


def choose_axes(shape: tuple[int, ...], given: tuple[int, ...] | None) -> list[tuple[int, ...]]:
    """The axes of each panel: a series, an image, or an image and a spectrum."""
    if not shape or not math.prod(shape):
        raise PmdlError(f"an array of shape {shape} has nothing to draw")
    long = [axis for axis, length in enumerate(shape) if length > 1] or [0]
    if given is None:
        # Of neighbouring axes, the two of most alike lengths are most likely the image's.
        pairs = reversed(list(itertools.pairwise(long)))
        given = min(pairs, key=lambda p: abs(math.log(shape[p[0]] / shape[p[1]])), default=(long[0],))
    if len(given) > 3 or len(set(given)) < len(given) or not set(given) <= set(range(len(shape))):
        raise PmdlError(f"--axes takes up to three different axes, from 0 to {len(shape) - 1}")
    rest = given[2:] or sorted(set(long) - set(given), key=lambda axis: -shape[axis])[:1]
    return [given[:2], tuple(rest)] if rest and len(given) > 1 else [given]


def project(scene: Scene, axes: Sequence[int], steps: int) -> Projection:
    """The mean over live cells, across all other axes and within each of at most `steps` steps."""
    values, block, shape = scene.rates, scene.block, scene.shape
    known = np.isfinite(values)
    sums = [np.where(known, values, 0), known]
    edges = {}
    for axis in sorted(range(len(shape)), key=lambda axis: axis in axes):
        length = values.shape[axis]
        starts = np.arange(0, length, -(-length // steps) if axis in axes else length)
        edges[axis] = np.append(starts * block[axis], shape[axis])
        # The last block may be clipped, and so weighs less.
        missing = length - shape[axis] / block[axis]
        for which, array in enumerate(sums):
            sums[which] = np.add.reduceat(array, starts, axis, float)
            np.moveaxis(sums[which], axis, 0)[-1:] -= missing * np.moveaxis(array, axis, 0)[-1:]
    means = np.divide(sums[0], sums[1], out=np.full(sums[0].shape, np.nan), where=sums[1] > 0)
    kept = np.moveaxis(means, axes, range(len(axes)))
    return Projection(kept.reshape(kept.shape[: len(axes)]), [edges[axis] for axis in axes])


def counts(scene: Scene, axes: Sequence[int]) -> Projection:
    """Counts a cell of the panel, summed over the other axes. Marks count as the mean of the rest."""
    steps = IMAGE_STEPS if len(axes) == 2 else SERIES_STEPS
    if len(axes) == 2 and max(scene.shape[axis] for axis in axes) > steps:
        # A large, sparse image would be black. About a count a step shows its shape.
        total = np.nansum(scene.rates) * math.prod(scene.block)
        steps = int(np.clip(math.sqrt(abs(total)), BOLD_STEPS, steps))
    means, edges = project(scene, axes, steps)
    return Projection(means * math.prod(n for axis, n in enumerate(scene.shape) if axis not in axes), edges)


def share(mask: np.ndarray, axes: Sequence[int], steps: int) -> Projection:
    """The share of the cells behind each step of the panel that `mask` holds."""
    return project(Scene(mask, (1,) * mask.ndim, mask.shape), axes, steps)
