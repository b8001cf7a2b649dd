"""pyramid.md: what a node splits, and the features that give the split its law."""

from dataclasses import dataclass
from math import prod

import numpy as np

from .fields import must
from .laws import Law, f32, law
from .rule import FIRST_ECHO, PROFILE, Rule

FADES = (0, 0.7, 0.94, 0.995)


def real(integer: int) -> np.float32:
    """Round once. From a Python int, NumPy would round to binary64 first."""
    return f32(np.int64(integer))


@dataclass
class Level:
    """The nodes of a level. The lists are in C order of `grid`."""

    grid: tuple[int, ...]
    axis: int
    side: int  # The unclipped length of a node along the axis.
    exposed: bool
    ceiling: int
    whole: list[int]
    live: list[int]
    left: list[int]

    def holes(self, i: int) -> int | None:
        """The node's holes, if it splits those."""
        holes = self.ceiling * self.live[i] - self.whole[i]
        return holes if self.exposed and 0 <= holes < self.whole[i] else None

    def n(self, i: int) -> int:
        if self.left[i] in (0, self.live[i]):
            return 0
        holes = self.holes(i)
        return self.whole[i] if holes is None else holes

    def left_child(self, i: int, k: int) -> int:
        if self.left[i] == self.live[i]:
            return self.whole[i]
        return k if self.holes(i) is None else self.ceiling * self.left[i] - k

    def even_lean(self, i: int) -> float:
        return float(2 * self.left[i] - self.live[i]) / float(max(self.live[i], 1))

    def in_group(self, i: int, width: int) -> bool:
        whole, live = self.whole[i], self.live[i]
        roomy = 0 < live < 65535 and (self.ceiling == 0 or self.ceiling * live >= 2 * whole)
        return 0 < whole < 2**width and live == 2 * self.left[i] and (roomy or not self.exposed)


class Echo:
    def __init__(self, e: int, grid: tuple[int, ...]) -> None:
        axis = len(grid) - 1 - e // 4
        self.fade, self.stride = f32(FADES[e % 4]), prod(grid[axis + 1 :])
        must(axis >= 0 and self.stride <= 2**17, "an echo has an axis, and a stride of at most 2^17")
        self.lines = [(f32(0),) * 4] * self.stride

    def features(self, i: int, n: np.float32) -> tuple[np.float32, np.float32]:
        D, N, Z, C = self.lines[i % self.stride]
        return D / (N + (n + 1 if self.fade < 0.9 else 16)), max(Z / (C + 1) + 0.5, f32(0))

    def hear(self, i: int, n: np.float32, d: np.float32) -> None:
        (D, N, Z, C), fade = self.lines[i % self.stride], self.fade
        self.lines[i % self.stride] = D * fade + d, N * fade + n, Z * fade + (d / n * d - 1), C * fade + 1


class Features:
    def __init__(self, level: Level, rule: Rule) -> None:
        self.level, self.rule = level, rule
        self.length, self.stride = level.grid[level.axis], prod(level.grid[level.axis + 1 :])
        used = {slot - slot % 2 for slot in rule.weights if slot >= FIRST_ECHO}
        self.echoes = {slot: Echo((slot - FIRST_ECHO) // 2, level.grid) for slot in used}

    def near(self, i: int, position: int, step: int) -> np.float32:
        level, other = self.level, i + step * self.stride
        there, v = 0 <= position + step < self.length, real(level.whole[i])
        if level.exposed:
            if there and level.live[other]:
                v = real(level.whole[other]) * (real(level.live[i]) / real(level.live[other]))
            if (holes := level.holes(i)) is not None:
                v = max(real(level.whole[i] + holes) - v, f32(0))
        elif there:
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
            PROFILE: f32(self.rule.profile[position] if self.rule.profile else 0),
            5: rough,
            6: (far_a - far_b) * (1 / (far_a + far_b + (n + n) + 2)),
            7: peak * scale * peak,
        }
        for slot, echo in self.echoes.items():
            features[slot], features[slot + 1] = echo.features(i, n)
        moved = [f32(0), f32(1)]  # Even slots move the lean, and odd ones the dispersion.
        for slot, weight in self.rule.weights.items():
            moved[slot % 2] += weight * features[slot]
        lean = self.level.even_lean(i) + float(moved[0])
        lean = min(lean, 0.999) if lean >= -0.999 else -0.999
        return law(self.level.n(i), lean, self.rule.tail, moved[1] if moved[1] >= 0.5 else 0.5)

    def hear(self, i: int, k: int) -> None:
        if self.echoes and (n := self.level.n(i)):
            d = f32((2 * k - n) - n * self.level.even_lean(i))
            for echo in self.echoes.values():
                echo.hear(i, real(n), d)
