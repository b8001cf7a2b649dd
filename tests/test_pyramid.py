"""Each of the pyramid's tools pays on the data that it is for, and stays off plain Poisson data."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import poissoncodec as pc
from poissoncodec.base.geometry import Field
from poissoncodec.entropy import binomial
from poissoncodec.entropy.laws.keys import FIRST_GROUP
from poissoncodec.entropy.laws.tables import thread_tables
from poissoncodec.models import PYRAMID
from poissoncodec.models.pyramid.decode import Decoder
from poissoncodec.models.pyramid.encode import tile as encoder
from poissoncodec.models.pyramid.framing import unpack_head
from poissoncodec.tiles.archive import opened
from tests.support import ROOT, block_sums, round_trip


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


def disc(outside, inside):
    y, x = np.mgrid[:256, :256]
    intensity = np.where(np.hypot(y - 120, x - 100) < 70, inside, outside)
    return intensity, np.random.default_rng(6).poisson(intensity).astype(np.uint16)


def test_flags_shorten_a_field_that_is_calm_in_part_and_are_regions_of_its_parse(rng, monkeypatch):
    counts = np.hstack([rng.poisson(20, (256, 128)), rng.negative_binomial(3, 0.13, (256, 128))])
    order, coded = PYRAMID.encode_whole(counts, None, int(counts.max()), False)
    tile = Field(counts.shape, order)
    decoder = Decoder(None, tile, coded.total).read(coded.pieces)
    (level,) = decoder.levels[decoder.levels["flag_rate"] > 0]
    flags = decoder.store.flags[: level["nodes"]].reshape(level["extent"][:2]).copy()
    side = 1 << level["halvings"][:2]
    regions, _ = PYRAMID.parse(coded.pieces, None, tile, coded.total)
    smaller = (regions.stop - regions.start < np.minimum(side, counts.shape - regions.start)).any(axis=1)
    assert flags.mean() > 0.4 and not flags[tuple((regions.start[smaller] // side).T)].any()
    monkeypatch.setattr(encoder, "propose_flags", lambda *_: None)
    assert sum(map(len, coded.pieces)) < sum(
        map(len, PYRAMID.encode_whole(counts, None, int(counts.max()), False)[1].pieces)
    )


@pytest.mark.parametrize("scale", [0.2, 1, 10])
def test_the_parse_in_a_file_is_near_that_of_a_search(scale):
    intensity, counts = disc(scale, 6 * scale)
    stored, searched = pc.parse(pc.encode(counts)), pc.parse(counts)
    assert len(stored.regions) <= 3 * len(searched.regions)
    assert ((stored.intensity() - intensity) ** 2).sum() <= 2 * (
        (searched.intensity() - intensity) ** 2
    ).sum()


def test_a_format_1_file_parses_by_the_same_rule():
    path = ROOT / "corpus" / "golden" / "good-flat-four.pmdl"
    assert pc.info(path).version == 1
    assert len(pc.parse(path).regions) == len(pc.parse(pc.encode(pc.load(path))).regions) == 1


@pytest.mark.parametrize("effort", ["default", "best"])
def test_a_common_factor_hides_no_lone_bright_cell(effort):
    counts = np.array([100] * 50 + [200] + [100] * 49)
    assert pc.parse(pc.encode(counts, effort=effort)).intensity()[49:52].tolist() == [100, 200, 100]


def test_long_pieces_have_several_lanes():
    counts = np.random.default_rng(7).poisson(5, (512, 512)).astype(np.uint16)
    pieces = PYRAMID.encode_whole(counts, None, int(counts.max()), False)[1].pieces
    assert len(unpack_head(pieces[0], True, 2).sizes) == 1
    assert len(unpack_head(pieces[-1], False, 2).sizes) >= 4


@pytest.mark.parametrize("shape", [(200_000,), (300, 701), (3, 250, 333), (5, 7, 9, 601)])
@pytest.mark.parametrize("mean", [0.0002, 0.02])
def test_a_sparse_tile_is_listed_and_previews_at_every_level(shape, mean):
    rng = np.random.default_rng(10)
    counts = rng.poisson(mean, shape).astype(np.int32)
    counts.flat[rng.integers(counts.size, size=3)] = 9000
    counts[..., -3:-1] = -1
    counts.flat[-1] = 2
    data = round_trip(counts)
    with opened(data) as archive:
        assert archive.is_listed(archive.tile(0))
    assert pc.verify(data, against=counts).balanced
    for level in range(len(archive.geometry.order) + 1):
        view = pc.preview(data, level=level)
        assert np.array_equal(view.sums, block_sums(counts, view.block))


@pytest.mark.parametrize("mean", [3e4, 1e6, 3e8, 1e12])
@pytest.mark.parametrize("marked", [False, True])
def test_counts_pass_from_wide_rows_to_narrow_ones_at_any_level(mean, marked):
    counts = np.random.default_rng(11).poisson(mean, (300, 333))
    ideal = counts.size * (np.log2(2 * np.pi * np.e * mean) / 16)
    counts[:, 100:102] = -1 if marked else counts[:, 100:102]
    data = round_trip(counts)
    assert len(data) < 1.01 * ideal and pc.verify(data).balanced


def test_the_books_take_nothing_off_for_rare_symbols():
    rng = np.random.default_rng(12)
    counts = rng.poisson(rng.pareto(0.7, (200, 200)) * 50)
    report = pc.verify(pc.encode(counts))
    assert report.floor_bits == 0
    assert abs(report.measured_bits - report.theory_bits) <= 0.001 * report.theory_bits + 64 * report.streams


def test_a_wrong_table_unbalances_the_default_model(rng):
    """The data stay intact, because encoder and decoder share the mistake."""

    def balanced():
        counts = rng.poisson(3, (200, 200))
        before = pc.verify(pc.encode(counts, threads=1), threads=1).balanced
        tables = thread_tables()[0]
        for start in tables["start"][tables["start"] > 0]:
            cumulative = tables["cumulative"][start : start + 257]
            cumulative = cumulative[: np.argmax(cumulative == 1 << 24) + 1]
            cumulative[1:-1] = np.linspace(0, 1 << 24, len(cumulative))[1:-1] // 4 + cumulative[1:-1] // 4 * 3
            tables["lookup"][4 * start : 4 * start + 256] = 0
        entries = tables["start"][FIRST_GROUP:, None] + tables["rank"]
        low, high = tables["cumulative"][entries], tables["cumulative"][entries + 1]
        tables["bounds"].reshape(len(entries), -1, 2)[:, :256] = np.stack([low, high], axis=-1)
        return before, pc.verify(pc.encode(counts, threads=1), against=counts, threads=1).balanced

    with ThreadPoolExecutor(1) as pool:  # Each thread has tables of its own.
        assert pool.submit(balanced).result() == (True, False)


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
