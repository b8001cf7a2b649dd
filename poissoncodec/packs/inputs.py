"""Finds the files, folders and links under the paths given, and names them."""

import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from poissoncodec.base.limits import Limits
from poissoncodec.errors import LimitError, PmdlError
from poissoncodec.packs.manifest import FILE, FOLDER, LINK, MAX_DEPTH, MAX_NUMBER, Member, parents

Name = str | os.PathLike[str]
_KINDS = {stat.S_IFREG: FILE, stat.S_IFDIR: FOLDER, stat.S_IFLNK: LINK}


class Input(NamedTuple):
    """`kind` is empty for a pipe, socket or device. `stamp` changes whenever a file does."""

    name: str
    path: str
    kind: str
    mode: int
    mtime: int
    size: int
    identity: tuple[int, int]
    stamp: tuple[int, ...]
    target: str = ""
    unwrapped: str = ""

    def member(self) -> Member:
        return Member(self.name, self.kind, self.mode, self.mtime, self.target, self.size, "", self.unwrapped)


def to_name(path: str) -> str:
    """A path as the manifest spells it, whatever the locale."""
    return os.fsencode(path).decode("utf-8", "surrogateescape")


def to_path(name: str) -> str:
    return os.fsdecode(name.encode("utf-8", "surrogateescape"))


def scan(paths: Sequence[str], limits: Limits, ignored: Collection[str] = ()) -> dict[str, Input]:
    """Everything under the paths, by name. Links are not followed. `ignored` has bare file names."""
    found: dict[str, Input] = {}
    for path, name in zip(paths, _names(paths), strict=True):
        for each in _walk(path, name, ignored):
            if each.path == path and not each.kind:
                raise PmdlError(f"{path} is not a file, a folder or a link")
            if found.setdefault(each.name, each).identity != each.identity:
                first = found[each.name].path
                raise PmdlError(f"{first} and {each.path} would both be named {each.name or '.'}")
            if abs(each.mtime) > MAX_NUMBER:
                raise PmdlError(f"{each.path} is dated outside the years 1678 to 2261; `touch` it first")
            if each.name.count("/") >= MAX_DEPTH:
                raise LimitError(f"{path} holds folders more than {MAX_DEPTH} deep, which a pack cannot")
            limits.require("members", len(found))
    found.pop("", None)  # `pack .` holds what is in the folder.
    for name in found:
        if above := [found[up] for up in parents(name) if up in found and found[up].kind != FOLDER]:
            raise PmdlError(f"{name} would lie inside {above[0].path}, which is not a folder")
    return dict(sorted(found.items(), key=lambda item: _natural(item[0])))


def _names(paths: Sequence[str]) -> list[str]:
    """A relative path keeps its folders, but for leading dots. Absolute ones lose those that they share."""
    plain = [os.path.normpath(path) for path in paths]
    above = [os.path.dirname(path) for path in plain if os.path.isabs(path)]
    shared = os.path.commonpath(above) if above else ""
    relative = (os.path.relpath(path, shared) if os.path.isabs(path) else path for path in plain)
    return [to_name("/".join(part for part in PurePath(path).parts if part != "..")) for path in relative]


def _walk(top: str, top_name: str, ignored: Collection[str]) -> Iterator[Input]:
    waiting = [(top, top_name)]
    while waiting:
        path, name = waiting.pop()
        status = os.lstat(path)
        kind = _KINDS.get(stat.S_IFMT(status.st_mode), "")
        size, identity = status.st_size if kind == FILE else 0, (status.st_dev, status.st_ino)
        # A folder's times move when the pack is written into it. What it holds is compared by itself.
        stamp = (*identity, size, status.st_mtime_ns, status.st_ctime_ns) if kind in (FILE, LINK) else ()
        target = to_name(os.readlink(path)) if kind == LINK else ""
        yield Input(
            name, path, kind, stat.S_IMODE(status.st_mode), status.st_mtime_ns, size, identity, stamp, target
        )
        for inner in os.listdir(path) if kind == FOLDER else ():
            if inner not in ignored:
                waiting.append((os.path.join(path, inner), posixpath.join(name, to_name(inner))))


def _natural(name: str) -> list[tuple[list[str | int], str]]:
    """Sorts frame_9 before frame_10, and a folder before what it holds."""
    return [
        ([int(word) if at % 2 else word for at, word in enumerate(re.split("([0-9]+)", part))], part)
        for part in name.split("/")
    ]


def loose_links(inputs: Sequence[Input]) -> list[str]:
    """The links whose targets are not among the inputs."""
    kinds = {".": FOLDER} | {each.name: each.kind for each in inputs}

    def is_held(link: Input) -> bool:
        name = posixpath.normpath(posixpath.join(posixpath.dirname(link.name), link.target))
        # A link on the way to the target is judged by itself.
        return name in kinds or (LINK in map(kinds.get, parents(name)) and os.path.exists(link.path))

    return [each.name for each in inputs if each.kind == LINK and not is_held(each)]
