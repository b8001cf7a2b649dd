"""The files that the spec spells out are those that the package reads."""

import re

import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec.base.geometry import Geometry
from spec import reference
from tests.support import ROOT, assert_same


@pytest.mark.parametrize(
    ("page", "values"),
    [
        ("container.md", np.array([[4, -1, -1], [0, 2, 6]], "<i2")),
        ("pyramid.md", np.array([[41, 38, 45], [3, 0, 2]], "u1")),
    ],
)
def test_the_tiny_files_of_the_spec(page, values):
    listing = (ROOT / "spec" / page).read_text().split("## A tiny file")[1].split("```")[1]
    data = bytes.fromhex(" ".join(re.findall(r"^ *((?:[0-9a-f]{2} )+)", listing, re.MULTILINE)))
    assert_same(pc.decode(data), values)
    assert_same(reference.decode(data)[0], values)


def test_the_order_of_the_spec():
    geometry = Geometry((5, 100), (2, 4))
    assert (geometry.grid, geometry.top, geometry.order) == ((2, 7), 4, (1, 1, 1, 0, 1, 1, 0, 1, 0, 1))
