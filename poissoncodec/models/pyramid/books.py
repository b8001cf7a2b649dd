"""A tile's books: the bits that the formulas give for its symbols, beside those that the tables gave."""

from collections.abc import Sequence

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy import binomial
from poissoncodec.entropy.books import Books
from poissoncodec.entropy.laws import ESCAPE, FIRST_BELL
from poissoncodec.entropy.tables import PRECISION
from poissoncodec.entropy.theory import symbol_chances
from poissoncodec.models.pyramid.decoder import decode, unfold
from poissoncodec.models.pyramid.framing import outline, unpack_head
from poissoncodec.models.pyramid.levels import values
from poissoncodec.models.pyramid.reader import FLAG, GROUP, PAYLOAD, RULED_SPLIT
from poissoncodec.models.pyramid.workspace import workspace

_LINES = {FLAG: "decisions", RULED_SPLIT: "splits", PAYLOAD: "payloads", GROUP: "payloads"}
_FLOOR = 2.0**-PRECISION
_STRETCH = 1 << 18  # symbols at a time, to bound the temporary arrays


def _ruled_bits(trace: np.ndarray) -> np.ndarray:
    """A rule names a table's mixture. Its formula is worked out once for each entry in use."""
    entries = trace["entry"].astype(np.intp)
    example = np.full(entries.max(initial=0) + 1, -1)
    example[entries] = np.arange(len(trace))
    used = np.flatnonzero(example >= 0)
    chances, bits, notes = np.empty(len(used)), np.empty(len(example)), trace[example[used]]
    symbol_chances(notes["key"].astype(np.int64), notes["symbol"].astype(np.int64), chances)
    bits[used] = -np.log2(np.maximum(chances, np.finfo(float).tiny))
    return bits[entries] + trace["width"]


def _enter(trace: np.ndarray, kind: int, books: Books) -> None:
    trace = trace[(trace["kind"] == kind) & (trace["n"] > 0)]
    width = trace["width"].astype(float)
    if kind in (RULED_SPLIT, GROUP):
        theory = _ruled_bits(trace)
    else:
        theory = binomial.theory(trace["n"], (1 + trace["lean"]) / 2, trace["k"])
    # No symbol costs more than the floor, and a binomial's escape costs just that.
    rare = np.flatnonzero(theory - width > PRECISION - 12)
    floored = width[rare] - np.log2(np.exp2(width[rare] - theory[rare]) + _FLOOR)
    escaped = (trace["key"] >= FIRST_BELL) & (trace["symbol"] == ESCAPE) & (kind == PAYLOAD)
    books.floor += float((theory[rare] - floored)[~escaped[rare]].sum())
    books.floor += float((theory[escaped] - width[escaped] - PRECISION).sum())
    books.theory[_LINES[kind]] += float(theory.sum())
    cumulative = workspace.tables["cumulative"][0]
    frequencies = cumulative[trace["entry"] + 1] - cumulative[trace["entry"]]
    books.tabled[_LINES[kind]] += float((PRECISION + width - np.log2(frequencies)).sum())


def audit(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, books: Books
) -> np.ndarray:
    if total == 0:
        return decode(pieces, live, tile, total)
    store, levels, _, trace = unfold(pieces, live, tile, total, None, traced=True)
    for start in range(0, len(trace), _STRETCH):
        for kind in _LINES:
            _enter(trace[start : start + _STRETCH], kind, books)
    for ledger in (books.theory, books.tabled):
        ledger["decisions"] += int(workspace.lanes["raw_bits"][0])
    for number, piece in enumerate(pieces):
        sizes = unpack_head(piece, number == 0).sizes
        books.streams += len(sizes)
        books.stream_bits += 8 * sum(sizes)
    return values(store, levels[-1]).reshape(outline(tile).shape)
