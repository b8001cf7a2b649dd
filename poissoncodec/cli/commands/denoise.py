"""The `denoise` command: the best estimate of the intensity, as an array or a picture."""

from pathlib import Path
from typing import Any

import click
import numpy as np

import poissoncodec as pc
from poissoncodec import formats
from poissoncodec.cli import console, files, observed, options, outputs
from poissoncodec.formats.choice import Chooser


@click.command(short_help="Estimate the intensity behind the counts.")
@click.argument("source", type=options.FILE, metavar="INPUT")
@click.argument("output", type=options.FILE)
@options.exposure
@options.exposure_select
@options.select
@options.bins
@options.marks
@options.axes
@options.threads
@options.limits
@options.force
@options.quiet
def denoise(
    source: str,
    output: str,
    exposure: str | None,
    exposure_select: str | None,
    select: str | None,
    chooser: Chooser,
    axes: tuple[int, ...] | None,
    force: bool,
    **settings: Any,
) -> None:
    """Estimate the intensity behind the counts in an array, a .pmdl file or a pack. There is nothing to tune.

    OUTPUT is an array (.npy, .fits, .h5, .tif, .zarr) or a picture (.png, .pdf, .svg). A pipe gets .npy.
    """
    picture = files.suffix(output, ".npy") in files.PICTURES
    files.check_output(output, [source, exposure], force)
    files.check_suffix(output, *files.PICTURES)
    if axes and not picture:
        raise click.UsageError("--axes needs a picture as its output")

    with observed.read(source, select, chooser, exposure, exposure_select, settings["limits"]) as data:
        # What cannot be written is refused before the work, which may be long.
        if picture:
            from poissoncodec.display import pictures

            panels = data.panels(axes)
        elif output != files.PIPE:
            formats.check_output(Path(output), data.counts.shape, np.dtype(np.float64))

        with console.progress("denoising") as progress:
            intensity = pc.denoise(data.given, data.exposure, progress=progress, **settings)
        if picture:
            title = [outputs.title(source, intensity.shape)]
            outputs.picture(pictures.parse(*data.beside(intensity), None, panels, title), output, force)
        else:
            data.write(output, intensity, "the denoised intensity", not exposure, force)

    if unknown := np.count_nonzero(np.isnan(intensity)):
        console.say(f"NaN at marks{' and where there is no exposure' if exposure else ''}: {unknown:,} cells")
    unit = " per unit of exposure" if exposure else ""
    console.say(f"{files.name(output)}: the intensity{unit}, {console.dimensions(intensity.shape)}")
