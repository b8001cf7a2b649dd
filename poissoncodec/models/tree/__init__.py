"""The paper's multiscale tree (sections 3.1 and 4.1). spec/tree.md has the format.

The coder is imported on first use, because `reach` must work without numba.
"""

from collections.abc import Sequence

from poissoncodec.base.geometry import Field
from poissoncodec.models.streams import coder_of, first_byte

__getattr__ = coder_of(__name__)

# The top bit of a piece's first byte says that its steps are coded this many nodes at a time.
GROUPED, GROUP_NODES = 0x80, 1 << 16


def depth_of(piece: bytes) -> int:
    return first_byte(piece) & ~GROUPED


def reach(pieces: Sequence[bytes], tile: Field) -> int:
    return min(depth_of(pieces[-1]), len(tile.order)) if pieces else 0
