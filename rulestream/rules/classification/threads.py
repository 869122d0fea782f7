"""A thread for each core, for work that releases the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import local
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_thread = local()


def in_parallel(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """The tasks are dealt out in turn, and the calling thread takes the first share.

    A task's own tasks stay on its thread, as the others are busy.
    """
    if getattr(_thread, "is_working", False) or len(tasks) == 1:
        return list(map(work, tasks))

    def share(thread: int) -> list[Result]:
        _thread.is_working = True
        try:
            return [work(task) for task in tasks[thread::THREADS]]
        finally:
            _thread.is_working = False

    others = [_pool().submit(share, thread) for thread in range(1, min(THREADS, len(tasks)))]
    shares = [share(0), *(other.result() for other in others)]
    return [shares[number % THREADS][number // THREADS] for number in range(len(tasks))]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "search")
