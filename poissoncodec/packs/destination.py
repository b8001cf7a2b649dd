"""The folder that a pack is unpacked into. No link inside it is ever followed."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath

from poissoncodec.base.atomic import ExistsError
from poissoncodec.errors import PmdlError
from poissoncodec.packs.inputs import Name, to_path
from poissoncodec.packs.manifest import FOLDER, Member, parents

Sink = Callable[[memoryview], object]
_EXISTS = "{} exists already; pass -f or overwrite=True to replace it"
# Owners are not restored, so a program must not run with the rights of whoever unpacked it.
_FILE_MODES = 0o7777 & ~(stat.S_ISUID | stat.S_ISGID)


class Destination:
    """Making one writes nothing, and refuses members that cannot all be written."""

    def __init__(self, root: Name, members: list[Member], overwrite: bool, pack: Name | None) -> None:
        self._root, self._overwrite = os.fspath(root), overwrite
        self._described = {member.name: member for member in members if member.kind == FOLDER}
        self._folders = sorted({*self._described, *(up for member in members for up in parents(member.name))})
        self._replaced: set[str] = set()
        for path in map(self._path, self._folders):
            if os.path.lexists(path) and not stat.S_ISDIR(os.lstat(path).st_mode):
                what = "a link, which is never followed" if os.path.islink(path) else "not a folder"
                raise PmdlError(f"{path} is {what}; move it away, or unpack elsewhere")
        for member in members:
            if member.kind != FOLDER and os.path.lexists(path := self._path(member.name)):
                self._allow_replacing(path, pack)

    def _allow_replacing(self, path: str, pack: Name | None) -> None:
        status = os.lstat(path)
        if not self._overwrite:
            raise ExistsError(_EXISTS.format(path))
        if stat.S_ISDIR(status.st_mode):
            raise PmdlError(f"{path} is a folder, which a file does not replace")
        if pack is not None and os.path.samestat(status, os.stat(pack)):
            raise PmdlError(f"{path} is the pack itself; unpack it elsewhere")
        self._replaced.add(path)

    def _path(self, name: str) -> str:
        if os.name == "nt" and any(map(_is_special_on_windows, name.split("/"))):
            raise PmdlError(f"{name} cannot be the name of a file on Windows")
        return os.path.join(self._root, to_path(name))

    @contextlib.contextmanager
    def folders(self) -> Iterator[None]:
        """Make the folders, and once they are filled give them their modes and times, inner ones first."""
        os.makedirs(self._root, exist_ok=True)
        with contextlib.ExitStack() as afterwards:
            for name in self._folders:
                path, folder = self._path(name), self._described.get(name)
                if is_new := not os.path.lexists(path):
                    os.mkdir(path, 0o700 if folder else 0o777)  # It stays private until it has its own mode.
                if folder and (is_new or self._overwrite):
                    afterwards.callback(_describe, path, folder.mode, folder.mtime)
                # An earlier unpacking may have left it read-only, as it was packed.
                mode = stat.S_IMODE(os.lstat(path).st_mode)
                if folder and mode == folder.mode and ~mode & stat.S_IRWXU:
                    os.chmod(path, mode | stat.S_IRWXU)
                    afterwards.callback(os.chmod, path, mode)
            yield

    @contextlib.contextmanager
    def _draft(self, member: Member) -> Iterator[tuple[str, Callable[[], None]]]:
        """An unused path beside the member's, and the call that gives it the member's name."""
        path = self._path(member.name)
        draft = os.path.join(os.path.dirname(path), f".{os.urandom(6).hex()}.part")

        def name() -> None:
            # Where letter case is ignored, this may be another member.
            if path not in self._replaced and os.path.lexists(path):
                raise ExistsError(_EXISTS.format(path))
            os.replace(draft, path)  # This replaces a link, and not what it points at.

        try:
            yield draft, name
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)

    def write(self, member: Member, fill: Callable[[Sink], str]) -> str:
        """Write a file, unless `fill` returns a fault."""
        with self._draft(member) as (draft, name):
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                if fault := fill(file.write):
                    return fault
                if self._path(member.name) in self._replaced:  # A crash must leave the old file or the new.
                    file.flush()
                    os.fsync(file.fileno())
            _describe(draft, member.mode & _FILE_MODES, member.mtime)
            name()
        return ""

    def link_hard(self, member: Member) -> bool:
        """Give a second name to a file that has been written, if the file system can."""
        with self._draft(member) as (draft, name):
            try:
                os.link(self._path(member.target), draft)
            except OSError:
                return False
            name()
        return True

    def link(self, member: Member) -> None:
        with self._draft(member) as (draft, name):
            os.symlink(to_path(member.target), draft)
            if os.utime in os.supports_follow_symlinks:
                os.utime(draft, ns=(member.mtime, member.mtime), follow_symlinks=False)
            name()


def _describe(path: str, mode: int, mtime: int) -> None:
    os.utime(path, ns=(mtime, mtime))
    os.chmod(path, mode)


def _is_special_on_windows(part: str) -> bool:
    return "\\" in part or ":" in part or part.endswith((".", " ")) or PureWindowsPath(part).is_reserved()
