"""CPU time of first runs, each on an empty kernel cache."""

import os
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np

import poissoncodec as pc
from corpus import synthetic
from corpus.bench import common

HERE = Path(__file__).resolve().parents[2]


def _cpu_seconds(checkout: Path, *calls: tuple[object, ...]) -> float:
    """The CPU time of commands that start together, with that of any process which they start."""
    with tempfile.TemporaryDirectory() as kernels:
        # `python -m` looks in the working directory first, and so finds that checkout's package.
        env = os.environ | {"NUMBA_CACHE_DIR": kernels, "PYTHONPATH": str(checkout)}
        before = os.times()
        started = [
            subprocess.Popen([*common.COMMAND, *map(str, call), "-fq"], cwd=checkout, env=env)
            for call in calls
        ]
        if any([process.wait() for process in started]):
            raise click.ClickException(f"{calls[0][0]} failed in {checkout}")
        after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


@click.command()
@click.argument("other", type=common.FOLDER, required=False)
@click.option("--side", default=512, help="Cells along each of the two axes.")
def compiling(other: Path | None, side: int) -> None:
    """CPU seconds of a first encode, a first decode, and four first encodes at once.

    OTHER is another checkout, whose first encode is what the first two are compared with.
    """
    counts = synthetic.detector((side, side)).counts
    with common.scratch() as folder:
        np.save(given := folder / "in.npy", counts)
        encodes = [("encode", given, folder / f"{number}.pmdl") for number in range(5)]
        encode = _cpu_seconds(HERE, encodes[0])
        decode = _cpu_seconds(HERE, ("decode", folder / "0.pmdl", folder / "back.npy"))
        common.require_same(counts, np.load(folder / "back.npy"))
        four = _cpu_seconds(HERE, *encodes[:4])
        for _, _, path in encodes[:4]:
            common.require_same(counts, pc.load(path))
        theirs = _cpu_seconds(other.resolve(), encodes[4]) if other else None
    rows = [
        ["encode, in the other checkout", theirs, None, None],
        ["encode", encode, theirs and encode / theirs, "the other's encode"],
        ["decode", decode, theirs and decode / theirs, "the other's encode"],
        ["four encodes at once", four, four / encode, "one encode"],
    ]
    common.table(f"First runs, {side}x{side}", ["command", "CPU seconds", "ratio", "to"], rows)
