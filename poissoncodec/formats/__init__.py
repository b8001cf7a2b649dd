"""The files that counts are kept in. Each kind has a module that calls that format's own library."""

from .choice import Source
from .reading import read, read_pipe
from .writing import check_output, write, write_pipe

__all__ = ["Source", "check_output", "read", "read_pipe", "write", "write_pipe"]
