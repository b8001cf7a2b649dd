"""The files that counts are kept in. Each kind has a module that calls that format's own library."""

from poissoncodec.formats.choice import Source
from poissoncodec.formats.reading import read, read_pipe, spooled
from poissoncodec.formats.writing import check_output, write, write_pipe

__all__ = ["Source", "check_output", "read", "read_pipe", "spooled", "write", "write_pipe"]
