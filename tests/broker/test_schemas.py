"""Avro, Protobuf and JSON Schema, written by Confluent's serializers against a real registry."""

import json
import random
import sys
import uuid
from base64 import b64encode
from datetime import UTC, date, datetime, time
from decimal import Decimal
from types import SimpleNamespace

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONSerializer

import rulestream
from rulestream import RulestreamError
from rulestream.errors import UnavailableError, UsageError
from rulestream.models.settings import Settings
from rulestream.stream.decoders.framed import FramedDecoder
from rulestream.stream.decoders.registry import RegistryOptions
from rulestream.stream.facts import Retraction
from rulestream.stream.records import Message
from tests.broker import PASSWORD, USER, BrokerUnavailableError, free_port
from tests.broker.registry import BY_TOPIC, avro, message_class, protobuf, record, running_registry, writing
from tests.broker.web import serving
from tests.conftest import read_lines
from tests.daemon import request

STRINGS = {"type": "array", "items": "string"}
PLACED = datetime(2026, 3, 4, 17, 30, 0, 123000, UTC)


@pytest.fixture(scope="module")
def registry():
    try:
        with running_registry() as url:
            yield url
    except BrokerUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def front(registry, broker):
    """The registry behind TLS and a login, where it can be made to fail."""
    front = SimpleNamespace(failure=None, authority=broker.folder / "authority.pem")

    def answer(asked):
        logins = f"Basic {b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}", f"Bearer {PASSWORD}"
        if asked.headers["Authorization"] not in logins:
            return 401, {"error_code": 401, "message": f"{asked.headers['Authorization']} is wrong"}
        if front.failure:
            return None if front.failure == "hang up" else (front.failure, {})
        reply = request(registry + asked.path.partition("?")[0])
        return reply.status, reply.json

    with serving(answer, broker.folder / "broker.pem") as front.url:
        yield front


def decoder_for(url, *values, **options):
    decoder = FramedDecoder(RegistryOptions(schema_registry=url, **options).registry())
    decoder.prepare(values)
    return decoder


def parsed(url, value):
    return decoder_for(url, value).parse(value)


def register(url, text, type, references=()):
    """The subject, and the prefix of its messages."""
    subject = uuid.uuid4().hex
    id = SchemaRegistryClient({"url": url}).register_schema(subject, Schema(text, type, list(references)))
    return subject, b"\0" + id.to_bytes(4)


@pytest.mark.parametrize("encoding", ["avro", "protobuf"])
def test_retail_gives_the_files_itemsets_through_a_schema_change_an_outage_and_a_kill(
    cli, shared, broker, start, registry, front, encoding
):
    file, topic = shared / "data/baskets/retail.dat.gz", broker.create_topic(3)
    baskets = [{"lines": [{"sku": sku} for sku in line.split()]} for line in read_lines(file)]
    if encoding == "avro":
        lines = {"type": "array", "items": record("Line", sku="string")}
        schemas = record("Order", lines=lines), record("Order", shop=["null", "string"], lines=lines)
        old, new = (avro(registry, schema, topic) for schema in schemas)
    else:
        text = "message Line { string sku = 1; } message Order { repeated Line lines = 2; %s }"
        classes = (message_class(cli.folder, "Order", order=text % more) for more in ("", "string shop = 1;"))
        old, new = (protobuf(registry, one, topic) for one in classes)
    options = "--format", "baskets", "--item", "lines[].sku", "--min-count", 100, "--schema-registry", front.url
    options += "--schema-registry-username", USER, "--schema-registry-ca-file", front.authority
    env = {"RULESTREAM_SCHEMA_REGISTRY_PASSWORD": PASSWORD}

    broker.produce(topic, list(map(old, baskets[:30_000])), partitions=3)
    daemon = start(topic, *options, env=env).wait_for(30_000, "totals")
    front.failure, positions = 503, daemon.state("positions")
    broker.produce(topic, [new(basket | {"shop": "x"}) for basket in baskets[30_000:]], partitions=3)
    daemon.wait(lambda: daemon.get("/readyz").json.get("troubles") == ["registry"]).kill()
    front.failure = "hang up"
    daemon = start(topic, *options, env=env)
    daemon.wait(lambda: daemon.log("trouble"))
    assert daemon.state("positions") == positions
    front.failure = None
    daemon.wait_for(len(baskets), "totals").wait_until_ready().stop()

    from_file, from_topic = rulestream.open(cli.folder / "file.db"), rulestream.open(daemon.model)
    from_file.learn(file, min_count=100)
    assert (from_topic.status()["records"], from_topic.status()["rejected"]) == (len(baskets), 0)
    assert len(expected := list(from_file.itemsets())) > 5000
    assert list(from_topic.itemsets()) == expected
    assert not any(PASSWORD in path.read_text("latin-1") for path in cli.folder.iterdir())


def test_avros_types_become_jsons(registry):
    def logical(type, name, **more):
        return {"type": type, "logicalType": name, **more}

    id = uuid.uuid4()
    cases = {
        "millis": (logical("long", "timestamp-millis"), PLACED, "2026-03-04T17:30:00.123000Z"),
        "micros": (["null", logical("long", "timestamp-micros")], PLACED, "2026-03-04T17:30:00.123000Z"),
        "day": (logical("int", "date"), date(1969, 7, 20), "1969-07-20"),
        "opens": (logical("int", "time-millis"), time(9, 15), "09:15:00"),
        "price": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-12.50"), -12.5),
        "account": (logical("bytes", "decimal", precision=38), Decimal(10**30 + 1), str(10**30 + 1)),
        "id": (logical("string", "uuid"), id, str(id)),
        "placed": ({"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}, 10**6, "1970-01-01T00:00:01Z"),
        "ratio": (
            record("Ratio", scale="int", value="bytes") | {"connect.name": "io.debezium.data.VariableScaleDecimal"},
            {"scale": 2, "value": b"\xfb\x1e"},
            -12.5,
        ),
        "again": (["null", "Ratio"], {"scale": 0, "value": b"\7"}, 7),
        "photo": (["null", "bytes"], b"\0\xff", "AP8="),
        "weights": ({"type": "map", "values": "float"}, {"a": 0.1}, {"a": 0.1}),
        "size": ({"type": "enum", "name": "Size", "symbols": ["S", "L"]}, "L", "L"),
    }
    schema, value, expected = ({name: case[part] for name, case in cases.items()} for part in range(3))
    assert parsed(registry, avro(registry, record("All", **schema))(value)) == expected
    assert parsed(registry, avro(registry, STRINGS)(["tea", "jam"])) == ["tea", "jam"]


def test_avro_follows_references(registry):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    sku, _ = register(registry, json.dumps(record("shop.Sku", code="string", price=price)), "AVRO")
    line, _ = register(
        registry, json.dumps(record("shop.Line", sku="shop.Sku")), "AVRO", [SchemaReference("shop.Sku", sku, 1)]
    )
    references = [SchemaReference("shop.Line", line, 1)]
    lines = {"type": "array", "items": "shop.Line"}
    value = avro(registry, record("shop.Order", lines=lines), references=references)(
        {"lines": [{"sku": {"code": "tea", "price": Decimal("2.50")}}]}
    )
    assert parsed(registry, value) == {"lines": [{"sku": {"code": "tea", "price": 2.5}}]}
    _, prefix = register(registry, json.dumps(["null", "shop.Line"]), "AVRO", references)
    assert parsed(registry, prefix + b"\x02" + value[6:-1]) == {"sku": {"code": "tea", "price": 2.5}}


LINE = "package shop; message Line { string sku = 1; int64 quantity = 2; }"
ORDERS = """package shop; import "line.proto"; import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto"; import "google/type/date.proto";
message Other {}
message Shop { message First {} message Order {
  enum Size { SMALL = 0; LARGE = 1; }
  repeated Line lines = 1; google.protobuf.Timestamp placed = 2; google.type.Date due = 3; Size size = 4;
  optional string coupon = 5; google.protobuf.Int32Value table = 6; map<int32, float> weights = 7; Order last = 8;
} }"""


def test_protobuf_is_read_from_descriptors_and_from_text_with_its_imports(registry, tmp_path):
    order = message_class(tmp_path, "shop.Shop.Order", line=LINE, orders=ORDERS)
    fields = {"lines": [{"sku": "tea", "quantity": 2**40}, {"sku": "jam", "quantity": 0}]}
    typed = {"placed": PLACED, "due": {"year": 2026, "month": 3, "day": 5}, "table": {"value": 0}, "weights": {1: 0.1}}
    expected = fields | {"placed": "2026-03-04T17:30:00.123000Z", "due": "2026-03-05", "table": 0}
    expected |= {"weights": {"1": 0.1}, "size": "SMALL", "coupon": None, "last": None}
    value = protobuf(registry, order)(fields | typed)
    assert parsed(registry, value) == expected
    # Java's serializer registers text.
    line, _ = register(registry, (tmp_path / "line.proto").read_text(), "PROTOBUF")
    references = [SchemaReference("line.proto", line, 1)]
    _, prefix = register(registry, (tmp_path / "orders.proto").read_text(), "PROTOBUF", references)
    assert parsed(registry, prefix + value[5:]) == expected


def test_protobuf_may_import_confluents_own_files(registry):
    text = """syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
    message Sale { confluent.type.Decimal price = 1 [(confluent.field_meta) = { doc: "in euros" }]; }"""
    _, prefix = register(registry, text, "PROTOBUF")
    assert parsed(registry, prefix + b"\0" + bytes.fromhex("0a060a02fb1e1802")) == {"price": -12.5}


def test_json_schema_with_connects_logical_types_and_plain_json_beside_it(registry):
    day = {"oneOf": [{"type": "null"}, {"type": "integer", "title": "io.debezium.time.Date"}]}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Sale", "properties": {"day": day}}
    write = writing(JSONSerializer(json.dumps(schema), SchemaRegistryClient({"url": registry}), conf=BY_TOPIC))
    assert parsed(registry, write({"items": ["tea"], "day": 1})) == {"items": ["tea"], "day": "1970-01-02"}
    assert parsed(registry, b'["tea"]') == ["tea"]


def test_a_framed_key_names_its_document_and_a_framed_change_event_is_one(registry):
    key, row = avro(registry, record("Key", id="long"))({"id": 7}), record("Row", id="long", facts=STRINGS)
    write = avro(registry, record("Envelope", before=["null", row], after=["null", "Row"], op="string"))
    value = write({"before": {"id": 8, "facts": []}, "after": None, "op": "d"})
    messages = [Message(None, key), Message(value), Message(None, (7).to_bytes(8))]
    decoded = Settings(format="documents").new_format().read(messages, decoder_for(registry, key, value))
    assert decoded.batch == [Retraction("7"), Retraction("8"), Retraction("\0" * 7 + "\7")]


def test_an_unknown_id_or_a_broken_payload_costs_only_its_message(registry, tmp_path):
    basket, rng = {"items": ["tea", "jam"]}, random.Random(0)
    in_protobuf = message_class(tmp_path, "Basket", basket="message Basket { repeated string items = 1; }")
    good = [avro(registry, record("Basket", items=STRINGS))(basket), protobuf(registry, in_protobuf)(basket)]
    bad = [b"\0\0\1\0\0" + good[0][5:], b"\0\xff\xff\xff\xff\0", good[0][:-3], good[0] + b"\0", good[1][:-1], b"\0\0"]
    bad += [good[1][:5], good[1][:5] + b"\2\x10"]
    noise = [rng.choice(good)[: rng.randrange(5, 12)] + rng.randbytes(rng.randrange(12)) for _ in range(2000)]
    values = [*bad, *noise, *good]
    decoded = Settings(format="baskets").new_format().read(list(map(Message, values)), decoder_for(registry, *values))
    assert decoded.problems[0] == "its schema 65536 cannot be used: the registry does not have it"
    assert decoded.problems[2].startswith("it does not fit its schema")
    assert list(decoded.problems)[: len(bad)] == list(range(len(bad)))
    assert decoded.batch.as_lists()[-2:] == [basket["items"]] * 2


@pytest.mark.parametrize("failure", ["hang up", 200, 403, 404, 429, 500])
def test_no_answer_but_the_registrys_own_makes_a_schema_unknown(registry, front, failure):
    value, front.failure = avro(registry, STRINGS)(["tea"]), failure
    url = front.url.replace("//", f"//{USER}:{PASSWORD}@")
    with pytest.raises(UnavailableError) as raised:
        decoder_for(url, value, schema_registry_ca_file=front.authority)
    assert front.url in str(raised.value)
    assert PASSWORD not in str(raised.value)


def test_a_wrong_option_is_refused_at_the_start_and_a_registry_that_is_away_is_not(registry, front, tmp_path):
    def check(url=front.url, authority=front.authority, **options):
        options = {f"schema_registry_{name}": value for name, value in options.items()}
        RegistryOptions(schema_registry=url, **options).registry(authority).check()

    (tmp_path / "token").write_text(f"{PASSWORD}\n")
    check(token_file=tmp_path / "token")
    check(away := f"http://127.0.0.1:{free_port()}")
    assert parsed(f"{away},{registry}/", avro(registry, STRINGS)(["tea"])) == ["tea"]
    refusals = {
        "refuses our login": {"username": USER, "password": "wr0ng"},
        "cannot be trusted.*--schema-registry-ca-file": {"authority": None},
        "check the path": {"url": registry.partition("/apis")[0]},
        "needs both": {"password": "wr0ng"},
        "takes a URL": {"url": f"{USER}:wr0ng@127.0.0.1:1"},
        "with any password escaped": {"url": f"http://{USER}:1/wr0ng@127.0.0.1:1"},
        "need its URL": {"url": None, "password": "wr0ng"},
    }
    for reason, options in refusals.items():
        with pytest.raises((RulestreamError, UsageError), match=reason) as raised:
            check(**options)
        assert "wr0ng" not in str(raised.value)


def test_a_missing_library_is_named_and_rejects_nothing(registry, monkeypatch):
    _, prefix = register(registry, 'syntax = "proto3"; message Empty {}', "PROTOBUF")
    monkeypatch.delitem(sys.modules, "rulestream.stream.decoders.protobuf", raising=False)
    monkeypatch.setitem(sys.modules, "grpc_tools", None)
    with pytest.raises(RulestreamError, match=r"\[protobuf\]"):
        decoder_for(registry, prefix)
