"""The parse: regions of constant intensity, read from a file or searched for in an array."""

import contextlib
import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from poissoncodec import models
from poissoncodec.api.encode import encode
from poissoncodec.api.exposure import weights_of
from poissoncodec.api.read import decode
from poissoncodec.base.geometry import Box, Shape, shape_of
from poissoncodec.base.limits import DEFAULT_LIMITS, Limits
from poissoncodec.container.source import Source
from poissoncodec.display import html, scenes, words
from poissoncodec.errors import CorruptError, PmdlError, TruncatedError, within_memory
from poissoncodec.models import MODELS, recursive
from poissoncodec.models.cells import cells_of, line_up, painted
from poissoncodec.models.protocol import Model, Regions
from poissoncodec.models.recursive.search import search
from poissoncodec.tiles.archive import Archive, Tile
from poissoncodec.tiles.prefix import Prefix
from poissoncodec.values import dtypes
from poissoncodec.values.given import Given
from poissoncodec.values.mask import Mask
from poissoncodec.values.survey import survey

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The search holds a table of counts and one of weights for the whole array.
SEARCH_BYTES_A_CELL = 16
# A notebook lists this many regions.
LISTED_REGIONS = 20


class _Part(NamedTuple):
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
    `tiled` says that the edges of a file's tiles are region edges, whatever the counts.
    """

    def __init__(
        self, model: str, shape: Shape, marks: dict[str, int], parts: list[_Part], limits: Limits
    ) -> None:
        self.model, self.shape, self.marks, self.tiled = model, shape, marks, len(parts) > 1
        self._parts, self._limits = parts, limits
        self._exposed = self._upward = False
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

    @within_memory()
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

    @within_memory()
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
            intensity if counts is None else np.asarray(counts), intensity, self._exposed, self._upward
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


@within_memory()
def parse(
    source: Any,
    model: str | None = None,
    prior: str = "stop",
    exposure: Any = None,
    marks: Any = None,
    *,
    threads: int | None = None,
    limits: Limits | None = None,
) -> Parse:
    """Divide an array, or a .pmdl file (bytes, a path or a binary file), into regions of constant intensity.

    A file gives the parse that it holds. An array is searched whole by the recursive method, and so is
    a file if `model` is "recursive" or an option asks for a search. `prior` is "stop", or "equal" for the
    paper's rule. `exposure` weighs each cell, and must broadcast to the array's shape.
    """
    limits = limits or DEFAULT_LIMITS
    if model not in (None, *MODELS):
        raise PmdlError(f"model must be one of {', '.join(MODELS)}, not {model!r}")
    asked, _ = models.with_prior(model or "auto", prior)
    searching = asked is models.RECURSIVE or exposure is not None
    if searching and asked not in (None, models.RECURSIVE):
        raise PmdlError(f"only the recursive model takes an exposure, not {model}")

    upward = False
    if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "seekable"):
        with Source(source) as file:
            archive = Archive(file, limits)
            header = archive.header
            if marks is None:
                header.require_counts("parse")
                if not searching and asked in (None, header.model):
                    result = _stored(archive, threads)
                    result._upward = _is_upward(archive)
                    return result
                marks = dtypes.values(list(header.marks), header.dtype)
            source = decode(file.read(0, file.reach()), threads, limits=limits)
            upward = _is_upward(archive)
    if asked is None or searching:
        result = _searched(Given(source), prior, exposure, marks, threads, limits)
    else:
        whole = (None,) * len(np.shape(source))
        data = encode(source, asked.name, threads=threads, marks=marks, tile=whole, limits=limits)
        result = parse(data, threads=threads, limits=limits)
    result._exposed, result._upward = exposure is not None, upward
    return result


def _is_upward(archive: Archive) -> bool:
    """A file that is cut short may have a parse, but has lost its metadata."""
    with contextlib.suppress(PmdlError):
        return scenes.is_upward(archive.metadata())
    return False


def _stored(archive: Archive, threads: int | None) -> Parse:
    header, tiles = archive.header, None
    try:
        archive.layout.walk_whole()
    except TruncatedError:
        tiles = _without_payload(archive)
        if tiles is None:
            raise

    def work(number: int) -> _Part:
        try:
            tile = tiles[number] if tiles else archive.tile(number)
            if not tiles or (tile.pieces and recursive.stage(tile.pieces[-1]) == recursive.PAYLOAD):
                archive.decode(tile)  # Only the checksum of the values shows that the pieces are right.
            return _tile_part(tile, header.model, header.divisor)
        except CorruptError as error:
            raise CorruptError(f"{archive.name(number)} is damaged: {error}") from None

    parts = [part for _, part in archive.each(work, threads)]
    return Parse(header.model.name, header.shape, header.named_marks, parts, archive.limits)


def _without_payload(archive: Archive) -> list[Tile] | None:
    """The tiles of a recursive file that is cut short, if they have all their cuts and marks."""
    if archive.header.model.has_blocks:
        return None
    archive = Archive(archive.layout.source, archive.limits)  # Its layers are walked afresh.
    prefix, numbers = Prefix(archive, len(archive.geometry.order)), range(archive.geometry.tiles)
    if len(prefix.trunk) < archive.header.trunk_layers or (archive.header.marks and prefix.masks is None):
        return None
    tiles = [archive.assemble(n, prefix.stored.get(n, []), (prefix.masks or {}).get(n)) for n in numbers]
    stages = (recursive.stage(tile.pieces[-1]) if tile.pieces else 0 for tile in tiles if tile.total)
    return tiles if all(stage >= recursive.GENERATIONS for stage in stages) else None


def _tile_part(tile: Tile, model: Model, divisor: int) -> _Part:
    # Without counts there are no pieces, and the recursive model makes that one region.
    coder = model if tile.total else models.RECURSIVE
    options = {"divisor": divisor} if coder.chooses_order else {}
    regions, intensity = coder.parse(tile.pieces, tile.live, tile.field, tile.total, **options)
    regions = regions._replace(count=regions.count * divisor)
    if intensity is None:
        return _Part(tile.box, regions, _rates(regions, regions.count, tile.live), tile.mask)
    intensity = intensity * divisor if tile.live is None else np.where(tile.live, intensity * divisor, 0.0)
    return _Part(
        tile.box, regions, _rates(regions, _sums(regions, intensity), tile.live), tile.mask, intensity
    )


def _searched(
    given: Given, prior: str, exposure: Any, marks: Any, threads: int | None, limits: Limits
) -> Parse:
    limits.require("axes", len(given.shape))
    limits.require("decoded_bytes", given.cells * SEARCH_BYTES_A_CELL)
    values = survey(given, marks, threads).wary
    if values is None:
        raise PmdlError("these values are not counts, so they have no parse")
    if not given.cells:
        return Parse(models.RECURSIVE.name, given.shape, {}, [], limits)
    box = tuple(slice(0, side) for side in given.shape or (1,))
    counts, mask = values.separate(np.ascontiguousarray(given.read(box)))
    weights = live = mask.live if mask else None
    if exposure is None:
        cells = cells_of(counts.shape, counts, live)
    else:
        weights = weights_of(exposure, given.shape, counts, live)
        cells = cells_of(counts.shape, counts, None, weights / (weights.max() or 1.0))
    found = search(cells, counts.shape, int(counts.sum(dtype=np.int64)), prior)
    found.warn_if_cut_short()
    regions = found.regions._replace(count=found.regions.count * values.divisor)
    named = dtypes.named(dict(sorted(mask.cells().items())) if mask else {}, given.dtype)
    part = _Part(box, regions, _rates(regions, regions.count, weights), mask)
    return Parse(models.RECURSIVE.name, given.shape, named, [part], limits)


def _sums(regions: Regions, values: np.ndarray) -> np.ndarray:
    sizes, index = line_up(cells_of(values.shape, None, None), regions)
    return np.add.reduceat(values.reshape(-1)[index[1:]], sizes.cumsum() - sizes, dtype=np.float64)


def _rates(regions: Regions, amounts: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    exposed = (regions.stop - regions.start).prod(axis=1) if weights is None else _sums(regions, weights)
    return np.divide(amounts, exposed, out=np.full(len(amounts), np.nan), where=exposed > 0)
