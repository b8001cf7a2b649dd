"""An HDF5 file with one of everything, and a description of any file through h5py's high-level interface."""

import h5py
import hdf5plugin
import numpy as np
from h5py import h5d, h5p, h5s, h5t

from tests.support import scene

USER_BLOCK = b"MATLAB 7.3 MAT-file".ljust(512, b".")
UNKNOWN_FILTER = 40404


def make(path, libver="earliest", track_order=False):
    with h5py.File(path, "w", libver=libver, track_order=track_order, userblock_size=512) as file:
        for add in _counts, _other_values, _links, _references, _sources:
            add(file)
        file.attrs.update(
            zeta=1, alpha="\N{GREEK SMALL LETTER ALPHA}", none=h5py.Empty("f4"), zero=np.zeros(0)
        )
        file.attrs[b"caf\xe9"] = np.bytes_(b"\xff\xfe")
        file.create_group("large", track_order=True).attrs["flat field"] = np.arange(20_000.0)
        file.id.set_comment(b"frames", b"a comment")
    with open(path, "r+b") as raw:
        raw.write(USER_BLOCK)
    return path


def _counts(file):
    frames = scene((3, 130, 140), marks=True)
    file.create_dataset(
        "frames", data=frames, chunks=(1, 130, 140), maxshape=(None, 130, 140), **hdf5plugin.Bitshuffle()
    )
    file.create_dataset(
        "edges", data=frames, chunks=(2, 100, 100), maxshape=(9, 200, None), fillvalue=7, compression="lzf"
    )
    file.create_dataset("rows", data=frames[0], chunks=(1, 140), compression="gzip", fletcher32=True)
    file["big-endian"] = frames[0].astype(">i2")
    file["whole floats"] = np.where(frames[0] < 0, np.nan, frames[0]).astype("f4")
    file["mask"] = frames < 0
    sparse = file.create_dataset("sparse", (9, 128, 128), "u2", chunks=(1, 128, 128), fillvalue=9)
    sparse[4] = frames[0, :128, :128].clip(0)
    file.create_dataset("unwritten", (100, 100), "i4", fillvalue=-1)
    file.create_dataset("no frames yet", (0, 128, 128), "u4", maxshape=(None, 128, 128), compression="gzip")


def _other_values(file):
    file.create_dataset("fractions", data=np.linspace(0, 1, 3000), **hdf5plugin.Bitshuffle())
    file.create_dataset("lossy", data=scene((200, 200)) / 7, scaleoffset=2)
    file["scalar"], file["null"], file["text"] = 2.5, h5py.Empty("i4"), "wavelength"
    file.create_dataset("words", data=["a", "", "ccc"] * 9, dtype=h5py.string_dtype(), compression="lzf")
    file.create_dataset("blanks", (3,), h5py.string_dtype(), fillvalue="none")[1] = "one"
    ragged = file.create_dataset("ragged", (3,), h5py.vlen_dtype("i2"), chunks=(2,), compression="gzip")
    ragged[0], ragged[2] = [1, 2, 3], [4, 5]
    file["table"] = np.array(
        [(1, b"ab", [1, 2]), (2, b"c", [3, 4])], [("n", ">u2"), ("s", "S3"), ("v", "f4", 2)]
    )
    unknown = {"compression": UNKNOWN_FILTER, "compression_opts": (1, 2), "allow_unknown_filter": True}
    file.create_dataset("unknown", (4096,), "u4", chunks=(4096,), **unknown).id.write_direct_chunk(
        (0,), b"opaque"
    )
    compact = h5p.create(h5p.DATASET_CREATE)
    compact.set_layout(h5d.COMPACT)
    h5d.create(file.id, b"compact", h5t.STD_U8LE, h5s.create_simple((5,)), compact)
    file["compact"][...] = range(5)
    file["z type"] = np.dtype("<i4")
    file["z type"].attrs["unit"] = "photons"
    file.create_dataset("a typed", data=scene((64, 64)), dtype=file["z type"])
    file.create_dataset("a small typed", data=[1, 2], dtype=file["z type"], **hdf5plugin.Bitshuffle())
    file["frames"].attrs.create("typed", 4, dtype=file["z type"])


def _links(file):
    ordered = file.create_group("ordered", track_order=True)
    for name in "zyxwvutsrqponm":
        ordered.create_dataset(name, data=1, track_order=True).attrs.update(dict.fromkeys("qwertyuiopas", 1))
    ordered["cycle"], ordered["root"], ordered["again"] = ordered, file["/"], file["frames"]
    file["soft"], file["dangling"] = h5py.SoftLink("/frames"), h5py.SoftLink("nowhere")
    file["external"] = h5py.ExternalLink("absent.h5", "/data")
    file.create_group(b"latin \xe9")[b"\xff"] = 3
    file["\N{ANGSTROM SIGN}"] = 1


def _references(file):
    frames = file["frames"]
    file["time"] = [0.0, 0.1, 0.2]
    file["time"].make_scale("time")
    frames.dims[0].attach_scale(file["time"])
    frames.dims[1].label = "y"
    file["references"] = np.array(
        [frames.ref, h5py.Reference(), file.ref, file["z type"].ref], h5py.ref_dtype
    )
    regions = [
        frames.regionref[1, 2:9:3, :4],
        frames.regionref[[0, 2]],
        file["time"].regionref[np.array([True, False, True])],
    ]
    file["regions"] = np.array(regions, h5py.regionref_dtype)
    mixed = np.dtype(
        [("n", "u1"), ("to", h5py.ref_dtype), ("label", h5py.string_dtype()), ("at", h5py.regionref_dtype)]
    )
    file["mixed"] = file["ordered"].attrs["mixed"] = np.array(
        [(1, file["ordered"].ref, "x", regions[0])], mixed
    )


def _sources(file):
    layout = h5py.VirtualLayout((4, 130, 140), "i4")
    layout[:3] = h5py.VirtualSource(".", "frames", (3, 130, 140))
    layout[3] = h5py.VirtualSource("absent.h5", "data", (130, 140))
    file.create_virtual_dataset("virtual", layout, fillvalue=-5)
    file.create_dataset("outside", (5000,), "u2", external=[(f"{file.filename}.raw", 0, 10_000)])[...] = 3


def contents(path):
    """All that a program can read from a file, in the order in which it finds it."""
    with h5py.File(path, "r") as file, open(path, "rb") as raw:
        seen = {}
        described = _object(file["/"], "/", seen)
        return raw.read(file.userblock_size), _resolved(described, file, seen)


def _object(item, path, seen):
    if item in seen:
        return "same as", seen[item]
    seen[item] = path
    found = [[(name, item.attrs.get_id(name).dtype, item.attrs[name]) for name in item.attrs]]
    if isinstance(item, h5py.Datatype):
        return [*found, item.dtype]
    if isinstance(item, h5py.Dataset):
        found += [item.dtype, item.shape, item.maxshape, item.id.get_type().committed(), item.external]
        if str(UNKNOWN_FILTER) in item._filters:
            return [*found, item._filters, item.id.read_direct_chunk((0,))]
        if item.is_virtual and item.size > 10**8:
            return [
                *found,
                [(s.file_name, s.dset_name, s.vspace.get_select_bounds()) for s in item.virtual_sources()],
            ]
        return [*found, item.fillvalue if item.dtype.kind != "O" and not item.dtype.names else None, item[()]]
    for name in item:
        encoded = name if isinstance(name, bytes) else name.encode()
        info = item.id.links.get_info(encoded)
        hard = info.type == h5py.h5l.TYPE_HARD
        target = _object(item[name], f"{path}{name}/", seen) if hard else item.id.links.get_val(encoded)
        found.append((name, info.cset, hard and item.id.get_comment(encoded), target))
    return found


def _resolved(value, file, seen):
    """Arrays as bytes, and references as the place that they lead to."""
    if isinstance(value, h5py.RegionReference):
        return seen[file[value]], file[value][value].tobytes()
    if isinstance(value, h5py.Reference):
        return seen[file[value]] if value else None
    if isinstance(value, np.ndarray | np.generic):
        return value.shape, _resolved(
            value.tolist(), file, seen
        ) if value.dtype.hasobject else value.tobytes()
    return [_resolved(part, file, seen) for part in value] if isinstance(value, list | tuple) else value
