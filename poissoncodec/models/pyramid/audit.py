"""A tile's books: the bits that the formulas give for its symbols, beside those that the tables gave."""

from collections.abc import Sequence

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.books import Books
from poissoncodec.entropy.laws.keys import FINE_STEPS, FIRST_GROUP, FIRST_NORMAL, SMALL, TOSSES
from poissoncodec.entropy.laws.tables import ENTRIES, PRECISION
from poissoncodec.entropy.laws.theory import symbol_bits
from poissoncodec.models.protocol import Sparse
from poissoncodec.models.pyramid.decode import Decoder, decode
from poissoncodec.models.pyramid.reader import OF_FLAGS, OF_SPLITS, Tally
from poissoncodec.models.pyramid.workspace import workspace


def audit(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, books: Books
) -> np.ndarray | Sparse:
    if total == 0:
        return decode(pieces, live, tile, total)
    lanes, tables = workspace.scratch.lanes, workspace.scratch.tables[0]
    tally = Tally(
        workspace.array("uses", 2 * ENTRIES, np.uint32)[: 2 * ENTRIES].reshape(-1, 2), np.zeros(2, np.int64)
    )
    tally.uses[: tables["used"] + 1] = lanes["number_bits"] = 0
    decoder = Decoder(live, tile, total, tally).read(pieces)
    _enter_symbols(tables, tally.uses[: tables["used"] + 1], books)
    for bits in (books.theory, books.tabled):
        bits["decisions"] += int(lanes["number_bits"][0])
        bits["splits"] += int(tally.raw_bits[0])
        bits["payloads"] += int(tally.raw_bits[1])
    for piece, head in zip(pieces, decoder.heads, strict=False):  # A verbatim piece has no theory.
        books.streams += len(head.sizes)
        books.stream_bits += 8 * (len(piece) - head.start)
    return decoder.sums()


def _enter_symbols(tables: np.void, uses: np.ndarray, books: Books) -> None:
    """Each entry in use is priced once: by the formula of its key, and by its table."""
    entries = np.flatnonzero(uses.view(np.uint64) != 0)
    built = np.flatnonzero(tables["start"] != 0)
    built = built[tables["start"][built].argsort()]
    keys = built[tables["start"][built].searchsorted(entries, "right") - 1]
    symbols, grouped = entries - tables["start"][keys], keys >= FIRST_GROUP
    symbols[grouped] = tables["outcome"][keys[grouped] - FIRST_GROUP, symbols[grouped]]
    theory, cumulative = np.empty(len(entries)), tables["cumulative"]
    symbol_bits(keys, symbols, theory)
    tabled = PRECISION - np.log2(cumulative[entries + 1] - cumulative[entries], dtype=float)
    binomial = (
        grouped | (keys < FINE_STEPS * SMALL) | ((keys >= FIRST_NORMAL) & (keys < FIRST_NORMAL + TOSSES))
    )
    flags, splits = uses[entries, OF_FLAGS], uses[entries, OF_SPLITS]
    for line, times in (
        ("decisions", flags),
        ("splits", splits * ~binomial),
        ("payloads", splits * binomial),
    ):
        books.theory[line] += float((times * theory).sum())
        books.tabled[line] += float((times * tabled).sum())
