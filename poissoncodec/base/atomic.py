"""Output that appears under its name whole, or not at all."""

import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from poissoncodec.errors import PmdlError


class ExistsError(PmdlError, FileExistsError):
    """The output exists, and overwriting was not asked for."""


_EXISTS = "{} exists already; pass -f or overwrite=True to replace it"
# Where a file has an access control list, the group bits of its mode are only that list's bound.
_ACL = "system.posix_acl_access"


@contextlib.contextmanager
def output(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Give an unused, hidden path with the suffix of `path`, at which to make a file or a folder.

    On success that is flushed to disk and takes the name `path`, with the permissions of whatever it
    replaces. Until then it is no more open than that. On failure it is removed.
    """
    if not overwrite and os.path.lexists(path):
        raise ExistsError(_EXISTS.format(path))
    final = Path(os.path.realpath(path))
    if final.exists() and not (final.is_file() or final.is_dir()):
        raise PmdlError(f"{path} is not a regular file, so it cannot be replaced")
    if not final.parent.is_dir():
        raise PmdlError(f"{path} cannot be written: its folder does not exist")
    draft = hidden = _beside(final, Path(path).suffix)
    try:
        if _is_guarded(final, hidden):
            hidden.mkdir(0o700)
            draft = hidden / hidden.name
        yield draft
        for written in (*draft.rglob("*"), draft):
            _flush(written)
        if overwrite:
            _replace(draft, final)
        else:
            _claim(draft, final)
        _flush(final.parent)
    finally:
        _remove(hidden)


def _beside(path: Path, suffix: str = "") -> Path:
    return path.with_name(f".{os.urandom(6).hex()}.part{suffix}")


def _is_guarded(final: Path, unused: Path) -> bool:
    """Whether a new file could be open to someone to whom `final` is closed."""
    if sys.platform == "win32" or not final.exists():
        return False
    unused.touch()  # The umask, the folder's group and its default permissions all have a say.
    new, old = unused.stat(), final.stat()
    unused.unlink()
    return final.is_dir() or new.st_gid != old.st_gid or bool(new.st_mode & ~old.st_mode & 0o777)


def _flush(path: Path) -> None:
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        return
    with contextlib.suppress(OSError):  # Windows and some network file systems cannot flush a folder.
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _claim(draft: Path, final: Path) -> None:
    """Take a name that must be free, although it may have been taken since the work began."""
    try:
        os.link(draft, final)
    except OSError:  # The name is taken, or else this is a folder or a file system without links.
        if os.path.lexists(final):
            raise ExistsError(_EXISTS.format(final)) from None
        draft.rename(final)


def _replace(draft: Path, final: Path) -> None:
    if final.is_dir() and not draft.is_dir():
        raise PmdlError(f"{final} is a folder, which a file does not replace")
    if final.exists() and sys.platform != "win32":
        _inherit(draft, final)
    if not (draft.is_dir() and final.exists()):
        draft.replace(final)
        return
    # No system call swaps in a folder, so the old one is kept aside until the new one has its name.
    old = _beside(final)
    try:
        final.rename(old)
        draft.rename(final)
    finally:
        if final.exists():
            _remove(old)
        else:
            old.rename(final)


def _inherit(draft: Path, final: Path) -> None:
    """Give the draft the owner and the permissions of what it replaces, or else narrower ones."""
    old = final.stat()
    mode = stat.S_IMODE(old.st_mode)
    if draft.is_dir() and not final.is_dir():
        mode |= (mode & 0o444) >> 2 | stat.S_IRWXU  # Whoever could read the file may enter the folder.
    closed = 0  # What any one of the old folder's files denied to others, all of the new files deny.
    for file in filter(Path.is_file, final.rglob("*")):
        closed |= ~file.stat().st_mode & 0o066
    for written in (*draft.rglob("*"), draft):
        own = mode if written == draft else stat.S_IMODE(written.stat().st_mode) & ~closed
        # Only root gives files away, and only to a group of one's own. FAT has no permissions at all.
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(written, *owner)
        if written.stat().st_gid != old.st_gid:
            own &= ~stat.S_IRWXG | (own & stat.S_IRWXO) << 3
        if sys.platform == "linux" and written == draft:
            with contextlib.suppress(OSError):  # Most files have no such list.
                os.removexattr(draft, _ACL)
            with contextlib.suppress(OSError):
                os.setxattr(draft, _ACL, os.getxattr(final, _ACL))
        with contextlib.suppress(PermissionError):
            written.chmod(own)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()
