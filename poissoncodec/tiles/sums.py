"""Sums along axes. A level holds the sums of the levels below it, so those often need no decoding."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from poissoncodec.base.geometry import Field
from poissoncodec.base.threads import spread
from poissoncodec.errors import CorruptError, PmdlError, within_memory
from poissoncodec.tiles.archive import Archive, split_checksum

Axes = tuple[int, ...]


def named_axes(axis: Any, ndim: int) -> Axes:
    try:
        return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)
    except (TypeError, ValueError) as error:
        raise PmdlError(f"axis must name different axes among the array's {ndim}: {error}") from None


def along(archive: Archive, axes: Axes, threads: int | None) -> np.ndarray:
    """The sums, with one cell on each of `axes`."""
    header, geometry = archive.header, archive.geometry
    shape = tuple(1 if axis in axes else side for axis, side in enumerate(header.shape))
    counted = header.model.holds_counts
    result = archive.limits.zeros(shape, np.int64 if counted else _wide(header.dtype))
    if counted and result.size == 1:
        result[...] = header.total * header.divisor
        return result
    numbers = [number for number, total in enumerate(archive.totals()) if total or not counted]

    def work(number: int) -> np.ndarray:
        try:
            return (_of_counts if counted else _of_values)(archive, number, axes)
        except CorruptError as error:
            raise CorruptError(f"{archive.name(number)} is damaged: {error}") from None

    for number, sums in zip(numbers, spread(work, numbers, len(numbers), threads), strict=True):
        box = tuple(slice(1) if axis in axes else span for axis, span in enumerate(geometry.box(number)))
        np.atleast_1d(result)[box] += sums
    return result


def _depth_needed(tile: Field, axes: Axes) -> int:
    """The number of levels up to the last one that halves an axis which is not summed."""
    kept = {axis for axis, side in enumerate(tile.shape) if side > 1 and axis not in axes}
    return max((depth for depth, axis in enumerate(tile.order, 1) if axis in kept), default=0)


def _of_counts(archive: Archive, number: int, axes: Axes) -> np.ndarray:
    field, divisor = archive.geometry.field(archive.geometry.box(number)), archive.header.divisor
    depth = _depth_needed(field, axes)
    if not depth:
        return np.array(archive.totals()[number] * divisor)
    if depth < len(field.order) and (blocks := _block_sums(archive, number, field, depth)) is not None:
        return blocks.sum(axes, np.int64, keepdims=True) * divisor
    tile = archive.tile(number)
    values = archive.decode(tile)
    if tile.live is not None:
        values[~tile.live] = 0
    return values.sum(axes, np.int64, keepdims=True)


@within_memory
def _block_sums(archive: Archive, number: int, field: Field, depth: int) -> np.ndarray | None:
    """A tile's sums after at least `depth` levels, from no more pieces than that takes. None for regions."""
    layout, model = archive.layout, archive.header.model
    stored: list[bytes] = []
    for span in layout.spans("counts", number):
        stored.append(layout.piece(span))
        if model.reach(split_checksum(stored)[1], field) >= depth:
            break
    else:
        raise CorruptError("its pieces are missing")
    masks = layout.spans("mask", number) if len(stored) > 1 else []  # A first piece needs no mask.
    tile = archive.assemble(number, stored, layout.piece(masks[0], "the mask") if masks else None)
    seen = model.glimpse(tile.pieces, tile.live, field, tile.total, depth)
    if seen.sums is not None and seen.depth < depth:
        raise CorruptError("a piece does not reach the level that it claims")
    return seen.sums


def _wide(dtype: np.dtype) -> type:
    return {"f": np.float64, "u": np.uint64}.get(dtype.kind, np.int64)


def _of_values(archive: Archive, number: int, axes: Axes) -> np.ndarray:
    """Values that are not counts have no levels and no marks, and their total has no bound."""
    values, wide = archive.decode(archive.tile(number)), _wide(archive.header.dtype)
    terms = math.prod(archive.header.shape[axis] for axis in axes)
    if wide is not np.float64 and terms * max(int(values.max()), -int(values.min())) > np.iinfo(wide).max:
        raise PmdlError("these sums may not fit in 64 bits; add up the reader's tiles in a wider type")
    return values.sum(axes, wide, keepdims=True)
