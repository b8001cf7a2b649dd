"""Rebuilds every file of a pack without writing it, and compares the pack with a folder."""

import hashlib
import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from poissoncodec.base.limits import Limits
from poissoncodec.base.progress import Progress
from poissoncodec.container.source import Origin
from poissoncodec.errors import CorruptError, PmdlError
from poissoncodec.packs import rebuild, unwrap
from poissoncodec.packs.examine import LARGE_BYTES, chunks_of
from poissoncodec.packs.inputs import Name, to_name, to_path
from poissoncodec.packs.jobs import Crew, Means
from poissoncodec.packs.manifest import FOLDER, LINK, Member, parents

# This many members are looked for, to tell which of the pack's folders the user has named.
PROBES = 100


@dataclass(frozen=True)
class Verified:
    """An intact pack. `beside` names what lies in the folder compared but outside those that were packed."""

    files: int
    size: int
    pack_bytes: int
    beside: list[str]


def verify(
    source: Origin,
    *,
    against: Name | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    limits: Limits | None = None,
) -> Verified:
    """Check a whole pack. Damage raises CorruptError, and a difference from the folder `against` PmdlError.

    `against` is the folder that was packed, or the one that holds the members under their names.
    """
    if against is not None and not os.path.isdir(against):
        raise PmdlError(f"a pack is compared with a folder, which {against} is not")
    with rebuild.opened(source, limits) as pack:
        manifest, beside = pack.manifest, []
        crew = Crew(threads, progress, manifest.unpacked_bytes, 1 + (against is not None))
        if lost := pack.check(crew):
            raise rebuild.damaged(lost, len(manifest.files), "the others are intact")
        if faults := [*pack.container.damage, *pack.container.faults()]:
            raise CorruptError(f"{'; '.join(faults)}. Every file is intact: unpack them and pack them again")
        if against is not None:
            own = source if isinstance(source, str | os.PathLike) else None
            beside = _compare(manifest.members, os.fspath(against), own, crew)
        crew.finish()
        return Verified(len(manifest.files), manifest.unpacked_bytes, pack.container.size, beside)


def _compare(members: list[Member], folder: str, own: Name | None, crew: Crew) -> list[str]:
    top = _top(members, folder)
    inside = [member for member in members if member.name.startswith(top)]

    def work(member: Member, means: Means) -> str:
        """An unwrapped file may lie there with its compression, without it, or in both ways."""
        path = _place(member.name, top, folder)
        suffixes = [suffix for suffix in sorted({"", member.unwrapped}) if os.path.lexists(path + suffix)]
        found = (_difference(member, path + suffix, bool(suffix), means) for suffix in suffixes)
        return next(filter(None, found), "") if suffixes else "is missing"

    found = crew.each(work, inside, rebuild.size_of, LARGE_BYTES)
    differences = [f"{member.name} {how}" for member, how in zip(inside, found, strict=True) if how]
    names = {name for m in members for name in (*parents(m.name), m.name, m.name + m.unwrapped)}

    def strangers(name: str) -> Iterator[str]:
        place = _place(name, top, folder)
        for entry in sorted(os.listdir(place)) if os.path.isdir(place) else ():
            is_pack = own is not None and os.path.samestat(os.lstat(os.path.join(place, entry)), os.stat(own))
            if name + to_name(entry) not in names and not is_pack:
                yield name + to_name(entry)

    packed = [f"{m.name}/" for m in members if m.kind == FOLDER and f"{m.name}/".startswith(top)]
    differences += [f"{stranger} is not in the pack" for name in packed for stranger in strangers(name)]
    if differences:
        raise PmdlError(f"the pack is intact, but not equal to {folder}: {rebuild.listed(differences)}")
    passed = {top, *(f"{up}/" for member in inside for up in parents(member.name))} - set(packed)
    return [stranger for name in sorted(passed) if name.startswith(top) for stranger in strangers(name)]


def _place(name: str, top: str, folder: str) -> str:
    return os.path.join(folder, to_path(name.removeprefix(top)))


def _top(members: list[Member], folder: str) -> str:
    """The folder of the pack, with its slash, that `folder` stands for. All the members lie in it."""
    held = [member.name if member.kind == FOLDER else posixpath.dirname(member.name) for member in members]
    shared = posixpath.commonpath(held) if held else ""

    def present(top: str) -> int:
        probes = (m for m in members[:PROBES] if m.name.startswith(top))
        places = ((_place(m.name, top, folder), m.unwrapped) for m in probes)
        return sum(os.path.lexists(place) or os.path.lexists(place + suffix) for place, suffix in places)

    return max(["", *(f"{name}/" for name in (*parents(shared), shared) if name)], key=present)


def _difference(member: Member, path: str, wrapped: bool, means: Means) -> str:
    if member.kind == LINK:
        return "" if os.path.islink(path) and to_name(os.readlink(path)) == member.target else "differs"
    if os.path.islink(path) or not (os.path.isdir if member.kind == FOLDER else os.path.isfile)(path):
        return f"is not a {member.kind}"
    if member.kind == FOLDER:
        return ""
    if not wrapped and os.path.getsize(path) != member.size:
        return "differs"
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        try:
            for chunk in (
                unwrap.contents(path, member.unwrapped) if wrapped else chunks_of(file, member.size, means)
            ):
                digest.update(chunk)
        except PmdlError:
            return "differs"
    return "" if digest.hexdigest() == member.sha256 else "differs"
