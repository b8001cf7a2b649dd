"""Copies HDF5 files whole, with their counts under another filter."""

from poissoncodec.packs.repack.copying import Settings
from poissoncodec.packs.repack.files import Report, elsewhere, repack_file
from poissoncodec.packs.repack.folders import loose_links, repack_folder

__all__ = ["Report", "Settings", "elsewhere", "loose_links", "repack_file", "repack_folder"]
