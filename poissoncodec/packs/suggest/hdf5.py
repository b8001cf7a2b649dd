"""The uncompressed datasets of an HDF5 file."""

import math
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from poissoncodec.packs.found import Found
from poissoncodec.packs.suggest import COMPRESSED, FILTERED, LEAST_BYTES

FLETCHER32 = h5py.h5z.FILTER_FLETCHER32


def arrays(path: str) -> Iterator[Found | str]:
    # Without a lock, since the file is only looked at, and `pack` notices a change by itself.
    with h5py.File(path, "r", locking=False) as file:
        names: list[str] = []
        file.visit(names.append)  # This follows no soft or external link.
        reasons = set()
        for name in names:
            item = file[name]
            if not isinstance(item, h5py.Dataset) or item.dtype.kind not in "biuf" or not item.shape:
                continue
            dtype, settings = np.dtype(item.dtype.str), item.id.get_create_plist()
            filters = [settings.get_filter(number) for number in range(settings.get_nfilters())]
            if any(code != FLETCHER32 for code, *_ in filters):  # That one only adds a checksum to a chunk.
                ours = any(b"poissoncodec" in title for *_, title in filters)
                reasons.add(COMPRESSED if ours or dtype.kind == "f" else FILTERED)
            elif item.chunks and math.prod(item.chunks) * dtype.itemsize >= LEAST_BYTES:
                yield _chunked(item, str(name), dtype)
            elif (at := item.id.get_offset()) is not None:
                yield Found.at(at, str(name), item.shape, dtype)
        yield from sorted(reasons, key=FILTERED.__eq__)


def _chunked(dataset: Any, name: str, dtype: np.dtype) -> Found:
    """The dataset if its chunks are whole frames that lie in order, and otherwise a stack of its chunks."""
    chunks: list[Any] = []
    dataset.id.chunk_iter(chunks.append)
    chunks.sort(key=lambda chunk: chunk.byte_offset)
    (frames, *frame), depth = dataset.shape, dataset.chunks[0]
    size, firsts = math.prod(dataset.chunks) * dtype.itemsize, range(0, frames, depth)
    in_order = len(chunks) == len(firsts) and [chunk.chunk_offset[0] for chunk in chunks] == list(firsts)
    if in_order and list(dataset.chunks[1:]) == frame:
        sizes = (size // depth * min(depth, frames - first) for first in firsts)
        return Found(
            name, dataset.shape, dtype, tuple(zip((c.byte_offset for c in chunks), sizes, strict=True))
        )
    extents = tuple((chunk.byte_offset, size) for chunk in chunks)
    return Found(f"{name} chunks", (len(chunks), *dataset.chunks), dtype, extents)
