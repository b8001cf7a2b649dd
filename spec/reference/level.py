"""pyramid.md: one level's flags, groups and other splits."""

from functools import cache

from .fields import must
from .laws import law
from .nodes import Level, Predictor
from .stream import Table
from .syntax import LevelHeader, Piece


def read_level(piece: Piece, level: Level, header: LevelHeader, homogeneous: list[bool]) -> list[int]:
    """Each node's left child, in C order. The level's flags are added to `homogeneous`."""
    filled = [i for i in level.nodes if level.whole[i]]
    if header.flag_rate:
        rest = 1 - abs(header.flag_rate - 16) / 16
        bias = 1 - rest * rest if header.flag_rate > 16 else rest * rest - 1
        for i in filled:
            homogeneous[i] |= law(0 if homogeneous[i] else 1, bias).read(piece.deal(), piece.raw) == 1
    left = read_groups(piece, level, header) if header.grouping else {}
    predictor = Predictor(level, header)
    for i in level.nodes if header.full and not header.grouping else filled:
        if i not in left:
            plain = homogeneous[i] or not header.tail
            split = law(level.n(i), level.even_bias(i), narrow=level.narrow) if plain else predictor.law(i)
            k = split.read(piece.deal(), piece.raw)
            predictor.update(i, k)
            left[i] = level.left_child(i, k)
            must(0 <= left[i] <= level.whole[i], "no count is negative")
    return [left.get(i, 0) for i in range(len(level.whole))]


def read_groups(piece: Piece, level: Level, header: LevelHeader) -> dict[int, int]:
    left, width = {}, 2 ** (header.grouping - 1)
    for start in range(0, len(level.nodes), 8 // width):
        run = level.nodes[start : start + 8 // width]
        shifts = {i: place * width for place, i in enumerate(run) if level.in_group(i, width)}
        if shifts or header.full:
            symbols, table = group_table(sum(level.whole[i] << at for i, at in shifts.items()), width)
            byte_of_k = symbols[piece.deal().symbol(table)]
            left.update({i: (byte_of_k >> at) % 2**width for i, at in shifts.items()})
    return left


@cache
def group_table(byte_of_n: int, width: int) -> tuple[list[int], Table]:
    if not byte_of_n:
        return [0, 0], Table.of_probabilities([1.0, 0.0])
    symbols, probabilities = [], []
    for byte in range(256):
        fields = [((byte_of_n >> at) % 2**width, (byte >> at) % 2**width) for at in range(0, 8, width)]
        if all(k <= n for n, k in fields):
            probability = 1.0
            for n, k in fields:
                for i in range(min(k, n - k)):
                    probability = probability * (n - i) / (i + 1)
                probability /= 2**n
            symbols.append(byte)
            probabilities.append(probability)
    return symbols, Table.of_probabilities(probabilities)
