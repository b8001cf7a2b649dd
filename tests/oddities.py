"""Seeded arrays of odd shapes, masks and tiles, whose blocks have halves of very unequal weight."""

import numpy as np


def odd_case(seed):
    """(counts, tile)"""
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    # One cell past a power of two makes the most unequal halves.
    short = rng.choice([1, 2, 3, 3, 5, 5, 6, 7, 9, 17, 33], rng.integers(4)).tolist()
    shape = tuple(rng.permutation([*short, max(rng.integers(60_000) // int(np.prod(short)), 3)]).tolist())
    mean = 10 ** one_of(rng.uniform(-2, 5), rng.uniform(0, 2.5))
    flat, ramp = np.full(shape, mean), np.broadcast_to(np.linspace(0, mean, shape[-1]), shape)
    noise = rng.poisson(one_of(flat, flat, flat * rng.gamma(20, 1 / 20, shape), ramp))
    pattern = int(mean) + np.indices(shape).sum(0) % rng.integers(1, 5) * int(mean**0.5)
    counts = one_of(noise, noise, noise, pattern)
    period = rng.integers(2, 40)
    stripes = np.arange(shape[-1]) % period > rng.integers(period)
    counts[..., one_of(False, rng.random(shape) < rng.random(), stripes)] = -1
    tile = one_of(shape, shape, tuple(one_of(side, side, 8, 64, 4096) for side in shape))
    # Each tile adds to the allowance, so a file of many shows nothing.
    return counts, tile if np.ceil(np.divide(shape, tile)).prod() <= 30 else None
