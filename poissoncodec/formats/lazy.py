"""An array that stays in its file until it is sliced."""

import bisect
import itertools
import math
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from poissoncodec.formats import raw
from poissoncodec.formats.kinds import refusing, shown
from poissoncodec.formats.raw import Box, Shape

MEMORY_BYTES = 1 << 26  # An array up to this size is read once and kept. Larger ones move in such slabs.


class Lazy:
    """Gives `read(box)` NumPy's slicing by a tuple of slices, from any thread.

    `chunks` is the least block that the library can unpack. Tiles that cut across chunks would unpack
    each one many times. Once that waste has cost as much as one pass over the array, the array is
    unpacked into a temporary file, if there is room, and read from there.
    """

    def __init__(
        self, name: object, shape: Shape, dtype: Any, read: Callable[[Box], Any], chunks: Shape | None = None
    ) -> None:
        self.shape = tuple(map(int, shape))
        self.dtype = np.dtype(dtype)
        self.ndim = len(shape)
        self.size = math.prod(self.shape)
        self.chunks = chunks
        self._name = name
        self._read = read
        self._lock = threading.Lock()  # Most of the libraries share one file position between reads.
        self._kept: np.ndarray | None = None
        self._waste = 0

    def __getitem__(self, box: Box | slice) -> np.ndarray:
        box = raw.bounded(box if isinstance(box, tuple) else (box,), self.shape)
        lengths = [len(range(s.start, s.stop, s.step)) for s in box]
        if 0 in lengths:
            return np.empty(lengths, self.dtype)
        with self._lock:
            if self._kept is None:
                self._kept = self._keep(box)
            if self._kept is None:
                spans = tuple(slice(s.start, s.stop) for s in box)
                return self.fetch(spans)[tuple(slice(None, None, s.step) for s in box)]
        return np.asarray(self._kept[box])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[()], dtype, copy=copy)

    def fetch(self, box: Box) -> np.ndarray:
        """Read a box from the library, and keep nothing."""
        with refusing(f"cannot read {shown(self._name)}"):
            return np.asarray(self._read(box), self.dtype).reshape([s.stop - s.start for s in box])

    def _keep(self, box: Box) -> np.ndarray | None:
        """The whole array, when holding it is better than reading `box` alone."""
        size = self.size * self.dtype.itemsize
        if size <= MEMORY_BYTES:
            return self.fetch(raw.bounded((), self.shape))
        if self.chunks is None:
            return None
        touched = math.prod(
            min(length, -(-s.stop // chunk) * chunk) - s.start // chunk * chunk
            for s, chunk, length in zip(box, self.chunks, self.shape, strict=True)
        )
        # Up to twice the cells asked for is the ordinary price of ragged edges.
        self._waste += max(0, touched - 2 * math.prod(s.stop - s.start for s in box))
        if self._waste < self.size or shutil.disk_usage(tempfile.gettempdir()).free < 2 * size:
            return None
        slab = raw.grown(self.chunks, self.shape, MEMORY_BYTES // self.dtype.itemsize)
        spans = [
            [slice(start, min(start + step, length)) for start in range(0, length, step)]
            for length, step in zip(self.shape, slab, strict=True)
        ]
        return raw.spool(self.shape, self.dtype, ((b, self.fetch(b)) for b in itertools.product(*spans)))


def fetch(array: Any, box: Box) -> np.ndarray:
    """One box of an array that will not be asked for more."""
    return array.fetch(box) if isinstance(array, Lazy) else array[box]


def joined(
    name: str, lengths: Sequence[int], frame: Shape, dtype: Any, read_part: Callable[[int, Box], Any]
) -> Lazy:
    """Stacks of `lengths` frames, end to end. `read_part` gives a box of the stack with that number."""
    starts = [0, *itertools.accumulate(lengths)]

    def read(box: Box) -> np.ndarray:
        block = np.empty([s.stop - s.start for s in box], dtype)
        first, last = box[0].start, box[0].stop
        for number in range(bisect.bisect_right(starts, first) - 1, bisect.bisect_left(starts, last)):
            start, stop = max(first, starts[number]), min(last, starts[number + 1])
            inner = slice(start - starts[number], stop - starts[number])
            if start < stop:
                block[start - first : stop - first] = read_part(number, (inner, *box[1:]))
        return block

    return Lazy(name, (starts[-1], *frame), dtype, read, (1, *frame))
