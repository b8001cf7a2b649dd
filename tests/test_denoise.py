"""The averaged estimate: what it keeps, how near the truth it comes, and its command."""

import itertools
import math
from statistics import geometric_mean

import numpy as np
import pytest

import poissoncodec as pc
from corpus import synthetic
from poissoncodec import cli
from poissoncodec.base.progress import Meter
from poissoncodec.models import averaged
from poissoncodec.models.averaged import blocks, choices, pooling


def error(estimate, truth):
    return np.nanmean((estimate - truth) ** 2)


def enumerated(counts, exposure):
    """Every parse of a block whose sides are powers of two: its weight, and the means of each cell's share of
    the block's intensity and of that share's square."""
    n, e = counts.sum(), exposure.sum()
    found = [(choices.STOP if counts.size > 1 else 1, np.array([exposure / e, (exposure / e) ** 2]))]
    priors = {axis: math.sqrt(side) for axis, side in enumerate(counts.shape) if side > 1}
    for axis, strength in itertools.product(priors, [choices.SHARP, choices.GENTLE]):
        halves = list(zip(np.split(counts, 2, axis), np.split(exposure, 2, axis), strict=True))
        k, p = np.array([[c.sum(), x.sum() / e] for c, x in halves]).T
        doubt = strength / (2 * k @ p[::-1] + strength)
        weight = (1 - choices.STOP) / 2 * priors[axis] / sum(priors.values())
        weight *= math.exp((1 - doubt) * k @ np.log(k / n / p)) * math.sqrt(doubt)
        share = doubt * p + (1 - doubt) * k / n
        moments = np.array([share, share**2 + share.prod() * (1 - doubt) / n]).T[:, :, None, None]
        for (a, left), (b, right) in itertools.product(*(enumerated(*half) for half in halves)):
            found.append((weight * a * b, np.concatenate([left * moments[0], right * moments[1]], axis + 1)))
    return found


def test_one_shift_is_the_weighted_mean_of_every_parse(monkeypatch, rng):
    monkeypatch.setattr(blocks, "MOST_SHIFTS", 1)
    counts, exposure = np.array([[3, 5, 30, 24], [4, 9, 6, 41]]), rng.uniform(0.5, 2, (2, 4))
    weights, moments = zip(*enumerated(counts, exposure), strict=True)
    (share, squared), n = np.average(moments, axis=0, weights=weights), counts.sum()
    rates, variances = averaged.average(counts, exposure, 1, Meter(None, 0))
    assert np.allclose(rates * exposure, n * share, rtol=1e-3)
    assert np.allclose(variances * exposure**2, n * (n + 1) * squared - (n * share) ** 2, rtol=3e-3)


def test_pooling_lowers_the_error_along_curves(monkeypatch):
    counts, truth = synthetic.draw(3 + 2 * np.cos(np.hypot(*np.ogrid[:96, :96]) / 3))
    pooled = pc.denoise(counts)
    monkeypatch.setattr(pooling, "MOST_AXES", 0)
    assert error(pooled, truth) < 0.8 * error(pc.denoise(counts), truth)


@pytest.mark.parametrize("shape", [(2000,), (64, 64), (20, 20, 20), (10, 10, 10, 10)])
@pytest.mark.parametrize("flux", [12, 30, 100])
def test_pooling_does_not_erase_a_faint_source(monkeypatch, shape, flux):
    counts, at = synthetic.flat(shape, 0.1).counts, tuple(side // 3 for side in shape)
    counts[at] = flux
    pooled = pc.denoise(counts)[at]
    monkeypatch.setattr(pooling, "MOST_AXES", 0)
    assert pooled > 0.75 * pc.denoise(counts)[at]


@pytest.mark.parametrize(
    "shape",
    [(), (1,), (2,), (7,), (9001,), (1, 33), (3, 257), (70, 97), (9, 1, 20, 23), (5, 6, 7, 9), (3,) * 9],
)
def test_any_shape_keeps_its_total(shape, rng):
    counts = rng.poisson(rng.exponential(3, shape), shape)
    estimate = pc.denoise(counts)
    assert estimate.shape == shape and estimate.dtype == np.float64 and estimate.min() >= 0
    assert estimate.sum() == pytest.approx(counts.sum(), rel=1e-6)


def test_nothing_gives_nothing():
    assert pc.denoise(np.zeros((0, 4), int)).shape == (0, 4)
    assert not pc.denoise(np.zeros((9, 9), int)).any()
    assert np.isnan(pc.denoise(np.full((3, 3), np.nan))).all()


@pytest.mark.parametrize("shape", [(10_000,), (150, 131), (20, 30, 35)])
@pytest.mark.parametrize("mean", [0.1, 10, 1e12])
def test_a_flat_field_stays_flat_to_its_corners(shape, mean):
    counts = synthetic.draw(np.full(shape, mean), dtype=np.int64).counts
    deviations = (pc.denoise(counts) - mean) / math.sqrt(mean)
    assert deviations.std() < 0.03 and abs(deviations[(0,) * len(shape)]) < 0.15
    assert np.allclose(pc.denoise(np.full(shape, 3)), 3, rtol=1e-6)


@pytest.mark.parametrize("shape", [(3000,), (90, 90), (24, 24, 24)])
@pytest.mark.parametrize("background", [0, 0.1, 10])
def test_a_point_source_keeps_its_flux(shape, background):
    counts, at = synthetic.flat(shape, background).counts, tuple(side // 3 for side in shape)
    counts[at] += 1000
    assert pc.denoise(counts)[at] - background == pytest.approx(1000, rel=0.05)


def test_series_and_cubes_come_nearer_than_their_parse():
    x = np.arange(2000)
    samples = [
        synthetic.series(2000, mean=1),
        synthetic.draw(5 + 4 * np.sin(x / 100)),
        synthetic.cube((24, 24, 64), 0.05),
        synthetic.cube((24, 24, 64), 2),
    ]
    ratios = [error(pc.denoise(c), truth) / error(pc.parse(c).intensity(), truth) for c, truth in samples]
    assert geometric_mean(ratios) < 0.8


def test_one_edge_does_not_reach_the_other():
    counts = synthetic.flat((64, 200), 5).counts
    before = pc.denoise(counts)
    counts[:, 0] += 50
    after = pc.denoise(counts)
    assert np.allclose(after[:, -1], before[:, -1], atol=0.05) and after[:, 0].min() > 45


@pytest.mark.parametrize("shape", [(20_000,), (130, 140), (20, 60, 20)])
def test_blocks_leave_no_seams_and_threads_no_trace(monkeypatch, rng, shape):
    counts, told = rng.poisson(rng.exponential(2, shape)), []
    whole = pc.denoise(counts, threads=1)
    monkeypatch.setattr(blocks, "BLOCK_SIDE", 16)
    monkeypatch.setattr(pooling, "BLOCK_CELLS", 3000)
    cut = pc.denoise(counts, threads=1, progress=lambda *done: told.append(done))
    assert np.allclose(cut, whole, rtol=1e-7) and np.array_equal(pc.denoise(counts, threads=3), cut)
    assert len(told) > 2 and told == sorted(told) and told[-1] == (counts.size, counts.size)


@pytest.mark.parametrize("shape", [(3000, 3000), (200, 300, 400), (40, 40, 60, 60), (7,) * 8, (2,) * 20])
@pytest.mark.parametrize("occupied", [1e-5, 1])
def test_a_block_fits_its_memory(shape, occupied):
    assert blocks.plan(shape, int(occupied * math.prod(shape)))[1] <= blocks.BLOCK_NODES


def test_exposure_and_marks_do_not_show_in_the_rate(rng):
    exposure = rng.uniform(0.1, 2, (80, 90)) * np.linspace(0, 1, 90)
    counts = rng.poisson(20 * exposure)
    counts[30:37], counts[5, 50] = -1, -2
    estimate = pc.denoise(counts, exposure)
    assert np.array_equal(np.isnan(estimate), (counts < 0) | (exposure == 0))
    assert math.sqrt(error(estimate, 20)) < 0.3
    assert np.nansum(estimate * exposure) == pytest.approx(counts.clip(0).sum(), rel=1e-6)
    for unit in (1e-30, 1e30):
        assert np.allclose(pc.denoise(counts, exposure * unit) * unit, estimate, equal_nan=True)


def test_a_gain_is_divided_out():
    counts = synthetic.phantom(48, (1, 3, 9)).counts
    assert np.allclose(pc.denoise(counts * 12), 12 * pc.denoise(counts))


def test_a_file_has_the_estimate_of_its_array_with_its_own_marks():
    counts = synthetic.phantom(48, (1, 3, 9)).counts
    counts[7] = 999
    estimate = pc.denoise(pc.encode(counts, marks=[999], tile=16))
    assert np.isnan(estimate[7]).all()
    assert np.array_equal(estimate, pc.denoise(counts, marks=[999]), equal_nan=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source": np.arange(-20, 20)}, "not counts"),
        ({"source": [1.5, 2]}, "not a whole number"),
        ({"exposure": [1, 2]}, "broadcast"),
        ({"exposure": [1, 0, 1]}, "has counts"),
        ({"exposure": -1}, "not negative"),
        ({"exposure": 1e160}, "change its unit"),
        ({"exposure": [1, 1e-160, 1]}, "change its unit"),
        ({"limits": pc.Limits(decoded_bytes=16)}, "decoded_bytes"),
    ],
)
def test_refusals_name_their_cause(options, cause):
    with pytest.raises(pc.PmdlError, match=cause):
        pc.denoise(**{"source": [1, 2, 3], **options})


@pytest.mark.parametrize("name", ["a.npy", "a.pmdl"])
def test_the_command_writes_what_the_function_returns(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    counts, exposure = synthetic.detector((40, 50)).counts, np.linspace(1, 2, 50)
    (np.save if name == "a.npy" else pc.save)(name, counts)
    np.save("e.npy", exposure)
    assert cli.run(["denoise", name, "b.npy", "--exposure", "e.npy"]) == 0
    assert np.array_equal(np.load("b.npy"), pc.denoise(counts, exposure), equal_nan=True)
    assert f"{(counts < 0).sum()} cells" in capsys.readouterr().err
    for output, code in [("b.npy", 1), ("e.npy -f", 1), ("c.csv", 1), ("c.npy --axes 0", 2)]:
        assert cli.run(["denoise", name, *output.split(), "--exposure", "e.npy"]) == code
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, "b.npy", "e.npy"]
