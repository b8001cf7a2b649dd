"""The files that the spec spells out are those that the package reads."""

import re

import numpy as np

import poissoncodec as pc
from poissoncodec.container.geometry import Geometry
from tests.support import ROOT, assert_same


def test_the_tiny_file_of_the_spec():
    page = (ROOT / "spec" / "container.md").read_text().split("## A tiny file")[1].split("```")[1]
    data = bytes.fromhex(" ".join(re.findall(r"^ *((?:[0-9a-f]{2} )+)", page, re.MULTILINE)))
    assert_same(pc.decode(data), np.array([[4, -1, -1], [0, 2, 6]], "<i2"))


def test_the_order_of_the_spec():
    geometry = Geometry((5, 100), (2, 4))
    assert (geometry.grid, geometry.top, geometry.order) == ((2, 7), 4, (1, 1, 1, 0, 1, 1, 0, 1, 0, 1))
