"""Sets a file's tiles beside the array that it should hold."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from poissoncodec.base.geometry import Box, shape_of
from poissoncodec.errors import PmdlError
from poissoncodec.tiles.archive import Archive, Tile
from poissoncodec.values import dtypes
from poissoncodec.values.given import Given
from poissoncodec.values.sparse import SparseGiven


def comparison(
    archive: Archive, given: Given | SparseGiven | None
) -> tuple[Callable[..., Any], Callable[[int, Any], None]]:
    """How to decode a tile, and how to refuse it, given its number, if its bits are not the array's.

    A tile with lists is not made dense unless a dense array needs that.
    """

    def check_only(tile: Tile, **options: Any) -> None:
        (archive.entries if not tile.checksum or archive.is_listed(tile) else archive.decode)(tile, **options)

    if given is None:
        return check_only, lambda number, values: None
    if isinstance(given, SparseGiven):
        return archive.entries, lambda number, entries: _compare_entries(archive, number, entries, given)
    return archive.decode, lambda number, values: _compare(archive.geometry.box(number), values, given)


def _refuse(box: Box, at: int, ours: Any, theirs: Any) -> NoReturn:
    within = np.unravel_index(at, shape_of(box))
    cell = [span.start + int(step) for span, step in zip(box, within, strict=True)]
    raise PmdlError(f"cell {cell} is {ours} in the file, but {theirs} in the array")


def _compare(box: Box, values: np.ndarray, given: Given) -> None:
    theirs, unsigned = given.read(box).astype(values.dtype, copy=False), dtypes.unsigned(values.dtype)
    differs = values.view(unsigned) != theirs.view(unsigned)
    if differs.any():
        at = int(differs.argmax())
        _refuse(box, at, values.flat[at], theirs.flat[at])


def _compare_entries(
    archive: Archive, number: int, entries: tuple[np.ndarray, np.ndarray], given: SparseGiven
) -> None:
    rising = entries[0].argsort()
    ours = (entries[0][rising], dtypes.patterns(entries[1][rising]))
    theirs = given.tile(archive.geometry, number)
    if np.array_equal(ours[0], theirs.start) and np.array_equal(ours[1], theirs.pattern):
        return
    index = np.union1d(ours[0], theirs.start)
    both = np.zeros((2, len(index)), theirs.pattern.dtype)
    both[0, index.searchsorted(ours[0])], both[1, index.searchsorted(theirs.start)] = ours[1], theirs.pattern
    at = int((both[0] != both[1]).argmax())
    _refuse(archive.geometry.box(number), int(index[at]), *dtypes.values(both[:, at].tolist(), given.dtype))
