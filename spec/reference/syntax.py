"""pyramid.md: a piece's head and streams, a verbatim piece, and a level's header."""

import numpy as np

from .fields import Fields, frame, from_planes, must
from .laws import dequantise, f32
from .stream import RawBits, Stream

PROFILE, FIRST_HISTORY, SLOTS = 4, 8, 40


class Piece:
    def __init__(self, data: bytes, first: bool, version: int) -> None:
        fields = Fields(data)
        h, self.levels = divmod(fields.unsigned(), 32)
        must(self.levels and h <= (version if first else 5), "a piece's head is in range")
        count, option = 1 if first else 2**h, 0
        if first and h:
            option = fields.unsigned(4) if version == 1 else fields.varint()
            must(version == 1 or 0 < option < 2**32, "the first piece's option is in range")
        self.saturation, self.listed = (option, 0) if h == 1 else (0, option)
        self.size_bytes = None if version > 1 else 4 if len(data) >= 65536 else 2
        if self.size_bytes:
            sizes = [fields.unsigned(self.size_bytes) for _ in range(count - 1)]
            lanes = [*map(fields.take, sizes), fields.rest()]
        else:
            lanes = [*map(fields.take, [fields.varint() for _ in range(count)])]
        must(all(lanes), "a lane has at least 1 byte")
        self.lanes, self.dealt = [Stream(lane) for lane in lanes], 0
        self.raw = RawBits(fields.rest()) if version > 1 else None

    def deal(self) -> Stream:
        self.dealt += 1
        return self.lanes[(self.dealt - 1) % len(self.lanes)]


def is_verbatim(piece: bytes, version: int) -> bool:
    return version > 1 and bool(piece) and piece[0] % 32 == 0


def verbatim(piece: bytes, cells: int) -> list[int]:
    fields = Fields(piece)
    in_planes, octave = divmod(fields.unsigned() // 32, 4)
    colours, size = fields.varint(), 2**octave
    must(colours <= (0 if in_planes else 256), "a palette has at most 256 colours, and no planes")
    length = colours * size + cells if colours else cells * size
    data = frame(fields.rest(), range(length, length + 1))
    if not colours:
        return (from_planes(data, size) if in_planes else np.frombuffer(data, f"<u{size}")).tolist()
    palette, ranks = np.frombuffer(data, f"<u{size}", colours).tolist(), data[colours * size :]
    must(max(ranks) < colours, "each cell names a colour of the palette")
    return [palette[rank] for rank in ranks]


def number(stream: Stream | RawBits, g: int) -> int:
    w = g
    while w < 61 and stream.bits(1):
        w += 1
    return 2**w + stream.bits(w) - 2**g


def signed(stream: Stream | RawBits, g: int) -> int:
    half, odd = divmod(number(stream, g), 2)
    return -half - 1 if odd else half


class LevelHeader:
    def __init__(self, piece: Piece, latest: list[int], length: int, listed: bool) -> None:
        stream = piece.raw or piece.lanes[0]
        flagged = stream.bits(1)
        self.flag_rate = stream.bits(5) if flagged else 0
        must(not flagged or (self.flag_rate and not listed), "a flag_rate is not 0, nor a listed level's")
        self.grouping = 1 + stream.bits(2) if stream.bits(1) else 0
        self.full = stream.bits(1) if piece.raw and not listed else 0
        self.tail = 1 + stream.bits(2) if stream.bits(1) else 0
        must(self.tail <= 3, "a tail is at most 3")
        self.coefficients, self.profile = {}, []
        slot = -1
        while self.tail and (gap := number(stream, 1)):
            slot += gap
            must(slot < (FIRST_HISTORY if listed else SLOTS), "a slot is at most 39, or 7 in a listed level")
            sign = -1 if stream.bits(1) else 1
            latest[slot] += signed(stream, 2)
            must(1 <= latest[slot] <= 255, "a coefficient's quantised size is 1 to 255")
            self.coefficients[slot] = f32(sign * dequantise(latest[slot] - 200))
        if PROFILE in self.coefficients:
            must(length <= 8192, "a profile has at most 8192 entries")
            g = stream.bits(3)
            self.profile = [signed(stream, g) for _ in range(length)]
            must(max(map(abs, self.profile)) < 2**15, "a profile's entries are below 2^15 in size")
