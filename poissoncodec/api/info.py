"""What a file holds, told without decoding it."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from poissoncodec import models
from poissoncodec.base.limits import Limits
from poissoncodec.container.layout import Span
from poissoncodec.container.source import Origin
from poissoncodec.display import html, summaries
from poissoncodec.tiles.archive import Archive, opened, split_checksum
from poissoncodec.values.cells import CHECKSUM_BYTES

# A model tells how far a piece reaches from no more than this much of it.
REACH_BYTES = 32
# Over a network, levels are listed from only this share of a file, or this many bytes if that is more.
REMOTE_SHARE, REMOTE_BYTES = 0.01, 1 << 18


class Level(NamedTuple):
    """The first `bytes_needed` of the file preview `level`, in blocks of `block` cells a side."""

    level: int
    block: tuple[int, ...] | None
    bytes_needed: int


@dataclass(frozen=True)
class Info:
    """`total` leaves out the marks, and is None when the values are not counts."""

    version: int
    shape: tuple[int, ...]
    dtype: np.dtype
    model: str
    is_counts: bool
    total: int | None
    divisor: int
    marks: dict[str, int]
    tile: tuple[int, ...]
    tiles: int
    file_bytes: int
    metadata: dict[str, Any]
    levels: list[Level]

    def as_dict(self) -> dict[str, Any]:
        """The fields, as values that JSON can hold."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"dtype": str(self.dtype), "levels": [level._asdict() for level in self.levels]}

    def _repr_html_(self) -> str:
        levels = html.table(summaries.LEVEL_COLUMNS, summaries.levels(self))
        metadata = html.text(summaries.metadata(self.metadata, "`metadata` holds")) if self.metadata else ""
        parts = html.folded("levels", levels), html.folded("metadata", metadata)
        return html.card("poissoncodec.Info", summaries.facts(self), *parts)


def info(source: Origin, *, limits: Limits | None = None) -> Info:
    """Describe a whole file without decoding it. Every byte that it is told from is checked."""
    with opened(source, limits) as archive:
        return describe(archive)


def describe(archive: Archive) -> Info:
    header, geometry = archive.header, archive.geometry
    axes, is_counts = len(header.shape), header.model.holds_counts
    needs: dict[int, int] = {}
    for level, end in _milestones(archive) if is_counts else ():
        needs.setdefault(level, end)
    boxed = header.model.has_blocks
    return Info(
        version=geometry.version,
        shape=header.shape,
        dtype=header.dtype,
        model=header.model.name,
        is_counts=is_counts,
        total=header.total * header.divisor if is_counts else None,
        divisor=header.divisor,
        marks=header.named_marks,
        tile=geometry.tile[:axes],
        tiles=geometry.tiles,
        file_bytes=archive.layout.source.reach(),
        metadata=archive.metadata(),
        levels=[Level(n, geometry.block(n)[:axes] if boxed else None, end) for n, end in needs.items()],
    )


def _milestones(archive: Archive) -> Iterator[tuple[int, int]]:
    """Levels that previews reach, each with a length of prefix that reaches it, in rising order."""
    layout, geometry = archive.layout, archive.geometry

    def start(span: Span, what: str) -> bytes:
        # One CRC covers the whole piece, so all of it is read for the sake of its first bytes.
        return layout.piece(span, what)[: CHECKSUM_BYTES + REACH_BYTES]

    if not archive.header.total:
        yield len(geometry.order), layout.header_end
        return
    starts = []
    for span in layout.spans("trunk", 0):
        starts.append(start(span, "the trunk"))
        yield models.PYRAMID.reach(starts, geometry.trunk), sum(span)
    # A level has arrived when the last tile to get there has it.
    arrivals = []
    within = max(REMOTE_SHARE * layout.end, REMOTE_BYTES) if layout.source.is_remote else layout.end
    model = archive.header.model
    for number in range(geometry.tiles):
        field, starts = geometry.field(geometry.box(number)), []
        spans = layout.spans("counts", number)
        if spans and sum(spans[-1]) > within:  # A tile's last piece completes it.
            arrivals.append((sum(spans[-1]), number, len(geometry.inner)))
        for span in (span for span in spans if sum(span) <= within):
            starts.append(start(span, f"a piece of {archive.name(number)}"))
            arrivals.append((sum(span), number, model.reach(split_checksum(starts)[1], field)))
    depths = {number: -1 for _, number, _ in arrivals}
    tally = Counter(depths.values())
    for end, number, depth in sorted(arrivals):
        tally += Counter({depth: 1})
        tally -= Counter({depths[number]: 1})
        depths[number] = depth
        if min(tally) >= (0 if end <= within else len(geometry.inner)):
            yield geometry.top + min(tally), end
