"""TIFF frames and stacks, through tifffile."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers, raw
from poissoncodec.formats.tiff_calibration import follow
from poissoncodec.formats.tiff_reading import IMAGEJ_KEYS, entries

__all__ = ["entries", "follow", "holds", "write"]

TEXT_TAGS = ("DocumentName", "Make", "Model", "PageName", "DateTime", "Artist", "HostComputer", "Copyright")
STRUCTURED = ("{", "<", "shape=", "ImageJ=", "SCIFIO=")  # How descriptions of a file's pages begin.
CLASSIC_BYTES = 2**32 - 2**25  # Past this, with room for the tags, offsets need BigTIFF.


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return bool(shape) and 0 not in shape and max(shape) < 2**32 and dtype.itemsize <= 8


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    """tifffile lays out an empty contiguous file, and the blocks go straight in."""
    dtype = np.dtype("u1" if dtype.kind == "b" else dtype).newbyteorder("<")
    try:
        offset = _lay_out(path, shape, dtype, _options(header, shape))
    except OSError:
        raise
    except Exception:  # tifffile has no one type for a tag that it cannot write.
        headers.log.warning("the stored TIFF tags do not fit this array and are left out")
        offset = _lay_out(path, shape, dtype, {})
    with path.open("r+b") as file:
        raw.place(file, offset, shape, dtype, blocks)


def _lay_out(path: Path, shape: raw.Shape, dtype: np.dtype, options: dict[str, Any]) -> int:
    """Where the values go. Tags can redirect a reader, so this checks that it would look there."""
    big = math.prod(shape) * dtype.itemsize + 256 * math.prod(shape[:-2]) > CLASSIC_BYTES
    grey = "minisblack" if len(shape) > 1 else None  # Left to itself, tifffile takes an axis of 3 for colour.
    with tifffile.TiffWriter(path, bigtiff=big, byteorder="<", ome=False) as out:
        placed = out.write(shape=shape, dtype=dtype, photometric=grey, returnoffset=True, **options)
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        if placed is None or (series.shape, series.dtype, series.dataoffset) != (shape, dtype, placed[0]):
            raise PmdlError(f"TIFF cannot hold {dtype.name} of shape {shape}; use .npy")
    return placed[0]


def _options(header: dict[str, Any], shape: raw.Shape) -> dict[str, Any]:
    """The descriptive tags. None that says how to read the values is restored."""
    tags = headers.part(header, "tags", dict)

    def text(name: str) -> bytes:
        return headers.part(tags, name, str).encode()

    options: dict[str, Any] = {"extratags": [(n, "s", 0, text(n), True) for n in TEXT_TAGS if text(n)]}
    if text("Software"):
        options["software"] = text("Software")
    if "XResolution" in tags and "YResolution" in tags:
        options["resolution"] = (tuple(tags["XResolution"]), tuple(tags["YResolution"]))
        options["resolutionunit"] = tags.get("ResolutionUnit", tifffile.RESUNIT.INCH)
    description = headers.part(tags, "ImageDescription", str)
    if imagej := headers.part(header, "imagej", dict):
        keys = [key for key in ("axes", *IMAGEJ_KEYS) if key in imagej and str(imagej[key]).isprintable()]
        calibration = {key: imagej[key] for key in keys}
        if 1 in shape:
            headers.log.warning("ImageJ has no axes of length 1, so its calibration is written as JSON")
            options["metadata"] = calibration
        else:  # tifffile's own ImageJ mode refuses 64-bit values, such as an estimate's.
            options |= {"description": tifffile.imagej_description(shape, **calibration), "metadata": None}
    elif description and (header.get("moved") or description.lstrip().startswith(STRUCTURED)):
        # This describes the pages or the pixels of another file. Quoted, it is only text.
        options["metadata"] = {"original_description": description}
    elif description:
        options["description"] = description.encode()
    return options
