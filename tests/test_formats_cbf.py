"""A CBF file is read whole, or refused."""

import pytest

from poissoncodec.errors import PmdlError
from tests.files import FRAME, append, assert_reads, assert_refused, load, make


def test_a_cbf_checksum_is_enforced(tmp_path):
    data = bytearray(make(tmp_path, "a.cbf").read_bytes())
    data[data.index(b"\x0c\x1a\x04\xd5") + 20] ^= 1
    (tmp_path / "a.cbf").write_bytes(data)
    with pytest.raises(PmdlError, match="checksum"):
        load(tmp_path / "a.cbf")


def test_a_second_image_is_refused(tmp_path):
    path = make(tmp_path, "a.cbf")
    append(path, path.read_bytes())
    assert_refused("images after the first", path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"Second-Dimension: 20", b"Second-Dimension: 10", "more values"),
        (b"Second-Dimension: 20", b"Second-Dimension: 21", "fewer values"),
        (b"signed 32-bit integer", b"signed 32-bit real IEEE", "real IEEE"),
        (b"LITTLE_ENDIAN", b"BIG_ENDIAN", "BIG_ENDIAN"),
    ],
)
def test_a_header_that_does_not_fit_the_values_is_refused(tmp_path, old, new, cause):
    path = make(tmp_path, "a.cbf")
    path.write_bytes(path.read_bytes().replace(old, new))
    assert_refused(cause, path)


def test_a_third_dimension_is_read(tmp_path):
    path = make(tmp_path, "a.cbf")
    both = b"Second-Dimension: 10\r\nX-Binary-Size-Third-Dimension: 2"
    path.write_bytes(path.read_bytes().replace(b"Second-Dimension: 20", both))
    assert_reads(FRAME.reshape(2, 10, 24), path)
