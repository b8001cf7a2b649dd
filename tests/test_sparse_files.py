"""Files that hold a sparse matrix are read and written as one."""

import h5py
import numpy as np
import pytest
import scipy.io
from scipy import sparse

import poissoncodec as pc
from poissoncodec.formats.sparse import Sparse
from tests.files import assert_reads, assert_refused
from tests.support import SHARED, assert_same

GENES = np.random.default_rng(0).poisson(0.2, (30, 50)).astype("i4")


@pytest.fixture
def never_dense(monkeypatch):
    monkeypatch.setattr(Sparse, "_dense", lambda *_: pytest.fail("the input was made dense"))
    monkeypatch.setattr(pc.Reader, "tiles", lambda *_: pytest.fail("the output was made dense"))


def put(file, name, matrix, **changes):
    group = file.create_group(name)
    for part in ("data", "indices", "indptr"):
        group[part] = changes.get(part, getattr(matrix, part))
    return group


def tenx(path, name="matrix", **changes):
    with h5py.File(path, "a") as file:
        group = put(file, name, sparse.csc_array(GENES), **changes)
        group["shape"] = changes.get("shape", GENES.shape)
        group["barcodes"], group["features/name"] = [b"ACGT"] * 50, [b"ACTB"] * 30
    return path


def h5ad(path, matrices, old=False):
    with h5py.File(path, "w") as file:
        for name, matrix in matrices.items():
            if isinstance(matrix, np.ndarray):
                file[name] = matrix
            elif old:
                put(file, name, matrix).attrs.update(
                    h5sparse_format=matrix.format, h5sparse_shape=matrix.shape
                )
            else:
                put(file, name, matrix).attrs.update(
                    {"encoding-type": f"{matrix.format}_matrix", "shape": matrix.shape}
                )
        file["var/_index"] = [b"ACTB"] * 50
        for number in range(30):
            file[f"obs/n{number}"] = GENES.sum(1)
    return path


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
def test_h5ad(run, never_dense, layout, old):
    h5ad("a.h5ad", {"X": layout(GENES.astype("f4")), "obsp/near": layout(np.eye(30))}, old)
    said = run("encode a.h5ad -q").err
    assert "left out: obsp; obs (cell names and annotations); var (gene names and annotations)." in said
    assert_same(pc.load("a.pmdl"), GENES.astype("f4"))
    run("verify a.pmdl --against a.h5ad")


@pytest.mark.parametrize("name", ["layers/counts", "raw/X"])
@pytest.mark.parametrize("layout", [sparse.csr_array, np.asarray])
def test_the_counts_beside_normalised_values(tmp_path, name, layout):
    path = h5ad(tmp_path / "a.h5ad", {"X": layout(np.log1p(GENES)), name: sparse.csr_array(GENES)})
    assert "X" in assert_reads(GENES, path).others
    h5ad(path, {"X": layout(GENES * 2), name: sparse.csr_array(GENES)})
    assert_refused("--select", path)
    assert name in assert_reads(GENES * 2, path, select="X").others


def test_10x_and_its_genomes(tmp_path):
    path = tenx(tmp_path / "a.h5", "hg19", data=sparse.csc_array(GENES).data.astype(">i4"))
    assert assert_reads(GENES, path).others == ["hg19/barcodes (cell barcodes)", "hg19/features (gene names)"]
    assert_reads(GENES.shape, path, select="hg19/shape")
    assert_refused("hg19 .30x50 int32., mm10", tenx(path, "mm10"))


CSC = sparse.csc_array(GENES)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"indices": CSC.indices + 1}, "indices run from 1 to 30"),
        ({"indices": CSC.indices - 1}, "indices run from -1"),
        ({"indices": CSC.indices.astype("i8") + 2**32}, "indices run from"),
        ({"indices": CSC.indices + 0.5}, "float64"),
        ({"indices": CSC.indices[1:]}, "its indices are"),
        ({"indptr": CSC.indptr[:-1]}, "51 pointers"),
        ({"indptr": CSC.indptr[[0, 9, *range(2, 51)]].astype("u8")}, "do not rise"),
        ({"data": [*CSC.data, 1], "indices": [*CSC.indices, 1]}, "do not rise"),
        ({"data": np.full(CSC.nnz, 200, "u1"), "indices": CSC.indices * 0}, "too large to add"),
        ({"shape": [30, -50]}, "not a list of lengths"),
        ({"shape": [30, 50, 2]}, "no csc matrix"),
    ],
)
def test_parts_that_disagree_are_refused(tmp_path, changes, cause):
    assert_refused(cause, tenx(tmp_path / "a.h5", **changes))
    parts = {"data": CSC.data, "indices": CSC.indices, "indptr": CSC.indptr, "shape": CSC.shape}
    np.savez(tmp_path / "a.npz", format=b"csc", **parts | changes)
    assert_refused(cause, tmp_path / "a.npz")


def test_a_missing_part_is_refused(tmp_path):
    with h5py.File(tenx(tmp_path / "a.h5"), "a") as file:
        del file["matrix/data"]
    assert_refused("matrix/data is missing", tmp_path / "a.h5")


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["bsr", "coo", "csc", "csr", "dia"])
def test_what_scipy_saves(tmp_path, layout, kind):
    options = {"blocksize": (3, 5)} if layout == "bsr" else {}
    sparse.save_npz(tmp_path / "a.npz", getattr(sparse, f"{layout}_{kind}")(GENES, **options))
    assert assert_reads(GENES, tmp_path / "a.npz").others == []


@pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.17.0", reason="its files have two axes")
@pytest.mark.parametrize("shape", [(1500,), (10, 3, 50)])
def test_npz_of_other_axes(run, never_dense, shape):
    sparse.save_npz("a.npz", sparse.coo_array(GENES.reshape(shape)))
    run("encode a.npz")
    run("decode a.pmdl b.npz")
    assert_same(sparse.load_npz("b.npz").toarray(), GENES.reshape(shape))
    assert "Matrix Market cannot hold" in run("decode a.pmdl b.mtx", code=1).err


@pytest.mark.parametrize("suffix", ["npz", "mtx"])
@pytest.mark.parametrize(
    ("dtype", "odd"),
    [
        ("?", 1),
        ("u1", 255),
        (">i2", -1),
        ("u4", 2**32 - 1),
        ("i8", 2**62 + 1),
        ("u8", 2**64 - 1),
        ("f4", 2**40),
        ("f8", np.nan),
    ],
)
def test_decoding_to_a_sparse_file(run, never_dense, suffix, dtype, odd):
    counts = GENES.astype(dtype)
    counts[3, 4] = odd
    pc.save("a.pmdl", counts)
    run(f"decode a.pmdl b.{suffix}")
    run(f"verify a.pmdl --against b.{suffix}")
    run(f"decode a.pmdl c.{suffix} --region 2:9,::2")
    read = sparse.load_npz if suffix == "npz" else scipy.io.mmread
    np.testing.assert_array_equal(read(f"b.{suffix}").toarray(), counts)
    np.testing.assert_array_equal(read(f"c.{suffix}").toarray(), counts[2:9, ::2])


@pytest.mark.parametrize("suffix", ["npz", "mtx"])
@pytest.mark.parametrize("shape", [(3, 3), (0, 4)])
def test_no_entries(run, suffix, shape):
    pc.save("a.pmdl", np.zeros(shape, "u2"))
    run(f"decode a.pmdl b.{suffix}")
    run(f"verify a.pmdl --against b.{suffix}")


def test_parse_and_series_take_slices(run, tmp_path):
    assert run("parse", tenx("a.h5")).out.startswith("start_0")
    assert_reads([GENES, GENES], tmp_path / "a.h5", tenx(tmp_path / "b.h5"))


def test_prior(run):
    np.save("a.npy", GENES)
    run("encode a.npy --prior equal")
    with open("a.pmdl", "rb") as file:
        assert file.read() == pc.encode(GENES, "recursive", prior="equal") != pc.encode(GENES, "recursive")


def test_verify_names_a_probability_floor(run):
    comb = 1 + np.arange(1 << 17) % 2 * 59
    pc.save("a.pmdl", comb, model="recursive")
    pc.save("b.pmdl", comb)
    assert f"after {pc.verify('a.pmdl').floor_bits:,.0f} bits" in run("verify a.pmdl").err
    assert "floor" not in run("verify b.pmdl").err


@pytest.mark.parametrize("given", [{"a": 1}, "a title", sparse.eye_array(3)])
def test_a_file_of_no_array_is_called_so(run, given):
    np.save("a.npy", given)
    assert "not an array" in run("encode a.npy", code=1).err


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared files")
@pytest.mark.parametrize("name", ["instruments/cell_feature_matrix.h5", "files/matrix.mtx.gz"])
def test_real_files(run, never_dense, name):
    if name.endswith(".h5"):
        with h5py.File(SHARED / name) as file:
            *parts, shape = (file["matrix"][part][()] for part in ("data", "indices", "indptr", "shape"))
        expected = sparse.csc_array(tuple(parts), shape)
    else:
        expected = scipy.io.mmread(SHARED / name)
    run("encode", SHARED / name, "a.pmdl")
    run("decode a.pmdl b.mtx")
    back = pc.load("a.pmdl", sparse=True)
    assert (back.dtype, back.shape) == (expected.dtype, expected.shape)
    assert (back != expected).nnz == (scipy.io.mmread("b.mtx") != expected).nnz == 0
