"""A dataset chunk by chunk. HDF5 runs one call at a time, so our coding happens outside it, on threads."""

import contextlib
import ctypes
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from h5py import h5d

from poissoncodec.base.geometry import Box, Shape, shape_of
from poissoncodec.base.threads import spread
from poissoncodec.errors import PmdlError
from poissoncodec.formats.hdf5_filter import FILTER_ID, pipeline
from poissoncodec.formats.hdf5_filter_chunks import Form
from poissoncodec.formats.hdf5_filter_library import call
from poissoncodec.packs.repack import elements
from poissoncodec.packs.repack.elements import Rows

# A chunk of fewer cells is mostly header and overhead, so such chunks are joined into ones of about JOINED.
FEW_CELLS, JOINED_CELLS = 1 << 14, 1 << 18
SPARSEST = 16  # Joined chunks hold at most about this many cells for each written one.
# A dataset without chunks is cut into frames of at most this size, or else into slabs of SLAB_BYTES.
FRAME_BYTES, SLAB_BYTES = 1 << 27, 1 << 22


def grown(unit: Shape, shape: Shape, cells: int) -> Shape:
    """A block of whole units, and of up to `cells` cells, that cuts `shape` evenly. Last axes grow first."""
    sides = list(unit)
    for axis in reversed(range(len(shape))):
        units = max(1, -(-shape[axis] // unit[axis]))
        blocks = -(-units // max(1, cells // math.prod(sides)))
        if blocks < units:
            sides[axis] = min(-(-units // blocks) * unit[axis], shape[axis])
    return tuple(sides)


class Chunks:
    """A dataset that holds its own values. Only the thread that made this may call it."""

    def __init__(self, dataset: Any) -> None:
        self.dataset, self.plist, self.datatype = dataset, dataset.get_create_plist(), dataset.get_type()
        self.shape: Shape = dataset.shape or ()
        self.filters = pipeline(self.plist)
        self.chunk: Shape | None = self.plist.get_chunk() if self.plist.get_layout() == h5d.CHUNKED else None
        is_ours = list(self.filters) == [FILTER_ID] and elements.is_plain(self.datatype)
        self.form = Form.parse(self.filters[FILTER_ID]) if is_ours else None

    @functools.cached_property
    def stored(self) -> dict[Shape, int]:
        """The size of each written chunk, by its corner.

        HDF5 2.0 lists wrong corners when the one unlimited axis is not the first. So each is looked up, and
        if some are not found, every place is tried.
        """
        if not (self.chunk and self.dataset.get_storage_size()):
            return {}
        listed: list[Shape] = []
        self.dataset.chunk_iter(lambda info: listed.append(info.chunk_offset))
        for corners in listed, self._grid(self.chunk):
            found = {corner: size for corner in corners if (size := self._size(corner))}
            if len(found) == min(len(listed), self.places(self.chunk)):
                return found
        raise PmdlError(f"only {len(found):,} of its {len(listed):,} chunks can be found")

    def _size(self, corner: Shape) -> int:
        size = ctypes.c_uint64()
        if all(0 <= start < whole for start, whole in zip(corner, self.shape, strict=True)):
            with contextlib.suppress(RuntimeError):  # An unwritten chunk is an error.
                place = (ctypes.c_uint64 * len(corner))(*corner)
                call("H5Dget_chunk_storage_size", self.dataset, place, ctypes.byref(size))
        return size.value

    def _grid(self, block: Shape) -> Iterator[Shape]:
        yield from itertools.product(*map(range, [0] * len(block), self.shape, block))

    def places(self, block: Shape) -> int:
        """How many blocks the dataset has, written or not."""
        return math.prod(-(-whole // side) for whole, side in zip(self.shape, block, strict=True))

    def block(self) -> Shape:
        """The shape to work in, which is also the chunk shape of a recoded copy."""
        if self.chunk:
            return self._joined(self.chunk) if math.prod(self.chunk) < FEW_CELLS else self.chunk
        size, frame = self.datatype.get_size(), self.shape[-2:]
        if len(self.shape) > 2 and FEW_CELLS <= math.prod(frame) <= FRAME_BYTES // size:
            return grown((1,) * len(self.shape[:-2]) + frame, self.shape, JOINED_CELLS)
        return grown((1,) * len(self.shape), self.shape, SLAB_BYTES // size)

    def _joined(self, chunk: Shape) -> Shape:
        """Small chunks that lie far apart stay so: the work would go into the emptiness between them."""
        block = grown(chunk, self.shape, JOINED_CELLS)
        covered = (len(self.corners(block)) - 1) * math.prod(block)
        return block if covered <= SPARSEST * len(self.stored) * math.prod(chunk) else chunk

    def corners(self, block: Shape) -> set[Shape]:
        """The corners of the blocks in which anything was ever written. `block` is made of whole chunks."""
        if self.chunk:
            return {tuple(a - a % side for a, side in zip(at, block, strict=True)) for at in self.stored}
        return set(self._grid(block) if self.dataset.get_storage_size() else ())

    def box(self, corner: Shape, block: Shape) -> Box:
        sides = zip(corner, block, self.shape, strict=True)
        return tuple(slice(start, min(start + side, whole)) for start, side, whole in sides)

    def fetch(self, corner: Shape, block: Shape) -> Callable[[], Rows]:
        """Read a block of plain elements. Any thread may finish the work by calling the result."""
        box, form = self.box(corner, block), self.form
        if form and block == self.chunk and corner in self.stored:
            skipped, data = self.dataset.read_direct_chunk(corner)
            if not skipped:
                return lambda: form.decode(data).reshape(*block, -1)[tuple(map(slice, shape_of(box)))]
        with elements.read(self.dataset, box) as rows:
            return lambda: rows

    def threads(self, asked: int | None) -> int | None:
        """Several blocks are in memory for each thread, so huge ones get a single thread by default."""
        return asked or (1 if math.prod(self.block()) * self.datatype.get_size() > FRAME_BYTES else None)

    def fill(self) -> Rows:
        with elements.fill_value(self.plist, self.datatype) as value:
            return value


def is_outside(plist: Any) -> bool:
    """Whether a dataset's values lie in other datasets, or in raw files."""
    return plist.get_layout() == h5d.VIRTUAL or plist.get_external_count() > 0


def transfer(source: Chunks, copy: Chunks, block: Shape, threads: int | None) -> Iterator[int]:
    """Write each written block of plain elements into the copy, and yield its number of cells."""
    corners, form, fill = sorted(source.corners(block)), copy.form, source.fill()

    def work(fetched: Callable[[], Rows]) -> Any:
        return form.encode(padded(fetched(), block, fill)) if form else np.ascontiguousarray(fetched())

    jobs = (source.fetch(corner, block) for corner in corners)
    for corner, made in zip(corners, spread(work, jobs, len(corners), source.threads(threads)), strict=True):
        box = source.box(corner, block)
        if form:
            copy.dataset.write_direct_chunk(corner, made)
        else:
            elements.write(copy.dataset, made, box)
        yield math.prod(shape_of(box))


def padded(rows: Rows, block: Shape, fill: Rows) -> np.ndarray:
    """A whole chunk's bytes. Cells past the dataset's edge come into view when it is resized."""
    if rows.shape[:-1] != block:
        whole = np.tile(fill, (*block, 1))
        whole[tuple(map(slice, rows.shape))] = rows
        rows = whole
    return rows.ravel()
