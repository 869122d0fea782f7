"""Debezium's change events and Kafka Connect's envelope, without a broker. tests/broker has the real ones."""

import json
import random

import pytest

from rulestream.models.graph.records import TripleWindow
from rulestream.models.graph.state import snapshot
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.rules.relational.graph.edges import unpacked
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from rulestream.stream.facts import Retraction
from rulestream.stream.files.file import File
from rulestream.stream.formats.detection import detect
from rulestream.stream.records import Message
from rulestream.stream.settings import InputSettings
from rulestream.stream.windows import Window

START = 1_767_225_600_000


def stated(model):
    """The facts in a graph's window."""
    with Store(model) as store:
        return _facts(TripleWindow(Window(), False).restore(**snapshot(store)))


def _facts(records):
    entities, predicates = records.entities.names, records.predicates.names
    parts = zip(*unpacked(records.rows["fact"]), strict=True)
    return {(entities[subject], predicates[step // 2], entities[object]) for subject, step, object in parts}


def event(op, before=None, after=None, key=None, time=START):
    value = {"before": before, "after": after, "source": {"connector": "x", "table": "knows", "ts_ms": time}, "op": op}
    return Message(json.dumps(value).encode(), None if key is None else json.dumps({"id": key}).encode())


def fact(subject, object, **more):
    return {"subject": subject, "predicate": "p", "object": object, **more}


def read(messages, **settings):
    return Settings(**settings).new_format().read(messages, JSON)


def learn(path, batches, **settings):
    """The facts in the window, the totals, and the number of rows that the model remembers."""
    settings = Settings(format="triples", **settings)
    with Writer(path) as writer:
        writer.start(settings)
        for messages in batches:
            decoded = settings.new_format().read(messages, JSON)
            assert not decoded.problems
            writer.commit(Chunk(decoded.batch, {}, skipped=len(decoded.skipped), unapplied=decoded.unapplied))
            writer.model._table_rows().expire()
        [(rows,)] = writer.store.sql.execute("SELECT count(*) FROM table_rows")
        return _facts(writer.model.learner.records), dict(writer.totals), rows


def history(rng, keyed):
    """Change events with the key alone or with the old values alone, and the table that they leave."""
    table, messages = {}, []
    for step in range(400):
        id, row = rng.randrange(30), fact(f"s{rng.randrange(4)}", rng.choice(["a", "b", "c", None]))
        op = "c" if id not in table else rng.choice("uud")
        before, after = None if keyed else table.get(id), None if op == "d" else row
        messages.append(event(op, before, after, id if keyed else None, START + 1000 * step))
        table[id] = after
        if op == "d":
            del table[id]
            messages += [Message(rng.choice([None, b"null"]), messages[-1].key)] * keyed
    return messages, {(row["subject"], "p", row["object"]) for row in table.values() if row["object"]}


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("window", ["all", "15", "20s"])
def test_a_graph_follows_its_table_however_the_events_are_cut(tmp_path, keyed, window):
    messages, table = history(random.Random(0), keyed)
    whole = learn(tmp_path / "whole.db", [messages], window=window)
    assert whole == learn(tmp_path / "cut.db", [messages[at : at + 3] for at in range(0, 600, 3)], window=window)
    assert whole[0] == table if window == "all" else whole[2] <= 20


def test_events_that_come_twice_and_updates_of_other_columns_add_no_record(tmp_path):
    insert, update = event("c", None, fact("a", "b"), 1), event("u", None, fact("a", "b", visits=2), 1)
    facts, totals, _ = learn(tmp_path / "m.db", [[insert, insert, update]])
    assert (facts, totals["records"], totals["skipped"]) == ({("a", "p", "b")}, 1, 2)


def test_old_values_retract_what_a_file_has_taught_and_without_them_a_change_is_counted(tmp_path):
    plain = [Message(json.dumps(fact("a", object)).encode()) for object in "bcd"]
    changes = [event("u", fact("a", "b"), fact("a", "x"), 1), event("d", fact("a", "c"))]
    untold = [event("u", None, fact("a", "y")), event("d", {"id": 3}), event("t")]
    facts, totals, _ = learn(tmp_path / "m.db", [plain, changes, untold])
    assert (facts, totals["unapplied"]) == ({("a", "p", "x"), ("a", "p", "d")}, 3)


def test_a_row_with_a_list_states_a_fact_for_each_element_and_paths_reach_the_envelope(tmp_path):
    rows = ({"name": "a", "friends": list(friends)} for friends in ("bc", "cd"))
    messages = [event(op, None, row, 1) for op, row in zip("cu", rows, strict=True)]
    names = {"subject": "after.name", "predicate": "source.table", "object": "payload.after.friends[]"}
    assert learn(tmp_path / "m.db", [messages], **names)[0] == {("a", "knows", "c"), ("a", "knows", "d")}


def test_a_document_is_replaced_renamed_and_retracted():
    def row(slug):
        return {"id": 1, "slug": slug, "facts": [fact("a", "b")]}

    messages = [event("u", None, row("x"), 1), event("u", row("x"), row("y"), 1), event("d", row("y"), None, 1)]
    by_slug = read([*messages, event("d", {"id": 1, "slug": None}, None, 1)], format="documents", key=["slug"])
    assert [(type(change) is Retraction, change.id) for change in by_slug.batch] == [
        (False, "x"),
        (True, "x"),
        (False, "y"),
        (True, "y"),
    ]
    assert by_slug.problems == {3: "its slug is missing or empty"}
    by_key = read([event("d", None, None, 1), Message(None, b'{"schema": null, "payload": 1}')], format="documents")
    assert by_key.batch == [Retraction("1")] * 2


@pytest.mark.parametrize("flattened", [False, True])
def test_baskets_learn_inserts_and_never_an_update_or_a_delete(flattened):
    row = {"items": ["tea"]}
    messages = [event("r", None, row), event("c", None, row), event("u", row, row), event("d", row)]
    if flattened:
        messages = [Message(json.dumps(row | {"__op": op}).encode(), None, START) for op in "rcud"]
    decoded = read([*messages, Message(None, b"1")], format="baskets")
    assert (decoded.batch.times.tolist(), decoded.skipped, decoded.unapplied) == ([START] * 2, [2, 3, 4], 2)


def test_the_row_in_a_files_envelopes_shows_its_format(cli):
    payload = json.loads(event("c", None, fact("a", "b")).value)
    file = File(str(cli.folder / cli.write("dump.jsonl", [{"schema": None, "payload": payload}, payload])))
    assert detect(file, InputSettings(), None) == "triples"


def test_records_that_only_resemble_an_envelope_are_read_as_they_are():
    rows = [{"op": "u", "before": "x", "after": "y"}, {"schema": "public", "payload": "z"}, {"__v": "w"}]
    decoded = read([Message(json.dumps(row).encode()) for row in rows], format="table")
    assert list(map(len, decoded.batch.as_lists())) == [3, 2, 1]


def test_a_payload_that_does_not_fit_its_schema_is_a_reject():
    price = {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
    schema = {"type": "struct", "fields": [price | {"parameters": {"scale": "2"}}]}
    envelopes = [(schema, {"price": "+x4="}), (schema, {"price": "?"}), (schema, [1]), ({"fields": [1]}, {})]
    values = [json.dumps({"schema": schema, "payload": payload}).encode() for schema, payload in envelopes]
    decoded = read(list(map(Message, values)), format="table")
    assert (decoded.batch.numbers["price"].tolist(), list(decoded.problems)) == ([-12.5], [1, 2, 3])
