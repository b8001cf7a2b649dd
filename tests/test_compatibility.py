"""Files outlive the code that wrote them: every way of decoding gives the same result."""

import os
import subprocess
import sys

import numpy as np
import pytest

import poissoncodec as pc
from spec import reference
from spec.reference import container, laws, nodes, rule
from tests import golden
from tests.support import ROOT, SHARED, assert_same


def run_module(*arguments, **variables):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture
def seen(monkeypatch):
    """The (feature, value) pairs that the reference decoder meets."""
    pairs = set()

    def watch(owner, name, describe):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            result = original(*arguments, **options)
            pairs.update(describe(*arguments))
            return result

        monkeypatch.setattr(owner, name, watched)

    def of_header(header, _):
        yield from [("model", header.model), ("dtype", header.dtype.str), ("axes", len(header.array_shape))]
        yield from [("empty", 0 in header.shape), ("divided", header.divisor > 1)]
        yield from [("trunk", header.trunk_layers > 0), ("described", header.described)]

    def of_piece(piece, *_):
        return [("lanes", len(piece.lanes)), ("lane size", piece.size_bytes)]

    def of_rule(read, *_):
        yield from [("grouping", read.grouping), ("tail", read.tail), ("flags", read.flag_lean > 0)]
        for slot in read.weights:
            e = (slot - rule.FIRST_ECHO) // 2
            yield from [("slot", slot)] if e < 0 else [("echo axis", e // 4), ("fade", e % 4)]

    def of_split(law, symbol, _):
        yield from [("escape", symbol == laws.ESCAPE), ("wide bins", law.width > 24), ("huge", law.n > 2**53)]
        yield "far end", law.at_ends and bool(symbol % 2)

    watch(container.Header, "__init__", of_header)
    watch(container.File, "tail", lambda _: [("spare copy", True)])
    watch(rule.Piece, "__init__", of_piece)
    watch(rule.Rule, "__init__", of_rule)
    watch(laws.Law, "split", of_split)
    watch(nodes.Level, "left_child", lambda level, i, _: [("holes", bool(level.holes(i)))])
    return pairs


def test_the_manifest_lists_every_golden_file():
    assert {path.name for path in golden.FOLDER.glob("*.pmdl")} == set(golden.MANIFEST)


@pytest.mark.parametrize("name", golden.MANIFEST)
def test_the_package_passes_the_golden_files(name):
    golden.check_package(name)


def test_the_reference_decodes_the_good_files_and_they_use_every_feature(seen):
    for name in golden.GOOD:
        golden.assert_expected(name, *reference.decode((golden.FOLDER / name).read_bytes()))
    numbers = [order + code for order in "<>" for code in "u2 u4 u8 i2 i4 i8 f2 f4 f8".split()]  # noqa: SIM905
    switches = ["empty", "divided", "trunk", "described", "flags", "escape", "wide bins", "huge", "holes"]
    wanted = {
        **dict.fromkeys(["model", "tail", "echo axis", "fade"], range(4)),
        **dict.fromkeys(switches, (False, True)),
        "far end": [True],
        "dtype": ["|b1", "|u1", "|i1", *numbers],
        "axes": range(6),
        "spare copy": [True],
        "lanes": [1, 2, 4, 8, 16, 32],
        "lane size": [2, 4],
        "grouping": range(5),
        "slot": range(rule.FIRST_ECHO),
    }
    assert not {(feature, value) for feature, values in wanted.items() for value in values} - seen


@pytest.mark.parametrize("name", sorted({*golden.MANIFEST} - {*golden.GOOD}))
def test_the_reference_refuses_the_other_files(name):
    with pytest.raises(reference.Invalid if name.startswith("bad-") else reference.Unsupported):
        reference.decode((golden.FOLDER / name).read_bytes())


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
@pytest.mark.parametrize("path", sorted(SHARED.glob("corpus/*.npz")), ids=lambda path: path.stem)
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
def test_constriction_reads_many_lanes_of_large_real_counts(seen):
    counts = crop(SHARED / "corpus" / "xray-pilatus1m-fe3o4-bright.npz", 200_000)
    assert_same(reference.decode(pc.encode(counts))[0], counts)
    assert {("lanes", 16), ("escape", True)} <= seen
