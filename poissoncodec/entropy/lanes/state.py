"""The coder's state, for a writer or a reader."""

from poissoncodec.base.jit import records
from poissoncodec.base.scalars import int64, uint64
from poissoncodec.entropy.laws.tables import PRECISION

MOST_LANES = 32

_ROW = (uint64, MOST_LANES)
LANES = records(
    range=_ROW,  # shifted down by PRECISION
    point=_ROW,  # the sum of the writer's steps, or the reader's distance from the low end of the range
    at=_ROW,  # the next word
    limit=_ROW,  # the writer's first word, or the last `at` that the reader allows
    bucket=_ROW,  # the top bits of the reader's next quantile
    sizes=(int64, MOST_LANES),  # in bytes
    count=int64,  # a power of two
    turn=int64,  # how many symbols have been dealt
    raw_at=uint64,  # in bits
    raw_end=uint64,
    raw_in_lanes=int64,
    writing=int64,
    broken=int64,
    number_bits=int64,  # what `numbers` has taken
)

ONE, WORD, LOW_WORD = uint64(1), uint64(32), uint64(0xFFFFFFFF)
SHIFT, TOP = uint64(PRECISION), uint64((1 << PRECISION) - 1)
