"""python -m spec.reference in.pmdl out.npy"""

import argparse
import sys
from pathlib import Path

import numpy as np

from . import Invalid, Unsupported, decode

parser = argparse.ArgumentParser("python -m spec.reference", description="Decode a .pmdl file, slowly.")
parser.add_argument("input", type=Path)
parser.add_argument("output", type=Path, help="a .npy file that does not exist yet")
arguments = parser.parse_args()
try:
    values, _ = decode(arguments.input.read_bytes())
    with arguments.output.open("xb") as file:
        np.save(file, values)
except (Invalid, Unsupported, OSError) as error:
    sys.exit(f"{type(error).__name__}: {error}")
