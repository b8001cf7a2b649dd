"""What the commands that read a .pmdl file do when they are given a pack."""

import contextlib
import dataclasses
import json
import stat
import time
from collections.abc import Iterator, Sequence

import click

from poissoncodec.base.limits import Limits
from poissoncodec.cli import console, files
from poissoncodec.container.source import Origin
from poissoncodec.formats.kinds import shown
from poissoncodec.packs import arrays, rebuild
from poissoncodec.packs.arrays import is_pack
from poissoncodec.packs.manifest import FILE, FOLDER, LINK, VERSION, Manifest, Member
from poissoncodec.packs.verify import verify as verify_pack

_TYPES = {FILE: stat.S_IFREG, FOLDER: stat.S_IFDIR, LINK: stat.S_IFLNK}
# A summary names this many files of each kind.
NAMED = 5


def coded(path: Origin, select: str | None, limits: Limits) -> contextlib.AbstractContextManager[Origin]:
    """A .pmdl file: the path itself, or the selected array of a pack."""
    if select is None and not is_pack(path):
        return contextlib.nullcontext(path)
    return arrays.selected(path, select, limits)


def say_headerless(path: Origin, output: str) -> None:
    """For an array output. A pack keeps headers as bytes of its files, apart from the arrays."""
    if files.suffix(output, ".npy") != ".npy" and is_pack(path):
        console.complain("an array from a pack has no header or coordinates; `unpack` restores its file")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def named(names: Sequence[str]) -> str:
    return rebuild.listed(list(names), NAMED)


def shrinkage(before: int, after: int) -> str:
    return f"{before:,} bytes in {after:,}" + (f" ({after / before:.1%})" if before else "")


def info(path: Origin, as_json: bool, limits: Limits) -> None:
    with rebuild.opened(path, limits) as pack:
        manifest, container = pack.manifest, pack.container
    for fault in [*container.damage, *["the pack is cut short"] * container.is_cut]:
        console.complain(fault)
    if not as_json:
        click.echo("\n".join(map(shown, lines(manifest, container.size))))
        return
    sizes = {"file_bytes": container.size, "unpacked_bytes": manifest.unpacked_bytes}
    members = [_facts(member, manifest) for member in manifest.members]
    click.echo(json.dumps(sizes | manifest.as_dict() | {"members": members}, indent=2))


def _facts(member: Member, manifest: Manifest) -> dict[str, object]:
    """What the manifest says of a member, without how its bytes are laid out."""
    facts = {key: value for key, value in member.as_dict().items() if key not in ("kept", "parts", "runs")}
    held = [
        {"label": p.label, "array": manifest.arrays[p.array].name, "frame": p.frame} for p in member.parts
    ]
    return facts | ({"arrays": held} if held else {})


def lines(manifest: Manifest, size: int) -> Iterator[str]:
    yield f"pack     {counted(len(manifest.files), 'file')}, {shrinkage(manifest.unpacked_bytes, size)}"
    yield from [
        f"format   {VERSION}",
        "",
        f"{'mode':<10}{'bytes':>17}  {'modified':<16}  {'stored':<6}  name",
    ]
    for member in manifest.members:
        mode, length = stat.filemode(_TYPES[member.kind] | member.mode), f"{member.size:,}"
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(member.mtime // 10**9))
        stored = "coded" if member.parts else "kept" if member.kept else ""
        link = (
            f" {'->' if member.kind == LINK else 'is a hard link to'} {member.target}"
            if member.target
            else ""
        )
        yield f"{mode}{length if member.kind == FILE else '':>17}  {when}  {stored:<6}  {member.name}{link}"
    if manifest.arrays:
        yield from ["", f"{'array':>5}{'bytes':>17}  {'shape and dtype':<26}  name for --select"]
    for number, array in enumerate(manifest.arrays):
        what = f"{console.dimensions(array.shape)} {array.dtype.name}"
        yield f"{number:>5}{array.size:>17,}  {what:<26}  {array.name}"


def verify(
    path: Origin,
    name: str,
    against: Sequence[str],
    select: str | None,
    as_json: bool,
    threads: int | None,
    limits: Limits,
) -> int:
    if len(against) > 1 or select:
        raise click.UsageError("a pack is checked whole, without --select, and --against one folder")
    folder = against[0] if against else None
    with console.progress("verifying", "B") as progress:
        report = verify_pack(path, against=folder, threads=threads, progress=progress, limits=limits)
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(report), indent=2))
    if report.beside:
        console.complain(f"also in {folder}, but not in the pack: {named(report.beside)}")
    equal = "" if folder is None else f" and equal to those in {folder}"
    console.say(f"{name}: {counted(report.files, 'file')} of {report.size:,} bytes, intact{equal}")
    return 0
