"""Where work on shards, files and tuning is done: in this process, or on a cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rulestream.errors import RulestreamError

CONNECT_SECONDS = 10


class LocalExecutor:
    """An executor that does the work in this process."""

    def load(self, read: Callable[[Path], Any], paths: Sequence[Path]) -> list[Any]:
        return list(map(read, paths))

    def map(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        return list(map(function, *columns))


class Cluster:
    """A Dask cluster, whose scheduler runs again whatever a lost worker had."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def load(self, read: Callable[[Path], Any], paths: Sequence[Path]) -> list[Any]:
        """Load each file on a machine that has it. What was loaded stays there, and `map` takes its handle."""
        return [self._client.submit(read, path, workers=hosts, pure=False) for path, hosts in self._located(paths)]

    def map(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        return list(self.imap(function, *columns))

    def imap(self, function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        """The results in order. Only a few are worked out ahead, so that they do not fill the workers' memory."""
        ahead, running = 2 * sum(self._client.nthreads().values()), deque[Any]()
        for arguments in zip(*columns, strict=True):
            running.append(self._client.submit(function, *arguments, pure=False))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def _located(self, paths: Sequence[Path]) -> Iterator[tuple[Path, list[str]]]:
        from distributed.comm import get_address_host

        paths = [path.absolute() for path in paths]
        found = self._client.run(_are_files, paths, on_error="ignore")
        for place, path in enumerate(paths):
            if not (hosts := {get_address_host(worker) for worker, has in found.items() if has[place]}):
                raise RulestreamError(f"no worker of the cluster has the file {path}")
            yield path, list(hosts)


Executor = LocalExecutor | Cluster


def _are_files(paths: list[Path]) -> list[bool]:
    return [path.is_file() for path in paths]


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor]:
    if not address:
        yield LocalExecutor()
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError:
        raise RulestreamError('`scheduler` needs Dask: pip install ".[dask]" in a clone of rulestream') from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise RulestreamError(f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s") from None
    with client:
        if not client.nthreads():
            raise RulestreamError(f"the Dask scheduler at {address} has no workers")
        try:
            yield Cluster(client)
        except KilledWorker:
            raise RulestreamError("a task killed each worker that ran it; the workers may need more memory") from None
        except FutureCancelledError:
            raise RulestreamError(f"the Dask scheduler at {address} was lost") from None
