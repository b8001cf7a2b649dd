"""Zarr stores give back their counts, under zarr 2 and 3, through xarray, and on a Dask cluster."""

import itertools
import os
import subprocess
import sys
import threading

import numcodecs
import numpy as np
import pytest
import zarr

import poissoncodec as pc
from poissoncodec import formats, zarr2
from poissoncodec.base.threads import default_threads

ZARR_3 = hasattr(zarr, "create_array")
needs_zarr_3 = pytest.mark.skipif(not ZARR_3, reason="needs zarr 3")
COUNTS = np.random.default_rng(0).poisson(1.0, (12, 30, 20)).astype(np.uint16)


def version_2(store, counts, chunks, **options):
    options |= {"zarr_format": 2} if ZARR_3 else {}
    array = zarr.create(
        counts.shape,
        chunks=chunks,
        dtype=counts.dtype,
        store=store,
        compressor=zarr2.PoissonCodec(),
        **options,
    )
    array[...] = counts
    return array


def version_3(store, counts, chunks, codec=None, **options):
    options = {
        "serializer": {"name": "poissoncodec", "configuration": codec or {}},
        "compressors": None,
    } | options
    return zarr.create_array(store, data=counts, chunks=chunks, **options)


VERSIONS = [version_2, pytest.param(version_3, marks=needs_zarr_3)]


@pytest.mark.parametrize("create", VERSIONS)
@pytest.mark.parametrize("dtype", ["?", "u1", ">u2", ">i4", "i8", "f4"])
def test_every_dtype_round_trips(tmp_path, create, dtype):
    create(str(tmp_path), COUNTS.astype(dtype), (5, 16, 20))
    np.testing.assert_array_equal(zarr.open(str(tmp_path), mode="r")[...], COUNTS.astype(dtype))


@pytest.mark.parametrize("create", VERSIONS)
@pytest.mark.parametrize(("counts", "chunks"), [([[1, 2], [3, 4]], (2, 1)), (7, ())])
def test_thin_chunks(tmp_path, create, counts, chunks):
    assert create(str(tmp_path), np.array(counts), chunks)[...].tolist() == counts


@pytest.mark.parametrize(("order", "given"), list(itertools.product("CF", "CF")))
@pytest.mark.parametrize(
    "chunks", [(12, 30, 20), (5, 7, 20), pytest.param((12, 1, 1), marks=pytest.mark.campaign)]
)
def test_version_2_in_either_order_and_big_endian(tmp_path, order, given, chunks):
    counts = np.asarray(COUNTS * 129, ">u2", order=given)
    version_2(str(tmp_path), counts, chunks, order=order)
    array = zarr.open(str(tmp_path), mode="r")
    np.testing.assert_array_equal(array[...], counts)
    np.testing.assert_array_equal(array[3:9, ::2, 5], counts[3:9, ::2, 5])


def test_numcodecs_finds_the_codec_and_fills_a_buffer():
    codec = numcodecs.get_codec(zarr2.PoissonCodec(marks=[3]).get_config())
    codec.decode(data := codec.encode(COUNTS), out=(out := np.empty_like(COUNTS)))
    np.testing.assert_array_equal(out, COUNTS)
    assert pc.info(data).marks == {"3": (COUNTS == 3).sum()}


@pytest.mark.parametrize("create", VERSIONS)
def test_a_process_that_never_imports_us_reads_the_store(tmp_path, create):
    create(str(tmp_path), COUNTS, COUNTS.shape)
    code = "import sys, zarr; print(zarr.open(sys.argv[1], mode='r')[...].sum())"
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True)
    assert int(done.stdout) == COUNTS.sum()


def test_stores_are_inputs_and_outputs(tmp_path):
    version_2(str(tmp_path / "a.zarr"), COUNTS, (5, 16, 20)).attrs["units"] = "counts"
    with formats.read([tmp_path / "a.zarr"]) as source:
        blocks = [((), np.asarray(source.array))]
        formats.write(tmp_path / "b.zarr", COUNTS.shape, COUNTS.dtype, blocks, source.metadata)
    back = zarr.open(str(tmp_path / "b.zarr"), mode="r")
    np.testing.assert_array_equal(back[...], COUNTS)
    assert dict(back.attrs) == {"units": "counts"}


@needs_zarr_3
@pytest.mark.parametrize("options", [{}, {"shards": (10, 32, 20)}, {"compressors": "auto"}], ids=str)
def test_every_kind_of_selection(tmp_path, options):
    array = version_3(tmp_path, COUNTS, (5, 16, 10), **options)
    for key in [np.s_[7], np.s_[3, 4, 5], np.s_[1:11:3, ..., -1], np.s_[:, 2:2]]:
        np.testing.assert_array_equal(array[key], COUNTS[key])
    odd = np.arange(20) % 2 == 1
    np.testing.assert_array_equal(array.oindex[[9, 1, 2], 3, odd], COUNTS[[9, 1, 2], 3][:, odd])
    np.testing.assert_array_equal(array.oindex[:, [4, 0], 2:], COUNTS[:, [4, 0], 2:])
    np.testing.assert_array_equal(array.vindex[[9, 1], [0, 29], [3, 3]], COUNTS[[9, 1], [0, 29], [3, 3]])
    np.testing.assert_array_equal(array.vindex[COUNTS > 4], COUNTS[COUNTS > 4])
    array[2:4] = 0
    assert array[...].sum() == COUNTS.sum() - COUNTS[2:4].sum()


@needs_zarr_3
@pytest.mark.filterwarnings("ignore:Numcodecs codecs")
@pytest.mark.parametrize("shards", [None, (10, 32, 20)])
@pytest.mark.parametrize(
    ("name", "options", "values"),
    [
        ("delta", {"dtype": "<u2"}, COUNTS),
        ("delta", {"dtype": "<i2"}, COUNTS),
        ("delta", {"dtype": "<i4", "astype": "<i2"}, COUNTS.astype("i4")),
        ("fixedscaleoffset", {"offset": 9, "scale": 4, "dtype": "<f8", "astype": "u1"}, COUNTS / 4 + 9),
        ("bitround", {"keepbits": 8}, COUNTS.astype("f4")),
        ("bitround", {"keepbits": 8}, COUNTS.astype("f4") / 8),
    ],
)
def test_filters_round_trip(tmp_path, name, options, values, shards):
    filters = [{"name": f"numcodecs.{name}", "configuration": options}]
    array = version_3(tmp_path, values, (5, 16, 10), filters=filters, shards=shards, fill_value=values.max())
    array[3, 2:9] = values[3, 2:9]
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[...], values, strict=True)


@needs_zarr_3
@pytest.mark.filterwarnings("ignore:Numcodecs codecs")
def test_a_filtered_chunk_that_was_stored_flat_is_read(tmp_path):
    filters = [{"name": "numcodecs.delta", "configuration": {"dtype": "<u2"}}]
    array = version_3(tmp_path, COUNTS + 1, COUNTS.shape, filters=filters)
    (tmp_path / "c/0/0/0").write_bytes(pc.encode(numcodecs.Delta("<u2").encode(COUNTS)))
    np.testing.assert_array_equal(array[...], COUNTS)


@needs_zarr_3
@pytest.mark.parametrize(
    ("tile", "sides"), [(16, (12, 16, 16)), (np.int64(8), (8, 8, 8)), ((np.int64(2), None, 8), (2, 30, 8))]
)
def test_a_tile_is_given_as_to_encode(tmp_path, tile, sides):
    from poissoncodec.zarr3 import PoissonCodec

    version_3(tmp_path, COUNTS + 1, COUNTS.shape, serializer=PoissonCodec(tile=tile))
    zarr.open_array(tmp_path)[...] = COUNTS
    assert pc.info(tmp_path / "c/0/0/0").tile == sides
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[...], COUNTS)


@needs_zarr_3
def test_chunks_are_decoded_on_no_more_threads_than_the_api_takes(tmp_path, monkeypatch):
    array, seen, opener = version_3(tmp_path, COUNTS, (1, 10, 20)), set(), pc.open
    monkeypatch.setattr(pc, "open", lambda *a, **k: seen.add(threading.get_ident()) or opener(*a, **k))
    np.testing.assert_array_equal(array[...], COUNTS)
    assert 0 < len(seen) <= default_threads()


@needs_zarr_3
@pytest.mark.parametrize("shards", [None, (12, 32, 20)])
def test_the_dask_recipe_loses_nothing_when_chunks_are_misaligned(tmp_path, shards):
    da = pytest.importorskip("dask.array")
    counts = da.from_array(COUNTS + 1, chunks=((1, 4, 2, 5), 7, 9))
    store = version_3(tmp_path, 0 * COUNTS, (6, 16, 20), shards=shards)
    da.store(counts.rechunk(store.shards or store.chunks), store, lock=False, num_workers=8)
    np.testing.assert_array_equal(store[...], COUNTS + 1)


@needs_zarr_3
def test_one_frame_fetches_a_part_of_its_chunk(tmp_path):
    fetched = []

    class Counting(zarr.storage.LocalStore):
        async def get(self, key, prototype=None, byte_range=None):
            data = await super().get(key, prototype, byte_range)
            fetched.append(len(data or b""))
            return data

    counts = np.random.default_rng(1).poisson(20, (32, 256, 256)).astype(np.uint16)
    version_3(tmp_path, counts, counts.shape, {"tile": [1, 256, 256]})
    np.testing.assert_array_equal(zarr.open_array(Counting(tmp_path), mode="r")[21], counts[21])
    assert sum(fetched) < (tmp_path / "c/0/0/0").stat().st_size / 5


@needs_zarr_3
def test_many_partial_reads_at_once_do_not_wait_on_each_other(tmp_path, monkeypatch):
    monkeypatch.setattr("poissoncodec.zarr3.HEAD_BYTES", 16)
    array = version_3(tmp_path, COUNTS, (1, 10, 20))
    with zarr.config.set({"async.concurrency": 64}):
        np.testing.assert_array_equal(array[..., 3], COUNTS[..., 3])


@needs_zarr_3
def test_absent_damaged_and_foreign_chunks(tmp_path):
    array = version_3(tmp_path, COUNTS, (6, 30, 20))
    chunk = tmp_path / "c/1/0/0"
    for data in (chunk.read_bytes()[:-9], pc.encode(COUNTS[:5]), pc.encode(COUNTS[:6].astype("i2"))):
        chunk.write_bytes(data)
        with pytest.raises(pc.PmdlError):
            array[7]
    chunk.unlink()
    assert not array[7].any()


@needs_zarr_3
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_xarray_keeps_zeros_and_the_dtype(tmp_path, version):
    xr = pytest.importorskip("xarray")
    from poissoncodec.zarr3 import PoissonCodec

    encoding = {
        2: {"compressors": [zarr2.PoissonCodec()], "_FillValue": None},
        3: {"serializer": PoissonCodec(), "compressors": None},
    }[version]
    data = xr.Dataset({"counts": (("t", "y", "x"), COUNTS)}, {"t": np.arange(12)})
    data.to_zarr(tmp_path, zarr_format=version, encoding={"counts": encoding})
    np.testing.assert_array_equal(xr.open_zarr(tmp_path)["counts"].values, COUNTS, strict=True)
    with formats.read([tmp_path]) as source:
        assert (source.name, source.others) == ("counts", ["t"])


@needs_zarr_3
def test_xarray_reads_zeros_from_a_version_2_store_that_fills_with_zero(tmp_path):
    xr = pytest.importorskip("xarray")
    zarr.open_group(tmp_path, mode="w", zarr_format=2)
    version_2(str(tmp_path / "counts"), COUNTS, COUNTS.shape, fill_value=0).attrs["_ARRAY_DIMENSIONS"] = list(
        "tyx"
    )
    assert xr.open_zarr(tmp_path, consolidated=False)["counts"].isnull().any()
    kept = xr.open_zarr(tmp_path, consolidated=False, mask_and_scale=False)["counts"]
    np.testing.assert_array_equal(kept.values, COUNTS, strict=True)


@needs_zarr_3
@pytest.mark.campaign
def test_a_cluster_of_processes_writes_and_reads(tmp_path):
    xr, da, distributed = map(pytest.importorskip, ("xarray", "dask.array", "distributed"))
    from poissoncodec.zarr3 import PoissonCodec

    codec = {"serializer": PoissonCodec(), "compressors": None}
    counts = da.from_array(COUNTS, chunks=(2, 30, 20))
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
        store = zarr.create_array(
            tmp_path / "a", shape=counts.shape, dtype="u2", chunks=counts.chunksize, **codec
        )
        da.store(counts, store, lock=False)
        np.testing.assert_array_equal(da.from_zarr(str(tmp_path / "a")).compute(), COUNTS)
        data = xr.Dataset({"counts": (("t", "y", "x"), counts)})
        data.to_zarr(tmp_path / "b", zarr_format=3, consolidated=False, encoding={"counts": codec})
        back = xr.open_zarr(tmp_path / "b", consolidated=False)["counts"]
        np.testing.assert_array_equal(back.sum("t").values, COUNTS.sum(0))
    np.testing.assert_array_equal(pc.load(tmp_path / "b/counts/c/5/0/0"), COUNTS[10:])
