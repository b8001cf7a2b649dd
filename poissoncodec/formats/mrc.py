"""MRC images and movies, through mrcfile."""

from contextlib import ExitStack
from pathlib import Path

import mrcfile
import numpy as np

from poissoncodec.formats import headers
from poissoncodec.formats.choice import Entry


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    # Cameras often omit the format's stamps. mrcfile then warns, and gives no data if it cannot be sure.
    with mrcfile.mmap(path, "r", permissive=True) as mrc:
        header, data = mrc.header, mrc.data
        if data is None:
            raise ValueError("its header is damaged, or it is cut short")
        array = np.memmap(path, data.dtype, "r", data.offset, data.shape)  # This one outlives `mrc`.
    fields = {name: header[name] for name in header.dtype.names if not name.startswith("extra")}
    found = [Entry("", array, lambda: {"mrc": headers.plain(fields)})]
    return found + [Entry("the extended header")] * bool(header.nsymbt)
