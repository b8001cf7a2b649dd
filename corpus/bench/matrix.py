"""Every operation through every interface, to bring outliers to light."""

import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import poissoncodec as pc
from corpus import synthetic
from corpus.bench import common

API, COMMAND_LINE, ZARR = "API", "command line", "Zarr"
OPERATIONS = ("encode", "decode", "region", "preview", "parse", "verify")
MEANS = {"sparse": 0.01, "bright": 100.0}
DTYPE, OTHER_DTYPES = "int32", ("uint8", "int64", "float32")
REGION = 64
PREVIEW_BYTES = 8192
CHUNK = 1024
# How many outliers of each kind are named.
WORST = 3


class Case(NamedTuple):
    interface: str
    cells: int
    field: str
    dtype: str = DTYPE


Times = dict[Case, dict[str, float]]  # seconds, by operation
Outlier = tuple[float, Case, str, str]  # a ratio of times, the case, its operation, and what it is over


@click.command()
@click.option("--cells", multiple=True, default=[10**4, 10**6, 49 * 10**6], help="Sizes. Repeat for several.")
@click.option("--seed", default=lambda: secrets.randbits(32), type=int, show_default="a new one")
def matrix(cells: tuple[int, ...], seed: int) -> None:
    """Milliseconds for each operation, interface, size and brightness, on all cores, and the outliers."""
    times: Times = {}

    def rows() -> Iterator[list[object]]:
        for case, seconds in _measure(sorted(cells), seed):
            times[case] = seconds
            if case.dtype == DTYPE:
                yield [*case[:3], *(1e3 * seconds[name] if name in seconds else None for name in OPERATIONS)]

    common.table(
        f"Milliseconds for {DTYPE}, seed {seed}", ["interface", "cells", "field", *OPERATIONS], rows()
    )
    click.echo(
        f"\nSparse is a mean of {MEANS['sparse']:g}, and bright of {MEANS['bright']:g}. A region is "
        f"{REGION}x{REGION} cells, a preview reads {PREVIEW_BYTES:,} bytes, and `parse` reads the parse in "
        "the file. The command line's times hold start-up, file access and the encoder's check."
    )
    worst = (
        [operation, *case, ratio, other]
        for kind in (_over_decode, _over_api, _over_int32)
        for ratio, case, operation, other in sorted(kind(times), reverse=True)[:WORST]
    )
    header = ["operation", "interface", "cells", "field", "dtype", "time", "over that of"]
    common.table("The worst outliers of each kind", header, worst)


def _measure(sizes: list[int], seed: int) -> Iterator[tuple[Case, dict[str, float]]]:
    for size in sizes:
        for field, mean in MEANS.items():
            counts = common.waves(size, mean, seed).clip(max=255).astype(DTYPE, copy=False)
            for interface, run in [(API, _api), (COMMAND_LINE, _command_line), (ZARR, _zarr)]:
                with common.scratch() as folder:
                    seconds = dict(zip(OPERATIONS, run(counts, folder), strict=False))
                yield Case(interface, counts.size, field), seconds
            for dtype in OTHER_DTYPES:
                seconds = dict(zip(OPERATIONS, _round_trip(counts.astype(dtype))[0], strict=False))
                yield Case(API, counts.size, field, dtype), seconds


def _over_decode(times: Times) -> Iterator[Outlier]:
    for case, seconds in times.items():
        if case == Case(API, case.cells, case.field):
            for operation in seconds.keys() - {"decode"}:
                yield seconds[operation] / seconds["decode"], case, operation, "decode"


def _over_api(times: Times) -> Iterator[Outlier]:
    """On the largest arrays alone, and for work on all of their cells, since fixed costs rule the rest."""
    sizes = [case.cells for case in times]
    for case, seconds in times.items():
        if case.interface != API and case.cells == max(sizes):
            direct, other = times[case._replace(interface=API)], "the API"
            if case.interface == COMMAND_LINE:
                idle = times[case._replace(cells=min(sizes))]
                seconds, other = (
                    {name: seconds[name] - idle[name] for name in seconds},
                    "the API, less start-up",
                )
            for operation in seconds.keys() - {"region", "preview"}:
                yield seconds[operation] / direct[operation], case, operation, other


def _over_int32(times: Times) -> Iterator[Outlier]:
    for case, seconds in times.items():
        if case.dtype != DTYPE:
            for operation, taken in seconds.items():
                yield taken / times[case._replace(dtype=DTYPE)][operation], case, operation, DTYPE


def _warm(call: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    """The first call may load or compile a kernel, so it is not timed."""
    call(*args)
    return common.timed(call, *args)


def _region(counts: np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(length // 3, length // 3 + REGION) for length in counts.shape)


def _round_trip(counts: np.ndarray) -> tuple[list[float], bytes]:
    encode, data = _warm(pc.encode, counts)
    decode, back = _warm(pc.decode, data)
    common.require_same(counts, back)
    return [encode, decode], data


def _api(counts: np.ndarray, folder: Path) -> list[float]:
    both, data = _round_trip(counts)
    region, part = _warm(lambda: pc.open(data)[_region(counts)])
    common.require_same(counts[_region(counts)], part)
    rest = [
        lambda: pc.preview(data[:PREVIEW_BYTES]).sums,
        lambda: pc.parse(data).regions,
        lambda: pc.verify(data),
    ]
    return [*both, region, *(_warm(call)[0] for call in rest)]


def _command_line(counts: np.ndarray, folder: Path) -> list[float]:
    given, coded, back, part = (folder / name for name in ["in.npy", "out.pmdl", "back.npy", "part.npy"])
    np.save(given, counts)
    region = ",".join(f"{span.start}:{span.stop}" for span in _region(counts))
    calls = [
        ("encode", given, coded),
        ("decode", coded, back),
        ("decode", coded, part, "--region", region),
        ("preview", coded, folder / "sums.npy", "--sums", "--bytes", PREVIEW_BYTES),
        ("parse", coded, folder / "regions.csv"),
        ("verify", coded),
    ]
    times = [common.command(*call)[0] for call in calls]
    common.require_same(counts, np.load(back, mmap_mode="r"))
    common.require_same(counts[_region(counts)], np.load(part))
    return times


def _zarr(counts: np.ndarray, folder: Path) -> list[float]:
    import zarr

    store = zarr.create_array(
        folder / "counts.zarr",
        shape=counts.shape,
        dtype=counts.dtype,
        chunks=tuple(min(length, CHUNK) for length in counts.shape),
        serializer={"name": "poissoncodec", "configuration": {}},
        compressors=None,
    )
    encode, _ = _warm(store.__setitem__, ..., counts)
    decode, back = _warm(store.__getitem__, ...)
    region, part = _warm(store.__getitem__, _region(counts))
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
