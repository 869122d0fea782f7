"""The bearer tokens of SASL's OAUTHBEARER: from an OAuth server, from a file, or signed for AWS MSK."""
# mypy: allow-subclassing-any

import re
import ssl
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Lock
from time import time
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

from kafka.errors import KafkaConnectionError
from kafka.net.sasl.oauth import AbstractTokenProvider

from rulestream.errors import RulestreamError, UnavailableError
from rulestream.stream.secrets import secret
from rulestream.stream.web import ask, basic

UNSTATED_LIFE_SECONDS = 60
RETRY_SECONDS = 2
MSK_LIFE_SECONDS = 300
"""A signature lasts longer, but the temporary credentials that made it may not."""

_OAUTH_ERROR = re.compile(r"(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}")
"""Only a standard code is repeated, since a server's own words may quote what it was sent."""


class Token(NamedTuple):
    text: str
    seconds: float
    """How long it is good for."""


class Tokens(AbstractTokenProvider):
    """Serves all of a daemon's connections. A token is renewed halfway through its life, and used until its end."""

    def __init__(self, fetch: Callable[[], Token], extensions: Mapping[str, str]) -> None:
        self._fetch, self._extensions, self._lock = fetch, dict(extensions), Lock()
        self.failure: str | None = None
        """Why the last renewal failed, if it did."""
        self._renewal = self._expiry = 0.0
        self._renew()

    def token(self) -> str:
        with self._lock:
            if time() >= self._renewal:
                try:
                    self._renew()
                except RulestreamError as error:
                    self.failure, self._renewal = str(error), time() + RETRY_SECONDS
            if self.failure and time() >= self._expiry:
                raise KafkaConnectionError(self.failure)  # after which the client tries again
            return self._text

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _renew(self) -> None:
        now, (self._text, seconds) = time(), self._fetch()
        self.failure, self._renewal, self._expiry = None, now + seconds / 2, now + seconds


def from_file(path: Path) -> Token:
    """Something else keeps the file fresh, so it is read for each login."""
    return Token((secret(None, path) or "").strip(), 0)


def from_server(url: str, client: str, password: str, form: Mapping[str, str], context: ssl.SSLContext) -> Token:
    """By the client credentials grant of RFC 6749."""
    name, body = f"the token endpoint at {url}", urlencode({"grant_type": "client_credentials", **form}).encode()
    status, fields = ask(name, url, basic(quote_plus(client), quote_plus(password)), context, body)
    if status == 200 and isinstance(text := fields.get("access_token"), str):
        life = str(fields.get("expires_in"))
        return Token(text, int(life) if life.isdecimal() else UNSTATED_LIFE_SECONDS)
    code = _OAUTH_ERROR.fullmatch(str(fields.get("error")))
    raise UnavailableError(f"{name} gave {client!r} no token ({code[0] if code else f'HTTP status {status}'})")


def for_msk(region: str) -> Token:
    """Signed with the credentials that AWS's own tools would find. Signing asks no server."""
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
    except ImportError:
        raise RulestreamError('AWS MSK IAM needs pip install ".[aws]" in a clone of rulestream') from None
    try:
        text, _ = generate_auth_token(region)
    except Exception as error:  # with no credentials at all, the signer fails with an AttributeError
        cause = "" if isinstance(error, AttributeError) else f" ({type(error).__name__})"
        remedy = "give a role, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        raise UnavailableError(f"no AWS credentials could be had{cause}; {remedy}") from None
    return Token(text, MSK_LIFE_SECONDS)
