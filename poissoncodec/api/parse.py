"""The parse: regions of constant intensity, read from a file or searched for in an array."""

import contextlib
import os
from typing import Any

import numpy as np

from poissoncodec import models
from poissoncodec.api.encode import encode
from poissoncodec.api.exposure import weights_of
from poissoncodec.api.read import decode
from poissoncodec.api.regions import Parse, Part
from poissoncodec.base.limits import DEFAULT_LIMITS, Limits
from poissoncodec.container.source import Source
from poissoncodec.display import scenes
from poissoncodec.errors import CorruptError, PmdlError, TruncatedError, within_memory
from poissoncodec.models import MODELS, recursive
from poissoncodec.models.cells import cells_of, line_up
from poissoncodec.models.protocol import Model, Regions
from poissoncodec.models.recursive.search import search
from poissoncodec.tiles.archive import Archive, Tile
from poissoncodec.tiles.prefix import Prefix
from poissoncodec.values import dtypes
from poissoncodec.values.given import Given
from poissoncodec.values.survey import survey

# The search holds a table of counts and one of weights for the whole array.
SEARCH_BYTES_A_CELL = 16


@within_memory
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
                    result.upward = _is_upward(archive)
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
    result.exposed, result.upward = exposure is not None, upward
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

    def work(number: int) -> Part:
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


def _tile_part(tile: Tile, model: Model, divisor: int) -> Part:
    # Without counts there are no pieces, and the recursive model makes that one region.
    coder = model if tile.total else models.RECURSIVE
    options = {"divisor": divisor} if coder.chooses_order else {}
    regions, intensity = coder.parse(tile.pieces, tile.live, tile.field, tile.total, **options)
    regions = regions._replace(count=regions.count * divisor)
    if intensity is None:
        return Part(tile.box, regions, _rates(regions, regions.count, tile.live), tile.mask)
    intensity = intensity * divisor if tile.live is None else np.where(tile.live, intensity * divisor, 0.0)
    return Part(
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
    part = Part(box, regions, _rates(regions, regions.count, weights), mask)
    return Parse(models.RECURSIVE.name, given.shape, named, [part], limits)


def _sums(regions: Regions, values: np.ndarray) -> np.ndarray:
    sizes, index = line_up(cells_of(values.shape, None, None), regions)
    return np.add.reduceat(values.reshape(-1)[index[1:]], sizes.cumsum() - sizes, dtype=np.float64)


def _rates(regions: Regions, amounts: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    exposed = (regions.stop - regions.start).prod(axis=1) if weights is None else _sums(regions, weights)
    return np.divide(amounts, exposed, out=np.full(len(amounts), np.nan), where=exposed > 0)
