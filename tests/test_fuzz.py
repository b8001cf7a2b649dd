"""Files that are malformed behind right checksums give a PmdlError or a result, and nothing worse."""

import re
import subprocess
import sys

import numpy as np
import pytest
from poissoncodec.entropy.groups import FIRST_GROUP
from poissoncodec.models.pyramid.decoder import unfold
from poissoncodec.models.pyramid.rule import FIRST_ECHO

from corpus.fuzz.mutations import assembled
from corpus.fuzz.seeds import seeds
from poissoncodec.entropy.laws import FIRST_ENDS
from poissoncodec.models import GENERAL, MODELS
from poissoncodec.models.pyramid.framing import unpack_head
from poissoncodec.tiles.archive import opened
from tests.support import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and caps the address space")
def test_a_short_run_reaches_the_decoders_and_finds_nothing():
    command = [sys.executable, "-m", "corpus.fuzz", "--inputs", "10000"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    inputs, reached, decoded, others, findings = map(int, re.findall(r"\d+", done.stdout))
    assert (inputs, findings) == (10_000, 0)
    assert reached > 7000 and decoded > 100 and others > 1000


def test_the_seeds_have_every_model_and_feature():
    every, levels, lanes, keys = seeds(), [], set(), set()
    for seed in every:
        assert assembled(seed) == seed.data
        if seed.header.model == "pyramid" and seed.header.total:
            with opened(seed.data) as archive:
                tile = archive.tile(0)
            if tile.pieces:
                pyramid = unfold(tile.pieces, tile.live, tile.field, tile.total, None, traced=True)
                levels.append(pyramid.levels[:-1].copy())
                keys.update(pyramid.trace["key"].tolist())
                lanes |= {len(unpack_head(piece, False).sizes) for piece in tile.pieces[1:]}
    levels = np.concatenate(levels)
    assert {seed.header.model for seed in every if len(seed.tiles) > 1} == {*MODELS, GENERAL}
    assert lanes == {1, 2, 4, 8, 16, 32}
    assert set(levels["grouping"]) == {0, 1, 2, 3, 4} and set(levels["tail"]) == {0, 1, 2, 3}
    assert levels["flag_lean"].any() and levels["ceiling"].any() and levels["exposed"].any()
    assert any(FIRST_ENDS <= key < FIRST_GROUP for key in keys)
    weighted = levels["rungs"].any(axis=0)
    assert (
        weighted[:FIRST_ECHO].all() and weighted[FIRST_ECHO::2].any() and weighted[FIRST_ECHO + 1 :: 2].any()
    )
