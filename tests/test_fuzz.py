"""Files that are malformed behind right checksums give a PmdlError or a result, and nothing worse."""

import re
import subprocess
import sys

import pytest

from corpus.fuzz.mutations import assembled
from corpus.fuzz.seeds import seeds
from spec import reference
from tests import features
from tests.support import ROOT, assert_same


@pytest.mark.campaign
@pytest.mark.skipif(sys.platform != "linux", reason="forks, and caps the address space")
def test_a_short_run_reaches_the_decoders_and_finds_nothing():
    command = [sys.executable, "-m", "corpus.fuzz", "--inputs", "10000"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    inputs, reached, decoded, others, findings = map(int, re.findall(r"\d+", done.stdout))
    assert (inputs, findings) == (10_000, 0)
    assert reached > 7000 and decoded > 100 and others > 1000


@pytest.mark.campaign
def test_the_seeds_have_every_feature_of_both_versions(monkeypatch):
    seen = features.watch(monkeypatch)
    for seed in seeds():
        assert assembled(seed) == seed.data, seed.name
        assert_same(reference.decode(seed.data)[0], seed.values)
    # These need more cells than an input may have.
    assert features.WANTED - seen <= features.OF_LARGE_FILES
