"""Pictures show the counts that are there, with marks set apart and huge fields never expanded."""

import numpy as np
import pytest
from matplotlib import colors, image

import poissoncodec as pc
from corpus import synthetic
from poissoncodec import cli
from poissoncodec.cli import outputs
from poissoncodec.display import pictures, scenes

FIELDS = {
    "series": synthetic.series(500).counts,
    "image": synthetic.detector((96, 80)).counts,
    "cube": synthetic.cube((12, 12, 64), 0.5).counts,
    "scan": synthetic.flat((5, 6, 8, 8)).counts,
    "zeros": np.zeros((5, 7), np.uint8),
    "marks": np.full((5, 7), np.nan),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pictures, "DPI", 50)


def draw(command, counts, *options, name="a.pmdl", model="auto"):
    pc.save(name, counts, overwrite=True, model=model)
    assert cli.run([command, name, "a.png", "-f", *options]) == 0
    return image.imread("a.png")[..., :3]


def pixels(picture, shade):
    return np.isclose(picture, colors.to_rgb(pictures.SHADES[shade]), atol=0.003).all(axis=-1).sum()


@pytest.mark.parametrize("line", ["preview", "preview --sheet", "parse", "denoise"])
@pytest.mark.parametrize("field", FIELDS)
def test_every_kind_of_field_draws(field, line):
    command, *options = line.split()
    assert draw(command, FIELDS[field], *options).std() > 0.02


@pytest.mark.parametrize("model", ["pyramid", "tree", "recursive"])
@pytest.mark.parametrize("command", ["preview", "parse"])
def test_saturation_and_other_marks_have_their_own_colours(command, model):
    counts = synthetic.flat((40, 40), 5).counts.astype(np.int16)
    counts[:10] = -1
    gaps = draw(command, counts, model=model)
    counts[:10] = 32767
    saturated = draw(command, counts, model=model)
    assert pixels(gaps, "marked") > 5000 and pixels(gaps, "saturated") == 0
    assert pixels(saturated, "saturated") > 5000 > 10 * pixels(saturated, "marked")


def test_a_file_name_is_not_read_as_mathematics():
    assert draw("preview", FIELDS["series"], name=r"$\frac{$.pmdl").std() > 0.02


@pytest.mark.parametrize("model", ["pyramid", "recursive"])
def test_a_huge_field_is_never_expanded(monkeypatch, model):
    monkeypatch.setattr(scenes, "MOST_CELLS", 1000)
    monkeypatch.setattr(scenes, "IMAGE_STEPS", 16)
    for method in ["intensity", "mark_codes"]:
        monkeypatch.delattr(pc.Preview, method)
    assert draw("preview", FIELDS["image"], "--bytes", "1k", model=model).std() > 0.02


@pytest.mark.parametrize("axes", [(0, 1), (2, 0), (1,)])
def test_a_panel_sums_the_other_axes_with_clipped_blocks_weighed_by_their_cells(axes):
    rates, block, shape = np.random.default_rng(0).random((3, 2, 4)), (2, 4, 3), (5, 7, 10)
    cells = np.kron(rates, np.ones(block))[:5, :7, :10]
    values, edges = scenes.counts(scenes.Scene(rates, block, shape), axes)
    expected = np.einsum(cells, [0, 1, 2], list(axes))[np.ix_(*(edge[:-1] for edge in edges))]
    assert np.allclose(values, expected) and [edge[-1] for edge in edges] == [shape[axis] for axis in axes]


@pytest.mark.parametrize(
    ("shape", "panels"),
    [
        ((1, 900), [(1,)]),
        ((50, 50, 2048), [(0, 1), (2,)]),
        ((100, 256, 256), [(1, 2), (0,)]),
        ((4, 11, 11, 2000), [(1, 2), (3,)]),
        ((64, 64, 64, 2048), [(1, 2), (3,)]),
        ((128, 128, 128, 128), [(0, 1), (2, 3)]),
        ((10, 200, 1, 128, 144), [(0, 1), (3, 4)]),
    ],
)
def test_default_axes(shape, panels):
    assert scenes.choose_axes(shape, None) == panels


def figure_of(monkeypatch, *line):
    drawn = []
    monkeypatch.setattr(outputs, "picture", lambda figure, *_: drawn.append(figure))
    assert cli.run([line[0], line[1], "a.png", *line[2:]]) == 0
    return drawn[0]


def images_of(figure):
    return [plot.images[0] for plot in figure.axes if plot.images]


@pytest.mark.parametrize("command", ["preview", "parse", "denoise"])
@pytest.mark.parametrize("name", ["a.fits", "a.npy"])
def test_row_0_of_a_fits_image_is_at_the_bottom(monkeypatch, command, name):
    pytest.importorskip("astropy.io.fits").writeto("a.fits", FIELDS["image"])
    np.save("a.npy", FIELDS["image"])
    assert cli.run(["encode", name, "a.pmdl"]) == 0
    for source in ["a.pmdl"] if command == "preview" else ["a.pmdl", name]:
        shown = images_of(figure_of(monkeypatch, command, source))
        assert {bool(each.axes.yaxis_inverted()) for each in shown} == {name == "a.npy"}


@pytest.mark.parametrize("command", ["parse", "denoise"])
@pytest.mark.parametrize("shape", [(40, 40), (400,)])
def test_counts_and_rates_have_separate_scales(monkeypatch, command, shape):
    np.save("a.npy", synthetic.flat(shape, 20).counts)
    np.save("e.npy", np.full(shape, 1e4))
    figure = figure_of(monkeypatch, command, "a.npy", "--exposure", "e.npy")
    counts, rates = [each.norm.vmax for each in images_of(figure)] or [p.get_ylim()[1] for p in figure.axes]
    assert 20 < counts < 50 and 19e-4 < rates < 30e-4


def test_a_scan_shows_its_image_beside_the_mean_pattern(monkeypatch):
    counts = FIELDS["scan"]
    pc.save("a.pmdl", counts)
    scan, pattern = (each.get_array() for each in images_of(figure_of(monkeypatch, "preview", "a.pmdl")))
    assert np.allclose(scan, counts.sum((2, 3))) and np.allclose(pattern, counts.mean((0, 1)))
