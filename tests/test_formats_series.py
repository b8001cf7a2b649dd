"""Several files become one stack, in the order of their numbers."""

import h5py
import numpy as np
import pytest
import tifffile

from poissoncodec import formats
from poissoncodec.errors import PmdlError
from poissoncodec.formats import lazy
from tests.files import FRAME, STACK, assert_reads, assert_refused, few_files, load, save


def test_frames_become_a_stack(tmp_path):
    paths = [tmp_path / f"{number}.tif" for number in range(len(STACK))]
    for path, frame in zip(paths, STACK, strict=True):
        tifffile.imwrite(path, frame, description=f"angle {path.stem}", metadata=None)
    source = load(*paths)
    np.testing.assert_array_equal(source.array, STACK)
    assert source.metadata["frames"][4]["tiff"]["tags"]["ImageDescription"] == "angle 4"
    tifffile.imwrite(paths[2], FRAME.astype("i4"))
    with pytest.raises(PmdlError, match=r"2\.tif has 20x24 int32"):
        load(*paths)


@pytest.mark.parametrize(
    ("given", "stacked"),
    [
        ("f1 f10 f2", "f1 f2 f10"),
        ("f10 f11 f1 f2", "f1 f2 f10 f11"),  # As en_US sorts them.
        ("run10/a run9/a", "run9/a run10/a"),
        ("s1_f10 s1_f2 s2_f1", "s1_f2 s1_f10 s2_f1"),
        ("t0.25 t0.5 t10 t2", "t0.25 t0.5 t2 t10"),
        ("s3.1 s3.10 s3.2", "s3.1 s3.2 s3.10"),
        ("a_-10 a_-20 a_0 a_10", "a_-20 a_-10 a_0 a_10"),
        ("f-1 f-10 f-2", "f-1 f-2 f-10"),
        ("dark f10 f2", "dark f2 f10"),
        ("f2 f10 f1", "f2 f10 f1"),
        ("f3 f2 f1", "f3 f2 f1"),
        ("b a", "b a"),
    ],
)
def test_names_in_a_shell_s_order_are_stacked_by_number(tmp_path, given, stacked):
    for name, frame in zip(stacked.split(), STACK, strict=False):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / f"{name}.npy", frame)
    source = assert_reads(STACK[: len(given.split())], *(tmp_path / f"{name}.npy" for name in given.split()))
    assert any("by number" in note for note in source.notes) == (given != stacked)


def eiger(folder, stack, length):
    """The master and the data files of a run."""
    parts = []
    with h5py.File(folder / "run_master.h5", "w") as master:
        master["entry/instrument/pixel_mask"] = FRAME
        master.create_group("entry/data").attrs["NX_class"] = "NXdata"
        for number, start in enumerate(range(0, len(stack), length), 1):
            parts.append(folder / f"run_data_{number:06}.h5")
            with h5py.File(parts[-1], "w") as file:
                file["entry/data/data"] = stack[start : start + length]
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(parts[-1].name, "entry/data/data")
    return folder / "run_master.h5", parts


@pytest.mark.parametrize("length", [2, 4, 5, 6])
def test_an_eiger_run_is_one_stack(tmp_path, monkeypatch, length):
    monkeypatch.setattr(lazy, "MEMORY_BYTES", 1000)
    master, parts = eiger(tmp_path, STACK, length)
    source = assert_reads(STACK, master)
    assert source.others == ["entry/instrument/pixel_mask"]
    assert source.file_bytes == sum(path.stat().st_size for path in [master, *parts])
    assert_reads(STACK[:length], master, select="entry/data/data_000001")
    with formats.read(parts) as source:
        np.testing.assert_array_equal(source.array[1:6, 3:9], STACK[1:6, 3:9])


def test_a_joined_run_is_written_back_as_nexus(tmp_path):
    source = load(eiger(tmp_path, STACK, 4)[0])
    assert (
        assert_reads(STACK, save(tmp_path / "b.h5", source.array, source.metadata)).name == "entry/data/data"
    )


def test_a_run_with_a_part_missing_is_refused(tmp_path):
    master, parts = eiger(tmp_path, STACK, 2)
    parts[1].unlink()
    assert_refused("data_000002 links to a file", master)
    with h5py.File(master, "a") as file:
        del file["entry/data/data_000002"]
    assert_refused("data_000002 is missing", master)


def test_a_run_may_have_more_files_than_can_be_open(tmp_path):
    stack = np.arange(60 * 4).reshape(60, 2, 2)
    master, parts = eiger(tmp_path, stack, 1)
    with few_files():
        assert_reads(stack, master)
        assert_reads(stack, *parts)


@pytest.mark.parametrize("virtual", [False, True])
def test_a_master_is_not_stacked_on_its_own_data_files(tmp_path, virtual):
    master, parts = eiger(tmp_path, STACK, 3)
    if virtual:
        layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
        for number, part in enumerate(parts):
            layout[3 * number : 3 * number + 3] = h5py.VirtualSource(
                part.name, "entry/data/data", (3, 20, 24)
            )
        with h5py.File(master, "a") as file:
            file.create_virtual_dataset("entry/data/data", layout)
    assert_reads(STACK, master)
    assert_refused("run_master.h5 already reads its frames from .*000001.h5", *parts, master)


def test_a_gap_among_data_files_is_named(tmp_path, caplog):
    _, parts = eiger(tmp_path, STACK, 2)
    assert_reads(STACK[2:], *parts[1:])
    assert not caplog.messages
    assert_reads(STACK[[0, 1, 4, 5]], parts[0], parts[2])
    assert caplog.messages == ["the run has a gap: run_data_000003.h5 follows run_data_000001.h5"]


@pytest.mark.parametrize("command", ["encode", "parse", "denoise"])
def test_no_output_replaces_a_file_that_the_input_links_to(run, tmp_path, command):
    master, parts = eiger(tmp_path, STACK, 3)
    master.rename("run.nxs")
    (tmp_path / "alias.pmdl").symlink_to(parts[1])
    output = "alias.pmdl" if command == "encode" else parts[1].name
    assert "holds the input's data" in run(f"{command} -f run.nxs {output}", code=1).err
    assert_reads(STACK, tmp_path / "run.nxs")
