"""The greedy search of the paper's sections 3.2 and 4.2, one generation of blocks at a time."""

import logging
import math
from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import kernel
from poissoncodec.entropy.classes import inline
from poissoncodec.models.cells import Cells
from poissoncodec.models.protocol import Regions
from poissoncodec.models.recursive.ahead import look_ahead
from poissoncodec.models.recursive.areas import ORIGIN, Areas, View, areas_for, cut_saving, load
from poissoncodec.models.recursive.blocks import CUT_AXES, Generation, Partition
from poissoncodec.models.recursive.scan import best_cut, vertex_of

# On a comb the greedy rule peels off one cell a pass, which is quadratic. So cuts must fall in a block's
# middle half from this generation on, or once the search has made this many passes over the array.
FREE_GENERATIONS, FREE_PASSES = 64, 40
# Once the passes are spent, smaller blocks than this stay whole: each costs as much as 100 cells of a pass.
SPENT_CELLS = 64
# Small arrays get the passes of an array of this size, which take milliseconds.
SMALL_ARRAY = 1 << 17
# A cut peels when one part keeps more than 7/8 of the block. After this many peels, a source near the
# middle is cut out first if there is one, so that a train of n spikes takes log n passes and not n.
PEELS = 4
# Peeling a block smaller than this costs less than looking ahead in it.
PEEL_CELLS = 1024
# In fewer cells than this, or with fewer counts, a single cut sees whatever two would.
AHEAD_CELLS, AHEAD_COUNTS = 16, 3


class Rule(NamedTuple):
    """How one generation is searched."""

    stop_prior: bool
    middle: bool
    spent: bool


class Found(NamedTuple):
    """What the search finds in a generation: a class for each block, a count and peels for each part."""

    choice: np.ndarray
    counts: np.ndarray
    peels: np.ndarray


class Search(NamedTuple):
    """The cuts, the regions in the order in which a decoder meets them, and the passes over the array."""

    generations: list[Generation]
    regions: Regions
    passes: float
    gave_up: bool

    def warn_if_cut_short(self) -> None:
        if self.gave_up:
            logging.getLogger("poissoncodec").warning(
                "the search for regions gave up after %d passes over the array, so the parse is coarser "
                "than the counts call for; the tree model has no such limit",
                min(self.passes, FREE_PASSES),
            )


def search(cells: Cells, shape: tuple[int, ...], total: int, prior: str) -> Search:
    size = math.prod(shape)
    areas = areas_for(size, bool(len(cells.live) or len(cells.exposure)))
    partition, peels = Partition(shape, total), np.zeros(1, np.int64)
    generations: list[Generation] = []
    work, spent, stop_prior = 0, False, prior == "stop"
    while partition.is_open:
        spent = work > FREE_PASSES * max(size, SMALL_ARRAY)
        rule = Rule(stop_prior, spent or len(generations) >= FREE_GENERATIONS, spent)
        room = len(peels) << min(len(shape), CUT_AXES)
        found = Found(np.empty(len(peels), np.int64), np.empty(room, np.int64), np.empty(room, np.int64))
        work += _choose(areas, cells, partition.open, peels, rule, found)
        generations.append(generation := partition.divide(found.choice))
        parts = len(generation.parts.count)
        generation.parts.count[:] = found.counts[:parts]
        peels = found.peels[:parts][partition.advance(generation)]
    return Search(generations, partition.regions(), work / size, spent or len(partition.classes) > 0)


@inline
def _peels(view: View, choice: int) -> bool:
    vertex, kept = vertex_of(view, choice), 1.0
    for axis in range(CUT_AXES):
        kept *= max(vertex[axis], view.sides[axis] - vertex[axis]) / view.sides[axis]
    return kept > 7 / 8


@kernel
def _choose(areas: Areas, cells: Cells, blocks: Regions, peels: np.ndarray, rule: Rule, found: Found) -> int:
    """Choose each block's class. Returns the number of cells read, once for each scan."""
    work = made = 0
    for row in range(len(peels)):
        size = 1
        for axis in range(len(cells.strides)):
            size *= blocks.stop[row, axis] - blocks.start[row, axis]
        if rule.spent and size < SPENT_CELLS:
            found.choice[row] = 0
            continue
        view = load(areas, cells, blocks, row)
        vertices = view.sides[0] * view.sides[1] * view.sides[2]
        price = math.log(vertices - 1) if rule.stop_prior else 0.0
        choice, saved = best_cut(areas, view, price, rule.middle)
        work += size
        if (
            rule.stop_prior
            and not rule.spent
            and vertices >= AHEAD_CELLS
            and blocks.count[row] >= AHEAD_COUNTS
        ):
            stuck = choice > 0 and vertices >= PEEL_CELLS and peels[row] >= PEELS and _peels(view, choice)
            if choice == 0 or stuck:
                corner, promised = look_ahead(areas, view, stuck)
                work += vertices
                if corner > 0 and promised > (saved - price) / 2:
                    choice = corner
        found.choice[row] = choice
        if choice > 0:
            parts = cut_saving(areas, view, ORIGIN, vertex_of(view, choice))[1]
            peeled = peels[row] + _peels(view, choice)
            for part in range(parts):
                found.counts[made], found.peels[made] = areas.part_counts[part], peeled
                made += 1
    return work
