"""A file's header as JSON, and back. What comes back is a stranger's text, so none of it is trusted."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from poissoncodec.formats.raw import Shape

# netCDF, xarray and NeXus readers apply these attributes to the values; the last five rebuild HDF5 objects.
ACTIVE_ATTRIBUTES = frozenset(
    {"scale_factor", "add_offset", "_FillValue", "missing_value", "valid_range", "valid_min", "valid_max"}
    | {"_Unsigned", "dtype", "scaling_factor", "offset", "transform"}
    | {"CLASS", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates"}
)

log = logging.getLogger("poissoncodec")


def plain(value: Any) -> Any:
    """`value` in JSON's types. NaN and infinity, which JSON lacks, become text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | float):
        return value
    return int(value) if isinstance(value, int) else str(value).encode(errors="backslashreplace").decode()


def part(header: Mapping[str, Any], key: str, kind: type) -> Any:
    """`header[key]` if it is of this kind, or else an empty one."""
    return header[key] if isinstance(header.get(key), kind) else kind()


def inert(name: str) -> str:
    """The name under which an attribute is restored, so that no reader rescales or masks by it."""
    return f"original_{name}" if name in ACTIVE_ATTRIBUTES else name


def fitting(header: Any, shape: Shape) -> dict[str, Any]:
    """The header, unless it describes another shape: its coordinates would be wrong for a region."""
    if not isinstance(header, dict):
        return {}
    if header.get("shape", list(shape)) != list(shape):
        log.warning("the stored header describes the whole array, so it is left out of this part")
        return {}
    return header
