"""Work that goes on beside ingestion, each kind on a thread of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread, current_thread

from rulestream.service.health import Health, Part
from rulestream.storage.background import describe

RETRY_SECONDS = 2


@contextmanager
def repeating(task: Callable[[], float], part: Part, health: Health) -> Iterator[None]:
    """The task returns the seconds to wait after it. It runs a last time on the way out, unless something is wrong."""

    def attempt() -> float:
        try:
            seconds = task()
        except Exception as error:  # whatever it is, the operator is told, and ingestion goes on
            if current_thread() is not thread or not done.is_set():  # what an abandoned attempt used has been closed
                health.report(part, describe(error))
            return RETRY_SECONDS
        health.report(part, None)
        return seconds

    def repeat() -> None:
        while not done.wait(attempt()):
            pass

    done, thread = Event(), Thread(target=repeat, name=part, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
    if health.troubles.keys().isdisjoint({part, "kafka", "disk"}):
        thread.join()
        while not attempt():
            pass
