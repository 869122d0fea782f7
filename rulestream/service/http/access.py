"""Who may use the API: anyone on this machine, or else whoever has the token."""

from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from secrets import compare_digest
from typing import Annotated
from unicodedata import category, normalize

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from rulestream.errors import UsageError

Guard = Callable[..., Awaitable[None]]
DocumentedBearer = Annotated[object, Depends(HTTPBearer(auto_error=False))]
"""This gives /docs its field for the token. FastAPI's own reading of the header is right only for ASCII."""

NEEDS_TOKEN = "beyond loopback the API needs a token; set RULESTREAM_TOKEN or --token-file"
# Basic makes a browser ask for the token, as the password of any user.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="rulestream", charset="UTF-8"'}


def guard(token: str | None, address: str) -> Guard:
    if token and (token != token.strip(" ") or "Cc" in map(category, token)):
        raise UsageError(
            "the token has a line break, a control character or a space at one end, which HTTP cannot send"
        )
    accepted = _encodings(token or "")

    async def has_token(request: Request, _: DocumentedBearer) -> None:
        offered = _offered(request.headers.get("authorization", "").encode("latin-1"))
        if not any(compare_digest(offered, encoded) for encoded in accepted):
            raise HTTPException(401, "send the token as 'Authorization: Bearer TOKEN'", _CHALLENGE)

    async def is_local(request: Request) -> None:
        # A web page can point a name of its own at 127.0.0.1, so the name that was asked for must be local too.
        if not (is_loopback(address) and is_loopback(_host(request))):
            raise HTTPException(403, NEEDS_TOKEN)

    return has_token if token else is_local


@lru_cache(16)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _host(request: Request) -> str:
    with suppress(ValueError):
        return request.url.hostname or ""
    return ""


def _encodings(token: str) -> set[bytes]:
    """The token as clients send it: curl and browsers in UTF-8, perhaps with composed accents; Python in Latin-1."""
    encodings = set()
    for text in (token, normalize("NFC", token)):
        encodings.add(text.encode())
        with suppress(UnicodeEncodeError):
            encodings.add(text.encode("latin-1"))
    return encodings


def _offered(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return b64decode(credentials).partition(b":")[2]
    return b""
