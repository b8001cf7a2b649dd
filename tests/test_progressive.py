"""Any prefix gives an exact preview or says how many bytes it needs."""

import itertools

import numpy as np
import pytest

import poissoncodec as pc
from tests.support import CountingFile, Pipe, block_sums, scene


def assert_exact(view, counts):
    if view.regions is None:
        assert np.array_equal(view.sums, block_sums(counts, view.block))
        return
    covered = np.zeros(counts.shape, int)
    for start, stop, count in view.regions:
        box = tuple(map(slice, start, stop))
        covered[box] += 1
        assert counts[box].clip(0).sum() == count
    assert (covered == 1).all()


LONG_CUTS = [((61, 75), None), ((37, 50), 32), ((4, 9, 12), (1, 8, 8))]


@pytest.mark.parametrize(
    ("shape", "tile"),
    [((9, 19), 16), *(pytest.param(*case, marks=pytest.mark.campaign) for case in LONG_CUTS)],
)
def test_every_cut(model, shape, tile):
    counts = scene(shape, marks=True)
    data = pc.encode(counts, model=model, tile=tile)
    level, used, arrivals = -1, 0, {}
    for size in range(len(data) + 1):
        if size < len(data):
            with pytest.raises(pc.TruncatedError) as cut:
                pc.decode(data[:size])
            assert size < cut.value.needed <= len(data)
        try:
            view = pc.preview(data[:size])
        except pc.TruncatedError as error:
            assert level < 0 and size < error.needed <= len(data)
            continue
        assert view.level >= level and used <= view.bytes_used <= size
        if view.bytes_used > used:
            assert_exact(view, counts)
            assert np.nansum(view.intensity()) == pytest.approx(counts.clip(0).sum())
        level, used = view.level, view.bytes_used
        arrivals.setdefault(level, size)
    assert arrivals == {level: needed for level, _, needed in pc.info(data).levels}
    assert np.array_equal(view.intensity(), np.where(counts < 0, np.nan, counts), equal_nan=True)


@pytest.mark.parametrize("model", ["pyramid", "tree"])
@pytest.mark.parametrize("tile", [None, (16, 32)])
def test_every_level_has_exact_sums_and_rates_of_live_cells(model, tile):
    counts = scene((70, 90), marks=True)
    counts[counts > 0] *= 3
    data = pc.encode(counts, model=model, tile=tile)
    for level in range(15):
        view = pc.preview(data, level=level)
        assert (view.level, np.prod(view.block)) == (level, 2 ** (14 - level))
        assert_exact(view, counts)
        with np.errstate(invalid="ignore"):
            rates = view.sums / block_sums((counts >= 0).astype(int), view.block)
        assert np.array_equal(view.rates(), rates, equal_nan=True)
        spread = np.kron(rates, np.ones(view.block))[:70, :90]
        assert np.allclose(view.intensity(), np.where(counts < 0, np.nan, spread), equal_nan=True)
    assert pc.preview(data, level=99).level == 14


def test_the_first_preview_comes_before_the_mask(model):
    counts = scene((128, 128), marks=True)
    data = pc.encode(counts, model=model)
    view = pc.preview(data, max_bytes=pc.info(data).levels[0].bytes_needed)
    assert view.marks and view.mark_codes() is None
    assert not np.isnan(view.intensity()).any()


def test_intensity_uses_the_tiles_that_are_ahead():
    counts = scene((128, 128))
    data = pc.encode(counts, tile=64)
    before, after = pc.info(data).levels[-2:]
    even, ahead = (pc.preview(data[:size]) for size in (before.bytes_needed, after.bytes_needed - 1))
    assert ahead.level == even.level
    assert np.array_equal(ahead.intensity()[:64], counts[:64])
    assert not np.array_equal(even.intensity()[:64], counts[:64])


def test_the_first_preview_does_not_wait_for_the_number_of_tiles(rng):
    for frames in (512, 4096):
        counts = rng.poisson(2, (frames, 4, 4)).astype(np.uint8)
        view = pc.preview(pc.encode(counts, tile=(1, 4, 4), threads=1)[:600])
        assert view.sums.size >= 256
        assert_exact(view, counts)


def test_a_preview_reads_no_more_than_it_needs():
    file = CountingFile(data := pc.encode(scene((512, 512))))
    assert pc.preview(file, level=8).sums.size == 256
    assert file.bytes_read < len(data) / 20


def test_without_a_level_the_preview_stays_within_the_limit():
    counts = scene((100, 100))
    view = pc.preview(pc.encode(counts, tile=32), limits=pc.Limits(preview_blocks=1000))
    assert 500 <= view.sums.size <= 1000
    assert_exact(view, counts)


def test_paths_files_and_pipes_give_the_same_preview(tmp_path):
    data = pc.encode(scene((100, 100)))
    path = tmp_path / "cut.pmdl"
    path.write_bytes(data[:-1])
    with path.open("rb") as file:
        views = [pc.preview(source) for source in (data[:-1], path, str(path), file, Pipe(data[:-1]))]
    views.append(pc.preview(Pipe(data), max_bytes=len(data) - 1))
    assert all(np.array_equal(a.sums, b.sums) for a, b in itertools.pairwise(views))


@pytest.mark.parametrize("options", [{"level": -1}, {"max_bytes": -1}, {"level": 1.5}])
def test_bad_options_are_refused(options):
    with pytest.raises(pc.PmdlError, match=next(iter(options))):
        pc.preview(pc.encode([1, 2]), **options)
