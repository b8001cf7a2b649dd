"""values.md: from counts and a mask to a tile's stored values."""

from math import prod

import numpy as np
import xxhash

from .fields import Fields, Unsupported, frame, must


def dtype_of(code: int) -> np.dtype:
    kind, size, big = "uifb"[code & 3], 1 << (code >> 2 & 3), code >> 4 & 1
    if code >> 5 or (size == 1 and (big or kind == "f")) or (size > 1 and kind == "b"):
        raise Unsupported(f"dtype {code}")
    return np.dtype(f"{'<>'[big]}{kind}{size}")


def patterns(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"{dtype.str[0]}u{dtype.itemsize}")


def stored(counts: np.ndarray, divisor: int, mask: dict[bytes, np.ndarray], dtype: np.dtype) -> np.ndarray:
    wanted = counts.ravel() * divisor
    with np.errstate(over="ignore"):
        tile = wanted.astype(np.uint8 if dtype.kind == "b" else dtype)
    must(tile.tolist() == wanted.tolist(), "the dtype holds each value exactly")
    for mark, cells in mask.items():
        must(not wanted[cells].any(), "the count at a mark is 0")
        tile.view(patterns(dtype))[cells] = int.from_bytes(mark, "little")
    return tile.view(dtype).reshape(counts.shape)


def checksum(tile: np.ndarray) -> int:
    return xxhash.xxh3_64_intdigest(tile.tobytes()) % 2**32


def from_planes(data: bytes, size: int) -> np.ndarray:
    return np.frombuffer(data, np.uint8).reshape(size, -1).T.copy().view(f"<u{size}").ravel()


def mask(piece: bytes, marks: dict[bytes, int], cells: int) -> dict[bytes, np.ndarray]:
    """For each mark in the tile, which cells hold it."""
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
    found, taken = {mark: np.zeros(cells, bool) for mark, _ in groups}, np.zeros(cells, bool)
    for mark, runs in groups:
        gaps, lengths = (from_planes(planes.take(4 * runs), 4).tolist() for _ in range(2))
        stop = 0
        for gap, length in zip(gaps, lengths, strict=True):
            start, stop = stop + gap, stop + gap + length + 1
            must(stop <= cells and not taken[start:stop].any(), "runs lie apart, within the tile")
            taken[start:stop] = found[mark][start:stop] = True
    return found


def general(piece: bytes, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = prod(shape) * dtype.itemsize
    if len(piece) != size:
        z = from_planes(frame(piece, range(size, size + 1)), dtype.itemsize)
        if dtype.kind == "i":
            z = np.where(z & 1, ~(z >> 1), z >> 1)
        piece = z.astype(patterns(dtype)).tobytes()
    return np.frombuffer(piece, dtype).reshape(shape)
