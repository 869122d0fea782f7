"""Asking a schema registry or a token endpoint for JSON, with credentials that no error repeats."""

import ssl
from base64 import b64encode
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

import orjson

from rulestream.errors import UnavailableError, UsageError

TIMEOUT_SECONDS = 5
MOST_REPLY_BYTES = 32_000_000


class UntrustedError(UnavailableError):
    """The server's certificate is not one that we trust."""


class Reply(NamedTuple):
    status: int
    fields: dict[str, Any]
    """Empty unless the reply is a JSON object."""


class Address(NamedTuple):
    """A URL, apart from any user name and password that it held."""

    url: str
    username: str | None
    password: str | None

    @classmethod
    def parse(cls, text: str, flag: str) -> Self:
        try:
            parts = urlsplit(text.strip())
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or "@" in parts.path + parts.query + parts.fragment:  # as a slash in a password would leave it
            raise UsageError(f"{flag} takes a URL that starts with http:// or https://, with any password escaped")
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return cls(url, parts.username and unquote(parts.username), parts.password and unquote(parts.password))


def basic(username: str, password: str) -> str:
    return f"Basic {b64encode(f'{username}:{password}'.encode()).decode()}"


def tls_context(
    authority: Path | None,
    certificate: Path | None = None,
    key: Path | None = None,
    password: str = "",
    with_system: bool = False,
) -> ssl.SSLContext:
    """A context that trusts this authority. It trusts the system's if there is none, or `with_system`."""
    reading = authority
    try:
        context = ssl.create_default_context(cafile=authority)
        if authority and with_system:
            context.load_default_certs()
        # Python 3.13 turns this on. It demands extensions that `openssl req -x509` leaves out.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if reading := certificate:
            context.load_cert_chain(certificate, key, password)  # with None, OpenSSL waits at a prompt
    except OSError as error:
        raise UsageError(f"cannot use {reading} as a certificate in PEM: {error.strerror}") from None
    return context


def ask(name: str, url: str, authorization: str | None, context: ssl.SSLContext, form: bytes | None = None) -> Reply:
    """The reply to a GET, or to the POST of a form. `name` stands for the server in an error."""
    request = Request(url, form, {"Accept": "application/json"})
    if authorization:
        request.add_unredirected_header("Authorization", authorization)
    try:
        try:
            response = urlopen(request, timeout=TIMEOUT_SECONDS, context=context)
        except HTTPError as refusal:
            response = refusal
        with response:
            return Reply(response.status, _fields(response.read(MOST_REPLY_BYTES)))
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            distrust = cause.verify_message.rstrip(".")
            raise UntrustedError(f"the certificate of {name} cannot be trusted ({distrust})") from None
        # The text of an error can quote a header.
        reason = getattr(cause, "strerror", None) or type(cause).__name__
        raise UnavailableError(f"{name} does not answer ({reason})") from None


def _fields(body: bytes) -> dict[str, Any]:
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}
