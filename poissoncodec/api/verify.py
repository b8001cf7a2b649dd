"""Checks every byte of a file, and sets its bits beside those that the theory predicts."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from typing import Any

from poissoncodec import models
from poissoncodec.base.limits import Limits
from poissoncodec.base.progress import Progress
from poissoncodec.container.source import Origin
from poissoncodec.display import html, summaries
from poissoncodec.entropy import omega
from poissoncodec.entropy.books import LINES, Books
from poissoncodec.errors import CorruptError, PmdlError
from poissoncodec.tiles.archive import Archive, opened
from poissoncodec.tiles.comparing import comparison
from poissoncodec.values.given import Given
from poissoncodec.values.sparse import SparseGiven, given_of

# The books balance within this share of the theory, for the rounding of the coder's tables...
TOLERANCE = 0.001
# ...plus this many bits for the end of each stream.
STREAM_END_BITS = 64
# More damaged tiles than this are counted in the message instead of named.
NAMED_TILES = 20


class DamagedTilesError(CorruptError):
    """Some tiles cannot be decoded. `tiles` has all of their numbers."""

    tiles: tuple[int, ...] = ()


@dataclass(frozen=True)
class Report:
    """The books of an intact file. `lines` gives (theory, measured) bits; the measured add up to the file.

    `floor_bits` is the part of the theory that the tables' probability floor saves. Values that are not
    counts have no theory, so all of such a file is `container_bits`.
    """

    model: str
    theory_bits: float
    measured_bits: int
    container_bits: int
    lines: dict[str, tuple[float, float]]
    floor_bits: float
    streams: int
    allowance_bits: float
    balanced: bool

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def _repr_html_(self) -> str:
        verdict = "balance" if self.balanced else "do not balance"
        names, *rows = summaries.books(self)
        facts = {"data": "intact", "books": f"{verdict} ({summaries.margin(self)})"}
        return html.card("poissoncodec.Report", facts, html.table(names, rows))


def verify(
    source: Origin,
    *,
    against: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
    limits: Limits | None = None,
) -> Report:
    """Decode a whole file in bounded memory, and return its books.

    Damage raises CorruptError, and a difference from the array `against` raises PmdlError.
    """
    with opened(source, limits) as archive:
        header = archive.header
        given = None if against is None else given_of(against)
        # A file format may impose its byte order, which changes no value.
        if given and (given.shape, given.dtype.name) != (header.shape, header.dtype.name):
            theirs = f"{given.dtype} {given.shape}"
            raise PmdlError(f"the file holds {header.dtype} {header.shape}, but the array is {theirs}")
        books = _audit(archive, given, threads, progress)
        return _report(archive, books)


def _audit(
    archive: Archive, given: Given | SparseGiven | None, threads: int | None, progress: Progress | None
) -> Books:
    decode, compare = comparison(archive, given)

    def work(number: int) -> tuple[Any, dict[int, int], Books] | None:
        own = Books()
        try:
            tile = archive.tile(number)
            return decode(tile, books=own), tile.mask.cells() if tile.mask else {}, own
        except CorruptError:
            return None

    books, damaged = Books(), []
    marks: Counter[int] = Counter()
    if archive.header.trunk_layers:
        trunk = archive.geometry.trunk
        models.PYRAMID.audit(archive.trunk(), None, trunk, archive.header.total, books)
    for number, (_, result) in enumerate(archive.each(work, threads, progress)):
        if result is None:
            damaged.append(number)
            continue
        values, cells, own = result
        if not damaged:
            compare(number, values)
        marks.update(cells)
        _add(books, own)
    if damaged:
        names = ", ".join(map(archive.name, damaged[:NAMED_TILES]))
        more = f" and {len(damaged) - NAMED_TILES:,} more" if len(damaged) > NAMED_TILES else ""
        error = DamagedTilesError(
            f"{len(damaged):,} of {archive.geometry.tiles:,} tiles damaged: {names}{more}"
        )
        error.tiles = tuple(damaged)
        raise error
    archive.check_shared()
    if dict(marks) != archive.header.marks:
        raise CorruptError("the header's numbers of marked cells are not those of the mask")
    return books


def _add(books: Books, own: Books) -> None:
    for line in LINES:
        books.theory[line] += own.theory[line]
        books.tabled[line] += own.tabled[line]
    books.floor += own.floor
    books.streams += own.streams
    books.stream_bits += own.stream_bits


def _report(archive: Archive, books: Books) -> Report:
    header = archive.header
    stream_ends = books.stream_bits - sum(books.tabled.values())
    total_bits = len(omega.encode(header.total + 1)) if header.model.holds_counts else 0
    books.theory["total"] += total_bits
    books.tabled["total"] += total_bits
    theory, measured = float(sum(books.theory.values())), int(books.stream_bits) + total_bits
    container = 8 * archive.layout.source.reach() - measured
    lines = {line: (float(books.theory[line]), float(books.tabled[line])) for line in LINES}
    lines |= {"stream ends": (0.0, float(stream_ends)), "container": (0.0, float(container))}
    allowance, floor = TOLERANCE * theory + STREAM_END_BITS * int(books.streams), float(books.floor)
    balanced = abs(measured - (theory - floor)) <= allowance
    streams = int(books.streams)
    return Report(header.model.name, theory, measured, container, lines, floor, streams, allowance, balanced)
