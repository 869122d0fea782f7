"""Reaching a Kafka cluster, and saying why that failed. None of this is ever stored in a model."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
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
from rulestream.stream.kafka.client import FAILURES, net_client
from rulestream.stream.secrets import secret

CONNECT_SECONDS = 10

_SERVER = re.compile(r"(\w+://)?([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?")
_UNKNOWN_AUTHORITY = {2, 18, 19, 20, 21}
"""OpenSSL's codes for a chain that ends in no trusted certificate."""


@dataclass(frozen=True, kw_only=True)
class Connection:
    kafka: str
    """HOST:PORT of a broker, or several with commas between."""
    security_protocol: Literal["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"] | None = None
    """Default: sasl_ssl with a user name, ssl with a certificate, and otherwise plaintext."""
    ssl_ca_file: Path | None = None
    """The authority that signed the brokers' certificates, if the system does not trust it already."""
    ssl_cert_file: Path | None = None
    """Our own certificate, for brokers that ask for one."""
    ssl_key_file: Path | None = None
    """Its private key, unencrypted, if that is not in the same file."""
    sasl_mechanism: Literal["plain", "scram-sha-256", "scram-sha-512"] = "plain"
    """How to log in."""
    sasl_username: str | None = None
    """Who logs in."""
    sasl_password: str | None = field(default=None, repr=False)
    """Give it as RULESTREAM_SASL_PASSWORD or in a file: other users can read a command line."""
    sasl_password_file: Path | None = None
    """A file that holds the password."""

    @property
    def protocol(self) -> str:
        usual = "sasl_ssl" if self.sasl_username else "ssl" if self.ssl_ca_file or self.ssl_cert_file else "plaintext"
        return self.security_protocol or usual

    @cached_property
    def options(self) -> dict[str, Any]:
        """What every kafka-python client takes."""
        servers = [server.strip() for server in self.kafka.split(",")]
        if not all(map(_SERVER.fullmatch, servers)):
            raise UsageError("--kafka takes HOST:PORT, such as 127.0.0.1:9092, or several with commas between")
        password = secret(self.sasl_password, self.sasl_password_file)
        login = self.protocol.startswith("sasl"), self.sasl_username, password
        if any(login) and not all(login):
            raise UsageError(
                "SASL needs all three of --sasl-username, a password (RULESTREAM_SASL_PASSWORD or "
                "--sasl-password-file) and a --security-protocol of sasl_ssl or sasl_plaintext"
            )
        if not self.protocol.endswith("ssl") and (self.ssl_ca_file or self.ssl_cert_file):
            raise UsageError(f"--security-protocol {self.protocol} uses no certificates; choose ssl or sasl_ssl")
        return {
            "bootstrap_servers": servers,
            "client_id": "rulestream",
            "kafka_client": net_client,
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "request_timeout_ms": CONNECT_SECONDS * 1000,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": self.protocol.upper(),
            "ssl_context": self._ssl_context() if self.protocol.endswith("ssl") else None,
            "sasl_mechanism": self.sasl_mechanism.upper() if password else None,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": password,
        }

    @contextmanager
    def explained(self) -> Iterator[None]:
        FAILURES.clear()
        try:
            yield
        except KafkaTimeoutError:
            raise RulestreamError(next(filter(None, map(self._refusal, list(FAILURES))), self._silence())) from None
        except KafkaError as error:
            raise RulestreamError(self._refusal(error) or f"Kafka at {self.kafka} failed: {error}") from None

    def _refusal(self, error: BaseException) -> str | None:
        where, mechanism, handshake = f"Kafka at {self.kafka}", self.sasl_mechanism.upper(), error.__context__
        if isinstance(error, SaslAuthenticationFailedError):
            return f"{where} refused the password of {self.sasl_username!r} under {mechanism}"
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
        suspects = "the password, --sasl-mechanism" if self.sasl_username else "--ssl-cert-file"
        return f"Kafka at {self.kafka} hangs up on us; check {suspects} and --security-protocol (now {self.protocol})"

    def _ssl_context(self) -> ssl.SSLContext:
        reading = self.ssl_ca_file
        try:
            context = ssl.create_default_context(cafile=self.ssl_ca_file)
            # Python 3.13 turns this on. It demands extensions that `openssl req -x509` leaves out.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if reading := self.ssl_cert_file:
                context.load_cert_chain(reading, self.ssl_key_file, password="")  # or OpenSSL waits at a prompt
        except OSError as error:
            raise UsageError(f"cannot use {reading} as a certificate in PEM: {error.strerror}") from None
        return context
