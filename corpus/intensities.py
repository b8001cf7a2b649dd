"""Scenes of known intensity, and the errors of `denoise`, `parse` and BM3D on them.

`python -m corpus.intensities` prints the tables. It needs scikit-image, and bm3d, whose licence allows
non-commercial use only.
"""

from collections.abc import Iterator
from statistics import geometric_mean

import click
import numpy as np
from scipy.ndimage import gaussian_filter
from skimage import data, measure

import poissoncodec as pc
from corpus import synthetic
from corpus.bench.common import table

SIDE = 256


def sky() -> np.ndarray:
    """Forty blurred stars and a cluster's halo, on a faint background."""
    rng, stars = np.random.default_rng(5), np.zeros((SIDE, SIDE))
    fluxes = 10 + 15 * rng.pareto(1.2, 40)
    stars[rng.integers(0, SIDE, 40), rng.integers(0, SIDE, 40)] = fluxes
    return gaussian_filter(stars, 1.5) + 0.15 + 2 * (1 + (_radius(120, 140) / 20) ** 2) ** -1.2


def rings() -> np.ndarray:
    """A powder pattern: three smooth rings on a falling background."""
    radius = _radius(120, 138)
    peaks = [(40, 5, 8), (75, 2.5, 6), (105, 2, 4)]
    lines = sum(height * np.exp(-(((radius - at) / width) ** 2)) for at, width, height in peaks)
    return 1 + 6 * np.exp(-radius / 60) + lines


def _radius(row: int, column: int) -> np.ndarray:
    y, x = np.ogrid[:SIDE, :SIDE]
    return np.hypot(y - row, x - column)


def _at_means(name: str, image: np.ndarray, *means: float) -> dict[str, np.ndarray]:
    return {f"{name} {mean}": image / image.mean() * mean for mean in means}


def images() -> dict[str, np.ndarray]:
    """The nine scenes on which the estimate's constants were chosen. A number is the mean count a pixel."""
    return {
        **_at_means("camera", measure.block_reduce(data.camera(), 2, np.mean), 0.1, 1, 10, 100),
        "sky": sky(),
        **_at_means("phantom", np.pad(data.shepp_logan_phantom()[::2, ::2], 28) + 0.05, 1, 10),
        **_at_means("coins", data.coins()[:SIDE, :SIDE], 1, 10),
    }


def other_images() -> dict[str, np.ndarray]:
    cell = measure.block_reduce(data.cell()[74:586, 19:531], 2, np.mean)
    return {**_at_means("cell", cell, 3), "rings": rings()}


def series_and_cubes() -> dict[str, np.ndarray]:
    x = np.arange(4096)
    return {
        **_at_means("steps", synthetic.series().intensity, 1, 10),
        **_at_means(
            "waves and a flare", 5 + 4 * np.sin(x / 100) + 40 * np.exp(-(((x - 2000) / 6) ** 2)), 1, 10
        ),
        **_at_means("spectrum image", synthetic.cube((48, 48, 128)).intensity, 0.05, 2),
    }


def error(estimate: np.ndarray, sample: synthetic.Sample) -> float:
    """The squared error of an estimate, over that of the raw counts."""
    return float(((estimate - sample.intensity) ** 2).sum() / ((sample.counts - sample.intensity) ** 2).sum())


def by_bm3d(counts: np.ndarray) -> np.ndarray:
    """Anscombe's transform, BM3D, and the closed form of the transform's unbiased inverse."""
    from bm3d import bm3d

    stable = 2 * np.sqrt(counts + 3 / 8)
    low, span = stable.min(), np.ptp(stable)
    d = np.maximum(bm3d((stable - low) / span, 1 / span) * span + low, 1.5**0.5)
    return np.maximum(d**2 / 4 + 1.5**0.5 * (1 / (4 * d) + 5 / (8 * d**3)) - 11 / (8 * d**2) - 1 / 8, 0)


def rows(scenes: dict[str, np.ndarray], seed: int, with_bm3d: bool) -> Iterator[list[object]]:
    """Each scene's errors, with ours last and then over the one before. Their geometric means follow."""
    found = []
    for name, intensity in scenes.items():
        sample = synthetic.draw(intensity, seed)
        peers = [by_bm3d(sample.counts)] if with_bm3d else []
        estimates = [pc.parse(sample.counts).intensity(), *peers, pc.denoise(sample.counts)]
        errors = [error(estimate, sample) for estimate in estimates]
        found.append([*errors, errors[-1] / errors[-2]])
        yield [name, *found[-1]]
    yield ["geometric mean", *map(geometric_mean, zip(*found, strict=True))]


@click.command()
@click.option("--seed", default=1, show_default=True)
def main(seed: int) -> None:
    """Print each estimate's squared error, over that of the raw counts."""
    header = ["scene", "`parse`", "BM3D", "`denoise`", "over BM3D's"]
    table("Images", header, rows(images(), seed, True))
    table("Other images", header, rows(other_images(), seed, True))
    header = ["scene", "`parse`", "`denoise`", "over `parse`'s"]
    table("Series and cubes", header, rows(series_and_cubes(), seed, False))


if __name__ == "__main__":
    main()
