"""A record that a model refuses becomes a reject at its true position, whatever lay before it."""

import pickle
from typing import NamedTuple

import pytest

from rulestream.models.settings import Settings
from rulestream.stream.base import GroupedFormat
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from rulestream.stream.files import file as files
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource

FACT = '"subject": "{}", "predicate": "p", "object": "o"'
LONG = {"key": ["k"], "item": "v", "where": ["v!=skip"]}
CASES = {
    "baskets.csv": ({}, "", "x,{}", '"x,y"z'),
    "baskets.jsonl": ({}, "", '["x", "{}"]', "[1"),
    "long.csv": (LONG, "k,v\n", "1,{}", "1,"),
    "long.jsonl": (LONG, "", '{{"k": 1, "v": "{}"}}', "[1"),
    "events.csv": ({"where": ["event!=skip"]}, "key,time,event\n", "1,2024-01-01,{}", "1,never,x"),
    "table.csv": ({"where": ["v!=skip"]}, "k,v\n", "x,{}", "x,y,z"),
    "table.jsonl": ({"where": ["v!=skip"]}, "", '{{"k": 1, "v": "{}"}}', "[1"),
    "documents.csv": ({}, "document,subject,predicate,object\n", "{0},{0},p,o", "d,,p,o"),
    "documents.jsonl": ({}, "", '{{"id": "{0}", "facts": []}}', "[1"),
    "triples.csv": ({}, "subject,predicate,object\n", "{},p,o", "s,,o"),
    "triples.jsonl": ({}, "", "{{" + FACT + "}}", "[1"),
    "triples.nt": ({}, "# a comment\n", "<http://e/{}> <http://e/p> <http://e/o> .", "<http://e/s> ."),
}


def spelt(batch):
    return list(map(str, batch.as_lists() if isinstance(batch, Baskets) else batch))


@pytest.mark.parametrize("block", [60, 1 << 22])
@pytest.mark.parametrize("name", CASES)
def test_a_refused_record_is_rejected_at_its_line(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", block)
    options, header, record, bad = CASES[name]
    good = [record.format(value) for value in ("a", "a", "b", "skip", "c", "giant", "d", "a", "giant2", "e")]
    lines = [*header.splitlines(), *good[:4], "", bad, *good[4:]]
    (path := tmp_path / name).write_text("\n".join(lines) + "\n")
    format = Settings(format=path.stem, **options).new_format()
    rejects, kept = [], []
    for chunk in map(pickle.loads, map(pickle.dumps, FileSource(File(str(path)), format))):
        assert chunk.without({}) is chunk
        for word in ("giant2", "giant"):
            chunk = chunk.without({index: "too big" for index, text in enumerate(spelt(chunk.batch)) if word in text})
        assert "giant" not in str(getattr(chunk.batch, "names", ""))
        rejects, kept = rejects + chunk.rejects, kept + spelt(chunk.batch)
    expected = [number for number, line in enumerate(lines, 1) if "giant" in line or line == bad]
    assert [reject.position for reject in rejects] == expected
    assert [reject.reason for reject in rejects[1:]] == ["too big"] * 2
    if not (isinstance(format, GroupedFormat) and name.endswith(".csv")):
        assert [reject.raw for reject in rejects] == [lines[number - 1] for number in expected]
    assert len(kept) == 8 - ("where" in options) - 2 * (name == "documents.csv")
    assert "giant" not in str(kept)


class Record(NamedTuple):
    offset: int
    value: bytes | None
    key: bytes | None = None
    timestamp: int | None = None


def test_a_refused_message_is_rejected_at_its_offset_and_kept_for_the_rejects_topic():
    values = [b'{"a": 1}', None, b'{"giant": 2}', b"{", b'{"a": 3}']
    messages = [Record(10 + 2 * index, value) for index, value in enumerate(values)]
    decoded = Settings(format="table").new_format().from_messages(messages, JSON)
    chunk = Chunk.of_messages(messages, decoded, lambda _: "topic").without({1: "no"})
    assert [(reject.source, reject.position) for reject in chunk.rejects] == [("topic", 14), ("topic", 16)]
    assert chunk.rejected_messages == messages[2:4]
    assert (len(chunk.batch), chunk.skipped, list(chunk.batch.numbers)) == (2, 1, ["a"])


def test_records_without_a_source_are_rejected_by_index():
    chunk = Chunk(Baskets.of([["a"], ["b"]]), {}).without({1: "no"})
    assert (chunk.batch.as_lists(), chunk.rejects[0].position) == ([["a"]], 1)
    assert not len(chunk.without({0: "no"}).batch)


@pytest.mark.parametrize("ending", ["\n", ""])
def test_learn_reports_what_the_model_refused(cli, ending):
    rows = "k,v\n2,a\n" + "\n".join(f"1,{item}" for item in range(10_001)) + ending
    said = cli("learn", "m.db", cli.write("l.csv", rows), "--key", "k", "--item", "v", status=3).err
    assert "Rejected 1 record, at line 10003 of l.csv" in said
