"""Which datasets change their filter, and the creation properties of their copies."""

import math
from typing import Any

import hdf5plugin
import numpy as np
from h5py import h5d, h5z

from poissoncodec.formats.hdf5_filter import FILTER_ID, Filter
from poissoncodec.formats.hdf5_filter_chunks import Form, number_dtype
from poissoncodec.packs.repack import elements
from poissoncodec.packs.repack.chunks import Chunks, Shape, padded

OURS = "poissoncodec"
NUMBERS = {OURS: FILTER_ID, "bitshuffle": hdf5plugin.BSHUF_ID, "gzip": h5z.FILTER_DEFLATE}
# Every HDF5 library has these.
STANDARD = {
    h5z.FILTER_DEFLATE,
    h5z.FILTER_SHUFFLE,
    h5z.FILTER_FLETCHER32,
    h5z.FILTER_NBIT,
    h5z.FILTER_SCALEOFFSET,
}
# A smaller dataset would gain less than its index of chunks costs.
LEAST_BYTES = 1 << 13
# So many bytes more in one chunk are a header's, and say nothing about the other chunks.
SLACK_BYTES = 200
GZIP_LEVEL = 4


def missing_filters(source: Chunks) -> list[int]:
    return [number for number in source.filters if not h5z.filter_avail(number)]


def new_filter(source: Chunks, to: str, best: bool) -> str | None:
    """The filter that a dataset's copy should get, or None if it keeps what it has."""
    plugins = source.filters.keys() - STANDARD
    if missing_filters(source):
        return None
    if to == "none":
        return to if source.filters else None
    if not elements.is_plain(source.datatype):  # Its chunks hold addresses, so they must be written anew.
        return "gzip" if plugins else None
    if FILTER_ID in plugins:
        return to if to != OURS or best else None
    if to == "gzip" and plugins:
        return to
    return to if NUMBERS[to] not in source.filters and _holds_counts(source) else None


def _holds_counts(source: Chunks) -> bool:
    """Floats are judged by three blocks. Fractions elsewhere cost size, and lose nothing."""
    dtype = number_dtype(source.datatype)
    if dtype is None or math.prod(source.shape) * dtype.itemsize < LEAST_BYTES:
        return False
    block = source.block()
    corners = sorted(source.corners(block))
    if dtype.kind != "f" or not corners:
        return dtype.kind != "f"
    sampled = {corners[0], corners[len(corners) // 2], corners[-1]}
    samples = (source.fetch(corner, block)().view(dtype) for corner in sampled)
    with np.errstate(invalid="ignore"):
        return not any((cells > np.floor(cells)).any() for cells in samples)


def gains(source: Chunks, best: bool) -> bool:
    """Whether the middle block is no larger under our filter. Sorted indices, for one, suit gzip better."""
    block = source.block()
    corners = sorted(source.corners(block))
    if not (source.filters and corners) or FILTER_ID in source.filters:
        return True
    corner = corners[len(corners) // 2]
    box = source.box(corner, block)
    inside = (at for at in source.stored if all(s.start <= a < s.stop for a, s in zip(at, box, strict=True)))
    chunk = padded(source.fetch(corner, block)(), block, source.fill())
    coded = Form.of(source.datatype, block, best).encode(chunk)
    return len(coded) <= sum(source.stored[at] for at in inside) + SLACK_BYTES


def properties(source: Chunks, block: Shape, to: str, best: bool) -> Any:
    """The source's creation properties, with other chunks and filters."""
    plist = source.plist.copy()
    if source.filters:
        plist.remove_filter(h5z.FILTER_ALL)
    fixed = source.dataset.get_space().get_simple_extent_dims(True) == source.shape
    if to == "none" and fixed and len(source.corners(block)) == source.places(block):
        plist.set_layout(h5d.CONTIGUOUS)  # Programs can map this into memory.
        plist.set_alloc_time(h5d.ALLOC_TIME_LATE)
        return plist
    plist.set_chunk(block)
    plist.set_alloc_time(h5d.ALLOC_TIME_INCR)  # Otherwise every chunk would be coded once as fill values.
    if to == OURS:
        plist.set_filter(FILTER_ID, h5z.FLAG_OPTIONAL, Filter("best" if best else "default").filter_options)
    elif to == "bitshuffle":
        plist.set_filter(hdf5plugin.BSHUF_ID, h5z.FLAG_OPTIONAL, hdf5plugin.Bitshuffle().filter_options)
    elif to == "gzip":
        plist.set_shuffle()
        plist.set_deflate(GZIP_LEVEL)
    if h5z.FILTER_FLETCHER32 in source.filters and to in ("bitshuffle", "gzip"):  # Ours has checksums.
        plist.set_fletcher32()
    return plist
