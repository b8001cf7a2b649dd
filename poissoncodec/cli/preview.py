"""The `preview` command: what the first bytes of a file show."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import poissoncodec as pc
from poissoncodec.cli import console, files, options, scenes

# A contact sheet's prefixes grow evenly in ratio. Shorter ones than these bounds allow show next to nothing.
SHEET_STAGES, SHEET_LEAST_BYTES, SHEET_GROWTH = 6, 200, 1000


@click.command(short_help="Show the whole field from the start of a file.")
@click.argument("source", type=options.FILE, metavar="INPUT")
@click.argument("output", type=options.FILE)
@click.option(
    "--bytes",
    "max_bytes",
    type=options.Parsed("N", "4096 or 8k", options.size),
    help="Use at most the first N bytes.",
)
@click.option(
    "--level", type=click.IntRange(0), metavar="K", help="Stop at level K. `info` lists the levels."
)
@click.option(
    "--sheet", is_flag=True, help="Draw a contact sheet of the file sharpening as its bytes arrive."
)
@click.option(
    "--sums", is_flag=True, help="Write the exact block sums, in place of the full-shape intensity."
)
@options.axes
@options.limits
@options.force
@options.quiet
def preview(
    source: str,
    output: str,
    max_bytes: int | None,
    level: int | None,
    sheet: bool,
    sums: bool,
    axes: tuple[int, ...] | None,
    limits: pc.Limits,
    force: bool,
) -> None:
    """Show the whole field from the start of a .pmdl file, which may be cut anywhere.

    OUTPUT is a picture (.png, .pdf, .svg) or an array (.npy, .fits, .h5, .tif, .zarr). A pipe gets .png, or
    .npy with --sums.
    """
    files.check_output(output, [source], force)
    files.check_suffix(output, *files.PICTURES)
    picture = files.suffix(output, ".npy" if sums else ".png") in files.PICTURES
    if sums if picture else sheet or axes:
        raise click.UsageError("--sums needs an array as its output; --sheet and --axes need a picture")

    with files.seekable(source, max_bytes) as path:
        view = pc.preview(path, level=level, max_bytes=max_bytes, limits=limits)
        if picture:
            from poissoncodec.cli import pictures

            panels, title = scenes.choose_axes(view.shape, axes), [files.title(source, view.shape)]
            if sheet:
                finest = {stage.level: stage for stage in _stages(path, view, limits)}
                stages = {_caption(stage, "\n"): _scene(stage) for stage in finest.values()}
                figure = pictures.sheet(stages, panels[0], title)
            else:
                figure = pictures.preview(_scene(view), panels, [*title, _caption(view)])
            pictures.save(figure, output, force)
        else:
            files.write_array(output, _sums(view) if sums else view.intensity(), force)
    console.say_marks(view.marks)
    console.say(f"{files.name(output)}: {console.dimensions(view.shape)} from {_caption(view)}")


def _caption(view: pc.Preview, between: str = ": ") -> str:
    used = f"{view.bytes_used:,} bytes{between}"
    if view.regions is not None:
        return used + console.regions(len(view.regions))
    return f"{used}level {view.level}, blocks of {console.dimensions(view.block or ())}"


def _sums(view: pc.Preview) -> np.ndarray:
    if view.sums is None:
        raise pc.PmdlError("a file of the recursive model has regions and no block sums; `parse` lists them")
    return view.sums


def _scene(view: pc.Preview) -> scenes.Scene:
    fits = math.prod(view.shape) <= scenes.MOST_CELLS
    if view.regions is not None and not fits:
        return scenes.of_regions(view.regions, view.shape)
    scene = scenes.Scene(view.rates(), view.block or (1,) * len(view.shape), view.shape)
    codes = view.mark_codes() if view.marks and fits else None
    if codes is None:
        return scene
    saturated = np.append(False, scenes.is_saturated(view.mark_values))[codes]
    return scene._replace(marked=codes > 0, saturated=saturated)


def _stages(path: Path, last: pc.Preview, limits: pc.Limits) -> Iterator[pc.Preview]:
    """Previews from ever longer prefixes, up to `last`."""
    least = max(SHEET_LEAST_BYTES, last.bytes_used / SHEET_GROWTH)
    for size in np.geomspace(least, last.bytes_used, SHEET_STAGES)[:-1]:
        with contextlib.suppress(pc.TruncatedError):
            stage = pc.preview(path, level=last.level, max_bytes=int(size), limits=limits)
            if 0 < stage.level < last.level:
                yield stage
    yield last
