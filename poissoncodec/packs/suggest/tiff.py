"""The series of uncompressed pages in a TIFF file."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import tifffile

from poissoncodec.packs.found import Found
from poissoncodec.packs.suggest import COMPRESSED


def arrays(path: str) -> Iterator[Found | str]:
    log = logging.getLogger("tifffile")
    was_disabled, log.disabled = log.disabled, True
    try:
        # These flavours have series that reach into other files.
        with tifffile.TiffFile(path, is_ome=False, is_mmstack=False, is_ndtiff=False) as tiff:
            for number, series in enumerate(tiff.series):
                yield _series(series, str(number or ""), np.dtype(series.dtype).newbyteorder(tiff.byteorder))
    finally:
        log.disabled = was_disabled


def _series(series: Any, label: str, dtype: np.dtype) -> Found | str:
    page = series.keyframe
    if page.compression != 1 or page.predictor != 1 or page.bitspersample != 8 * dtype.itemsize:
        return COMPRESSED
    if series.dataoffset is not None:
        return Found.at(series.dataoffset, label, series.shape, dtype)
    pieces = (zip(each.dataoffsets, each.databytecounts, strict=True) for each in series.pages)
    extents = tuple((int(at), int(size)) for piece in pieces for at, size in piece)
    if not page.is_tiled:
        return Found(label, tuple(series.shape), dtype, extents)
    return Found(f"{label} tiles".lstrip(), (len(extents), *page.chunks), dtype, tuple(sorted(extents)))
