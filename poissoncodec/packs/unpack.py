"""A .pmdz to files and folders, none of which can come to lie outside the folder asked for."""

import contextlib
import fnmatch
import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass

from poissoncodec.base.limits import Limits
from poissoncodec.base.progress import Progress
from poissoncodec.container.source import Origin
from poissoncodec.errors import PmdlError
from poissoncodec.packs import rebuild
from poissoncodec.packs.destination import Destination
from poissoncodec.packs.inputs import Name, to_name
from poissoncodec.packs.jobs import Crew, Means
from poissoncodec.packs.manifest import FILE, LINK, Member, parents


@dataclass(frozen=True)
class Unpacked:
    """What `unpack` wrote. `damage` lists what it found wrong with the pack, although no file was lost."""

    names: list[str]
    files: int
    size: int
    damage: list[str]


def unpack(
    source: Origin,
    folder: Name = ".",
    members: Name | Iterable[Name] | None = None,
    overwrite: bool = False,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    limits: Limits | None = None,
) -> Unpacked:
    """Restore the files of a pack under `folder`: all, or those that `members` names or matches.

    Each file takes its name only when its SHA-256 is right. If some are damaged, the others are written,
    and then a CorruptError has the names of the lost ones in `files`.
    """
    with rebuild.opened(source, limits) as pack:
        chosen = _chosen(pack.manifest.members, members)
        files = [member for member in chosen if member.kind == FILE]
        size = sum(file.size for file in files)
        pack.limits.require("unpacked_bytes", size)
        own = source if isinstance(source, str | os.PathLike) else None
        destination, crew = Destination(folder, chosen, overwrite, own), Crew(threads, progress, size)
        with destination.folders():
            lost = _write_files(pack, files, destination, crew)
            # Links come after all that is written, so that nothing can be written through one.
            for link in (member for member in chosen if member.kind == LINK):
                destination.link(link)
        crew.finish()
        if lost:
            raise rebuild.damaged(lost, len(files), "the others were written")
        return Unpacked([member.name for member in chosen], len(files), size, pack.container.damage)


def _write_files(
    pack: rebuild.Pack, files: list[Member], destination: Destination, crew: Crew
) -> dict[str, str]:
    """Return the cause for each file that is lost."""

    def write(file: Member, means: Means) -> str:
        return destination.write(file, lambda sink: pack.rebuild(file, sink, means))

    names = {file.name for file in files}
    firsts = [file for file in files if file.target not in names]
    with contextlib.closing(crew.each(write, firsts, rebuild.size_of, rebuild.LARGE_BYTES)) as results:
        faults = dict(zip((file.name for file in firsts), results, strict=True))
    for file in files:
        if file.target in names and (faults[file.target] or not destination.link_hard(file)):
            faults[file.name] = write(file, Means(crew.threads))
    return {name: fault for name, fault in faults.items() if fault}


def _chosen(members: list[Member], asked: Name | Iterable[Name] | None) -> list[Member]:
    """The members named or matched, with all that lies in them and the folders above them."""
    if asked is None:
        return members
    known = {name for member in members for name in (*parents(member.name), member.name)}
    tops: set[str] = set()
    for each in [asked] if isinstance(asked, str | os.PathLike) else asked:
        name = posixpath.normpath(to_name(os.fspath(each)).replace(os.sep, "/"))
        matches = {name} if name in known else {other for other in known if fnmatch.fnmatchcase(other, name)}
        if not matches:
            raise PmdlError(f"the pack has no member {os.fspath(each)}; `info` lists them")
        tops |= matches
    above = {folder for name in tops for folder in parents(name)}
    return [m for m in members if m.name in above or not tops.isdisjoint((*parents(m.name), m.name))]
