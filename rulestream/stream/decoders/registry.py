"""A schema registry with Confluent's API. None of its settings is ever stored in a model."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from rulestream.errors import RulestreamError, UnavailableError, UsageError
from rulestream.stream.secrets import secret
from rulestream.stream.web import Address, Reply, UntrustedError, ask, basic, tls_context

LARGEST_ID = 2**31 - 1

_NOT_REGISTERED = (40401, 40402, 40403)
"""The codes for an unknown subject, version and id. Any other 404 comes from a wrong URL or a proxy."""


@dataclass(frozen=True, kw_only=True)
class RegistryOptions:
    schema_registry: str | None = field(default=None, repr=False)
    """The URL of the registry for topics of Avro, Protobuf or JSON Schema, or several with commas between."""
    schema_registry_username: str | None = None
    """Who logs in to it, such as an API key."""
    schema_registry_password: str | None = field(default=None, repr=False)
    """Give it as RULESTREAM_SCHEMA_REGISTRY_PASSWORD or in a file: other users can read a command line."""
    schema_registry_password_file: Path | None = None
    """A file that holds the password."""
    schema_registry_token_file: Path | None = None
    """A file that holds a bearer token, in place of a password. It is read for each request."""
    schema_registry_ca_file: Path | None = None
    """The authority that signed its certificate. Default: those of the system and of --ssl-ca-file."""
    schema_registry_cert_file: Path | None = None
    """Our own certificate, if it asks for one."""
    schema_registry_key_file: Path | None = None
    """Its private key, unencrypted, if that is not in the same file."""

    def registry(self, brokers_authority: Path | None = None) -> "Registry | None":
        if not self.schema_registry:
            if any(vars(self).values()):
                raise UsageError("the options of a schema registry need its URL, --schema-registry")
            return None
        addresses = [Address.parse(url, "--schema-registry") for url in self.schema_registry.split(",")]
        username = self.schema_registry_username or addresses[0].username
        password = secret(self.schema_registry_password, self.schema_registry_password_file) or addresses[0].password
        if bool(username) != bool(password):
            raise UsageError(
                "logging in to the schema registry needs both --schema-registry-username and a password "
                "(RULESTREAM_SCHEMA_REGISTRY_PASSWORD or --schema-registry-password-file)"
            )
        authority = self.schema_registry_ca_file
        own = self.schema_registry_cert_file, self.schema_registry_key_file
        context = tls_context(authority or brokers_authority, *own, with_system=not authority)
        login = basic(username, password) if username and password else None
        secret(None, self.schema_registry_token_file)
        return Registry([one.url.rstrip("/") for one in addresses], context, login, self.schema_registry_token_file)


class Schema(NamedTuple):
    type: str
    texts: list[tuple[str, str]]
    """The name and text of each schema that it refers to, each after those that it refers to; and then its own."""


class RefusedError(UnavailableError):
    """The registry answers, but does not take our login or is no registry."""


@dataclass(frozen=True)
class Registry:
    urls: list[str]
    context: ssl.SSLContext
    login: str | None = field(repr=False)
    token_file: Path | None

    def check(self) -> None:
        """Raise what only a change of options would mend. A registry that is merely away is waited for."""
        try:
            self._get(f"schemas/ids/{LARGEST_ID}")
        except UntrustedError as error:
            raise RulestreamError(f"{error}; --schema-registry-ca-file names the authority that signed it") from None
        except RefusedError:
            raise
        except UnavailableError:
            pass

    def schema(self, id: int) -> Schema:
        """A `ValueError` says that it is not registered, and an `UnavailableError` that we cannot tell now."""
        if not 0 < id <= LARGEST_ID or not (found := self._get(f"schemas/ids/{id}")):
            raise ValueError("the registry does not have it")
        kind, texts = found.get("schemaType") or "AVRO", dict[str, str]()
        if kind != "JSON":  # which is read without its schema's help
            self._add_references(found, texts, set())
        return Schema(kind, [*texts.items(), (f"schema-{id}.proto", found["schema"])])

    def _add_references(self, schema: dict[str, Any], texts: dict[str, str], seen: set[str]) -> None:
        for reference in schema.get("references") or ():
            name, subject, version = reference["name"], reference["subject"], int(reference["version"])
            if name in seen:
                continue
            seen.add(name)
            if not (found := self._get(f"subjects/{quote(subject, safe='')}/versions/{version}?deleted=true")):
                raise ValueError(f"the registry does not have version {version} of {subject!r}, to which it refers")
            self._add_references(found, texts, seen)
            texts[name] = found["schema"]

    def _get(self, path: str) -> dict[str, Any] | None:
        """A schema from the first address that answers, or None if it is not registered."""
        for url in self.urls:
            name = f"the schema registry at {url}"
            try:
                return _schema_in(ask(name, f"{url}/{path}", self._authorization(), self.context), name)
            except UnavailableError as error:
                failure = error
        raise failure

    def _authorization(self) -> str | None:
        try:
            return f"Bearer {secret(None, self.token_file)}" if self.token_file else self.login
        except UsageError as error:  # the file is being replaced
            raise UnavailableError(str(error)) from None


def _schema_in(reply: Reply, name: str) -> dict[str, Any] | None:
    if reply.status == 200 and isinstance(reply.fields.get("schema"), str):
        return reply.fields
    if reply.status == 404 and reply.fields.get("error_code") in _NOT_REGISTERED:
        return None
    if reply.status == 401:
        raise RefusedError(f"{name} refuses our login; check --schema-registry-username and the password")
    if reply.status in (200, 404):
        raise RefusedError(f"{name} does not answer as Confluent's API does; check the path in --schema-registry")
    raise UnavailableError(f"{name} answers with HTTP status {reply.status}")
