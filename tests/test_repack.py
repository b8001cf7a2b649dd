"""`repack` changes how counts are stored, and nothing else."""

import os
import shutil
import tarfile

import h5py
import hdf5plugin
import numpy as np
import pytest

from poissoncodec.cli import run
from poissoncodec.hdf5 import FILTER_ID, Filter
from poissoncodec.packs.repack import Settings, files, repack_file
from tests import hdf5_files
from tests.hdf5_files import contents
from tests.support import SHARED, run_python, scene

OURS = str(FILTER_ID)
COUNTS = {"frames", "edges", "rows", "big-endian", "whole floats", "mask", "sparse", "unwritten", "a typed"}
REAL = [path for path in sorted(SHARED.glob("*/*")) if path.suffix in (".h5", ".hdf5", ".nxs", ".hspy")]


def repack(*arguments):
    return run(["repack", *map(str, arguments)])


def filters(path):
    with h5py.File(path) as file:
        items = {name: file.get(name) for name in file if isinstance(name, str) and name != "soft"}
        return {name: set(item._filters) for name, item in items.items() if isinstance(item, h5py.Dataset)}


def small(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=scene((2, 128, 128)), **options)
    return path


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return hdf5_files.make(tmp_path_factory.mktemp("hdf5") / "everything.h5")


@pytest.fixture(scope="module")
def repacked(everything):
    assert repack(everything, everything.with_name("repacked.h5")) == 0
    return everything.with_name("repacked.h5")


def test_everything_survives_and_only_counts_change_filter(everything, repacked):
    assert contents(repacked) == contents(everything)
    assert {name for name, used in filters(repacked).items() if used == {OURS}} == COUNTS


def test_the_latest_format_keeps_its_order_of_creation(tmp_path):
    given = hdf5_files.make(tmp_path / "in.h5", "latest", track_order=True)
    assert repack(given, tmp_path / "out.h5", "-T", 2) == 0
    assert contents(tmp_path / "out.h5") == contents(given)


@pytest.mark.parametrize(
    ("to", "used"), [("bitshuffle", {"32008"}), ("gzip", {"shuffle", "gzip"}), ("none", set())]
)
def test_the_way_back(everything, repacked, tmp_path, to, used):
    assert repack(repacked, tmp_path / "back.h5", "--to", to) == 0
    assert contents(tmp_path / "back.h5") == contents(everything)
    found = filters(tmp_path / "back.h5")
    assert {name: found[name] for name in COUNTS} == dict.fromkeys(COUNTS, used)
    assert found["fractions"] == used


def test_repacking_again_keeps_the_filter(everything, repacked, tmp_path):
    assert repack(repacked, tmp_path / "again.h5") == 0
    assert filters(tmp_path / "again.h5") == filters(repacked)
    assert contents(tmp_path / "again.h5") == contents(everything)


def test_small_chunks_far_apart_are_not_joined(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        dataset = file.create_dataset("data", (10**7, 10**7), "u2", chunks=(16, 16))
        for step in range(9):
            dataset[step * 10**6, step] = step
    assert repack(tmp_path / "in.h5", tmp_path / "out.h5") == 0
    with h5py.File(tmp_path / "out.h5") as file:
        assert (file["data"].chunks, file["data"][8 * 10**6, 8]) == ((16, 16), 8)


def test_unwritten_chunks_stay_so_and_edges_hold_the_fill_value(repacked, tmp_path):
    with h5py.File(shutil.copy(repacked, tmp_path), "r+") as file:
        assert (file["sparse"].id.get_num_chunks(), file["unwritten"].id.get_num_chunks()) == (1, 0)
        assert (file["frames"].chunks, file["rows"].chunks) == ((1, 130, 140), (130, 140))
        file["edges"].resize((4, 150, 150))
        assert (file["edges"][3] == 7).all() and (file["edges"][:, 130:] == 7).all()


def test_fractions_that_the_sample_misses_are_kept(tmp_path):
    values = scene((5, 128, 128), dtype="f4")
    values[1] /= 3
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("data", data=values, chunks=(1, 128, 128))
        file.create_dataset("records", data=values.view("f4,i4"), shuffle=True, **Filter())
    assert repack(tmp_path / "in.h5", tmp_path / "out.h5") == 0
    assert repack(tmp_path / "out.h5", tmp_path / "back.h5", "--to", "gzip") == 0
    assert filters(tmp_path / "out.h5")["data"] == {OURS}
    assert filters(tmp_path / "back.h5")["records"] == {"shuffle", "gzip"}
    assert contents(tmp_path / "back.h5") == contents(tmp_path / "in.h5")


def test_what_it_could_not_do_is_said(everything, tmp_path, capsys):
    given = tmp_path / "in.h5"
    shutil.copy(everything, given)
    with h5py.File(given, "r+") as file:
        indices = np.arange(50_000, dtype="u4")
        file.create_dataset("indices", data=indices, compression="gzip", shuffle=True, chunks=indices.shape)
        file.attrs["gone"] = file.create_group("deleted").ref
        file["itself"] = h5py.ExternalLink("in.h5", "/frames")
        del file["deleted"]
    losses = ("1 of its references", "by name", "absent.h5")
    assert repack(given, tmp_path / "out.h5") == 0
    said = capsys.readouterr().err
    for part in ("filter 40404", "/indices keeps", *losses):
        assert part in said
    assert repack(given, tmp_path / "quiet.h5", "-q") == 0
    said = capsys.readouterr().err
    assert all(part in said for part in losses)
    assert "/indices keeps" not in said and "checked" not in said


def test_bytes_after_the_data_are_named_even_when_quiet(tmp_path, capsys):
    with small(tmp_path / "in.h5").open("ab") as raw:
        raw.write(b"trailer")
    assert repack(tmp_path / "in.h5", tmp_path / "out.h5", "-q") == 0
    assert "left out: 7 bytes after" in capsys.readouterr().err


def test_a_deleted_dataset_may_linger_in_a_dimension_scale_but_nowhere_else(tmp_path, capsys):
    with h5py.File(given := tmp_path / "in.h5", "w") as file:
        file["x"], file["deleted"], file["kept"] = [1, 2], [3, 4], [5, 6]
        for name in "deleted", "kept":
            file[name].dims[0].attach_scale(file["x"])
        unnamed = file["deleted"].ref
    with h5py.File(shutil.copy(given, tmp_path / "other.h5"), "r+") as file:
        file.attrs["best"] = unnamed
    for path in given, tmp_path / "other.h5":
        with h5py.File(path, "r+") as file:
            del file["deleted"]
    assert (repack(given, tmp_path / "out.h5"), repack(tmp_path / "other.h5", tmp_path / "no.h5")) == (0, 1)
    assert "attribute best: it refers to an object that was deleted" in capsys.readouterr().err
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["kept"].dims[0][0] == file["x"]


SABOTAGE = {
    "values": lambda file: file["frames"].__setitem__((2, 129, 139), 77),
    "unwritten values": lambda file: file["sparse"].__setitem__((0, 0, 0), 1),
    "string values": lambda file: file["words"].__setitem__(26, "ccd"),
    "sequence values": lambda file: file["ragged"].__setitem__(0, [1, 2, 4]),
    "reference values": lambda file: file["references"].__setitem__(0, file["rows"].ref),
    "region values": lambda file: file["regions"].__setitem__(0, file["frames"].regionref[0]),
    "chunks": lambda file: file["unknown"].id.write_direct_chunk((0,), b"OPAQUE"),
    "attributes": lambda file: file["z type"].attrs.modify("unit", "ADU"),
    "links": lambda file: file.__delitem__("dangling"),
    "shape": lambda file: file["frames"].resize(4, axis=0),
}


@pytest.mark.parametrize("aspect", SABOTAGE)
def test_a_wrong_copy_never_gets_its_name(everything, tmp_path, monkeypatch, capsys, aspect):
    def spoil(source, draft, settings, copy=files._copy):
        made = copy(source, draft, settings)
        with h5py.File(draft, "r+") as file:
            SABOTAGE[aspect](file)
        return made

    monkeypatch.setattr(files, "_copy", spoil)
    assert repack(everything, tmp_path / "out.h5", "--to", "none") == 1
    assert f"differs from the original in its {aspect.split()[-1]}" in capsys.readouterr().err
    assert os.listdir(tmp_path) == []


def test_an_input_that_changes_is_refused(tmp_path):
    given = small(tmp_path / "in.h5")
    with pytest.raises(ValueError, match="changed while"):
        repack_file(given, tmp_path / "out.h5", Settings(progress=lambda *_: os.utime(given, (1, 1))))
    assert os.listdir(tmp_path) == ["in.h5"]


FULL_DISK = """
import resource, sys
from poissoncodec.cli import run
import poissoncodec.hdf5
sys.stderr = sys.stdout
for size in 100_000, 5000, 100:
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    assert run(["repack", *sys.argv[1:], "--to", "none"]) == 1
"""


def test_a_full_disk_gets_one_line_and_no_crash(everything, tmp_path):
    pytest.importorskip("resource")
    said = run_python(FULL_DISK, everything, tmp_path / "out.h5").splitlines()
    assert said == [f"poissoncodec: {everything}: its copy cannot be written: File too large"] * 3
    assert os.listdir(tmp_path) == []


def damage(path):
    with h5py.File(path) as file:
        chunk = file["data"].id.get_chunk_info(0)
    with path.open("r+b") as raw:
        raw.seek(chunk.byte_offset + chunk.size // 2)
        raw.write(b"damage")


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda path: path.write_text("counts"), {}, "not an HDF5 file"),
        (lambda path: os.truncate(path, 5000), {}, "truncated"),
        (lambda path: path.unlink(), {}, "No such file"),
        (damage, {"compression": "gzip"}, "in.h5: /data: "),
        (damage, Filter(), "in.h5: /data: "),
    ],
)
def test_bad_input_gets_one_line_and_no_output(tmp_path, capsys, spoil, options, cause):
    spoil(small(tmp_path / "in.h5", chunks=(1, 128, 128), **options))
    assert repack(tmp_path / "in.h5", tmp_path / "out.h5") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert set(os.listdir(tmp_path)) <= {"in.h5"}


def test_nothing_is_replaced_unasked_and_an_input_never(tmp_path):
    given, output = small(tmp_path / "in.h5"), tmp_path / "out.h5"
    given.chmod(0o600)
    before = given.read_bytes()
    output.write_text("mine")
    assert (repack(given, output), repack(given, given, "-f")) == (1, 1)
    assert (output.read_text(), given.read_bytes()) == ("mine", before)
    assert repack(given, output, "-f") == 0
    output.unlink()
    assert repack(given, output) == 0
    assert (output.stat().st_mode, output.stat().st_mtime) == (given.stat().st_mode, given.stat().st_mtime)


@pytest.fixture
def eiger(tmp_path):
    folder = tmp_path / "run"
    (folder / "empty").mkdir(parents=True)
    small(folder / "data_0.h5", chunks=(1, 128, 128), **hdf5plugin.Bitshuffle())
    (folder / "notes.txt").write_text("lysozyme")
    (folder / "latest").symlink_to("master.h5")
    with h5py.File(folder / "master.h5", "w") as file:
        file["data_000001"] = h5py.ExternalLink("data_0.h5", "/data")
        space = h5py.h5s.create_simple((0, 128, 128), (h5py.h5s.UNLIMITED, 128, 128))
        space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (2, 1, 1), (2, 128, 128))
        plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        plist.set_virtual(space, b"data_%b.h5", b"data", h5py.h5s.create_simple((2, 128, 128)))
        h5py.h5d.create(file.id, b"series", h5py.h5t.STD_I32LE, space, plist)
    return folder


def test_a_master_finds_its_repacked_data(eiger, tmp_path, capsys):
    output = tmp_path / "small"
    assert repack(eiger, output) == 0
    assert "needs" not in capsys.readouterr().err
    assert sorted(os.listdir(output)) == sorted(os.listdir(eiger))
    shutil.rmtree(eiger)
    assert (output / "notes.txt").read_text() == "lysozyme"
    with h5py.File(output / "latest") as file:
        assert set(file["data_000001"]._filters) == {OURS}
        assert np.array_equal(file["data_000001"], scene((2, 128, 128)))
        assert np.array_equal(file["series"], scene((2, 128, 128)))


def test_a_refused_file_of_a_folder_is_named_and_copied(eiger, tmp_path, capsys):
    (eiger / "cut.h5").write_bytes((eiger / "data_0.h5").read_bytes()[:3000])
    assert repack(eiger, tmp_path / "small") == 1
    assert "cut.h5" in capsys.readouterr().err
    assert (tmp_path / "small" / "cut.h5").read_bytes() == (eiger / "cut.h5").read_bytes()
    assert filters(tmp_path / "small" / "data_0.h5") == {"data": {OURS}}


def test_a_tar_archive_that_opens_as_hdf5_keeps_its_other_members(eiger, tmp_path, capsys):
    with tarfile.open(eiger / "old.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        for name in ("data_0.h5", "notes.txt"):
            archive.add(eiger / name, name)
    assert h5py.is_hdf5(eiger / "old.tar")
    assert repack(eiger, tmp_path / "small") == 1
    assert "old.tar: it has other bytes before and after" in capsys.readouterr().err
    assert (tmp_path / "small" / "old.tar").read_bytes() == (eiger / "old.tar").read_bytes()


def test_a_link_back_into_the_original_folder_is_named(eiger, tmp_path, capsys):
    (eiger / "absolute").symlink_to(eiger / "notes.txt")
    output = tmp_path / "small"
    assert repack(eiger, output, "-q") == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith(f"links whose targets are not in {output}: {output / 'absolute'}")


def test_a_folder_replaces_only_its_own_names_and_only_when_asked(eiger, tmp_path):
    output = tmp_path / "small"
    output.mkdir()
    (output / "thesis.tex").write_text("mine")
    (output / "notes.txt").write_text("old")
    assert (repack(eiger, output), repack(eiger, eiger / "inner"), repack(eiger, eiger, "-f")) == (1, 1, 1)
    assert sorted(os.listdir(output)) == ["notes.txt", "thesis.tex"]
    assert (repack(eiger, output, "-f"), repack(eiger, output, "-f")) == (0, 0)
    assert [(output / name).read_text() for name in ("notes.txt", "thesis.tex")] == ["lysozyme", "mine"]
    (output / "data_0.h5").unlink()
    (output / "data_0.h5").symlink_to(eiger / "data_0.h5")
    assert repack(eiger, output, "-f") == 1
    assert filters(eiger / "data_0.h5") == {"data": {"32008"}}


@pytest.mark.campaign
@pytest.mark.parametrize("given", REAL, ids=lambda path: path.name)
def test_real_files_go_there_and_back(given, tmp_path):
    there, back = tmp_path / "there.h5", tmp_path / "back.h5"
    assert (repack(given, there), repack(there, back, "--to", "bitshuffle")) == (0, 0)
    assert contents(given) == contents(there) == contents(back)
    if given.name == "vac_007_data_000001.h5":
        assert there.stat().st_size <= 0.15 * given.stat().st_size


@pytest.mark.parametrize("given", [path for path in REAL if path.suffix == ".hspy"], ids=lambda p: p.name)
def test_rosettasciio_opens_a_repacked_map_with_its_axes(given, tmp_path):
    hspy = pytest.importorskip("rsciio.hspy")
    assert repack(given, tmp_path / "map.hspy") == 0
    (before,), (after,) = hspy.file_reader(given), hspy.file_reader(tmp_path / "map.hspy")
    assert len(after["axes"]) == 3 and after["axes"] == before["axes"]
    assert np.array_equal(after["data"], before["data"])
    assert (tmp_path / "map.hspy").stat().st_size < given.stat().st_size
