"""NumPy's basic indexing, cut up by tile."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from poissoncodec.base.geometry import Box, Geometry, Shape
from poissoncodec.errors import PmdlError


class BadIndexError(PmdlError, IndexError):
    """The index is out of range, or is not made of integers, slices, None and an ellipsis."""


class Selection(NamedTuple):
    """The cells chosen along each axis, rising, and the index that turns their box into the result."""

    chosen: list[range]
    finish: tuple[Any, ...]


class Share(NamedTuple):
    """The cells `within` a tile that fill the box `into` of a selection."""

    number: int
    within: Box
    into: Box


def select(index: Any, shape: Shape) -> Selection:
    items = index if isinstance(index, tuple) else (index,)
    named = sum(item is not None and item is not ... for item in items)
    if named > len(shape) or sum(item is ... for item in items) > 1:
        raise BadIndexError(f"the index has too many parts for an array of {len(shape)} axes")
    chosen: list[range] = []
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
        else:
            chosen.append(cells if cells.step > 0 else cells[::-1])
            finish.append(slice(None, None, 1 if cells.step > 0 else -1))
    return Selection([*chosen, *map(range, shape[len(chosen) :])], tuple(finish))


def _along(item: Any, axis: int, side: int) -> int | range:
    try:
        if isinstance(item, slice):
            return range(side)[item]
        if not isinstance(item, bool | np.bool_):
            return range(side)[operator.index(item)]
    except IndexError:
        raise BadIndexError(f"index {item} is out of range for axis {axis}, of length {side}") from None
    except (TypeError, ValueError):
        pass
    raise BadIndexError(f"axis {axis} takes an integer, or a slice of integers whose step is not zero")


def shares(chosen: list[range], geometry: Geometry) -> Iterator[Share]:
    """Each tile that holds a chosen cell."""
    for parts in itertools.product(*map(_cut, chosen, geometry.unit)):
        place, within, into = zip(*parts, strict=True)
        yield Share(geometry.number(place), within, into)


def _cut(cells: range, unit: int) -> Iterator[tuple[int, slice, slice]]:
    done = 0
    while done < len(cells):
        place, start = divmod(cells[done], unit)
        count = min(len(range(start, unit, cells.step)), len(cells) - done)
        yield place, slice(start, start + (count - 1) * cells.step + 1, cells.step), slice(done, done + count)
        done += count
