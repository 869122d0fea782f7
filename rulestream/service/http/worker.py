"""A process that answers the server's requests, one at a time. They come pickled on its standard input."""

import gc
import os
import pickle
import sys
import traceback
from queue import SimpleQueue
from threading import Thread
from typing import Any

from rulestream.service.http import replies


def work() -> None:
    gc.set_threshold(200_000)  # records are many small lists without cycles
    requests, output, sys.stdout = SimpleQueue[Any](), sys.stdout.buffer, sys.stderr
    Thread(target=_listen, args=[requests], daemon=True).start()
    while True:
        pickle.dump(_outcome(*requests.get()), output)
        output.flush()


def _listen(requests: SimpleQueue[Any]) -> None:
    """Read requests on a thread, so that the worker ends with the server even in the middle of one."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _outcome(*request: Any) -> replies.Reply | RuntimeError:
    try:
        return replies.reply(*request)
    except MemoryError:
        return replies.refusal(replies.UnavailableError("the machine has too little memory for this request"))
    except Exception:
        return RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    work()
