"""The reference decoder reads the exact and the grouped pieces of the paper's models."""

import numpy as np
import pytest

import poissoncodec as pc
from corpus.fuzz import forcing
from spec import reference
from tests.support import assert_same, scene


@pytest.mark.parametrize("model", ["tree", "recursive"])
@pytest.mark.parametrize("mean", [0.3, 40, 3e4, 1e15])
def test_exact_pieces(model, mean, rng):
    counts = rng.poisson(mean, (17, 21))
    counts[:, 5:8] = -1
    assert_same(reference.decode(forcing.encoded(counts, forcing.exact_pieces(), model=model))[0], counts)


@pytest.mark.campaign
def test_grouped_pieces():
    counts = scene((140_000,), dtype=np.uint8)
    assert_same(reference.decode(pc.encode(counts, "tree"))[0], counts)
