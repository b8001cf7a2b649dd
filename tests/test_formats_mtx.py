"""Matrix Market numbers are read whole, or refused."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from tests.files import FRAME, assert_reads, assert_refused, load


def write(folder, body, form="coordinate integer general"):
    (folder / "a.mtx").write_text(f"%%MatrixMarket matrix {form}\n% a remark\n\n{body}", newline="")
    return folder / "a.mtx"


@pytest.mark.parametrize("ending", ["", " ", "\n", "\r\n\r\n", "\t\n% done"])
@pytest.mark.parametrize(
    ("word", "value"),
    [("1e+05", 100000), ("3.5E2", 350), ("+7.0", 7), (str(2**53 + 1), 2**53 + 1), ("1e18", 10**18)],
)
def test_numbers_are_read_whole(tmp_path, word, value, ending):
    source = load(write(tmp_path, f"2 1e1 2\n1 1 5\n2 1e+01 {word}{ending}"))
    assert (source.array.dtype, source.array.tolist()) == (np.int64, [[5] + [0] * 9, [0] * 9 + [value]])


@pytest.mark.parametrize(
    "word", ["2.7", "1,200", "12abc", "1 200", "nan", "1e19", "0x10", "1_0", "2.5D1", ""]
)
def test_other_words_are_refused(tmp_path, word):
    assert_refused("Matrix Market", write(tmp_path, f"2 2 2\n1 1 5\n2 2 {word}\n"))


@pytest.mark.parametrize(
    ("body", "form", "cause"),
    [
        ("2 2 1\n1 1 5\n2 2 7\n", "integer general", "declares 1 entries, but has 2"),
        ("2 2 3\n1 1 5\n2 2 7\n", "integer general", "declares 3"),
        ("2 2 1\n0 1 5\n", "integer general", "outside"),
        ("2 2 1\n1.5 1 5\n", "integer general", "1.5"),
        ("2 2 1\n1 1 5\n", "pattern general", "3 numbers"),
        ("2 2 1\n1 1 5 0\n", "complex general", "real numbers"),
        ("2 2 2\n1 2 5\n2 1 5\n", "integer symmetric", "symmetry"),
        (f"2 2 1\n1 1 {2**53 + 1}\n", "real general", "exactly"),
        (f"2 2 2\n1 1 {2**62}\n1 1 {2**62}\n", "integer general", "repeated cells"),
    ],
)
def test_entries_that_contradict_the_header_are_refused(tmp_path, body, form, cause):
    assert_refused(cause, write(tmp_path, body, f"coordinate {form}"))


SQUARE = FRAME[:5, :5].astype(np.int64) % 4
MATRICES = {"general": SQUARE[:3], "symmetric": SQUARE + SQUARE.T, "skew-symmetric": SQUARE - SQUARE.T}


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("dtype", ["i8", "f8"])
@pytest.mark.parametrize("symmetry", MATRICES)
def test_what_scipy_writes(tmp_path, symmetry, dtype, layout):
    scipy.io.mmwrite(tmp_path / "a.mtx", layout(MATRICES[symmetry].astype(dtype)), symmetry=symmetry)
    assert assert_reads(MATRICES[symmetry], tmp_path / "a.mtx").array.dtype == dtype


def test_patterns_repeats_and_no_entries(tmp_path):
    assert_reads([[0, 1], [1, 0]], write(tmp_path, "2 2 1\n2 1\n", "coordinate pattern symmetric"))
    assert_reads([[0, 7]], write(tmp_path, "1 2 2\n1 2 3\n1 2 4\n"))
    assert_reads([[0, 0]], write(tmp_path, "1 2 0\n"))


def test_the_comments_above_the_matrix_are_kept(tmp_path):
    source = assert_reads([[5]], write(tmp_path, "%\n% another\n1 1 1\n1 1 5\n"))
    assert source.metadata == {"text": {"preamble": ["% a remark", "% another"]}}
