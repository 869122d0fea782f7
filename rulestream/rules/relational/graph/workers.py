"""Kernels on several threads. The work is cut up the same way whatever their number, so the results are the same."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numba
import numpy as np

Task = TypeVar("Task")
Result = TypeVar("Result")

_SPACE = 3_000_000


@dataclass(frozen=True)
class Effort:
    budget: float = 1.0
    """A multiple of the usual work, which is counted in edges followed and never in seconds."""
    seed: int = 0
    threads: int = 0
    entities: int = 0
    """Each thread has working space for every one."""

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        pool = ThreadPoolExecutor(
            self.threads or min(numba.config.NUMBA_NUM_THREADS, 1 + _SPACE // (self.entities + 1))
        )
        try:
            return list(pool.map(work, tasks))
        finally:
            pool.shutdown(cancel_futures=True)

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])


def slices(size: int, most: int) -> list[slice]:
    """At least one, so that there are results to join."""
    return [slice(start, start + most) for start in range(0, max(size, 1), most)]
