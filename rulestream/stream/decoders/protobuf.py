"""Protocol Buffers. A registry keeps a schema as text or as a descriptor, and protoc joins both with their imports."""

import re
import subprocess
import sys
from base64 import b64decode
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import grpc_tools
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.type import date_pb2

from rulestream.stream.decoders import logical
from rulestream.stream.decoders.logical import Converter

_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_BUILT_IN = {
    "google/protobuf": Path(grpc_tools.__file__).parent / "_proto/google/protobuf",
    "google/type": Path(date_pb2.__file__).parent,
    "confluent": Path(__file__).with_name("confluent"),
}
"""The imports that serializers expect every reader to have, and never register."""
_WRAPPERS = ("Double", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String")
_KNOWN_MESSAGES: dict[str, Converter] = {
    "google.protobuf.Timestamp": lambda time: logical.timestamp(time.ToNanoseconds(), logical.NANOSECOND),
    "google.protobuf.Duration": lambda span: span.ToNanoseconds() / logical.SECOND,
    "google.protobuf.FloatValue": lambda wrapper: logical.single(wrapper.value),
    "google.protobuf.BytesValue": lambda wrapper: logical.binary(wrapper.value),
    **{f"google.protobuf.{name}Value": lambda wrapper: wrapper.value for name in _WRAPPERS},
    **{f"google.protobuf.{name}": json_format.MessageToDict for name in ("Struct", "Value", "ListValue")},
    "google.type.Date": lambda day: f"{day.year:04}-{day.month:02}-{day.day:02}",
    "google.type.Decimal": lambda number: logical.number(Decimal(number.value or 0)),
    "confluent.type.Decimal": lambda number: logical.decimal(number.value, number.scale),
}


class ProtobufReader:
    def __init__(self, texts: Sequence[tuple[str, str]]) -> None:
        """`texts` has the name and text of each file that this one imports, and then its own."""
        self._pool, files = descriptor_pool.DescriptorPool(), _compiled(texts)
        for file in files:
            self._pool.Add(file)
        self._file = files[-1]
        self._classes: dict[tuple[int, ...], Any] = {}
        self._converters = dict(_KNOWN_MESSAGES)
        self.fields = {field.name for message in self._file.message_type for field in message.field}

    def __call__(self, data: bytes, start: int) -> Any:
        indexes, start = ((0,), start + 1) if data[start] == 0 else _message_indexes(data, start)
        if indexes not in self._classes:
            self._classes[indexes] = self._class_at(indexes)
        message_class, convert = self._classes[indexes]
        return convert(message_class.FromString(data[start:]))

    def _class_at(self, indexes: Sequence[int]) -> tuple[Any, Converter]:
        names, choices = [self._file.package], self._file.message_type
        for index in indexes:
            names.append(choices[index].name)
            choices = choices[index].nested_type
        descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        return message_factory.GetMessageClass(descriptor), self._message_converter(descriptor)

    def _message_converter(self, descriptor: Any) -> Converter:
        """Protobuf's own JSON is several times slower, and spells a 64-bit number as text."""

        def as_dict(message: Any) -> dict[str, Any]:
            record: dict[str, Any] = {}
            for name, is_optional, convert in fields:
                if is_optional and not message.HasField(name):
                    record[name] = None
                else:
                    record[name] = convert(getattr(message, name)) if convert else getattr(message, name)
            return record

        if descriptor.full_name not in self._converters:
            self._converters[descriptor.full_name] = as_dict  # first, since a message may hold its own type
            fields = [(field.name, field.has_presence, self._field_converter(field)) for field in descriptor.fields]
        return self._converters[descriptor.full_name]

    def _field_converter(self, field: Any) -> Converter | None:
        if field.message_type and field.message_type.GetOptions().map_entry:
            each = self._value_converter(field.message_type.fields_by_name["value"]) or (lambda value: value)
            return lambda entries: {str(key): each(entries[key]) for key in sorted(entries)}
        convert = self._value_converter(field)
        if field.is_repeated:
            return (lambda values: list(map(convert, values))) if convert else list
        return convert

    def _value_converter(self, field: Any) -> Converter | None:
        if field.message_type:
            return self._message_converter(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        converters: dict[int, Converter] = {field.TYPE_BYTES: logical.binary, field.TYPE_FLOAT: logical.single}
        return converters.get(field.type)


def _message_indexes(data: bytes, start: int) -> tuple[tuple[int, ...], int]:
    """Which of the file's messages this is, by its place at each level of nesting; and where its fields start."""
    count, start = _varint(data, start)
    indexes = []
    for _ in range(count):
        index, start = _varint(data, start)
        indexes.append(index)
    return tuple(indexes), start


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A number that is not negative, in zigzag encoding, and where it ends."""
    value = 0
    for place, byte in enumerate(data[start : start + 5]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80 and not value & 1:
            return value >> 1, start + place + 1
    raise ValueError("it names no message of the schema")


def _compiled(texts: Sequence[tuple[str, str]]) -> Sequence[Any]:
    """The descriptors of the last file and all that it imports, each after its own imports."""
    with TemporaryDirectory() as folder:
        given, sources = FileDescriptorSet(), [f"-I{name}={path}" for name, path in _BUILT_IN.items()]
        for number, (name, text) in enumerate(texts):
            if _BASE64.fullmatch(text):
                given.file.append(FileDescriptorProto.FromString(b64decode(text)))
                given.file[-1].name = name
            elif not name.startswith(tuple(f"{built_in}/" for built_in in _BUILT_IN)):
                Path(folder, str(number)).write_text(text, "utf-8")  # not under its name, which could be any path
                sources.append(f"-I{name}={number}")
        _run_protoc(folder, sources, given, texts[-1][0])
        return list(FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file)


def _run_protoc(folder: str, sources: list[str], given: Any, name: str) -> None:
    """In a process of its own, since it writes its complaints to standard error."""
    Path(folder, "in").write_bytes(given.SerializeToString())
    options = *sources, "--descriptor_set_in=in", "--descriptor_set_out=out", "--include_imports", name
    done = subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options], cwd=folder, capture_output=True)
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
