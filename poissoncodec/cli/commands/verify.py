"""The `verify` command: is the file intact, and are its bits those that the theory predicts?"""

import contextlib
import json

import click

import poissoncodec as pc
from poissoncodec.cli import console, files, options


@click.command(short_help="Check a file, and set its bits beside the theory.")
@click.argument("source", type=options.FILE, metavar="INPUT")
@click.option(
    "--against",
    multiple=True,
    type=options.FILE,
    help="Also compare with the array in this file. Repeat it for the frames of a stack.",
)
@options.select
@options.as_json
@options.threads
@options.limits
@options.quiet
def verify(
    source: str,
    against: tuple[str, ...],
    select: str | None,
    as_json: bool,
    threads: int | None,
    limits: pc.Limits,
) -> int:
    """Decode and check all of a .pmdl file, and print its bits beside those that the theory predicts."""
    if select and not against:
        raise click.UsageError("--select goes with --against")
    with contextlib.ExitStack() as stack:
        path, array = stack.enter_context(files.seekable(source)), None
        if against:
            original = stack.enter_context(files.arrays(against, select))
            console.say_source(original)
            array = original.array
        progress = stack.enter_context(console.progress("verifying"))
        report = pc.verify(path, against=array, threads=threads, progress=progress, limits=limits)

    if as_json:
        click.echo(json.dumps(report.as_dict(), indent=2))
    elif not console.Notices.quiet:
        click.echo(_books(report))
    intact = f"{files.name(source)}: the data are intact"
    if against:
        intact += f" and equal to {files.name(against[0]) if len(against) == 1 else 'the frames'}"
    gap = report.measured_bits - (report.theory_bits - report.floor_bits)
    margin = f"{gap:+,.0f} bits from theory, {report.allowance_bits:,.0f} allowed"
    if not report.balanced:
        console.complain(f"{intact}, but the books do not balance ({margin})")
        return console.UNBALANCED
    console.say(f"{intact}; the books balance ({margin})")
    return 0


def _books(report: pc.Report) -> str:
    """Each column adds up, and the measured one to the file's size."""
    file_bits = report.measured_bits + report.container_bits
    rows: list[tuple[str, float | None, float | None]] = [
        *((name, *bits) for name, bits in report.lines.items() if name != "container"),
        ("probability floor", -report.floor_bits, None),
        ("all coded bits", report.theory_bits - report.floor_bits, report.measured_bits),
        ("container", None, report.container_bits),
        (f"file, {file_bits // 8:,} bytes", None, file_bits),
    ]
    cells = [(name, *("" if n is None else f"{n:z,.1f}" for n in bits)) for name, *bits in rows]
    return "\n".join(
        f"{name:<28}{theory:>18}{measured:>18}".rstrip()
        for name, theory, measured in [(f"bits, model {report.model}", "theory", "measured"), *cells]
    )
