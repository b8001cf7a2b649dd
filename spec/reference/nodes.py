"""pyramid.md: what a node splits, and the features that give the split its law."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from .fields import must
from .laws import Law, f32, law
from .syntax import FIRST_HISTORY, PROFILE, LevelHeader

FORGETTING = (0, 0.7, 0.94, 0.995)


def real(integer: int) -> np.float32:
    """Round once. From a Python int, NumPy would round to binary64 first."""
    return f32(np.int64(integer))


@dataclass
class Level:
    """The nodes of a level. `whole`, `live` and `left` are in C order of `grid`."""

    version: int
    narrow: bool
    grid: tuple[int, ...]
    axis: int
    side: int  # The unclipped length of a node along the axis.
    exposed: bool
    saturation: int
    listed: list[int] | None
    whole: list[int]
    live: list[int]
    left: list[int]

    @property
    def nodes(self) -> Sequence[int]:
        """The numbers of the nodes, in the level's sequence."""
        return range(len(self.whole)) if self.listed is None else self.listed

    def complement(self, i: int) -> int | None:
        """The node's complement, if it splits that."""
        complement = self.saturation * self.live[i] - self.whole[i]
        return complement if self.exposed and 0 <= complement < self.whole[i] else None

    def n(self, i: int) -> int:
        if self.left[i] in (0, self.live[i]):
            return 0
        complement = self.complement(i)
        return self.whole[i] if complement is None else complement

    def left_child(self, i: int, k: int) -> int:
        if self.left[i] == self.live[i]:
            return self.whole[i]
        return k if self.complement(i) is None else self.saturation * self.left[i] - k

    def even_bias(self, i: int) -> float:
        excess, live = 2 * self.left[i] - self.live[i], max(self.live[i], 1)
        if self.narrow and self.exposed:
            return float(real(excess) / real(live))
        bias = float(excess) / float(live)
        return float(f32(bias)) if self.narrow else bias

    def in_group(self, i: int, width: int) -> bool:
        whole, live = self.whole[i], self.live[i]
        roomy = 0 < live < 65535 and (self.saturation == 0 or self.saturation * live >= 2 * whole)
        return 0 < whole < 2**width and live == 2 * self.left[i] and (roomy or not self.exposed)


class History:
    def __init__(self, e: int, grid: tuple[int, ...]) -> None:
        axis = len(grid) - 1 - e // 4
        self.forgetting, self.stride = f32(FORGETTING[e % 4]), prod(grid[axis + 1 :])
        must(axis >= 0 and self.stride <= 2**17, "a history has an axis, and a stride of at most 2^17")
        self.lines = [(f32(0),) * 4] * self.stride

    def features(self, i: int, n: np.float32) -> tuple[np.float32, np.float32]:
        D, N, Z, C = self.lines[i % self.stride]
        return D / (N + (n + 1 if self.forgetting < 0.9 else 16)), max(Z / (C + 1) + 0.5, f32(0))

    def update(self, i: int, n: np.float32, d: np.float32) -> None:
        (D, N, Z, C), forgetting = self.lines[i % self.stride], self.forgetting
        self.lines[i % self.stride] = (
            D * forgetting + d,
            N * forgetting + n,
            Z * forgetting + (d / n * d - 1),
            C * forgetting + 1,
        )


class Predictor:
    def __init__(self, level: Level, header: LevelHeader) -> None:
        self.level, self.header = level, header
        self.rounded: type = f32 if level.narrow else float
        self.length, self.stride = level.grid[level.axis], prod(level.grid[level.axis + 1 :])
        used = {slot - slot % 2 for slot in header.coefficients if slot >= FIRST_HISTORY}
        self.histories = {slot: History((slot - FIRST_HISTORY) // 2, level.grid) for slot in used}

    def near(self, i: int, position: int, step: int) -> np.float32:
        level, other = self.level, i + step * self.stride
        there, v = 0 <= position + step < self.length, real(level.whole[i])
        if level.exposed:
            if there and level.live[other]:
                v = real(level.whole[other]) * (real(level.live[i]) / real(level.live[other]))
            if (complement := level.complement(i)) is not None:
                v = max(real(level.whole[i] + complement) - v, f32(0))
        elif there and level.listed is None:
            v, share = real(level.whole[other]), real(level.live[-1]) / real(level.side)
            if position + step == self.length - 1:
                v *= 1 / share
            elif position == self.length - 1:
                v *= share
        return v

    def law(self, i: int) -> Law:
        position, n = i // self.stride % self.length, real(self.level.n(i))
        a, b, far_a, far_b = (self.near(i, position, step) for step in (-1, 1, -2, 2))
        scale = 1 / (a + b + (n + n) + 2)
        gradient = (a - b) * scale
        rough = (a - n) * scale * (a - n) + (b - n) * scale * (b - n)
        peak = max(n + n - a - b, f32(0))
        features = {
            0: gradient,
            1: f32(1),
            2: gradient * (min(rough, f32(8)) * 0.125),
            3: n - 1,
            PROFILE: f32(self.header.profile[position] if self.header.profile else 0),
            5: rough,
            6: (far_a - far_b) * (1 / (far_a + far_b + (n + n) + 2)),
            7: peak * scale * peak,
        }
        for slot, history in self.histories.items():
            features[slot], features[slot + 1] = history.features(i, n)
        start, least = (1, 0.5) if self.level.version == 1 else (0, 2.0**-20)
        moved = [f32(0), f32(start)]  # Even slots move the bias, and odd ones the dispersion.
        for slot, coefficient in self.header.coefficients.items():
            moved[slot % 2] += coefficient * features[slot]
        bias, most = self.rounded(self.level.even_bias(i)) + self.rounded(moved[0]), self.rounded(0.999)
        bias = min(bias, most) if bias >= -most else -most
        dispersion = float(moved[1]) if moved[1] >= least else least
        return law(self.level.n(i), float(bias), self.header.tail, dispersion, least, self.level.narrow)

    def update(self, i: int, k: int) -> None:
        if self.histories and (n := self.level.n(i)):
            d = f32(self.rounded(2 * k - n) - self.rounded(n) * self.rounded(self.level.even_bias(i)))
            for history in self.histories.values():
                history.update(i, real(n), d)
