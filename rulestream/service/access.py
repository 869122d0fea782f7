"""Who may use the API: anyone on this machine, or else whoever has the token."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBasic, HTTPBasicCredentials, HTTPBearer

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Login = Annotated[HTTPBasicCredentials | None, Depends(HTTPBasic(auto_error=False))]

NEEDS_TOKEN = "beyond loopback the API needs a token; set RULESTREAM_TOKEN or --token-file"


def guard(token: str | None, address: str) -> Callable[..., None]:
    def has_token(bearer: Bearer, login: Login) -> None:
        offered = bearer.credentials if bearer else login.password if login else ""
        if not compare_digest(offered.encode(), (token or "").encode()):
            # Basic makes a browser ask for the token, as the password of any user.
            raise HTTPException(401, "send the token as 'Authorization: Bearer TOKEN'", {"WWW-Authenticate": "Basic"})

    def is_local(request: Request) -> None:
        # A web page can point a name of its own at 127.0.0.1, so the name that was asked for must be local too.
        if not (is_loopback(address) and is_loopback(request.url.hostname or "")):
            raise HTTPException(403, NEEDS_TOKEN)

    return has_token if token else is_local


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
