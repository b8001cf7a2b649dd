"""The `unpack` command: the files of a .pmdz, or some of them."""

import time

import click

import poissoncodec as pc
from poissoncodec.cli import console, files, options, packs
from poissoncodec.packs.rebuild import NAMED_FILES, DamagedFilesError


@click.command(short_help="Restore the files of a pack.")
@click.argument("source", type=options.FILE, metavar="INPUT")
@click.argument("members", nargs=-1, metavar="[MEMBER]...")
@click.option("-C", "--folder", default=".", metavar="FOLDER", help="Where the files go. Default: here.")
@options.threads
@options.limits
@options.force
@options.quiet
def unpack(
    source: str, members: tuple[str, ...], folder: str, threads: int | None, limits: pc.Limits, force: bool
) -> None:
    """Restore the files of a .pmdz pack, byte for byte, with their modes, times and links.

    A MEMBER is a file, a folder or a pattern such as 'run/*_0001.cbf'. Only what it needs is decoded.
    """
    started = time.perf_counter()
    with files.seekable(source) as path, console.progress("unpacking", "B") as progress:
        try:
            done = pc.unpack(
                path, folder, members or None, force, threads=threads, progress=progress, limits=limits
            )
        except DamagedFilesError as error:
            for name in list(error.files)[NAMED_FILES:]:  # The message names the others.
                console.complain(f"lost: {name}")
            raise
    for fault in done.damage:
        console.complain(f"{fault}; no file is lost")
    seconds = time.perf_counter() - started
    console.say(
        f"{folder}: {packs.counted(done.files, 'file')}, {done.size:,} bytes, {seconds:.2f} s, checked"
    )
