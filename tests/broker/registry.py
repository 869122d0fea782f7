"""A real schema registry on loopback, and Confluent's serializers that write to it."""

import json
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.type import date_pb2

from tests.broker import JAVA, fetch_jars, free_port
from tests.daemon import request

BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}


@contextmanager
def running_registry():
    """Its URL."""
    folder, port = fetch_jars(Path(__file__).with_name("registry.xml")), free_port()
    if not (folder / "app").exists():
        (partial := folder / "partial").mkdir(exist_ok=True)
        subprocess.run(["tar", "-xzf", *folder.glob("*.tar.gz"), "-C", partial], check=True)
        partial.rename(folder / "app")
    options = "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}", "-jar", *folder.glob("app/*-runner.jar")
    process = subprocess.Popen([*JAVA, *options], stdout=subprocess.DEVNULL)
    url, deadline = f"http://127.0.0.1:{port}/apis/ccompat/v6", time.monotonic() + 120
    try:
        while request(f"{url}/subjects").status != 200:
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield url
    finally:
        process.kill()
        process.wait()


def writing(serializer, topic=None):
    context = SerializationContext(topic or uuid.uuid4().hex, MessageField.VALUE)
    return lambda value: serializer(value, context)


def avro(url, schema, topic=None, references=()):
    """What serializes a value under this schema."""
    schema = Schema(json.dumps(schema), "AVRO", list(references))
    return writing(AvroSerializer(SchemaRegistryClient({"url": url}), schema, conf=BY_TOPIC), topic)


def protobuf(url, message_class, topic=None):
    """What serializes a message of this class, given its fields."""
    write = writing(ProtobufSerializer(message_class, SchemaRegistryClient({"url": url}), BY_TOPIC), topic)
    return lambda fields: write(message_class(**fields))


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": name, "type": type} for name, type in fields.items()]}


def message_class(folder, name, **files):
    """The class of a message in the last of these files, each given as its text in proto3."""
    for file, text in files.items():
        (folder / f"{file}.proto").write_text(f'syntax = "proto3"; {text}')
    imports = f"-I{folder}", f"-Igoogle/type={Path(date_pb2.__file__).parent}", "--include_imports"
    command = sys.executable, "-m", "grpc_tools.protoc", *imports, f"-o{folder}/set", f"{file}.proto"
    subprocess.run(command, check=True)
    pool = descriptor_pool.DescriptorPool()
    for compiled in descriptor_pb2.FileDescriptorSet.FromString((folder / "set").read_bytes()).file:
        pool.Add(compiled)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
