"""The functions of h5py's own HDF5 library that h5py does not wrap, or wraps only for NumPy's types."""

import ctypes
import os
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_ssize_t, c_uint, c_void_p
from typing import Any

import h5py
from h5py._objects import phil

hid_t = c_int64
# An extension module's symbols include those of its libraries, except on Windows.
library = ctypes.CDLL("hdf5.dll" if os.name == "nt" else h5py.h5z.__file__)

_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "H5allocate_memory": (c_void_p, c_size_t, c_bool),
    "H5free_memory": (c_int, c_void_p),
    "H5Acreate2": (hid_t, hid_t, c_char_p, hid_t, hid_t, hid_t, hid_t),
    "H5Aget_create_plist": (hid_t, hid_t),
    "H5Aread": (c_int, hid_t, hid_t, c_void_p),
    "H5Awrite": (c_int, hid_t, hid_t, c_void_p),
    "H5Dget_chunk_storage_size": (c_int, hid_t, c_void_p, c_void_p),
    "H5Dread": (c_int, hid_t, hid_t, hid_t, hid_t, hid_t, c_void_p),
    "H5Dvlen_reclaim": (c_int, hid_t, hid_t, hid_t, c_void_p),
    "H5Dwrite": (c_int, hid_t, hid_t, hid_t, hid_t, hid_t, c_void_p),
    "H5Epush2": (c_int, hid_t, c_char_p, c_char_p, c_uint, hid_t, hid_t, hid_t, c_char_p),
    "H5Fget_eoa": (c_int, hid_t, c_void_p),
    "H5Oget_comment": (c_ssize_t, hid_t, c_void_p, c_size_t),
    "H5Oset_comment": (c_int, hid_t, c_char_p),
    "H5Pget_fill_value": (c_int, hid_t, hid_t, c_void_p),
    "H5Pmodify_filter": (c_int, hid_t, c_int, c_uint, c_size_t, c_void_p),
    "H5Pcopy": (hid_t, hid_t),
    "H5Rcreate": (c_int, c_void_p, hid_t, c_char_p, c_int, hid_t),
    "H5Rdereference2": (hid_t, hid_t, hid_t, c_int, c_void_p),
    "H5Rget_region": (hid_t, hid_t, c_int, c_void_p),
    "H5Tcommit_anon": (c_int, hid_t, hid_t, hid_t, hid_t),
    "H5Tcopy": (hid_t, hid_t),
}
for _name, (_result, *_arguments) in _SIGNATURES.items():
    getattr(library, _name).restype, getattr(library, _name).argtypes = _result, _arguments


def call(name: str, *arguments: Any) -> int:
    """Call a function under h5py's lock. h5py's identifiers stand for their numbers."""
    with phil:
        result = getattr(library, name)(*(getattr(argument, "id", argument) for argument in arguments))
    if result is None or result < 0:
        raise RuntimeError(f"HDF5's {name} failed")
    return result


def push_error(message: str) -> None:
    """Give the cause of a callback's failure, which h5py puts into its exception."""
    kinds = (
        hid_t.in_dll(library, name).value for name in ("H5E_ERR_CLS_g", "H5E_PLINE_g", "H5E_CANTFILTER_g")
    )
    call("H5Epush2", 0, b"poissoncodec", b"filter", 0, *kinds, message.replace("%", "%%").encode())
