"""A user's description of the array: one JSON object, compressed."""

import json
from typing import Any

from poissoncodec.base import zstd
from poissoncodec.base.limits import Limits
from poissoncodec.errors import CorruptError, PmdlError


def pack(metadata: dict[str, Any] | None, limits: Limits) -> bytes:
    """The metadata's piece, which is empty when there is nothing to keep."""
    if metadata is not None and not isinstance(metadata, dict):
        raise PmdlError(f"metadata must be a dict, not {type(metadata).__name__}")
    if not metadata:
        return b""
    try:
        text = json.dumps(metadata, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise PmdlError(f"metadata must be JSON: {error}") from None
    limits.require("metadata_bytes", len(text))
    return zstd.compress([text], zstd.THOROUGH)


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
