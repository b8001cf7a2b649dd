"""The paper's multiscale tree (sections 3.1 and 4.1). spec/tree.md has the format.

The coder is imported on first use, because `reach` must work without numba.
"""

from collections.abc import Sequence

from poissoncodec.base.geometry import Field
from poissoncodec.models.streams import coder_of, first_byte

__getattr__ = coder_of(__name__)


def reach(pieces: Sequence[bytes], tile: Field) -> int:
    return min(first_byte(pieces[-1]), len(tile.order)) if pieces else 0
