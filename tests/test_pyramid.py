"""Each of the pyramid's tools pays on the data that it is for, and stays off plain Poisson data."""

import numpy as np
import pytest
from poissoncodec.models.pyramid.regions import regions_of
from scipy import stats

import poissoncodec as pc
from poissoncodec.base.geometry import Field
from poissoncodec.entropy import binomial
from poissoncodec.models import pyramid
from poissoncodec.models.pyramid.framing import unpack_head
from poissoncodec.models.pyramid.workspace import workspace


def ideal_bytes(counts, intensity):
    return -stats.poisson.logpmf(counts, intensity).sum() / np.log(256)


@pytest.mark.parametrize("mean", [0.01, 1, 100, 100_000])
def test_a_flat_field_is_near_its_entropy_and_one_region(mean):
    counts = np.random.default_rng(1).poisson(mean, (1000, 1000))
    data = pc.encode(counts)
    assert len(data) <= 1.005 * ideal_bytes(counts, mean) + 100
    assert len(pc.parse(data).regions) <= 16


@pytest.mark.parametrize("effort", ["default", "best"])
def test_row_and_column_factors_cost_little(effort):
    rng = np.random.default_rng(2)
    intensity = 30 * np.outer(rng.gamma(4, 0.25, 500), rng.gamma(4, 0.25, 600))
    counts = rng.poisson(intensity)
    assert len(pc.encode(counts, effort=effort)) <= 1.03 * ideal_bytes(counts, intensity)


def test_a_pattern_that_frames_share_is_sent_once():
    rng = np.random.default_rng(3)
    intensity = np.broadcast_to(rng.gamma(1, 5, (64, 64)), (128, 64, 64))
    counts = rng.poisson(intensity)
    assert len(pc.encode(counts)) <= 1.02 * ideal_bytes(counts, intensity)


def test_correlated_neighbours_cost_less_than_the_same_values_apart():
    events = np.random.default_rng(4).poisson(3, (401, 401))
    shared = events[1:, 1:] + events[:-1, 1:] + events[1:, :-1] + events[:-1, :-1]
    default, best = len(pc.encode(shared)), len(pc.encode(shared, effort="best"))
    assert best < default < 0.93 * ideal_bytes(shared, 12)
    assert np.array_equal(pc.decode(pc.encode(shared, effort="best")), shared)


def test_saturated_cells_are_nearly_free():
    rng = np.random.default_rng(5)
    dim = rng.poisson(20, (256, 256))
    counts = np.concatenate([dim, np.full((256, 256), 63)]).astype(np.uint8)
    data = pc.encode(counts)
    assert len(data) <= 1.02 * ideal_bytes(dim, 20)
    assert np.array_equal(pc.decode(data), counts)


def test_the_parse_in_a_file_is_the_encoders():
    intensity = np.full((300, 200), 5.0)
    intensity[70:151, 33:120] = 60
    counts = np.random.default_rng(6).poisson(intensity).astype(np.uint16)
    order, coded = pyramid.encode_whole(counts, None, False)
    tile, levels = Field(counts.shape, order), workspace.levels[: len(order) + 1]
    assert levels["flag_lean"][:-1].any()
    last = levels[np.flatnonzero(levels["flag_lean"][:-1])[-1]]
    flags = workspace.array("flags", last["flag_start"] + last["nodes"], np.uint8)
    chosen = regions_of(workspace.store(counts.size), levels, flags, tile)
    read, _ = pyramid.parse(coded.pieces, None, tile, coded.total)
    assert all(map(np.array_equal, chosen, read))
    assert len(read.count) < counts.size // 10


def test_long_pieces_have_several_lanes():
    counts = np.random.default_rng(7).poisson(5, (512, 512)).astype(np.uint16)
    pieces = pyramid.encode_whole(counts, None, False)[1].pieces
    assert len(unpack_head(pieces[0], True).sizes) == 1
    assert len(unpack_head(pieces[-1], False).sizes) > 1


@pytest.mark.parametrize("size", [2, 40, 100, 3000, 10**9, 10**17])
def test_binomial_tables_follow_the_formula(size):
    rng = np.random.default_rng(8)
    n, ratio = (rng.uniform(0.6, 1.5, 20_000) * size).astype(np.int64), np.full(20_000, 0.4)
    k = rng.binomial(n, ratio)
    symbols, extras = binomial.split(n, ratio, k)
    assert np.array_equal(binomial.join(n, ratio, symbols, extras), k)
    keys, bits = binomial.tables(n, ratio), np.log2(binomial.extra_size(n, ratio, symbols)).sum()
    for key in np.unique(keys):
        bits += (24 - np.log2(binomial.frequencies(key)[symbols[keys == key]])).sum()
    assert bits == pytest.approx(
        -stats.binom.logpmf(k, n, ratio).sum() / np.log(2)
        if size < 10**10
        else binomial.theory(n, ratio, k).sum(),
        rel=1e-3,
    )


@pytest.mark.parametrize("hot", [30, 1000])
def test_a_hot_pixel_costs_a_few_bytes(hot):
    rng = np.random.default_rng(9)
    counts = rng.poisson(0.01, (1024, 1024))
    clean = len(pc.encode(counts))
    counts.flat[rng.choice(counts.size, hot, replace=False)] = rng.integers(100, 20_000, hot)
    data = pc.encode(counts)
    assert len(data) <= clean + 16 * hot
    assert np.array_equal(pc.decode(data), counts)
    assert pc.verify(data).balanced
