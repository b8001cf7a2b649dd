"""The paper's models: against Bayesian Blocks, on their worst inputs, and against JPEG XL."""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import click
import numpy as np

import poissoncodec as pc
from corpus import synthetic
from corpus.bench.common import FOLDER, arrays, crop_option, require_same, table, timed
from corpus.bench.peers import PEERS, unsigned

PAPER_MODELS = ("tree", "recursive")


def score(found: np.ndarray, true: np.ndarray, within: int) -> tuple[int, int, int]:
    """(matched, found, true) edges. Both are sorted, and each edge is matched at most once."""
    matched = i = j = 0
    while i < len(found) and j < len(true):
        gap = found[i] - true[j]
        matched += abs(gap) <= within
        i, j = i + (gap <= within), j + (gap >= -within)
    return int(matched), len(found), len(true)


def our_edges(counts: np.ndarray) -> np.ndarray:
    return pc.parse(counts, threads=1).regions["start"][1:, 0]


def astropy_edges(counts: np.ndarray) -> np.ndarray:
    """Bins are given by their middles, so edges come back as whole numbers."""
    from astropy.stats import bayesian_blocks

    with np.errstate(divide="ignore", invalid="ignore"):
        edges = bayesian_blocks(np.arange(len(counts)) + 0.5, counts, fitness="events")
    return np.rint(edges[1:-1]).astype(np.int64)


@click.command()
@click.option("--bins", default=40_000)
@click.option("--segments", default=20)
@click.option("--mean", default=20.0, help="Counts a bin.")
@click.option("--seeds", default=3)
@click.option("--within", default=10, help="How many bins a found edge may be from a true one.")
def edges(bins: int, segments: int, mean: float, seeds: int, within: int) -> None:
    """Parse piecewise-constant series, beside astropy's bayesian_blocks."""
    samples = [synthetic.series(bins, segments, mean, seed) for seed in range(seeds)]
    rows: list[list[object]] = []
    for name, find in (("astropy bayesian_blocks", astropy_edges), ("pc.parse", our_edges)):
        find(samples[0].counts[:100])  # Imports and compilation are not timed.
        seconds, scores = 0.0, np.zeros(3, int)
        for counts, intensity in samples:
            took, found = timed(find, counts)
            seconds += took / seeds
            scores += score(found, np.flatnonzero(np.diff(intensity)) + 1, within)
        matched, found_edges, true_edges = scores.tolist()
        if not rows:
            theirs = seconds
        rows.append(
            [name, seconds * 1e3, theirs / seconds, matched / max(found_edges, 1), matched / true_edges]
        )
    title = f"{seeds} series of {bins:,} bins in {segments} segments; an edge counts within {within} bins"
    table(title, ["method", "ms a series", "speed", "precision", "recall"], rows)


def hard_inputs(cells: int) -> dict[str, np.ndarray]:
    """Flat noise first. No input has a common factor, which would be divided out."""
    rng, place = np.random.default_rng(0), np.arange(cells)
    side = round(cells**0.5)
    return {
        "flat noise": rng.poisson(50, cells),
        "comb of 1 and 100": 1 + place % 2 * 99,
        "comb of Poisson(1) and Poisson(100)": rng.poisson(1 + place % 2 * 99),
        "comb of 1 and 1,000,000": 1 + place % 2 * 999_999,
        "chessboard of 1 and 100": 1 + np.indices((side, side)).sum(axis=0) % 2 * 99,
        "a spike every 1,000 cells": rng.poisson(1 + (place % 1000 == 500) * 99),
        "ramp": place,
        "Poisson ramp to 1,000": rng.poisson(place * (1000 / cells)),
    }


@click.command()
@click.option("--cells", default=1_000_000)
def combs(cells: int) -> None:
    """Time the recursive search on combs and ramps, against flat noise."""

    def rows() -> Iterator[list[object]]:
        flat = None
        for name, counts in hard_inputs(cells).items():
            parsing, parse = timed(pc.parse, counts, threads=1)
            encoding, data = timed(pc.encode, counts, "recursive", threads=1)
            require_same(counts, pc.decode(data))
            flat = flat or (parsing, encoding)
            yield [
                name,
                len(parse.regions),
                parsing * 1e3,
                parsing / flat[0],
                encoding * 1e3,
                encoding / flat[1],
            ]

    pc.encode(np.arange(100), "recursive")
    table(f"{cells:,} cells", ["input", "regions", "parse, ms", "x flat", "encode, ms", "x flat"], rows())


@click.command()
@click.argument("folder", type=FOLDER)
@crop_option
def paper(folder: Path, cells: int | None) -> None:
    """Encode the 2-D arrays of FOLDER with the paper's models, beside JPEG XL at effort 7."""
    found: dict[str, list[tuple[float, float]]] = {model: [] for model in PAPER_MODELS}
    for _, counts in arrays(folder, cells):
        if counts.squeeze().ndim != 2:
            continue
        theirs, parts = timed(PEERS["JPEG XL 7"].encode, unsigned(counts))
        for model in PAPER_MODELS:
            require_same(counts, pc.decode(pc.encode(counts, model)))
            ours, data = timed(pc.encode, counts, model, threads=1)
            found[model].append((theirs / ours, len(data) / sum(map(len, parts))))

    def row(model: str) -> list[object]:
        speeds, sizes = zip(*found[model], strict=True)
        return [model, len(sizes), geometric_mean(speeds), min(speeds), geometric_mean(sizes), max(sizes)]

    header = ["model", "arrays", "speed", "worst", "size", "worst"]
    table("Encoding on one thread, over JPEG XL 7 (geometric means)", header, map(row, PAPER_MODELS))
