"""Cuts a fitted pyramid into pieces, gives them lanes, and writes them."""

import bisect

import numpy as np

from poissoncodec.base.geometry import VERSION
from poissoncodec.models.pieces import cuts
from poissoncodec.models.pyramid.encode.build import Pyramid
from poissoncodec.models.pyramid.encode.write import END, FIRST, LANES, SIZES, Streams, write_levels
from poissoncodec.models.pyramid.framing import PIECE_LEVELS, Head, pack_head
from poissoncodec.models.pyramid.levels import PROFILE
from poissoncodec.models.pyramid.workspace import workspace

# A lane costs about three bytes, so a file has a few, and one more for each LANE_BYTES. Sizes are estimates,
# so that leaves a margin within the books' allowance.
LANE_BYTES = 2400
# The bytes from which a piece is worth 2, 4 and 8 lanes.
WORTH = (256, 1024, 32768)


def piece_ends(sizes: list[float], first: int, exposed: bool) -> list[int]:
    ends = cuts(sizes, first)
    if exposed and ends[0] != first:
        ends.insert(0, first)  # The live cells count from the second piece on.
    return sorted({*ends, PIECE_LEVELS}) if len(sizes) > PIECE_LEVELS else ends


def lane_counts(sizes: list[float], free: float) -> list[int]:
    """Give lanes to the last and largest pieces first, while a file with `free` streams can afford them."""
    spare, counts = int(free + sum(sizes) / LANE_BYTES) - len(sizes), [1] * len(sizes)
    for piece in range(len(sizes) - 1, 0, -1):
        if spare > 0:
            most = max(spare + 2 - piece, 2)  # A second lane gains the most, so one is left for each piece.
            counts[piece] = 1 << min(bisect.bisect(WORTH, sizes[piece]), most.bit_length() - 1)
            spare -= counts[piece] - 1
    return counts


def write_pieces(pyramid: Pyramid, ends: list[int], lanes: list[int], saturation: int) -> list[bytes]:
    """The pieces that end at these depths."""
    space, levels, scratch = workspace, pyramid.levels, workspace.scratch
    # A node has at most a flag and a symbol, of under a word each, and two words of raw bits.
    room = 2 * min(3 * pyramid.room.nodes + pyramid.room.lists, pyramid.total * len(levels))
    room += 2 * (PROFILE + 64) * len(levels)
    streams = Streams(
        space.array("slots", room, np.uint64),
        space.array("raw", room, np.uint32),
        space.array("out", 8 * room, np.uint8),
    )
    table = np.zeros((len(ends), SIZES + max(lanes)), np.int64)
    table[1:, FIRST], table[:, END], table[:, LANES] = ends[:-1], ends, lanes
    space.restart(VERSION)
    for wide, _, stop in pyramid.stages(0, ends[-1]):
        write_levels(pyramid.store(wide), levels, scratch, space.batches(wide), streams, table, stop)
    pieces, written, at = [], streams.out.data, 0
    for first, end, count, size, *sizes in table.tolist():
        head = Head(end - first, sizes[:count], saturation, pyramid.listed)
        pieces.append(pack_head(head, not first) + written[at : at + size])
        at += size
    return pieces
