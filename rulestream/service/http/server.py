"""The HTTP server, on a thread of its own: the API, the metrics and the probes."""

import asyncio
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from threading import Thread

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from rulestream.errors import RulestreamError, UsageError
from rulestream.service.health import Health
from rulestream.service.http import replies, routes, schemas
from rulestream.service.http.access import Guard, guard
from rulestream.service.http.clients import BACKLOG, TimedConnection
from rulestream.service.http.workers import Workers
from rulestream.stream.secrets import secret


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    listen: str = "127.0.0.1:9464"
    """HOST:PORT for the API, the report, /metrics, /healthz and /readyz."""
    token: str | None = field(default=None, repr=False)
    """What the API and the report ask for; beyond loopback they need one. Give it as RULESTREAM_TOKEN or in a file."""
    token_file: Path | None = None
    """A file that holds the token."""
    request_megabytes: int | None = None
    """The memory that requests may use between them. Default: 1,400 to 2,000, by the model's size."""
    request_seconds: float = 120
    """How long a request may wait for its turn, and then how long it may take."""


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI, workers: Workers) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=TimedConnection,
                ws="none",
                backlog=BACKLOG,
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                timeout_graceful_shutdown=3,
            )
        )
        self._workers = workers

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(1, self._workers.close)  # in time for their clients to be told
        await super().shutdown(sockets)
        self._workers.close()


@contextmanager
def serving(model: Path, options: ServerOptions, health: Health, metrics: CollectorRegistry) -> Iterator[str]:
    """Serve the model within the block, which is given the server's URL."""
    token = secret(options.token, options.token_file)
    if not all(limit is None or limit > 0 for limit in (options.request_megabytes, options.request_seconds)):
        raise UsageError("--request-megabytes and --request-seconds must be above 0")
    workers = Workers(model, options.request_megabytes, options.request_seconds)
    with _bound(options.listen) as listener:
        host, port = listener.getsockname()[:2]
        server = _Server(_application(model, workers, health, metrics, guard(token, host)), workers)
        thread = Thread(target=server.run, args=[[listener]], name="http", daemon=True)
        thread.start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            server.should_exit = True
            thread.join(5)


def _application(model: Path, workers: Workers, health: Health, metrics: CollectorRegistry, admit: Guard) -> FastAPI:
    app = FastAPIOffline(title="rulestream", version=version("rulestream"), redoc_url=None)
    app.include_router(routes.router(model, workers, metrics), dependencies=[Depends(admit)])
    for error in (RulestreamError, RequestValidationError):
        app.add_exception_handler(error, _explain)

    # These are async, so that they wait for no thread.
    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        """The metrics, for Prometheus."""
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz", responses=_probe(schemas.ALIVE))
    async def alive() -> JSONResponse:
        """503 if the ingest loop is stuck, and a restart may help."""
        return JSONResponse({"alive": health.alive}, 200 if health.alive else 503)

    @app.get("/readyz", responses=_probe(schemas.READY))
    async def ready() -> JSONResponse:
        """503 while some part is in trouble. The log says more."""
        troubles: Sequence[str] = sorted(health.troubles) or ([] if model.is_file() else ["model"])
        return JSONResponse({"ready": not troubles, "troubles": troubles}, 503 if troubles else 200)

    app.openapi = partial(_description, app.openapi)  # type: ignore[method-assign]
    return app


def _probe(schema: schemas.Schema) -> dict[int | str, schemas.Schema]:
    return {200: schemas.answer(schema, "All is well."), 503: schemas.answer(schema, "Something is wrong.")}


def _description(generated: Callable[[], schemas.Schema]) -> schemas.Schema:
    """FastAPI lists its own 422 for every route, but a wrong request gets 400 here."""
    description = generated()
    for operation in chain.from_iterable(map(dict.values, description["paths"].values())):
        operation["responses"].pop("422", None)
    description["components"].pop("schemas", None)
    return description


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        problem = "there is no such parameter; /docs lists them" if first["type"] == "extra_forbidden" else first["msg"]
        error = UsageError(f"{'.'.join(map(str, first['loc']))}: {problem}")
    return Response(*replies.refusal(error))


def _bound(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"--listen takes HOST:PORT, such as 127.0.0.1:9464, not {listen!r}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)
    except OSError as error:
        raise RulestreamError(f"cannot listen on {listen}: {error.strerror}; choose another with --listen") from None
