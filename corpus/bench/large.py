"""Large arrays: one frame of a stack, files larger than memory, and threads."""

import filecmp
import io
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.lib.format import open_memmap

import poissoncodec as pc
from corpus import synthetic
from corpus.bench import common

PREVIEW_BYTES = 8000
ROUND_TRIP = ["shape", "GB", "encode, s", "decode, s", "encode, ns a cell", "decode, ns a cell"]
ROUND_TRIP += ["encode, MB", "decode, MB", "blocks in 8 kB"]
ROUND_TRIP_NOTE = (
    "\nThrough the command line, with the encoder's check; the output equals the input. Times a cell leave "
    "out start-up, which is the time for a 64x64 image. MB is peak anonymous memory, polled every 10 ms."
)


class _CountedFile(io.BytesIO):
    calls = taken = 0

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        self.calls, self.taken = self.calls + 1, self.taken + len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer)
        self.calls, self.taken = self.calls + 1, self.taken + size
        return size


@click.command()
@click.option("--frames", default=2000, help="Frames of 256x256 in the stack.")
def frame(frames: int) -> None:
    """What it costs to open a stack and read one frame: the worst of five frames."""

    def row(mean: float) -> list[object]:
        stack = synthetic.flat((frames, 256, 256), mean).counts
        data, costs = pc.encode(stack), []
        pc.open(data)[0]  # Loads the kernels.
        for index in np.linspace(0, frames - 1, 5).astype(int).tolist():
            file, start = _CountedFile(data), time.perf_counter()
            with pc.open(file) as reader:
                read, tile = reader[index], reader.tile
            costs.append((file.taken, file.calls, 1e3 * (time.perf_counter() - start)))
            common.require_same(stack[index], read)
        taken, calls, milliseconds = map(max, zip(*costs, strict=True))
        return [
            f"{mean:g}",
            common.sides(tile),
            len(data),
            taken,
            f"{taken / len(data):.2%}",
            calls,
            milliseconds,
        ]

    header = ["mean", "tile", "file bytes", "bytes read", "share", "calls", "ms"]
    common.table(f"One frame of {frames}x256x256", header, map(row, [0.01, 10]))


@click.command()
@click.option("--gigabytes", default=8.0, help="Size of the .npy file. TMPDIR needs 2.2 times as much.")
def huge(gigabytes: float) -> None:
    """Round-trip an int32 stack at one count a cell, after one a tenth of its size."""
    # Drawing every cell would take longer than coding it, so frames are windows on one long series.
    pool, rng = synthetic.flat((2**24,)).counts, np.random.default_rng(0)

    def row(size: float) -> list[object]:
        with common.scratch() as folder:
            shape = (max(round(size * 1e9 / 2**22), 1), 1024, 1024)
            stack = open_memmap(folder / "in.npy", "w+", np.int32, shape)
            for index, start in enumerate(rng.integers(0, pool.size - 2**20, shape[0])):
                stack[index] = pool[start : start + 2**20].reshape(shape[1:])
            return _round_trip(stack)

    common.table("A large .npy file", ROUND_TRIP, map(row, [gigabytes / 10, gigabytes]))
    click.echo(ROUND_TRIP_NOTE)


@click.command()
@click.option("--length", default=2**31 + 1_000_003, help="Cells in the series.")
def cells(length: int) -> None:
    """Round-trip a sparse uint8 series of more than 2^31 cells."""
    with common.scratch() as folder:
        series = open_memmap(folder / "in.npy", "w+", np.uint8, (length,))
        series[np.sort(np.random.default_rng(0).integers(0, length, length // 10_000))] = 1
        series[-1] = 7
        common.table("A long series", ROUND_TRIP, [_round_trip(series)])
    click.echo(ROUND_TRIP_NOTE)


def _round_trip(counts: np.memmap) -> list[object]:
    counts.flush()
    given = Path(str(counts.filename))
    tiny, coded, back = (given.with_name(name) for name in ["tiny.npy", "out.pmdl", "back.npy"])
    np.save(tiny, synthetic.flat((64, 64)).counts)
    # The first pass fills the kernel cache, and the second times start-up.
    _, idle, (encode, decode) = (
        [common.watch("encode", source, coded, "-f"), common.watch("decode", coded, back, "-f")]
        for source in [tiny, tiny, given]
    )
    if not filecmp.cmp(given, back, shallow=False):
        raise click.ClickException("the decoded file differs from the input")
    per_cell = [
        (run[0] - rest[0]) / counts.size * 1e9 for run, rest in zip([encode, decode], idle, strict=True)
    ]
    blocks = pc.preview(coded, max_bytes=PREVIEW_BYTES).sums.size
    return [
        common.sides(counts.shape),
        counts.nbytes / 1e9,
        encode[0],
        decode[0],
        *per_cell,
        encode[1],
        decode[1],
        blocks,
    ]


@click.command()
@click.option("--cells", "size", default=10**8, help="Cells in each image.")
def threads(size: int) -> None:
    """The gain from a second thread, which must not change the bytes."""

    def best(call: Any, *args: Any, **options: Any) -> tuple[float, Any]:
        return min((common.timed(call, *args, **options) for _ in range(3)), key=lambda run: run[0])

    def rows() -> Iterator[list[object]]:
        for mean in [0.01, 1, 100]:
            counts = common.waves(size, mean, 0)
            (encode1, data), (encode2, other) = (best(pc.encode, counts, threads=n) for n in (1, 2))
            if data != other:
                raise click.ClickException("the bytes depend on the number of threads")
            (decode1, _), (decode2, back) = (best(pc.decode, data, threads=n) for n in (1, 2))
            common.require_same(counts, back)
            yield [f"{mean:g}", encode1, encode2, encode1 / encode2, decode1, decode2, decode1 / decode2]

    header = ["mean", "encode, s", "on two", "gain", "decode, s", "on two", "gain"]
    common.table(f"One thread against two, {size:,} cells of int32", header, rows())
