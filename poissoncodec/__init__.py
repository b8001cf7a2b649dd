"""A lossless, progressive codec for arrays of counts."""

import importlib
from typing import TYPE_CHECKING, Any

from poissoncodec.container.limits import Limits
from poissoncodec.describing import Info, info
from poissoncodec.encoding import encode
from poissoncodec.errors import CorruptError, LimitError, PmdlError, TruncatedError
from poissoncodec.previewing import Preview, preview
from poissoncodec.reading import Reader, decode, load, open, salvage
from poissoncodec.saving import save
from poissoncodec.verifying import Report, verify

if TYPE_CHECKING:
    from poissoncodec.parsing import Parse, parse

__all__ = [
    "CorruptError",
    "Info",
    "LimitError",
    "Limits",
    "Parse",
    "PmdlError",
    "Preview",
    "Reader",
    "Report",
    "TruncatedError",
    "decode",
    "encode",
    "info",
    "load",
    "open",
    "parse",
    "preview",
    "salvage",
    "save",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name in ("Parse", "parse"):  # The parse's search needs numba, which is slow to import.
        return getattr(importlib.import_module("poissoncodec.parsing"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
