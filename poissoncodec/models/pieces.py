"""Where a tile's levels are cut into pieces."""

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
    whole, so_far, needed = sum(sizes), 0.0, 0.0
    for end, size in enumerate(sizes[:-1], 1):
        so_far += size
        if end >= first and so_far > needed and whole - so_far >= SCRAP_BYTES:
            ends.append(end)
            needed = so_far + max(so_far, min(7 * so_far, ROOMY_BYTES))
    return [*ends, len(sizes)]
