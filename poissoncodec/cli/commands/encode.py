"""The `encode` command."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import click

import poissoncodec as pc
from poissoncodec.cli import console, files, options
from poissoncodec.formats import kinds, series
from poissoncodec.formats.choice import Chooser
from poissoncodec.models import MODELS


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.FILE, metavar="INPUT... [OUTPUT]")
@click.option(
    "--model",
    type=click.Choice(["auto", *MODELS]),
    default="auto",
    help="tree and recursive are the paper's codes. Default: auto.",
)
@click.option("--best", is_flag=True, help="Take longer for a smaller file.")
@click.option(
    "--prior",
    type=click.Choice(["stop", "equal"]),
    default="stop",
    help="The recursive model's. equal, the paper's rule, implies that model. Default: stop.",
)
@options.select
@options.bins
@options.marks
@click.option(
    "--tile",
    type=options.Parsed("S", "1,256,256", options.integers),
    help="The tiles' shape, which decides what is quick to read alone.",
)
@click.option("--metadata", type=options.FILE, metavar="JSON", help="A file with a JSON object to keep too.")
@click.option("--no-check", is_flag=True, help="Skip decoding the output and comparing it with the input.")
@options.threads
@options.limits
@options.force
@options.quiet
def encode(
    paths: tuple[str, ...],
    best: bool,
    select: str | None,
    chooser: Chooser,
    metadata: str | None,
    no_check: bool,
    force: bool,
    **settings: Any,
) -> None:
    """Compress an array into a .pmdl file.

    INPUT is .npy, .npz, FITS, HDF5, NeXus, TIFF, CBF, MRC, Zarr, text columns, a sparse matrix (h5ad, 10x,
    Matrix Market, SciPy's .npz) or, with --bin, an event list. Several inputs become the frames of one stack.
    Without OUTPUT, a single input's suffix is changed to .pmdl.
    """
    started = time.perf_counter()
    *inputs, output = paths if len(paths) > 1 else (paths[0], files.beside(paths[0], files.SUFFIX))
    mistaken = _looks_like_an_input(output, inputs)
    files.check_output(output, [*inputs, metadata], force or mistaken)
    if mistaken:
        raise click.UsageError(f"{output} looks like an input; name the {files.SUFFIX} output last")
    own = _read_object(metadata) if metadata else {}

    with (
        files.arrays(inputs, select, chooser) as source,
        console.progress("encoding") as progress,
    ):
        files.check_unlinked(output, source)
        if taken := sorted(own.keys() & source.metadata.keys()):
            raise pc.PmdlError(f"{metadata} has the key {taken[0]!r}, which the input's own header needs")
        info = pc.save(
            sys.stdout.buffer if output == files.PIPE else Path(output),
            source.array,
            force,
            effort="best" if best else "default",
            metadata=source.metadata | own or None,
            check=not no_check,
            progress=progress,
            **settings,
        )
    if output == files.PIPE:
        sys.stdout.flush()

    console.say_reading(source)
    console.warn_left_out(source, files.name(output))
    console.say_marks(info.marks)
    if not info.is_counts:
        console.say(
            "these values are not counts, so they took a general-purpose code, with no preview or parse"
        )
    console.say(
        f"{files.name(output)}: {console.dimensions(info.shape)} {source.array.dtype.name}, "
        f"{source.file_bytes:,} bytes to {console.density(info.file_bytes, info.shape)}, "
        f"ratio {source.file_bytes / info.file_bytes:,.2f}, {console.speed(info.shape, started)}"
        + ("" if no_check else ", checked")
    )


def _looks_like_an_input(output: str, inputs: list[str]) -> bool:
    """`encode -f scan.*` must not take the last frame for the output."""
    path = Path(output)
    if output == files.PIPE or path.suffix == files.SUFFIX:
        return False
    if path.suffix and path.suffix == Path(inputs[0]).suffix:
        return True
    precious = path.is_dir() or (path.is_file() and not files.is_coded(path))
    # A wildcard can also match just two files: two frames, or one measurement in two formats.
    sibling = series.pattern(output) == series.pattern(inputs[0]) or kinds.by_suffix(path) is not None
    return precious and (len(inputs) > 1 or sibling)


def _read_object(path: str) -> dict[str, Any]:
    with files.seekable(path) as readable:
        try:
            value = json.loads(readable.read_bytes())
        except (ValueError, RecursionError) as error:
            raise pc.PmdlError(f"{files.name(path)} is not JSON: {error}") from error
    if not isinstance(value, dict):
        raise pc.PmdlError(f'{files.name(path)} must hold a JSON object, such as {{"sample": "kelp"}}')
    return value
