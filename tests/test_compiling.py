"""Kernels are compiled once, and no trouble with their cache stops them running."""

import ast
import errno
import importlib
import logging
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import pytest
from numba.core.dispatcher import Dispatcher
from numba.experimental import jitclass

import poissoncodec
from poissoncodec import cli
from poissoncodec.base import cache
from poissoncodec.base.cache_keys import Scope, imported_fingerprint
from poissoncodec.cli import workloads
from tests.support import ROOT, run_python

TOY = """
from poissoncodec.base.jit import kernel, step

@step
def factor():
    return 2

@kernel
def scaled(x):
    return x * factor()

def adding(amount):
    @kernel
    def add(x):
        return x + amount
    return add
"""
KEPT = "compiling for this machine; later runs skip this"
posix = pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's folders and permissions")


class Site:
    """A module of toy kernels, with a cache, a home and a temporary folder of its own."""

    def __init__(self, folder, monkeypatch, caplog):
        self.module, self._caplog = folder / "toy.py", caplog
        self.cache, self.home, self.temporary = (folder / name for name in ("cache", "home", "tmp"))
        self.private = self.temporary / f"poissoncodec-{getattr(os, 'geteuid', int)()}"
        self.module.write_text(TOY)
        self.temporary.mkdir()
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(self.cache))
        monkeypatch.setenv("XDG_CACHE_HOME", str(self.home))
        monkeypatch.setattr(tempfile, "tempdir", str(self.temporary))
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        for name, value in {"following": False, "gave_up": False, "unkept": "", "written": set()}.items():
            monkeypatch.setattr(cache.KernelCache, name, value)

    def toy(self):
        """The module as a new process would find it."""
        imported_fingerprint.cache_clear()
        cache._say.cache_clear()
        self._caplog.clear()
        sys.modules.pop("toy", None)
        return importlib.import_module("toy")

    def compiles(self, value=21, expected=42):
        scaled = self.toy().scaled
        assert scaled(value) == expected
        return bool(scaled.stats.cache_misses)

    def entries(self, folder=None):
        return sorted((folder or self.cache).rglob("*.kernel"))

    def block(self, *folders):
        """Nothing can be made beneath a file, even by root."""
        for folder in folders:
            folder.write_text("")

    def start(self, code):
        places = {"NUMBA_CACHE_DIR": str(self.cache), "PYTHONPATH": f"{self.module.parent}{os.pathsep}{ROOT}"}
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        return subprocess.Popen([sys.executable, "-c", code], env=os.environ | places, text=True, **pipes)


@pytest.fixture
def site(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "poissoncodec")
    yield Site(tmp_path, monkeypatch, caplog)
    cache._say.cache_clear()


def test_each_signature_is_compiled_once(site, caplog):
    assert site.compiles() and caplog.messages == [KEPT]
    assert not site.compiles() and not caplog.messages
    assert site.compiles(0.25, 0.5)
    assert not site.compiles(0.25, 0.5) and not site.compiles()


def test_kernels_from_one_def_are_told_apart(site):
    for misses in (1, 0):
        adders = list(map(site.toy().adding, (1, 2)))
        assert [(add(10), len(add.stats.cache_misses)) for add in adders] == [(11, misses), (12, misses)]


def test_an_edit_compiles_anew_and_removes_the_stale_kernel(site):
    site.compiles()
    site.module.write_text(TOY.replace("return 2", "return 3"))
    assert site.compiles(21, 63) and len(site.entries()) == 1


def test_a_process_older_than_an_edit_leaves_the_cache_alone(site):
    old = site.toy().scaled
    site.module.write_text(TOY.replace("return 2", "return 3"))
    site.compiles(21, 63)
    entries = site.entries()
    assert old(21) == 42 and site.entries() == entries and "has changed" in cache.KernelCache.unkept


def test_other_settings_compile_anew(site, monkeypatch):
    site.compiles()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    assert site.compiles() and len(site.entries()) == 2


@posix
def test_a_filled_cache_needs_no_writing_and_no_file_times(site):
    site.compiles()
    paths = [site.module, site.cache, *site.cache.rglob("*")]
    for path in paths:
        os.utime(path, (0, 0))
        path.chmod(0o555)
    assert not site.compiles()
    assert {path.stat().st_mtime for path in paths} == {0} and not site.home.exists()


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:2000] + bytes(500) + data[2500:]],
    ids=["empty", "short", "zeroed"],
)
def test_a_damaged_cache_heals(site, damage):
    site.compiles()
    [entry] = site.entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert site.compiles() and not site.compiles()


@posix
def test_a_disk_that_fills_passes_the_kernel_to_the_next_folder(site, monkeypatch):
    write = Path.write_bytes

    def fill(path, data):
        if site.cache in path.parents:
            write(path, data[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert site.compiles() and not site.compiles()
    assert len(site.entries(site.home)) == 1
    assert not [path for path in site.cache.rglob("*") if path.is_file() and path.stat().st_size]


@posix
def test_without_a_home_a_private_temporary_folder_is_used(site, caplog):
    site.block(site.cache, site.home)
    assert site.compiles() and caplog.messages == [f"{KEPT} while {site.private} is kept"]
    assert site.private.stat().st_mode & 0o777 == 0o700
    assert not site.compiles()


@posix
@pytest.mark.parametrize("flaw", ["open to all", "a link", "another's", "another's file"])
def test_a_folder_that_others_could_have_filled_is_not_used(site, flaw, caplog):
    site.block(site.cache, site.home)
    site.compiles()
    [entry] = site.entries(site.private)
    if flaw == "open to all":
        site.private.chmod(0o777)
    elif flaw == "a link":
        site.private.symlink_to(site.private.rename(site.temporary / "elsewhere"))
    elif os.geteuid():
        pytest.skip("only root can give a file away")
    else:
        os.chown(entry if flaw == "another's file" else site.private, 12345, 12345)
    assert site.compiles()
    if flaw != "another's file":
        assert caplog.messages == [cache.UNKEPT] and site.compiles()


@posix
def test_the_compile_command_fails_if_nothing_can_be_kept(site, monkeypatch, capsys):
    monkeypatch.setattr(workloads, "jobs", lambda: [site.compiles])
    site.block(site.cache, site.home, site.private)
    assert cli.run(["compile"]) == 1 and cache.UNKEPT in capsys.readouterr().err


def test_the_notice_shows_at_a_prompt_and_not_in_a_program(site, caplog, monkeypatch):
    site.compiles()
    assert [record.levelname for record in caplog.records] == ["INFO"]
    monkeypatch.setattr(sys, "ps1", "In : ", raising=False)  # IPython sets it, in notebooks too.
    site.compiles(0.25, 0.5)
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_other_compiled_code_is_left_alone(site):
    site.compiles()

    @jitclass([("value", numba.int64)])
    class Box:
        def __init__(self, value):
            self.value = value

    assert Box(3).value == 3


def test_processes_that_start_together_compile_once(site):
    code = """
import toy
kernels = [toy.scaled, *map(toy.adding, range(3))]
print(flush=True)
input()
print(sum(kernel(1) for kernel in kernels), sum(len(kernel.stats.cache_misses) for kernel in kernels))
"""
    processes = [site.start(code) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    sums, misses = zip(*(map(int, process.communicate()[0].split()) for process in processes), strict=True)
    assert sums == (8, 8, 8) and sum(misses) == 4


def test_a_stopped_or_dead_compiler_does_not_block(site, monkeypatch, caplog):
    code = """
import toy
toy.scaled._compiler.compile = lambda *types: (print(flush=True), input())
toy.scaled(1)
"""
    with site.start(code) as holder:
        holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(cache, "PATIENCE_SECONDS", 0.2)
            assert site.compiles() and "waiting" in caplog.messages[0]
        holder.kill()
    site.entries()[0].unlink()
    cache.KernelCache.gave_up = False
    assert site.compiles() and caplog.messages == [KEPT]


def compiled_functions():
    """Each of the package's compiled functions, under its dotted name."""
    for found in pkgutil.walk_packages(poissoncodec.__path__, "poissoncodec."):
        if "jit" in Path(found.module_finder.find_spec(found.name).origin).read_text():
            for name, value in vars(importlib.import_module(found.name)).items():
                if isinstance(value, Dispatcher) and value.__module__ == found.name:
                    yield f"{found.name}.{name}", value


def test_compiled_code_uses_only_what_its_fingerprint_covers():
    outside = []
    for name, compiled in compiled_functions():
        function = compiled.py_func
        covered = Scope.of(function).sources()
        for node in ast.parse(Path(function.__code__.co_filename).read_text()).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("poissoncodec"):
                for alias in node.names:
                    if (local := alias.asname or alias.name) in function.__code__.co_names:
                        home = getattr(function.__globals__[local], "__file__", None)
                        if Path(home or sys.modules[node.module].__file__) not in covered:
                            outside.append((name, local))
    assert outside == []


@pytest.mark.campaign
def test_the_compile_command_leaves_no_kernel_out():
    code = """
from poissoncodec import cli
from tests.test_compiling import compiled_functions
assert cli.run(["compile"]) == 0
kernels = {name: each for name, each in compiled_functions() if each.targetoptions.get("nogil")}
print([name for name, each in kernels.items() if not each.signatures], bool(kernels))
"""
    assert run_python(code, cwd=ROOT).strip() == "[] True"
