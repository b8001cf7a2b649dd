"""pyramid.md: a piece's lanes, and a level's rule."""

from .fields import Fields, must
from .laws import f32, ladder
from .stream import Stream

PROFILE, FIRST_ECHO, SLOTS = 4, 8, 40


class Piece:
    def __init__(self, data: bytes, first: bool) -> None:
        fields = Fields(data)
        h, self.levels = divmod(fields.unsigned(), 32)
        must(self.levels and h <= (1 if first else 5), "a piece's head is in range")
        self.ceiling = fields.unsigned(4) if first and h else 0
        self.size_bytes = 4 if len(data) >= 65536 else 2
        sizes = [] if first else [fields.unsigned(self.size_bytes) for _ in range(2**h - 1)]
        lanes = [*map(fields.take, sizes), fields.rest()]
        must(all(lanes), "a lane has at least 1 byte")
        self.lanes, self.dealt = [Stream(lane) for lane in lanes], 0

    def deal(self) -> Stream:
        self.dealt += 1
        return self.lanes[(self.dealt - 1) % len(self.lanes)]


def number(stream: Stream, g: int) -> int:
    w = g
    while w < 61 and stream.bits(1):
        w += 1
    return 2**w + stream.bits(w) - 2**g


def signed(stream: Stream, g: int) -> int:
    half, odd = divmod(number(stream, g), 2)
    return -half - 1 if odd else half


class Rule:
    def __init__(self, stream: Stream, latest: list[int], length: int) -> None:
        flagged = stream.bits(1)
        self.flag_lean = stream.bits(5) if flagged else 0
        must(self.flag_lean or not flagged, "a flag_lean that is read is not 0")
        self.grouping = 1 + stream.bits(2) if stream.bits(1) else 0
        self.tail = 1 + stream.bits(2) if stream.bits(1) else 0
        must(self.tail <= 3, "a tail is at most 3")
        self.weights, self.profile = {}, []
        slot = -1
        while self.tail and (gap := number(stream, 1)):
            slot += gap
            must(slot < SLOTS, "a slot is at most 39")
            sign = -1 if stream.bits(1) else 1
            latest[slot] += signed(stream, 2)
            must(1 <= latest[slot] <= 255, "a weight's rung is 1 to 255")
            self.weights[slot] = f32(sign * ladder(latest[slot] - 200))
        if PROFILE in self.weights:
            must(length <= 8192, "a profile has at most 8192 entries")
            g = stream.bits(3)
            self.profile = [signed(stream, g) for _ in range(length)]
            must(max(map(abs, self.profile)) < 2**15, "a profile's entries are below 2^15 in size")
