"""The time and memory of `denoise`. Its errors are in corpus/intensities.py."""

import runpy
from pathlib import Path

import click
import numpy as np

import poissoncodec as pc
from corpus.bench import common

MEAN = 10


@click.command()
@click.option("--small", default=512, help="The side of the image that the peer is timed on too.")
@click.option("--large", default=4096, help="The side of the large image.")
@click.option(
    "--peer",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Python file whose `average(counts)` is timed beside ours.",
)
def denoise(small: int, large: int, peer: Path | None) -> None:
    """Time a small and a large image, on one thread and on all."""
    counts = common.waves(small**2, MEAN, 0)
    pc.denoise(counts[:16, :16])  # Compiles.
    theirs = common.timed(runpy.run_path(str(peer))["average"], counts)[0] if peer else None
    alone, together = (
        min(common.timed(pc.denoise, counts, threads=n)[0] for _ in range(3)) for n in (1, None)
    )
    with common.scratch() as folder:
        np.save(folder / "tiny.npy", counts[:16, :16])
        np.save(folder / "large.npy", common.waves(large**2, MEAN, 0))
        start_up = common.watch("denoise", folder / "tiny.npy", folder / "tiny-out.npy")[0]
        seconds, megabytes = common.watch("denoise", folder / "large.npy", folder / "large-out.npy")

    def row(name: str, side: int, time: float, memory: float | None = None) -> list[object]:
        over_peer = time / theirs if theirs and side == small else None
        return [f"{side}x{side}, {name}", time, over_peer, time / side**2 / (together / small**2), memory]

    common.table(
        "denoise",
        ["image", "seconds", "over the peer's", "time a cell, over the second row's", "peak MB"],
        [
            row("one thread", small, alone),
            row("all threads", small, together),
            row("all threads, by the command without its start-up", large, seconds - start_up, megabytes),
        ],
    )
