"""An array that changes while it is encoded never gives a file that fails to decode."""

import contextlib
import threading

import numpy as np
import pytest

import poissoncodec as pc


def changed_after_the_survey(counts, value, **options):
    """`progress` is first called when the survey has read the array."""

    def change(*_):
        counts[3, 4] = value

    pc.save(options.pop("path"), counts, check=False, progress=change, **options)


@pytest.mark.parametrize(
    ("dtype", "scale", "value"),
    [
        ("i4", 1, 70_000),
        ("i4", 1, -1),
        ("u2", 1, 65535),
        ("i4", 3, 4),
        ("f4", 1, 0.5),
        ("f8", 1, np.nan),
        ("u1", 0, 1),
    ],
)
def test_a_value_that_the_survey_did_not_see_is_refused(dtype, scale, value, model, rng, tmp_path):
    counts = (rng.poisson(3, (40, 40)) * scale).astype(dtype)
    with pytest.raises(pc.PmdlError, match="the input changed"):
        changed_after_the_survey(counts, value, model=model, path=tmp_path / "a.pmdl")
    assert list(tmp_path.iterdir()) == []


def test_a_new_mark_beside_known_ones_is_refused(rng, tmp_path):
    counts = rng.poisson(3, (40, 40))
    counts[0] = -2
    with pytest.raises(pc.PmdlError, match="the input changed"):
        changed_after_the_survey(counts, -1, path=tmp_path / "a.pmdl")


@pytest.mark.parametrize("mean", [0.002, 5])
def test_every_file_decodes_while_another_thread_writes(mean, rng):
    counts, done, files = rng.poisson(mean, (512, 512)).astype("i4"), threading.Event(), []
    counts[0, :2] = 100, -1

    def scribble():
        for turn in range(10**6):
            counts[1 + turn % 511, ::97] = turn % 7 - 1
            if done.is_set():
                return

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        for _ in range(6):
            with contextlib.suppress(pc.PmdlError):
                files.append(pc.encode(counts))
    finally:
        done.set()
        writer.join()
    assert files and all(pc.decode(data)[0, 0] == 100 for data in files)
