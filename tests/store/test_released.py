"""Models that a release stored open whole, and go on learning."""

import gzip
import json
import signal
import subprocess
import sys

import pytest

from rulestream.storage.store import FORMAT_VERSION, Store

MORE = {
    "baskets": ["pasta", "tea"],
    "events": {"key": "newcomer", "time": "2026-06-01", "event": "tea"},
    "classes": {"state": "OH", "total_day_charge": 27.47, "churn": "no"},
    "documents": {"id": "new", "facts": [{"subject": "Ama", "predicate": "born_in", "object": "Accra"}]},
    "graph": {"subject": "Ama", "predicate": "born_in", "object": "Accra"},
}

KILLED_WHILE_MIGRATING = """
import os, pathlib, signal, sys
from rulestream.storage import migrations
from rulestream.models import writer

def step(sql, real=migrations.STEPS[1]):
    sql.execute("PRAGMA cache_size = 1")  # so that the half-made changes reach the disk
    real(sql)
    os.kill(os.getpid(), signal.SIGKILL)

migrations.STEPS[1] = step
with writer.Writer(pathlib.Path("m.db")) as opened:
    opened.start(opened.settings)
"""


def unpack(cli, shared, name):
    cli.write("m.db", gzip.decompress((shared / f"released/{name}.db.gz").read_bytes()))
    return json.loads((shared / "released/expected.json").read_text())[name]


def contents(cli, expected):
    (found,) = cli.json("status", "m.db")
    if "sum_of_counts" in expected:
        found["sum_of_counts"] = sum(row["count"] for row in cli.json("itemsets", "m.db"))
    return {name: found[name] for name in expected}


def version(cli):
    with Store(cli.folder / "m.db") as store:
        return store.version


@pytest.mark.parametrize("name", [*MORE, "combined"])
def test_reading_commands_open_a_released_model_and_leave_it_as_it_is(cli, shared, name):
    expected = unpack(cli, shared, name)
    before = (cli.folder / "m.db").read_bytes()
    assert contents(cli, expected) == expected
    assert cli.json("rules", "m.db")
    assert "is sound" in cli("verify", "m.db").err
    assert (cli.folder / "m.db").read_bytes() == before


@pytest.mark.parametrize("name", MORE)
def test_a_released_model_goes_on_learning_after_a_kill_during_its_migration(cli, shared, name):
    expected = unpack(cli, shared, name)
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_MIGRATING], cwd=cli.folder)
    assert (killed.returncode, (cli.folder / "m.db-wal").stat().st_size > 0) == (-signal.SIGKILL, True)
    assert (version(cli), contents(cli, expected)) == (1, expected)

    cli("learn", "m.db")
    assert (version(cli), contents(cli, expected)) == (FORMAT_VERSION, expected)
    cli("learn", "m.db", cli.write("more.jsonl", [MORE[name]]))
    assert contents(cli, ["records"]) == {"records": expected["records"] + 1}
    assert "format 1" not in cli("verify", "m.db").err
    with Store(cli.folder / "m.db") as store:
        table, column = {"documents": ("documents", "facts"), "graph": ("published", "arrays")}.get(
            name, ("baskets", "arrays")
        )
        assert {blob[:1] for (blob,) in store.sql.execute(f"SELECT {column} FROM {table}")} == {b"#"}


def test_a_backup_keeps_its_format_so_that_an_upgrade_can_be_undone(cli, shared):
    expected = unpack(cli, shared, "baskets")
    cli("backup", "m.db", "old.db")
    cli("learn", "m.db", cli.write("more.jsonl", [MORE["baskets"]]))
    cli("restore", "old.db", "m.db")
    assert (version(cli), contents(cli, expected)) == (1, expected)


def test_messages_that_waited_in_an_old_outbox_are_still_sent(cli, shared, broker, start):
    unpack(cli, shared, "baskets")
    with Store(cli.folder / "m.db", write=True) as old:
        old.sql.executescript(
            """CREATE TABLE outbox (
                id INTEGER PRIMARY KEY, output TEXT, needs INTEGER, key BLOB, value BLOB, headers BLOB);
            CREATE INDEX outbox_by_output ON outbox (output, id);
            INSERT INTO outbox VALUES (7, 'rejects', 0, x'6b', x'23ff', '{}'), (8, 'rejects', 0, x'6c', NULL, '{}')"""
        )
    dead = broker.create_topic()
    start(broker.create_topic(), "--rejects-topic", dead).wait(lambda: len(broker.read(dead)) == 2).stop()
    assert [(message.key, message.value) for message in broker.read(dead)] == [(b"k", b"#\xff"), (b"l", None)]
