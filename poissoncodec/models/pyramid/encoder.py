"""The encoder's steps in order: sum, fit the rules, note every split, prune, write."""

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.lanes import MOST_LANES, WORDS_A_SPLIT
from poissoncodec.errors import LimitError
from poissoncodec.models.pieces import cuts
from poissoncodec.models.protocol import TOTAL_LIMIT, Coded
from poissoncodec.models.pyramid.fit import fit_rules
from poissoncodec.models.pyramid.framing import PIECE_LEVELS, Head, outline, pack_head
from poissoncodec.models.pyramid.ledger import Ledger, fill
from poissoncodec.models.pyramid.levels import ORDER, PROFILE, Store, values
from poissoncodec.models.pyramid.order import build, likely_ceiling
from poissoncodec.models.pyramid.prune import prune
from poissoncodec.models.pyramid.rule import first_sizes
from poissoncodec.models.pyramid.weights import FIT
from poissoncodec.models.pyramid.workspace import most_symbols, plan, workspace
from poissoncodec.models.pyramid.writer import write_pieces

FIRST_BLOCKS = 256  # what the first piece of a one-tile file shows
WORTHS = (1024, 256, 64)  # bytes / lanes^2 above which a piece gets more lanes, best uses first
FLAG_LEVELS = 4  # The smallest block with a flag has 2^4 cells.
# A lane costs about three bytes, so a file has a few, and one more for each LANE_BYTES.
FREE_STREAMS, LANE_BYTES = 4, 2010
PARSE_WORTH = 0.0005  # the share of its bits that the default effort gives for a finer parse
QUICK_BATCHES = 16  # the largest sample at the default effort


def _sample(best: bool) -> np.ndarray:
    return workspace.batches if best else workspace.batches[: QUICK_BATCHES + 1]


def _sum(counts: np.ndarray, tile: Field, choose: bool, best: bool) -> tuple[Store, np.ndarray, Field]:
    """Build the pyramid. With `choose`, the tile comes back with its levels in the best order."""
    _, axes, order, depths = outline(tile)
    store, levels, rows = workspace.store(counts.size), workspace.levels[: len(order) + 1], plan(tile).copy()
    wide = counts.itemsize > 2
    store.sums[wide][: counts.size].reshape(counts.shape)[...] = counts
    if choose:
        rows[ORDER] = -1
    if not build(store, levels, rows, len(axes), wide, _sample(best), 1.0 if best else 1 / 128):
        raise LimitError(f"a tile's total reaches the limit of {TOTAL_LIMIT}")
    if choose:
        idle = [axis for depth, axis in enumerate(tile.order) if depth not in depths]
        tile = Field(tile.shape, (*idle, *(axes[axis] for axis in rows[ORDER, : len(order)].tolist())))
    return store, levels, tile


def _any_order(shape: tuple[int, ...], halvings: tuple[int, ...]) -> Field:
    return Field(shape, tuple(axis for axis, times in enumerate(halvings) for _ in range(times)))


def choose_order(counts: np.ndarray, live: np.ndarray | None, levels: tuple[int, ...]) -> tuple[int, ...]:
    """The order of a tile's levels, given how often each axis is halved."""
    return _sum(counts, _any_order(counts.shape, levels), True, False)[2].order


def encode_whole(counts: np.ndarray, live: np.ndarray | None, best: bool) -> tuple[tuple[int, ...], Coded]:
    """Choose the order of a one-tile array, and code it."""
    halvings = tuple((length - 1).bit_length() for length in counts.shape)
    store, levels, tile = _sum(counts, _any_order(counts.shape, halvings), True, best)
    first = int(levels["nodes"].searchsorted(FIRST_BLOCKS))
    return tile.order, _code(store, levels, live, first, best, True, FREE_STREAMS)


def encode(counts: np.ndarray, live: np.ndarray | None, tile: Field, first: int, best: bool) -> Coded:
    store, levels, _ = _sum(counts, tile, False, best)
    return _code(store, levels, live, outline(tile).kept_levels(first), best, tile.unit is None, -1)


def _code(
    store: Store,
    levels: np.ndarray,
    live: np.ndarray | None,
    first: int,
    best: bool,
    of_cells: bool,
    spare: int,
) -> Coded:
    total, depth = int(values(store, levels[0])[0]), len(levels) - 1
    if total == 0 or depth == 0:
        return Coded(total, [])
    first = min(max(first, 1), depth)
    ceiling = likely_ceiling(store, levels) if of_cells and first < depth else 0
    if ceiling >> 32 or (ceiling and ceiling < values(store, levels[-1]).max()):
        ceiling = 0
    workspace.expose(store, levels, live, first, ceiling)

    space, sample = workspace, _sample(best)
    fit, splits = space.array("fit", 1, FIT), space.batch_splits[: len(sample)]
    modelled = fit_rules(store, levels, fit, space.tables, space.memory, sample, splits, total, best)
    # Flags tell nothing below the last rule, and little on blocks that mostly hold one count or none.
    nodes = levels["nodes"].tolist()
    floor = min(modelled - 1, depth - FLAG_LEVELS, sum(2 * count <= total for count in nodes) - 1)
    floor = floor if of_cells else -1
    ledger = _ledger(most_symbols(levels, total), 1 + sum(nodes[: max(floor + 1, 0)]))
    fill(store, levels, space.tables, space.memory, sample, splits, space.stretch, ledger, floor)
    prune(levels, ledger, floor, 0.0 if best else PARSE_WORTH)
    return Coded(total, _write(levels, ledger, first, ceiling, live is not None, -np.inf if best else spare))


def _ledger(splits: int, flags: int) -> Ledger:
    array = workspace.array
    return Ledger(
        array("codes", 2 * splits, np.uint32).reshape(2, -1),
        array("extras", 2 * splits, np.int64).reshape(2, -1),
        array("anchors", splits, np.uint32),
        array("blocks", 2 * flags, np.uint32).reshape(2, -1),
        array("gains", 2 * flags, np.int64).reshape(2, -1),
        array("flags", flags, np.uint8),
    )


def _lane_counts(sizes: list[float], spare: float) -> list[int]:
    """Give the last pieces lanes while they decode faster for them, and the file can afford them."""
    spare, counts = spare + sum(sizes) / LANE_BYTES - len(sizes), [1] * len(sizes)
    # Time goes as size / lanes, so the best use of a lane is in the piece with the most size / lanes^2.
    for worth in WORTHS:
        for piece in range(len(sizes) - 1, 0, -1):
            while counts[piece] <= min(spare, MOST_LANES // 2) and sizes[piece] >= worth * counts[piece] ** 2:
                spare, counts[piece] = spare - counts[piece], 2 * counts[piece]
    return counts


def _write(
    levels: np.ndarray, ledger: Ledger, first: int, ceiling: int, masked: bool, spare: float
) -> list[bytes]:
    sizes = (levels["bits"][:-1] / 8).tolist()
    ends = cuts(sizes, first)
    if (masked or ceiling) and ends[0] != first:
        ends.insert(0, first)  # The live cells count from the second piece on.
    if len(sizes) > PIECE_LEVELS:
        ends = sorted({*ends, PIECE_LEVELS})
    starts = [0, *ends[:-1]]
    counts = _lane_counts([sum(sizes[start:end]) for start, end in zip(starts, ends, strict=True)], spare)
    table = np.zeros((len(ends), 2 + MOST_LANES), np.int64)
    table[:, 0], table[:, 1] = ends, counts
    # Lanes are interleaved in `words`, and a level's rule goes to one of them.
    room = (WORDS_A_SPLIT + 1) * len(ledger.anchors) + MOST_LANES * (PROFILE + 64) * len(levels)
    space = workspace
    words, out = space.array("slots", room, np.uint64), space.array("out", 4 * room, np.uint8)
    write_pieces(
        levels,
        ledger,
        space.tables,
        space.lanes,
        space.batch_splits,
        words,
        first_sizes(),
        table,
        out,
    )
    pieces, at = [], 0
    for start, (end, lanes, *lane_sizes) in zip(starts, table.tolist(), strict=True):
        head, size = Head(end - start, tuple(lane_sizes[:lanes]), ceiling), sum(lane_sizes)
        pieces.append(pack_head(head, start == 0) + out[at : at + size].data)
        at += size
    return pieces
