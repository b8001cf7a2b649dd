"""The HDF5 filter through h5py, beside the direct API on one thread."""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import poissoncodec as pc
from corpus.bench.common import require_same, scratch, table, timed, waves

MEANS = (0.05, 3.0, 300.0)
# Writing and reading take turns with the API, so that a drift in the machine's speed falls on both.
ROUNDS = 5


@click.command()
@click.option("--frames", default=16, help="Chunks in each dataset.")
@click.option("--side", default=1024, help="A chunk is one square frame.")
def hdf5(frames: int, side: int) -> None:
    """Write and read a dataset of 32-bit frames in a file, opening and closing included."""
    header = ["mean", "write ns a cell", "read ns a cell", "write speed / direct", "read speed / direct"]
    with scratch() as folder:
        table("HDF5", header, _rows(folder / "frames.h5", frames, side))


def _rows(path: Path, frames: int, side: int) -> Iterator[list[object]]:
    import h5py

    from poissoncodec.hdf5 import Filter

    def write(counts: np.ndarray) -> None:
        with h5py.File(path, "w") as file:
            file.create_dataset("data", data=counts, chunks=(1, side, side), **Filter())

    def read() -> np.ndarray:
        with h5py.File(path) as file:
            return file["data"][...]

    def encode(counts: np.ndarray) -> list[bytes]:
        return [pc.encode(chunk, threads=1) for chunk in np.split(counts, frames)]

    def decode(files: list[bytes]) -> list[np.ndarray]:
        return [pc.decode(file, threads=1) for file in files]

    for mean in MEANS:
        counts = np.stack([waves(side * side, mean, seed) for seed in range(frames)]).astype(np.uint32)
        files = encode(counts)
        write(counts)
        require_same(counts, read())
        require_same(counts, np.concatenate(decode(files)))
        with h5py.File(path) as file:
            if file["data"].id.get_storage_size() != sum(map(len, files)):
                raise click.ClickException("the filter stored something other than the API's files")
        calls = [(write, counts), (read,), (encode, counts), (decode, files)]
        best = np.min([[timed(*call)[0] for call in calls] for _ in range(ROUNDS)], axis=0)
        yield [f"{mean:g}", *(1e9 * best[:2] / counts.size), *(best[2:] / best[:2])]
