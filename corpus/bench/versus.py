"""Size and speed on a folder of arrays, beside the peers."""

from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import click
import numpy as np

import poissoncodec as pc
from corpus.bench import common
from corpus.bench.peers import PEERS, Codec, unsigned

DEFAULT, BEST = "poissoncodec", "poissoncodec --best"
# The peer whose figures stand beside ours for each array.
RIVAL = "pcodec"


class Result(NamedTuple):
    """Bytes, and nanoseconds a cell."""

    size: int
    encode: float
    decode: float


Results = dict[str, dict[str, Result]]  # by codec, then by array


def _ours(effort: str) -> Codec:
    return Codec(
        lambda values: (pc.encode(values, effort=effort, threads=1),),
        lambda parts, dtype: pc.decode(parts[0], threads=1),
        any_dtype=effort == "default",  # The dtype is a negligible part of the time of "best".
    )


CODECS = {DEFAULT: _ours("default"), BEST: _ours("best"), **PEERS}


@click.command()
@click.argument("folder", type=common.FOLDER)
@common.crop_option
@click.option("--skip", multiple=True, type=click.Choice([*CODECS][1:]), help="Leave one out.")
@click.option("--plot", type=click.Path(path_type=Path), help="Draw size against speed in this file.")
def peers(folder: Path, cells: int | None, skip: tuple[str, ...], plot: Path | None) -> None:
    """Size and one-thread speed on the integer-valued arrays of FOLDER, beside other codecs."""
    codecs = {name: codec for name, codec in CODECS.items() if name not in skip}
    if not codecs.keys() & PEERS.keys():
        raise click.UsageError("keep at least one peer")
    compact: Results = defaultdict(dict)
    stored: Results = defaultdict(dict)
    for array, counts in common.arrays(folder, cells):
        ours, theirs = _smallest_dtype(counts), unsigned(counts)
        for name, codec in codecs.items():
            if name == DEFAULT or (name == BEST and not compact[name]):
                _measure(codec, ours)  # A first call may load or compile a kernel.
            compact[name][array] = _measure(codec, theirs if name in PEERS else ours)
            if codec.any_dtype:
                stored[name][array] = _measure(codec, counts)

    smallest = {a: min(compact[p][a].size for p in codecs if p in PEERS) for a in compact[DEFAULT]}
    header = ["codec", "size / smallest peer", "worst", "encode, ns a cell", "decode, ns a cell"]
    for title, results in [("smallest dtype", compact), ("stored dtype", stored)]:
        rows = [_summary(name, result, smallest) for name, result in results.items()]
        common.table(f"Geometric means, in the {title}", header, [_format(*row) for row in rows])
        if plot and results is compact:
            _plot(rows, plot)
    _print_arrays(compact, smallest)


def _smallest_dtype(counts: np.ndarray) -> np.ndarray:
    kinds = map(np.iinfo, ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])
    low, high = int(counts.min()), int(counts.max())
    return counts.astype(next(kind.dtype for kind in kinds if kind.min <= low and high <= kind.max))


def _measure(codec: Codec, values: np.ndarray) -> Result:
    encode, parts = common.timed(codec.encode, values)
    decode, back = common.timed(codec.decode, parts, values.dtype)
    common.require_same(values, back.reshape(values.shape))
    return Result(sum(map(len, parts)), encode / values.size * 1e9, decode / values.size * 1e9)


Summary = tuple[str, float, float, float, float]


def _summary(name: str, results: dict[str, Result], smallest: dict[str, int]) -> Summary:
    ratios = [result.size / smallest[array] for array, result in results.items()]
    _, encode, decode = map(geometric_mean, zip(*results.values(), strict=True))
    return name, geometric_mean(ratios), max(ratios), encode, decode


def _format(name: str, size: float, worst: float, *times: float) -> list[object]:
    return [name, f"{size:.3f}", f"{worst:.3f}", *times]


def _print_arrays(compact: Results, smallest: dict[str, int]) -> None:
    sized = [name for name in (DEFAULT, BEST, RIVAL) if name in compact]
    timed = [name for name in sized if name != BEST]

    def row(array: str) -> list[object]:
        winner = next(
            name for name in compact if name in PEERS and compact[name][array].size == smallest[array]
        )
        sizes = (f"{compact[name][array].size / smallest[array]:.3f}" for name in sized)
        times = (f"{compact[name][array].encode:.1f} / {compact[name][array].decode:.1f}" for name in timed)
        return [array, winner, *sizes, *times]

    header = ["array", "smallest peer", *sized, *(f"{name}, ns" for name in timed)]
    common.table(
        "Size over the smallest peer's, and ns a cell to encode / decode", header, map(row, smallest)
    )


def _plot(rows: list[Summary], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 4.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for (name, size, _, *times), marker in zip(rows, "*Pso^Dv<>", strict=False):
        style = {"markersize": 7} if name in PEERS else {"markersize": 11, "color": "black"}
        for panel, nanoseconds in zip(panels, times, strict=True):
            panel.plot(1e3 / nanoseconds, size, marker, label=name, **style)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    for panel, what in zip(panels, ["encoding", "decoding"], strict=True):
        panel.set(xscale="log", xlabel=f"{what}, million cells a second on one thread")
        panel.margins(0.14)
        panel.grid(alpha=0.25)
    panels[0].set_ylabel("size / smallest peer (lower is better)")
    figure.savefig(path, dpi=120)
