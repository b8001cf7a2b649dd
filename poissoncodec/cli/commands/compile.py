"""The `compile` command."""

import click

import poissoncodec as pc
from poissoncodec.cli import console, options


@click.command(short_help="Compile every kernel now, for an image or a cluster.")
@options.quiet
def compile() -> None:
    """Compile every kernel now, so that no later run has to: for a container image, or before a cluster job.

    Kernels are made for this processor. For an image that will run on others, set NUMBA_CPU_NAME=x86-64-v3
    and an empty NUMBA_CPU_FEATURES, both now and when it runs. NUMBA_CACHE_DIR chooses the folder.
    """
    from poissoncodec.base.cache import KernelCache
    from poissoncodec.cli import workloads

    jobs = list(workloads.jobs())
    with console.progress("compiling") as progress:
        for done, job in enumerate(jobs, 1):
            job()
            if KernelCache.unkept:
                raise pc.PmdlError(KernelCache.unkept)
            progress(done, len(jobs))
    places = " and ".join(sorted(str(folder.path) for folder in KernelCache.written))
    console.say(f"the kernels are in {places}" if places else "the kernels were compiled already")
