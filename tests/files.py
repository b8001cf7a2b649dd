"""What the tests of file formats share."""

import contextlib
import dataclasses
import gzip
import io
import itertools
import json
import os
import resource

import fabio
import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits

from poissoncodec import formats
from poissoncodec.errors import PmdlError
from tests.support import SHARED

FILES = SHARED / "files"
MANIFEST = json.loads((FILES / "manifest.json").read_text()) if FILES.exists() else []
SELECT = {"o4sp040b0_raw.fits": "SCI,1", "chandra_test.fits": "pi"}
STACK = np.random.default_rng(0).poisson(30, (6, 20, 24)).astype(np.uint16)
FRAME = STACK[0]
LOADERS = {
    ".npy": np.load,
    ".fits": fits.getdata,
    ".h5": lambda path: h5py.File(io.BytesIO(path.read_bytes()))["counts"][()],
    ".tif": tifffile.imread,
    ".zarr": lambda path: zarr.open(path, mode="r")[...],
}


def tiles(array, tile=5):
    spans = [[slice(i, min(i + tile, n)) for i in range(0, n, tile)] for n in array.shape]
    return [(box, np.asarray(array[box])) for box in itertools.product(*spans)]


def load(*paths, select=None):
    with formats.read(list(paths), select) as source:
        metadata = json.loads(json.dumps(source.metadata, allow_nan=False))
        return dataclasses.replace(source, array=np.array(source.array), metadata=metadata)


def save(path, array, metadata=None):
    formats.write(
        path, array.shape, array.dtype, tiles(array, 64 if array.size > 5000 else 5), metadata, False
    )
    return path


def make(folder, name):
    """STACK, or FRAME for CBF, as each library writes it."""
    path = folder / name
    match name:
        case "a.npy":
            np.save(path, STACK)
        case "a.npz":
            np.savez_compressed(path, frames=STACK, energy=np.linspace(0, 1, 24), title="run")
        case "a.img":
            fits.writeto(path, STACK)
        case "a.pha.gz":
            path.write_bytes(gzip.compress(make(folder, "a.img").read_bytes()))
        case "a.fz":
            fits.CompImageHDU(STACK).writeto(path)
        case "a.h5":
            with h5py.File(path, "w") as file:
                file.create_dataset("scan/frames", data=STACK, chunks=(1, 20, 24), compression="gzip")
        case "a.tif" | "zlib.tif":
            tifffile.imwrite(path, STACK, compression="zlib" if name == "zlib.tif" else None, byteorder=">")
        case "appended.tif":
            for frame in STACK:
                tifffile.imwrite(path, frame, append=True)
        case "a.mrc":
            mrcfile.write(path, STACK)
        case "a.cbf":
            fabio.cbfimage.CbfImage(data=FRAME.astype(np.int32)).write(str(path))
        case "a.zarr":
            zarr.open_group(path, mode="w").create_array("deep/frames", data=STACK, chunks=(1, 20, 24))
    return path


def assert_reads(expected, *paths, select=None):
    source = load(*paths, select=select)
    assert source.array.shape == np.shape(expected)
    np.testing.assert_array_equal(source.array, expected)
    return source


def assert_refused(cause, *paths, select=None):
    with pytest.raises(PmdlError, match=cause) as caught:
        load(*paths, select=select)
    assert "\n" not in str(caught.value)


def patch(path, at, data):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


def append(path, data):
    patch(path, os.path.getsize(path), data)


@contextlib.contextmanager
def few_files(more=20):
    """Let the process open only so many more files."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + more, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
