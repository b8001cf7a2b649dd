"""The paper's adaptive recursive parsing (sections 3.2 and 4.2). spec/recursive.md has the format.

The coder is imported on first use, because `reach` must work without numba.
"""

from collections.abc import Sequence

from poissoncodec.base.geometry import Field
from poissoncodec.models.streams import coder_of, first_byte

__getattr__ = coder_of(__name__)

# The low seven bits of a piece's first byte count generations. The two highest values say that the piece
# has the last of the cuts, or the payload too. The top bit of the first piece's byte names the prior.
GENERATIONS, PAYLOAD = 126, 127


def stage(piece: bytes) -> int:
    return first_byte(piece) & PAYLOAD


def depth_of(reached: int, tile: Field) -> int:
    """A generation counts as a level, but the last level is the payload and the one before it all cuts."""
    levels = len(tile.order)
    return (
        levels
        if reached == PAYLOAD
        else max(levels - 1 if reached == GENERATIONS else min(reached, levels - 2), 0)
    )


def reach(pieces: Sequence[bytes], tile: Field) -> int:
    return depth_of(stage(pieces[-1]), tile) if pieces else 0
