"""Packs of a CBF series beside tar with bzip2: time, size and memory."""

import filecmp
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

import poissoncodec as pc
from corpus.bench.common import COMMAND, scratch, table
from corpus.fuzz.pack_seeds import cbf

# A Pilatus 300K: three modules, and the gaps between them.
SHAPE, GAPS = (619, 487), (slice(195, 212), slice(407, 424))
DRAWS = 16


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _run(folder: Path, *commands: Sequence[object]) -> Cost:
    """Run commands side by side, once what was written before is on the disk."""
    os.sync()
    start, peak = time.perf_counter(), 0
    for child in [subprocess.Popen(list(map(str, command)), cwd=folder) for command in commands]:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode, peak = status, max(peak, usage.ru_maxrss)
        if status:
            raise click.ClickException(f"{child.args} failed")
    return Cost(time.perf_counter() - start, peak / 1000)


def _rates(like: Path | None) -> np.ndarray:
    """The mean count of each cell, or its mark."""
    if like:
        import fabio
        from scipy.ndimage import uniform_filter

        model = fabio.open(like).data
        return np.where(model < 0, model, uniform_filter(model.clip(0).astype(float), 5).clip(0))
    y, x = np.ogrid[: SHAPE[0], : SHAPE[1]]
    rates = 0.3 + 4 * np.exp(-np.hypot(y - 300, x - 240) / 80)
    rates[GAPS[0]] = rates[GAPS[1]] = -1
    return rates


def write_frames(paths: Sequence[Path], like: Path | None) -> None:
    """Distinct frames, each of which takes every row from any of a few Poisson draws."""
    rng, rates = np.random.default_rng(0), _rates(like)
    draws = np.stack(
        [np.where(rates < 0, rates, rng.poisson(rates.clip(0))).astype(np.int32) for _ in range(DRAWS)]
    )
    rows = np.arange(len(rates))
    for first in range(0, len(paths), DRAWS):
        turns = rng.integers(DRAWS, size=rows.size)  # No row comes twice in these frames, for bzip2 to find.
        for number, path in enumerate(paths[first : first + DRAWS]):
            path.write_bytes(cbf(draws[(turns + number) % DRAWS, rows], path.name))


def _require_same(folder: Path, names: Sequence[str]) -> None:
    if filecmp.cmpfiles(folder, folder / "out", names, shallow=False)[0] != list(names):
        raise click.ClickException("the unpacked files differ from the originals")
    shutil.rmtree(folder / "out")


def _ours(folder: Path, names: Sequence[str]) -> tuple[Cost, Cost, int]:
    packing = _run(folder, [*COMMAND, "pack", "-qf", *names, "-o", "run.pmdz"])
    unpacking = _run(folder, [*COMMAND, "unpack", "-q", "run.pmdz", "-C", "out"])
    _require_same(folder, names)
    return packing, unpacking, (folder / "run.pmdz").stat().st_size


def _call(folder: Path, members: Sequence[str]) -> float:
    """The seconds that `pc.unpack` takes in this process. The first call also loads the kernels."""
    start = time.perf_counter()
    pc.unpack(folder / "run.pmdz", folder / "out", members)
    seconds = time.perf_counter() - start
    _require_same(folder, members)
    return seconds


def _tar(folder: Path, names: Sequence[str], ways: int) -> tuple[Cost, Cost, int]:
    tars = [folder / f"{way}.tar.bz2" for way in range(ways)]
    packing = _run(folder, *(["tar", "-cjf", tar, *names[way::ways]] for way, tar in enumerate(tars)))
    (folder / "out" / names[0]).parent.mkdir(parents=True)  # Two tars that both make it can fail.
    unpacking = _run(folder, *(["tar", "-xjf", tar, "-C", "out"] for tar in tars))
    shutil.rmtree(folder / "out")
    return packing, unpacking, sum(tar.stat().st_size for tar in tars)


@click.command()
@click.option("--frames", type=click.IntRange(20), default=2000, help="The length of the series.")
@click.option(
    "--like",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A CBF file to make the frames from. Default: a simulated Pilatus 300K.",
)
def packs(frames: int, like: Path | None) -> None:
    """Pack and unpack a series of distinct CBF frames. Our times include starting Python, and the check."""
    cores = len(os.sched_getaffinity(0))
    with scratch() as folder:
        (folder / "run").mkdir()
        names = [f"run/frame_{number:05}.cbf" for number in range(frames)]
        with ProcessPoolExecutor(1) as aside:  # A child's peak memory starts from its parent's.
            aside.submit(write_frames, [folder / name for name in names], like).result()
        _ours(folder, names[:20])  # This compiles.
        few, many = _ours(folder, names[: frames // 10]), _ours(folder, names)
        one = _run(folder, [*COMMAND, "unpack", "-q", "run.pmdz", names[frames // 2], "-C", "out"])
        _require_same(folder, [names[frames // 2]])
        _, called, all_called = (_call(folder, some) for some in (names[:1], [names[frames // 2]], names))
        peers = {
            "tar with bzip2": _tar(folder, names, 1),
            f"{cores} such tars at once": _tar(folder, names, cores),
        }

    def ratios(peer: tuple[Cost, Cost, int]) -> list[float]:
        return [many[0].seconds / peer[0].seconds, many[1].seconds / peer[1].seconds, many[2] / peer[2]]

    title = f"A pack of {frames:,} CBF frames on {cores} cores"
    table(
        f"{title}, over its peer",
        ["peer", "packing time", "unpacking time", "size"],
        [[name, *ratios(peer)] for name, peer in peers.items()],
    )
    rows = [
        [verb, whole.seconds, whole.megabytes, whole.seconds / frames / (tenth.seconds / (frames // 10))]
        for verb, whole, tenth in zip(("pack", "unpack"), many, few, strict=False)
    ]
    header = [
        "command",
        "seconds",
        "peak MB",
        f"time a frame, over that of {frames // 10:,} frames",
        "share of all",
    ]
    singles = [
        ["unpack one frame", *one, None, one.seconds / many[1].seconds],
        ["pc.unpack of one frame", called, None, None, called / all_called],
    ]
    table(title, header, [*([*row, None] for row in rows), *singles])
