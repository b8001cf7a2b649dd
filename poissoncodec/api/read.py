"""Files to arrays: whole, by region, or tile by tile."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from poissoncodec.base.geometry import Box, shape_of
from poissoncodec.base.limits import Limits
from poissoncodec.base.progress import Progress
from poissoncodec.base.threads import spread
from poissoncodec.container import origins
from poissoncodec.container.source import Origin, Source
from poissoncodec.display import html, words
from poissoncodec.errors import PmdlError
from poissoncodec.tiles import indexing, sums
from poissoncodec.tiles import salvage as salvaging
from poissoncodec.tiles.archive import Archive, opened
from poissoncodec.tiles.entries import to_scipy

# Tiles kept after a read that used only part of them, so that stepping through frames decodes each once.
CACHED_TILES = 4


def decode(
    data: Origin, threads: int | None = None, *, sparse: bool = False, limits: Limits | None = None
) -> Any:
    """Return the array in a file's bytes, with its shape, dtype and bits. Every byte is checked.

    With `sparse` it is one of SciPy's sparse arrays, and is never dense beyond a tile.
    """
    with opened(data, limits) as archive:
        return to_scipy(archive, threads) if sparse else decode_archive(archive, threads)


def load(
    path: Origin, threads: int | None = None, *, sparse: bool = False, limits: Limits | None = None
) -> Any:
    """Return the array in the file at a path."""
    return decode(path, threads, sparse=sparse, limits=limits)


def decode_archive(archive: Archive, threads: int | None, out: np.ndarray | None = None) -> np.ndarray:
    """`out`, if given, must be all zeros."""
    archive.check_shared()
    if out is None:
        out = archive.limits.zeros(archive.header.shape, archive.header.dtype)
    cells, geometry = np.atleast_1d(out), archive.geometry
    for _ in archive.each(lambda number: _fill(archive, number, cells[geometry.box(number)]), threads):
        pass
    return out


def _fill(archive: Archive, number: int, out: np.ndarray) -> None:
    if out.flags.c_contiguous:
        archive.values(number, out)
    else:
        out[...] = archive.values(number)


class Reader:
    """An open file that is sliced like an array, reading only the tiles needed. Threads may share it."""

    def __init__(self, source: Origin, threads: int | None, limits: Limits | None, salvage: bool) -> None:
        self.filename = source if isinstance(source, str | os.PathLike) else None
        self._source, self._threads, self._salvage = Source(source), threads, salvage
        # What is wrong outside the tiles. Only a reader opened for salvage gets this far with any.
        self.damage: list[str] = []
        try:
            if salvage:
                self._archive, self.damage = salvaging.recover(self._source, limits)
            else:
                self._archive = Archive(self._source, limits)
                self._archive.layout.walk_whole()
        except BaseException:
            self._source.close()
            raise
        self._cached = functools.lru_cache(CACHED_TILES)(self._archive.values)
        self.shape, self.dtype = self._archive.header.shape, self._archive.header.dtype
        self.ndim, self.size = len(self.shape), self._archive.geometry.cells
        self.tile = self.chunks = self._archive.geometry.tile[: self.ndim]
        self.file_bytes = self._source.reach()

    @functools.cached_property
    def metadata(self) -> dict[str, Any]:
        try:
            return self._archive.metadata()
        except PmdlError:
            if self._salvage:  # `damage` says that it is lost.
                return {}
            raise

    def __getitem__(self, index: Any) -> Any:
        archive = self._archive
        chosen, finish = indexing.select(index, self.shape)
        out = archive.limits.zeros(tuple(map(len, chosen)), self.dtype)
        cells = np.atleast_1d(out)

        def fill(share: indexing.Share) -> None:
            if shape_of(share.into) == shape_of(archive.geometry.box(share.number)):
                _fill(archive, share.number, cells[share.into])
            else:
                cells[share.into] = self._cached(share.number)[share.within]

        shares = list(indexing.shares(chosen or [range(1)], archive.geometry))
        for _ in spread(fill, shares, len(shares), self._threads, math.prod(self.tile)):
            pass
        return out[finish]

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise PmdlError("a compressed array cannot be viewed without decoding a copy")
        return np.asarray(self[...], dtype)

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """The exact sums of the counts along some axes, without the marks, in bounded memory.

        Only the levels that tell the other axes' cells apart are decoded.
        """
        axes = sums.named_axes(axis, self.ndim)
        result = sums.along(self._archive, axes, self._threads)
        return result.sum(axes, dtype, out, keepdims=keepdims)  # Each of these axes now has one cell.

    def sparse(self, progress: Progress | None = None) -> Any:
        """The whole array as one of SciPy's sparse arrays, as `decode(sparse=True)` gives it."""
        return to_scipy(self._archive, self._threads, progress)

    def tiles(self, progress: Progress | None = None) -> Iterator[tuple[Box, np.ndarray]]:
        """Each tile's slices and values, in bounded memory. Every byte of the file is checked."""
        if not self._salvage:
            self._archive.check_shared()
        return self._shaped(self._archive.each(self._archive.values, self._threads, progress))

    def salvage(self, progress: Progress | None = None) -> Iterator[tuple[Box, np.ndarray | None]]:
        """Like `tiles`, with None for the values of each tile that is lost."""
        work = functools.partial(salvaging.values, self._archive)
        return self._shaped(self._archive.each(work, self._threads, progress))

    def _shaped(self, tiles: Iterator[tuple[Box, Any]]) -> Iterator[tuple[Box, Any]]:
        if self.shape:
            return tiles
        return (((), values if values is None else values.reshape(())) for _, values in tiles)

    def close(self) -> None:
        self._cached.cache_clear()
        self._source.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens the file for itself."""
        options = self._threads, self._archive.limits, self._salvage
        return _reopened, (origins.portable(self._source.origin), self._source.stamp(), *options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<poissoncodec.Reader shape={self.shape} dtype={self.dtype} tile={self.tile}>"

    def _repr_html_(self) -> str:
        header = self._archive.header
        facts = {
            "array": f"{words.dimensions(self.shape)} {self.dtype}",
            "size": words.density(self.file_bytes, self.shape),
            "model": header.model.name,
            "marks": words.marks(header.named_marks),
            "tiles": f"{self._archive.geometry.tiles:,} of {words.dimensions(self.tile)}",
            "damage": "; ".join(self.damage) or None,
        }
        return html.card("poissoncodec.Reader", facts)


def _reopened(origin: Origin, stamp: int, *options: Any) -> Reader:
    reader = Reader(origin, *options)
    if reader._source.stamp() != stamp:
        reader.close()
        raise PmdlError("the file has changed since its reader was opened")
    return reader


def open(
    source: Origin, threads: int | None = None, *, limits: Limits | None = None, salvage: bool = False
) -> Reader:
    """Open a path, a URL, a binary file or bytes for slicing. `salvage` survives damage to the framing."""
    return Reader(source, threads, limits, salvage)


def reachable_metadata(source: Origin, limits: Limits | None) -> dict[str, Any] | None:
    """The metadata lies at a file's end, so one that is cut short or out of reach gives None."""
    with contextlib.suppress(PmdlError, OSError), open(source, limits=limits) as reader:
        return reader.metadata
    return None


def salvage(
    source: Origin, threads: int | None = None, *, limits: Limits | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return what is left of a damaged file: the array, with zeros where it is lost, and a mask of those."""
    with open(source, threads, limits=limits, salvage=True) as reader:
        allocate = reader._archive.limits.zeros
        counts, lost = allocate(reader.shape, reader.dtype), allocate(reader.shape, bool)
        for box, values in reader.salvage():
            if values is None:
                lost[box] = True
            else:
                counts[box] = values
    return counts, lost
