"""What the first bytes of a file show, and how soon."""

import io
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import poissoncodec as pc
from corpus import synthetic
from corpus.bench import common
from corpus.bench.peers import IMAGE_MAX

SHARES = (0.005, 0.02, 0.1, 0.3)


@click.command()
@click.argument("folder", type=common.FOLDER)
@common.crop_option
@click.option("--over", default=50_000, help="Leave out files of at most this many bytes.")
def previews(folder: Path, cells: int | None, over: int) -> None:
    """Blocks in the first 2% of each file, and the time to get their sums on one thread."""

    def rows() -> Iterator[tuple[str, int, int, float]]:
        for name, counts in common.arrays(folder, cells):
            data = pc.encode(counts)
            if len(data) > over:
                pc.decode(data), _sums(data[: len(data) // 50])  # Loads the kernels.
                decode, _ = common.timed(pc.decode, data, threads=1)
                preview, sums = common.timed(_sums, data[: len(data) // 50])
                yield name, counts.size, sums.size, preview / decode

    def summary(title: str, group: list[tuple[str, int, int, float]]) -> list[object]:
        names, _, blocks, shares = zip(*group, strict=True)
        fewest, slowest = f"{min(blocks):,} ({names[np.argmin(blocks)]})", f"{max(shares):.1%}"
        return [title, len(group), fewest, round(np.median(blocks)), f"{np.median(shares):.1%}", slowest]

    found = list(rows())
    groups = {
        "under a million": [row for row in found if row[1] < 10**6],
        "a million or more": [row for row in found if row[1] >= 10**6],
    }
    header = ["cells", "arrays", "fewest blocks", "median blocks", "median time / decode", "longest"]
    common.table("The first 2% of the file", header, (summary(*item) for item in groups.items() if item[1]))


def _sums(prefix: bytes) -> np.ndarray:
    try:
        return pc.preview(prefix).sums
    except pc.TruncatedError:
        return np.empty(0)


@click.command()
@click.argument("folder", type=common.FOLDER, required=False)
@click.option("--cells", default=2**21, help="Crop each image to at most this many cells.")
def progressive(folder: Path | None, cells: int) -> None:
    """Preview error against bytes beside JPEG 2000, on synthetic images and the 16-bit ones of FOLDER."""
    side = min(round(cells**0.5), 1024)
    images = {
        "phantom (against its intensity)": synthetic.phantom(side, (0.5, 2.0, 4.0)),
        "detector (against its intensity)": synthetic.detector((side, side)),
    }
    for name, counts in common.arrays(folder, cells) if folder else ():
        if counts.ndim == 2 and min(counts.shape) >= 64 and counts.max() < IMAGE_MAX:
            images[name] = synthetic.Sample(counts, np.where(counts < 0, np.nan, counts))
    header = ["image", "our bytes", "JPEG 2000 bytes", *(f"{share:.1%}" for share in SHARES)]
    rows = (_errors(name, *sample) for name, sample in images.items())
    common.table("Root mean square error at shares of our file: ours / JPEG 2000", header, rows)
    click.echo(
        "\nErrors are against the counts unless stated, without marks. JPEG 2000 (OpenJPEG, the reversible "
        "wavelet) is encoded afresh for each budget of bytes, which favours it over one progressive file. "
        "A dash means that the budget is too small for that codec."
    )


def _errors(name: str, counts: np.ndarray, truth: np.ndarray) -> list[object]:
    data, live = pc.encode(counts), np.isfinite(truth)
    image = counts.clip(min=0).astype(np.uint8 if counts.max() < 256 else np.uint16)

    def error(estimate: np.ndarray) -> str:
        return f"{np.sqrt(np.mean((estimate[live] - truth[live]) ** 2)):.3g}"

    def cell(budget: int) -> str:
        size, theirs = _jpeg2000(image, budget)
        ours = error(pc.preview(data[:budget]).intensity()) if _sums(data[:budget]).size else "-"
        # OpenJPEG's rate control may overshoot a little.
        return f"{ours} / {error(theirs) if size <= 1.05 * budget else '-'}"

    budgets = [max(round(share * len(data)), 1) for share in SHARES]
    return [name, len(data), _jpeg2000(image, None)[0], *map(cell, budgets)]


def _jpeg2000(image: np.ndarray, budget: int | None) -> tuple[int, np.ndarray]:
    """The size of a bare codestream of about `budget` bytes (or a lossless one), and what it decodes to."""
    from PIL import Image

    stream = io.BytesIO()
    layers = [image.nbytes / budget] if budget else None
    Image.fromarray(image).save(stream, "JPEG2000", no_jp2=True, quality_layers=layers)
    return len(stream.getvalue()), np.asarray(Image.open(stream))
