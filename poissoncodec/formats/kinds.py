"""The table of file kinds, and the lazy import of each one's library."""

import contextlib
import importlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from poissoncodec.errors import PmdlError

ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


class Kind(NamedTuple):
    """`module` has `entries(path, stack)` and, when the kind is writable, `holds` and `write`."""

    title: str
    module: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()
    libraries: str = ""
    writable: bool = False
    sparse: bool = False  # It is written as a list of the cells that are not zero.

    def load(self) -> ModuleType:
        try:
            return importlib.import_module(f".{self.module}", __package__)
        except ModuleNotFoundError as error:
            raise PmdlError(
                f"{self.title} files need {error.name}; install it with: pip install {self.libraries}"
            ) from error


NPY = Kind("NumPy", "npy", (".npy",), (b"\x93NUMPY",), writable=True)
HDF5 = Kind(
    "HDF5", "hdf5", (".h5", ".hdf5", ".nxs"), (b"\x89HDF\r\n\x1a\n",), "h5py hdf5plugin", writable=True
)
ZARR = Kind("Zarr", "zarr", (".zarr",), (), "zarr", writable=True)
TEXT = Kind("text", "text", (".csv", ".tsv", ".txt", ".dat", ".tab"))
KINDS = (
    NPY,
    Kind("NumPy archive", "npz", (".npz",), writable=True, sparse=True),
    Kind("FITS", "fits", (".fits", ".fit", ".fts"), (b"SIMPLE  =",), "astropy", writable=True),
    HDF5,
    Kind(
        "TIFF",
        "tiff",
        (".tif", ".tiff"),
        (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
        "tifffile imagecodecs",
        writable=True,
    ),
    ZARR,
    Kind("CBF", "cbf", (".cbf",), (b"###CBF",), "fabio"),
    Kind("MRC", "mrc", (".mrc", ".mrcs", ".map", ".st", ".ali", ".rec"), (), "mrcfile"),
    Kind("Matrix Market", "mtx", (".mtx",), (b"%%MatrixMarket",), "scipy", writable=True, sparse=True),
    TEXT,
)


def is_store(folder: Path) -> bool:
    return any((folder / name).exists() for name in ZARR_MARKERS)


def by_suffix(path: Path) -> Kind | None:
    return next((kind for kind in KINDS if path.suffix.lower() in kind.suffixes), None)


@contextlib.contextmanager
def refusing(what: str) -> Iterator[None]:
    """Report whatever a library raises as one line. Libraries raise nearly anything on a damaged file."""
    try:
        yield
    except (PmdlError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise PmdlError(f"{what}: {shown(' '.join(cause.split()))}") from error


def quietly() -> warnings.catch_warnings:
    """Silence remarks on a header's style. Not for worker threads: the filters are global."""
    return warnings.catch_warnings(action="ignore")


def shown(text: object) -> str:
    """Text from a file, made safe for one line of a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))
