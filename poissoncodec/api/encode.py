"""Arrays to files: choosing tiles and a model, and coding tile by tile."""

import io
import math
from collections import Counter
from typing import IO, Any, NamedTuple

import numpy as np

from poissoncodec import models
from poissoncodec.base import geometry as geometries
from poissoncodec.base.geometry import TILE_CELLS, WHOLE_CELLS, Box, Field, Geometry, Shape, geometry_of
from poissoncodec.base.limits import DEFAULT_LIMITS, Limits
from poissoncodec.base.progress import Meter, Progress
from poissoncodec.base.threads import spread
from poissoncodec.container import metadata as metadatas
from poissoncodec.container.header import Header
from poissoncodec.container.writer import Draft
from poissoncodec.errors import PmdlError
from poissoncodec.models import GENERAL, MODELS
from poissoncodec.models.protocol import Coded
from poissoncodec.values import cells, dtypes, general
from poissoncodec.values.given import Given
from poissoncodec.values.survey import survey

EFFORTS = ("default", "best")
# The paper's models seldom win above this many cells, and would take most of the time.
CONTEST_CELLS = 1 << 17
# A model may exceed the raw size by this much a tile, which keeps previews and the parse of tiny arrays.
SLACK_BYTES = 100
# Cells looked at to tell whether an array is sparse.
SAMPLE_CELLS = 1 << 12


def encode(
    counts: Any,
    model: str = "auto",
    effort: str = "default",
    threads: int | None = None,
    *,
    marks: Any = None,
    tile: Any = None,
    metadata: dict[str, Any] | None = None,
    limits: Limits | None = None,
) -> bytes:
    """Compress an array of counts, and return the file's bytes.

    `model` is "auto", "pyramid", "tree" or "recursive", and `effort` is "default" or "best". `marks`
    lists the values that flag a cell instead of counting. `tile` is rounded up to powers of two.
    """
    encoder = Encoder(counts, model, effort, threads, marks, tile, metadata, limits)
    return b"".join(encoder.draft(io.BytesIO()).chunks())


class _Packed(NamedTuple):
    """A coded tile. Only an array of one tile learns its `order` while it is coded."""

    cells: int
    coded: Coded
    mask: bytes | None = None
    marks: dict[int, int] | None = None
    order: Shape | None = None


class Encoder:
    """One array and its options. Making one checks the options, and `draft` does the work."""

    def __init__(
        self,
        counts: Any,
        model: str,
        effort: str,
        threads: int | None,
        marks: Any,
        tile: Any,
        metadata: dict[str, Any] | None,
        limits: Limits | None,
    ) -> None:
        if model not in ("auto", *MODELS):
            raise PmdlError(f"model must be auto, {', '.join(MODELS)}, not {model!r}")
        if effort not in EFFORTS:
            raise PmdlError(f"effort must be {' or '.join(EFFORTS)}, not {effort!r}")
        self.given, self.limits = Given(counts), limits or DEFAULT_LIMITS
        self._threads, self._marks = threads, marks
        self._metadata = metadatas.pack(metadata, self.limits)
        self._entrants = _entrants(model, effort == "best", self.given.cells)
        self._plain = geometry_of(self.given.shape, _tile_levels(self.given, tile, self._entrants[0][0]))
        self._plain.check(self.limits)

    def draft(self, spool: IO[bytes], progress: Progress | None = None, later_passes: int = 0) -> Draft:
        """Code the array under each entrant, and return the shortest file."""
        given, wary = self.given, self._entrants[0][0] != "pyramid"
        self.meter = Meter(progress, given.cells, 1 + len(self._entrants) + later_passes)
        self._values, self._busiest = survey(given, self._marks, self._threads, self.meter, wary)
        drafts = [self._draft(spool, *entrant) for entrant in self._entrants] if self._values else []
        raw = given.cells * given.dtype.itemsize + len(self._metadata) + SLACK_BYTES * self._plain.tiles
        if all(draft.size > raw for draft in drafts) and given.cells:
            drafts.append(self._draft(spool, GENERAL, False))
        return min(drafts, key=lambda draft: draft.size)

    def _draft(self, spool: IO[bytes], model: str, best: bool) -> Draft:
        given, geometry = self.given, self._plain
        if model == "pyramid" and geometry.top:
            geometry = Geometry(given.shape, geometry.tile_levels, self._inner_order())
        first = 0 if model == "pyramid" and not geometry.top else geometry.first_depth()

        def work(block: np.ndarray) -> _Packed:
            return self._tile(np.ascontiguousarray(block), geometry, model, first, best)

        draft, totals = Draft(spool, geometry.tiles), []
        marks: Counter[int] = Counter()
        blocks = (given.read(geometry.box(number)) for number in range(geometry.tiles))
        for packed in spread(work, blocks, geometry.tiles, self._threads):
            draft.add(packed.coded.pieces, packed.mask)
            totals.append(packed.coded.total)
            marks.update(packed.marks)
            if packed.order is not None:
                geometry = geometry_of(given.shape, geometry.tile_levels, packed.order)
            self.meter.advance(packed.cells)

        total, trunk = sum(totals), []
        if total and geometry.top:
            grid = np.array(totals, np.int64).reshape(geometry.grid)
            first = min(geometry.first_level(), geometry.top)
            trunk = models.load("pyramid").encode(grid, None, geometry.trunk, first, best).pieces
        divisor = self._values.divisor if self._values and model != GENERAL else 1
        described = (len(trunk), draft.layers, bool(self._metadata))
        marked = dict(sorted(marks.items()))
        header = Header(model, given.dtype, given.shape, geometry, total, divisor, marked, *described)
        draft.finish(header, trunk, self._metadata)
        return draft

    def _tile(self, block: np.ndarray, geometry: Geometry, model: str, first: int, best: bool) -> _Packed:
        if model == GENERAL or not self._values:
            return _Packed(block.size, Coded(0, [cells.checksum(block) + general.encode(block)]))
        counts, mask = self._values.separate(block)
        live, order = mask.live if mask else None, None
        coder: Any = models.load(model)
        if not self._values.peak:
            coded = Coded(0, [])
        elif model == "pyramid" and not geometry.top:
            order, coded = coder.encode_whole(counts, live, best)
        else:
            coded = coder.encode(counts, live, Field(counts.shape, geometry.inner), first, best)
        if coded.total:
            opening, *later = coded.pieces or [b""]  # A tile of one cell needs only its total.
            coded = Coded(coded.total, [cells.checksum(block) + opening, *later])
        if mask:
            return _Packed(block.size, coded, mask.pack(), mask.cells(), order)
        return _Packed(block.size, coded, order=order)

    def _inner_order(self) -> Shape | None:
        """The order within tiles, from the middle tile or, if that is empty, from around the peak."""
        geometry, values = self._plain, self._values
        if not values or not values.peak:
            return None

        def separated(box: Box) -> tuple[np.ndarray, np.ndarray | None]:
            counts, mask = values.separate(np.ascontiguousarray(self.given.read(box)))
            return counts, mask.live if mask else None

        counts, live = separated(geometry.box(geometry.number((count - 1) // 2 for count in geometry.grid)))
        if not counts.any():
            around, _ = separated(self._busiest)
            within = np.unravel_index(around.argmax(), around.shape)
            peak = [span.start + int(step) for span, step in zip(self._busiest, within, strict=True)]
            sides = zip(peak, geometry.tile, geometry.shape, strict=True)
            starts = [(min(at // side * side, whole - side), side) for at, side, whole in sides]
            counts, live = separated(tuple(slice(start, start + side) for start, side in starts))
        pyramid: Any = models.load("pyramid")
        return tuple(pyramid.choose_order(counts, live, geometry.tile_levels))


def _entrants(model: str, best: bool, cells: int) -> list[tuple[str, bool]]:
    """The models to try, each with whether it works at its best. The first wins ties."""
    if model in ("tree", "recursive"):
        return [(model, best)]
    if not best:
        return [("pyramid", False)]
    papers = [("tree", True), ("recursive", True)] if model == "auto" and cells <= CONTEST_CELLS else []
    return [("pyramid", False), ("pyramid", True), *papers]


def _tile_levels(given: Given, tile: Any, model: str) -> Shape:
    shape = geometries.solid(given.shape)
    asked = None if tile is None else geometries.asked_tile(given.shape, tile)
    if asked is not None and given.cells:
        return asked
    if given.cells <= TILE_CELLS or (given.cells <= WHOLE_CELLS and (model != "pyramid" or _sparse(given))):
        return geometries.levels_of(shape)
    return geometries.default_tile(shape)


def _sparse(given: Given) -> bool:
    """Whether about a tile's worth of cells, or fewer, are not zero."""
    flat = given.read(tuple(slice(0, side) for side in given.shape)).reshape(-1)
    # Steps of the golden ratio fall evenly, and in step with no row or frame.
    places = np.arange(SAMPLE_CELLS) * ((math.sqrt(5) - 1) / 2) % 1 * flat.size
    sample = flat[places.astype(np.int64)]
    filled = int(np.count_nonzero(dtypes.patterns(sample)))
    return filled * flat.size <= TILE_CELLS * SAMPLE_CELLS
