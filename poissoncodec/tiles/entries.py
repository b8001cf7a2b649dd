"""A file's cells that are not zero, with their coordinates."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from poissoncodec.base.geometry import shape_of
from poissoncodec.base.progress import Progress
from poissoncodec.errors import PmdlError
from poissoncodec.tiles.archive import Archive
from poissoncodec.values.sparse import scipy_sparse

Entries = tuple[tuple[np.ndarray, ...], np.ndarray]


def entries(archive: Archive, threads: int | None, progress: Progress | None = None) -> Iterator[Entries]:
    """Each tile's coordinates, by axis, and values, in any order. Every byte of the file is checked."""
    archive.check_shared()
    coordinate = np.int32 if max(archive.geometry.shape) < 1 << 31 else np.int64

    def work(number: int) -> Entries:
        box, (index, values) = archive.geometry.box(number), archive.checked(number, archive.entries)
        within = np.unravel_index(index, shape_of(box))
        return tuple(
            (at + span.start).astype(coordinate) for at, span in zip(within, box, strict=True)
        ), values

    return (found for _, found in archive.each(work, threads, progress))


def to_scipy(archive: Archive, threads: int | None, progress: Progress | None = None) -> Any:
    """A matrix as a `csr_array`, and any other array as a `coo_array`, both in canonical form."""
    sparse = scipy_sparse()
    shape, dtype = archive.header.shape, archive.header.dtype.newbyteorder("=")
    if not shape or dtype == np.float16:
        raise PmdlError(f"SciPy has no sparse array of {dtype} {shape}")
    found, size = [], 0
    for coordinates, values in entries(archive, threads, progress):
        found.append((*coordinates, values))
        size += sum(column.nbytes for column in found[-1])
        archive.limits.require("decoded_bytes", size)
    *coordinates_by_axis, values = (
        map(np.concatenate, zip(*found, strict=True)) if found else np.zeros((len(shape) + 1, 0), int)
    )
    try:
        array = sparse.coo_array((values.astype(dtype, copy=False), tuple(coordinates_by_axis)), shape)
    except ValueError as error:
        raise PmdlError(f"SciPy cannot hold this array as a sparse one: {error}") from None
    if len(shape) == 2:
        archive.limits.require("decoded_bytes", size + 8 * shape[0])
        array = array.tocsr()
    array.sum_duplicates()
    return array
