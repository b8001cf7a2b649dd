"""The image, movie or volume of an MRC file."""

from collections.abc import Iterator

import mrcfile
from mrcfile import utils

from poissoncodec.packs.found import Found


def arrays(path: str) -> Iterator[Found | str]:
    with mrcfile.open(path, permissive=True, header_only=True) as mrc:
        header = mrc.header
    shape, dtype = utils.data_shape_from_header(header), utils.data_dtype_from_header(header)
    yield Found.at(header.nbytes + int(header.nsymbt), "", shape, dtype)
