"""The HTTP server, on a thread of its own: the API, the metrics and the probes."""

import socket
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from threading import Thread

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from rulestream.errors import RulestreamError, UsageError
from rulestream.service import api
from rulestream.service.access import guard
from rulestream.service.health import Health
from rulestream.stream.secrets import secret


@dataclass(frozen=True, kw_only=True)
class Serving:
    listen: str = "127.0.0.1:9464"
    """HOST:PORT for the API, the report, /metrics, /healthz and /readyz."""
    token: str | None = field(default=None, repr=False)
    """What the API and the report ask for; beyond loopback they need one. Give it as RULESTREAM_TOKEN or in a file."""
    token_file: Path | None = None
    """A file that holds the token."""


@contextmanager
def serving(model: Path, options: Serving, health: Health, metrics: CollectorRegistry) -> Iterator[str]:
    """Yields the server's URL."""
    token = secret(options.token, options.token_file)
    with _bound(options.listen) as listener:
        host, port = listener.getsockname()[:2]
        config = uvicorn.Config(
            application(model, health, metrics, token, host),
            log_config=None,
            access_log=False,
            lifespan="off",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = Thread(target=server.run, args=[[listener]], name="http", daemon=True)
        thread.start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            server.should_exit = True
            thread.join(5)


def application(model: Path, health: Health, metrics: CollectorRegistry, token: str | None, host: str) -> FastAPI:
    app = FastAPIOffline(title="rulestream", version=version("rulestream"), redoc_url=None)
    app.include_router(api.router(model), dependencies=[Depends(guard(token, host))])
    for error in (RulestreamError, sqlite3.Error, RequestValidationError):
        app.add_exception_handler(error, _explain)

    # These are async, so that they are answered even while slow queries occupy every worker thread.
    @app.get("/metrics")
    async def prometheus() -> Response:
        """For Prometheus."""
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    async def alive() -> JSONResponse:
        """503 if the ingest loop is stuck, and a restart may help."""
        return JSONResponse({"alive": health.alive}, 200 if health.alive else 503)

    @app.get("/readyz")
    async def ready() -> JSONResponse:
        """503 while some part is in trouble. The log says more."""
        troubles = sorted(health.troubles)
        return JSONResponse({"ready": not troubles, "troubles": troubles}, 503 if troubles else 200)

    return app


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 400)
    status = 400 if isinstance(error, UsageError) else 409 if isinstance(error, RulestreamError) else 503
    return JSONResponse({"detail": str(error)}, status)


def _bound(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"--listen takes HOST:PORT, such as 127.0.0.1:9464, not {listen!r}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)
    except OSError as error:
        raise RulestreamError(f"cannot listen on {listen}: {error.strerror}; choose another with --listen") from None
