import logging
import signal
from threading import Event, Thread
from typing import Annotated

from cyclopts import Group, Parameter
from prometheus_client import REGISTRY

from rulestream.cli.options import ConfigFile, ModelPath
from rulestream.service.health import Health
from rulestream.service.http.server import ServerOptions, serving
from rulestream.service.logs import LogFormat, log_to_stderr
from rulestream.storage.store import Store

ServerFlags = Annotated[ServerOptions, Parameter(name="*", group=Group("HTTP", sort_key=4))]
LogFormatFlag = Annotated[LogFormat, Parameter(help="How to write the log; auto is text on a terminal, and else JSON.")]

LOOPBACK = ServerOptions()


def serve(
    model: ModelPath, /, *, http: ServerFlags = LOOPBACK, log_format: LogFormatFlag = "auto", config: ConfigFile = None
) -> None:
    stopping, health = until_signalled(), Health()
    log_to_stderr(log_format)
    with Store(model):
        health.report("startup", None)
    with serving(model, http, health, REGISTRY) as url:
        logging.getLogger("rulestream").info("started", extra={"url": url})
        while not stopping.wait(1):
            health.beat()


def until_signalled() -> Event:
    """SIGHUP stops it too, unless `nohup` has had that ignored."""
    stopping = Event()

    def stop(name: str) -> None:
        logging.getLogger("rulestream").info("stopping", extra={"signal": name})
        stopping.set()

    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
            # On another thread, because the signal may interrupt this one while it holds a lock that `stop` needs.
            signal.signal(number, lambda number, _: Thread(target=stop, args=[signal.Signals(number).name]).start())
    return stopping
