"""Where a tile's levels are cut into pieces."""

import bisect
import itertools
from collections.abc import Sequence

# A piece costs about eight bytes of framing, so small ones grow eightfold until they reach this size.
ROOMY_BYTES = 2048
# Less than this is not worth a piece of its own at the end of a tile.
SCRAP_BYTES = 128


def cuts(sizes: Sequence[float], first: int) -> list[int]:
    """Group steps of the given sizes in bytes, and return where each group ends.

    The first group has `first` steps. Each later one at least doubles the bytes so far.
    """
    ends: list[int] = []
    so_far = list(itertools.accumulate(sizes, initial=0.0))
    end = bisect.bisect(so_far, 0.0, max(first, 1))
    while end < len(sizes) and so_far[-1] - (done := so_far[end]) >= SCRAP_BYTES:
        ends.append(end)
        end = bisect.bisect(so_far, done + max(done, min(7 * done, ROOMY_BYTES)), end + 1)
    return [*ends, len(sizes)]
