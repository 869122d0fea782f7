"""What clients may hold of the server: connections, time, and memory for what they send and are sent."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from rulestream.service.http.replies import Reply, TooLargeError, UnavailableError
from rulestream.stream.records import MOST_MESSAGE_BYTES

MOST_CONNECTIONS = 256
BACKLOG = 128
"""With these two, clients cannot use up the usual 1,024 file descriptors, which Kafka and the model need too."""
CLIENT_SECONDS = 20
"""How long a client may take to send a request, or each megabyte of a long one, or to read on in an answer."""
MOST_HELD_BYTES = 160_000_000
PIECE_BYTES = 65_536

_FULL = "too many large requests and answers are on their way; try again"


class TimedConnection(H11Protocol):
    """A connection that drops a slow client. uvicorn times out only one that is silent between requests."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio does this only for sockets of its own making. Without it, a body waits 40 ms behind its headers.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._timer, self._received = self.loop.call_later(CLIENT_SECONDS, self._drop_if_waiting), 0
        others = [other for other in cast(set[TimedConnection], self.connections) if not other.transport.is_closing()]
        if len(others) > MOST_CONNECTIONS:
            waiting = (other for other in others if other.waits_for_client)
            min(waiting, key=lambda other: other._timer.when()).transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._received >= 1_000_000:
            self._restart_timer()
        super().data_received(data)

    def pause_writing(self) -> None:
        self._restart_timer()
        super().pause_writing()

    def on_response_complete(self) -> None:
        self._restart_timer()
        super().on_response_complete()

    def shutdown(self) -> None:
        self._drop_if_waiting()
        super().shutdown()

    @property
    def waits_for_client(self) -> bool:
        return not self.cycle or self.cycle.more_body or self.cycle.response_complete or self.flow.write_paused

    def _restart_timer(self) -> None:
        self._timer.cancel()
        self._timer, self._received = self.loop.call_later(CLIENT_SECONDS, self._drop_if_waiting), 0

    def _drop_if_waiting(self) -> None:
        if self.waits_for_client:
            self.transport.abort()


class Buffers:
    """The memory for bodies and answers on their way. Small ones always fit, as connections are few."""

    def __init__(self) -> None:
        self._sizes: dict[object, int] = {}

    def hold(self, owner: object, size: int) -> bool:
        """Reserve so many bytes in place of those that the owner had, and return whether they fit."""
        self.release(owner)
        if fits := size <= PIECE_BYTES or sum(self._sizes.values()) + size <= MOST_HELD_BYTES:
            self._sizes[owner] = size
        return fits

    def release(self, owner: object) -> None:
        self._sizes.pop(owner, None)


@asynccontextmanager
async def body_of(request: Request, buffers: Buffers) -> AsyncIterator[bytearray]:
    """The request's body. It is read here, and not by FastAPI, so that the token and the size are checked first."""
    body, size, fits, owner = bytearray(), 0, True, object()
    try:
        # A body that is refused is still read to its end, or most clients would never see the refusal.
        async for part in request.stream():
            size += len(part)
            if max(size, int(request.headers.get("content-length", 0))) > MOST_MESSAGE_BYTES:
                raise TooLargeError(f"a request may have {MOST_MESSAGE_BYTES:,} bytes")
            fits = fits and buffers.hold(owner, size)
            if fits:
                body += part
            else:
                body.clear()
        if not fits:
            raise UnavailableError(_FULL)
        yield body
    except ClientDisconnect:
        raise UnavailableError("the client has left") from None
    finally:
        buffers.release(owner)
        body.clear()  # now, as a traceback may keep it until the next collection


class PacedResponse(Response):
    """A response that is sent as fast as the client reads it, and counted among the buffers until then."""

    def __init__(self, reply: Reply, buffers: Buffers) -> None:
        super().__init__(*reply)
        self._buffers = buffers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if not self._buffers.hold(self, len(self.body)):
                raise UnavailableError(_FULL)
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            for start in range(0, len(self.body) or 1, PIECE_BYTES):
                end = start + PIECE_BYTES
                await send(
                    {"type": "http.response.body", "body": self.body[start:end], "more_body": end < len(self.body)}
                )
        finally:
            self._buffers.release(self)
            self.body = b""
