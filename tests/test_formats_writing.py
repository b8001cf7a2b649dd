"""An output holds the same values, or is refused."""

import errno
import io
import resource
import tracemalloc

import numpy as np
import pytest

from poissoncodec import formats
from poissoncodec.errors import PmdlError
from poissoncodec.formats import raw
from tests.files import (
    FRAME,
    LOADERS,
    STACK,
    save,
    tiles,
)


@pytest.mark.parametrize("suffix", LOADERS)
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", ">u2", "u4", "i8", "u8", "f2", ">f4", "f8"])
def test_every_output_keeps_extreme_values(tmp_path, suffix, dtype):
    array = STACK[:, :7, :3].astype(dtype)
    if array.dtype.kind in "iu":
        array[0, 0, :2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    elif array.dtype.kind == "f":
        array[0, 0] = np.nan, -np.inf, -0.0
    back = LOADERS[suffix](save(tmp_path / f"a{suffix}", array))
    np.testing.assert_array_equal(back, array)
    assert back.astype(dtype).tobytes() == array.tobytes()


@pytest.mark.parametrize("suffix", LOADERS)
@pytest.mark.parametrize("shape", [(), (3, 0, 2), (1,), (9, 1), (1, 2, 1, 3, 2, 4)])
def test_odd_shapes_are_kept_or_refused(tmp_path, suffix, shape):
    array = np.arange(np.prod(shape), dtype="i4").reshape(shape) + np.int32(1)
    if suffix in (".fits", ".tif") and (not shape or 0 in shape):
        with pytest.raises(PmdlError, match="cannot hold"):
            save(tmp_path / f"a{suffix}", array)
    else:
        back = LOADERS[suffix](save(tmp_path / f"a{suffix}", array))
        assert (back.shape, back.tolist()) == (shape, array.tolist())


def test_lossy_outputs_are_refused(tmp_path):
    for name in ("a.png", "a.mrc", "a"):
        with pytest.raises(PmdlError, match="keep every value"):
            save(tmp_path / name, FRAME)
    assert not list(tmp_path.iterdir())


def test_pipes_take_blocks_in_any_order():
    blocks = tiles(STACK)
    np.random.default_rng(1).shuffle(order := np.arange(len(blocks)))
    formats.write_pipe(pipe := io.BytesIO(), STACK.shape, STACK.dtype, [blocks[i] for i in order])
    with formats.read_pipe(io.BytesIO(pipe.getvalue())) as source:
        np.testing.assert_array_equal(source.array, STACK)
    with pytest.raises(PmdlError, match="cells"):
        formats.write_pipe(io.BytesIO(), STACK.shape, STACK.dtype, blocks[1:])


@pytest.mark.parametrize("suffix", [".npy", ".fits", ".h5", ".tif"])
def test_writing_takes_bounded_memory(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(raw, "WINDOW_BYTES", 1 << 20)
    zeros = np.broadcast_to(np.uint16(0), (64, 512, 512))
    blocks = tiles(zeros, 64)
    formats.check_output(tmp_path / f"a{suffix}", zeros.shape, zeros.dtype)  # This imports the library.
    tracemalloc.start()
    formats.write(tmp_path / f"a{suffix}", zeros.shape, zeros.dtype, blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < zeros.nbytes / 8


@pytest.mark.parametrize("suffix", LOADERS)
def test_a_failed_write_leaves_the_earlier_file(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", FRAME)
    noise = np.random.default_rng(2).integers(0, 2**31, (400, 400))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))  # Writes fail as on a full disk.
    try:
        with pytest.raises(OSError) as caught:
            formats.write(path, noise.shape, noise.dtype, tiles(noise, 400), None, True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert caught.value.errno == errno.EFBIG
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(LOADERS[suffix](path), FRAME)
