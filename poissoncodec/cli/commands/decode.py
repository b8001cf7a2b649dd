"""The `decode` command: the whole array, a region of it, or what a damaged file still holds."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

import poissoncodec as pc
from poissoncodec.base.geometry import shape_of
from poissoncodec.base.progress import Progress
from poissoncodec.cli import console, files, options, outputs, packs, sparse
from poissoncodec.formats import grids, raw
from poissoncodec.tiles import indexing

# A region is read in blocks of whole tiles of about this many cells: work for all threads, in little memory.
BLOCK_CELLS = 1 << 24


@click.command()
@click.argument("source", type=options.FILE, metavar="INPUT")
@click.argument("output", type=options.FILE, required=False)
@click.option(
    "--region",
    type=options.Parsed("INDEX", "7,100:200", options.index),
    help="Decode only this part, written as a NumPy index.",
)
@click.option("--salvage", is_flag=True, help="Decode what a damaged file still holds. Lost cells become 0.")
@click.option(
    "--lost", type=options.FILE, help="Where --salvage puts its mask. Default: OUTPUT as .lost.npy."
)
@options.select
@options.threads
@options.limits
@options.force
@options.quiet
def decode(
    source: str,
    output: str | None,
    region: options.Index | None,
    salvage: bool,
    lost: str | None,
    select: str | None,
    threads: int | None,
    limits: pc.Limits,
    force: bool,
) -> int:
    """Restore the array in a .pmdl file, or one in a .pmdz pack, bit for bit.

    OUTPUT's suffix chooses .npy, .fits, .h5, .tif, .zarr, or the sparse .mtx and .npz (SciPy's). A pipe
    gets .npy, and so does INPUT's name when there is no OUTPUT.
    """
    started = time.perf_counter()
    output = output or files.beside(source, ".npy")
    files.check_output(output, [source], force)
    if salvage and region:
        raise click.UsageError("--salvage takes the whole array; an undamaged --region needs no --salvage")
    if lost and not salvage:
        raise click.UsageError("--lost goes with --salvage")
    if salvage:
        lost = lost or files.beside(output, ".lost.npy")
        if lost == output or Path(lost).resolve() == Path(output).resolve():
            raise click.UsageError("give the mask of lost cells a file of its own with --lost")
        files.check_output(lost, [source], force)

    with (
        files.reachable(source) as path,
        pc.open(path, threads, select=select, limits=limits, salvage=salvage) as reader,
        console.progress("decoding") as progress,
    ):
        shape, missing = reader.shape, 0
        if lost:
            missing = _salvage(reader, output, lost, force, progress)
        elif region:
            shape, blocks = _region(reader, region, progress)
            header = outputs.header(output, _undamaged_metadata(reader), grids.region(reader.shape, region))
            files.write_blocks(output, shape, reader.dtype, blocks, force, header)
        else:
            header = outputs.header(output, reader.metadata, grids.whole(shape))
            files.write_blocks(
                output, shape, reader.dtype, sparse.blocks(reader, output, progress), force, header
            )
        size = reader.file_bytes
        packs.say_headerless(path, output)

    cost = "" if region else f" from {console.density(size, shape)}"
    console.say(
        f"{files.name(output)}: {console.dimensions(shape)} {reader.dtype.name}{cost}, "
        + console.speed(shape, started)
    )
    if missing or reader.damage:
        outcome = f"{missing:,} of {reader.size:,} cells are lost, written as 0 and marked in {lost}"
        console.complain("; ".join([*reader.damage, outcome if missing else "no cell is lost"]))
        return console.SALVAGED
    return 0


def _undamaged_metadata(reader: pc.Reader) -> dict[str, Any] | None:
    """Damage elsewhere in the file does not stop a region."""
    with contextlib.suppress(pc.CorruptError):
        return reader.metadata
    return None


def _salvage(reader: pc.Reader, output: str, lost: str, force: bool, progress: Progress) -> int:
    """Write the array and the mask of its lost cells, and return how many they are."""
    boxes: list[tuple[raw.Box, tuple[int, ...], bool]] = []

    def blocks() -> raw.Blocks:
        for box, tile in reader.salvage(progress):
            shape = shape_of(box)
            boxes.append((box, shape, tile is None))
            yield box, np.zeros(shape, reader.dtype) if tile is None else tile
        # The mask is written before the array gets its name, so that lost cells never pass for zero counts.
        masks = ((box, np.full(shape, is_lost)) for box, shape, is_lost in boxes)
        files.write_blocks(lost, reader.shape, np.dtype(bool), masks, force)

    header = outputs.header(output, reader.metadata, grids.whole(reader.shape))
    files.write_blocks(output, reader.shape, reader.dtype, blocks(), force, header)
    return sum(math.prod(shape) for _, shape, is_lost in boxes if is_lost)


def _region(reader: pc.Reader, index: options.Index, progress: Progress) -> tuple[raw.Shape, raw.Blocks]:
    """The shape of `reader[index]`, and its blocks."""
    chosen, finish = indexing.select(index, reader.shape)
    shape = np.broadcast_to(False, [len(cells) for cells in chosen])[finish].shape
    index += (slice(None),) * (reader.ndim - len(index))
    steps = raw.grown(reader.tile, reader.shape, BLOCK_CELLS)

    def blocks() -> raw.Blocks:
        done = 0
        for parts in itertools.product(*map(_runs, index, reader.shape, steps)):
            block = np.asarray(reader[tuple(inner for inner, _ in parts)], reader.dtype)
            yield tuple(outer for _, outer in parts if outer is not None), block
            done += block.size
            progress(done, math.prod(shape))

    return shape, blocks() if math.prod(shape) else []


def _runs(item: int | slice, length: int, step: int) -> Iterator[tuple[int | slice, slice | None]]:
    """Cut one axis's index at the multiples of `step`: each part as the file and as the output sees it."""
    if isinstance(item, int):
        yield item, None
        return
    cells, done = range(length)[item], 0
    while done < len(cells):
        first = cells[done]
        room = step - first % step if cells.step > 0 else first % step + 1
        part = cells[done : done + -(-room // abs(cells.step))]
        yield slice(first, None if part.stop < 0 else part.stop, part.step), slice(done, done + len(part))
        done += len(part)
