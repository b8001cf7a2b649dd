"""A TIFF's frames and stacks.

tifffile trusts a description for the number of pages, and the first page for the form of the others, and
it pads what is cut. So its series are held against each page's own directory and the size of the file.
"""

import contextlib
import functools
import logging
import logging.handlers
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from poissoncodec.formats import headers, raw
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.lazy import Lazy
from poissoncodec.formats.tiff_bytes import spans_of, unexplained

# Offsets and tables that mean nothing outside their file, and can be long.
LAYOUT_TAGS = {"StripOffsets", "StripByteCounts", "TileOffsets", "TileByteCounts", "SubIFDs", "JPEGTables"}
# Calibration that does not touch the values.
IMAGEJ_KEYS = (
    "unit",
    "yunit",
    "zunit",
    "tunit",
    "spacing",
    "finterval",
    "fps",
    "xorigin",
    "yorigin",
    "zorigin",
)
EER = (65000, 65001, 65002)  # The compressions of Falcon cameras' electron events.
SHAPE_ONLY = re.compile(r'\{"shape": \[[\d, ]*\]\}')
PLAIN_KINDS = ("generic", "shaped", "imagej")  # Vendors' kinds have blocks that no tag points to.


def entries(path: Path, stack: contextlib.ExitStack) -> list[Entry]:
    # Left to itself, tifffile takes all pages for alike when a few of them are.
    tiff = stack.enter_context(tifffile.TiffFile(path, is_uniform=False))
    with _refusing_complaints():
        pages = _directories(stack.enter_context(tifffile.TiffFile(path)))
        if any(page.compression in EER for page in pages.values()):
            raise ValueError(
                "EER holds positions within pixels, which counts would lose; use `poissoncodec pack`"
            )
        series = [level for one in tiff.series for level in one.levels]
    # A series that has more pages than its description says is no guide to them.
    series = [one for one in series if len(one) * one.keyframe.size <= one.size]
    spans = [span for page in pages.values() for span in spans_of(page)]
    found, left = [], dict(pages)
    for number, one in enumerate(series):
        name = str(number) if len(series) > 1 else ""
        own = [left.pop(offset, pages.get(offset)) for offset in _offsets(one, tiff, pages)]
        array = _series(path, tiff, one, own, name)
        if isinstance(array, np.memmap):
            spans.append((array.offset, array.offset + array.nbytes))
        found.append(_entry(name, str(number), array, one.keyframe, one))
    for number, page in enumerate(left.values(), len(series)):
        found.append(_entry(str(number), str(number), _pages(str(number), page.shape, [page]), page))

    frames = [page for page in pages.values() if not _is_auxiliary(page)]
    plain = all(one.kind in PLAIN_KINDS for one in series) and not tiff.is_micromanager
    whole = [entry for entry in found if entry.declared]
    # Frames that were appended to a file are series of their own, or in none.
    if len(whole) > 1 and (plain or left) and _one_stack(whole, frames):
        array = _pages("", (len(frames), *frames[0].shape), frames)
        found = [_entry("", "0", array, frames[0]), *(entry for entry in found if not entry.declared)]
    found += [Entry("the descriptions of the pages after the first")] * _described_apart(frames)
    if any(page.keyframe.subifds for page in pages.values()):
        # Their bytes are not among the spans, so nothing can be said of the gaps.
        return found + [Entry("the images in SubIFDs")] * all(not one.keyframe.is_subifd for one in series)
    return found + unexplained(path, spans, frames or list(pages.values()), plain)


@contextlib.contextmanager
def _refusing_complaints() -> Iterator[None]:
    """At much damage, tifffile logs an error and goes on with what it found."""
    errors = logging.handlers.BufferingHandler(capacity=2**62)
    errors.setLevel(logging.ERROR)
    tifffile.logger().addHandler(errors)
    try:
        yield
    finally:
        tifffile.logger().removeHandler(errors)
    if causes := [record.getMessage() for record in errors.buffer if "TiffTag" not in record.getMessage()]:
        raise ValueError(f"it is cut short or damaged: {causes[0]}")


def _directories(tiff: Any) -> dict[int, Any]:
    """Every page, parsed in full, by its offset."""
    pages = {page.offset: page for page in map(_parsed, tiff.pages)}
    if not pages:
        raise ValueError("it has no pages")
    return pages


def _parsed(page: Any) -> Any:
    """The page with its own tags. LSM and ScanImage files come with offsets mended past 32 bits instead."""
    return page if page.keyframe is page or not page.offset or page.parent.is_lsm else page.aspage()


def _offsets(series: Any, tiff: Any, pages: dict[int, Any]) -> list[int]:
    """Of the directories in this file that belong to a series."""
    if series.dataoffset is not None and series.parent is tiff:
        start, stop = series.dataoffset, series.dataoffset + series.nbytes
        if series.size == series.keyframe.size:
            return [series.keyframe.offset]
        return [at for at, page in pages.items() if page.dataoffsets and start <= page.dataoffsets[0] < stop]
    if any(page is None for page in series):
        raise ValueError("it is cut short or damaged: frames are missing")
    return [page.offset for page in series if page.parent is tiff]


def _series(path: Path, tiff: Any, series: Any, own: list[Any], name: str) -> Any:
    key = series.keyframe
    for page in filter(None, own):
        if (page.shape, page.dtype) != (key.shape, key.dtype):
            raise ValueError(
                f"page {page.index} is {page.dtype} {page.shape}, but its stack is {key.dtype} {key.shape}"
            )
    alike = all(page.hash == key.hash for page in own if page is not None and page.keyframe is page)
    if series.dataoffset is not None and series.parent is tiff and alike:
        if series.dataoffset + series.nbytes > tiff.filehandle.size:
            raise ValueError("it is cut short: frames are missing")
        return np.memmap(path, tiff.byteorder + series.dtype.char, "r", series.dataoffset, series.shape)
    parsed = {page.offset: page for page in own if page is not None}
    frames = [parsed.get(page.offset, page) if page.parent is tiff else page for page in series]
    return _pages(name, series.shape, frames)


def _pages(name: str, shape: raw.Shape, pages: list[Any]) -> Lazy:
    """Compressed or scattered pages, decoded one at a time."""
    page = pages[0].keyframe
    if len(pages) * page.size != math.prod(shape):
        raise ValueError("it is cut short or damaged: frames are missing")
    outer = next(axis for axis in range(len(shape) + 1) if math.prod(shape[:axis]) == len(pages))
    numbers = np.arange(len(pages)).reshape(shape[:outer])

    @functools.lru_cache(maxsize=1)
    def decoded(number: int) -> np.ndarray:
        with _refusing_complaints():
            return pages[number].asarray().reshape(shape[outer:])

    def read(box: raw.Box) -> np.ndarray:
        wanted = np.ravel(numbers[box[:outer]]).tolist()
        block = np.empty([len(wanted), *(s.stop - s.start for s in box[outer:])], page.dtype)
        for place, number in enumerate(wanted):
            block[place] = decoded(number)[box[outer:]]
        return block

    return Lazy(name or "the TIFF pages", shape, page.dtype, read, (1,) * outer + shape[outer:])


def _is_auxiliary(page: Any) -> bool:
    return bool(page.keyframe.is_reduced or page.keyframe.is_mask or page.is_subifd)


def _described_apart(frames: list[Any]) -> bool:
    """Whether later frames have notes of their own, such as times. tifffile's say only the shape."""
    notes = [getattr(page, "description", "") for page in frames]
    return any(note != notes[0] and not SHAPE_ONLY.fullmatch(note) for note in notes[1:] if note)


def _one_stack(found: list[Entry], frames: list[Any]) -> bool:
    """Whether the entries are like frames, or one stack and the frames that continue it."""
    alike = len({(page.shape, page.dtype) for page in frames}) == 1
    single = all(entry.array.shape == frames[0].shape for entry in found[1:])
    return alike and single and sum(entry.array.size for entry in found) == len(frames) * frames[0].size


def _entry(name: str, number: str, array: Any, page: Any, series: Any = None) -> Entry:
    metadata = functools.partial(_metadata, page.keyframe, series, array.shape)
    return Entry(name, array, metadata, [number], not _is_auxiliary(page), _is_auxiliary(page))


def _metadata(page: Any, series: Any, shape: raw.Shape) -> dict[str, Any]:
    """The first page's tags."""
    tags = {}
    for tag in reversed(page.tags.values()):
        if tag.name not in LAYOUT_TAGS:
            try:
                tags[tag.name] = tag.value
            except Exception:  # tifffile has no one type for a vendor's tag that it cannot parse.
                headers.log.warning("the TIFF tag %s cannot be read and is left out", tag.name)
    own = {"shape": shape, "tags": dict(sorted(tags.items()))}
    if series is not None and series.kind == "imagej":
        given = page.parent.imagej_metadata
        own["imagej"] = {"axes": series.axes, **{key: given[key] for key in IMAGEJ_KEYS if key in given}}
    return {"tiff": headers.plain(own)}
