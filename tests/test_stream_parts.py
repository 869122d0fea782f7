"""Sources, sinks, decoders and formats vary apart."""

import json
import logging
import re
import sqlite3
import subprocess
import sys
from ast import literal_eval
from threading import Event
from typing import NamedTuple

import pytest

from rulestream.models.registry import formats
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.service import daemon
from rulestream.service.daemon import Daemon
from rulestream.service.health import Health
from rulestream.service.metrics import Metrics
from rulestream.service.outputs import Outputs
from rulestream.service.rule_watch import RuleWatch
from rulestream.stream.base import Decoder, Sink, Source
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from rulestream.stream.records import Message

FACT = {"subject": "a", "predicate": "p", "object": 7}
RECORDS = {
    "baskets": [["milk", 7], {"Items": ["tea"], "time": "2026-03-04"}],
    "long": [{"key": 1, "event": "milk"}, {"key": 2, "event": "tea"}],
    "events": [{"key": "a", "event": "start", "time": 5}, {"key": "a", "event": "stop", "time": 6}],
    "sequences": [{"key": "a", "event": "start", "time": 5}, {"key": "a", "event": "stop", "time": 6}],
    "table": [{"age": 39, "plan": "basic"}, {"paid": True, "plan": None}],
    "documents": [{"id": "d", "facts": [FACT]}, {"id": "d", **FACT, "verdict": False}],
    "triples": [FACT, FACT | {"retracted": True}],
}


class Literals(Decoder):
    """Python's literals, which are not JSON."""

    def parse(self, data):
        try:
            return literal_eval(data.decode())
        except SyntaxError:
            raise ValueError("it is no literal") from None


def contents(batch):
    if isinstance(batch, Baskets):
        return batch.as_lists(), batch.times.tolist(), batch.keys, batch.numbers.columns, batch.numbers.data.tolist()
    return batch


@pytest.mark.parametrize("name", formats())
def test_every_format_reads_another_encoding_as_it_reads_json(name):
    def read(decoder, encode):
        values = [encode(record).encode() for record in (*RECORDS[name], "no record")]
        messages = [*map(Message, values), Message(b"{"), Message(None, encode(FACT).encode() * (name == "triples"))]
        settings = Settings(format=name, **{"key": ["key"], "item": "event"} if name == "long" else {})
        return settings.new_format().from_messages(messages, decoder)

    found, expected = read(Literals(), repr), read(JSON, json.dumps)
    assert len(found.batch) == 2 + (name == "triples")  # whose null retracts the fact in its key
    assert contents(found.batch) == contents(expected.batch)
    assert (list(found.problems), found.skipped) == ([2, 3], expected.skipped)
    assert found.problems[3] == "it is no literal"


class Logged(NamedTuple):
    value: bytes
    offset: int
    key: None = None
    timestamp: None = None


class ListSource(Source):
    """Gives two messages at a time, and stops the daemon at the end."""

    def __init__(self, values, format, positions, stopping):
        self.values, self.format, self.stopping = values, format, stopping
        self.offset, self.acknowledged = positions.get("list://a", {"offset": 0})["offset"], None

    def poll(self):
        messages = [Logged(value, offset) for offset, value in enumerate(self.values)][self.offset :][:2]
        if not messages:
            self.stopping.set()
            return None
        self.offset += len(messages)
        chunk = Chunk.of_messages(messages, self.format.from_messages(messages, Literals()), lambda _: "list://a")
        chunk.positions["list://a"] = {"offset": self.offset}
        return chunk

    def acknowledge(self):
        self.acknowledged = self.offset


class ListSink(Sink):
    def __init__(self):
        self.messages = []

    def send(self, messages):
        self.messages += messages


def run_daemon(path, values, sink):
    settings, stopping, health = Settings(format="baskets"), Event(), Health()
    with Writer(path) as writer:
        writer.start(settings)
        source = ListSource(values, settings.new_format(), writer.positions, stopping)
        outputs, watch = Outputs(writer.store, {"rejects": sink}), RuleWatch(path, topic=None)
        Daemon(source, writer, outputs, watch, health, Metrics(path, health), stopping).run()
    assert (source.acknowledged, health.troubles) == (len(values), {})


def test_the_daemon_runs_over_any_source_and_sink_and_resumes(cli):
    values, sink = [b"['milk', 'tea']"] * 12 + [b"['milk'"] + [b"['milk', 'tea']"] * 8, ListSink()
    run_daemon(cli.folder / "m.db", values[:15], sink)
    run_daemon(cli.folder / "m.db", values, sink)
    assert [row["count"] for row in cli.json("itemsets", "m.db") if len(row["items"]) == 2] == [20]
    assert [(key, value, headers["reason"]) for key, value, headers in sink.messages] == [
        (b"a/12", b"['milk'", "it is no literal")
    ]


@pytest.mark.parametrize("part", ["disk", "memory"])
def test_a_write_that_fails_for_want_of_space_is_tried_again(cli, monkeypatch, caplog, part):
    full = sqlite3.OperationalError("the disk is full")
    full.sqlite_errorcode = sqlite3.SQLITE_FULL
    errors, commit = [full if part == "disk" else MemoryError()] * 2, Writer.commit

    def failing(writer, chunk):
        committed = commit(writer, chunk)
        if errors:
            raise errors.pop()
        return committed

    monkeypatch.setattr(Writer, "commit", failing)
    monkeypatch.setattr(daemon, "LONGEST_WRITE_RETRY_SECONDS", 0)
    monkeypatch.setattr(logging.getLogger("rulestream"), "handlers", [caplog.handler])
    run_daemon(cli.folder / "m.db", [b"['milk', 'tea']"] * 4, ListSink())
    assert cli.json("status", "m.db")[0]["records"] == 4
    assert {record.part for record in caplog.records if record.msg == "trouble"} == {part}


def test_a_command_that_only_reads_a_model_loads_no_library_of_the_stream(cli):
    cli("learn", "m.db", cli.write("b.jsonl", [["milk", "tea"]] * 20))
    command = [sys.executable, "-X", "importtime", "-m", "rulestream", "rules", "m.db"]
    imports = subprocess.run(command, cwd=cli.folder, check=True, capture_output=True, text=True).stderr
    assert "cyclopts" in imports
    assert not re.findall(r"\b(kafka|pyoxigraph|rapidfuzz|tenacity)\b", imports)
