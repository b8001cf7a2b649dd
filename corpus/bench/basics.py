"""How near flat fields come to their ideal length, and how long the command takes to start."""

import os

import click
import numpy as np
from scipy import stats

import poissoncodec as pc
from corpus import synthetic
from corpus.bench import common


@click.command()
@click.option("--side", default=1000, help="Cells along each of the two axes.")
def flat(side: int) -> None:
    """File size on flat Poisson fields, beside the data's length under the true intensity."""

    def row(mean: float) -> list[object]:
        counts = synthetic.flat((side, side), mean).counts
        data = pc.encode(counts)
        common.require_same(counts, pc.decode(data))
        ideal = float(-stats.poisson.logpmf(counts, mean).sum() / np.log(256))
        return [f"{mean:g}", ideal, len(data), f"{len(data) / ideal - 1:+.3%}"]

    header = ["mean", "ideal bytes", "our bytes", "excess"]
    common.table(f"Flat fields of {side}x{side}", header, map(row, [0.01, 1, 100, 100_000]))


@click.command()
@click.option("--side", default=128, help="Cells along each of the two axes.")
def startup(side: int) -> None:
    """Wall time of commands on a small file: first with an empty kernel cache, then with a full one."""
    with common.scratch() as folder:
        given, coded = folder / "in.npy", folder / "out.pmdl"
        np.save(given, synthetic.detector((side, side)).counts)
        env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}

        def row(call: tuple[object, ...]) -> list[object]:
            first, said = common.command(*call, env=env)
            later = min(common.command(*call, env=env)[0] for _ in range(3))
            return [call[0], first, "yes" if "compiling" in said else "no", later]

        calls = [
            ("encode", given, coded, "-f"),
            ("decode", coded, folder / "back.npy", "-f"),
            ("verify", coded),
            ("info", coded),
            ("--help",),
        ]
        header = ["command, in this order", "first run, s", "says it compiles", "later runs, s"]
        common.table(f"Start-up, {side}x{side}", header, map(row, calls))
