"""The whole, checked pieces in the start of a file, and the level that they reach."""

import numpy as np

from poissoncodec import models
from poissoncodec.container.layout import Layer, Span
from poissoncodec.errors import CorruptError, TruncatedError
from poissoncodec.tiles.archive import Archive, Tile, split_checksum

# A mask layer that the level asked for does not need is still read, to show the marks, up to this size.
SPARE_MASK_BYTES = 1 << 26


class Prefix:
    """Reads until the file ends or `goal` is reached. The pieces stay in memory after the file closes."""

    def __init__(self, archive: Archive, goal: int) -> None:
        self.archive, self.goal = archive, goal
        self.trunk: list[bytes] = []
        # By tile, for those that have counts: the pieces as stored, and the depth that they reach.
        self.stored: dict[int, list[bytes]] = {}
        self.depths: dict[int, int] = {}
        # By tile, for those that have marks, once the whole mask has arrived.
        self.masks: dict[int, bytes] | None = None
        self.bytes_used = archive.layout.header_end
        self._trunk_level = 0
        try:
            self._read()
        except TruncatedError as error:
            if self.level < goal and not (self.trunk or self.stored):
                size = archive.layout.source.reach()
                message = f"{size:,} bytes are too few for a preview, which needs at least {error.needed:,}"
                raise TruncatedError(message, error.needed) from None
        if self.depths and list(self.depths) != [n for n, total in enumerate(archive.totals()) if total]:
            raise CorruptError("the tiles that have pieces are not those that have counts")

    @property
    def level(self) -> int:
        """The last level, up to the goal, that is complete everywhere."""
        if not self.archive.header.total:
            return self.goal
        return min(self._trunk_level + min(self.depths.values(), default=0), self.goal)

    def has_whole(self, number: int) -> bool:
        """Whether a tile's last piece and its marks are here: all that its checksum covers."""
        marks_known = self.masks is not None or not self.archive.header.marks
        return marks_known and self.depths[number] == len(self.archive.geometry.inner)

    def decoded(self, number: int) -> tuple[Tile, np.ndarray]:
        """A whole tile and its stored values, checked."""
        try:
            tile = self.archive.assemble(number, self.stored[number], (self.masks or {}).get(number))
            return tile, self.archive.decode(tile)
        except CorruptError as error:
            raise CorruptError(f"{self.archive.name(number)} is damaged: {error}") from None

    def _read(self) -> None:
        layers = self.archive.layout.walk()
        while self.level < self.goal or (self.archive.header.marks and self.masks is None):
            kind, layer = next(layers, ("metadata", None))
            if layer is None or kind == "metadata":
                return
            if kind == "mask":
                spare = self.level == self.goal < len(self.archive.geometry.order)
                if spare and layer.end - layer.shared[0][0] > SPARE_MASK_BYTES:
                    return
                self.archive.layout.source.require(layer.end)
                pieces = {span: self._take(span) for span in dict.fromkeys(layer.spans.values())}
                self.masks = {number: pieces[span] for number, span in layer.spans.items()}
            elif self.level < self.goal:
                (self._read_trunk if kind == "trunk" else self._read_counts)(layer)

    def _read_trunk(self, layer: Layer) -> None:
        self.trunk.append(self._take(layer.spans[0]))
        self._trunk_level = models.PYRAMID.reach(self.trunk, self.archive.geometry.trunk)

    def _read_counts(self, layer: Layer) -> None:
        geometry, model = self.archive.geometry, self.archive.header.model
        if not self.depths:
            self.depths = dict.fromkeys(layer.spans, 0)
        for number, depth in self.depths.items():
            if depth < self.goal - geometry.top and (span := layer.spans.get(number)):
                self.stored[number] = stored = [*self.stored.get(number, ()), self._take(span)]
                field = geometry.field(geometry.box(number))
                self.depths[number] = model.reach(split_checksum(stored)[1], field)

    def _take(self, span: Span) -> bytes:
        piece = self.archive.layout.piece(span)
        self.bytes_used = max(self.bytes_used, sum(span))
        return piece
