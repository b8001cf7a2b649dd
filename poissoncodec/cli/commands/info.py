"""The `info` command."""

import json
from collections.abc import Iterator
from typing import Any

import click

import poissoncodec as pc
from poissoncodec.cli import console, files, options, packs
from poissoncodec.formats.kinds import shown

# Enough for a FITS header. A stack of frames may hold thousands of headers, which --json gives in full.
METADATA_LINES = 200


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
    facts = {
        "array": f"{console.dimensions(about.shape)} {about.dtype}",
        "size": console.density(about.file_bytes, about.shape),
        "format": about.version,
        "model": about.model if about.is_counts else f"{about.model} (the values are not counts)",
        "total": None if about.total is None else f"{about.total:,}",
        "divisor": about.divisor if about.divisor > 1 else None,
        "marks": console.marks(about.marks),
        "tiles": f"{about.tiles:,} of {console.dimensions(about.tile)}",
    }
    yield from (f"{name:<9}{value}" for name, value in facts.items() if value is not None)
    if about.levels:
        yield from ["", f"{'level':>5}{'bytes needed':>17}{'share':>9}  block"]
    for level, block, needed in about.levels:
        blocks = "regions" if block is None else console.dimensions(block)
        yield f"{level:>5}{needed:>17,}{needed / about.file_bytes:>9.2%}  {blocks}"
    if about.metadata:
        lines = list(_outline("metadata", about.metadata, 0))
        yield from ["", *lines[:METADATA_LINES]]
        if len(lines) > METADATA_LINES:
            yield f"... and {len(lines) - METADATA_LINES:,} more lines, which --json prints"


def _outline(key: object, value: Any, depth: int) -> Iterator[str]:
    """Nested JSON as indented lines, with a header's text line by line."""
    indent = "  " * depth
    if isinstance(value, str) and "\n" in value:
        value = value.splitlines()
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        yield from [f"{indent}{key}:", *(f"{indent}  {line}".rstrip() for line in value)]
    elif isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, dict) for v in value)):
        yield f"{indent}{key}:"
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _outline(name, inner, depth + 1)
    else:
        yield f"{indent}{key}: {value if isinstance(value, str) else json.dumps(value)}"
