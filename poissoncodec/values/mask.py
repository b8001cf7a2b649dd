"""Where a tile's marks lie, as runs of cells in C order.

Detector gaps give runs that repeat from row to row and from frame to frame, which Zstandard finds.
Runs are coded in groups, so that scattered bad pixels do not break up that repetition.
"""

import functools
import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from poissoncodec.base import zstd
from poissoncodec.base.varint import Cursor, varint
from poissoncodec.values.runs import Runs

# Runs up to this length are specks, such as bad pixels. Longer ones are likely to be gaps.
SPECK_CELLS = 2
# Above this many runs the marks are likely to be random, and a search for matches only takes time.
MANY_RUNS = 1 << 16


@dataclass
class Mask:
    """Runs that do not overlap, in rising order, each of one mark's bit pattern."""

    shape: tuple[int, ...]
    start: np.ndarray
    length: np.ndarray
    mark: np.ndarray

    @property
    def runs(self) -> Runs:
        return Runs(self.start, self.length, self.mark)

    @functools.cached_property
    def live(self) -> np.ndarray:
        live = np.ones(self.shape, np.uint8)
        self.runs.paint(live, np.zeros_like(self.mark))
        return live.view(bool)

    def spread(self, at_runs: np.ndarray | np.generic, elsewhere: np.generic) -> np.ndarray:
        """An array of the tile's shape with a value for each run, and another between them."""
        edges = np.stack([self.start, self.start + self.length], axis=1).reshape(-1)
        values = np.full(edges.size + 1, elsewhere)
        values[1::2] = at_runs
        return values.repeat(np.diff(edges, prepend=0, append=math.prod(self.shape))).reshape(self.shape)

    @functools.cached_property
    def distinct(self) -> list[int]:
        return np.unique(self.mark).tolist()

    def cells(self) -> dict[int, int]:
        return {mark: int(self.length[self.mark == mark].sum()) for mark in self.distinct}

    def pack(self) -> bytes:
        own = [self.mark == mark for mark in self.distinct]
        speck = self.length <= SPECK_CELLS
        apart = [group for runs in own for group in (runs & speck, runs & ~speck) if group.any()]
        return min(map(self._pack, [own, apart] if len(apart) > len(own) else [own]), key=len)

    def _pack(self, groups: list[np.ndarray]) -> bytes:
        fields, parts = [varint(len(groups))], []
        for group in groups:
            start, length = self.start[group], self.length[group]
            fields += [int(self.mark[group][0]).to_bytes(self.mark.itemsize, "little"), varint(start.size)]
            gap = start - np.append(0, (start + length)[:-1])
            parts += zstd.planes(gap.astype(np.uint32)) + zstd.planes((length - 1).astype(np.uint32))
        level = zstd.QUICK if self.start.size > MANY_RUNS else zstd.THOROUGH
        return b"".join([*fields, zstd.compress(parts, level)])

    @classmethod
    def unpack(cls, piece: bytes, shape: tuple[int, ...], width: int, marks: Collection[int]) -> "Mask":
        """Read a tile's mask, whose marks are `width` bytes wide and must be among `marks`."""
        fields, cells = Cursor(piece, "a mask"), math.prod(shape)
        count = fields.varint()
        if not 0 < count <= 2 * len(marks):
            raise fields.malformed()
        values, sizes = zip(*[(fields.unsigned(width), fields.varint()) for _ in range(count)], strict=True)
        if sum(sizes) > cells or not all(sizes) or not all(value in marks for value in values):
            raise fields.malformed()
        data = np.frombuffer(zstd.decompress(fields.rest(), 8 * sum(sizes)), np.uint8)
        starts, lengths = [], []
        for group in np.split(data, 8 * np.cumsum(sizes[:-1], dtype=np.int64)):
            gap, length = (zstd.from_planes(half, 4).astype(np.int64) for half in group.reshape(2, -1))
            length += 1
            if int(gap.sum(dtype=np.uint64)) + int(length.sum(dtype=np.uint64)) > cells:
                raise fields.malformed()
            starts.append(np.cumsum(gap + length) - length)
            lengths.append(length)
        start = np.concatenate(starts)
        rising = np.argsort(start, kind="stable")
        start, length = start[rising], np.concatenate(lengths)[rising]
        if (start[1:] < (start + length)[:-1]).any():
            raise fields.malformed()
        return cls(shape, start, length, np.array(values, f"u{width}").repeat(sizes)[rising])
