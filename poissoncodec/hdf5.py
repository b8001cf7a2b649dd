"""Importing this module lets h5py read and write datasets under the poissoncodec filter."""

from poissoncodec.formats.hdf5_filter import FILTER_ID, Filter, register

__all__ = ["FILTER_ID", "Filter"]

register()
