"""The encoder's steps in order: sum, fit, flag, write, and see whether Zstandard would do better."""

import functools
import itertools

import numpy as np

from poissoncodec.base.geometry import FIRST_BLOCKS, GOLDEN, Field, Shape, any_order
from poissoncodec.models import repeats
from poissoncodec.models.protocol import Coded, Sparse
from poissoncodec.models.pyramid import verbatim
from poissoncodec.models.pyramid.encode.build import Pyramid, build, sample
from poissoncodec.models.pyramid.encode.coefficients import FIT
from poissoncodec.models.pyramid.encode.fit import draw_with_history, fit_levels
from poissoncodec.models.pyramid.encode.flags import propose_flags
from poissoncodec.models.pyramid.encode.pieces import lane_counts, piece_ends, write_pieces
from poissoncodec.models.pyramid.encode.sparse import build_listed, would_list
from poissoncodec.models.pyramid.framing import outline
from poissoncodec.models.pyramid.sums import expose
from poissoncodec.models.pyramid.workspace import nodes_at, workspace

FREE_STREAMS = 4  # in a file of one tile; a tile among others must pay for all of its own
PROBES = 1024  # pairs of cells that are looked at for saturation
# Before a verbatim piece, a preview may take this many bytes, and this share of that piece's.
PREVIEW_BYTES, PREVIEW_SHARE = 200, 0.03

Cells = np.ndarray | Sparse


def choose_order(counts: Cells, halvings: Shape) -> Shape:
    """The order of a tile's levels, given how often each axis is halved."""
    return _build(counts, any_order(counts.shape, halvings), True, False)[0].tile.order


def encode_whole(counts: Cells, live: np.ndarray | None, peak: int, best: bool) -> tuple[Shape, Coded]:
    """Choose the order of a one-tile array, and code it."""
    pyramid, counts, peak = _build(counts, any_order(counts.shape), True, best, peak)
    first = _first_preview(pyramid.tile)
    return pyramid.tile.order, _code(pyramid, counts, peak, live, first, best, FREE_STREAMS)


def encode(counts: Cells, live: np.ndarray | None, tile: Field, first: int, best: bool) -> Coded:
    pyramid, counts, peak = _build(counts, tile, False, best)
    return _code(pyramid, counts, peak, live, outline(tile).kept_levels(first), best, -1)


@functools.lru_cache(maxsize=256)
def _first_preview(tile: Field) -> int:
    depth = len(outline(tile).order)
    return next((first for first in range(8, depth) if nodes_at(tile, first) >= FIRST_BLOCKS), depth)


def _build(counts: Cells, tile: Field, choose: bool, best: bool, peak: int = 0) -> tuple[Pyramid, Cells, int]:
    """The pyramid, its cells as the decoder will give them, and their peak if they are not listed."""
    if isinstance(counts, Sparse):
        if would_list(counts):
            return *build_listed(counts, tile, choose, best), 0
        counts = counts.dense()
    peak = peak or int(counts.max())
    return build(counts, peak, tile, choose, best), counts, peak


def _code(
    pyramid: Pyramid, counts: Cells, peak: int, live: np.ndarray | None, first: int, best: bool, free: int
) -> Coded:
    levels, depth, of_cells = pyramid.levels, len(pyramid.levels) - 1, pyramid.tile.unit is None
    if pyramid.total == 0 or depth == 0:
        return Coded(pyramid.total, [])
    first, saturation = min(max(first, 1), depth), 0
    if isinstance(counts, Sparse) or first == depth:
        live = None
    elif of_cells and _saturates(counts.reshape(-1), peak):
        saturation = peak
    exposed = live is not None or saturation > 0
    for wide, _, _ in pyramid.stages(first, depth) if exposed else ():
        expose(pyramid.store(wide).sums, levels, live, first, saturation)
    _fit(pyramid, best)

    sizes = (levels["bits"][:-1] / 8).tolist()
    ends = piece_ends(sizes, first, exposed)
    shares = [sum(sizes[start:end]) for start, end in itertools.pairwise([0, *ends])]
    lanes = [1] * len(ends) if best else lane_counts(shares, free)
    flagged = propose_flags(pyramid, best) if of_cells else None
    pieces = write_pieces(pyramid, ends, lanes, saturation)
    if flagged is not None and best:
        levels["flag_rate"][flagged] = 0
        pieces = min(write_pieces(pyramid, ends, lanes, saturation), pieces, key=_size)
    if of_cells and (shorter := _with_verbatim(pyramid, counts, pieces, ends[0], saturation)):
        return Coded(pyramid.total, shorter)
    return Coded(pyramid.total, pieces, counts if isinstance(counts, Sparse) else None)


def _size(pieces: list[bytes]) -> int:
    return sum(map(len, pieces))


@functools.lru_cache(maxsize=256)
def _probes(cells: int) -> np.ndarray:
    return (np.arange(min(cells - 1, PROBES)) * GOLDEN % 1 * (cells - 1)).astype(np.intp)


def _saturates(cells: np.ndarray, peak: int) -> bool:
    """Whether the peak often fills two neighbours."""
    probes = _probes(len(cells))
    here = cells.take(probes)
    full = probes[here == peak]
    if len(full) < 4 or peak >> 32:
        return False
    return int(np.count_nonzero(cells[full + 1] == peak)) >= max(4, int(np.count_nonzero(here)) // 100)


def _fit(pyramid: Pyramid, best: bool) -> None:
    levels, tables, fit = pyramid.levels, workspace.scratch.tables, workspace.array("fit", 1, FIT)
    for wide, first, stop in pyramid.stages(0, len(levels) - 1):
        store, batches = pyramid.store(wide), sample(wide, best)
        if not best:
            fit_levels(store, levels, tables, fit, batches, first, stop, pyramid.total, 0)
        for depth in range(first, stop) if best else ():
            drawn = draw_with_history(store, levels, depth, batches[:-1])
            fit_levels(store, levels, tables, fit, batches, depth, depth + 1, pyramid.total, drawn)


def _with_verbatim(
    pyramid: Pyramid, counts: Cells, pieces: list[bytes], first: int, saturation: int
) -> list[bytes] | None:
    """A coarse preview and then the cells under Zstandard, if that is shorter than the pieces."""
    size = _size(pieces)
    if not repeats.suspected(counts, size):
        return None
    last = verbatim.pack((counts.dense() if isinstance(counts, Sparse) else counts).reshape(-1), size)
    if last is None:
        return None
    opening = pieces[:1] if len(pieces) > 1 else []
    while first > 0 and not 0 < _size(opening) <= PREVIEW_BYTES + PREVIEW_SHARE * len(last):
        first -= 2
        opening = write_pieces(pyramid, [first], [1], saturation) if first > 0 else []
    return [*opening, last] if _size(opening) + len(last) < size else None
