"""The HDF5 filter: callbacks that h5py's HDF5 library runs on each chunk."""

import atexit
import contextlib
import ctypes
import functools
import gc
import logging
import traceback
from collections.abc import Iterator
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

import h5py
import llvmlite.binding
import numba
import numpy as np
from numba import types

from poissoncodec.errors import PmdlError
from poissoncodec.formats.hdf5_filter_chunks import VERSION, Form, options
from poissoncodec.formats.hdf5_filter_library import call, hid_t, library, push_error

# Numbers from 32768 up are for private use. This is 32768 plus the letters "PM".
FILTER_ID = 53325
# HDF5 stores this with each dataset, and its tools show it to a reader who lacks the filter.
NAME = b"poissoncodec (install the Python package poissoncodec[hdf5], then: import poissoncodec.hdf5)"
READING = 0x100  # H5Z_FLAG_REVERSE


class Filter(h5py.filters.FilterRefBase):
    """Pass `**Filter()` to h5py's `create_dataset`. `effort` is "default" or "best"."""

    filter_id = FILTER_ID

    def __init__(self, effort: str = "default") -> None:
        self.filter_options = options(effort)


class _FilterClass(ctypes.Structure):
    """H5Z_class2_t"""

    _fields_ = (
        ("version", c_int),
        ("id", c_int),
        ("encoder_present", c_uint),
        ("decoder_present", c_uint),
        ("name", c_char_p),
        ("can_apply", c_void_p),
        ("set_local", c_void_p),
        ("filter", c_void_p),
    )


def register() -> None:
    """Make the filter known to h5py. Calling this again does nothing."""
    if not h5py.h5z.filter_avail(FILTER_ID):
        set_local = ctypes.cast(_set_local, c_void_p)
        described = _FilterClass(1, FILTER_ID, 1, 1, NAME, None, set_local, _compiled_guard().address)
        h5py.h5z.register_filter(ctypes.addressof(described))
        atexit.register(_flush_open_datasets)


def pipeline(plist: Any) -> dict[int, tuple[int, ...]]:
    """The `cd_values` of each filter of a creation property list, in the order of writing."""
    return {number: values for number, _, values, _ in map(plist.get_filter, range(plist.get_nfilters()))}


@CFUNCTYPE(c_int, hid_t, hid_t, hid_t)
def _set_local(plist_id: int, type_id: int, space_id: int) -> int:
    """Record a new dataset's type and chunk shape, of which HDF5 tells a filter nothing later."""
    try:
        plist = h5py.h5p.PropDCID(call("H5Pcopy", plist_id))
        datatype = h5py.h5t.typewrap(call("H5Tcopy", type_id))
        numbers = list(pipeline(plist))
        earlier = numbers[: numbers.index(FILTER_ID)]
        if earlier not in ([], [h5py.h5z.FILTER_SHUFFLE]):
            raise PmdlError("no filter but shuffle may come before this one")
        flags, given, _ = plist.get_filter_by_id(FILTER_ID)
        values = Form.of(datatype, plist.get_chunk(), given[:2] == (VERSION, 1), bool(earlier)).values()
        return call(
            "H5Pmodify_filter", plist_id, FILTER_ID, flags, len(values), (c_uint * len(values))(*values)
        )
    except Exception as error:
        cause = f"poissoncodec: {error}"
    plist = datatype = None  # Closing them later would clear HDF5's errors.
    push_error(cause)
    return -1


@CFUNCTYPE(None, c_uint, c_size_t, POINTER(c_uint), c_size_t, POINTER(c_size_t), POINTER(c_void_p))
def _filter(flags: int, count: int, values: Any, size: int, room: Any, buffer: Any) -> None:
    """Put the result's size in `room`, and then its address in `buffer`. A refusal sets only `room`."""
    owned = []

    def zeros(length: int) -> np.ndarray:
        owned.append(call("H5allocate_memory", length, True))
        return _bytes_at(owned[0], length)

    try:
        with _alone():
            form, given = Form.parse(values[:count]), _bytes_at(buffer[0], size)
            if flags & READING:
                made = form.decode(given.tobytes(), zeros)
            else:
                coded = form.encode(given)
                made = zeros(len(coded))
                made[:] = np.frombuffer(coded, np.uint8)
    except Exception as error:
        if flags & READING:  # HDF5 drops the errors of a filter, and says only that it failed.
            logging.getLogger("poissoncodec").error("an HDF5 chunk cannot be read: %s", error)
        room[0] = 1
    except BaseException:  # `_guard` raises Ctrl-C again, which cannot pass through HDF5.
        return
    else:
        room[0] = made.size
        buffer[0] = owned.pop()
    finally:
        for address in owned:
            call("H5free_memory", address)


def _bytes_at(address: int, size: int) -> np.ndarray:
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    """The garbage collector can close a file, and so write chunks, in the middle of anything.

    It must not enter HDF5 from the filter, nor the filter from a model, whose scratch memory is in use.
    """
    callers = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None))
    if any(name.startswith("poissoncodec.models") for name in callers):
        raise PmdlError("this thread is in the middle of coding another array")
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


_ARGUMENTS = (types.uintc, types.uintp, types.voidptr, types.uintp, *[types.CPointer(types.uintp)] * 2)
_run_filter: Any = types.ExternalFunction("poissoncodec_hdf5_filter", types.void(*_ARGUMENTS))
_free: Any = types.ExternalFunction("poissoncodec_hdf5_free", types.intc(types.uintp))
_python_runs = types.ExternalFunction("Py_IsInitialized", types.intc())
_interrupt = types.ExternalFunction("PyErr_SetInterrupt", types.void())


def _guard(flags: int, count: int, values: Any, size: int, room: Any, buffer: Any) -> int:
    """What HDF5 calls. On 0, it fails a read, and stores a written chunk as it is.

    A Python callback cannot stand here: it returns an arbitrary number when Ctrl-C strikes before its first
    line, and HDF5 closes the last files after Python has gone.
    """
    if not _python_runs():
        return 0
    given, given_room = buffer[0], room[0]
    room[0] = 0
    _run_filter(flags, count, values, size, room, buffer)
    if buffer[0] != given:
        _free(given)
        return room[0]
    if not room[0]:
        _interrupt()
    room[0] = given_room
    return 0


@functools.cache
def _compiled_guard() -> Any:
    for external, function in (_run_filter, _filter), (_free, library.H5free_memory):
        llvmlite.binding.add_symbol(external.symbol, ctypes.cast(function, c_void_p).value)
    try:
        return numba.cfunc(types.uintp(*_ARGUMENTS), cache=True)(_guard)
    except RuntimeError:  # No cache folder is writable.
        return numba.cfunc(types.uintp(*_ARGUMENTS))(_guard)


def _flush_open_datasets() -> None:
    """Code the chunks that wait in HDF5's cache while Python can still do it."""
    for dataset in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_DATASET):
        writable = h5py.h5i.get_file_id(dataset).get_intent() & h5py.h5f.ACC_RDWR
        if writable and FILTER_ID in pipeline(dataset.get_create_plist()):
            dataset.flush()
