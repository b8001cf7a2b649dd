"""Gathers the benchmark's commands."""

import click

from corpus.bench import (
    basics,
    compiling,
    denoise,
    hdf5,
    large,
    matrix,
    packs,
    paper_memory,
    parse,
    previews,
    sparse,
    stores,
    sums,
    versus,
)

main = click.Group(
    help="Measure poissoncodec. Each command prints Markdown tables, and checks what it decodes.",
    commands=[
        versus.peers,
        matrix.matrix,
        matrix.small,
        previews.previews,
        previews.progressive,
        sums.sums,
        sparse.sparse,
        large.frame,
        large.huge,
        large.cells,
        large.threads,
        parse.edges,
        parse.combs,
        parse.paper,
        paper_memory.paper_memory,
        denoise.denoise,
        packs.packs,
        hdf5.hdf5,
        stores.zarr_codecs,
        stores.dask_workers,
        basics.flat,
        basics.startup,
        compiling.compiling,
    ],
    context_settings={"show_default": True},
)

if __name__ == "__main__":
    main()
