"""The `repack` command."""

from pathlib import Path
from typing import Any

import click

from poissoncodec.cli import console, files, options, packs
from poissoncodec.errors import PmdlError
from poissoncodec.formats.choice import LISTED
from poissoncodec.formats.kinds import KINDS


@click.command()
@click.argument("source", type=click.Path(readable=False, path_type=Path), metavar="INPUT")
@click.argument("output", type=click.Path(readable=False, path_type=Path))
@click.option(
    "--to",
    type=click.Choice(["poissoncodec", "bitshuffle", "gzip", "none"]),
    default="poissoncodec",
    help="The filter for the counts. Default: poissoncodec.",
)
@click.option("--best", is_flag=True, help="Take longer for a smaller file.")
@options.threads
@options.force
@options.quiet
def repack(source: Path, output: Path, to: str, best: bool, threads: int | None, force: bool) -> int:
    """Copy an HDF5 file, or a folder of them, with the counts under another filter.

    Everything else in the file is kept, and the copy is compared with it. Python reads the poissoncodec
    filter after `import poissoncodec.hdf5`. Other programs need `repack --to bitshuffle` first.
    """
    if files.PIPE in (str(source), str(output)):
        raise click.UsageError("HDF5 cannot be repacked through a pipe; name a file")
    if best and to != "poissoncodec":
        raise click.UsageError(f"--best has no effect with --to {to}")
    next(kind for kind in KINDS if kind.title == "HDF5").load()  # This says what to install.
    from poissoncodec.packs import repack as repacking

    is_folder, reports, refused = source.is_dir(), {}, False
    files.check_output(str(output), [str(source)], force or is_folder)
    with console.progress("repacking") as progress:
        settings = repacking.Settings(to, best, threads, progress)
        if is_folder:
            results: Any = repacking.repack_folder(source, output, settings, force)
        else:
            results = [(Path(), repacking.repack_file(source, output, settings, force))]
        for name, result in results:
            if isinstance(result, PmdlError):
                console.complain(f"{result}; the file is copied as it is")
                refused = True
            else:
                reports[output / name] = result
                _say(output / name, result, to)

    for path, report in reports.items():
        if needed := repacking.elsewhere(report, path, output if is_folder else output.parent):
            more = f" and {len(needed) - LISTED:,} more" if len(needed) > LISTED else ""
            console.complain(f"{path} needs files that are not beside it: {', '.join(needed[:LISTED])}{more}")
    if is_folder:
        if loose := repacking.loose_links(source, output):
            console.complain(f"links whose targets are not in {output}: {packs.named(list(map(str, loose)))}")
        before, after = (sum(getattr(r, size) for r in reports.values()) for size in ("before", "after"))
        console.say(f"{output}: {packs.counted(len(reports), 'HDF5 file')}, {_sizes(before, after)}")
    return console.FAILED if refused else 0


def _say(path: Path, report: Any, to: str) -> None:
    for note in report.notes:
        console.say(f"{path}: {note}")
    for loss in report.losses:
        console.complain(f"{path}: {loss}")
    now = "uncompressed" if to == "none" else f"under {to}"
    done = f"{packs.counted(report.recoded, 'dataset')} now {now}"
    console.say(f"{path}: {done}, {_sizes(report.before, report.after)}, checked")


def _sizes(before: int, after: int) -> str:
    return f"{before:,} to {after:,} bytes" + (f" ({after / before:.1%})" if before else "")
