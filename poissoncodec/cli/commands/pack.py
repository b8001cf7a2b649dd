"""The `pack` command: whole files and folders into one .pmdz."""

import contextlib
import os
import shutil
import sys
import tempfile
import time

import click

import poissoncodec as pc
from poissoncodec.cli import console, files, options, packs
from poissoncodec.packs.container import SUFFIX
from poissoncodec.packs.pack import Packed


@click.command(short_help="Store whole files and folders, byte for byte.")
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False), metavar="PATH...")
@click.option("-o", "--output", type=options.FILE, help=f"The pack. Default: a single PATH, plus {SUFFIX}.")
@click.option("--best", is_flag=True, help="Take longer for a smaller pack.")
@click.option("--unwrap", is_flag=True, help="Store what is inside .gz, .bz2 and .xz files, in their place.")
@options.threads
@options.limits
@options.force
@options.quiet
def pack(
    paths: tuple[str, ...],
    output: str | None,
    best: bool,
    unwrap: bool,
    threads: int | None,
    limits: pc.Limits,
    force: bool,
) -> None:
    """Store files and folders in one .pmdz pack, from which `unpack` gives every byte back.

    Counts in FITS, CBF, TIFF, MRC, .npy and uncompressed HDF5 are coded, and all else goes through
    Zstandard. Every file is rebuilt and compared before the pack gets its name.
    """
    started = time.perf_counter()
    if output is None:
        if len(paths) > 1 or os.path.basename(os.path.normpath(paths[0])) in ("", ".", ".."):
            raise click.UsageError(f"name the pack with -o, as in -o run{SUFFIX}")
        output = os.path.normpath(paths[0]) + SUFFIX
    files.check_output(output, [], force)
    piped = output == files.PIPE
    with tempfile.TemporaryDirectory() if piped else contextlib.nullcontext("") as folder:
        target = os.path.join(folder, "pipe") if piped else output
        with console.progress("packing", "B") as progress:
            effort = "best" if best else "default"
            done = pc.pack(
                paths,
                target,
                force,
                effort=effort,
                unwrap=unwrap,
                threads=threads,
                progress=progress,
                limits=limits,
            )
        if piped:
            with open(target, "rb") as whole:
                shutil.copyfileobj(whole, sys.stdout.buffer)
            sys.stdout.buffer.flush()
    _report(done)
    seconds = time.perf_counter() - started
    console.say(
        f"{files.name(output)}: {packs.counted(done.files, 'file')}, "
        f"{packs.shrinkage(done.bytes_before, done.bytes_after)}, {seconds:.2f} s, checked"
    )


def _report(done: Packed) -> None:
    by_reason: dict[str, list[str]] = {}
    for name, reason in done.kept.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        console.say(f"only kept ({reason}): {packs.named(names)}")
    if done.unwrapped:
        console.say(f"unwrapped, so they come back without their compression: {packs.named(done.unwrapped)}")
    if done.loose_links:
        console.complain(f"links whose targets are not in the pack: {packs.named(done.loose_links)}")
    if done.left_out:
        console.complain(f"left out, as pipes, sockets or devices: {packs.named(done.left_out)}")
