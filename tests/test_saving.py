"""Saving streams, checks, and never leaves half a file."""

import io
import os
import signal
import stat
import subprocess
import sys

import h5py
import numpy as np
import psutil
import pytest

import poissoncodec as pc
from poissoncodec.base import atomic
from poissoncodec.values import cells
from tests.support import Pipe, assert_same, scene

COUNTS = scene((50, 60), marks=True)


def test_paths_files_and_pipes_get_the_bytes_of_encode(tmp_path):
    options = {"tile": 8, "metadata": {"run": 4}}
    data, file, pipe = pc.encode(COUNTS, **options), io.BytesIO(), Pipe()
    for target in (tmp_path / "a.pmdl", file, pipe):
        assert pc.save(target, COUNTS, **options) == pc.info(data)
    assert (tmp_path / "a.pmdl").read_bytes() == file.getvalue() == pipe.inner.getvalue() == data
    assert not pipe.closed
    assert [path.name for path in tmp_path.iterdir()] == ["a.pmdl"]
    for source in (tmp_path / "a.pmdl", file, Pipe(data), memoryview(data)):
        assert_same(pc.load(source), COUNTS)


def test_overwriting_must_be_asked_for(tmp_path):
    (path := tmp_path / "a.pmdl").write_bytes(b"earlier")
    with pytest.raises(pc.PmdlError, match="overwrite=True"):
        pc.save(path, COUNTS)
    assert path.read_bytes() == b"earlier"
    pc.save(path, COUNTS, overwrite=True)
    assert_same(pc.load(path), COUNTS)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644, 0o664, 0o400], ids=oct)
def test_overwriting_keeps_the_mode_and_the_draft_is_no_more_open(tmp_path, mode):
    (path := tmp_path / "a.pmdl").touch()
    path.chmod(mode)
    drafts = []
    pc.save(path, COUNTS, True, progress=lambda *_: drafts.extend(map(mode_of, tmp_path.glob(".*"))))
    assert drafts and not any(draft & ~mode & 0o077 for draft in drafts)
    assert mode_of(path) == mode and list(tmp_path.iterdir()) == [path]
    assert_same(pc.load(path), COUNTS)


@posix
def test_a_folder_keeps_its_mode_and_its_files_stay_closed(tmp_path):
    (store := tmp_path / "store").mkdir(0o750)
    (store / "old").touch(0o600)
    with atomic.output(store, overwrite=True) as folder:
        folder.mkdir()
        (folder / "new").touch()
    assert (mode_of(store), mode_of(store / "new")) == (0o750, 0o600)


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="only root gives files away")
def test_overwriting_keeps_the_owner_or_else_shuts_out_the_new_group(tmp_path, monkeypatch):
    (path := tmp_path / "a.pmdl").touch(0o640)
    os.chown(path, 1234, 4321)
    pc.save(path, COUNTS, overwrite=True)
    assert (path.stat().st_uid, path.stat().st_gid, mode_of(path)) == (1234, 4321, 0o640)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    pc.save(path, COUNTS, overwrite=True)
    assert mode_of(path) == 0o600


def test_a_name_taken_meanwhile_is_not_overwritten(tmp_path):
    path = tmp_path / "a.pmdl"
    with pytest.raises(FileExistsError):
        pc.save(path, COUNTS, progress=lambda *_: path.write_bytes(b"another's"))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"another's"]


def test_the_input_is_never_the_output(tmp_path):
    np.save(path := tmp_path / "a.npy", COUNTS)
    with pytest.raises(pc.PmdlError, match="read from"):
        pc.save(path, np.load(path, mmap_mode="r"), overwrite=True)
    assert_same(np.load(path), COUNTS)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_an_interruption_leaves_the_earlier_file_and_nothing_else(failure, tmp_path):
    def interrupt(done, total):
        if done > 0.8 * total:
            raise failure

    (path := tmp_path / "a.pmdl").write_bytes(b"earlier")
    with pytest.raises(failure):
        pc.save(path, COUNTS, overwrite=True, tile=16, progress=interrupt)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "a.pmdl").write_bytes(b"earlier")
    code = (
        "import os, sys, poissoncodec as pc\n"
        "pc.save(sys.argv[1], range(-9, 9), True, progress=lambda n, of: n == of and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == b"earlier"


def test_the_check_catches_a_faulty_encoder(tmp_path, monkeypatch):
    separate = cells.Values.separate
    monkeypatch.setattr(
        cells.Values, "separate", lambda values, block, own: separate(values, block[::-1].copy())
    )
    monkeypatch.setattr(cells, "checksum", lambda block: bytes(4))
    file = io.BytesIO()
    for target in (tmp_path / "a.pmdl", file):
        with pytest.raises(pc.PmdlError, match="in the array"):
            pc.save(target, COUNTS)
    assert not list(tmp_path.iterdir()) and not file.getvalue()


def test_progress_rises_to_the_number_of_cells():
    calls = []
    pc.save(io.BytesIO(), COUNTS, tile=16, progress=lambda *call: calls.append(call))
    assert len(calls) > 16 and calls == sorted(calls) and calls[-1] == (COUNTS.size, COUNTS.size)


def test_an_hdf5_dataset_is_saved_like_its_array(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        pc.save(tmp_path / "a.pmdl", file.create_dataset("counts", data=COUNTS.astype(">i2")))
    assert_same(pc.load(tmp_path / "a.pmdl"), COUNTS.astype(">i2"))


class Frames:
    """A stack that exists only slice by slice, with one count in each frame and marks in the last."""

    dtype = np.dtype(np.int8)

    def __init__(self, frames):
        self.shape = (frames, 1024, 1024)

    def __getitem__(self, box):
        frames = np.arange(self.shape[0])[box[0]]
        block = np.zeros((len(frames), 1024, 1024), self.dtype)
        block[np.arange(len(frames)), frames % 1024, 5] = frames % 100 + 1
        block[frames == self.shape[0] - 1, :, -1] = -1
        return block[:, box[1], box[2]]


@pytest.mark.campaign
def test_more_than_2_to_the_31_cells_stream_in_bounded_memory(tmp_path):
    stack, path = Frames(2051), tmp_path / "a.pmdl"
    pc.decode(pc.encode(stack[0:2, :, :], tile=(1, None, None)))  # Compiling is not what is measured.
    resident = [psutil.Process().memory_info().rss]

    def watch(done, total):
        resident.append(psutil.Process().memory_info().rss)

    info = pc.save(path, stack, threads=2, check=False, progress=watch)
    with pc.open(path, threads=2) as reader:
        assert all(np.array_equal(values, stack[box]) for box, values in reader.tiles(watch))
    assert max(resident) - resident[0] < 300e6
    assert (info.total, info.marks) == ((np.arange(2051) % 100 + 1).sum(), {"-1": 1024})
    assert pc.preview(path, max_bytes=8000).sums.size >= 256


def test_a_folder_replaces_a_folder_only_when_whole(tmp_path):
    def write(name, fail=False):
        with atomic.output(tmp_path / "store", overwrite=True) as folder:
            folder.mkdir()
            (folder / name).touch()
            if fail:
                raise OSError

    write("first")
    with pytest.raises(OSError):
        write("second", fail=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["first", "store"]
    write("third")
    with pytest.raises(pc.PmdlError, match="folder"):
        pc.save(tmp_path / "store", COUNTS, overwrite=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["store", "third"]
