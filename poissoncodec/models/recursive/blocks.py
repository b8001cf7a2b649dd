"""The geometry of cuts, on which the search, the encoder and the decoder agree."""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import kernel, step
from poissoncodec.models.protocol import Regions
from poissoncodec.models.recursive import GENERATIONS

# A cut divides at most a block's three longest axes, so it has at most eight parts.
CUT_AXES = 3


class Generation(NamedTuple):
    """For each open block, how many classes it has and its own, where 0 is no cut. For each block that is
    cut, its number of parts and its total. And those parts."""

    classes: np.ndarray
    choice: np.ndarray
    fan: np.ndarray
    totals: np.ndarray
    parts: Regions


def select(blocks: Regions, rows: np.ndarray) -> Regions:
    """The blocks for which `rows` is true."""
    index = np.flatnonzero(rows)
    return Regions(*(column.take(index, axis=0) for column in blocks))


class Partition:
    """A tile while it is being cut: the leaves so far, and the `open` blocks that may still be cut."""

    def __init__(self, shape: tuple[int, ...], total: int) -> None:
        self.generations = 0
        self._leaves: list[Regions] = []
        stop = np.array([shape], np.int64)
        self._admit(Regions(np.zeros_like(stop), stop, np.array([total], np.int64)))

    @property
    def is_open(self) -> bool:
        return len(self.classes) > 0 and self.generations < GENERATIONS

    def divide(self, choice: np.ndarray) -> Generation:
        """Cut the open blocks. The parts' counts are left at zero for the caller to fill in."""
        totals, axes = self.open.count[choice > 0], self.open.start.shape[1]
        start, stop = np.empty((2, len(totals) << min(axes, CUT_AXES), axes), np.int64)
        fan = np.empty(len(totals), np.int64)
        made = _divide(self.open, choice, start, stop, fan)
        parts = Regions(start[:made], stop[:made], np.zeros(made, np.int64))
        return Generation(self.classes, choice, fan, totals, parts)

    def advance(self, generation: Generation) -> np.ndarray:
        """Go on to the parts, once they have their counts. Returns which of them are open."""
        self.generations += 1
        self._leaves.append(select(self.open, generation.choice == 0))
        return self._admit(generation.parts)

    def regions(self) -> Regions:
        return Regions(*map(np.concatenate, zip(*self._leaves, self.open, strict=True)))

    def _admit(self, blocks: Regions) -> np.ndarray:
        """A block has one class for each vertex. It is a leaf at once if it has one cell or no counts."""
        classes = np.empty(len(blocks.count), np.int64)
        _count_classes(blocks, classes)
        is_open = (blocks.count > 0) & (classes > 1)
        self._leaves.append(select(blocks, ~is_open))
        self.open, self.classes = select(blocks, is_open), classes[is_open]
        return is_open


@step
def may_cut(blocks: Regions, row: int, axis: int) -> bool:
    """Whether the axis is longer than 1 and among the block's longest. Later axes win ties."""
    side = blocks.stop[row, axis] - blocks.start[row, axis]
    ahead = 0
    if blocks.start.shape[1] > CUT_AXES:
        for other in range(blocks.start.shape[1]):
            rival = blocks.stop[row, other] - blocks.start[row, other]
            ahead += rival > side or (rival == side and other > axis)
    return side > 1 and ahead < CUT_AXES


@kernel
def _count_classes(blocks: Regions, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row] = 1
        for axis in range(blocks.start.shape[1]):
            if may_cut(blocks, row, axis):
                out[row] *= blocks.stop[row, axis] - blocks.start[row, axis]


@kernel
def _divide(blocks: Regions, choice: np.ndarray, start: np.ndarray, stop: np.ndarray, fan: np.ndarray) -> int:
    """A class is the vertex's index in C order, and the parts come in C order too."""
    axes = start.shape[1]
    made = cut = 0
    for row in range(len(choice)):
        vertex = choice[row]
        if vertex == 0:
            continue
        for axis in range(axes):
            start[made, axis], stop[made, axis] = blocks.start[row, axis], blocks.stop[row, axis]
        parts = 1
        for axis in range(axes - 1, -1, -1):
            if not may_cut(blocks, row, axis):
                continue
            vertex, offset = divmod(vertex, blocks.stop[row, axis] - blocks.start[row, axis])
            if offset == 0:
                continue
            for low in range(made, made + parts):
                for each in range(axes):
                    start[low + parts, each], stop[low + parts, each] = start[low, each], stop[low, each]
                stop[low, axis] = start[low + parts, axis] = blocks.start[row, axis] + offset
            parts *= 2
        fan[cut] = parts
        cut += 1
        made += parts
    return made
