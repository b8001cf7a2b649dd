"""The `parse` command: the regions of constant intensity, as a table, an array or a picture."""

import codecs
import csv
from typing import Any

import click

import poissoncodec as pc
from poissoncodec.cli import console, files, observed, options, outputs
from poissoncodec.display import scenes
from poissoncodec.formats import events
from poissoncodec.formats.choice import Chooser
from poissoncodec.models import MODELS, PRIORS

# Rows of CSV are formatted this many at a time, so that millions of regions need little memory.
ROWS = 1 << 16


@click.command(short_help="Find the regions of constant intensity.")
@click.argument("source", type=options.FILE, metavar="INPUT")
@click.argument("output", type=options.FILE, default=files.PIPE)
@click.option(
    "--model",
    type=click.Choice(MODELS),
    help="Default: the parse that a .pmdl file holds, or recursive for an array.",
)
@click.option(
    "--prior",
    type=click.Choice(PRIORS),
    default=PRIORS[0],
    help="stop (the default) gives half the prior to 'no cut'; equal is the paper's rule.",
)
@options.exposure
@options.exposure_select
@click.option("--labels", is_flag=True, help="Write each cell's region number, in place of the intensity.")
@options.select
@options.bins
@options.marks
@options.axes
@options.threads
@options.limits
@options.force
@options.quiet
def parse(
    source: str,
    output: str,
    exposure: str | None,
    exposure_select: str | None,
    labels: bool,
    select: str | None,
    chooser: Chooser,
    axes: tuple[int, ...] | None,
    force: bool,
    **settings: Any,
) -> None:
    """Find the regions of constant intensity in an array, a .pmdl file or a .pmdz pack.

    OUTPUT is a table of regions (.csv), a picture (.png, .pdf, .svg) or the intensity (.npy, .fits, .h5,
    .tif, .zarr). Without OUTPUT, the table is printed.
    """
    suffix = files.suffix(output, ".npy" if labels else ".csv")
    picture, table = suffix in files.PICTURES, suffix == ".csv"
    files.check_output(output, [source, exposure], force, binary=not table)
    if (labels and (picture or table)) or (axes and not picture):
        raise click.UsageError("--labels needs an array as its output, and --axes needs a picture")
    files.check_suffix(output, ".csv", *files.PICTURES)

    with observed.read(source, select, chooser, exposure, exposure_select, settings["limits"]) as data:
        if picture:
            from poissoncodec.display import pictures

            panels = data.panels(axes)

        result = pc.parse(data.given, exposure=data.exposure, **settings)
        summary = f"{console.regions(len(result.regions))}, by the {result.model} model"
        if picture:
            boxes = scenes.boxes_of(result.regions)
            title = [outputs.title(source, result.shape), summary]
            figure = pictures.parse(*data.beside(result.intensity()), boxes, panels, title)
            outputs.picture(figure, output, force)
        elif table:
            _write_table(result, data.metadata or {}, output, force)
        elif labels:
            data.write(output, result.labels(), "the parse's region numbers", False, force)
        else:
            data.write(output, result.intensity(), "the parse's intensity", not exposure, force)

    console.say_marks(result.marks)
    if result.tiled:
        console.say(
            "the edges of the file's tiles are region edges too; --model recursive parses without them"
        )
    console.say(f"{files.name(output)}: {summary}")


def _write_table(result: "pc.Parse", metadata: dict[str, Any], output: str, force: bool) -> None:
    regions, axes = result.regions, range(len(result.shape))
    columns = {f"{end}_{axis}": regions[end][:, axis] for axis in axes for end in ("start", "stop")}
    columns |= {"count": regions["count"], "rate": regions["rate"]}
    columns |= events.edge_columns(metadata, result.shape, regions)
    with files.writing(output, force) as file:
        rows = csv.writer(codecs.getwriter("ascii")(file), lineterminator="\n")
        rows.writerow(columns)
        for first in range(0, len(regions), ROWS):
            rows.writerows(zip(*(c[first : first + ROWS].tolist() for c in columns.values()), strict=True))
