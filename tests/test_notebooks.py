"""Results show themselves in a notebook, and a file's text stays text there."""

import base64
import io
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import image

import poissoncodec as pc
from corpus import synthetic
from poissoncodec import display
from poissoncodec.display import html

COUNTS = synthetic.detector((48, 40)).counts


def shown(value):
    return ElementTree.fromstring(value._repr_html_())


def words(value):
    return " ".join(shown(value).itertext())


@pytest.fixture(scope="module")
def data():
    return pc.encode(COUNTS)


def test_each_result_shows_its_facts(data):
    info, parse = pc.info(data), pc.parse(data)
    assert f"{info.total:,}" in words(info) and f"{info.levels[-1].bytes_needed:,}" in words(info)
    assert f"file, {len(data):,} bytes" in words(pc.verify(data))
    assert "level 3" in words(pc.preview(data, level=3))
    assert f"regions {len(parse.regions):,}" in words(parse)
    with pc.open(data) as reader:
        assert f"48x40 {COUNTS.dtype}" in words(reader)
    assert "48x40" in words(reader)


@pytest.mark.parametrize("make", [pc.preview, pc.parse])
def test_a_picture_comes_with_them_where_it_can(data, make, monkeypatch):
    png = base64.b64decode(shown(make(data)).find("img").get("src").partition(",")[2])
    assert image.imread(io.BytesIO(png)).std() > 0.02
    assert "nothing to draw" in words(make(pc.encode(np.zeros((0, 3), int))))
    monkeypatch.delattr(display, "pictures")
    monkeypatch.delitem(sys.modules, "poissoncodec.display.pictures")
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    assert "pip install matplotlib" in words(make(data))
    monkeypatch.setattr(html, "MOST_DRAWN_CELLS", 100)
    assert "plot()" in words(make(data))


def test_metadata_stays_text():
    key, value = "</pre><script>alert(1)</script>", "<img src=x onerror=alert(2)> & $x$"
    page = shown(pc.info(pc.encode(COUNTS, metadata={key: value})))
    assert f"{key}: {value}" in page.find(".//pre").text
    assert not {"script", "img"} & {element.tag for element in page.iter()}


def images(figure):
    return [plot.images[0] for plot in figure.axes if plot.images]


@pytest.mark.parametrize("make", [pc.preview, pc.parse])
@pytest.mark.parametrize("metadata", [None, {"fits": {}}])
def test_plot_draws_the_intensity_the_right_way_up(make, metadata):
    result = make(pc.encode(COUNTS, metadata=metadata))
    (drawn,) = images(result.plot())
    np.testing.assert_allclose(drawn.get_array().filled(np.nan), result.intensity())
    assert bool(drawn.axes.yaxis_inverted()) == (metadata is None)
    assert not images(result.plot(axes=[1]))


def test_a_parse_is_drawn_beside_its_counts():
    counts = synthetic.flat((30, 30), 20).counts
    parse = pc.parse(counts, exposure=1e4)
    left, right = images(parse.plot(counts))
    assert np.array_equal(left.get_array(), counts) and right.norm.vmax < 1 < left.norm.vmax
    with pytest.raises(pc.PmdlError, match="shape"):
        parse.plot(counts[1:])


@pytest.mark.parametrize("axes", [1, [1], np.array([1])])
def test_one_axis_draws_a_series_along_it(axes):
    (panel,) = pc.preview(pc.encode(COUNTS)).plot(axes).axes
    assert panel.get_xlabel() == "axis 1"
