"""Fuzz the .pmdl parsers with numba's bounds checks on. The exit status is 1 if anything is found."""

import argparse
import os
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m corpus.fuzz", description=__doc__)
    parser.add_argument("--inputs", type=int, default=1_000_000, help="how many inputs to run")
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    parser.add_argument("--seed", type=int, default=0, help="which series of inputs")
    parser.add_argument("--keep", type=Path, help="a folder for the inputs that fail")
    options = parser.parse_args()
    # Both are read on import. Each of OpenBLAS's threads would take address space from the cap.
    os.environ.update(NUMBA_BOUNDSCHECK="1", OPENBLAS_NUM_THREADS="1")
    from corpus.fuzz.campaign import Campaign, require_bounds_checks

    require_bounds_checks()
    counts = Campaign(options.seed, options.keep).run(range(options.first, options.first + options.inputs))
    print(
        "{inputs} inputs, {reached} reached a model's decoder, {decoded} decoded, "
        "{others} went through another reader, {findings} findings".format(**counts)
    )
    raise SystemExit(counts["findings"] > 0)


if __name__ == "__main__":
    main()
