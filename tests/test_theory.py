"""The bits written are those that the paper's formulas predict."""

import functools
import math
import tracemalloc

import constriction
import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec import models
from poissoncodec.base.geometry import Field, levels_of, rounds
from poissoncodec.base.jit import kernel
from poissoncodec.entropy import batches, binomial, omega
from poissoncodec.entropy.books import Books
from poissoncodec.entropy.classes import saving
from poissoncodec.entropy.laws.keys import FIRST_NORMAL, KEYS
from poissoncodec.models import exact
from poissoncodec.models.streams import is_exact
from poissoncodec.models.tree import GROUPED
from poissoncodec.models.tree.decide import decide, prefers_class_1
from poissoncodec.models.tree.levels import Children
from poissoncodec.tiles.archive import opened
from tests import paper
from tests.oddities import odd_case
from tests.support import SHARED, block_sums, round_trip, run_python, scene

PAPER_MODELS = ("tree", "recursive")
CORPUS = sorted((SHARED / "corpus").glob("*.npz"))


@kernel
def compiled_saving(counts, weights):
    return saving(counts, weights, np.int64(0), len(counts))


def lengths(counts, weights):
    """(L0, L1) in bits, as the encoders work them out."""
    saved, choices = compiled_saving(np.array(counts), np.array(weights))
    return saved / math.log(2) + math.log2(choices), math.log2(choices)


def field(counts):
    return Field(counts.shape, rounds(levels_of(counts.shape)))


def books_of(model, counts, live=None, **options):
    coder, books = models.load(model), Books()
    total, pieces, _ = coder.encode(counts, live, field(counts), 4, False, **options)
    assert np.array_equal(coder.audit(pieces, live, field(counts), total, books), counts)
    return books


def assert_balanced(report):
    allowance = 0.001 * report.theory_bits + 64 * report.streams
    assert abs(report.measured_bits - (report.theory_bits - report.floor_bits)) <= allowance
    assert allowance <= 0.005 * report.theory_bits + 256
    assert report.balanced


@pytest.mark.parametrize(
    ("counts", "class_0", "class_1"), [((1, 9), 6.678072, 3.459432), ((7, 1, 0, 2), 11.508147, 7.044394)]
)
def test_check_values_of_a_split(counts, class_0, class_1):
    assert lengths(counts, [1] * len(counts)) == pytest.approx((class_0, class_1), abs=1e-6)
    books = books_of("tree", np.array(counts).reshape((2,) * (len(counts) // 2)))
    assert (books.theory["splits"], books.theory["payloads"]) == pytest.approx((class_1, 0), abs=1e-6)


def test_check_values_of_a_series():
    series = np.array([1, 0, 2, 9, 11])
    whole = lengths(series, [1] * 5)[0]
    assert whole == pytest.approx(23.671277, abs=1e-6)
    for at, expected in enumerate([23.375455, 15.244630, 10.397129, 19.218640], 1):
        class_0, class_1 = lengths([series[:at].sum(), series[at:].sum()], [at, 5 - at])
        assert whole - class_0 + class_1 == pytest.approx(expected, abs=1e-6)
        assert paper.bits(paper.class_chance(series, ((0, 5),), (at,))) == pytest.approx(expected, abs=1e-6)
    theory = books_of("recursive", series).theory
    assert theory["splits"] + theory["payloads"] == pytest.approx(10.397129, abs=1e-6)


@pytest.mark.parametrize("model", PAPER_MODELS)
def test_the_total_goes_in_elias_omega(model):
    assert omega.encode(16).to01() == "10100100000"
    assert pc.verify(pc.encode(np.array([7, 8]), model)).lines["total"] == (11, 11)


def test_lengths_stay_accurate_for_huge_counts():
    half, away = 1 << 59, 3 << 29  # Three sigma.
    normal = (4.5 + 0.5 * math.log(math.pi * half)) / math.log(2)
    assert lengths([half + away, half - away], [1, 1])[0] == pytest.approx(normal, abs=1e-4)


@pytest.mark.parametrize("weights", [(1, 1), (4, 1), (1, 1, 1, 1), (16, 4, 12, 3), (999_999_999, 10**9)])
def test_the_tree_decides_exactly_and_gives_ties_to_class_0(weights):
    splits = [each for each in np.ndindex((40 if len(weights) == 2 else 7,) * len(weights)) if any(each)]
    expected = [paper.chain(each) > paper.multinomial(each, weights) for each in splits]
    family = Children(np.full(len(splits), len(weights)), np.arange(0), np.tile(weights, len(splits)))
    assert decide(family, np.ravel(splits))[0].tolist() == expected
    assert [prefers_class_1(each, weights) for each in splits] == expected


def test_a_lone_count_in_a_series_needs_no_flags():
    theory = books_of("tree", np.eye(1, 1024, 77, dtype=np.int64)[0]).theory
    assert (theory["decisions"], theory["splits"], theory["payloads"]) == pytest.approx((0, 0, 10))


def test_the_trees_books_have_the_papers_length():
    for counts in paper.small_arrays(60, seed=1):
        theory = books_of("tree", counts).theory
        assert theory["splits"] + theory["payloads"] == pytest.approx(paper.tree(counts)[2])


def test_the_recursive_books_have_the_papers_length():
    for counts in paper.small_arrays(40, seed=2):
        books = books_of("recursive", counts, prior="equal")
        assert sum(books.theory.values()) == pytest.approx(paper.recursive(counts)[1])


@pytest.mark.campaign
@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
def test_measured_arrays_round_trip_and_balance(path, model):
    counts = np.load(path)["counts"]
    data = pc.encode(counts, model)
    assert pc.info(data).model == model
    assert_balanced(pc.verify(data, against=counts))


def hard_arrays():
    rng = np.random.default_rng(3)
    yield from (rng.poisson(mean, (150, 131)) for mean in (0.003, 1, 300, 1e5, 1e13))
    yield scene((90, 77), marks=True)
    yield scene((3, 4, 5, 2, 6, 7), marks=True)
    yield scene((2,) * 14)
    yield rng.poisson(1 + np.arange(5000) % 2 * 500)
    yield rng.poisson(rng.gamma(0.3, 1e4, 3000))
    yield np.where(rng.random((64, 64)) < 0.9, -1, rng.poisson(40, (64, 64)))
    yield np.array([0, 1, (1 << 61) + 5, 0, 1 << 60])


@pytest.mark.parametrize("model", PAPER_MODELS)
def test_hard_arrays_round_trip_and_balance(model):
    for counts in hard_arrays():
        data = round_trip(counts, model=model)
        report = pc.verify(data)
        assert report.model == model
        assert_balanced(report)
        assert sum(measured for _, measured in report.lines.values()) == pytest.approx(8 * len(data))


def pieces_of(data):
    with opened(data) as archive:
        return [piece for number in range(archive.geometry.tiles) for piece in archive.tile(number).pieces]


@pytest.mark.parametrize("seed", [4, 7, 150, 159, 172, 315, 492])
def test_trees_that_the_shared_tables_would_unbalance(seed, monkeypatch):
    counts, tile = odd_case(seed)
    assert_balanced(pc.verify(pc.encode(counts, "tree", tile=tile), against=counts))
    monkeypatch.setattr(exact, "SLACK_BITS", math.inf)
    assert not pc.verify(pc.encode(counts, "tree", tile=tile)).balanced


@pytest.mark.campaign
@pytest.mark.parametrize("model", PAPER_MODELS)
def test_odd_shapes_masks_and_tiles_balance(model):
    for seed in range(500):
        counts, tile = odd_case(seed)
        assert pc.verify(pc.encode(counts, model, tile=tile), against=counts).balanced, seed


@pytest.mark.parametrize("model", PAPER_MODELS)
def test_exact_tables_code_hard_arrays(model, monkeypatch):
    monkeypatch.setattr(exact, "SLACK_BITS", -math.inf)
    for counts in hard_arrays():
        counts = counts[..., :20] if counts.size > 5000 else counts[:200]
        data = pc.encode(counts, model)
        assert all(map(is_exact, pieces_of(data)))
        assert_balanced(pc.verify(data, against=counts))


@pytest.mark.parametrize("n", [1, 64, 300, 1030, 10**5, 10**12, (1 << 62) - 1])
@pytest.mark.parametrize("ratio", [0.5, 2 / 3, 0.01, 1 - 2.0**-31])
def test_exact_tables_follow_the_formula_at_every_count(n, ratio):
    for sigmas in (0, -1, 0.4, 2, -math.inf):
        away = max(sigmas * math.sqrt(n * ratio * (1 - ratio)), -n) if n > 1 else 0
        k, back = np.full(9, min(max(round(n * ratio + away), 0), n)), np.zeros(9, np.int64)
        writer, books, law = exact._ExactWriter(), Books(), (np.full(9, n), np.full(9, ratio))
        writer.binomials("payloads", *law, k, True)
        exact._ExactReader(writer.finish(), books).binomials("payloads", *law, back, False)
        assert np.array_equal(back, k)
        if sigmas > -math.inf:
            assert books.tabled["payloads"] == pytest.approx(books.theory["payloads"], 5e-4, 1e-3)


def test_a_large_tree_is_coded_in_groups_in_little_memory(rng):
    counts = rng.poisson(2, (2000, 2001)).astype(np.int16)
    counts[100:200, 300:500] += 9
    counts[:, 700:703] = -1
    pc.decode(pc.encode(counts[:40], "tree"))  # Compiling is not what is measured.
    tracemalloc.start()
    try:
        data = round_trip(counts, model="tree")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25 * counts.size
    assert pieces_of(data)[-1][0] & GROUPED
    view = pc.preview(data, level=20)
    assert np.array_equal(view.sums, block_sums(counts, view.block))


def test_groups_change_no_region(monkeypatch):
    counts = scene((600, 601), marks=True)
    grouped = pc.parse(data := pc.encode(counts, "tree"))
    assert pieces_of(data)[-1][0] & GROUPED
    assert_balanced(pc.verify(data, against=counts))
    monkeypatch.setattr("poissoncodec.models.tree.coding.GROUP_NODES", math.inf)
    monkeypatch.setattr("poissoncodec.models.tree.coding.groups", lambda nodes: [slice(None)])
    assert not pieces_of(whole := pc.encode(counts, "tree"))[-1][0] & GROUPED
    assert pc.parse(whole).regions.tobytes() == grouped.regions.tobytes()


def test_the_floor_is_a_line_of_its_own():
    report = pc.verify(pc.encode(1 + np.arange(1 << 17) % 2 * 59, "recursive"))
    assert report.floor_bits > 0.4 * report.theory_bits
    assert_balanced(report)


@pytest.mark.parametrize("model", PAPER_MODELS)
def test_a_wrong_table_unbalances_the_books(model, monkeypatch):
    """The data stay intact, because encoder and decoder share the mistake."""
    right = binomial.frequencies

    def wrong(key):
        table = right(key)
        moved = table.max() // 8
        table[table.argmax()] -= moved
        table[0] += moved
        return table

    counts = scene((200, 200))
    assert pc.verify(pc.encode(counts, model)).balanced
    monkeypatch.setattr(binomial, "frequencies", wrong)
    monkeypatch.setattr(exact, "SLACK_BITS", math.inf)  # Or else the encoder would notice, and shun them.
    monkeypatch.setattr(batches, "_table", functools.cache(batches._table.__wrapped__))
    assert not pc.verify(pc.encode(counts, model), against=counts).balanced


@pytest.mark.parametrize("key", [1, 63, 200 * 64 + 40, FIRST_NORMAL + 64, KEYS + FIRST_NORMAL + 129])
def test_constriction_takes_our_tables_exactly(key):
    model, bits = batches._table(key)
    frequencies, scale = np.rint(2 ** (24 - bits)).astype(int).tolist(), (1 << 40) - 1
    assert sum(frequencies) == 1 << 24
    for symbol, frequency in enumerate(frequencies):
        coder = constriction.stream.queue.RangeEncoder()
        coder.encode(symbol, model)
        assert coder.pos()[1] == (scale * sum(frequencies[:symbol]), scale * frequency)


def test_short_streams_decode_after_their_ends_are_trimmed(rng):
    for _ in range(1000):
        sizes = rng.integers(2, 1 << rng.integers(2, 63), rng.integers(1, 6))
        values = rng.choice([0 * sizes, sizes - 1, rng.integers(sizes)])
        writer, books = batches.Writer(), Books()
        writer.uniform("splits", sizes, values)
        assert np.array_equal(batches.Reader(writer.finish(), books).uniform("splits", sizes, None), values)
        assert books.tabled["splits"] == pytest.approx(books.theory["splits"], rel=0.001)
        assert -32 <= books.stream_bits - books.tabled["splits"] <= 33


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("slack", [exact.SLACK_BITS, pytest.param(-math.inf, marks=pytest.mark.campaign)])
@pytest.mark.parametrize("model", PAPER_MODELS)
def test_hostile_pieces_raise_only_corrupt_error(model, slack, rng, monkeypatch):
    monkeypatch.setattr(exact, "SLACK_BITS", slack)
    coder, refused = models.load(model), 0
    for shape, scale in [((700,), 1), ((40, 33), 1), ((9, 8, 11), 10**9)]:
        marked = scene((1, *shape), dtype=np.int64, marks=True)[0]
        counts, live, tile = marked.clip(0) * scale, marked >= 0, field(marked)
        total, pieces, _ = coder.encode(counts, live, tile, 4, False)
        for _ in range(60):
            bad, at = [bytearray(piece) for piece in pieces], rng.integers(len(pieces))
            start = rng.integers(min(len(bad[at]), rng.choice([2, 9999])))
            bad[at][start : start + rng.choice([1, 9999])] = [rng.bytes(1), b"\xff" * 9, rng.bytes(99), b""][
                rng.integers(4)
            ]
            given = (list(map(bytes, bad)), live, tile, total)
            try:
                assert coder.parse(*given)[0].count.sum() == total
                coder.glimpse(*given, 5)
                decoded = coder.decode(*given)
                assert (decoded.shape, decoded.sum(), decoded.min() >= 0) == (shape, total, True)
            except pc.CorruptError:
                refused += 1
    assert refused > 20


@pytest.mark.parametrize("model", PAPER_MODELS)
def test_the_first_piece_needs_no_mask_and_its_reach_no_numba(model):
    marked, coder = scene((130, 90), dtype=np.int64, marks=True), models.load(model)
    tile = field(marked)
    total, pieces, _ = coder.encode(marked.clip(0), marked >= 0, tile, 4, False)
    blind, sighted = (coder.glimpse(pieces[:1], live, tile, total, None) for live in (None, marked >= 0))
    np.testing.assert_equal(blind, sighted)
    code = f"""import sys; from poissoncodec.models import {model}
from poissoncodec.base.geometry import Field
print({model}.reach({pieces[:1]}, {tile}), "numba" in sys.modules)"""
    assert run_python(code).split() == [str(blind.depth), "False"]
    assert 4 <= blind.depth < len(tile.order)
