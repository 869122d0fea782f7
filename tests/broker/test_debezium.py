"""A real PostgreSQL's changes, through a real Debezium."""

import json
import random

import pytest

import rulestream
from rulestream.stream.changes import change_event
from rulestream.stream.decoders.json import JSON
from tests.broker.conftest import wait
from tests.broker.debezium import debezium
from tests.test_change_events import learn, stated

FLATTENED = """
key.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.schemas.enable=false
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
transforms=flatten
transforms.flatten.type=io.debezium.transforms.ExtractNewRecordState
transforms.flatten.add.fields=op
"""
TABLES = {
    "by_id": "(id serial PRIMARY KEY, who text NOT NULL, how text NOT NULL, whom text, visits int)",
    "with_old_values": "(id serial PRIMARY KEY, who text, how text, whom text, visits int)",
    "without_key": "(id serial, who text, how text, whom text, visits int)",
}
TOPICS = [*(f"db.public.{table}" for table in TABLES), "flat.public.by_id"]
TYPES = {
    "price numeric(10, 2)": ("-12.50", -12.5),
    "ratio numeric": ("3.14159", 3.14159),
    "day date": ("'2026-03-04'", "2026-03-04"),
    "never date": ("'infinity'", None),
    "placed timestamp": ("'2026-03-04 17:30:00.123456'", "2026-03-04T17:30:00.123456Z"),
    "paid timestamp(0)": ("'1950-03-04 17:30:00'", "1950-03-04T17:30:00Z"),
    "sent timestamptz": ("'2026-03-04 17:30:00+02'", "2026-03-04T15:30:00.000000Z"),
    "opens time": ("'09:15'", "09:15:00"),
    "took interval": ("'90 minutes'", 5400),
    "basket jsonb": ("""'[{"sku": "tea"}]'""", [{"sku": "tea"}]),
    "days date[]": ("'{2026-03-04, NULL}'", ["2026-03-04", None]),
}


def changes(rng, table, count):
    """So few names that many rows state the same fact."""
    for _ in range(count):
        name, row = f"'p{rng.randrange(6)}'", f"WHERE id % 40 = {rng.randrange(40)}"
        yield rng.choice(
            [f"INSERT INTO {table} (who, how, whom) VALUES ({name}, 'knows', 'p{rng.randrange(6)}');"] * 4
            + [f"UPDATE {table} SET {change} {row};" for change in (f"whom = {name}", "how = 'likes'", "whom = NULL")]
            + [f"UPDATE {table} SET {change} {row};" for change in ("visits = 1", f"id = nextval('{table}_id_seq')")]
            + [f"DELETE FROM {table} {row};"]
        )


@pytest.fixture(scope="module")
def database(tmp_path_factory, broker, postgres):
    rng = random.Random(0)
    for table, columns in TABLES.items():
        identity = "DEFAULT" if table == "by_id" else "FULL"
        postgres.sql(f"CREATE TABLE {table} {columns}; ALTER TABLE {table} REPLICA IDENTITY {identity};")
        postgres.sql("".join(changes(rng, table, 30)))
    postgres.sql(f"CREATE TABLE types ({', '.join(TYPES)})")
    postgres.sql(f"INSERT INTO types VALUES ({', '.join(value for value, _ in TYPES.values())})")
    for topic in (*TOPICS, "db.public.types"):
        broker.create_topic(name=topic)
    with debezium(tmp_path_factory.mktemp("connect"), broker, postgres, db="", flat=FLATTENED):
        wait(lambda: len(postgres.sql("SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'")) == 2, pause=0.5)
        for table in TABLES:
            postgres.sql("".join(changes(rng, table, 300)))
            postgres.sql(f"INSERT INTO {table} (who, how, whom) VALUES ('the', 'last', 'row')")
        for topic in TOPICS:
            wait(lambda topic=topic: any(b'"the"' in (one.value or b"") for one in broker.read(topic)), pause=0.5)
    return postgres


def final_rows(database, topic):
    rows = database.sql(f"SELECT who, how, whom FROM {topic.partition('.')[2]} WHERE whom IS NOT NULL")
    assert 10 < len(set(map(tuple, rows))) < len(rows)
    return set(map(tuple, rows))


def test_the_daemons_graph_equals_the_tables_final_rows(broker, start, database):
    topic = "db.public.by_id"
    daemon = start(topic, "--format", "triples", "--subject", "who", "--predicate", "how", "--object", "whom")
    end = len(broker.read(topic))
    daemon.wait(lambda: [at.get("offset") for at in daemon.state("positions").values()] == [end]).kill()
    assert stated(daemon.model) == final_rows(database, topic)
    assert daemon.state("totals")["rejected"] == 0


@pytest.mark.parametrize("topic", TOPICS[1:])
def test_so_it_does_with_old_values_without_a_key_and_from_flattened_events(broker, database, tmp_path, topic):
    facts, totals, _ = learn(tmp_path / "m.db", [broker.read(topic)], subject="who", predicate="how", object="whom")
    assert facts == final_rows(database, topic)
    assert "unapplied" not in totals


def test_a_format_without_a_key_learns_the_inserts_and_counts_the_rest(cli, broker, database):
    values = [message.value for message in broker.read("db.public.by_id") if message.value]
    operations = [json.loads(value)["payload"]["op"] for value in values]
    model = rulestream.open(cli.folder / "m.db")
    summary = model.learn(cli.folder / cli.write("dump.jsonl", b"\n".join(values)), format="table", key=["id"])
    inserts = operations.count("r") + operations.count("c")
    assert (model.status()["records"], model.status()["unapplied"]) == (inserts, len(values) - inserts)
    assert any("not applied" in note for note in summary.notes)


def test_logical_types_are_what_the_database_held(broker, database):
    [message] = broker.read("db.public.types")
    [row] = change_event(JSON.parse(message.value), ()).after
    assert row == {column.split()[0]: expected for column, (_, expected) in TYPES.items()}
