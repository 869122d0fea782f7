"""Requests are answered by worker processes, which can be stopped when one takes too much time or memory.

A thread could not be stopped, and would share the ingest loop's memory and its interpreter.
"""

import asyncio
import logging
import pickle
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from socket import socketpair
from subprocess import PIPE
from time import monotonic
from typing import Any

import psutil

from rulestream.service.http.replies import Reply, Route, UnavailableError

WORKERS = 3
WORKERS_PER_ROUTE = 2
"""One worker is left over, so that many requests to one route do not hold up the others."""
MOST_REQUESTS = 200
BASE_MEGABYTES, MOST_MEGABYTES = 1400, 2000
MEMORY_PER_MODEL_BYTE = 10
WATCH_SECONDS = 0.02
NOTABLE_WAIT_SECONDS = 0.05
"""After a longer wait for a worker, the client may have left."""

log = logging.getLogger("rulestream")


class _Worker:
    def __init__(self, model: Path) -> None:
        self._socket, theirs = socketpair()
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        with theirs:
            command = sys.executable, "-P", "-W", "ignore", "-m", "rulestream.service.http.worker"
            self.process = psutil.Popen(
                [*command, model, str(theirs.fileno())],
                stdin=PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # out of reach of Ctrl-C
            )

    async def ask(self, request: object) -> Reply | RuntimeError | None:
        """The worker's answer, or None if its process ended."""
        with suppress(OSError, EOFError):
            reader, writer = self._streams = self._streams or await asyncio.open_connection(sock=self._socket)
            writer.write(pickle.dumps(request))
            size = int.from_bytes(await reader.readexactly(8))
            outcome: Reply | RuntimeError = pickle.loads(await reader.readexactly(size))
            return outcome
        return None

    @property
    def resident_bytes(self) -> int:
        with suppress(psutil.Error):
            return int(self.process.memory_info().rss)
        return 0

    def stop(self) -> None:
        with suppress(OSError, psutil.Error), self.process:  # which closes the pipes and waits
            self.process.kill()
        if self._streams:
            self._streams[1].transport.abort()


@dataclass(eq=False)
class _Call:
    request: object
    worker: _Worker | None = None
    waits_for: "_Call | None" = None
    """The job to which this one last gave up its memory."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Workers:
    """A pool of workers that start when needed and share one limit on memory. Only the event loop calls it."""

    def __init__(self, model: Path, megabytes: int | None, seconds: float) -> None:
        self._model, self._megabytes, self._seconds = model, megabytes, seconds
        self._free = asyncio.Semaphore(WORKERS)
        self._free_for = defaultdict[Route, asyncio.Semaphore](lambda: asyncio.Semaphore(WORKERS_PER_ROUTE))
        self._idle: list[_Worker] = []
        self._jobs: list[_Call] = []  # the oldest first
        self._requests, self._closed = 0, False
        self._watch: asyncio.TimerHandle | None = None

    async def reply(
        self, route: Route, arguments: Mapping[str, Any], is_abandoned: Callable[[], Awaitable[bool]]
    ) -> Reply:
        arrived = monotonic()
        async with self._turn(route):
            if monotonic() - arrived > NOTABLE_WAIT_SECONDS and await is_abandoned():
                raise UnavailableError("the client has left")
            self._jobs.append(job := _Call((route, arguments)))
            try:
                async with asyncio.timeout(self._seconds):
                    return await self._finish(job)
            except TimeoutError:
                raise _stopped(f"it took over {self._seconds:g} s; ask for less, or raise --request-seconds") from None
            finally:
                if job.worker:
                    job.worker.stop()
                self._jobs.remove(job)
                job.ended.set()

    def close(self) -> None:
        self._closed = True
        for worker in self._workers():
            worker.stop()

    @asynccontextmanager
    async def _turn(self, route: Route) -> AsyncIterator[None]:
        if self._requests >= MOST_REQUESTS:
            raise UnavailableError(f"{MOST_REQUESTS} requests are waiting already; try again")
        self._requests += 1
        try:
            async with AsyncExitStack() as held:
                try:
                    async with asyncio.timeout(self._seconds):
                        await held.enter_async_context(self._free_for[route])
                        await held.enter_async_context(self._free)
                except TimeoutError:
                    raise UnavailableError(f"no worker came free within {self._seconds:g} s; try again") from None
                yield
        finally:
            self._requests -= 1

    async def _finish(self, job: _Call) -> Reply:
        while not self._closed:
            job.worker = worker = self._take()
            self._watch_memory()
            if outcome := await worker.ask(job.request):
                if job.worker:  # unless it was stopped for its memory just after it answered
                    self._idle.append(job.worker)
                job.worker = None
                if isinstance(outcome, RuntimeError):
                    raise outcome
                return outcome
            if job.worker:
                raise _stopped("the server is stopping" if self._closed else "its worker was killed, or crashed")
            await self._wait_for_memory(job)
        raise UnavailableError("the server is stopping")

    def _take(self) -> _Worker:
        while self._idle:
            if (worker := self._idle.pop()).process.poll() is None:
                return worker
            worker.stop()
        try:
            return _Worker(self._model)
        except OSError as error:
            raise _stopped(f"no worker could be started: {error.strerror}") from None

    def _watch_memory(self) -> None:
        self._watch = self._watch or asyncio.get_running_loop().call_later(WATCH_SECONDS, self._free_memory)

    def _free_memory(self) -> None:
        """Idle workers go first and then those of the youngest jobs, so that the oldest job can have all there is."""
        self._watch = None
        if self._jobs:
            self._watch_memory()
        while sum(worker.resident_bytes for worker in self._workers()) > self._memory_limit * 1_000_000:
            if self._idle:
                self._idle.pop(0).stop()
                continue
            *older, youngest = (job for job in self._jobs if job.worker)
            assert youngest.worker
            youngest.worker.stop()
            youngest.worker, youngest.waits_for = None, older[0] if older else None

    async def _wait_for_memory(self, job: _Call) -> None:
        if not job.waits_for:
            raise _stopped(f"it needs over {self._memory_limit:,} MB; ask for less, or raise --request-megabytes")
        await job.waits_for.ended.wait()

    @property
    def _memory_limit(self) -> int:
        """The limit in megabytes. It grows with the model, as a large model's own rules and report need more."""
        size = 0
        with suppress(OSError):
            size = self._model.stat().st_size
        return self._megabytes or min(BASE_MEGABYTES + MEMORY_PER_MODEL_BYTE * size // 1_000_000, MOST_MEGABYTES)

    def _workers(self) -> list[_Worker]:
        return self._idle + [job.worker for job in self._jobs if job.worker]


def _stopped(reason: str) -> UnavailableError:
    log.warning("request stopped", extra={"reason": reason})
    return UnavailableError(f"the request was stopped: {reason}")
