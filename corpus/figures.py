"""The paper's Figures 1 to 3, redone on our own phantoms and a public-domain photograph, and `denoise`.

`python -m corpus.figures FOLDER` writes the pictures and prints the photograph's errors. It needs
matplotlib and scikit-image.
"""

import io
from pathlib import Path

import click
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from PIL import Image
from skimage import data

import poissoncodec as pc
from corpus import intensities, synthetic
from corpus.bench.common import table
from corpus.intensities import error

MEANS = (1, 10, 100)
METHODS = {
    "tree": {"model": "tree"},
    'recursive, prior="equal"': {"prior": "equal"},
    'recursive, prior="stop"': {"prior": "stop"},
}
# A palette this small keeps the files small.
COLOURS = 48


def photograph(mean: float, seed: int = 0) -> synthetic.Sample:
    """Counts from scikit-image's "camera", by Lav Varshney (CC0), at `mean` counts a pixel."""
    image = data.camera().astype(float)
    return synthetic.draw(image * (mean / image.mean()), seed)


def panels(sample: synthetic.Sample, methods: list[str]) -> dict[str, np.ndarray]:
    """The intensity, the counts and each method's estimate, by title."""
    shown = {"intensity": sample.intensity, "counts: error 1": sample.counts}
    for name in methods:
        parse = pc.parse(sample.counts, **METHODS[name])
        estimate = parse.intensity()
        shown[f"{name}\n{len(parse.regions):,} regions, error {error(estimate, sample):.2g}"] = estimate
    return shown


def images(shown: dict[str, np.ndarray], columns: int, top: float, colours: str) -> Figure:
    rows = len(shown) // columns
    figure = Figure((2.9 * columns + 0.7, 3.25 * rows + 0.15), layout="constrained")
    axes = figure.subplots(rows, columns).ravel()
    for axis, (title, values) in zip(axes, shown.items(), strict=True):
        image = axis.imshow(values, colours, vmin=0, vmax=top)
        axis.set(xticks=[], yticks=[])
        axis.set_title(title, size="medium")
    figure.colorbar(image, ax=axes, label="counts a pixel", shrink=0.8, aspect=25 * rows)
    return figure


def curves(sample: synthetic.Sample) -> Figure:
    shown = panels(sample, list(METHODS))
    del shown["intensity"]
    figure = Figure((9.4, 5), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, sharey=True)
    for axis, (title, values) in zip(axes.ravel(), shown.items(), strict=True):
        axis.stairs(values, baseline=None, color="tab:blue", label="counts or estimate")
        axis.stairs(sample.intensity, baseline=None, color="black", linestyle="--", label="intensity")
        axis.set_title(title.replace("\n", ": "), size="medium")
    figure.supxlabel("bin", size="medium")
    figure.supylabel("counts a bin", size="medium")
    axes[1, 1].legend(loc="upper right", frameon=False)
    return figure


def estimates() -> Figure:
    """One parse beside the average of all, on a sky and on a photograph."""
    figure, scenes = Figure((10.4, 5.5), layout="constrained"), intensities.images()
    for row, name in zip(figure.subplots(2, 4), ["sky", "camera 10"], strict=True):
        sample = synthetic.draw(scenes[name], seed=1)
        shown = {"counts": sample.counts, "parse": pc.parse(sample.counts).intensity()}
        shown["denoise"] = pc.denoise(sample.counts)
        titled = {f"{title}: error {error(values, sample):.2g}": values for title, values in shown.items()}
        norm = PowerNorm(0.5, 0, 5) if name == "sky" else PowerNorm(1, 0, sample.intensity.max())
        for axis, (title, values) in zip(row, {"intensity": sample.intensity, **titled}.items(), strict=True):
            axis.imshow(values, "gray", norm)
            axis.set(xticks=[], yticks=[])
            axis.set_title(title, size="medium")
    return figure


def save(figure: Figure, path: Path) -> None:
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=100)
    picture = (
        Image.open(drawn)
        .convert("RGB")
        .quantize(COLOURS, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    )
    picture.save(path, optimize=True)


def photograph_errors(mean: float) -> list[float]:
    sample = photograph(mean)
    return [error(pc.parse(sample.counts, **options).intensity(), sample) for options in METHODS.values()]


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Write the four figures into FOLDER."""
    folder.mkdir(parents=True, exist_ok=True)
    tree, equal, stop = METHODS
    save(images(panels(synthetic.phantom(), [stop]), 3, 0.5, "gray_r"), folder / "phantom.png")
    save(curves(synthetic.series(512, 7, 12.0, seed=1)), folder / "series.png")
    photo = photograph(10)
    save(images(panels(photo, [tree, equal]), 2, photo.intensity.max(), "gray"), folder / "photograph.png")
    save(estimates(), folder / "denoise.png")
    rows = ([mean, *photograph_errors(mean)] for mean in MEANS)
    table("Squared error over that of the raw counts", ["counts a pixel", *METHODS], rows)


if __name__ == "__main__":
    main()
