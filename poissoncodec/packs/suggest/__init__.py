"""Suggests where a file holds arrays. A wrong suggestion costs size and never data.

Each module's `arrays(path)` yields a `Found` for each array, or the reason why one is out of reach.
"""

import importlib
import os
import warnings
from typing import NamedTuple

from poissoncodec.packs.found import Found
from poissoncodec.packs.manifest import BYTE_OFFSET, MAX_ROW_BYTES
from poissoncodec.packs.unwrap import WRAPPERS
from poissoncodec.values.dtypes import CODES

# Why a file's bytes went through Zstandard.
UNKNOWN = "not a format whose counts are coded"
NO_COUNTS = "no counts found"
DAMAGED = "damaged, or not laid out as usual"
COMPRESSED = "compressed already"
WRAPPED = "compressed already; --unwrap would store what is inside"
FILTERED = "compressed HDF5; `poissoncodec repack` would shrink it and keep it HDF5"
NOT_SMALLER = "Zstandard does as well"
LACKING = "its reader is not installed; pip install 'poissoncodec[{}]' would code its counts"

# A smaller array does not repay a .pmdl of its own.
LEAST_BYTES = 256
# Each module's signatures, with their offsets. HDF5 may follow a user block. The extras have the same names.
_SIGNATURES = {
    "cbf": [(0, b"###CBF")],
    "fits": [(0, b"SIMPLE  =")],
    "npy": [(0, b"\x93NUMPY")],
    "tiff": [(0, b"II*\0"), (0, b"MM\0*"), (0, b"II+\0"), (0, b"MM\0+")],
    "hdf5": [(at, b"\x89HDF\r\n\x1a\n") for at in (0, 512, 1024, 2048, 4096)],
    "mrc": [(208, b"MAP ")],
}
_START_BYTES = 4104
# Cameras often leave MRC's signature out.
_SUFFIXES = {".cbf": "cbf", ".mrc": "mrc", ".mrcs": "mrc", ".st": "mrc"}


class Suggestion(NamedTuple):
    """`reason` is for the user, if no array is taken."""

    arrays: list[Found]
    reason: str


def suggest(path: str, name: str) -> Suggestion:
    """Read a file's headers. Not for worker threads, since the filters of warnings are global."""
    with open(path, "rb") as file:
        start = file.read(_START_BYTES)
    suffix = os.path.splitext(name)[1].lower()
    if suffix in WRAPPERS and start.startswith(WRAPPERS[suffix]):
        return Suggestion([], WRAPPED)
    signed = (kind for kind, marks in _SIGNATURES.items() if any(start.startswith(m, at) for at, m in marks))
    if not (kind := next(signed, _SUFFIXES.get(suffix))):
        return Suggestion([], UNKNOWN)
    arrays, reason = [], NO_COUNTS
    with warnings.catch_warnings(action="ignore"):
        try:
            reader = importlib.import_module(f"{__name__}.{kind}")
        except ImportError:
            return Suggestion([], LACKING.format(kind))
        try:
            for found in reader.arrays(path):
                if isinstance(found, str):
                    reason = found
                elif _sound(found):
                    arrays.append(found)
        except Exception:  # Libraries raise nearly anything on a damaged file. What came before it stands.
            reason = DAMAGED
    return Suggestion(arrays, reason)


def _sound(found: Found) -> bool:
    if found.dtype not in CODES or not found.shape or min(found.shape) < 1 or found.size < LEAST_BYTES:
        return False
    if found.column and found.column.row > MAX_ROW_BYTES:
        return False
    rising = all(a + size <= b for (a, size), (b, _) in zip(found.extents, found.extents[1:], strict=False))
    if found.form == BYTE_OFFSET:
        return found.cells <= found.size <= 7 * found.cells
    return rising and found.size == found.cells * found.dtype.itemsize
