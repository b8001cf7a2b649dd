"""The tree's levels, and the children of a level's nodes."""

import math
from typing import NamedTuple

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.base.jit import kernel
from poissoncodec.entropy.shares import Shares
from poissoncodec.errors import CorruptError

# A level halves at most this many axes, so a node has at most 16 children.
LEVEL_AXES = 4


class Level(NamedTuple):
    """The blocks after `depth` halvings: their sides, and how many lie along each axis."""

    depth: int
    block: tuple[int, ...]
    grid: tuple[int, ...]


class Children(NamedTuple):
    """Each node's number of children, and for all children in turn their flat index and weight."""

    fan: np.ndarray
    place: np.ndarray
    weight: np.ndarray

    def alive(self) -> tuple["Children", np.ndarray]:
        """The children that have a live cell, and which those are."""
        kept = self.weight > 0
        fan = np.add.reduceat(kept, self.fan.cumsum() - self.fan, dtype=np.int64)
        if not fan.all():
            raise CorruptError("a block has counts but no live cell")
        return Children(fan, self.place[kept], self.weight[kept]), kept

    def shares(self, totals: np.ndarray) -> Shares:
        return Shares.packed(self.fan, totals)


def levels_of(tile: Field) -> list[Level]:
    """From the root to the cells. Going up, a level takes axes from the order until one comes again."""
    depth, block = len(tile.order), [1] * len(tile.shape)
    levels = [Level(depth, tuple(block), tile.shape)]
    while depth:
        halved: set[int] = set()
        while depth and len(halved) < LEVEL_AXES and (axis := tile.order[depth - 1]) not in halved:
            halved.add(axis)
            block[axis] *= 2
            depth -= 1
        grid = tuple(-(-side // step) for side, step in zip(tile.shape, block, strict=True))
        levels.append(Level(depth, tuple(block), grid))
    return levels[::-1]


def block_sums(cells: np.ndarray, levels: list[Level]) -> list[np.ndarray]:
    """The sums of each level's blocks, flat."""
    sums, dtype = [cells], np.int32 if int(cells.max()) * cells.size < 1 << 31 else np.int64
    for level in levels[-2::-1]:
        for axis, count in enumerate(level.grid):
            if count < cells.shape[axis]:
                before = (slice(None),) * axis
                even, odd = cells[*before, ::2], cells[*before, 1::2]
                cells = np.empty(even.shape, dtype)
                pairs = odd.shape[axis]
                np.add(even[*before, :pairs], odd, out=cells[*before, :pairs], dtype=dtype)
                cells[*before, pairs:] = even[*before, pairs:]
        sums.append(cells)
    return [each.reshape(-1) for each in sums[::-1]]


def children(
    nodes: np.ndarray, above: Level, below: Level, shape: tuple[int, ...], live: np.ndarray | None
) -> Children:
    """The children of `nodes`, in C order. Each weighs its entry in `live`, or else its number of cells."""
    widest = math.prod(2 if new > old else 1 for old, new in zip(above.grid, below.grid, strict=True))
    room = min(len(nodes) * widest, math.prod(below.grid))
    out = Children(np.empty(len(nodes), np.int64), np.empty(room, np.int64), np.empty(room, np.int64))
    made = _children(nodes, np.array([above.grid, below.grid, below.block, shape], np.int64), out)
    index = out.place[:made]
    return Children(out.fan, index, out.weight[:made] if live is None else live[index].astype(np.int64))


@kernel
def _children(nodes: np.ndarray, axes: np.ndarray, out: Children) -> int:
    index, weight = out.place, out.weight
    made = 0
    for node in range(len(nodes)):
        rest, fan, stride = nodes[node], 1, 1
        index[made], weight[made] = 0, 1
        for axis in range(axes.shape[1] - 1, -1, -1):
            above, below, block, side = axes[0, axis], axes[1, axis], axes[2, axis], axes[3, axis]
            rest, place = divmod(rest, above) if axis else (0, rest)
            place = 2 * place if below > above else place
            twins = below > above and place + 1 < below
            for child in range(made, made + fan):
                index[child] += place * stride
                if twins:
                    index[child + fan] = index[child] + stride
                    weight[child + fan] = weight[child] * min(block, side - (place + 1) * block)
                weight[child] *= min(block, side - place * block)
            fan <<= twins
            stride *= below
        out.fan[node] = fan
        made += fan
    return made
