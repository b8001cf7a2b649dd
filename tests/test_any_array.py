"""No array is a bad fit: cameras cost what their noise does, and nothing is far above a general codec."""

import json

import numpy as np
import pytest
import zstandard

import poissoncodec as pc
from tests.support import SHARED, block_sums, round_trip

Y, X = np.mgrid[:500, :600]
SHAPE = (300, 300)


def frames(frame, times):
    return np.stack([frame] * times)


def saturated(rng, dtype):
    return np.where(rng.random((150, 150)) < 0.3, np.iinfo(dtype).max, rng.poisson(1, (150, 150))).astype(
        dtype
    )


PATTERNS = {
    "identical frames": lambda rng: frames(rng.poisson(20, (256, 256)).astype("u2"), 64),
    "identical frames of odd shape": lambda rng: frames(rng.poisson(3, (250, 251)).astype("i4"), 50),
    "identical sparse frames": lambda rng: frames(rng.poisson(0.01, (500, 500)).astype("u1"), 8),
    "identical dim frames": lambda rng: frames(rng.poisson(0.1, (200, 200)).astype("u1"), 8),
    "identical signed frames": lambda rng: frames(rng.normal(0, 9, (128, 128)).astype("i2"), 30),
    "identical saturated frames": lambda rng: frames(saturated(rng, "u2"), 20),
    "one frame twice": lambda rng: frames(rng.poisson(300, (200, 200)).astype("u2"), 2),
    "a cycle of frames": lambda rng: np.tile(rng.poisson(5, (3, 64, 64)), (7, 1, 1)),
    "an odd period": lambda rng: np.tile(rng.poisson(5, 997).astype("u2"), 3000),
    "equal rows": lambda rng: np.tile(rng.poisson(50, 700).astype("u4"), (300, 1)),
    "equal columns": lambda rng: np.tile(rng.poisson(50, (700, 1)).astype("u2"), (1, 300)),
    "enlarged": lambda rng: rng.poisson(50, (100, 100)).astype("u2").repeat(3, 0).repeat(3, 1),
    "a ramp": lambda rng: (X + Y).astype("u2"),
    "a chequerboard": lambda rng: ((X // 7 + Y // 5) % 2 * 200).astype("u1"),
    "a lattice": lambda rng: ((X % 20 == 0) & (Y % 11 == 0)).astype("u2") * 5,
    "a constant": lambda rng: np.full(SHAPE, 7, "u2"),
    "a disc": lambda rng: ((np.hypot(X - 300, Y - 250) < 200) * 30001 + 3).astype("f4"),
    "an exposure map": lambda rng: (np.exp(-np.hypot(X - 300, Y - 250) / 300) * 40).astype("i4") * 137 + 1,
    "long steps": lambda rng: rng.integers(0, 5000, 300).repeat(rng.integers(1, 2000, 300)).astype("u2"),
    "short steps": lambda rng: rng.integers(0, 5000, 20000).repeat(rng.integers(1, 12, 20000)).astype("u2"),
    "two values": lambda rng: rng.choice([3, 40000], SHAPE).astype("u2"),
    "a gain and an offset": lambda rng: (rng.poisson(2, SHAPE) * 16 + 100).astype("u2"),
    "a gain that saturates": lambda rng: np.minimum(rng.poisson(3, SHAPE) * 15240.7, 65535).astype("u2"),
    "clipped": lambda rng: np.minimum(rng.poisson(4200, SHAPE), 4095).astype("u2"),
    "half saturated": lambda rng: np.minimum(rng.poisson(65535, SHAPE), 65535).astype("u2"),
    "saturated at random": lambda rng: saturated(rng, "u1"),
    **{
        f"gain {gain} at mean {mean}": lambda rng, g=gain, m=mean: np.round(rng.poisson(m, SHAPE) * g).astype(
            "u2"
        )
        for gain in (1.5, 2.37, 33.3)
        for mean in (0.02, 0.3, 3, 40)
    },
}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(1, 5))]
)
@pytest.mark.parametrize("name", PATTERNS)
def test_nothing_is_far_above_zstandard(name, seed):
    values = PATTERNS[name](np.random.default_rng(seed))
    data = round_trip(values)
    assert len(data) <= 1.1 * len(zstandard.compress(values.tobytes(), 3)) + 500
    assert pc.verify(data).balanced


def test_repeats_keep_their_previews_sums_and_parse(rng):
    counts = frames(rng.poisson(20, (128, 128)).astype("i2"), 16)
    counts[:, 5] = -1
    data = round_trip(counts)
    early = pc.preview(data[: len(data) // 10])
    assert early.sums.size >= 64
    for view in (early, pc.preview(data, level=early.level + 3), pc.preview(data)):
        assert np.array_equal(view.sums, block_sums(counts, view.block))
    assert pc.parse(data).regions["count"].sum() == counts.clip(0).sum()


def camera(rng, offset, noise, shape=(256, 256)):
    """An image of read noise on an offset, and its entropy in bytes."""
    return np.round(rng.normal(offset, noise, shape)), np.prod(shape) * np.log2(
        2 * np.pi * np.e * (noise**2 + 1 / 12)
    ) / 16


@pytest.mark.parametrize(("offset", "noise"), [(20, 1.5), (100, 3), (1000, 2), (30000, 40)])
def test_noise_below_poissons_costs_its_entropy_and_previews_stay_exact(offset, noise, rng):
    image, entropy = camera(rng, offset, noise)
    data = round_trip(image.astype("u2"))
    assert len(data) < 1.03 * entropy
    view = pc.preview(data[:2000])
    assert np.array_equal(view.sums, block_sums(image, view.block))


@pytest.mark.parametrize("dtype", ["i2", ">i4", "f4"])
def test_signed_noise_costs_the_same_and_is_still_not_counts(dtype, rng):
    image, entropy = camera(rng, 0, 5)
    data = round_trip((image + 0.0).astype(dtype))
    assert len(data) < 1.02 * entropy and not pc.info(data).is_counts


@pytest.mark.skipif(not (SHARED / "cameras").is_dir(), reason="the real arrays are absent")
def test_real_cameras_are_near_their_best_peer():
    for entry in json.loads((SHARED / "cameras" / "manifest.json").read_text()):
        image = np.load(SHARED / "cameras" / f"{entry['name']}.npz")["counts"]
        most = 1.15 if "optical" in entry["name"] else 1.02
        assert len(round_trip(image)) <= most * min(entry["peer_bytes"].values())
