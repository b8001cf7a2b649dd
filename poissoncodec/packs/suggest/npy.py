"""The array of a .npy file."""

from collections.abc import Iterator

from numpy.lib import format as npy

from poissoncodec.packs.found import Found


def arrays(path: str) -> Iterator[Found | str]:
    with open(path, "rb") as file:
        read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = read(file)
        yield Found.at(file.tell(), "transposed" if fortran else "", shape[::-1] if fortran else shape, dtype)
