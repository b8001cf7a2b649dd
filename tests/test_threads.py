"""Threads, forks and unusual installations change nothing."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import poissoncodec as pc
from tests.support import ROOT, assert_same, run_python, scene


def test_the_bytes_do_not_depend_on_the_threads(model):
    counts = scene((6, 70, 90), marks=True)
    files = {pc.encode(counts, model, threads=threads, tile=(2, 32, 64)) for threads in (1, 2, 7, None)}
    (data,) = files
    for threads in (1, 3):
        assert_same(pc.decode(data, threads), counts)


def test_eight_threads_call_at_once(model):
    def work(seed):
        counts = scene((90 + seed, 80), seed, marks=True)
        data = pc.encode(counts, model, tile=64 if seed % 2 else None)
        assert_same(pc.decode(data), counts)
        return data

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(24))) == list(map(work, range(24)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_children_decode_and_share_an_open_reader(tmp_path):
    code = """
import multiprocessing, sys, numpy as np, poissoncodec as pc
counts = np.random.default_rng(0).poisson(3, (64, 50, 50))
data = pc.encode(counts, threads=2, tile=(1, None, None))
pc.save(sys.argv[1], counts, tile=(1, None, None))
reader = pc.open(sys.argv[1])
def child(frame):
    return np.array_equal(reader[frame:], counts[frame:]) and np.array_equal(pc.decode(data, 2), counts)
with multiprocessing.get_context("fork").Pool(3) as pool:
    print(pool.map(child, range(9)))
"""
    assert run_python(code, tmp_path / "a.pmdl").strip() == str([True] * 9)


def test_it_runs_where_nothing_can_be_written(tmp_path):
    # Permissions do not stop root, so a plain file stands wherever a cache folder would be made.
    shutil.copytree(
        ROOT / "poissoncodec", tmp_path / "poissoncodec", ignore=shutil.ignore_patterns("__pycache__")
    )
    for package in list(tmp_path.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    before = set(tmp_path.rglob("*"))
    code = "import poissoncodec as pc; print(pc.__file__, pc.decode(pc.encode([3, 1, 4, 1, 5])))"
    said = run_python(code, cwd=tmp_path, env={"HOME": str(home), "PYTHONPATH": str(tmp_path)})
    assert said.strip() == f"{tmp_path / 'poissoncodec' / '__init__.py'} [3 1 4 1 5]"
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("tile", [None, 16])
def test_import_and_info_need_no_numba(model, tile, tmp_path):
    pc.save(path := tmp_path / "a.pmdl", scene((40, 40), marks=True), model=model, tile=tile)
    code = (
        "import sys, poissoncodec as pc; print(len(pc.info(sys.argv[1]).levels) > 0, 'numba' in sys.modules)"
    )
    assert run_python(code, path).split() == ["True", "False"]
