"""Output that appears under its name whole, or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from poissoncodec.errors import PmdlError


class ExistsError(PmdlError, FileExistsError):
    """The output exists, and overwriting was not asked for."""


_EXISTS = "{} exists already; pass -f or overwrite=True to replace it"


@contextlib.contextmanager
def output(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Give an unused path beside `path`, with its suffix, at which to make a file or a folder.

    On success that is flushed to disk and takes the name `path`. On failure it is removed.
    """
    if not overwrite and os.path.lexists(path):
        raise ExistsError(_EXISTS.format(path))
    final = Path(os.path.realpath(path))
    if final.exists() and not (final.is_file() or final.is_dir()):
        raise PmdlError(f"{path} is not a regular file, so it cannot be replaced")
    if not final.parent.is_dir():
        raise PmdlError(f"{path} cannot be written: its folder does not exist")
    draft = _beside(final, Path(path).suffix)
    try:
        yield draft
        for written in (*draft.rglob("*"), draft):
            _flush(written)
        if overwrite:
            _replace(draft, final)
        else:
            _claim(draft, final)
        _flush(final.parent)
    finally:
        _remove(draft)


def _beside(path: Path, suffix: str = "") -> Path:
    return path.with_name(f".{os.urandom(6).hex()}.part{suffix}")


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


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()
