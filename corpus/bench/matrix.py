"""Every operation through every interface, to bring outliers to light."""

import secrets
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import poissoncodec as pc
from corpus import synthetic
from corpus.bench import common

OPERATIONS = ("encode", "decode", "region", "preview", "parse", "verify")
MEANS = {"sparse": 0.01, "bright": 100.0}
DTYPES = ("int32", "uint8", "int64", "float32")
REGION = 64
PREVIEW_BYTES = 8192
CHUNK = 1024


@click.command()
@click.option("--cells", multiple=True, default=[10**4, 10**6, 10**8], help="Sizes. Repeat for several.")
@click.option("--seed", default=lambda: secrets.randbits(32), type=int, show_default="a new one")
@click.option("--all", "everything", is_flag=True, help="Time preview, parse and verify in every dtype.")
def matrix(cells: tuple[int, ...], seed: int, everything: bool) -> None:
    """Milliseconds for each operation, interface, size, brightness and dtype, on all cores."""
    header = ["interface", "cells", "field", "dtype", *OPERATIONS]
    with common.scratch() as folder:
        _api(common.waves(10**4, 1.0, seed), folder, True)  # Loads the kernels.
    common.table(f"Milliseconds, seed {seed}", header, _rows(cells, seed, everything))
    click.echo(
        f"\nA region is {REGION}x{REGION} cells. A preview reads {PREVIEW_BYTES} bytes. `parse` reads the "
        "parse in the file. The command line's `encode` checks its output."
    )


def _rows(sizes: tuple[int, ...], seed: int, everything: bool) -> Iterator[list[object]]:
    for size in sizes:
        for field, mean in MEANS.items():
            drawn = common.waves(size, mean, seed).clip(max=255)
            for dtype in DTYPES:
                counts = drawn.astype(dtype)
                for name, run in [("API", _api), ("command line", _command_line), ("Zarr", _zarr)]:
                    with common.scratch() as folder:
                        times = run(counts, folder, everything or dtype == DTYPES[0])
                    blanks = [None] * (len(OPERATIONS) - len(times))
                    yield [name, counts.size, field, dtype, *(1e3 * time for time in times), *blanks]


def _region(counts: np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(length // 3, length // 3 + REGION) for length in counts.shape)


def _api(counts: np.ndarray, folder: Path, everything: bool) -> list[float]:
    encode, data = common.timed(pc.encode, counts)
    decode, back = common.timed(pc.decode, data)
    common.require_same(counts, back)
    region, part = common.timed(lambda: pc.open(data)[_region(counts)])
    common.require_same(counts[_region(counts)], part)
    rest = [
        lambda: pc.preview(data[:PREVIEW_BYTES]).sums,
        lambda: pc.parse(data).regions,
        lambda: pc.verify(data),
    ]
    return [encode, decode, region, *(common.timed(call)[0] for call in rest if everything)]


def _command_line(counts: np.ndarray, folder: Path, everything: bool) -> list[float]:
    given, coded, back, part = (folder / name for name in ["in.npy", "out.pmdl", "back.npy", "part.npy"])
    np.save(given, counts)
    region = ",".join(f"{span.start}:{span.stop}" for span in _region(counts))
    calls = [("encode", given, coded), ("decode", coded, back), ("decode", coded, part, "--region", region)]
    rest = [
        ("preview", coded, folder / "sums.npy", "--sums", "--bytes", PREVIEW_BYTES),
        ("parse", coded, folder / "regions.csv"),
        ("verify", coded),
    ]
    times = [common.command(*call)[0] for call in (calls + rest if everything else calls)]
    common.require_same(counts, np.load(back, mmap_mode="r"))
    common.require_same(counts[_region(counts)], np.load(part))
    return times


def _zarr(counts: np.ndarray, folder: Path, everything: bool) -> list[float]:
    import zarr

    store = zarr.create_array(
        folder / "counts.zarr",
        shape=counts.shape,
        dtype=counts.dtype,
        chunks=tuple(min(length, CHUNK) for length in counts.shape),
        serializer={"name": "poissoncodec", "configuration": {}},
        compressors=None,
    )
    encode, _ = common.timed(store.__setitem__, ..., counts)
    decode, back = common.timed(store.__getitem__, ...)
    region, part = common.timed(store.__getitem__, _region(counts))
    common.require_same(counts, back)
    common.require_same(counts[_region(counts)], part)
    return [encode, decode, region]


@click.command()
@click.option("--side", default=64, help="Cells along each of the two axes.")
def small(side: int) -> None:
    """Milliseconds to code one small image: the median over 200 seeds of the best of five."""

    def row(mean: float) -> list[object]:
        times = []
        for seed in range(200):
            counts = synthetic.flat((side, side), mean, seed).counts
            encode, data = common.timed(pc.encode, counts)
            decode, back = common.timed(pc.decode, data)
            common.require_same(counts, back)
            times.append((encode, decode))
        return [f"{mean:g}", *(1e3 * np.median(times, axis=0))]

    common.table(
        f"{side}x{side} int32", ["mean", "encode, ms", "decode, ms"], map(row, [0.01, 1, 10, 100, 1e4])
    )
