"""A user's description of the array: one JSON object, compressed."""

import json
from typing import Any

import numpy as np

from poissoncodec.base import zstd
from poissoncodec.base.limits import Limits
from poissoncodec.errors import CorruptError, LimitError, PmdlError


def pack(metadata: dict[str, Any] | None, limits: Limits) -> bytes:
    """The metadata's piece, which is empty when there is nothing to keep."""
    if metadata is not None and not isinstance(metadata, dict):
        raise PmdlError(f"metadata must be a dict, not {type(metadata).__name__}")
    if not metadata:
        return b""
    try:
        text = json.dumps(_plain(metadata, limits), separators=(",", ":")).encode()
    except LimitError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise PmdlError(f"metadata must be JSON: {error}") from None
    limits.require("metadata_bytes", len(text))
    return zstd.compress([text], zstd.THOROUGH)


def _plain(value: Any, limits: Limits) -> Any:
    """A value with Python's numbers, strings and lists in place of NumPy's."""
    if isinstance(value, dict):
        return {
            _plain(key, limits) if np.isscalar(key) else key: _plain(v, limits) for key, v in value.items()
        }
    if isinstance(value, list | tuple):
        return [_plain(item, limits) for item in value]
    if not isinstance(value, np.ndarray | np.generic) or isinstance(value, float | str):
        return value
    limits.require("metadata_bytes", value.size)  # Each item takes a byte at the least.
    kind = value.dtype.kind
    if hasattr(value, "unit"):
        raise TypeError("a quantity would lose its unit; give its value and its unit apart")
    if kind in "cmV":
        raise TypeError(f"it has no form for {value.dtype}")
    if kind in "MS":  # Dates become ISO 8601, and bytes, as in HDF5's attributes, text.
        value = value.astype(str) if kind == "M" else np.strings.decode(np.asarray(value), "utf-8")
    return _plain(value.tolist(), limits) if kind == "O" else value.tolist()


def unpack(piece: bytes, limits: Limits) -> dict[str, Any]:
    size = zstd.content_size(piece)
    limits.require("metadata_bytes", size)
    try:
        metadata = json.loads(zstd.decompress(piece, size).decode())
    except (ValueError, RecursionError):
        metadata = None
    if not isinstance(metadata, dict):
        raise CorruptError("the metadata is not a JSON object")
    return metadata
