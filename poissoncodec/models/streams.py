"""What the paper's two models share. Each of their pieces is one byte and then one stream."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from poissoncodec.base.geometry import Field
from poissoncodec.errors import CorruptError
from poissoncodec.models.pieces import cuts

# The books allow 64 bits for the end of each stream. To keep that within 256 bits + 0.4% of a file, a tile
# has four streams and one more for each 2,000 bytes. Sizes are estimates, so they are given a margin of two.
FREE_STREAMS, BYTES_A_STREAM = 4, 4000
# A byte in front of a piece whose splits have exact tables. No piece with a stream starts with it otherwise.
EXACT = 0


def piece_ends(sizes: Sequence[float], first: int, blind: int) -> list[int]:
    """The step after each piece's last. Only the first `blind` steps can be decoded without the mask."""
    ends = cuts(sizes, first)
    if ends[0] > blind:
        ends.insert(0, blind)
    del ends[1 : max(len(ends) + 1 - FREE_STREAMS - int(sum(sizes) / BYTES_A_STREAM), 1)]
    return ends


def is_exact(piece: bytes) -> bool:
    return len(piece) > 1 and piece[0] == EXACT


def first_byte(piece: bytes) -> int:
    if not piece:
        raise CorruptError("a piece is empty")
    return piece[is_exact(piece)]


def require_version(pieces: Sequence[bytes], tile: Field, new_bits: int = 0) -> None:
    """Format 1 has no exact pieces, and none of `new_bits` in a first byte."""
    if tile.version == 1 and any(is_exact(piece) or first_byte(piece) & new_bits for piece in pieces):
        raise CorruptError("a piece has a form that its format lacks")


def coder_of(package: str) -> Callable[[str], Any]:
    """A `__getattr__` that takes a model's compiled functions from its `coding` module."""

    def function(name: str) -> Any:
        if name not in ("encode", "decode", "glimpse", "parse", "audit"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.coding"), name)

    return function
