"""NumPy's basic indexing and one list of indices, cut up by tile."""

import bisect
import itertools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from poissoncodec.base.geometry import Box, Geometry, Shape
from poissoncodec.errors import PmdlError

# The cells chosen along an axis, rising.
Cells = range | np.ndarray


class BadIndexError(PmdlError, IndexError):
    """The index is out of range, or is not made of integers, slices, None, an ellipsis and one list."""


class Selection(NamedTuple):
    """The cells chosen along each axis, rising, and the index that turns their box into the result."""

    chosen: list[Cells]
    finish: tuple[Any, ...]


class Share(NamedTuple):
    """The cells `within` a tile that fill the box `into` of a selection."""

    number: int
    within: tuple[slice | np.ndarray, ...]
    into: Box


def select(index: Any, shape: Shape) -> Selection:
    items = index if isinstance(index, tuple) else (index,)
    named = sum(item is not None and item is not ... for item in items)
    if named > len(shape) or sum(item is ... for item in items) > 1:
        raise BadIndexError(f"the index has too many parts for an array of {len(shape)} axes")
    chosen: list[Cells] = []
    finish: list[Any] = []
    for item in items:
        axis = len(chosen)
        if item is None or item is ...:
            chosen += map(range, shape[axis : axis + (len(shape) - named if item is ... else 0)])
            finish.append(item)
            continue
        cells = _along(item, axis, shape[axis])
        if isinstance(cells, int):
            chosen.append(range(cells, cells + 1))
            finish.append(0)
        elif isinstance(cells, np.ndarray):
            if any(isinstance(earlier, np.ndarray) for earlier in chosen):
                raise BadIndexError("only one axis can take a list; index the result for the others")
            rising, places = np.unique(cells, return_inverse=True)
            chosen.append(rising)
            finish.append(places.reshape(cells.shape))
        else:
            chosen.append(cells if cells.step > 0 else cells[::-1])
            finish.append(slice(None, None, 1 if cells.step > 0 else -1))
    return Selection([*chosen, *map(range, shape[len(chosen) :])], tuple(finish))


def _along(item: Any, axis: int, side: int) -> int | Cells:
    if isinstance(item, list | tuple | range) or getattr(item, "ndim", 0) > 0:
        return _listed(item, axis, side)
    try:
        if isinstance(item, slice):
            return range(side)[item]
        if not isinstance(item, bool | np.bool_):
            return range(side)[operator.index(item)]
    except IndexError:
        raise _outside(item, axis, side) from None
    except (TypeError, ValueError):
        pass
    raise BadIndexError(f"axis {axis} takes an integer, a list, or a slice whose step is not zero")


def _listed(item: Any, axis: int, side: int) -> np.ndarray:
    """The cells that a list of integers, or of one bool for each cell, names."""
    try:
        cells = np.asarray(item)
    except ValueError:  # The list is ragged.
        cells = np.asarray(None)
    if cells.dtype == bool and cells.shape == (side,):
        return np.flatnonzero(cells)
    if cells.dtype == bool or (cells.size and cells.dtype.kind not in "iu"):
        raise BadIndexError(f"a list for axis {axis} must hold integers, or {side} bools")
    for end in (int(cells.min()), int(cells.max())) if cells.size else ():
        if not -side <= end < side:
            raise _outside(end, axis, side)
    return cells.astype(np.int64) % max(side, 1)


def _outside(index: int, axis: int, side: int) -> BadIndexError:
    return BadIndexError(f"index {index} is out of range for axis {axis}, of length {side}")


def shares(chosen: list[Cells], geometry: Geometry) -> Iterator[Share]:
    """Each tile that holds a chosen cell."""
    for parts in itertools.product(*map(_cut, chosen, geometry.unit)):
        place, within, into = zip(*parts, strict=True)
        yield Share(geometry.number(place), within, into)


def _cut(cells: Cells, unit: int) -> Iterator[tuple[int, slice | np.ndarray, slice]]:
    done = 0
    while done < len(cells):
        place = int(cells[done]) // unit
        corner, end = place * unit, bisect.bisect_left(cells, (place + 1) * unit, done)  # type: ignore[arg-type]
        part = cells[done:end]
        within = (
            slice(part[0] - corner, part[-1] - corner + 1, part.step)
            if isinstance(part, range)
            else part - corner
        )
        yield place, within, slice(done, end)
        done = end
