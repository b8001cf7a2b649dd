"""A slow decoder that follows the spec page by page, and shares no code with the package."""

from .container import decode
from .fields import Invalid, Unsupported

__all__ = ["Invalid", "Unsupported", "decode"]
