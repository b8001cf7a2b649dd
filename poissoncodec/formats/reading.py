"""From paths to one array: recognising a file, unpacking it, and stacking a series of frames."""

import contextlib
import importlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.formats import kinds
from poissoncodec.formats.choice import Source, choose, describe
from poissoncodec.formats.kinds import refusing, shown
from poissoncodec.formats.lazy import Lazy
from poissoncodec.formats.raw import Box

PACKERS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
SIGNATURE_BYTES = 16  # The longest signature fits.


@contextlib.contextmanager
def read(paths: Sequence[Path], select: str | None = None) -> Iterator[Source]:
    """The counts in one file, or in several as a stack along a new first axis, in the order given."""
    if not paths:
        raise PmdlError("no input file")
    if len(paths) > 1:
        yield _series([Path(path) for path in paths], select)
    else:
        with _one(Path(paths[0]), select, shown(paths[0])) as source:
            yield source


@contextlib.contextmanager
def read_pipe(pipe: IO[bytes], select: str | None = None) -> Iterator[Source]:
    """The counts in a stream of .npy, or of any format that has a signature."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        with path.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        with _one(path, select, "the piped input") as source:
            yield source


@contextlib.contextmanager
def _one(path: Path, select: str | None, where: str) -> Iterator[Source]:
    with contextlib.ExitStack() as stack:
        with refusing(f"cannot read {where}"):
            kind, path = _recognise(path, stack, where)
            module = kind.load()
        with refusing(f"cannot read {where} as {kind.title}"), kinds.quietly():
            source = choose(module.entries(path, stack), select, where)
        yield source


def _recognise(path: Path, stack: contextlib.ExitStack, where: str) -> tuple[kinds.Kind, Path]:
    """The file's kind and its unpacked path. Signatures go first, since FITS has dozens of suffixes."""
    if path.is_dir():
        return kinds.ZARR, path
    head = _head(path)
    for signature, packer in PACKERS.items():
        if head.startswith(signature):
            # Seeking back in a packed stream starts it again, so tiles are read from a plain copy.
            packed_suffix = path.suffix.lower() in (".gz", ".bz2", ".xz")
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            plain = Path(folder, path.stem if packed_suffix else path.name)
            with importlib.import_module(packer).open(path) as packed, plain.open("wb") as file:
                shutil.copyfileobj(packed, file)
            path, head = plain, _head(plain)
            break
    if not head:
        raise PmdlError(f"{where} is empty")
    kind = next((k for k in kinds.KINDS if head.startswith(k.signatures)), None) or kinds.by_suffix(path)
    if kind is None:
        known = ", ".join(k.suffixes[0] for k in kinds.KINDS)
        raise PmdlError(f"{where} is not a kind of file that can be read ({known})")
    return kind, path


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(SIGNATURE_BYTES)


def _series(paths: list[Path], select: str | None) -> Source:
    """Only one frame is open at a time, since a series can outnumber a process's file handles."""
    frames: list[dict[str, Any]] = []
    others: dict[str, None] = {}
    for path in paths:
        with _one(path, select, shown(path)) as source:
            if not frames:
                first = source
            if (describe(source.array), source.name) != (describe(first.array), first.name):
                this, that = (f"{shown(s.name)} {describe(s.array)}".strip() for s in (source, first))
                raise PmdlError(
                    f"cannot stack the frames: {shown(path)} has {this}, but {shown(paths[0])} has {that}"
                )
            frames.append({"file": shown(path.name), **source.metadata})
            others.update(dict.fromkeys(source.others))

    def read_frames(box: Box) -> np.ndarray:
        block = np.empty([s.stop - s.start for s in box], first.array.dtype)
        for number, path in enumerate(paths[box[0]]):
            with _one(path, select, shown(path)) as frame:
                block[number] = frame.array[box[1:]]
        return block

    shape = first.array.shape
    array = Lazy("the frames", (len(paths), *shape), first.array.dtype, read_frames, (1, *shape))
    return Source(array, first.name, list(others), {"frames": frames})
