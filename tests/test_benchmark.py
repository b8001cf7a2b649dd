"""The benchmark's commands run at small sizes, and its synthetic fields have their stated intensity."""

import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from corpus import synthetic

SAMPLES = Path(__file__).parents[1] / "corpus" / "samples"


@pytest.mark.parametrize("name", synthetic.SAMPLES)
def test_counts_are_poisson_around_the_stated_intensity(name):
    counts, intensity = synthetic.SAMPLES[name]()
    assert np.array_equal(np.isnan(intensity), counts < 0)
    assert np.nanmean((counts - intensity) ** 2 / intensity) == pytest.approx(1, abs=0.1)
    assert np.load(SAMPLES / f"{name}.npy").shape == counts.shape


@pytest.mark.parametrize(
    "line",
    [
        "peers SAMPLES --cells 2000 --skip 'command line' --plot plot.png",
        "previews SAMPLES --over 0",
        "progressive --cells 20000",
        "small --side 8",
        "flat --side 50",
        "frame --frames 2",
        "threads --cells 10000",
    ],
)
def test_a_command_prints_tables_of_figures(line, tmp_path, monkeypatch):
    pytest.importorskip("pcodec", reason="needs the bench extra")
    from corpus.bench.__main__ import main

    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, line.replace("SAMPLES", f"'{SAMPLES}'"), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert re.search(r"^\|---(\|--:)+\|\n\| .* \| .*\d", result.stdout, re.MULTILINE)
