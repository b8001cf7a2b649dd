"""constriction's range coder (32-bit words, 64-bit state, 24-bit tables), compiled, in interleaved lanes.

Each lane is a stream of its own, and symbols are dealt to the lanes in turn. This is the state that
`lane_writer` and `lane_reader` work on.
"""

from poissoncodec.base.jit import Record, inline, records
from poissoncodec.base.scalars import int64, uint64
from poissoncodec.entropy.tables import PRECISION

MOST_LANES = 32
# A symbol and its raw bits take at most 24 + 62 bits.
WORDS_A_SPLIT = 3

_ROW = (uint64, MOST_LANES)
LANES = records(
    range=_ROW,  # The reader keeps it shifted down by PRECISION.
    point=_ROW,  # the writer's low end of the range, or the reader's distance from it
    at=_ROW,
    carries=_ROW,  # out of the writer's point, since its last word
    # The reader's alone: the next symbol's quantile and its place in its table, and the next word.
    quantile=_ROW,
    low=_ROW,
    high=_ROW,
    word=_ROW,
    end=_ROW,
    sizes=(int64, MOST_LANES),  # in bytes
    count=int64,  # a power of two
    turn=int64,  # how many symbols have been dealt
    writing=int64,
    broken=int64,
    raw_bits=int64,  # what `numbers` has taken
)

ONE, WORD, LOW_WORD = uint64(1), uint64(32), uint64(0xFFFFFFFF)
SHIFT, TOP = uint64(PRECISION), uint64((1 << PRECISION) - 1)


@inline
def begin(lanes: Record, count: int, writing: bool) -> None:
    lanes.count, lanes.writing, lanes.turn, lanes.broken = count, writing, 0, False
    for lane in range(count):
        lanes.range[lane], lanes.point[lane], lanes.carries[lane], lanes.at[lane] = ~uint64(0), 0, 0, lane
