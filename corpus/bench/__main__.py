"""Gathers the benchmark's commands."""

import click

from corpus.bench import basics, large, matrix, parse, previews, stores, versus

main = click.Group(
    help="Measure poissoncodec. Each command prints Markdown tables, and checks what it decodes.",
    commands=[
        versus.peers,
        matrix.matrix,
        matrix.small,
        previews.previews,
        previews.progressive,
        large.frame,
        large.huge,
        large.cells,
        large.threads,
        parse.edges,
        parse.combs,
        parse.paper,
        stores.zarr_codecs,
        stores.dask_workers,
        basics.flat,
        basics.startup,
    ],
    context_settings={"show_default": True},
)

if __name__ == "__main__":
    main()
