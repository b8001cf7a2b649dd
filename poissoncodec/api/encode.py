"""Arrays to files: choosing a model, and coding tile by tile."""

import io
import math
from collections import Counter
from typing import IO, Any, NamedTuple

import numpy as np

from poissoncodec import models
from poissoncodec.base.geometry import Box, Geometry, Shape, geometry_of, shape_of
from poissoncodec.base.limits import DEFAULT_LIMITS, Limits
from poissoncodec.base.progress import Meter, Progress
from poissoncodec.base.threads import spread
from poissoncodec.container import metadata as metadatas
from poissoncodec.container.header import Header
from poissoncodec.container.writer import Draft, new_draft
from poissoncodec.errors import PmdlError
from poissoncodec.models.protocol import TOTAL_LIMIT, Model
from poissoncodec.tiles.packing import Block, Method, Packed, order_for, pack_tile
from poissoncodec.tiles.tiling import choose_tiles
from poissoncodec.values.cells import ChangedError, Values
from poissoncodec.values.given import Given
from poissoncodec.values.sparse import SparseGiven, given_of, scanned
from poissoncodec.values.survey import survey

EFFORTS = ("default", "best")
# The paper's models seldom win above this many cells, and would take most of the time.
CONTEST_CELLS = 1 << 17
# A model may exceed the raw size by this much a tile, which keeps previews and the parse of tiny arrays.
SLACK_BYTES = 100


def encode(
    counts: Any,
    model: str = "auto",
    effort: str = "default",
    threads: int | None = None,
    *,
    marks: Any = None,
    tile: Any = None,
    metadata: dict[str, Any] | None = None,
    prior: str = "stop",
    limits: Limits | None = None,
) -> bytes:
    """Compress an array of counts, dense or SciPy's sparse, and return the file's bytes.

    `model` is "auto", "pyramid", "tree" or "recursive", and `effort` is "default" or "best". `marks`
    lists the values that flag a cell instead of counting. `tile` is rounded up to powers of two.
    `prior` is the recursive model's: "stop", or "equal" for the paper's rule.
    """
    encoder = Encoder(counts, model, effort, threads, marks, tile, metadata, prior, limits)
    return b"".join(encoder.draft(io.BytesIO()).chunks())


class _Entrant(NamedTuple):
    model: Model
    best: bool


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
        prior: str,
        limits: Limits | None,
    ) -> None:
        if effort not in EFFORTS:
            raise PmdlError(f"effort must be {' or '.join(EFFORTS)}, not {effort!r}")
        asked, self._options = models.with_prior(model, prior)
        self.given, self.limits = given_of(counts), limits or DEFAULT_LIMITS
        self._threads, self._marks = threads, marks
        self._metadata = metadatas.pack(metadata, self.limits)
        self._entrants = _entrants(asked, effort == "best", self.given.cells)
        self._plain = geometry_of(self.given.shape, choose_tiles(self.given, tile, self._entrants[0].model))
        self._plain.check(self.limits)
        self._source = self.given
        # One scan of a lone tile serves the survey and the coder, unless the marks asked for may include 0.
        self._scanned = self._plain.tiles == 1 and self._entrants[0].model.takes_lists and marks is None
        if (
            self._scanned
            and isinstance(self.given, Given)
            and (runs := scanned(self.given.read(self._plain.box(0))))
        ):
            self._source = SparseGiven(self.given.shape, self.given.dtype, runs)

    def draft(self, spool: IO[bytes], progress: Progress | None = None, later_passes: int = 0) -> Draft:
        """Code the array under each entrant, and return the shortest file."""
        given = self.given
        self.meter = Meter(progress, given.cells, 1 + len(self._entrants) + later_passes)
        self._survey = found = survey(self._source, self._marks, self._threads, self.meter)
        drafts = [
            self._draft(spool, *entrant, found.values if entrant.model.chooses_order else found.wary)
            for entrant in (self._entrants if found.values else ())
        ]
        raw = given.cells * given.dtype.itemsize + len(self._metadata) + SLACK_BYTES * self._plain.tiles
        if all(draft.size > raw for draft in drafts) and given.cells:
            drafts.append(self._draft(spool, models.GENERAL, self._entrants[-1].best, None))
        return min(drafts, key=lambda draft: draft.size)

    def _block(self, number: int) -> Block:
        box = self._plain.box(number)
        if isinstance(self._source, SparseGiven):
            return Block(shape_of(box), self._source.dtype, self._source.tile(self._plain, number))
        return self._read(box)

    def _read(self, box: Box) -> Block:
        assert isinstance(self._source, Given)
        return Block(shape_of(box), self._source.dtype, self._source.read(box))

    def _draft(self, spool: IO[bytes], model: Model, best: bool, values: Values | None) -> Draft:
        given, geometry = self.given, self._plain
        if model.chooses_order and geometry.top and values and values.peak:
            geometry = geometry_of(given.shape, geometry.tile_levels, self._inner_order(model, values))
        method = Method(model, values, geometry, best, not self._scanned, self._options)
        draft, totals = new_draft(spool, geometry.tiles), []
        marks: Counter[int] = Counter()
        packed: Packed
        for packed in spread(
            lambda block: pack_tile(block, method),
            map(self._block, range(geometry.tiles)),
            geometry.tiles,
            self._threads,
            math.prod(geometry.tile),
        ):
            draft.add(packed.pieces, packed.mask)
            totals.append(packed.total)
            if packed.marks:
                marks.update(packed.marks)
            if packed.order is not None:
                geometry = geometry_of(given.shape, geometry.tile_levels, packed.order)
            self.meter.advance(packed.cells)

        total, divisor = sum(totals), values.divisor if values else 1
        if total * divisor >= TOTAL_LIMIT:
            raise ChangedError
        trunk = _trunk(totals, geometry, best) if total and geometry.top else []
        described = (len(trunk), draft.layers, bool(self._metadata))
        header = Header(
            model, given.dtype, given.shape, geometry, total, divisor, dict(sorted(marks.items())), *described
        )
        draft.finish(header, trunk, self._metadata)
        return draft

    def _inner_order(self, model: Model, values: Values) -> Shape | None:
        """The order within tiles, from the middle tile or, if that is empty, from one with counts."""
        geometry, source = self._plain, self._source
        middle = geometry.number((count - 1) // 2 for count in geometry.grid)
        if order := order_for(self._block(middle), model, values, geometry):
            return order
        if isinstance(source, SparseGiven):
            return order_for(self._block(source.fullest(geometry)), model, values, geometry)
        busiest = self._survey.busiest
        around, _ = values.separate(np.ascontiguousarray(source.read(busiest)))
        within = np.unravel_index(around.argmax(), around.shape)
        peak = [span.start + int(step) for span, step in zip(busiest, within, strict=True)]
        sides = zip(peak, geometry.tile, geometry.shape, strict=True)
        starts = [(min(at // side * side, whole - side), side) for at, side, whole in sides]
        return order_for(
            self._read(tuple(slice(at, at + side) for at, side in starts)), model, values, geometry
        )


def _trunk(totals: list[int], geometry: Geometry, best: bool) -> list[bytes]:
    grid, first = np.array(totals, np.int64).reshape(geometry.grid), min(geometry.first_level(), geometry.top)
    return models.PYRAMID.encode(grid, None, geometry.trunk, first, best).pieces


def _entrants(asked: Model | None, best: bool, cells: int) -> list[_Entrant]:
    """The models to try. The first wins ties."""
    if asked and asked is not models.PYRAMID:
        return [_Entrant(asked, False)]
    quick = [_Entrant(models.PYRAMID, False)]
    papers = [models.TREE, models.RECURSIVE] if asked is None and cells <= CONTEST_CELLS else []
    return quick + [_Entrant(model, True) for model in (models.PYRAMID, *papers) if best]
