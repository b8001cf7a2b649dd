"""The `denoise` command: the best estimate of the intensity, as an array or a picture."""

import contextlib
import math
from pathlib import Path
from typing import Any

import click
import numpy as np

import poissoncodec as pc
from poissoncodec import formats
from poissoncodec.cli import console, files, options, scenes
from poissoncodec.cli.commands.parse import _is_coded


@click.command(short_help="Estimate the intensity behind the counts.")
@click.argument("source", type=options.FILE, metavar="INPUT")
@click.argument("output", type=options.FILE)
@click.option("--exposure", type=options.FILE, help="An array of each cell's exposure.")
@options.select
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
    select: str | None,
    axes: tuple[int, ...] | None,
    force: bool,
    **settings: Any,
) -> None:
    """Estimate the intensity behind the counts in an array or a .pmdl file. There is nothing to tune.

    OUTPUT is an array (.npy, .fits, .h5, .tif, .zarr) or a picture (.png, .pdf, .svg). A pipe gets .npy.
    """
    picture = files.suffix(output, ".npy") in files.PICTURES
    files.check_output(output, [source, exposure], force)
    files.check_suffix(output, *files.PICTURES)
    if axes and not picture:
        raise click.UsageError("--axes needs a picture as its output")

    with contextlib.ExitStack() as stack:
        if exposure:
            settings["exposure"] = np.asarray(stack.enter_context(files.arrays([exposure], None)).array)
        path = stack.enter_context(files.seekable(source))
        if _is_coded(path):
            given, counts = path, stack.enter_context(pc.open(path, limits=settings["limits"]))
            metadata = counts.metadata
        else:
            chosen = stack.enter_context(files.arrays([str(path)], select))
            console.say_source(chosen)
            given, counts, metadata = chosen.array, chosen.array, chosen.metadata
        # What cannot be written is refused before the work, which may be long.
        if picture:
            from poissoncodec.cli import pictures

            panels = scenes.choose_axes(counts.shape, axes)
            if math.prod(counts.shape) > scenes.MOST_CELLS:
                raise pc.PmdlError("the array is too large to draw beside its estimate; write an array")
        elif output != files.PIPE:
            formats.check_output(Path(output), counts.shape, np.dtype(np.float64))

        with console.progress("denoising") as progress:
            intensity = pc.denoise(given, progress=progress, **settings)
        if picture:
            pair = scenes.of_estimate(
                np.asarray(counts), intensity, bool(exposure), scenes.is_upward(metadata)
            )
            figure = pictures.parse(*pair, None, panels, [files.title(source, intensity.shape)])
            pictures.save(figure, output, force)
        else:
            files.write_array(output, intensity, force)

    if unknown := np.count_nonzero(np.isnan(intensity)):
        console.say(f"NaN at marks{' and where there is no exposure' if exposure else ''}: {unknown:,} cells")
    unit = " per unit of exposure" if exposure else ""
    console.say(f"{files.name(output)}: the intensity{unit}, {console.dimensions(intensity.shape)}")
