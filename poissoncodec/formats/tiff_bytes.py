"""Which bytes of a TIFF its pages account for."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from poissoncodec.formats.choice import Entry, unread

SLACK_BYTES = 256  # An Exif directory or an edited tag leaves about this much, and no frame fits in it.

Span = tuple[int, int]


def spans_of(page: Any) -> Iterator[Span]:
    """The bytes that a page accounts for. Refuses one whose strips or tiles are not all there."""
    key, file, form = page.keyframe, page.parent.filehandle, page.parent.tiff
    segments = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    short = key.compression == 1 and 8 * sum(page.databytecounts) < key.size * np.min(key.bitspersample)
    absent = any(not start or not length or start + length > file.size for start, length in segments)
    if key.size and (short or absent or len(segments) < math.prod(key.chunked)):
        raise ValueError(f"it is cut short or damaged: page {page.index} lacks some of its data")
    if key.is_contiguous and not key.is_tiled and sum(page.databytecounts) > key.nbytes:
        file.seek(segments[0][0] + key.nbytes)
        if any(file.read(sum(page.databytecounts) - key.nbytes)):
            raise ValueError(f"page {page.index} holds more data than its width and length say")
    yield from ((start, start + length) for start, length in segments)
    if page is key:
        file.seek(page.offset)
        (tags,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
        yield page.offset, page.offset + form.tagnosize + tags * form.tagsize + form.offsetsize
        yield from ((tag.valueoffset, tag.valueoffset + tag.valuebytecount) for tag in page.tags.values())


def unexplained(path: Path, spans: list[Span], frames: list[Any], plain: bool) -> list[Entry]:
    """Bytes that nothing points to. Where frames could hide in them, they must not be passed over."""
    starts, stops = np.array(sorted(spans)).T
    stops = np.maximum.accumulate(stops)
    inner, tail = int((starts[1:] - stops[:-1]).max(initial=0)), path.stat().st_size - int(stops[-1])
    least = min(sum(page.databytecounts) for page in frames)
    found = []
    if inner >= max(frames[0].nbytes, 4 * SLACK_BYTES):
        what = f"{inner:,} bytes between the pages"
        at = int(stops[(starts[1:] - stops[:-1]).argmax()])
        if np.memmap(path, np.uint8, "r", at, inner).any():  # Zeros are a header's padding.
            found.append(unread(what) if plain else Entry(what))
    if tail > 32:  # Alignment and a spare copy of the resolution take up to this.
        what = f"{tail:,} bytes after the last page"
        found.append(unread(what) if plain and tail >= max(least, SLACK_BYTES) else Entry(what))
    return found
