"""Every way to read a file. Each is given the original values too, if no others may come back."""

from random import Random

import numpy as np

import poissoncodec as pc

# A mutated header may claim an array of any size. This keeps the honest work on each input small.
LIMITS = pc.Limits(cells=1 << 14, tiles=1 << 8, metadata_bytes=1 << 16)


def _compare(values: np.ndarray, original: np.ndarray) -> None:
    if (values.dtype, values.shape, values.tobytes()) != (original.dtype, original.shape, original.tobytes()):
        raise AssertionError("other values than the original came back")


def decode(data: bytes, original: np.ndarray | None, rng: Random) -> None:
    values = pc.decode(data, threads=1, limits=LIMITS)
    if original is not None:
        _compare(values, original)


def intact(data: bytes, original: np.ndarray) -> None:
    """Whatever a failure left in the workspace, a valid file must still decode."""
    try:
        _compare(pc.decode(data, threads=1), original)
    except pc.PmdlError as error:
        raise AssertionError("a valid file was refused") from error


def preview(data: bytes, original: np.ndarray | None, rng: Random) -> None:
    level, size = rng.choice((None, rng.randrange(12))), rng.choice((None, rng.randint(0, len(data))))
    view = pc.preview(data, level=level, max_bytes=size, limits=LIMITS)
    view.intensity(), view.rates(), view.mark_codes()


def info(data: bytes, original: np.ndarray | None, rng: Random) -> None:
    pc.info(data, limits=LIMITS).as_dict()


def parse(data: bytes, original: np.ndarray | None, rng: Random) -> None:
    found = pc.parse(data, limits=LIMITS)
    found.labels(), found.intensity()


def verify(data: bytes, original: np.ndarray | None, rng: Random) -> None:
    pc.verify(data, threads=1, limits=LIMITS).as_dict()


def salvage(data: bytes, original: np.ndarray | None, rng: Random) -> None:
    values, lost = pc.salvage(data, threads=1, limits=LIMITS)
    if original is not None:
        _compare(values[~lost], original[~lost])


def region(data: bytes, original: np.ndarray | None, rng: Random) -> None:
    with pc.open(data, threads=1, limits=LIMITS) as reader:
        index = (*(slice(rng.randint(0, side // 2), None, rng.randint(1, 3)) for side in reader.shape), ...)
        values = reader[index]
    if original is not None:
        _compare(values, original[index])


OTHERS = [preview, info, parse, verify, salvage, region]
