"""A process that answers the server's requests, one at a time. They come pickled on the socket that it is given."""

import gc
import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select
from socket import socket
from threading import Thread
from typing import Any

from rulestream.models.model import Model
from rulestream.service.http import replies
from rulestream.storage.store import Store

IDLE_SECONDS = 0.2
"""The model's file stays open for so long after a request."""


class OpenModel(Model):
    """A model that keeps its connection between requests, since opening the file costs more than most answers."""

    _store: Store | None = None
    _version: object = None

    @contextmanager
    def _snapshot(self) -> Iterator[Store]:
        version = None
        with suppress(OSError):  # a new store tells what is wrong
            version = (file := self.path.stat()).st_ino, file.st_size, file.st_mtime_ns
        if self._store and version == self._version:
            self._store.sql.execute("BEGIN")
        else:
            self.close()
            self._store, self._version = Store(self.path), version
        try:
            yield self._store
        finally:
            self._store.release()

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = None


def work(model: OpenModel, server: socket) -> None:
    gc.set_threshold(200_000)  # records are many small lists without cycles
    Thread(target=_end_with_server, daemon=True).start()
    requests = server.makefile("rb")
    with suppress(EOFError, ConnectionError):
        while True:
            if not select([server], [], [], IDLE_SECONDS)[0]:
                model.close()
            outcome = pickle.dumps(_outcome(model, *pickle.load(requests)))
            server.sendall(len(outcome).to_bytes(8) + outcome)


def _end_with_server() -> None:
    """Standard input closes with the server, even in the middle of a request."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _outcome(model: Model, route: replies.Route, arguments: dict[str, Any]) -> replies.Reply | RuntimeError:
    try:
        return replies.reply(route, model, arguments)
    except MemoryError:
        return replies.refusal(replies.UnavailableError("the machine has too little memory for this request"))
    except Exception:
        return RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    work(OpenModel(Path(sys.argv[1])), socket(fileno=int(sys.argv[2])))
