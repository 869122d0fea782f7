"""The commands on a triples model, and triples in each form that users have them."""

import json
import subprocess
import sys
from itertools import chain

import pytest

from rulestream import Model
from rulestream.errors import RulestreamError
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import candidates
from rulestream.stream.formats.triples import TripleFormat
from rulestream.stream.records import Message
from rulestream.stream.settings import InputSettings
from tests.facts.conftest import wordnet  # noqa: F401
from tests.graph.oracle import learned, people

QUICK = ("--format", "triples", "--budget", 0.05)
CLEAN = [("Ama", "lives in", "Washington D.C.", 0.5), ("Washington D.C.", "in", 'the "US", say', None)]
FILES = {
    "plain.tsv": 'Ama\tlives in\tWashington D.C.\t0.5\nWashington D.C.\tin\tthe "US", say\n',
    "excel.csv": "\ufeffMine\r\n\r\nObject;Predicate;Subject;Confidence\r\nWashington D.C.;lives in;Ama;0,5\r\n;;;\r\n"
    '"the ""US"", say";in;Washington D.C.;\r\n',
    "kg.csv": 'head,relation,tail,confidence\nAma,lives in,Washington D.C.,50%\nWashington D.C.,in,"the ""US"", say"\n',
    "lines.jsonl": "\n".join(
        json.dumps(dict(zip(("subject", "predicate", "object", "confidence"), t, strict=True))) for t in CLEAN
    ),
}


def tsv(triples):
    return "".join("\t".join(triple) + "\n" for triple in triples)


def read(path):
    file, format = File(str(path)), TripleFormat(InputSettings(format="triples"))
    chunks = list(FileSource(file, format))
    facts = [(*fact[:3], fact[5]) for chunk in chunks for fact, _, _ in chunk.batch]
    return facts, [reject.position for chunk in chunks for reject in chunk.rejects]


@pytest.mark.parametrize("name", FILES)
def test_files_as_they_are_saved(cli, name):
    path = cli.folder / cli.write(name, FILES[name])
    assert read(path) == (CLEAN, [])
    assert name == "plain.tsv" or candidates(File(str(path)))[0] == "triples"


def test_a_header_without_a_column_is_not_taken_for_a_fact(cli):
    with pytest.raises(RulestreamError, match="no column 'object'"):
        read(cli.folder / cli.write("t.csv", "subject,predicate,confidence\na,p,0.5\n"))


def test_n_triples(cli):
    lines = [
        "# a comment, with a comma",
        "<http://x.org/a> <http://x.org/p> _:b1.",
        '_:b1\t<http://x.org/name>\t"Caf\\u00E9,  \\"Le\\" \\U0001F600 . # x"@fr-CA . # why',
        '<a> <n> "007"^^<http://www.w3.org/2001/XMLSchema#string> .',
        "<a> <p> <b>",
        '<a> <p> "\\uD800" .',
        "<a> <p> <b <c> .",
        "<a> <p> <<( <a> <p> <b> )>> .",
        "<a> <p> <b> . <a> <p> <c> .",
        "<a> <p> <> .",
    ]
    path = cli.folder / cli.write("g.nt", "\r\n".join(lines))
    blank = read(path)[0][0][2]
    assert blank.startswith("_:b1-")
    facts = [
        ("http://x.org/a", "http://x.org/p", blank),
        (blank, "http://x.org/name", 'Café,  "Le" 😀 . # x'),
        ("a", "n", "007"),
    ]
    assert read(path) == ([(*fact, None) for fact in facts], [5, 6, 7, 8, 9, 10])
    assert candidates(File(str(path)))[0] == "triples"


def test_bad_rows_and_messages_cost_only_themselves(cli):
    rows = f"a\tp\tb\na\tp\na\tp\tb\t2\na\t\tb\na\tp\tb\t1\tx\na\tp\t{'b' * 10_001}\na\tp\t\u200b\n"
    assert read(cli.folder / cli.write("bad.tsv", rows)) == ([("a", "p", "b", None)], [2, 3, 4, 5, 6, 7])
    fact = b'{"subject": "a", "predicate": "p", "object": 7'
    messages = [fact + b"}", fact + b', "retracted": true}', fact + b', "verdict": false}', fact, b'{"subject": "a"}']
    decoded = TripleFormat(InputSettings()).from_messages(
        [*map(Message, messages), Message(None, fact + b"}"), Message(None, b"k")], JSON
    )
    assert [(fact[:3], retracted) for fact, _, retracted in decoded.batch] == [
        (("a", "p", "7"), r) for r in (False, True, False, True)
    ]
    assert (list(decoded.problems), len(decoded.skipped)) == ([3, 4], 1)


def test_learn_query_evaluate_and_export(cli, shared):
    stated, missing = people(0)
    for name, triples in (("train", stated), ("test", missing[::2]), ("valid", missing[1::2])):
        cli.write(f"{name}.tsv", tsv(triples))
    cli("learn", "m.db", "train.tsv", "train.tsv", *QUICK)
    status = cli.json("status", "m.db")[0]
    assert (status["kind"], status["records"], status["predicates"]) == ("facts", len(stated), 5)
    assert "citizen_of(X, Y) :- born_in(X, Z), in(Z, Y)" in cli("rules", "m.db", "--all", "--limit", 0).out
    assert "└─ born_in(person" in cli("query", "m.db", "--predicate", "citizen_of", "--explain", "--limit", 200).out
    assert "did you mean 'land0'" in cli("query", "m.db", "--object", "Land0").err

    def score(*arguments):
        command = [sys.executable, shared / "tools/score.py", *arguments, "."]
        return subprocess.run(command, cwd=cli.folder, check=True, capture_output=True, text=True).stdout

    batch = cli("query", "m.db", "--batch", "-", "--min-probability", 0, "--output", "jsonl", stdin=score("queries"))
    expected = json.loads(score("ranks", cli.write("answers.jsonl", batch.out)))
    [scores] = cli.json("evaluate", "m.db", "test.tsv", "valid.tsv")
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["mrr"] > 0.7

    cli("import", "copy.db", cli.write("rules.pl", cli("export", "m.db", "--to", "problog").out), "--format", "triples")
    cli("learn", "copy.db", "train.tsv", "--min-count", 9999)
    new = cli.write("new.tsv", "Ama\tborn_in\ttown3\n")
    ours = {a["object"]: a for a in cli.json("infer", "m.db", new, "--min-probability", 0)}
    theirs = {a["object"]: a["probability"] for a in cli.json("infer", "copy.db", new)}
    assert {"land3", "tongue3"} <= theirs.keys()
    for name, probability in theirs.items():
        assert ours[name]["conditional_probability"] == pytest.approx(max(probability, ours[name]["probability"]))
    assert "cannot share a model" in cli.refuses("learn", "m.db", new, "--format", "documents")


def test_a_model_restored_after_a_crash_equals_an_uninterrupted_learner(tmp_path):
    stated, _ = people(0, 100)
    messages = [dict(zip(("subject", "predicate", "object"), triple, strict=True)) for triple in stated]
    messages[300:300] = [message | {"retracted": True} for message in messages[200:220]]
    settings = Settings(format="triples", budget=0.05, window="350")
    for start in range(0, len(messages), 110):
        with Writer(tmp_path / "m.db") as writer:
            writer.start(settings)
            writer.commit(Chunk([*chain(*map(settings.new_format().from_value, messages[start : start + 110]))], {}))
    with Writer(tmp_path / "m.db") as writer:
        writer.start(settings)
        assert writer.publish()["window_records"] == 330
    expected = learned(messages, window=350)
    with Store(tmp_path / "m.db") as store:
        assert [(r["rule"], r["weight"]) for r in Model(store.path).rules(all=True)] == [
            (r["rule"], r["weight"]) for r in expected.rules()
        ]
        assert Model(store.path).query() == expected.query()


@pytest.mark.usefixtures("wordnet")
def test_free_text_is_joined_and_synonyms_are_offered(cli):
    phrases = ["is located in"] * 2 + ["are located in", "Is also located in", "buys", "buys", "purchases"]
    triples = [(f"s{n}", phrase, f"o{n}") for n, phrase in enumerate([*phrases, "is eating", "is eaten"])]
    assert "Joined 2 spellings" in cli("learn", "m.db", cli.write("t.tsv", tsv(triples)), *QUICK).err
    found = cli.json("query", "m.db", "--predicate", "am located in", "--stated")
    assert [answer["predicate"] for answer in found] == ["is located in"] * 4
    assert [pair["join"] for pair in cli.json("review", "m.db")] == ["purchases=buys"]
    assert len(learned(triples, join=["purchases=buys"]).query(predicate="buys", stated=True)) == 3
    assert len(learned(triples, lemmas="off").query(predicate="are located in", stated=True)) == 1
    assert len(learned(triples).query(predicate="is eaten", stated=True)) == 1


def test_too_few_triples_name_the_threshold(cli):
    cli(
        "learn",
        "m.db",
        cli.write("few.tsv", tsv((f"a{n}", f"p{n}", f"b{n}") for n in range(40))),
        "--format",
        "triples",
    )
    assert "in 40 triples, none reaches --min-count 2" in cli("query", "m.db", "--subject", "a1").err
    assert "--depth is 1" in cli.refuses("learn", "m.db", "--depth", 2, status=2)
