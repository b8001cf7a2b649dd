"""The whole field, coarsely, from any prefix of a file."""

import math
import os
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, cast

import numpy as np

from poissoncodec import models
from poissoncodec.api.read import reachable_metadata
from poissoncodec.base.geometry import Shape, shape_of
from poissoncodec.base.limits import Limits
from poissoncodec.container.source import Origin, Source
from poissoncodec.display import html, scenes, words
from poissoncodec.errors import CorruptError, PmdlError, within_memory
from poissoncodec.models.protocol import Glimpse, Regions
from poissoncodec.tiles import blocks
from poissoncodec.tiles.archive import Archive, Tile
from poissoncodec.tiles.prefix import Prefix
from poissoncodec.values import dtypes
from poissoncodec.values.mask import Mask

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@within_memory
def preview(
    source: Origin, *, level: int | None = None, max_bytes: int | None = None, limits: Limits | None = None
) -> "Preview":
    """Show as much as the whole pieces in `source` hold, from at most `max_bytes` and up to `level`."""
    for name, value in (("level", level), ("max_bytes", max_bytes)):
        if value is not None and not (isinstance(value, Integral) and value >= 0):
            raise PmdlError(f"{name} must be a whole number of at least 0, not {value!r}")
    with Source(source, max_bytes) as file:
        archive = Archive(file, limits)
        archive.header.require_counts("preview")
        geometry = archive.geometry
        goal = len(geometry.order) if level is None else min(int(level), len(geometry.order))
        while level is None and goal and math.prod(geometry.blocks(goal)) > archive.limits.preview_blocks:
            goal -= 1
        return Preview(Prefix(archive, goal))


class Preview:
    """The array after `level` levels. Marks are left out of every count.

    `sums` holds the exact sum of each block, whose sides are `block`. For the recursive model those two
    are None, and `regions` has a `start`, `stop` and `count` for each box of the partition so far.
    """

    def __init__(self, prefix: Prefix) -> None:
        self._prefix, self._archive = prefix, prefix.archive
        header, self._geometry = prefix.archive.header, prefix.archive.geometry
        self.shape, self.level, self.bytes_used = header.shape, prefix.level, prefix.bytes_used
        self.marks = header.named_marks
        self.mark_values = dtypes.values(list(header.marks), header.dtype)
        self.sums: np.ndarray | None = None
        self.block: Shape | None = None
        self.regions: np.ndarray | None = None
        if not header.model.has_blocks:
            self.regions = self._regions()
        else:
            self.block = self._geometry.block(self.level)[: len(self.shape)]
            self.sums = self._outward(self._sums(self.level))

    @within_memory
    def mark_codes(self) -> np.ndarray | None:
        """0 at each live cell, and i at the i-th of `mark_values`. None until the mask has arrived."""
        if self.marks and self._prefix.masks is None:
            return None
        codes = self._archive.limits.zeros(self.shape, np.uint8)
        patterns = np.array(list(self._archive.header.marks), np.uint64)
        for number in range(self._geometry.tiles if self.marks else 0):
            if mask := self._mask(number):
                at_runs = (mask.mark[:, None] == patterns).argmax(axis=1) + 1
                np.atleast_1d(codes)[self._geometry.box(number)] = mask.spread(at_runs, np.uint8(0))
        return codes

    @within_memory
    def rates(self) -> np.ndarray:
        """Counts a live cell in each block of `sums`, or NaN if none is live. Regions give `intensity`."""
        if self.sums is None:
            return self.intensity()
        return self._outward(self._rates(np.atleast_1d(self.sums), self.level))

    @within_memory
    def intensity(self) -> np.ndarray:
        """Counts a live cell, at every cell, from the finest pieces there are. Known marks are NaN."""
        geometry, stored = self._geometry, self._prefix.stored
        result = self._archive.limits.zeros(self.shape, np.float64)
        level = min(self.level, geometry.top)
        coarse = self._rates(self._sums(level), level)
        for number in range(geometry.tiles):
            box = geometry.box(number)
            out = np.atleast_1d(result)[box]
            if number in stored:
                mask = self._paint(number, out)
            else:
                out[...], mask = coarse[blocks.covering(box, geometry.block(level))], self._mask(number)
            if mask:
                out[~mask.live] = np.nan
        return result

    def plot(self, axes: Sequence[int] | None = None) -> "Figure":
        """The picture that the `preview` command draws, as a matplotlib figure."""
        from poissoncodec.display import pictures

        panels, origin = scenes.choose_axes(self.shape, axes), self._archive.layout.source.origin
        # The caller's own file object may be closed by now, or be a pipe.
        ours = isinstance(origin, str | os.PathLike | bytes)
        upward = ours and scenes.is_upward(reachable_metadata(origin, self._archive.limits) or {})
        title = [words.dimensions(self.shape), words.stage(self)]
        return pictures.field(scenes.of_preview(self, upward), panels, title)

    def __repr__(self) -> str:
        return f"<poissoncodec.Preview shape={self.shape} level={self.level} bytes_used={self.bytes_used}>"

    def _repr_html_(self) -> str:
        facts = {
            "array": words.dimensions(self.shape),
            "from": words.stage(self),
            "marks": words.marks(self.marks),
        }
        return html.card("poissoncodec.Preview", facts, html.picture(self.plot, math.prod(self.shape)))

    def _outward(self, grid: np.ndarray) -> np.ndarray:
        """A grid of blocks, without the axis or the cell that stood in for none."""
        if not self.shape:
            return grid.reshape(())
        return grid[tuple(slice(side) for side in self.shape)]

    def _mask(self, number: int) -> Mask | None:
        masks = self._prefix.masks
        return self._archive.mask(masks.get(number), shape_of(self._geometry.box(number))) if masks else None

    def _glimpse(self, number: int, depth: int) -> tuple[Tile, Glimpse]:
        if depth >= len(self._geometry.inner) and self._prefix.has_whole(number):
            tile, values = self._prefix.decoded(number)
            counts = values if tile.live is None else np.where(tile.live, values, 0)
            counts, divisor = counts.astype(np.int64), self._archive.header.divisor
            return tile, Glimpse(depth, counts // divisor if divisor > 1 else counts)
        stored, masks = self._prefix.stored[number], self._prefix.masks
        # A first piece needs no mask, and the mask of a sparse tile takes longer to unfold than the piece.
        tile = self._archive.assemble(
            number, stored, masks.get(number) if masks and len(stored) > 1 else None
        )
        seen = self._archive.header.model.glimpse(tile.pieces, tile.live, tile.field, tile.total, depth)
        return tile, seen

    def _pooled(self, seen: Glimpse, above: int, level: int) -> np.ndarray:
        """The sums of a glimpse that starts `above` levels down, at a level that it has reached."""
        if seen.sums is None or above + seen.depth < level:
            raise CorruptError("a piece does not reach the level that it claims")
        return blocks.pooled(seen.sums, self._geometry.block(above + seen.depth), self._geometry.block(level))

    def _sums(self, level: int) -> np.ndarray:
        header, geometry = self._archive.header, self._geometry
        sums = self._archive.limits.zeros(geometry.blocks(level), np.int64)
        if not (header.total and level):
            sums.flat[0] = header.total
        elif level <= geometry.top:
            seen = models.PYRAMID.glimpse(self._prefix.trunk, None, geometry.trunk, header.total, level)
            sums[...] = self._pooled(seen, 0, level)
        else:
            for number in self._prefix.stored:
                tile, seen = self._glimpse(number, level - geometry.top)
                sums[blocks.covering(tile.box, geometry.block(level))] = self._pooled(
                    seen, geometry.top, level
                )
        if header.divisor > 1:
            sums *= header.divisor
        return sums

    def _rates(self, sums: np.ndarray, level: int) -> np.ndarray:
        geometry, block = self._geometry, self._geometry.block(level)
        live = blocks.sizes(geometry.shape, block)
        marked: dict[tuple[bytes, Shape], np.ndarray] = {}
        for number, piece in (self._prefix.masks or {}).items():
            box = geometry.box(number)
            key = piece, shape_of(box)
            if key not in marked and (mask := self._mask(number)):
                whole = level <= geometry.top
                marked[key] = (
                    mask.length.sum() if whole else blocks.pooled(~mask.live, (1,) * len(box), block)
                )
            live[blocks.covering(box, block)] -= marked[key]
        with np.errstate(invalid="ignore", divide="ignore"):
            return sums / live

    def _paint(self, number: int, out: np.ndarray) -> Mask | None:
        """Fill a tile with its rates, and return its mask."""
        top, divisor = self._geometry.top, self._archive.header.divisor
        depth = min(self._prefix.depths[number], self._prefix.goal - top)
        tile, seen = self._glimpse(number, depth)
        mask = tile.mask or self._mask(number)
        if seen.regions is not None:
            from poissoncodec.models.cells import painted  # It needs numba.

            count = seen.regions.count
            labels = painted(out.shape, seen.regions, np.arange(len(count)))
            live = np.bincount(labels[mask.live] if mask else labels.reshape(-1), minlength=len(count))
            out[...] = (count * float(divisor) / np.maximum(live, 1))[labels]
            return mask
        block = self._geometry.block(top + depth)
        live = blocks.pooled(mask.live, (1,) * out.ndim, block) if mask else blocks.sizes(out.shape, block)
        rates = self._pooled(seen, top, top + depth) * float(divisor) / np.maximum(live, 1)
        out[...] = blocks.expanded(rates, out.shape, block)
        return mask

    def _regions(self) -> np.ndarray:
        geometry, stored, axes = self._geometry, self._prefix.stored, len(self.shape)
        level, divisor = min(self.level, geometry.top), self._archive.header.divisor
        coarse = blocks.as_regions(self._sums(level), geometry.shape, geometry.block(level))
        # A tile with pieces of its own is one of the coarse blocks, which its regions replace.
        parts = [Regions(*(np.delete(column, list(stored), 0) for column in coarse))]
        # The last level is the payload, which adds no regions.
        depth = max(min(self._prefix.goal, len(geometry.order) - 1) - geometry.top, 0)
        for number in stored:
            if self._prefix.has_whole(number):
                self._prefix.decoded(number)  # The regions are then as sure as the values.
            tile, seen = self._glimpse(number, depth)
            own = cast(Regions, seen.regions)
            corner = [span.start for span in tile.box]
            parts.append(Regions(own.start + corner, own.stop + corner, own.count * divisor))
        start, stop, count = map(np.concatenate, zip(*parts, strict=True))
        table = np.zeros(
            len(count), [("start", np.int64, (axes,)), ("stop", np.int64, (axes,)), ("count", np.int64)]
        )
        table["start"], table["stop"], table["count"] = start[:, :axes], stop[:, :axes], count
        return table if geometry.cells else table[:0]
