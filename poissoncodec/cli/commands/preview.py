"""The `preview` command: what the first bytes of a file show."""

import contextlib

import click
import numpy as np

import poissoncodec as pc
from poissoncodec.api.read import reachable_metadata
from poissoncodec.cli import console, files, options, outputs, packs
from poissoncodec.container.source import Origin
from poissoncodec.display import scenes, words
from poissoncodec.formats import grids

SHEET_STAGES = 6
# A contact sheet's last prefix is about this many times its first, at most. Less shows next to nothing.
SHEET_GROWTH = 1000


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
@options.select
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
    select: str | None,
    axes: tuple[int, ...] | None,
    limits: pc.Limits,
    force: bool,
) -> None:
    """Show the whole field from the start of a .pmdl file, which may be cut anywhere.

    OUTPUT is a picture (.png, .pdf, .svg) or an array (.npy, .fits, .h5, .tif, .zarr). A pipe gets .png, or
    .npy with --sums. INPUT may be a .pmdz pack, with --select if it has several arrays.
    """
    files.check_output(output, [source], force)
    files.check_suffix(output, *files.PICTURES)
    picture = files.suffix(output, ".npy" if sums else ".png") in files.PICTURES
    if sums if picture else sheet or axes:
        raise click.UsageError("--sums needs an array as its output; --sheet and --axes need a picture")

    with files.reachable(source, max_bytes) as given, packs.coded(given, select, limits) as path:
        view = pc.preview(path, level=level, max_bytes=max_bytes, limits=limits)
        if picture:
            from poissoncodec.display import pictures

            panels, title = scenes.choose_axes(view.shape, axes), [outputs.title(source, view.shape)]
            upward = scenes.is_upward(reachable_metadata(path, limits) or {})
            if sheet:
                stages = {
                    words.stage(stage, "\n"): scenes.of_preview(stage, upward)
                    for stage in _stages(path, view, limits)
                }
                figure = pictures.sheet(stages, panels[0], title)
            else:
                figure = pictures.field(scenes.of_preview(view, upward), panels, [*title, words.stage(view)])
            outputs.picture(figure, output, force)
        else:
            values, made = (_sums(view), "block sums") if sums else (view.intensity(), "intensity")
            what = f"the {made} of a preview at level {view.level}"
            change = (
                grids.binned(view.shape, view.block or (), what) if sums else grids.in_place(view.shape, what)
            )
            # A .npy holds no header, so the far end of the file is not fetched for one.
            metadata = {} if files.suffix(output, ".npy") == ".npy" else reachable_metadata(path, limits)
            outputs.array(output, values, force, metadata, change)
            packs.say_headerless(given, output)
    console.say_marks(view.marks)
    console.say(f"{files.name(output)}: {console.dimensions(view.shape)} from {words.stage(view)}")


def _sums(view: pc.Preview) -> np.ndarray:
    if view.sums is None:
        raise pc.PmdlError("a file of the recursive model has regions and no block sums; `parse` lists them")
    return view.sums


def _stages(path: Origin, last: pc.Preview, limits: pc.Limits) -> list[pc.Preview]:
    """Previews from ever longer prefixes, up to `last`."""
    found, size = {last.level: last}, last.bytes_used
    with contextlib.suppress(pc.TruncatedError):
        while size > last.bytes_used / SHEET_GROWTH:
            stage = pc.preview(path, level=last.level, max_bytes=size * 2 // 3, limits=limits)
            if not stage.level:
                break
            found.setdefault(stage.level, stage)
            size = stage.bytes_used
    stages = [found[level] for level in sorted(found)]
    while len(stages) > SHEET_STAGES:  # Drop the stage whose neighbours are nearest to each other in size.
        sizes = np.array([stage.bytes_used for stage in stages])
        del stages[1 + (sizes[2:] / sizes[:-2]).argmin()]
    return stages
