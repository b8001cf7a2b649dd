"""The parse finds the structure that is there and no more, and a file holds the encoder's."""

import io

import numpy as np
import pytest

import poissoncodec as pc
from corpus import synthetic
from poissoncodec.models.cells import cells_of
from poissoncodec.models.recursive.search import FREE_PASSES, search
from tests import paper
from tests.support import scene


def assert_partition(parse, counts):
    """Every cell is in exactly one region, which has its label and counts it."""
    covered, labels = np.zeros(counts.shape, int), parse.labels()
    for number, region in enumerate(parse.regions):
        box = tuple(map(slice, region["start"], region["stop"]))
        covered[box] += 1
        assert (labels[box] == number).all()
        assert region["count"] == counts[box].clip(0).sum()
    assert (covered == 1).all()


def assert_same_parse(one, other):
    assert one.regions.tobytes() == other.regions.tobytes()
    assert (one.model, one.shape, one.marks, one.tiled) == (
        other.model,
        other.shape,
        other.marks,
        other.tiled,
    )
    np.testing.assert_array_equal(one.intensity(), other.intensity())


def test_cuts_under_the_equal_prior_are_those_of_brute_force():
    for counts in paper.small_arrays(150, seed=4):
        assert paper.boxes(pc.parse(counts, prior="equal")) == paper.recursive(counts)[0]


def test_cuts_are_those_of_brute_force_with_marks(rng):
    for counts in paper.small_arrays(50, seed=5):
        counts[(rng.random(counts.shape) < 0.3) & (counts != 1)] = -1
        if (counts == 1).any():
            assert paper.boxes(pc.parse(counts, prior="equal")) == paper.recursive(counts)[0]


@pytest.mark.parametrize("shape", [(300,), (3, 50), (50, 3), (26, 2, 3)])
def test_cuts_are_those_of_brute_force_in_blocks_of_several_batches(shape, rng):
    counts = rng.poisson(np.linspace(0.2, 2, np.prod(shape))).reshape(shape)
    assert paper.boxes(pc.parse(counts, prior="equal")) == paper.recursive(counts)[0]


def test_a_tree_file_holds_the_papers_regions_and_intensity():
    for counts in paper.small_arrays(80, seed=6):
        intensity, regions, _ = paper.tree(counts)
        parse = pc.parse(pc.encode(counts, "tree"))
        assert paper.boxes(parse) == regions
        np.testing.assert_allclose(parse.intensity(), intensity)
        np.testing.assert_allclose(parse.regions["rate"][parse.labels()], intensity)


@pytest.mark.parametrize("mean", [1, 10, 100])
def test_the_papers_result_holds_on_a_photograph(mean):
    tree, equal, stop = pytest.importorskip("corpus.figures").photograph_errors(mean)
    assert equal < tree < 1
    assert stop < 1


@pytest.mark.parametrize(("bins", "mean"), [(1000, 0.2), (1000, 10), (1000, 100), (100, 100)])
def test_flat_series_rarely_get_a_false_edge(bins, mean):
    split = [len(pc.parse(synthetic.flat((bins,), mean, seed).counts).regions) > 1 for seed in range(500)]
    assert np.mean(split) <= 0.01


@pytest.mark.parametrize(
    ("shape", "mean", "source", "bright"),
    [
        ((100,), 1, ((50, 51),), 999),
        ((1000, 1000), 1, ((400, 401), (617, 618)), 1000),
        ((1000, 1000), 1, ((333, 336), (500, 503)), 111),
        ((40_000,), 10, ((23_456, 23_461),), 110),
        ((40_000,), 50, ((17_001, 17_013),), 0),
        ((60, 70, 80), 1, ((30, 32), (31, 33), (41, 43)), 40),
    ],
)
def test_a_small_source_is_a_region_of_its_own(shape, mean, source, bright):
    for seed in range(3):
        counts = synthetic.flat(shape, mean, seed).counts
        paper.cells(counts, source)[...] = bright
        boxes = paper.boxes(pc.parse(counts))
        assert source in boxes
        assert len(boxes) <= 2 ** (len(shape) + 1) + 2


def test_every_spike_of_a_long_train_is_found(rng):
    counts, spikes = rng.poisson(1, 300_000), np.arange(500, 300_000, 1000)
    counts[spikes] = 100
    assert {((at, at + 1),) for at in spikes.tolist()} <= set(paper.boxes(pc.parse(counts)))


def test_a_search_that_gives_up_says_so(caplog, rng):
    comb = rng.poisson(np.arange(20_000) % 2 * 100)
    for search_in, times in [(pc.parse, 1), (lambda counts: pc.encode(counts, "recursive"), 2)]:
        search_in(scene((100, 100)))
        search_in(comb)
        said = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
        assert len(said) == times and "gave up after 40 passes" in said[-1]


@pytest.mark.campaign
@pytest.mark.parametrize("prior", ["stop", "equal"])
@pytest.mark.parametrize("name", ["comb", "strong comb", "ramp"])
def test_combs_and_ramps_take_a_bounded_number_of_passes(name, prior, rng):
    place = np.arange(1_000_000)
    counts = rng.poisson({"comb": place % 2 * 100, "strong comb": place % 2 * 10**6, "ramp": place}[name])
    found = search(cells_of(counts.shape, counts, None), counts.shape, int(counts.sum()), prior)
    assert found.passes < 1.5 * FREE_PASSES
    assert (found.regions.stop - found.regions.start).sum() == counts.size


def test_exposure_explains_half_exposed_bins(rng):
    exposure = np.ones(2000)
    exposure[300:500] = exposure[1200:1210] = 0.5
    exposure[1500:1600] = 0
    counts = rng.poisson(100 * exposure)
    assert len(pc.parse(counts).regions) >= 7
    for scale in (1, 1e-30, 1e30):
        (region,) = pc.parse(counts, exposure=exposure * scale).regions
        assert region["rate"] == pytest.approx(counts.sum() / exposure.sum() / scale)
    assert len(pc.parse(pc.encode(counts), exposure=exposure).regions) == 1
    assert len(pc.parse(rng.poisson(100 * exposure, (5, 2000)), exposure=exposure).regions) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exposure": [1, 1]}, "broadcast"),
        ({"exposure": "abc"}, "real numbers"),
        ({"exposure": [1, -1, 1]}, r"cell \[1\].*negative"),
        ({"exposure": [1, 1, np.nan]}, r"cell \[2\].*finite"),
        ({"exposure": [0, 1, 1]}, "has counts"),
        ({"exposure": 1, "model": "tree"}, "only the recursive"),
        ({"prior": "flat"}, "prior must be"),
        ({"model": "blocks"}, "model must be"),
        ({"limits": pc.Limits(decoded_bytes=10)}, "decoded_bytes"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(pc.PmdlError, match=cause):
        pc.parse([3, 0, 4], **options)


def test_values_that_are_not_counts_are_refused(rng):
    noise = rng.integers(-100, 100, 500)
    for source in (noise, pc.encode(noise)):
        with pytest.raises(pc.PmdlError, match="not counts"):
            pc.parse(source)


def test_marks_are_left_out(model, rng):
    counts = rng.poisson(5, (120, 100)).astype(np.int32)
    counts[40:47], counts[:, 60:63] = -1, -2
    parse = pc.parse(counts, model)
    assert parse.marks == pc.info(pc.encode(counts)).marks
    assert_partition(parse, counts)
    np.testing.assert_array_equal(np.isnan(parse.intensity()), counts < 0)
    assert np.nansum(parse.intensity()) == pytest.approx(counts.clip(0).sum())
    assert len(pc.parse(counts).regions) == 1


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (900, 1), (3, 2, 4, 5, 2, 3)])
@pytest.mark.parametrize("mean", [0, 3])
def test_every_shape_has_a_parse(shape, mean, model, rng):
    counts = np.asarray(rng.poisson(mean, shape))
    parse = pc.parse(counts, model)
    assert parse.intensity().shape == parse.labels().shape == shape
    assert parse.intensity().sum() == pytest.approx(counts.sum())
    assert_partition(parse, counts)


@pytest.mark.parametrize(
    "counts", [scene((5000,)), scene((150, 97), marks=True), 4 * scene((20, 30, 25)), scene((4, 5, 6, 7, 8))]
)
def test_a_one_tile_recursive_file_holds_the_arrays_parse(counts, tmp_path):
    data, expected = pc.encode(counts, "recursive"), pc.parse(counts)
    (tmp_path / "a.pmdl").write_bytes(data)
    for source in (data, io.BytesIO(data), tmp_path / "a.pmdl", str(tmp_path / "a.pmdl")):
        assert_same_parse(pc.parse(source), expected)
    assert len(expected.regions) > 1
    assert_partition(expected, counts)


@pytest.mark.parametrize("marks", [False, True])
def test_a_recursive_parse_needs_no_payload(marks):
    counts = scene((200, 200), marks=marks)
    data = pc.encode(counts, "recursive")
    assert_same_parse(pc.parse(data[: len(data) // 10]), pc.parse(counts))
    with pytest.raises(pc.TruncatedError):
        pc.parse(data[:30])


def test_tile_edges_are_region_edges_until_the_file_is_searched_again(model):
    counts = scene((100, 90), marks=True)
    counts[64:, 64:] = 0
    data = pc.encode(counts, model, tile=32)
    parse = pc.parse(data)
    assert (parse.model, parse.tiled) == (model, True)
    assert (parse.regions["start"] // 32 == (parse.regions["stop"] - 1) // 32).all()
    assert_partition(parse, counts)
    assert_same_parse(pc.parse(data, "recursive"), pc.parse(counts))


def test_a_default_file_of_the_phantom_holds_a_good_estimate():
    counts, intensity = synthetic.phantom()
    parse = pc.parse(pc.encode(counts))
    assert parse.model == "pyramid"
    assert ((parse.intensity() - intensity) ** 2).sum() <= ((counts - intensity) ** 2).sum() / 5


def test_true_edges_are_found():
    counts, intensity = synthetic.series(40_000, 20, 20.0)
    found, true = pc.parse(counts).regions["start"][1:, 0], np.flatnonzero(np.diff(intensity)) + 1
    np.testing.assert_allclose(found, true, atol=10)


@pytest.mark.parametrize("counts", [[0] * 50 + [1000] + [0] * 49, [100] * 50 + [200] + [100] * 49])
def test_a_noiseless_source_is_not_mistaken_for_a_gain(counts):
    assert len(pc.parse(np.array(counts)).regions) == 3
    assert len(pc.parse(pc.encode(counts, model="recursive")).regions) == 3
