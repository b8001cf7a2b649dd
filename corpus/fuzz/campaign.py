"""Runs numbered inputs in a child process, so that a crash or a hang is a finding like any other."""

import contextlib
import multiprocessing
import resource
import signal
import traceback
import warnings
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import poissoncodec as pc
from corpus.fuzz import readers
from corpus.fuzz.mutations import MUTATIONS
from corpus.fuzz.seeds import Seed, seeds
from poissoncodec import models

MEMORY_BYTES = 2 << 30
# Of processor time for one input, which normally takes under a millisecond.
SECONDS = 5
# The share of inputs that go through one of the other readers as well as `decode`.
OTHER_SHARE = 0.15
# The share that are followed by some seed as it is.
INTACT_SHARE = 0.05
COUNTERS = ("inputs", "reached", "decoded", "others", "findings")


def require_bounds_checks() -> None:
    """Index past the end of an array inside a record, in a step that a kernel calls."""
    from poissoncodec.models.pyramid.levels import AXES, LEVEL, lay_out

    with contextlib.suppress(IndexError):
        lay_out(np.zeros(1, LEVEL), np.ones((5, AXES + 1), np.int64), AXES + 1, 0, 0, 0)
        raise SystemExit("numba's bounds checks are off")


class Campaign:
    """Input `number` depends only on that number, on `seed` and on the encoder."""

    def __init__(self, seed: int, keep: Path | None) -> None:
        self._seed, self._keep, self._seeds = seed, keep, seeds()
        self._seed_weights = list(accumulate(seed.weight for seed in self._seeds))
        self._mutation_weights = list(accumulate(weight for _, weight, _ in MUTATIONS))
        self._counts = np.frombuffer(multiprocessing.RawArray("q", len(COUNTERS)), np.int64)
        self._calls: set[int] = set()
        for name in models.MODELS:
            model: Any = models.load(name)
            model.decode = self._watched(model.decode)
        general: Any = models.GENERAL
        general.decode_values = self._watched(general.decode_values)
        # This also compiles every kernel before the clock starts.
        for each in self._seeds:
            readers.intact(each.data, each.values)
            for read in readers.OTHERS:
                with contextlib.suppress(pc.PmdlError):
                    read(each.data, each.values, Random(0))
        self._intact = frozenset(self._calls)

    def _watched(self, decode: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
        """Note a decoder's arguments, to tell whether a mutation got that far."""

        def watched(pieces: list[bytes] | bytes, cells: np.ndarray | None, *rest: Any) -> np.ndarray:
            self._calls.add(hash((*pieces, None if cells is None else cells.tobytes(), *rest)))
            return decode(pieces, cells, *rest)

        return watched

    def run(self, numbers: range) -> dict[str, int]:
        while rest := numbers[self._counts[0] :]:
            child = multiprocessing.get_context("fork").Process(target=self._work, args=(rest,), daemon=True)
            child.start()
            child.join()
            if child.exitcode:
                self._report(numbers[self._counts[0]], f"the process ended with status {child.exitcode}")
                self._count("inputs")
        return dict(zip(COUNTERS, self._counts.tolist(), strict=True))

    def _input(self, number: int) -> tuple[Seed, bytes, np.ndarray | None, Random]:
        rng = Random(self._seed << 64 | number)
        (seed,) = rng.choices(self._seeds, cum_weights=self._seed_weights)
        ((mutate, _, exact),) = rng.choices(MUTATIONS, cum_weights=self._mutation_weights)
        return seed, mutate(seed, rng), seed.values if exact else None, rng

    def _work(self, numbers: range) -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        warnings.simplefilter("error")
        for number in numbers:
            # A kernel never returns to Python's handlers, so the signal is left to end the process.
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            _, data, original, rng = self._input(number)
            self._calls.clear()
            self._count("decoded", self._try(number, readers.decode, data, original, rng))
            self._count("reached", not self._calls <= self._intact)
            if rng.random() < OTHER_SHARE:
                self._try(number, rng.choice(readers.OTHERS), data, original, rng)
                self._count("others")
            if rng.random() < INTACT_SHARE:
                seed = rng.choice(self._seeds)
                self._try(number, readers.intact, seed.data, seed.values)
            self._count("inputs")

    def _try(self, number: int, read: Callable[..., None], *arguments: Any) -> bool:
        try:
            read(*arguments)
        except pc.PmdlError:
            return False
        except KeyboardInterrupt:
            raise
        except BaseException:  # A panic in constriction is not an Exception.
            self._report(number, traceback.format_exc())
            return False
        return True

    def _count(self, name: str, amount: int = 1) -> None:
        self._counts[COUNTERS.index(name)] += amount

    def _report(self, number: int, what: str) -> None:
        seed, data, _, _ = self._input(number)
        self._count("findings")
        print(f"input {number}, from {seed.name!r}: {what}", flush=True)
        if self._keep:
            self._keep.mkdir(parents=True, exist_ok=True)
            (self._keep / f"{self._seed}-{number}.pmdl").write_bytes(data)
