"""Pipes, and the checks that keep an output from harming an input."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, BinaryIO

import click
import numpy as np

from poissoncodec import formats
from poissoncodec.base import atomic
from poissoncodec.cli import console
from poissoncodec.container import remote
from poissoncodec.container.header import MAGIC
from poissoncodec.errors import PmdlError
from poissoncodec.formats.choice import Chooser, choose
from poissoncodec.formats.kinds import KINDS
from poissoncodec.formats.raw import Blocks

PIPE = "-"
SUFFIX = ".pmdl"
PICTURES = (".png", ".pdf", ".svg")


def name(path: str) -> str:
    return "the pipe" if path == PIPE else remote.public(path)


def beside(source: str, ending: str) -> str:
    """The output's name when none is given: the input's with another suffix, or a pipe for a pipe."""
    if remote.is_url(source):  # The output goes in the working directory.
        source = os.path.join(os.curdir, Path(name(source)).name)
    return source if source == PIPE else os.path.splitext(source.rstrip(os.sep))[0] + ending


def suffix(output: str, of_pipe: str) -> str:
    return of_pipe if output == PIPE else Path(output).suffix.lower()


def check_output(output: str, inputs: Iterable[str | None], force: bool, binary: bool = True) -> None:
    """Refuse, before any work is done, an output that would overwrite what it should not."""
    if output == PIPE and sys.stdout is None:
        raise PmdlError("standard output is closed")
    identity = _identity(output, sys.stdout)
    for source in filter(None, inputs):
        if remote.is_url(source):  # It may name a local file.
            source = name(source).rpartition("://")[2]
        if identity and identity == _identity(source, sys.stdin):
            raise PmdlError(f"{name(source)} and {name(output)} are the same file")
        if PIPE not in (source, output):
            one, other = (Path(os.path.realpath(path)) for path in (source, output))
            if one in other.parents or (other in one.parents and force):
                raise PmdlError(f"{source} and {output} lie one inside the other")
    if output == PIPE:
        if binary and sys.stdout.isatty():
            raise PmdlError("binary data is not written to a terminal; name a file or use a pipe")
    elif _is_stream(output):
        raise PmdlError(f"{output} is not a regular file; use - to write to a pipe or a device")
    elif os.path.isdir(output) and not force and suffix(output, "") != ".zarr":
        raise PmdlError(f"{output} is a folder; name a file as the output")
    elif os.path.lexists(output) and not force:
        raise PmdlError(f"{output} exists; use -f to replace it")
    elif not Path(output).absolute().parent.is_dir():
        raise PmdlError(f"the folder of {output} does not exist")


def check_unlinked(output: str, source: formats.Source) -> None:
    """Refuse an output that an input reaches through a link, which shows only once that is open."""
    if output != PIPE and any(same(output, str(path)) for path in source.linked):
        raise PmdlError(f"{output} holds the input's data; choose another name for the output")


def same(one: str, other: str) -> bool:
    """Whether two inputs are one file."""
    identity = _identity(one, sys.stdin)
    return identity is not None and identity == _identity(other, sys.stdin)


def is_coded(path: Path) -> bool:
    """Whether a file is a .pmdl, by its first bytes or, since those may be damaged, by its name."""
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC or path.suffix == SUFFIX


def check_suffix(output: str, *others: str) -> None:
    """Refuse a suffix that names neither an array format nor one of `others`."""
    known = [*others, *(ending for kind in KINDS if kind.writable for ending in kind.suffixes)]
    if suffix(output, ".npy") not in known:
        raise PmdlError(f"cannot tell what to write to {output}; end its name in one of {' '.join(known)}")


def _identity(path: str, stream: IO[str] | None) -> tuple[int, int] | None:
    """What all links to one file or folder have in common. None for anything else."""
    try:
        status = os.stat(stream.fileno() if path == PIPE and stream else path)
    except OSError:
        return None
    stored = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
    return (status.st_dev, status.st_ino) if stored else None


def _is_stream(path: str) -> bool:
    return path == PIPE or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))


def _require_local(path: str) -> None:
    if remote.is_url(path):
        raise PmdlError(f"{name(path)} is a URL, but this input must be a file or a pipe; download it first")


def _opened(path: str) -> IO[bytes]:
    if path == PIPE and sys.stdin is None:
        raise PmdlError("standard input is closed")
    if path == PIPE and sys.stdin.isatty():
        raise PmdlError("data is not read from a terminal; name a file or use a pipe")
    return click.open_file(path, "rb")


@contextlib.contextmanager
def seekable(path: str, limit: int | None = None) -> Iterator[Path]:
    """The path itself, or a temporary copy of what a pipe holds, up to `limit` bytes."""
    _require_local(path)
    if not _is_stream(path):
        yield Path(path)
        return
    with _opened(path) as pipe, formats.spooled(pipe, limit) as copy:
        yield copy


def reachable(path: str, limit: int | None = None) -> contextlib.AbstractContextManager[Path | str]:
    """Like `seekable`, for an input that may also be a URL."""
    return contextlib.nullcontext(path) if remote.is_url(path) else seekable(path, limit)


@contextlib.contextmanager
def arrays(paths: Sequence[str], select: str | None, chooser: Chooser = choose) -> Iterator[formats.Source]:
    """The counts of one file or pipe, or a stack of the frames of several files."""
    for path in paths:
        _require_local(path)
    if len(paths) == 1 and _is_stream(paths[0]):
        with _opened(paths[0]) as pipe, formats.read_pipe(pipe, select, chooser) as source:
            yield source
    else:
        with formats.read([Path(path) for path in paths], select, chooser) as source:
            yield source


@contextlib.contextmanager
def writing(output: str, force: bool) -> Iterator[BinaryIO]:
    """Standard output, or a file that gets its name only once it is whole."""
    if output == PIPE:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with atomic.output(Path(output), force) as temporary, open(temporary, "wb") as file:
            yield file


def write_blocks(
    output: str,
    shape: tuple[int, ...],
    dtype: np.dtype,
    blocks: Blocks,
    force: bool,
    metadata: dict[str, Any] | None = None,
) -> None:
    """Write an array in the format that the suffix names, or to a pipe as .npy."""
    if output == PIPE:
        formats.write_pipe(sys.stdout.buffer, shape, dtype, blocks)
    else:
        formats.write(Path(output), shape, dtype, blocks, metadata, force)


def title(source: str, shape: tuple[int, ...]) -> str:
    """A picture's first line. It leaves out the folder, since pictures get passed on."""
    return ("" if source == PIPE else f"{Path(name(source)).name}, ") + console.dimensions(shape)
