"""The `verify` command: is the file intact, and are its bits those that the theory predicts?"""

import contextlib
import json

import click

import poissoncodec as pc
from poissoncodec.cli import console, files, options, packs
from poissoncodec.display import summaries
from poissoncodec.formats.choice import Chooser, choose


@click.command(short_help="Check a file, and set its bits beside the theory.")
@click.argument("paths", nargs=-1, required=True, type=options.FILE, metavar="INPUT")
@click.option(
    "--against",
    multiple=True,
    type=options.FILE,
    metavar="FILE...",
    help="Also compare with the array in this file, or with the stack of these files.",
)
@options.select
@options.bins
@options.as_json
@options.threads
@options.limits
@options.quiet
def verify(
    paths: tuple[str, ...],
    against: tuple[str, ...],
    select: str | None,
    chooser: Chooser,
    as_json: bool,
    threads: int | None,
    limits: pc.Limits,
) -> int:
    """Decode and check all of a .pmdl file, and print its bits beside those that the theory predicts.

    Of a .pmdz pack it rebuilds every file, and --against takes the folder to compare them with.
    """
    source, against = _sorted_out(paths, against)
    with contextlib.ExitStack() as stack:
        path, array = stack.enter_context(files.reachable(source)), None
        if chooser is not choose and (not against or packs.is_pack(path)):
            raise click.UsageError("--bin goes with a .pmdl file and --against")
        if packs.is_pack(path):
            return packs.verify(path, files.name(source), against, select, as_json, threads, limits)
        if select and not against:
            raise click.UsageError("--select goes with --against")
        if against:
            original = stack.enter_context(files.arrays(against, select, chooser))
            console.say_reading(original)
            array = original.array
        progress = stack.enter_context(console.progress("verifying"))
        report = pc.verify(path, against=array, threads=threads, progress=progress, limits=limits)

    if as_json:
        click.echo(json.dumps(report.as_dict(), indent=2))
    elif not console.Notices.quiet:
        click.echo(_books(report))
    intact = f"{files.name(source)}: the data are intact"
    if against:
        console.warn_left_out(original, files.name(source))
        where = files.name(against[0]) if len(against) == 1 else f"the {len(against):,} files"
        intact += f", and the array equals {original.name or 'the one'} in {where}"
    margin = summaries.margin(report)
    if not report.balanced:
        console.complain(f"{intact}, but the books do not balance ({margin})")
        return console.UNBALANCED
    console.say(f"{intact}; the books balance ({margin})")
    return 0


def _sorted_out(paths: tuple[str, ...], against: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """INPUT and the originals. click gives an option one value, so the rest of a wildcard are arguments."""
    if len(paths) == 1:
        return paths[0], against
    if len(against) != 1:
        raise click.UsageError("give one INPUT, and then all of its originals after one --against")
    if paths[-1].endswith(files.SUFFIX) and not paths[0].endswith(files.SUFFIX):
        return paths[-1], against + paths[:-1]
    return paths[0], against + paths[1:]


def _books(report: pc.Report) -> str:
    rows = summaries.books(report)
    return "\n".join(f"{name:<28}{theory:>18}{measured:>18}".rstrip() for name, theory, measured in rows)
