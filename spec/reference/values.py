"""values.md: from counts and a mask to a tile's stored values."""

from typing import NamedTuple

import numpy as np
import xxhash

from .fields import Fields, Unsupported, frame, from_planes, must


class Run(NamedTuple):
    start: int
    length: int
    mark: bytes


def dtype_of(code: int) -> np.dtype:
    kind, size, big = "uifb"[code & 3], 1 << (code >> 2 & 3), code >> 4 & 1
    if code >> 5 or (size == 1 and (big or kind == "f")) or (size > 1 and kind == "b"):
        raise Unsupported(f"dtype {code}")
    return np.dtype(f"{'<>'[big]}{kind}{size}")


def patterns(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"{dtype.str[0]}u{dtype.itemsize}")


def stored(numbers: np.ndarray, runs: list[Run], dtype: np.dtype) -> np.ndarray:
    wanted = numbers.ravel()
    with np.errstate(over="ignore"):
        tile = wanted.astype(np.uint8 if dtype.kind == "b" else dtype)
    must(tile.tolist() == wanted.tolist(), "the dtype holds each value exactly")
    for start, length, mark in runs:
        cells = slice(start, start + length)
        must(not wanted[cells].any(), "the count at a mark is 0")
        tile.view(patterns(dtype))[cells] = int.from_bytes(mark, "little")
    return tile.view(dtype).reshape(numbers.shape)


def checksum(data: bytes) -> int:
    return xxhash.xxh3_64_intdigest(data) % 2**32


def listed_checksum(tile: np.ndarray, last_list: list[int], runs: list[Run]) -> int:
    starts, lengths = [run.start for run in runs], [run.length for run in runs]
    marks = np.array([int.from_bytes(run.mark, "little") for run in runs], patterns(tile.dtype))
    parts = np.array(last_list, "<u4"), tile.ravel()[last_list], np.array(starts + lengths, "<u4"), marks
    return checksum(b"".join(part.tobytes() for part in parts))


def mask(piece: bytes, marks: dict[bytes, int], cells: int) -> list[Run]:
    """The tile's runs, by their starts."""
    fields, size = Fields(piece), len(next(iter(marks)))
    count = fields.varint()
    must(1 <= count <= 2 * len(marks), "a mask has one or two groups a mark")
    groups = [(fields.take(size), fields.varint()) for _ in range(count)]
    must(
        all(mark in marks and runs for mark, runs in groups), "a group has runs of one of the header's marks"
    )
    every = sum(runs for _, runs in groups)
    must(every <= cells, "the runs fit in the tile")
    planes = Fields(frame(fields.rest(), range(8 * every, 8 * every + 1)))
    found, taken = [], np.zeros(cells, bool)
    for mark, runs in groups:
        gaps, lengths = (from_planes(planes.take(4 * runs), 4).tolist() for _ in range(2))
        stop = 0
        for gap, length in zip(gaps, lengths, strict=True):
            start, stop = stop + gap, stop + gap + length + 1
            must(stop <= cells and not taken[start:stop].any(), "runs lie apart, within the tile")
            taken[start:stop] = True
            found.append(Run(start, stop - start, mark))
    return sorted(found)
