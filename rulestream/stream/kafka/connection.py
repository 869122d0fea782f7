"""Reaching a Kafka cluster, and saying why that failed. None of this is ever stored in a model."""

import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import environ
from pathlib import Path
from typing import Any, Literal

from kafka.errors import (
    AuthorizationError,
    KafkaError,
    KafkaTimeoutError,
    SaslAuthenticationFailedError,
    UnsupportedSaslMechanismError,
)

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.kafka import tokens
from rulestream.stream.kafka.client import FAILURES, net_client
from rulestream.stream.kafka.client_options import client_options, pairs
from rulestream.stream.secrets import secret
from rulestream.stream.web import Address, tls_context

CONNECT_SECONDS = 10
EVENT_HUBS_OPTIONS = {
    "connections_max_idle_ms": 180_000,
    "metadata_max_age_ms": 180_000,
    "request_timeout_ms": 60_000,
    "max_request_size": 1_000_000,
    "enable_idempotence": False,
}
"""What Microsoft recommends. Azure drops a connection without a word once it has been idle for 240 s."""

_SERVER = re.compile(r"(\w+://)?([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?")
_WITH_TOKENS = ("oauthbearer", "aws-msk-iam")
_MSK_REGION = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com", re.IGNORECASE)
_EVENT_HUBS = re.compile(r"[\w-]+\.servicebus\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)", re.IGNORECASE)
_UNKNOWN_AUTHORITY = {2, 18, 19, 20, 21}
"""OpenSSL's codes for a chain that ends in no trusted certificate."""


@dataclass(frozen=True, kw_only=True)
class Connection:
    kafka: str
    """HOST:PORT of a broker, or several with commas between."""
    security_protocol: Literal["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"] | None = None
    """Default: sasl_ssl with a login, ssl with a certificate, and otherwise plaintext."""
    ssl_ca_file: Path | None = None
    """The authority that signed the brokers' certificates, if the system does not trust it already."""
    ssl_cert_file: Path | None = None
    """Our own certificate, for brokers that ask for one."""
    ssl_key_file: Path | None = None
    """Its private key, unencrypted, if that is not in the same file."""
    sasl_mechanism: Literal["plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws-msk-iam"] | None = None
    """How to log in. Default: oauthbearer with a token's URL or file, and otherwise plain."""
    sasl_username: str | None = None
    """Who logs in; for OAuth, the client's id."""
    sasl_password: str | None = field(default=None, repr=False)
    """Give it as RULESTREAM_SASL_PASSWORD or in a file: other users can read a command line."""
    sasl_password_file: Path | None = None
    """A file that holds the password; for OAuth, the client's secret."""
    oauth_token_url: str | None = field(default=None, repr=False)
    """The OAuth server's token endpoint, which gives tokens for the user name and password."""
    oauth_scope: str | None = None
    """The scope to ask it for."""
    oauth_audience: str | None = None
    """The audience to ask it for, if it needs one."""
    oauth_token_file: Path | None = None
    """A file with a token that something else keeps fresh, in place of a token endpoint."""
    oauth_extension: list[str] | None = None
    """NAME=VALUE to send to the brokers with the token, such as logicalCluster=lkc-1. Repeat it for several."""
    kafka_option: list[str] | None = field(default=None, repr=False)
    """NAME=VALUE of any other setting of kafka-python's clients, such as client.rack=a. Repeat it for several."""

    @property
    def mechanism(self) -> str:
        return self.sasl_mechanism or ("oauthbearer" if self.oauth_token_url or self.oauth_token_file else "plain")

    @property
    def protocol(self) -> str:
        if self.sasl_username or self.mechanism in _WITH_TOKENS:
            return self.security_protocol or "sasl_ssl"
        return self.security_protocol or ("ssl" if self.ssl_ca_file or self.ssl_cert_file else "plaintext")

    @property
    def token_failure(self) -> str | None:
        """Why no new token can be had, if so."""
        return getattr(self.options.get("sasl_oauth_token_provider"), "failure", None)

    @cached_property
    def options(self) -> dict[str, Any]:
        """The settings of kafka-python's clients."""
        servers = [server.strip() for server in self.kafka.split(",")]
        if not all(map(_SERVER.fullmatch, servers)):
            raise UsageError("--kafka takes HOST:PORT, such as 127.0.0.1:9092, or several with commas between")
        if not self.protocol.endswith("ssl") and (self.ssl_ca_file or self.ssl_cert_file) and not self.oauth_token_url:
            raise UsageError(f"--security-protocol {self.protocol} uses no certificates; choose ssl or sasl_ssl")
        given = client_options(self.kafka_option or ())
        files = self.ssl_ca_file, self.ssl_cert_file, self.ssl_key_file
        usual = {
            "bootstrap_servers": servers,
            "client_id": "rulestream",
            "kafka_client": net_client,
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "request_timeout_ms": CONNECT_SECONDS * 1000,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": self.protocol.upper(),
            "ssl_context": tls_context(*files, given.get("ssl_password", "")) if "ssl" in self.protocol else None,
        }
        return usual | self._login() | (EVENT_HUBS_OPTIONS if _EVENT_HUBS.search(self.kafka) else {}) | given

    def _login(self) -> dict[str, Any]:
        password, is_sasl = secret(self.sasl_password, self.sasl_password_file), self.protocol.startswith("sasl")
        for_server = self.oauth_token_url, self.oauth_scope, self.oauth_audience
        if self.mechanism != "oauthbearer" and any([*for_server, self.oauth_token_file, self.oauth_extension]):
            raise UsageError(f"the --oauth options need --oauth-token-url or --oauth-token-file, not {self.mechanism}")
        if self.mechanism in _WITH_TOKENS:
            if not is_sasl:
                raise UsageError(f"{self.mechanism} needs a --security-protocol of sasl_ssl or sasl_plaintext")
            provider = tokens.Tokens(
                self._token_source(password), pairs(self.oauth_extension or (), "--oauth-extension")
            )
            return {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": provider}
        if any(login := (is_sasl, self.sasl_username, password)) and not all(login):
            raise UsageError(
                "SASL needs all three of --sasl-username, a password (RULESTREAM_SASL_PASSWORD or "
                "--sasl-password-file) and a --security-protocol of sasl_ssl or sasl_plaintext"
            )
        return {
            "sasl_mechanism": self.mechanism.upper() if password else None,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": password,
        }

    def _token_source(self, password: str | None) -> Callable[[], tokens.Token]:
        if self.mechanism == "aws-msk-iam":
            in_address = _MSK_REGION.search(self.kafka)
            region = in_address[1] if in_address else environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION")
            if not region:
                raise UsageError("the brokers' names do not show their AWS region; set AWS_REGION")
            return partial(tokens.for_msk, region)
        if self.oauth_token_file and not self.oauth_token_url:
            return partial(tokens.from_file, self.oauth_token_file)
        if self.oauth_token_file or not (self.oauth_token_url and self.sasl_username and password):
            raise UsageError(
                "OAuth needs either --oauth-token-file, or all three of --oauth-token-url, the client's id as "
                "--sasl-username, and its secret as RULESTREAM_SASL_PASSWORD or --sasl-password-file"
            )
        hub = _EVENT_HUBS.search(self.kafka)
        form = {"scope": self.oauth_scope or (hub and f"https://{hub[0]}/.default"), "audience": self.oauth_audience}
        url = Address.parse(self.oauth_token_url, "--oauth-token-url").url
        context = tls_context(self.ssl_ca_file, with_system=True)
        asked = {name: value for name, value in form.items() if value}
        return partial(tokens.from_server, url, self.sasl_username, password, asked, context)

    @contextmanager
    def explained(self) -> Iterator[None]:
        FAILURES.clear()
        try:
            yield
        except KafkaTimeoutError:
            raise RulestreamError(next(filter(None, map(self._refusal, list(FAILURES))), self._silence())) from None
        except KafkaError as error:
            raise RulestreamError(self._refusal(error) or f"Kafka at {self.kafka} failed: {error}") from None

    @property
    def _credential(self) -> str:
        by_mechanism = {"oauthbearer": "the token", "aws-msk-iam": "the AWS credentials"}
        return by_mechanism.get(self.mechanism, f"the password of {self.sasl_username!r}")

    def _refusal(self, error: BaseException) -> str | None:
        where, mechanism, handshake = f"Kafka at {self.kafka}", self.mechanism.upper(), error.__context__
        if isinstance(error, SaslAuthenticationFailedError):
            return f"{where} refused {self._credential} under {mechanism}"
        if isinstance(error, UnsupportedSaslMechanismError):
            return f"{where} does not offer {mechanism}; choose another --sasl-mechanism"
        if isinstance(error, AuthorizationError):
            return f"{where} denies access: {error}"
        if isinstance(handshake, ssl.SSLCertVerificationError):
            distrust = f"the certificate of {where} cannot be trusted ({handshake.verify_message.rstrip('.')})"
            if handshake.verify_code not in _UNKNOWN_AUTHORITY:
                return distrust
            if self.ssl_ca_file:
                return f"{distrust}; no authority in {self.ssl_ca_file} signed it"
            return f"{distrust}; --ssl-ca-file names the authority that signed it"
        return None

    def _silence(self) -> str:
        if not any(re.search("disconnected|reset|Handshake", str(failure)) for failure in list(FAILURES)):
            return f"no Kafka broker answered at {self.kafka} within {CONNECT_SECONDS} s"
        suspects = f"{self._credential}, --sasl-mechanism" if "sasl" in self.protocol else "--ssl-cert-file"
        return f"Kafka at {self.kafka} hangs up on us; check {suspects} and --security-protocol (now {self.protocol})"
