"""Kernels on several threads. The work is cut up the same way whatever their number, so the results are the same."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numba

Task = TypeVar("Task")
Result = TypeVar("Result")

_SCRATCH_ENTITIES = 3_000_000
"""Each thread has scratch space for every entity, so further threads share about so many."""


@dataclass(frozen=True)
class SearchBudget:
    budget: float = 1.0
    """A multiple of the usual work, which is counted in edges followed and never in seconds."""
    seed: int = 0
    threads: int = 0
    entities: int = 0

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        usual = min(numba.config.NUMBA_NUM_THREADS, 1 + _SCRATCH_ENTITIES // (self.entities + 1))
        pool = ThreadPoolExecutor(self.threads or usual)
        try:
            return list(pool.map(work, tasks))
        finally:
            pool.shutdown(cancel_futures=True)


def slices(size: int, most: int) -> list[slice]:
    """Slices of at most so many rows. There is at least one, so that there are results to join."""
    return [slice(start, start + most) for start in range(0, max(size, 1), most)]
