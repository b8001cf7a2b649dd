"""Files outlive the code that wrote them: every way of decoding gives the same result."""

import hashlib
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec import hdf5
from spec import reference
from tests import features, golden
from tests.support import ROOT, SHARED, assert_same

SLOW = {"good-lanes.pmdl", "good-lanes-groups.pmdl", "good-v2-tree-groups.pmdl"}


def run_module(*arguments, **variables):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture
def seen(monkeypatch):
    return features.watch(monkeypatch)


def test_the_manifest_lists_every_golden_file():
    assert {path.name for path in golden.FOLDER.glob("*.pmdl")} == set(golden.MANIFEST)


@pytest.mark.parametrize("name", golden.MANIFEST)
def test_the_package_passes_the_golden_files(name):
    golden.check_package(name)


@pytest.mark.parametrize("large", [False, pytest.param(True, marks=pytest.mark.campaign)])
def test_the_reference_decodes_the_good_files_and_they_use_every_feature(seen, large):
    for name in golden.GOOD:
        if large or name not in SLOW:
            golden.assert_expected(name, *reference.decode((golden.FOLDER / name).read_bytes()))
    assert features.WANTED - seen <= (set() if large else features.OF_LARGE_FILES)


def test_the_golden_file_of_the_hdf5_filter():
    digests = {
        "frames": "2a80f01bd29a5fe223ab5e78b5eeb0b85e54879150bcbe79e529f093b726155c",
        "shuffled": "4f5f4a0aff94c489d482e59a1014b8c2f6703893815fb2092682ff65571a0034",
    }
    with h5py.File(golden.FOLDER / "filter.h5") as file:
        for name, digest in digests.items():
            assert file[name].id.get_create_plist().get_filter_by_id(hdf5.FILTER_ID)
            assert hashlib.sha256(file[name][...].tobytes()).hexdigest() == digest


@pytest.mark.parametrize("name", sorted({*golden.MANIFEST} - {*golden.GOOD}))
def test_the_reference_refuses_the_other_files(name):
    with pytest.raises(reference.Invalid if name.startswith("bad-") else reference.Unsupported):
        reference.decode((golden.FOLDER / name).read_bytes())


@pytest.mark.campaign
@pytest.mark.parametrize(("variable", "value"), [("NUMBA_DISABLE_JIT", "1"), ("NUMBA_CPU_NAME", "generic")])
def test_the_values_do_not_depend_on_the_compiler(variable, value, tmp_path):
    done = run_module("tests.golden", NUMBA_CACHE_DIR=str(tmp_path), **{variable: value})
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == list(golden.MANIFEST)


def test_the_reference_runs_without_the_package(tmp_path):
    arguments = "spec.reference", golden.FOLDER / "good-pyramid-tiles.pmdl", tmp_path / "out.npy"
    done = run_module(*arguments, PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0, done.stderr
    assert "constriction" in done.stderr and "poissoncodec" not in done.stderr
    assert_same(np.load(arguments[2]), pc.load(arguments[1]))
    assert run_module(*arguments).returncode == 1  # It replaces no file.


def crop(path, cells):
    """About that many cells of a real array, around its largest count."""
    counts = np.load(path)["counts"]
    sides = list(counts.shape)
    while np.prod(sides) > cells:
        sides[np.argmax(sides)] = max(sides) * 3 // 4
    peak = np.unravel_index(np.argmax(counts), counts.shape)
    starts = np.clip(np.subtract(peak, np.floor_divide(sides, 2)), 0, np.subtract(counts.shape, sides))
    return counts[tuple(map(slice, starts, starts + sides))]


real = pytest.mark.skipif(not (SHARED / "corpus").is_dir(), reason="the real arrays are absent")


@real
@pytest.mark.campaign
@pytest.mark.parametrize(
    "path", sorted([*SHARED.glob("corpus/*.npz"), *SHARED.glob("cameras/*.npz")]), ids=lambda path: path.stem
)
def test_constriction_reads_every_stream_of_real_arrays(path):
    counts = crop(path, 4000)
    for model, effort in [
        ("pyramid", "default"),
        ("pyramid", "best"),
        ("tree", "default"),
        ("recursive", "default"),
    ]:
        assert_same(reference.decode(pc.encode(counts, model, effort))[0], counts)


@real
@pytest.mark.campaign
def test_constriction_reads_many_lanes_of_large_real_counts(seen):
    counts = crop(SHARED / "corpus" / "xray-pilatus1m-fe3o4-bright.npz", 200_000)
    assert_same(reference.decode(pc.encode(counts))[0], counts)
    assert {(2, "lanes", 4), (2, "escape", True)} <= seen
