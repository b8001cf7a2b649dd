"""Seeded Poisson fields whose true intensity is known.

`python -m corpus.synthetic FOLDER` writes the small samples.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from numpy.typing import DTypeLike

# The marks that Pilatus detectors write.
GAP, BAD_PIXEL = -1, -2


class Sample(NamedTuple):
    """Counts, and the intensity that they were drawn from. The intensity is NaN at marks."""

    counts: np.ndarray
    intensity: np.ndarray


def draw(intensity: np.ndarray, seed: int | np.random.Generator = 0, dtype: DTypeLike = np.int32) -> Sample:
    """One Poisson count for each cell of `intensity`."""
    return Sample(np.random.default_rng(seed).poisson(intensity).astype(dtype), intensity)


def flat(shape: tuple[int, ...] = (1000, 1000), mean: float = 1.0, seed: int = 0) -> Sample:
    """The same intensity in every cell."""
    return draw(np.broadcast_to(float(mean), shape), seed)


def series(length: int = 4096, segments: int = 12, mean: float = 10.0, seed: int = 0) -> Sample:
    """A piecewise-constant series. Its true edges are where `np.diff(intensity)` is not zero."""
    rng = np.random.default_rng(seed)
    lengths = 1 + rng.multinomial(length - segments, rng.dirichlet(np.full(segments, 2.0)))
    # Segments lie above and below the mean in turn, so that every edge is a real step.
    rates = rng.uniform(1.15, 2.0, segments) ** ((-1.0) ** np.arange(segments))
    intensity = np.repeat(rates, lengths)
    return draw(intensity * (mean / intensity.mean()), rng)


def phantom(size: int = 256, levels: tuple[float, float, float] = (0.05, 0.2, 0.4), seed: int = 0) -> Sample:
    """Rectangles of two intensities on a background of a third."""
    intensity = np.full((size, size), float(levels[0]))
    boxes = [(1, 0.12, 0.58, 0.10, 0.66), (2, 0.27, 0.45, 0.23, 0.47), (2, 0.69, 0.90, 0.41, 0.87)]
    for level, *edges in boxes:
        top, bottom, left, right = (round(edge * size) for edge in edges)
        intensity[top:bottom, left:right] = levels[level]
    return draw(intensity, seed)


def detector(shape: tuple[int, int] = (619, 487), background: float = 3.0, seed: int = 0) -> Sample:
    """A diffraction frame: rings, spots and a beam stop, with gaps between modules and bad pixels."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[: shape[0], : shape[1]]
    dy, dx = (y - 0.47 * shape[0]) / max(shape), (x - 0.54 * shape[1]) / max(shape)
    radius = np.hypot(dy, dx)
    rings = sum(
        height * np.exp(-(((radius - at) / width) ** 2))
        for at, width, height in [(0.0, 0.1, 9.0), (0.21, 0.035, 2.5), (0.33, 0.008, 1.5), (0.41, 0.006, 1.0)]
    )
    intensity = background * (np.exp(-2 * radius) + rings)
    for top, left in rng.integers(0, shape, (intensity.size // 1500, 2)):
        rows, columns = slice(max(top - 4, 0), top + 5), slice(max(left - 4, 0), left + 5)
        distance2 = (y[rows] - top) ** 2 + (x[:, columns] - left) ** 2
        intensity[rows, columns] += background * rng.lognormal(3.0, 1.2) * np.exp(-distance2 / 2.5)
    intensity[(radius < 0.03) | ((abs(dy) < 0.008) & (dx > 0))] *= 0.02

    counts = draw(intensity, rng).counts
    counts.flat[rng.integers(0, counts.size, counts.size // 10_000 + 1)] = BAD_PIXEL
    for third in (1, 2):
        middle, half = shape[0] * third // 3, shape[0] // 100 + 1
        counts[middle - half : middle + half] = GAP
    intensity[counts < 0] = np.nan
    return Sample(counts, intensity)


def cube(shape: tuple[int, int, int] = (64, 64, 256), mean: float = 0.05, seed: int = 0) -> Sample:
    """A sparse spectrum image (row, column, channel): grains of three phases, each with its own lines."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[: shape[0], : shape[1]]
    grains = rng.random((12, 2)) * shape[:2]
    phase = np.argmin([np.hypot(y - row, x - column) for row, column in grains], axis=0) % 3
    energy = (np.arange(shape[2]) + 0.5) / shape[2]
    centres, heights = rng.uniform(0.05, 0.8, (3, 3, 1)), rng.uniform(1.0, 12.0, (3, 3, 1))
    lines = (heights * np.exp(-(((energy - centres) / 0.012) ** 2))).sum(axis=1)
    intensity = (lines + 8 * energy * np.exp(-6 * energy))[phase]
    return draw(intensity * (mean / intensity.mean()), rng, np.uint16)


SAMPLES: dict[str, Callable[[], Sample]] = {
    "series": series,
    "phantom": lambda: phantom(128, (0.5, 2.0, 4.0)),
    "detector": lambda: detector((195, 160)),
    "cube": lambda: cube((24, 24, 96)),
    "flat": lambda: flat((64, 64)),
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Write the small samples into FOLDER."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in SAMPLES.items():
        np.save(folder / f"{name}.npy", make().counts)


if __name__ == "__main__":
    main()
