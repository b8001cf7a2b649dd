"""The paper's rules in exact fractions, written for clarity and sharing nothing with the package."""

import itertools
import math
from fractions import Fraction

import numpy as np


def multinomial(counts, weights):
    """The probability of the counts, given their total."""
    counts, weights = [int(count) for count in counts], [int(weight) for weight in weights]
    chance = Fraction(math.factorial(sum(counts)), sum(weights) ** sum(counts))
    for count, weight in zip(counts, weights, strict=True):
        chance *= Fraction(weight**count, math.factorial(count))
    return chance


def chain(counts):
    """The probability of the counts under class 1."""
    return Fraction(1, math.prod(int(sum(counts[part:])) + 1 for part in range(len(counts) - 1)))


def bits(chance):
    return math.log2(chance.denominator) - math.log2(chance.numerator)


def cut(box, vertex):
    """The boxes that meet at a vertex, in C order."""
    sides = [
        [(low, at), (at, high)] if low < at < high else [(low, high)]
        for (low, high), at in zip(box, vertex, strict=True)
    ]
    return list(itertools.product(*sides))


def cells(array, box):
    return array[tuple(slice(*side) for side in box)]


def payload(counts, box):
    """The probability of a homogeneous box. Negative cells are marks."""
    values = cells(counts, box)
    live = values[values >= 0]
    return multinomial(live, np.ones(live.size)) if live.size else Fraction(1)


def class_chance(counts, box, vertex):
    """2^-Li for the class of a vertex."""
    parts = cut(box, vertex)
    totals = [cells(counts, part).clip(0).sum() for part in parts]
    return chain(totals) * math.prod(payload(counts, part) for part in parts)


def recursive(counts, box=None):
    """The leaves of section 4.2, and their length under the equal prior. The first class wins ties."""
    box = box or tuple((0, side) for side in counts.shape)
    if not cells(counts, box).clip(0).any():
        return [box], 0.0
    vertices = list(itertools.product(*itertools.starmap(range, box)))
    parts = cut(box, max(vertices, key=lambda vertex: class_chance(counts, box, vertex)))
    if len(parts) == 1:
        return [box], math.log2(len(vertices)) + bits(payload(counts, box))
    length = math.log2(len(vertices)) + bits(chain([cells(counts, part).clip(0).sum() for part in parts]))
    below = [recursive(counts, part) for part in parts]
    return sorted(leaf for leaves, _ in below for leaf in leaves), length + sum(more for _, more in below)


def tree(counts):
    """Sections 3.1 and 4.1: the intensity, the regions, and the length without the flags."""
    intensity = np.empty(counts.shape)

    def visit(box, block, mass):
        if block == 1:
            cells(intensity, box)[...] = mass
            return [box], 0.0
        parts = cut(box, [low + block // 2 for low, _ in box])
        totals, sizes = zip(*((cells(counts, p).sum(), cells(counts, p).size) for p in parts), strict=True)
        class_0, class_1 = multinomial(totals, sizes), chain(totals)
        shares = totals if class_1 > class_0 else sizes
        below = [
            visit(p, block // 2, mass * share / sum(shares)) for p, share in zip(parts, shares, strict=True)
        ]
        regions = [region for own, _ in below for region in own]
        plain = class_0 >= class_1 and len(regions) == len(parts)
        return [box] if plain else regions, bits(max(class_0, class_1)) + sum(more for _, more in below)

    whole = tuple((0, side) for side in counts.shape)
    regions, length = visit(whole, 1 << (max(counts.shape) - 1).bit_length(), counts.sum())
    return intensity, sorted(regions), length


def boxes(parse):
    """A parse's regions in the form used here."""
    rows = zip(parse.regions["start"].tolist(), parse.regions["stop"].tolist(), strict=True)
    return sorted(tuple(zip(start, stop, strict=True)) for start, stop in rows)


def small_arrays(amount, seed):
    """Series, images and cubes, from sparse to bright, with no common factor."""
    rng = np.random.default_rng(seed)
    while amount:
        axes = rng.integers(1, 4)
        shape = rng.integers(1, (20, 7, 4)[axes - 1] + 1, axes)
        counts = rng.poisson(rng.choice([0.3, 2, 20]) * rng.gamma(2, 0.5, shape) ** rng.integers(2))
        if np.gcd.reduce(counts, axis=None) == 1:
            amount -= 1
            yield counts
