"""The bits that a file takes, beside those that its laws predict."""

from dataclasses import dataclass, field

# The lines of the books.
LINES = ("total", "decisions", "splits", "payloads")


@dataclass
class Books:
    """Bits by line of `LINES`.

    `theory` comes from the formulas of the laws that the file names, and `tabled` from the coder's
    integer tables. `floor` is the part of `theory` that the tables' probability floor saves.
    `stream_bits` is the real length of the `streams` range-coded streams; the rest of a piece is framing.
    """

    theory: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LINES, 0.0))
    tabled: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LINES, 0.0))
    floor: float = 0.0
    streams: int = 0
    stream_bits: int = 0
