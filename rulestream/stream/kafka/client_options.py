"""The settings of kafka-python that `--kafka-option` passes on."""

from collections.abc import Iterable
from typing import Any

import orjson
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from rulestream.errors import UsageError
from rulestream.rules.suggestions import did_you_mean, nearest

_DEFAULTS = KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
_COUNTING_ONCE = """allow_auto_create_topics auto_offset_reset enable_auto_commit kafka_client transactional_id
key_deserializer value_deserializer key_serializer value_serializer""".split()  # noqa: SIM905
_FLAGS = {
    "bootstrap_servers": "--kafka",
    "group_id": "--group",
    "security_protocol": "--security-protocol",
    "sasl_mechanism": "--sasl-mechanism",
    "sasl_plain_username": "--sasl-username",
    "sasl_plain_password": "RULESTREAM_SASL_PASSWORD",
    "sasl_oauth_token_provider": "--oauth-token-url",
    "ssl_cafile": "--ssl-ca-file",
    "ssl_certfile": "--ssl-cert-file",
    "ssl_keyfile": "--ssl-key-file",
}
_OWN_TLS = ("ssl_context", "ssl_check_hostname", "ssl_crlfile", "ssl_ciphers")
_TEXTS = ("client_id", "client_rack", "ssl_password")


def pairs(texts: Iterable[str], flag: str) -> dict[str, str]:
    """No error quotes a value, which may be a secret."""
    parts = [text.partition("=") for text in texts]
    if not all(name.strip() and equals for name, equals, _ in parts):
        raise UsageError(f"{flag} takes NAME=VALUE")
    return {name.strip(): value for name, _, value in parts}


def client_options(texts: Iterable[str]) -> dict[str, Any]:
    """A name may have dots, as in Java's clients."""
    given = {name.lower().replace(".", "_"): value for name, value in pairs(texts, "--kafka-option").items()}
    for name in given:
        if name not in _DEFAULTS:
            raise UsageError(f"kafka-python has no setting {name!r:.60}{did_you_mean(nearest(name, _DEFAULTS))}")
        if name in _FLAGS:
            raise UsageError(f"--kafka-option cannot set {name}; give {_FLAGS[name]}")
        if name in _COUNTING_ONCE:
            raise UsageError(f"--kafka-option cannot set {name}, or messages might not count exactly once")
        if name in _OWN_TLS:
            raise UsageError(f"--kafka-option cannot set {name}; TLS has Python's defaults, and checks host names")
    return {name: _typed(name, text) for name, text in given.items()}


def _typed(name: str, text: str) -> Any:
    try:
        value = text if name in _TEXTS else orjson.loads(text.lower())
    except orjson.JSONDecodeError:
        value = text
    usual = _DEFAULTS[name]
    if isinstance(usual, bool) and not isinstance(value, bool):
        raise UsageError(f"--kafka-option {name} takes true or false")
    if name.endswith(("_ms", "_bytes", "_size")) and (type(value) is not int or value < 0):
        raise UsageError(f"--kafka-option {name} takes a whole number")
    return value
