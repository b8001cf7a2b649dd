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
        "peers SAMPLES --cells 2000 --plot plot.png",
        "previews SAMPLES --over 0",
        "progressive --cells 20000",
        "small --side 8",
        "flat --side 50",
        "frame --frames 2",
        "threads --cells 10000",
        "sums --side 8",
        "sparse --rows 30 --columns 90 --entries 50",
        "combs --cells 2000",
        "paper SAMPLES --cells 2000",
        "paper-memory --side 40",
        "hdf5 --frames 1 --side 16",
        pytest.param("matrix --cells 400 --cells 10000 --seed 1", marks=pytest.mark.campaign),
        pytest.param("denoise --small 32 --large 64", marks=pytest.mark.campaign),
        pytest.param("packs --frames 20", marks=pytest.mark.campaign),
    ],
)
def test_a_command_prints_tables_of_figures(line, tmp_path, monkeypatch):
    pytest.importorskip("pcodec", reason="needs the bench extra")
    from corpus.bench.__main__ import main

    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, line.replace("SAMPLES", f"'{SAMPLES}'"), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert re.search(r"^\|---(\|--:)+\|\n\| .* \| .*\d", result.stdout, re.MULTILINE)


def test_the_matrix_names_a_planted_outlier(monkeypatch):
    from corpus.bench import matrix

    def measure(sizes, seed):
        for cells in sizes:
            for interface in (matrix.API, matrix.ZARR):
                yield matrix.Case(interface, cells, "bright"), {"encode": 1.0, "decode": 1.0}
        yield matrix.Case(matrix.API, sizes[0], "bright"), {"encode": 1.0, "decode": 1.0, "verify": 11.0}
        yield matrix.Case(matrix.API, sizes[0], "bright", "int64"), {"encode": 1.0, "decode": 3.0}

    monkeypatch.setattr(matrix, "_measure", measure)
    outliers = CliRunner().invoke(matrix.matrix, "--cells 10 --cells 20", catch_exceptions=False).stdout
    assert "| verify | API | 10 | bright | int32 | 11.0 | decode |" in outliers
    assert "| decode | API | 10 | bright | int64 | 3.00 | int32 |" in outliers
