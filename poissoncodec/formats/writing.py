"""From decoded blocks to a file, whose suffix names its format."""

import shutil
import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers, kinds, nexus, npy
from poissoncodec.formats.raw import Blocks, Shape


def check_output(path: Path, shape: Shape, dtype: np.dtype) -> kinds.Kind:
    """The kind of file that `path` names. Refuses one that cannot hold the array exactly."""
    kind = kinds.by_suffix(Path(path))
    if kind is None or not kind.writable:
        known = ", ".join(k.suffixes[0] for k in kinds.KINDS if k.writable)
        raise PmdlError(f"cannot write {kinds.shown(path)}: the formats that keep every value are {known}")
    if not kind.load().holds(tuple(shape), np.dtype(dtype)):
        raise PmdlError(f"{kind.title} cannot hold {np.dtype(dtype).name} of shape {tuple(shape)}; use .npy")
    if Path(path).is_dir() and any(Path(path).iterdir()) and not kinds.is_store(Path(path)):
        raise PmdlError(f"{kinds.shown(path)} is a folder of other files, so it is not replaced")
    return kind


def write(
    path: Path,
    shape: Shape,
    dtype: np.dtype,
    blocks: Blocks,
    metadata: dict[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write the array that `blocks` cover, in bounded memory. The name appears only when all is written."""
    from poissoncodec.base import atomic

    kind = check_output(path, shape, dtype)
    header = headers.fitting((metadata or {}).get(kind.module), shape)
    if kind is kinds.HDF5:
        header = nexus.self_contained(header)
    with atomic.output(Path(path), overwrite) as temporary:
        kind.load().write(Path(temporary), tuple(shape), np.dtype(dtype), blocks, header)


def write_pipe(pipe: IO[bytes], shape: Shape, dtype: np.dtype, blocks: Blocks) -> None:
    """Write .npy to a stream. Tiles do not arrive in the file's order, so they meet in a temporary file."""
    with tempfile.TemporaryFile() as file:
        npy.fill(file, tuple(shape), np.dtype(dtype), blocks)
        file.seek(0)
        shutil.copyfileobj(file, pipe)
    pipe.flush()
