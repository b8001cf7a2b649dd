"""Threads, forks and unusual installations change nothing."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec.base import machine, threads
from tests.support import ROOT, assert_same, run_python, scene


def test_the_bytes_do_not_depend_on_the_threads(model):
    counts = scene((6, 70, 90), marks=True)
    files = {pc.encode(counts, model, threads=number, tile=(2, 32, 64)) for number in (1, 2, 7, None)}
    (data,) = files
    for number in (1, 3):
        assert_same(pc.decode(data, number), counts)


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


@pytest.mark.parametrize("before", ["pass", "pc.encode(counts, tile=16, threads=2)"])
def test_a_thread_that_outlives_the_main_thread_saves(tmp_path, before):
    code = f"""
import sys, threading, numpy as np, poissoncodec as pc
counts = np.arange(4096).reshape(64, 64) % 7
def late():
    threading.main_thread().join()
    pc.save(sys.argv[1] + "/a.pmdl", counts, tile=16)
    pc.save(sys.argv[1] + "/b.pmdl", counts, tile=16, threads=2)
{before}
threading.Thread(target=late).start()
"""
    run_python(code, tmp_path)
    for name in ("a.pmdl", "b.pmdl"):
        assert_same(pc.load(tmp_path / name), np.arange(4096).reshape(64, 64) % 7)


def test_the_default_is_every_core_that_memory_allows(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 48)
    for memory, cells, expected in [(64e9, 1 << 21, 48), (2e9, 99, 4), (64e9, 1 << 25, 9), (1e8, 1 << 21, 1)]:
        monkeypatch.setattr(machine, "memory", lambda memory=memory: memory)
        assert threads.default_threads(cells) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_affinity_and_the_address_space_are_heeded():
    code = """
import os, resource; from poissoncodec.base import machine
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
resource.setrlimit(resource.RLIMIT_AS, (900_000_000, 900_000_000))
print(machine.cores(), machine.memory())
"""
    assert run_python(code, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).split() == ["1", "900000000"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
@pytest.mark.parametrize(
    ("line", "limit"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")]
)
def test_the_memory_of_a_batch_job_is_heeded(tmp_path, monkeypatch, line, limit):
    for name, text in {"own": line, limit: "5000000", "job/step/memory.max": "max"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    assert machine.memory.__wrapped__() == 5_000_000


@pytest.mark.campaign  # It compiles afresh.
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
