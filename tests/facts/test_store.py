"""What a model of documents or triples keeps in its file: across restarts, after removals, and when it is damaged."""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import chain
from random import Random
from time import sleep

import pytest

from rulestream import Model
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts import state
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.graph import state as graph_state
from rulestream.models.graph.records import as_graph
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from tests.facts.oracle import document, fact, learned, random_documents
from tests.graph.oracle import random_triples

HOUR, START = 3600, 1_700_000_000
KINDS = ["documents", "triples"]


def settings_for(kind, **given):
    return Settings(format=kind, **({"budget": 0.02} if kind == "triples" else {}) | given)


def commit(writer, messages):
    format = writer.settings.new_format()
    records = list(map(format.from_value, messages))
    writer.commit(Chunk(list(chain(*records)) if writer.settings.input.format == "triples" else records, {}))


def learn(path, settings, *batches, publish=True):
    """Without `publish`, it is left as a kill would leave it."""
    with Writer(path) as writer:
        writer.start(settings)
        for batch in batches:
            commit(writer, batch)
        return writer.publish() | {"late": writer.model.late} if publish else None


def rules(path):
    with Store(path) as store:
        return [(r["rule"], r["count"], r["weight"]) for r in FactRuleTable(state.rules(store))]


def ordinary(kind, count):
    if kind == "documents":
        return list(random_documents(0, count))
    return [fact(" ".join(triple)) for triple in Random(0).choices(random_triples(0, 100), k=count)]


def contents(path):
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*")).lower()


@pytest.mark.parametrize("kind", KINDS)
def test_no_stray_time_expires_a_window_and_a_real_jump_does(kind, tmp_path):
    settings, path = settings_for(kind, window="1h", weights="confidence"), tmp_path / "m.db"
    times = [START + second for second in range(100)] + [START + 2 * HOUR, START + 23 * HOUR]
    times += [START + second for second in range(100, 200)] + [START - 2 * HOUR] * 3
    times += [START + 50 * HOUR + second for second in range(60)]
    stream = [message | {"time": time} for message, time in zip(ordinary(kind, len(times)), times, strict=True)]
    assert learn(path, settings, stream[:102])["window_records"] == 102
    status = learn(path, settings, stream[102:205])
    assert (status["window_records"], status["late"]) == (202, 3)
    status = learn(path, settings, stream[205:])
    assert (status["window_records"], status["late"]) == (60, 3)


@pytest.mark.parametrize("window", ["all", "40", "40s"])
@pytest.mark.parametrize("kind", KINDS)
def test_batches_and_restarts_change_nothing(kind, window, tmp_path):
    random, stream, settings = Random(1), [], settings_for(kind, window=window)
    for number, message in enumerate(ordinary(kind, 150)):
        message |= {"time": START + number + random.choice([0] * 20 + [-500, -10, 5000]) + 300 * (number > 80)}
        recent = number - random.randrange(-3, 15)
        if kind == "triples":
            stream += [message | {"confidence": random.choice([0, 0.5, 1]), "retracted": random.random() < 0.1}]
            continue
        others = [message | {"id": f"d{recent}", "reviewed": True}, {"id": f"d{recent}", "retracted": True}]
        others += [fact("a p b") | {"document": f"d{recent}", "verdict": random.random() < 0.5}]
        stream += [message, *random.sample(others, number % 3 == 0)]
    expected = learn(tmp_path / "whole.db", settings, stream)
    while stream:
        first, second = random.randrange(1, 25), random.randrange(25, 40)
        learn(tmp_path / "m.db", settings, stream[:first], stream[first:second], publish=len(stream) % 4 == 0)
        del stream[:second]
    assert learn(tmp_path / "m.db", settings) | {"published": None} == expected | {"published": None}
    assert rules(tmp_path / "m.db") == rules(tmp_path / "whole.db") != []


def test_a_repeated_triple_costs_nothing(tmp_path):
    path, triples = tmp_path / "m.db", random_triples(0, 100)
    with Writer(path) as writer:
        writer.start(settings_for("triples", weights="confidence"))
        for number in range(40):
            writer.commit(Chunk([((*triple, None, None, 1 / (1 + number)), 0, False) for triple in triples] * 100, {}))
        assert len(writer.model.learner.records.rows) == len(set(triples))
        assert writer.publish()["window_records"] == 40 * 100 * len(triples)
    assert path.stat().st_size < 2_000_000
    with Store(path) as store:
        assert set(as_graph(graph_state.snapshot(store), {}).confidence) == {1}


def secret(kind):
    types = {"subject_type": "Zanytype", "object_type": "T"}
    facts = [fact(f"Zebediah{n} {p} Zuleika{n}", **types) for n in range(3) for p in ("zebra_keeper", "p")]
    if kind == "triples":
        return facts + [fact(f"Zebediah{n} was b") | {"predicate": "was zapping at"} for n in range(3)]
    messages = [document(f"Zdossier{n}", *facts) for n in range(3)]
    verdicts = [facts[0] | {"document": f"Zdossier{n}", "verdict": True} for n in (1, 3)]
    return [*messages, messages[0] | {"reviewed": True}, *verdicts]


SECRETS = [b"zebediah", b"zuleika", b"zanytype", b"zebra", b"zdossier", b"zapping"]


@pytest.mark.parametrize("way", ["retraction", "window", "narrower window"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_name_that_has_left_is_gone_from_the_file(kind, way, tmp_path):
    path, settings, others = tmp_path / "m.db", settings_for(kind, window="50"), ordinary(kind, 70)
    learn(path, settings, others[:10], secret(kind), others[10:20])
    assert sum(name in contents(path) for name in SECRETS) == 5
    if way == "retraction":
        named = secret(kind) if kind == "triples" else [{"id": f"Zdossier{n}"} for n in range(4)]
        learn(path, settings, [message | {"retracted": True} for message in named])
    elif way == "window":
        learn(path, settings, others[20:])
    else:
        learn(path, settings_for(kind, window="5"))
    assert [name for name in SECRETS if name in contents(path)] == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_running_model_forgets_a_name_with_its_next_rules(kind, tmp_path):
    path, others = tmp_path / "m.db", ordinary(kind, 1001)
    learn(path, settings_for(kind, window="1000", weights="confidence"), secret(kind), others[:900])
    with Writer(path) as writer:
        writer.start(writer.settings)
        for start in range(900, 1001, 20):
            commit(writer, others[start : start + 20])
            writer.publish(wait=False)
        while writer.publish(wait=False)["refitting"]:
            sleep(0.01)
        writer.store.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert [name for name in SECRETS if name in contents(path)] == []


def test_no_copy_of_a_retracted_name_stays_in_a_page(tmp_path):
    path, settings, random = tmp_path / "m.db", settings_for("documents", weights="confidence"), Random(0)

    def name(number):
        return f"{random.randrange(10**6)}zz{number}zz"

    documents = [document(name(n), *(f"{name(n)} p {name(n)}" for _ in range(1 + n % 8))) for n in range(4000)]
    learn(path, settings, documents)
    learn(path, settings, [{"id": message["id"], "retracted": True} for message in documents[::2]])
    assert {int(number) % 2 for number in re.findall(rb"zz(\d+)zz", contents(path))} == {1}


def test_reviews_and_verdicts_teach_as_much_without_their_names():
    judged = list(random_documents(1, 30, entities=["Ab", "aB", "c", "d"]))
    judged += [d | {"facts": d["facts"] + [fact("c q d")], "reviewed": True} for d in judged[:20]]
    judged += [fact("c p d") | {"document": f"d{n}", "verdict": n % 2 == 0} for n in range(15, 30)]
    rest = [d | {"id": f"r{d['id']}"} for d in random_documents(0, 40)]
    for ignore_case in (False, True):
        left, held = (learned(judged + rest, window=window, ignore_case=ignore_case) for window in (40, None))
        held.counts, fitter = left.counts, left.fitter()
        named = held.fitter()
        named = replace(named, sample=fitter.sample, documents=fitter.documents)
        assert (len(fitter.judged), len(fitter.verdicts)) == (30, 15)
        assert fitter.program().rules.weight.tolist() == named.program().rules.weight.tolist()
    left.retract("d0", "d29")
    assert (len(left.fitter().judged), len(left.fitter().verdicts)) == (28, 14)


def test_a_verdict_waits_for_its_document():
    verdict = fact("b q a") | {"document": "slow", "verdict": True}
    stream = [*(document(n, "a p b") for n in range(9)), document("slow", "a p b"), document(10, "a p b")]
    assert len(learned([*stream[:6], verdict, *stream[6:]], window=5).fitter().verdicts) == 1


def verify(store, kind):
    return graph_state.snapshot(store) if kind == "triples" else StoredDocuments(store.sql).verify()


def flipped(value, bit):
    if isinstance(value, int):
        return value ^ 1 << bit % 31
    data = bytearray(value.encode() if isinstance(value, str) else value)
    data[bit // 7 % len(data)] ^= 1 << bit % 7
    return data.decode() if isinstance(value, str) else bytes(data)


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("documents", "facts id lot time reviewed"),
        ("reviews", "before after id lot"),
        ("verdicts", "id subject predicate object truth"),
        ("mentions", "entity document"),
        ("triples", "batch"),
    ],
)
def test_any_flipped_bit_is_found(table, columns, tmp_path):
    path, messages = tmp_path / "m.db", [document("d", "a p a"), document("d", "a q a", reviewed=True)]
    messages += [fact("a p a") | {"document": "d", "verdict": True}]
    kind = "triples" if table == "triples" else "documents"
    learn(path, settings_for(kind), messages if kind == "documents" else [fact("a p b")], publish=False)
    with Store(path, write=True) as store:
        for column in columns.split():
            [(value,)] = store.sql.execute(f"SELECT {column} FROM {table}")
            for bit in range(31 if isinstance(value, int) else 7 * len(value)):
                store.sql.execute(f"UPDATE {table} SET {column} = ?", [flipped(value, bit)])
                with pytest.raises(sqlite3.DatabaseError):
                    verify(store, kind)
            store.sql.execute(f"UPDATE {table} SET {column} = ?", [value])
        verify(store, kind)


def test_a_damaged_document_is_never_counted_or_answered(cli):
    path, settings = cli.folder / "m.db", settings_for("documents", weights="confidence")
    learn(path, settings, [document(n, "a p b", "b q a") for n in range(5)], publish=False)
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.execute("""UPDATE documents SET facts = CAST(replace(facts, '"q"', '"p"') AS BLOB) WHERE id = '3'""")
    assert "does not match its checksum" in cli.refuses("learn", "m.db")
    assert "does not match its checksum" in cli.refuses("query", "m.db")


@pytest.mark.parametrize(("name", "kind"), [("documents", "documents"), ("graph", "triples")])
def test_a_released_model_is_read_and_goes_on_learning(name, kind, shared, tmp_path):
    path = tmp_path / "m.db"
    path.write_bytes(gzip.decompress((shared / f"released/{name}.db.gz").read_bytes()))
    expected, before = json.loads((shared / "released/expected.json").read_text())[name], rules(path)
    with Store(path) as store:
        verify(store, kind)
        settings, answers = Settings.stored(store), Model(store.path).query(limit=5, stated=True)
    status = learn(path, settings)
    assert status | expected == status
    assert {rule[:2] for rule in rules(path)} >= {rule[:2] for rule in before}
    assert Model(path).query(limit=5, stated=True) == answers != []
    assert learn(path, settings, ordinary(kind, 3))["records"] == expected["records"] + 3
