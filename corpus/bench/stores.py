"""Zarr beside the direct API and Zarr's own codecs, and Dask on one and two worker processes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

import poissoncodec as pc
from corpus.bench.common import require_same, scratch, table, timed, waves

MEANS = (0.05, 3.0, 300.0)
SIDE = 1024  # A chunk is one frame: about a million cells.
OURS = {"serializer": {"name": "poissoncodec", "configuration": {}}, "compressors": None}
BLOSC = {"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "shuffle": "bitshuffle"}}
CODECS = {
    "poissoncodec": OURS,
    "poissoncodec, write_empty_chunks": OURS | {"config": {"write_empty_chunks": True}},
    "Zarr's default (zstd)": {},
    "Blosc, LZ4 and bitshuffle": {"compressors": BLOSC},
}


def frame(mean: float, seed: int) -> np.ndarray:
    return waves(SIDE * SIDE, mean, seed).astype(np.uint16)[np.newaxis]


def create(store: Any, frames: int, options: dict[str, Any]) -> Any:
    import zarr

    return zarr.create_array(store, shape=(frames, SIDE, SIDE), dtype="u2", chunks=(1, SIDE, SIDE), **options)


@click.command("zarr")
@click.option("--frames", default=16, help="Chunks in each array.")
def zarr_codecs(frames: int) -> None:
    """Size and speed through Zarr, in memory and a chunk at a time, beside the API on one thread."""
    import zarr

    header = ["mean", "codec", "bits a cell", "encode ns a cell", "decode ns a cell"]
    with zarr.config.set({"async.concurrency": 1}):
        rows = (row for mean in MEANS for row in _codec_rows(mean, frames))
        table("Zarr", [*header, "encode speed / direct", "decode speed / direct"], rows)


def _codec_rows(mean: float, frames: int) -> Iterator[list[object]]:
    counts = np.concatenate([frame(mean, seed) for seed in range(frames)])
    _warm_up(mean)
    encoding, files = timed(lambda: [pc.encode(chunk, threads=1) for chunk in np.split(counts, frames)])
    decoding, chunks = timed(lambda: [pc.decode(file, threads=1) for file in files])
    require_same(counts, np.concatenate(chunks))

    def row(name: str, size: int, write: float, read: float) -> list[object]:
        each = (8 * size / counts.size, 1e9 * write / counts.size, 1e9 * read / counts.size)
        return [f"{mean:g}", name, *each, encoding / write, decoding / read]

    yield row("direct API", sum(map(len, files)), encoding, decoding)
    for name, options in CODECS.items():
        array = create({}, frames, options)
        write, _ = timed(array.__setitem__, ..., counts)
        read, back = timed(array.__getitem__, ...)
        require_same(counts, back)
        yield row(name, array.nbytes_stored(), write, read)


@click.command("dask")
@click.option("--frames", default=256, help="Chunks in the array.")
@click.option("--mean", default=3.0, help="Counts a cell.")
def dask_workers(frames: int, mean: float) -> None:
    """Write and read a store on a cluster of one and of two worker processes."""
    with scratch() as folder:
        times = [_on_cluster(workers, folder / f"{workers}.zarr", frames, mean) for workers in (1, 2)]
    cells = frames * SIDE * SIDE
    rows = (
        [workers, 1e9 * write / cells, 1e9 * read / cells, times[0][0] / write, times[0][1] / read]
        for workers, (write, read) in enumerate(times, 1)
    )
    table("Dask", ["workers", "write ns a cell", "read ns a cell", "write speed-up", "read speed-up"], rows)


def _on_cluster(workers: int, path: Path, frames: int, mean: float) -> tuple[float, float]:
    """Seconds to write frames that the workers already hold, and to read each back for its peak."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(_warm_up, mean)
        parts = [
            da.from_delayed(dask.delayed(frame)(mean, seed), (1, SIDE, SIDE), "u2") for seed in range(frames)
        ]
        counts = da.concatenate(parts).persist()
        wait(counts)
        store = create(path, frames, OURS)
        write, _ = timed(da.store, counts, store, lock=False)
        back = da.from_zarr(store)
        read, _ = timed(back.max(axis=(1, 2)).compute)
        if not (back == counts).all().compute():
            raise click.ClickException("the decoded array differs from the input")
    return write, read


def _warm_up(mean: float) -> None:
    """Load Zarr and the compiled kernels before the clock starts."""
    array = create({}, 1, OURS)
    array[...] = counts = frame(mean, 0)
    require_same(counts, array[...])
