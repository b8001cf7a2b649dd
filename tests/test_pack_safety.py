"""Unpacking stays in its folder, damage costs only what it touches, and the golden packs open."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

import poissoncodec as pc
from corpus.fuzz import packs as fuzzer
from corpus.fuzz.pack_seeds import Apart, cbf, plant
from poissoncodec.cli import packs as commands
from poissoncodec.cli import run
from poissoncodec.packs import rebuild
from poissoncodec.packs.verify import verify
from spec import reference
from spec.reference import packs as reference_packs
from tests.support import ROOT, flipped, scene

GOLDEN = ROOT / "corpus" / "golden" / "packs"
EXPECTED = json.loads((GOLDEN / "expected.json").read_text())
FORMS = GOLDEN / "good-forms.pmdz"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in Path(root).rglob("*") if p.is_file()}


def facts(root):
    found = {}
    for path in Path(root).rglob("*"):
        status, kind = path.lstat(), "link" if path.is_symlink() else "folder" if path.is_dir() else "file"
        held = hashlib.sha256(path.read_bytes()).hexdigest() if kind == "file" else ""
        held = os.readlink(path) if kind == "link" else held
        found[str(path.relative_to(root))] = [kind, stat.S_IMODE(status.st_mode), status.st_mtime_ns, held]
    return found


@pytest.mark.parametrize("name", sorted(path.name for path in GOLDEN.glob("*.pmdz")))
def test_golden_packs_in_both_unpackers(name):
    data, expected = (GOLDEN / name).read_bytes(), EXPECTED[name]
    if "members" in expected:
        pc.unpack(data, "ours")
        reference_packs.write(reference_packs.unpack(data), b"theirs")
        assert facts("ours") == facts("theirs") == expected["members"]
        return
    later = expected["refusal"] == "unsupported"
    with pytest.raises(pc.PmdlError if later else pc.CorruptError, match="upgrade" if later else None):
        pc.unpack(data, "deep/down/out")
    assert all(name.startswith("deep/down/out/") for name in contents("."))
    with pytest.raises(reference.Unsupported if later else reference.Invalid):
        reference_packs.unpack(data)


def test_what_is_packed_today_follows_the_spec():
    plant(Path("run/tree"))
    pc.pack(Path("run/tree").absolute(), "run.pmdz")
    members = reference_packs.unpack(Path("run.pmdz").read_bytes(), lambda data: (pc.decode(data), {}))
    reference_packs.write(members, b"out")
    assert facts("out") == facts("run")
    assert reference_packs.formed(np.array([5, 4, 300, -70000], "i4"), "byte-offset").hex(" ").upper() in (
        (ROOT / "spec" / "packs.md").read_text()
    )


@pytest.mark.parametrize("overwrite", [False, True])
def test_no_link_in_the_folder_is_followed(overwrite):
    Path("elsewhere").mkdir()
    Path("elsewhere/precious").write_text("precious")
    Path("out/tree").mkdir(parents=True)
    Path("out/tree/frames").symlink_to("../../elsewhere")
    with pytest.raises(pc.PmdlError, match="never followed"):
        pc.unpack(FORMS, "out", overwrite=overwrite)
    Path("out/tree/frames").unlink()
    Path("out/tree/notes.txt").symlink_to("../../elsewhere/precious")
    os.link("elsewhere/precious", "out/tree/plain.npy")
    if overwrite:
        pc.unpack(FORMS, "out", overwrite=True)
        assert facts("out") == EXPECTED[FORMS.name]["members"]
    else:
        with pytest.raises(FileExistsError):
            pc.unpack(FORMS, "out")
        assert sorted(os.listdir("out/tree")) == ["notes.txt", "plain.npy"]
    assert contents("elsewhere") == {"precious": b"precious"}


def test_a_pack_does_not_replace_itself_or_make_a_setuid_program():
    Path("a").write_text("a")
    Path("a").chmod(0o6755)
    pc.pack("a", "b")
    os.replace("b", "a")
    with pytest.raises(pc.PmdlError, match="the pack itself"):
        pc.unpack("a", overwrite=True)
    pc.unpack("a", "out")
    assert stat.S_IMODE(os.stat("out/a").st_mode) == 0o755


@pytest.mark.parametrize("limit", ["members", "manifest_bytes", "unpacked_bytes", "cells"])
def test_claims_are_checked_before_anything_is_written(limit):
    with pytest.raises(pc.LimitError, match=limit):
        pc.unpack(FORMS, "out", limits=pc.Limits(**{limit: 5}))
    assert os.listdir() == []


def test_members_come_out_alone():
    assert pc.unpack(FORMS, "a", "./tree/frames/").files == 2
    assert pc.unpack(FORMS, "b", ["tree/same notes.txt"]).names == ["tree", "tree/same notes.txt"]
    assert contents("b") == {"tree/same notes.txt": b"Lysozyme, 100 K.\n"}
    with pytest.raises(pc.PmdlError, match="no member tree/frame"):
        pc.unpack(FORMS, "c", ["tree/notes.txt", "tree/frame"])
    assert sorted(os.listdir()) == ["a", "b"]


def test_one_frame_is_read_alone_and_damage_to_it_loses_no_other(capsys):
    Path("run").mkdir()
    for number in range(16):
        Path(f"run/{number}.cbf").write_bytes(cbf(scene((256, 256), number, marks=True)))
    pc.pack("run", "run.pmdz")
    data = Path("run.pmdz").read_bytes()
    Path("bad.pmdz").write_bytes(flipped(data, 4 * len(data)))
    with pytest.raises(pc.CorruptError) as caught:
        pc.unpack("bad.pmdz", "out")
    (lost,) = caught.value.files
    assert contents("out") == {
        name: held for name, held in contents(".").items() if name.startswith("run/") and name != lost
    }
    with pytest.raises(pc.CorruptError, match=lost):
        verify("bad.pmdz")
    assert run(["unpack", "bad.pmdz", "-C", "again"]) == 1 and lost in capsys.readouterr().err
    assert pc.unpack("bad.pmdz", "one", "run/0.cbf" if lost != "run/0.cbf" else "run/1.cbf").files == 1


def test_damage_to_the_manifest_or_the_directory_loses_nothing_but_is_reported():
    data = FORMS.read_bytes()
    for number, damaged in enumerate(
        [bytes(200) + data[200:], data[:-700], flipped(data, 8 * (len(data) - 700))]
    ):
        assert bool(pc.unpack(damaged, str(number)).damage) == (number == 0)
        assert facts(str(number)) == EXPECTED[FORMS.name]["members"]
        with pytest.raises(pc.CorruptError, match="Every file is intact"):
            verify(damaged)


def test_a_cut_pack_gives_the_files_before_the_cut():
    data = FORMS.read_bytes()
    with pytest.raises(pc.CorruptError, match="cut short") as caught:
        pc.unpack(data[: data.index(Apart.of(data).entries["2.pmdl"]) + 99], "out")
    assert list(caught.value.files) == ["tree/spectra.fits"] and "tree/plain.npy" in contents("out")


@pytest.mark.parametrize(
    ("first", "step"), [(0, 197), *(pytest.param(bit, 8, marks=pytest.mark.campaign) for bit in range(8))]
)
def test_every_flip_and_cut_gives_an_error_or_the_exact_files(first, step):
    Path("in/run").mkdir(parents=True)
    for number in range(2):
        counts = np.zeros((200, 200), np.int32)
        counts[::2] = -1
        counts[1:80:2, :20] = np.random.default_rng(number).poisson(3, (40, 20))
        Path(f"in/run/{number}.cbf").write_bytes(cbf(counts))
    Path("in/run/note").write_text("note")
    Path("in/run/link").symlink_to("note")
    assert list(pc.pack(Path("in/run").absolute(), "run.pmdz").kept) == ["run/note"]
    data, expected, exact = Path("run.pmdz").read_bytes(), facts("in"), 0
    flips = (flipped(data, bit) for bit in range(first, 8 * len(data), step))
    for damaged in (*flips, *(data[:size] for size in range(first, len(data), step))):
        try:
            pc.unpack(damaged, "out", threads=1)
        except pc.PmdlError:
            assert all(expected[name] == fact for name, fact in facts("out").items())
        else:
            assert facts("out") == expected
            exact += 1
        if not first:  # Once for each byte, `verify` must not pass what `unpack` could not restore.
            with contextlib.suppress(pc.PmdlError):
                verify(damaged, threads=1)
                assert facts("out") == expected
        shutil.rmtree("out", ignore_errors=True)
    assert 0 < exact < 9 * len(data) // step


def test_verify_against_a_folder_names_every_difference(capsys):
    pc.unpack(FORMS, "out")
    Path("out/beside").touch()
    assert verify(FORMS, against="out/tree").beside == [] and verify(FORMS, against="out").beside == [
        "beside"
    ]
    assert commands.verify(FORMS, "it", ["out"], None, False, None, pc.Limits()) == 0
    assert "8 files of 29,803 bytes, intact and equal" in capsys.readouterr().err
    Path("out/tree/notes.txt").write_text("Lysozyme, 101 K.\n")
    Path("out/tree/plain.npy").unlink()
    Path("out/tree/frames/frame_11.cbf").touch()
    with pytest.raises(
        pc.PmdlError, match=r"notes.txt differs.*plain.npy is missing.*frame_11.cbf is not in"
    ):
        verify(FORMS, against="out/tree")


def test_what_is_not_a_pack_is_called_so():
    with pytest.raises(pc.PmdlError, match=r"not a \.pmdz"), rebuild.opened(pc.encode(np.arange(99))):
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer of processor time")
@pytest.mark.parametrize("inputs", [300, pytest.param(10_000, marks=pytest.mark.campaign)])
def test_the_fuzzer_gets_past_the_parser_and_finds_nothing(inputs):
    counts = fuzzer.run(range(inputs))
    assert counts["findings"] == 0 and counts["parsed"] > counts["unpacked"] > inputs // 20
