"""TIFF frames and stacks, through tifffile."""

import functools
import logging
import logging.handlers
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers, raw
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import Lazy

# Offsets and tables that mean nothing outside their file, and can be long.
LAYOUT_TAGS = {"StripOffsets", "StripByteCounts", "TileOffsets", "TileByteCounts", "SubIFDs", "JPEGTables"}
TEXT_TAGS = ("DocumentName", "Make", "Model", "PageName", "DateTime", "Artist", "HostComputer", "Copyright")
IMAGEJ_KEYS = ("unit", "spacing", "finterval", "fps")  # Calibration that does not touch the values.
CLASSIC_BYTES = 2**32 - 2**25  # Past this, with room for the tags, offsets need BigTIFF.


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    tiff = stack.enter_context(tifffile.TiffFile(path))
    series = _whole_series(tiff, path)
    if len(series) > 1 and len({(s.shape, s.dtype, len(s)) for s in series}) == 1 and len(series[0]) == 1:
        # Frames that were appended one at a time are a series each.
        stacked = _pages("", (len(series), *series[0].shape), [s[0] for s in series])
        return [Entry("", stacked, functools.partial(_metadata, tiff, series[0], stacked.shape))]
    found = []
    for number, one in enumerate(series):
        name = str(number) if len(series) > 1 else ""
        if one.dataoffset is not None and one.parent is tiff:
            array: Any = np.memmap(path, tiff.byteorder + one.dtype.char, "r", one.dataoffset, one.shape)
        else:
            array = _pages(name, one.shape, list(one))
        metadata = functools.partial(_metadata, tiff, one, one.shape)
        found.append(Entry(name, array, metadata, [str(number)], auxiliary=bool(one.keyframe.is_reduced)))
    return found


def _whole_series(tiff: Any, path: Path) -> list[Any]:
    """For a cut file tifffile logs an error and gives the frames that it found, so listen for that."""
    errors = logging.handlers.BufferingHandler(capacity=2**62)
    errors.setLevel(logging.ERROR)
    tifffile.logger().addHandler(errors)
    try:
        series = list(tiff.series)
    finally:
        tifffile.logger().removeHandler(errors)
    causes = [record.getMessage() for record in errors.buffer if "TiffTag" not in record.getMessage()]
    if causes or any(page is None for one in series if one.dataoffset is None for page in one):
        cause = shown(causes[0]) if causes else "frames are missing"
        raise PmdlError(f"{shown(path.name)} is cut short or damaged: {cause}")
    return series


def _pages(name: str, shape: raw.Shape, pages: list[Any]) -> Lazy:
    """Compressed or scattered pages, decoded one at a time."""
    page = pages[0].keyframe
    outer = next(axis for axis in range(len(shape) + 1) if math.prod(shape[:axis]) == len(pages))
    numbers = np.arange(len(pages)).reshape(shape[:outer])

    @functools.lru_cache(maxsize=1)
    def decoded(number: int) -> np.ndarray:
        return pages[number].asarray().reshape(shape[outer:])

    def read(box: raw.Box) -> np.ndarray:
        wanted = np.ravel(numbers[box[:outer]]).tolist()
        block = np.empty([len(wanted), *(s.stop - s.start for s in box[outer:])], page.dtype)
        for place, number in enumerate(wanted):
            block[place] = decoded(number)[box[outer:]]
        return block

    return Lazy(name or "the TIFF pages", shape, page.dtype, read, (1,) * outer + shape[outer:])


def _metadata(tiff: Any, series: Any, shape: raw.Shape) -> dict[str, Any]:
    """The first page's tags."""
    tags = {tag.name: tag.value for tag in reversed(series.keyframe.tags.values())}
    own = {"shape": shape, "tags": {name: tags[name] for name in sorted(tags.keys() - LAYOUT_TAGS)}}
    if series.kind == "imagej":
        calibration = {key: tiff.imagej_metadata[key] for key in IMAGEJ_KEYS if key in tiff.imagej_metadata}
        own["imagej"] = {"axes": series.axes, **calibration}
    return {"tiff": headers.plain(own)}


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return bool(shape) and 0 not in shape and max(shape) < 2**32 and dtype.itemsize <= 8


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    """tifffile lays out an empty contiguous file, and the blocks go straight in."""
    dtype = np.dtype("u1" if dtype.kind == "b" else dtype).newbyteorder("<")
    try:
        offset = _lay_out(path, shape, dtype, _options(header))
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
    with tifffile.TiffWriter(
        path, bigtiff=big, byteorder="<", imagej=options.pop("imagej", False), ome=False
    ) as out:
        placed = out.write(shape=shape, dtype=dtype, photometric=grey, returnoffset=True, **options)
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        if placed is None or (series.shape, series.dtype, series.dataoffset) != (shape, dtype, placed[0]):
            raise PmdlError(f"TIFF cannot hold {dtype.name} of shape {shape}; use .npy")
    return placed[0]


def _options(header: dict[str, Any]) -> dict[str, Any]:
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
        options |= {"imagej": True, "metadata": {key: imagej[key] for key in keys}}
    elif description.lstrip().startswith(("{", "<", "shape=", "ImageJ=", "SCIFIO=")):
        # JSON, OME-XML and ImageJ text describe the pages of another file. Quoted, they are only text.
        options["metadata"] = {"original_description": description}
    elif description:
        options["description"] = description.encode()
    return options
