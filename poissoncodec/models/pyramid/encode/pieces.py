"""Cuts a fitted pyramid into pieces, gives them lanes, and writes them."""

import numpy as np

from poissoncodec.base.geometry import VERSION
from poissoncodec.entropy.lanes.writer import begin_streams, flush
from poissoncodec.models.pieces import cuts
from poissoncodec.models.pyramid.encode.build import Pyramid
from poissoncodec.models.pyramid.encode.write import Streams, write_levels
from poissoncodec.models.pyramid.framing import PIECE_LEVELS, Head, pack_head
from poissoncodec.models.pyramid.levels import PROFILE
from poissoncodec.models.pyramid.workspace import workspace

# A lane costs about three bytes, so a file has a few, and one more for each LANE_BYTES. Sizes are estimates,
# so that leaves a margin within the books' allowance.
LANE_BYTES = 2100
# The bytes from which a piece is worth 2, 4 and 8 lanes.
WORTH = {1: 256, 2: 1024, 4: 32768}


def piece_ends(sizes: list[float], first: int, exposed: bool) -> list[int]:
    ends = cuts(sizes, first)
    if exposed and ends[0] != first:
        ends.insert(0, first)  # The live cells count from the second piece on.
    return sorted({*ends, PIECE_LEVELS}) if len(sizes) > PIECE_LEVELS else ends


def lane_counts(sizes: list[float], free: float) -> list[int]:
    """Double the lanes that save the most time while the file, which has `free` streams, can afford it."""
    spare, counts = free + sum(sizes) / LANE_BYTES - len(sizes), [1] * len(sizes)
    doublings = [
        (size / lanes**2, piece, lanes)
        for piece, size in enumerate(sizes)
        for lanes, worth in WORTH.items()
        if piece and size >= worth
    ]
    for _, piece, lanes in sorted(doublings, reverse=True):
        if counts[piece] == lanes <= spare:
            spare, counts[piece] = spare - lanes, 2 * lanes
    return counts


def write_pieces(pyramid: Pyramid, ends: list[int], lanes: list[int], saturation: int) -> list[bytes]:
    """The pieces that end at these depths."""
    space, levels, scratch = workspace, pyramid.levels, workspace.scratch
    # A node has at most a flag and a symbol, of under a word each, and two words of raw bits.
    room = 2 * min(3 * pyramid.room.nodes + pyramid.room.lists, pyramid.total * len(levels))
    room += 2 * (PROFILE + 64) * len(levels)
    streams = Streams(space.array("slots", room, np.uint64), space.array("raw", room, np.uint32))
    out, pieces, depth = space.array("out", 8 * room, np.uint8), [], 0
    space.restart(VERSION)
    for end, count in zip(ends, lanes, strict=True):
        begin_streams(scratch.lanes, streams.raw, count, room)
        for wide, _, stop in pyramid.stages(depth, end):
            write_levels(pyramid.store(wide), levels, scratch, space.batches(wide), streams, stop)
        size = flush(scratch.lanes, streams.slots, streams.raw, out)
        head = Head(end - depth, space.lane_sizes[:count].tolist(), saturation, pyramid.listed)
        pieces.append(pack_head(head, not depth) + out[:size].data)
        depth = end
    return pieces
