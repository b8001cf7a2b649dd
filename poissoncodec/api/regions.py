"""The result of a parse: a table of regions, and the arrays and pictures made from it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from poissoncodec.base.geometry import Box, Shape, shape_of
from poissoncodec.base.limits import Limits
from poissoncodec.display import html, scenes, words
from poissoncodec.errors import PmdlError, within_memory
from poissoncodec.models.cells import cells_of, painted
from poissoncodec.models.protocol import Regions
from poissoncodec.values.mask import Mask

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A notebook lists this many regions.
LISTED_REGIONS = 20


class Part(NamedTuple):
    """The parse of one box, in its own coordinates. `intensity` is None where the rates say it all."""

    box: Box
    regions: Regions
    rates: np.ndarray
    mask: Mask | None
    intensity: np.ndarray | None = None


class Parse:
    """Boxes that partition an array.

    `regions` is a structured array with `start`, `stop` (exclusive), `count` and `rate`, in C order of
    `start`. A rate is the intensity of a live cell at unit exposure, or NaN in a region without any.
    `tiled` says that the edges of a file's tiles are region edges, whatever the counts. `exposed` says that
    there was an exposure, and `upward` that row 0 is drawn at the bottom.
    """

    def __init__(
        self, model: str, shape: Shape, marks: dict[str, int], parts: list[Part], limits: Limits
    ) -> None:
        self.model, self.shape, self.marks, self.tiled = model, shape, marks, len(parts) > 1
        self._parts, self._limits = parts, limits
        self.exposed = self.upward = False
        axes, done = len(shape), 0
        columns = [
            ("start", np.int64, (axes,)),
            ("stop", np.int64, (axes,)),
            ("count", np.int64),
            ("rate", float),
        ]
        table = np.empty(sum(len(part.rates) for part in parts), columns)
        for part in parts:
            corner, rows = [span.start for span in part.box], table[done : done + len(part.rates)]
            rows["start"], rows["stop"] = ((ends + corner)[:, :axes] for ends in part.regions[:2])
            rows["count"], rows["rate"] = part.regions.count, part.rates
            done += len(rows)
        self._order = (table["start"] @ cells_of(shape, None, None).strides).argsort()
        self.regions = table.take(self._order)

    @within_memory
    def labels(self) -> np.ndarray:
        """Each cell's row in `regions`. Marks have the label of the region around them."""
        out = self._limits.zeros(self.shape, np.int64)
        rows, done = np.empty_like(self._order), 0
        rows[self._order] = np.arange(len(rows))
        for part in self._parts:
            own = rows[done : done + len(part.rates)]
            np.atleast_1d(out)[part.box] = painted(shape_of(part.box), part.regions, own)
            done += len(own)
        return out

    @within_memory
    def intensity(self) -> np.ndarray:
        """The paper's estimate of each cell's intensity, at unit exposure. Marks are NaN."""
        out = self._limits.zeros(self.shape, np.float64)
        for part in self._parts:
            own = np.atleast_1d(out)[part.box]
            own[...] = (
                painted(own.shape, part.regions, part.rates) if part.intensity is None else part.intensity
            )
            if part.mask:
                own[~part.mask.live] = np.nan
        return out

    def plot(self, counts: Any = None, axes: Sequence[int] | None = None) -> "Figure":
        """The estimate and its edges as a matplotlib figure, beside the `counts` if they are given."""
        from poissoncodec.display import pictures

        scenes.require_room(self.shape)
        if counts is not None and np.shape(counts) != self.shape:
            raise PmdlError(f"the counts have the shape {np.shape(counts)}, but the parse has {self.shape}")
        panels, boxes = scenes.choose_axes(self.shape, axes), scenes.boxes_of(self.regions)
        title = [words.dimensions(self.shape), f"{words.regions(len(boxes))}, by the {self.model} model"]
        intensity = self.intensity()
        raw, estimate = scenes.of_estimate(
            intensity if counts is None else np.asarray(counts), intensity, self.exposed, self.upward
        )
        if counts is None:
            return pictures.field(estimate, panels, title, boxes)
        return pictures.parse(raw, estimate, boxes, panels, title)

    def _repr_html_(self) -> str:
        facts = {
            "array": words.dimensions(self.shape),
            "model": self.model,
            "regions": f"{len(self.regions):,}",
            "marks": words.marks(self.marks),
        }
        rows = [
            (", ".join(map("{}:{}".format, start, stop)), f"{count:,}", f"{rate:.4g}")
            for start, stop, count, rate in self.regions[:LISTED_REGIONS]
        ]
        listed = html.folded(
            f"the first {words.regions(len(rows))}", html.table(["cells", "count", "rate"], rows)
        )
        return html.card("poissoncodec.Parse", facts, html.picture(self.plot, math.prod(self.shape)), listed)

    def __repr__(self) -> str:
        return f"<poissoncodec.Parse shape={self.shape} model={self.model} regions={len(self.regions)}>"
