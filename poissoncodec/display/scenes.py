"""Reduces a field of any size and number of axes to what fits in a picture."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.tiles import blocks

# More steps than these along an axis would be finer than the picture's own pixels.
IMAGE_STEPS, SERIES_STEPS = 1024, 4096
# With this many steps, each one is sure of a pixel: a lone count or a saturated cell stays in sight.
BOLD_STEPS = 384
# The most cells that a picture expands to a full-shape array in memory: 2 GB of float64.
MOST_CELLS = 1 << 28
# A longer image than this is stretched, since square cells would leave a sliver.
MOST_ASPECT = 4


class Scene(NamedTuple):
    """Counts a cell on a grid of blocks, NaN where a block has no live cell.

    `marked` and `saturated` are bool arrays of the full `shape`, or None when there are none to show.
    `exposed` says that the rates are per unit of exposure, and `upward` that an image's row 0 is its bottom.
    """

    rates: np.ndarray
    block: tuple[int, ...]
    shape: tuple[int, ...]
    marked: np.ndarray | None = None
    saturated: np.ndarray | None = None
    exposed: bool = False
    upward: bool = False


class Projection(NamedTuple):
    """Values on one or two axes, and for each axis the cell positions at which steps begin and end."""

    values: np.ndarray
    edges: list[np.ndarray]


def is_saturated(marks: np.ndarray) -> np.ndarray:
    """Which marks are the top of their dtype's range."""
    return marks == (np.iinfo(marks.dtype).max if marks.dtype.kind in "iu" else np.inf)


def is_upward(metadata: dict[str, Any]) -> bool:
    """Whether the counts, or the first of a series of frames, came from FITS, which counts rows upward."""
    frames = metadata.get("frames")
    first = frames[0] if isinstance(frames, list) and frames else None
    return "fits" in metadata or (isinstance(first, dict) and "fits" in first)


def of_estimate(
    counts: np.ndarray, intensity: np.ndarray, exposed: bool, upward: bool
) -> tuple[Scene, Scene]:
    """The counts, and an estimate that is NaN at their marks."""
    marked = np.isnan(intensity)
    raw = Scene(np.where(marked, np.nan, counts), (1,) * counts.ndim, counts.shape, upward=upward)
    if marked.any():
        raw = raw._replace(marked=marked, saturated=marked & is_saturated(counts))
    return raw, raw._replace(rates=intensity, exposed=exposed)


def boxes_of(regions: np.ndarray) -> np.ndarray:
    """Each region's start and stop: (regions, 2, axes)."""
    return np.stack([regions["start"], regions["stop"]], axis=1)


def require_room(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_CELLS:
        raise PmdlError("the array is too large to draw with its estimate; write an array instead")


def of_preview(view: Any, upward: bool) -> Scene:
    fits = math.prod(view.shape) <= MOST_CELLS
    if view.regions is not None and not fits:
        return of_regions(view.regions, view.shape)._replace(upward=upward)
    scene = Scene(view.rates(), view.block or (1,) * len(view.shape), view.shape, upward=upward)
    codes = view.mark_codes() if view.marks and fits else None
    if codes is None:
        return scene
    return scene._replace(marked=codes > 0, saturated=np.append(False, is_saturated(view.mark_values))[codes])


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


def choose_axes(shape: tuple[int, ...], given: Sequence[int] | None) -> list[tuple[int, ...]]:
    """The axes of each panel: a series, an image, an image and a spectrum, or a scan and its pattern."""
    if not shape or not math.prod(shape):
        raise PmdlError(f"an array of shape {shape} has nothing to draw")
    long = [axis for axis, length in enumerate(shape) if length > 1] or [0]
    given = tuple(np.ravel(() if given is None else given).tolist()) or _likely_axes(shape, long)
    if len(given) > 4 or len(set(given)) < len(given) or not set(given) <= set(range(len(shape))):
        raise PmdlError(f"--axes takes up to four different axes, from 0 to {len(shape) - 1}")
    rest = given[2:] or sorted(set(long) - set(given), key=lambda axis: -shape[axis])[:1]
    return [given[:2], tuple(rest)] if rest and len(given) > 1 else [given]


def _likely_axes(shape: tuple[int, ...], long: list[int]) -> tuple[int, ...]:
    """Of neighbouring axes, the two of most alike lengths are most likely an image's."""
    aspects = {(a, b): max(shape[a], shape[b]) / min(shape[a], shape[b]) for a, b in itertools.pairwise(long)}
    if len(long) == 4:
        scan, between, pattern = aspects.values()
        if pattern <= MOST_ASPECT and min(scan, pattern) <= between:
            return tuple(long)
    return min(reversed(aspects), key=aspects.__getitem__, default=(long[0],))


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


def counts(scene: Scene, axes: Sequence[int], mean: bool = False) -> Projection:
    """Counts a cell of the panel, summed or averaged over the other axes. A mark counts as the mean."""
    steps = IMAGE_STEPS if len(axes) == 2 else SERIES_STEPS
    if len(axes) == 2 and max(scene.shape[axis] for axis in axes) > steps:
        # A large, sparse image would be black. About a count a step shows its shape.
        total = math.inf if scene.exposed else np.nansum(scene.rates) * math.prod(scene.block)
        steps = int(np.clip(math.sqrt(abs(total)), BOLD_STEPS, steps))
    means, edges = project(scene, axes, steps)
    behind = math.prod(length for axis, length in enumerate(scene.shape) if axis not in axes)
    return Projection(means if mean else means * behind, edges)


def share(mask: np.ndarray, axes: Sequence[int], steps: int) -> Projection:
    """The share of the cells behind each step of the panel that `mask` holds."""
    return project(Scene(mask, (1,) * mask.ndim, mask.shape), axes, steps)
