"""Confluent's framing: a zero byte, the id of a schema in four more, and then Avro, Protobuf or JSON."""

from collections.abc import Collection, Iterable, Sequence
from pkgutil import resolve_name
from typing import Any, Protocol

import orjson

from rulestream.errors import RulestreamError, UnavailableError
from rulestream.stream import changes
from rulestream.stream.base import Decoder
from rulestream.stream.decoders import connect
from rulestream.stream.decoders.json import JSON
from rulestream.stream.decoders.registry import Registry

PREFIX_BYTES = 5

_READERS = {"AVRO": "avro:AvroReader", "PROTOBUF": "protobuf:ProtobufReader", "JSON": "framed:JsonSchemaReader"}


class Reader(Protocol):
    """Reads the messages of one schema."""

    fields: Collection[str]
    """The names of the fields that a message may have at its top."""

    def __call__(self, data: bytes, start: int) -> Any: ...


class JsonSchemaReader:
    """The producer has checked the message against its schema, which only tells us of logical types."""

    fields = ()  # they show in its text

    def __init__(self, texts: Sequence[tuple[str, str]]) -> None:
        schema = orjson.loads(texts[-1][1])
        self._convert = connect.converter(schema) if isinstance(schema, dict) else None

    def __call__(self, data: bytes, start: int) -> Any:
        return connect.converted(JSON.parse(data[start:]), self._convert)


class FramedDecoder(Decoder):
    """Each message is read under the schema that wrote it. One without the framing is read as JSON."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._readers: dict[bytes, Reader] = {}
        self._unusable: dict[bytes, str] = {}
        """Why some schemas cannot be had. They are asked for again with the next messages."""
        self._has_envelopes = False

    def prepare(self, values: Iterable[bytes | None]) -> None:
        self._unusable.clear()
        prefixes = {value[:PREFIX_BYTES] for value in values if value} - self._readers.keys()
        for prefix in filter(_is_framed, sorted(prefixes)):
            self._load(prefix)

    def is_bare(self, values: Sequence[bytes]) -> bool:
        return not self._has_envelopes and JSON.is_bare(values)

    def parse(self, data: bytes) -> Any:
        if not (read := self._readers.get(prefix := data[:PREFIX_BYTES])):
            if not _is_framed(prefix):
                return JSON.parse(data)
            raise ValueError(f"its schema {_id(prefix)} cannot be used: {self._unusable.get(prefix)}")
        try:
            return read(data, PREFIX_BYTES)
        except MemoryError:
            raise
        except Exception as error:  # a broken payload makes a library fail in any way
            raise ValueError(f"it does not fit its schema {_id(prefix)} ({_described(error)})") from None

    def _load(self, prefix: bytes) -> None:
        try:
            schema = self._registry.schema(_id(prefix))
            self._readers[prefix] = reader = _reader_class(schema.type)(schema.texts)
            self._has_envelopes |= any(mark in reader.fields for mark in changes.MARKS)
        except (RulestreamError, MemoryError):
            raise
        except OSError as error:  # protoc needs a folder and a process
            raise UnavailableError(f"schema {_id(prefix)} cannot be compiled now: {error}") from None
        except Exception as error:
            self._unusable[prefix] = _described(error)


def _reader_class(type: str) -> Any:
    if type not in _READERS:
        raise ValueError(f"its type is {type!r:.40}")
    try:
        return resolve_name(f"rulestream.stream.decoders.{_READERS[type]}")
    except ImportError:
        raise RulestreamError('the topic holds Protobuf: pip install ".[protobuf]" in a clone of rulestream') from None


def _is_framed(prefix: bytes) -> bool:
    return len(prefix) == PREFIX_BYTES and prefix[0] == 0


def _id(prefix: bytes) -> int:
    return int.from_bytes(prefix[1:])


def _described(error: Exception) -> str:
    return "it ends too soon" if isinstance(error, EOFError) else f"{error}"[:200] or type(error).__name__
