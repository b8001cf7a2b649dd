"""Whatever goes into a pack comes back identical, and costs no more than Zstandard."""

import bz2
import gzip
import lzma
import os
import shutil
import stat
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zstandard

import poissoncodec as pc
from corpus.fuzz.pack_seeds import cbf, plant
from poissoncodec.cli import run
from poissoncodec.packs import blobs, forms, rebuild, suggest
from poissoncodec.packs.verify import verify
from tests.support import SHARED, scene

needs_shared = pytest.mark.skipif(not (SHARED / "instruments").is_dir(), reason="needs the shared files")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def state(root):
    """All that a pack promises of a tree."""
    found = {}
    for path in [Path(root), *Path(root).rglob("*")]:
        status = path.lstat()
        held = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        found[path.relative_to(root)] = (status.st_mode, status.st_mtime_ns, held, held and status.st_nlink)
    return found


def round_trip(root, **options):
    before = state(root)
    done = pc.pack(root, "run.pmdz", **options)
    pc.unpack("run.pmdz", "out")
    assert state(root) == before == state(Path("out", root))
    return done


def names(pack="run.pmdz"):
    with rebuild.opened(pack) as opened:
        return [member.name for member in opened.manifest.members]


def add_awkward_files(root, samples, rng):
    for name in [
        "-f",
        " spaces ",
        "new\nline",
        "\x1b[31m",
        "a*?[b]",
        "back\\slash",
        "ü€😀",
        "x" * 255,
        ".hidden",
    ]:
        (root / name).write_text(name)
    (root / "random.fits").write_bytes(rng.bytes(5000))
    (root / "empty.cbf").touch()
    (root / "dangling").symlink_to("nowhere")
    (root / "locked" / "inner").mkdir(parents=True)
    (root / "locked").chmod(0o555)
    for path in samples:
        data = path.read_bytes()
        for size in (20, len(data) // 2, len(data) - 1):
            (root / f"cut {size} {path.name}").write_bytes(data[:size])


def test_a_tree_comes_back_identical(rng):
    plant(root := Path("tree"))
    add_awkward_files(root, [root / "plain.npy", root / "spectra.fits", root / "frames/frame_9.cbf"], rng)
    done = round_trip("tree")
    assert not {"tree/plain.npy", "tree/spectra.fits", "tree/frames/frame_9.cbf"} & set(done.kept)
    assert done.kept["tree/cut 4064 plain.npy"] == suggest.DAMAGED
    assert done.loose_links == ["tree/dangling"] and done.bytes_after == os.path.getsize("run.pmdz")
    assert verify("run.pmdz", against="tree").files == done.files
    assert sorted(os.listdir()) == ["out", "run.pmdz", "tree"]


@needs_shared
@pytest.mark.campaign
def test_real_files_come_back_and_none_costs_more_than_zstandard(rng):
    for name in ("files", "instruments"):
        shutil.copytree(SHARED / name, Path("tree", name))
    add_awkward_files(Path("tree"), sorted(Path("tree").glob("*/*.*")), rng)
    round_trip("tree")
    for path in filter(Path.is_file, Path("tree").rglob("*")):
        size = pc.pack(path, "one.pmdz", overwrite=True).bytes_after
        assert size <= len(zstandard.compress(path.read_bytes(), 3)) + 1000, path


@needs_shared
def test_four_real_frames_pack_small():
    assert pc.pack(sorted(SHARED.glob("instruments/*.cbf")), "run.pmdz").bytes_after <= 210_000


@pytest.mark.parametrize("kind", ["periodic", "noise", "late fraction"])
def test_an_array_that_coding_does_not_shrink_is_kept(kind, rng):
    array = (
        np.tile(rng.integers(1000, size=501), 100) if kind == "periodic" else rng.integers(256, size=50_000)
    )
    array = (
        np.append(array, 0.5) if kind == "late fraction" else array.astype("u1" if kind == "noise" else "i4")
    )
    Path("tree").mkdir()
    np.save("tree/a.npy", array)
    np.save("tree/b.npy", array ^ 1 if kind == "noise" else array)  # Equal frames are stored once.
    done = round_trip("tree")
    assert set(done.kept) == (set() if kind == "periodic" else {"tree/a.npy", "tree/b.npy"})
    assert done.bytes_after <= 2 * (len(zstandard.compress(Path("tree/a.npy").read_bytes(), 3)) + 1000)


def test_a_large_file_costs_no_more_than_the_zstd_command_makes_of_it(rng):
    data = rng.poisson(5, blobs.SMALL_BYTES + 500_000).astype("u1").tobytes()
    Path("counts.raw").write_bytes(data)
    as_the_command = zstandard.ZstdCompressor(3, threads=1).compress(data)
    assert round_trip("counts.raw").bytes_after <= len(as_the_command) + 1000


def test_large_files_stream_and_the_pack_does_not_depend_on_threads(monkeypatch, rng):
    for module, name in [(blobs, "SMALL_BYTES"), (rebuild, "LARGE_BYTES"), (forms, "WHOLE_CELLS")]:
        monkeypatch.setattr(module, name, 5000)
    monkeypatch.setattr(forms, "TILE_CELLS", 4096)
    plant(Path("tree"))
    np.save("tree/cube.npy", scene((3, 70, 130)))
    for number in range(3):
        Path(f"tree/wide_{number}.cbf").write_bytes(cbf(scene((150, 100), number, marks=True) * 50))
    Path("tree/noise").write_bytes(rng.bytes(30_000))
    heard = []
    done = round_trip("tree", threads=3, progress=lambda *numbers: heard.append(numbers))
    assert not [name for name in done.kept if name.endswith(("npy", "cbf"))]
    assert heard == sorted(heard) and heard[-1][0] == heard[-1][1] and len(set(heard)) > 10
    pc.pack("tree", "one.pmdz", threads=1)
    assert Path("one.pmdz").read_bytes() == Path("run.pmdz").read_bytes()


def test_best_is_smaller_and_the_pack_is_a_zip():
    plant(Path("tree"))
    assert round_trip("tree", effort="best").bytes_after < pc.pack("tree", "quick.pmdz").bytes_after
    with zipfile.ZipFile("run.pmdz") as archive:
        assert np.array_equal(pc.decode(archive.read("1.pmdl")), np.load("tree/plain.npy"))


def test_members_are_named_by_the_paths_given(tmp_path, monkeypatch):
    for name in ("a/x/f", "a/y/f", "b/g"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)
    monkeypatch.chdir("b")
    for paths, expected in [
        (["../a/x/", "./g", "g"], ["a/x", "a/x/f", "g"]),
        (["."], ["g"]),
        ([tmp_path / "a/x"], ["x", "x/f"]),
        ([tmp_path / "a/x/f", tmp_path / "a/y/f"], ["x/f", "y/f"]),
    ]:
        pc.pack(paths, "run.pmdz")
        assert names() == expected
        os.unlink("run.pmdz")
    Path("../g").touch()
    with pytest.raises(pc.PmdlError, match="both be named g"):
        pc.pack(["g", "../g"], "run.pmdz")


@pytest.mark.parametrize("change", ["rewritten", "cut", "joined by another"])
@pytest.mark.parametrize("when", [1, 12])
def test_a_tree_that_changes_meanwhile_is_refused(change, when):
    plant(Path("tree"))
    path, calls = Path("tree/frames/frame_9.cbf"), iter(range(1, 1000))

    def meddle(done, total):
        if next(calls) == when:
            status, data = path.stat(), path.read_bytes()
            target = path.with_name("frame_11.cbf") if change == "joined by another" else path
            target.write_bytes(data[:900] if change == "cut" else data.replace(b"frame 9", b"frame 8"))
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))

    with pytest.raises(pc.PmdlError, match=r"frame_(9|11)\.cbf changed while"):
        pc.pack("tree", "run.pmdz", threads=1, progress=meddle)
    assert os.listdir() == ["tree"]


def test_a_fault_in_the_packer_never_gets_the_name(monkeypatch):
    plant(Path("tree"))
    monkeypatch.setattr(
        "poissoncodec.packs.coding.encode", lambda stack, **_: pc.encode(np.ones(stack.shape, stack.dtype))
    )
    with pytest.raises(pc.PmdlError, match="failed its check"):
        pc.pack("tree", "run.pmdz")
    assert os.listdir() == ["tree"]


def test_no_input_and_no_earlier_pack_is_overwritten():
    Path("tree").mkdir()
    Path("tree/a").write_text("a")
    pc.pack("tree", "tree/run.pmdz")
    assert names("tree/run.pmdz") == ["tree", "tree/a"]
    before = state("tree")
    for target in ("tree/a", "tree/run.pmdz"):
        with pytest.raises(pc.PmdlError, match="one of the inputs"):
            pc.pack("tree", target, overwrite=True)
    with pytest.raises(FileExistsError):
        pc.pack("tree/a", "tree/run.pmdz")
    assert state("tree") == before


def test_unwrap_stores_what_is_inside_unless_something_would_be_lost():
    Path("tree").mkdir()
    inner = [cbf(scene((60, 70), seed)) for seed in range(3)]
    wrapped = {
        "0.cbf.gz": gzip.compress(inner[0]),
        "1.cbf.BZ2": bz2.compress(inner[1][:99]) + bz2.compress(inner[1][99:]),
        "2.cbf.xz": lzma.compress(inner[2]),
    }
    stay = {"taken": b"", "taken.gz": gzip.compress(b"a"), "linked.gz": gzip.compress(b"a"), "empty.gz": b""}
    for name, data in wrapped.items():
        stay |= {f"cut {name}": data[:-5], f"trailed {name}": data + b"more"}
    for name, data in (wrapped | stay).items():
        Path("tree", name).write_bytes(data)
    Path("tree/link").symlink_to("linked.gz")
    assert "--unwrap" in pc.pack("tree", "plain.pmdz").kept["tree/0.cbf.gz"]
    done = pc.pack("tree", "run.pmdz", unwrap=True)
    assert done.unwrapped == ["tree/0.cbf", "tree/1.cbf", "tree/2.cbf"] and not set(done.unwrapped) & set(
        done.kept
    )
    assert "damaged" in done.kept["tree/trailed 2.cbf.xz"] and "taken" in done.kept["tree/taken.gz"]
    pc.unpack("run.pmdz", "out")
    written = {path.name: path.read_bytes() for path in Path("out/tree").iterdir() if not path.is_symlink()}
    assert written == stay | {f"{number}.cbf": data for number, data in enumerate(inner)}
    for folder in ("tree", "out"):
        verify("run.pmdz", against=folder)


def test_links_are_followed_through_other_links(capsys):
    Path("tree/data").mkdir(parents=True)
    for name in ("a.gz", "b.gz", "c.gz"):
        Path("tree/data", name).write_bytes(gzip.compress(b"counts"))
    targets = {"now": "data", "a": "now/a.gz", "b": os.path.abspath("tree/data/b.gz"), "gone": "now/d"}
    for name, target in targets.items():
        Path("tree", name).symlink_to(target)
    done = pc.pack("tree", "run.pmdz", unwrap=True)
    assert (done.unwrapped, done.loose_links) == (["tree/data/c"], ["tree/b", "tree/gone"])
    assert run(["pack", "tree", "-q"]) == 0
    assert capsys.readouterr().err.endswith("not in the pack: tree/b, tree/gone\n")


def test_verify_compares_a_file_that_has_appeared_under_an_unwrapped_name():
    Path("tree").mkdir()
    Path("tree/log.gz").write_bytes(gzip.compress(b"old"))
    pc.pack("tree", "run.pmdz", unwrap=True)
    Path("tree/log").write_bytes(b"old")
    assert verify("run.pmdz", against="tree").files == 1
    Path("tree/log").write_bytes(b"new")
    with pytest.raises(pc.PmdlError, match="tree/log differs"):
        verify("run.pmdz", against="tree")


def test_quiet_verify_names_what_lies_beside_the_members(capsys):
    Path("packed").touch()
    pc.pack(".", "run.pmdz")
    Path("later").touch()
    assert run(["verify", "run.pmdz", "--against", ".", "-q"]) == 0
    assert capsys.readouterr().err.endswith("not in the pack: later\n")


def test_what_cannot_succeed_is_refused_before_the_work():
    Path("folder").mkdir()
    Path("late").write_text("from a camera with a wrong clock")
    heard = []
    with pytest.raises(pc.PmdlError, match="folder is a folder"):
        pc.pack("late", "folder", overwrite=True, progress=lambda *numbers: heard.append(numbers))
    assert heard == []
    os.utime("late", (11e9, 11e9))
    if os.stat("late").st_mtime_ns < 1 << 63:
        pytest.skip("the file system holds no such time")
    with pytest.raises(pc.PmdlError, match="late is dated outside"):
        pc.pack("late", "run.pmdz")


def test_without_its_library_a_file_is_kept_and_the_extra_named(monkeypatch):
    plant(Path("tree"))
    monkeypatch.delitem(sys.modules, "poissoncodec.packs.suggest.fits", raising=False)
    monkeypatch.setitem(sys.modules, "astropy.io", None)
    assert "poissoncodec[fits]" in round_trip("tree").kept["tree/spectra.fits"]


def test_the_commands(capsysbinary):
    def call(*args):
        code = run(args)
        return code, *(text.decode(errors="replace") for text in capsysbinary.readouterr())

    plant(Path("tree"))
    Path("tree/\x1b[2J").write_text("a name that would clear the screen")
    os.mkfifo("tree/pipe")
    code, _, said = call("pack", "tree/")
    assert code == 0 and "9 files" in said and "checked" in said and "\x1b" not in said
    assert "left out, as pipes, sockets or devices: tree/pipe" in said
    assert call("pack", "tree")[0] == 1 and call("pack", "tree", "tree")[0] == 2
    assert call("pack", "tree/pipe", "-o", "x.pmdz")[0] == 1
    code, listing, _ = call("info", "tree.pmdz")
    assert "tree/latest.cbf -> frames/frame_10.cbf" in listing and "\x1b" not in listing
    assert "2x48x64 int32" in listing and '"frame": 1' in call("info", "tree.pmdz", "--json")[1]
    assert "60x64 >u2" in call("info", "tree.pmdz", "--select", "SPECTRUM/COUNTS")[1]
    assert call("preview", "tree.pmdz", "sums.npy", "--sums", "--select", "plain.npy")[0] == 0
    assert np.array_equal(np.load("sums.npy"), np.load("tree/plain.npy"))
    assert call("unpack", "tree.pmdz", "tree/frames/*9.cbf", "tree/notes.txt", "-C", "out")[0] == 0
    assert sorted(path.name for path in Path("out").rglob("*.*")) == ["frame_9.cbf", "notes.txt"]
    assert call("unpack", "tree.pmdz", "-C", "out")[0] == 1
    assert call("unpack", "tree.pmdz", "-C", "out", "-f")[0] == 0
    assert stat.S_IMODE(os.stat("out/tree/notes.txt").st_mode) == 0o640
    assert run(["pack", "tree", "-o", "-"]) == 0
    assert capsysbinary.readouterr().out == Path("tree.pmdz").read_bytes()


def test_decode_parse_verify_and_open_take_a_pack(capsys):
    plant(Path("tree"))
    pc.pack("tree", "run.pmdz")
    counts = np.load("tree/plain.npy")
    assert run(["decode", "run.pmdz", "a.npy", "--select", "plain.npy"]) == 0
    assert np.array_equal(np.load("a.npy"), counts)
    assert run(["parse", "run.pmdz", "a.png", "--select", "frame_9.cbf"]) == 0
    assert run(["verify", "run.pmdz", "--against", "tree"]) == 0
    assert run(["decode", "run.pmdz", "b.npy"]) == 1 and "--select" in capsys.readouterr().err
    with pc.open("run.pmdz", select="plain.npy") as reader:
        assert np.array_equal(reader[...], counts)
