"""The decoder's loop over a tile's pieces."""

from collections.abc import Sequence

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.lanes.reader import SPARE_WORDS, open_streams
from poissoncodec.entropy.laws.splits import NARROW_LIMIT
from poissoncodec.errors import CorruptError
from poissoncodec.models.protocol import Glimpse, Sparse
from poissoncodec.models.pyramid import verbatim
from poissoncodec.models.pyramid.framing import Head, grid, is_verbatim, outline, unpack_head
from poissoncodec.models.pyramid.levels import COUNTS, MARGIN, lay_out, values
from poissoncodec.models.pyramid.lists import start_list, to_index
from poissoncodec.models.pyramid.reader import Tally, read_levels
from poissoncodec.models.pyramid.sums import expose
from poissoncodec.models.pyramid.workspace import MOST_LISTED_LEVELS, Room, nodes_at, plan, workspace

_NO_TALLY = Tally(np.zeros((0, 2), np.uint32), np.zeros(2, np.int64))


class Decoder:
    """Decodes one tile in this thread's workspace. `depth` kept levels are known so far."""

    def __init__(self, live: np.ndarray | None, tile: Field, total: int, tally: Tally = _NO_TALLY) -> None:
        self._live, self._tile, self._total, self._tally = live, tile, total, tally
        self.levels = workspace.levels[: len(outline(tile).order) + 1]
        self.depth, self._last = 0, len(self.levels) - 1
        self.heads: list[Head] = []
        self._verbatim: np.ndarray | None = None

    def read(self, pieces: Sequence[bytes], stop: int | None = None) -> "Decoder":
        """Decode to the end of the pieces, or to `stop` kept levels. Without `stop` they must be complete."""
        goal = self._last if stop is None else stop
        for number, piece in enumerate(pieces):
            if stop is not None and self.depth >= stop:
                break
            if self.depth == self._last:
                raise CorruptError("a tile has more pieces than levels")
            if is_verbatim(piece, self._tile):
                self._read_verbatim(piece)
                continue
            head = unpack_head(piece, number == 0, self._tile.version)
            if not 0 < head.levels <= self._last - self.depth:
                raise CorruptError("a tile's pieces do not add up to its levels")
            self.heads.append(head)
            if number == 0:
                self._begin(head)
            elif number == 1:
                self._expose()
            self._read_piece(piece, head, min(self.depth + head.levels, goal))
        if stop is None and self.depth < self._last:
            raise CorruptError("a tile's pieces end before its cells")
        return self

    def _read_verbatim(self, piece: bytes) -> None:
        cells = verbatim.unpack(piece, nodes_at(self._tile, self._last), self._total)
        if self.depth and self._tally is not _NO_TALLY:  # An audit vouches for the previews too.
            shape, axes, order, _ = outline(self._tile)
            sums = cells.reshape(shape)
            for kept, axis in reversed(list(enumerate(axes))):
                sums = np.add.reduceat(
                    sums, range(0, shape[axis], 1 << order[self.depth :].count(kept)), axis, np.int64
                )
            if not np.array_equal(sums, self.dense_sums()):
                raise CorruptError("a tile's cells do not add up to its preview")
        self._verbatim, self.depth = cells, self._last

    def _begin(self, head: Head) -> None:
        tile, total = self._tile, self._total
        self._first_listed = self._last - head.listed
        if tile.unit and (head.saturation or head.listed):
            raise CorruptError("the trunk has an option that only tiles have")
        if head.listed and not (head.listed <= self._last <= MOST_LISTED_LEVELS and total < NARROW_LIMIT):
            raise CorruptError("a tile cannot have the lists that it claims")
        longest = min(total, nodes_at(tile, self._last)) + MARGIN if head.listed else 0
        self._room = Room(nodes_at(tile, self._first_listed), longest)
        self._take_rows(tile.version == 1 or total >= NARROW_LIMIT)
        lay_out(self.levels, plan(tile), len(outline(tile).axes), 0, head.listed, self._room.pyramid)
        workspace.restart(tile.version)
        root = self.levels[0]
        root["wide"][COUNTS] = True
        self.store.sums.wide[root["start"][COUNTS]] = workspace.union[0] = total

    def _expose(self) -> None:
        first = self.heads[0]
        if len(self.heads) > 1 and not first.listed:
            expose(self.store.sums, self.levels, self._live, self.depth, first.saturation)

    def _read_piece(self, piece: bytes, head: Head, stop: int) -> None:
        space, version, room = workspace, self._tile.version, self._room
        words = space.array("words", len(piece) // 4 + SPARE_WORDS, np.uint32)
        space.lane_sizes[: len(head.sizes)] = head.sizes
        data = np.frombuffer(bytes(piece), np.uint8, offset=head.start)
        open_streams(space.scratch.lanes, words, data, len(head.sizes), version == 1)
        while self.depth < stop:
            store, levels, rows = self.store, self.levels, self._batches
            if self.depth == self._first_listed:
                start_list(store, levels, self.depth, plan(self._tile), rows, room.first_list, room.lists)
            until = self._first_listed if self.depth < self._first_listed < stop else stop
            least = NARROW_LIMIT if self._wide and version > 1 else 0
            self.depth = read_levels(store, levels, space.scratch, rows, words, self._tally, until, least)
            if self.depth < 0:
                raise CorruptError("a piece does not decode")
            if self.depth < until:
                self._narrow()

    def _take_rows(self, wide: bool) -> None:
        self._wide, self._batches = wide, workspace.batches(wide)
        self.store = workspace.store(self._room, wide)

    def _narrow(self) -> None:
        """Go on in narrow rows, now that the counts fit them."""
        counts = values(self.store, self.levels[self.depth])
        self._take_rows(False)
        values(self.store, self.levels[self.depth])[:] = counts
        self._expose()

    def sums(self) -> np.ndarray | Sparse:
        """The last level that is known, in memory that this thread's next call may reuse."""
        shape = grid(self._tile, outline(self._tile).depths[self.depth])
        if self._verbatim is not None:
            return self._verbatim.reshape(shape)
        if not self.depth:
            return np.full(shape, self._total)
        level = self.levels[self.depth]
        counts = values(self.store, level)
        if self.depth <= self._first_listed:
            return counts.reshape(shape)
        index = self.store.others[: len(counts)]
        to_index(self.levels, self.depth, plan(self._tile), self.store.places[level["places"] :], index)
        return Sparse(shape, index, counts)

    def dense_sums(self) -> np.ndarray:
        sums = self.sums()
        return sums.dense() if isinstance(sums, Sparse) else sums


def decode(pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int) -> np.ndarray | Sparse:
    if total == 0:
        return np.zeros(outline(tile).shape, np.uint16)
    return Decoder(live, tile, total).read(pieces).sums()


def glimpse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, depth: int | None
) -> Glimpse:
    depth = len(tile.order) if depth is None else depth
    if total == 0:
        return Glimpse(depth, np.zeros(grid(tile, depth), np.int64))
    decoder = Decoder(live, tile, total).read(pieces, outline(tile).kept_levels(depth))
    return Glimpse(outline(tile).depths[decoder.depth], decoder.dense_sums().astype(np.int64))
