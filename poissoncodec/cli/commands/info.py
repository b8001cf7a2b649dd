"""The `info` command."""

import json
from collections.abc import Iterator

import click

import poissoncodec as pc
from poissoncodec.cli import files, options, packs
from poissoncodec.display import summaries
from poissoncodec.formats.kinds import shown


@click.command(short_help="Describe a file, or list a pack.")
@click.argument("source", type=options.FILE, metavar="INPUT")
@options.select
@options.as_json
@options.limits
def info(source: str, select: str | None, as_json: bool, limits: pc.Limits) -> None:
    """Describe a .pmdl file without decoding it: the array, its metadata, and the bytes each level needs.

    Of a .pmdz pack it lists the members and the arrays, or describes the array that --select names.
    """
    with files.reachable(source) as path:
        if select is None and packs.is_pack(path):
            packs.info(path, as_json, limits)
            return
        with packs.coded(path, select, limits) as coded:
            about = pc.info(coded, limits=limits)
    click.echo(json.dumps(about.as_dict(), indent=2) if as_json else "\n".join(map(shown, _lines(about))))


def _lines(about: pc.Info) -> Iterator[str]:
    yield from (f"{name:<9}{value}" for name, value in summaries.facts(about).items() if value is not None)
    if about.levels:
        yield ""
        for level, needed, share, block in [summaries.LEVEL_COLUMNS, *summaries.levels(about)]:
            yield f"{level:>5}{needed:>17}{share:>9}  {block}"
    if about.metadata:
        yield from ["", *summaries.metadata(about.metadata, "--json prints")]
