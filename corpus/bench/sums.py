"""`Reader.sum` along each axis, beside a full decode."""

from collections.abc import Iterator

import click
import numpy as np

import poissoncodec as pc
from corpus.bench import common
from poissoncodec.tiles.archive import opened


def _arrays(side: int) -> Iterator[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    for mean in (0.05, 3, 100):
        yield f"still scene, mean {mean}", rng.poisson(rng.gamma(1, mean, (side, side)), (side, side, side))
    spectrum = rng.gamma(1, 3, 4 * side)
    yield "one spectrum everywhere", rng.poisson(spectrum, (side // 2, side // 2, 4 * side))


def _row(name: str, counts: np.ndarray) -> list[object]:
    data = pc.encode(counts)
    with opened(data) as archive:
        first = archive.geometry.order[-1]
    pc.decode(data), pc.open(data).sum(first)  # Loads the kernels.
    whole, decoded = common.timed(pc.decode, data, 1)
    common.require_same(counts, decoded)
    ratios = []
    for axis in range(counts.ndim):
        seconds, sums = common.timed(lambda axis: pc.open(data, 1).sum(axis), axis)
        common.require_same(counts.sum(axis, np.int64), sums)
        ratios.append(seconds / whole)
    return [name, first, ratios[first], max(ratios)]


@click.command()
@click.option("--side", default=192, help="Each array has this many cells, cubed.")
def sums(side: int) -> None:
    """Time of a sum over that of a full decode, on one thread."""
    rows = (_row(name, counts.astype(np.uint16)) for name, counts in _arrays(side))
    common.table("Sums over a decode", ["array", "axis merged first", "that axis", "slowest axis"], rows)
