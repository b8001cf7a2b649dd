"""Writes and reads the cuts, generation by generation, and then the payload."""

import functools
from collections.abc import Sequence

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.batches import Channel, Reader
from poissoncodec.entropy.books import Books
from poissoncodec.entropy.shares import NOTHING, Shares, multinomial, uniform_chain
from poissoncodec.errors import CorruptError
from poissoncodec.models import PRIORS
from poissoncodec.models.cells import cells_of, line_up, scattered
from poissoncodec.models.exact import reader_of, written
from poissoncodec.models.protocol import Coded, Glimpse, Regions
from poissoncodec.models.recursive import GENERATIONS, PAYLOAD, depth_of, stage
from poissoncodec.models.recursive.blocks import Generation, Partition, select
from poissoncodec.models.recursive.search import search
from poissoncodec.models.streams import first_byte, piece_ends, require_version


def encode(
    counts: np.ndarray, live: np.ndarray | None, tile: Field, first: int, best: bool, *, prior: str = "stop"
) -> Coded:
    total = int(counts.sum(dtype=np.int64))
    if not total:
        return Coded(0, [])
    cells = cells_of(tile.shape, counts, live)
    found = search(cells, tile.shape, total, prior)
    if not best:  # At the best effort this is one entrant of several, and nobody has asked for its parse.
        found.warn_if_cut_short()
    generations, filled = found.generations, select(found.regions, found.regions.count > 0)
    sizes, running = line_up(cells, filled)
    estimates = [
        *map(_bytes_of, generations),
        float((sizes * np.log2(1 + 17 * (filled.count / sizes))).sum()) / 16,
    ]
    ends = piece_ends(estimates, min(first, len(generations)), len(estimates) - (live is not None))
    if len(ends) > 1 and ends[0] < len(generations):  # The parse should not have to wait for the payload.
        ends[max(len(ends) - 2, 1) : -1] = [len(generations)]

    def write(done: int, end: int, writer: Channel) -> None:
        for generation in generations[done:end]:
            _classes(writer, generation.classes, generation.choice, prior)
            _counts(writer, generation, known=True)
        if end > len(generations):
            multinomial(writer, "payloads", Shares.packed(sizes, filled.count), NOTHING, running, NOTHING)

    pieces: list[bytes] = []
    for done, end in zip([0, *ends], ends, strict=False):
        reached = end if end < len(generations) else GENERATIONS + end - len(generations)
        start = reached | (0 if pieces else PRIORS.index(prior) << 7)
        pieces.append(written(start, functools.partial(write, done, end)))
    return Coded(total, pieces)


def decode(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, books: Books | None = None
) -> np.ndarray:
    partition, reader, reached = _read_cuts(pieces, tile, total, PAYLOAD, books)
    if reader is None or reached != PAYLOAD:
        raise CorruptError("the payload is missing")
    return _read_payload(reader, partition.regions(), live if len(pieces) > 1 else None, tile)


audit = decode


def glimpse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, depth: int | None
) -> Glimpse:
    goal = next((at for at in range(PAYLOAD) if depth is not None and depth_of(at, tile) >= depth), PAYLOAD)
    if goal == PAYLOAD and pieces and stage(pieces[-1]) == PAYLOAD:
        return Glimpse(len(tile.order), decode(pieces, live, tile, total))
    partition, _, reached = _read_cuts(pieces, tile, total, goal, None)
    return Glimpse(depth_of(reached, tile), None, partition.regions())


def parse(pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int) -> tuple[Regions, None]:
    """The regions, from the cuts alone."""
    partition, _, reached = _read_cuts(pieces, tile, total, GENERATIONS, None)
    if total and reached < GENERATIONS:
        raise CorruptError("some of the cuts are missing")
    return partition.regions(), None


def _bytes_of(generation: Generation) -> float:
    """Roughly how long a generation is."""
    naming = np.log2(generation.classes[generation.choice > 0]).sum() + len(generation.choice)
    return float(naming + (generation.fan - 1) @ np.log2(generation.totals + 1)) / 8


def _classes(channel: Channel, classes: np.ndarray, choice: np.ndarray | None, prior: str) -> np.ndarray:
    """Each open block's class. Under "stop" a fair flag says whether it is cut, and then where."""
    if prior == "equal":
        return channel.uniform("decisions", classes, choice)
    out = channel.uniform("decisions", np.full(len(classes), 2), None if choice is None else np.sign(choice))
    named = np.flatnonzero((out > 0) & (classes > 2))
    out[named] += channel.uniform(
        "decisions", classes[named] - 1, None if choice is None else choice[named] - 1
    )
    return out


def _counts(channel: Channel, generation: Generation, known: bool) -> None:
    shares = Shares.packed(generation.fan, generation.totals)
    uniform_chain(channel, "splits", shares, generation.parts.count, known)


def _read_cuts(
    pieces: Sequence[bytes], tile: Field, total: int, goal: int, books: Books | None
) -> tuple[Partition, Reader | None, int]:
    """Read up to the stage `goal`. Returns the blocks so far, the last stream read, and the stage."""
    require_version(pieces, tile)
    partition, reader, reached = Partition(tile.shape, total), None, 0
    for number, piece in enumerate(pieces):
        if goal <= reached < PAYLOAD:
            break
        if stage(piece) <= reached or (number and first_byte(piece) > PAYLOAD):
            raise CorruptError("the pieces are out of order")
        reader, reached = reader_of(piece, books), min(stage(piece), goal)
        while partition.is_open and partition.generations < reached:
            generation = partition.divide(
                _classes(reader, partition.classes, None, PRIORS[first_byte(pieces[0]) >> 7])
            )
            _counts(reader, generation, known=False)
            partition.advance(generation)
    return partition, reader, reached


def _read_payload(reader: Reader, regions: Regions, live: np.ndarray | None, tile: Field) -> np.ndarray:
    filled = select(regions, regions.count > 0)
    sizes, index = line_up(cells_of(tile.shape, None, live), filled)
    if not sizes.all():
        raise CorruptError("a region has counts but no live cell")
    counts = np.zeros(len(index) - 1, np.int64)
    multinomial(reader, "payloads", Shares.packed(sizes, filled.count), NOTHING, NOTHING, counts)
    return scattered(tile.shape, index[1:], counts)
