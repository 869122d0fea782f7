"""The commands on a facts model, and documents in each form that users have them."""

import json

import pytest

import rulestream
from rulestream.samples.facts import TODAY, news
from tests.facts.oracle import document, fact, learned, random_documents


@pytest.fixture(scope="module")
def news_model(tmp_path_factory):
    model = rulestream.open(tmp_path_factory.mktemp("news") / "m.db")
    model.learn([*news(), TODAY])
    return model


@pytest.fixture
def model(cli, news_model):
    news_model.backup(cli.folder / "m.db")
    cli.write("news.jsonl", [*news(), TODAY])
    return "m.db"


def test_infer_query_and_explain(cli, model):
    inferred = cli.json("infer", model, cli.write("today.json", json.dumps(TODAY, indent=2)))
    assert [(f["subject"], f["predicate"], f["object"]) for f in inferred[:2]] == [
        ("Ama Mensah", "citizen_of", "Ghana"),
        ("Ivo Novak", "citizen_of", "Croatia"),
    ]
    assert cli.json("query", model, "--document", "today") == inferred
    assert cli.json("query", model, "--subject", "Ama Mensah", "--predicate", "citizen_of") == inferred[:1]
    assert len(cli.json("query", model, "--document", "today", "--stated")) == len(inferred) + 3
    assert "└─ led_by(Ghana, Ama Mensah)  stated" in cli("query", model, "--object", "Ghana", "--explain").out
    assert cli.json("status", model)[0]["records"] == 301

    cli.write("patterns.jsonl", [{"subject": "nobody"}, {"predicate": "employs"}, {"object": "Ghana"}])
    assert [f["query"] for f in cli.json("query", model, "--batch", "patterns.jsonl", "--limit", 2)] == [1, 1, 2]


def test_an_empty_result_says_why(cli, model):
    assert "did you mean 'Ama Mensah'" in cli("query", model, "--subject", "ama mensa").err
    assert "did you mean 'Ghana'" in cli("query", model, "--object", "GHANA").err
    assert "did you mean 'citizen_of'" in cli("query", model, "--predicate", "citizenOf").err
    assert "--min-probability 0.999" in cli("query", model, "--object", "Ghana", "--min-probability", 0.999).err
    assert "below --min-count 999" in cli("rules", model, "--min-count", 999).err
    cli("learn", "few.db", cli.write("few.jsonl", [document(n, f"a p{n} b") for n in range(40)]))
    assert "--min-count 2" in cli("rules", "few.db").err
    assert "--min-count 2" in cli("infer", "few.db", "few.jsonl").err


def test_a_restored_model_equals_an_uninterrupted_learner(cli):
    documents = list(random_documents(0, 90, entities="abcdAB"))
    cli("learn", "m.db", cli.write("1.jsonl", documents[:50]), "--weights", 0.5)
    cli("learn", "m.db", cli.write("2.jsonl", documents[30:]))
    cli("learn", "m.db", "--weights", "fitted", "--ignore-case", "--min-count", 3, "--window", 70, "--discard")
    expected = learned(documents, ignore_case=True, min_count=3, window=70).rules()
    found = cli.json("rules", "m.db", "--all")
    assert [(rule["rule"], rule["count"], rule["weight"]) for rule in found] == [
        (rule["rule"], rule["count"], rule["weight"]) for rule in expected
    ]


def test_rows_docred_and_json_give_the_same_rules(cli):
    city = "Washington D.C."
    facts = [("U.S.", "capital", city), (city, "country", "U.S.")]
    rows = [f"{n};{';'.join(triple)};0,9" for triple in facts for n in range(3)]
    vertices = [[{"name": "U.S."}, {"name": "America"}], [{"name": city}]]
    labels = [{"h": 0, "r": "capital", "t": 1}, {"h": 1, "r": "country", "t": 0}]
    named = [dict(zip(("subject", "predicate", "object"), triple, strict=True)) for triple in facts]
    files = {
        "a.jsonl": ([document(n, *named) for n in range(3)], {}),
        "b.csv": ("\r\n".join(["Export", "Story;Subject;Predicate;Object;Confidence", *rows]), {"key": "story"}),
        "c.tsv": ("document\tsubject\tpredicate\tobject\n" + "\n".join(r[:-4].replace(";", "\t") for r in rows), {}),
        "d.json": (json.dumps([{"title": f"t{n}", "vertexSet": vertices, "labels": labels} for n in range(3)]), {}),
    }
    for name, (content, options) in files.items():
        model = rulestream.open(cli.folder / f"{name}.db")
        model.learn(cli.folder / cli.write(name, content), **options)
        rules = {rule["rule"]: rule["count"] for rule in model.rules(all=True)}
        assert rules == {"capital(X, Y) :- country(Y, X)": 3, "country(X, Y) :- capital(Y, X)": 3}
    assert {f["probability"] >= 0.9 for f in cli.json("query", "b.csv.db", "--stated")} == {True}


def test_bad_documents_are_rejected_and_their_neighbours_learned(cli):
    bad = {
        "facts[0].confidence": document("a", fact("a p b", 90)),
        "facts[0].subject": document("b", fact("a p b") | {"subject": " "}),
        "facts[0].predicate": document("b", fact("a p b") | {"predicate": "\x1f"}),
        "id is missing": {"facts": []},
        "id should be text": {"id": [1], "facts": []},
        "facts is missing": {"id": "c"},
        "verdict": fact("a p b") | {"document": "a", "verdict": "maybe"},
        "vertexSet": {"title": "t", "vertexSet": [], "labels": [{"h": 0, "r": "p", "t": 1}]},
    }
    cli("learn", "m.db", cli.write("d.jsonl", [*random_documents(0), *bad.values()]), status=3)
    assert cli.json("status", "m.db")[0]["window_records"] == 12
    for expected, reject in zip(bad, cli.json("rejects", "m.db"), strict=True):
        assert expected in reject["reason"]


def test_review_picks_doubtful_documents_and_status_says_what_a_probability_means(cli, model):
    assert "stream alone" in cli.json("status", model)[0]["probability"]
    stories = {story["id"]: story for story in [*news(), TODAY]}
    picked = cli.json("review", model, "--limit", 12)
    assert all(one["inferred"] for one in picked)
    assert len({stories[one["document"]]["facts"][0]["predicate"] for one in picked}) > 1
    cli("learn", model, cli.write("checked.jsonl", [stories[one["document"]] for one in picked]), "--reviewed")
    [status] = cli.json("status", model)
    assert (status["reviews"], "reviews (12)" in status["probability"]) == (12, True)
    assert not {one["document"] for one in picked} & {one["document"] for one in cli.json("review", model)}


def test_a_review_with_nothing_to_compare_is_pointed_out(cli, model):
    assert "no earlier version" in cli("learn", model, cli.write("r.jsonl", [document("new")]), "--reviewed").err
    assert cli.json("status", model)[0]["reviews"] == 0


def test_without_wordnet_it_learns_and_only_its_schemes_are_refused(cli):
    elsewhere, file = {"XDG_CACHE_HOME": str(cli.folder), "HOME": str(cli.folder)}, cli.write("d.jsonl", list(news()))
    assert "rulestream wordnet" in cli.refuses("learn", "m.db", file, "--weights", "wup-avg", env=elsewhere)
    cli("learn", "m.db", file, env=elsewhere)
    assert {rule["wordnet"] for rule in cli.json("rules", "m.db")} == {None}


def test_the_model_keeps_its_labels(cli, wordnet):
    model = rulestream.open(cli.folder / "m.db")
    labels = cli.folder / cli.write("labels.csv", "P22,father\nP40,child\n")
    model.learn([document(n, "a P22 b", "b P40 a") for n in range(3)], labels=str(labels))
    labels.unlink()
    model.learn(weights="wup-max")
    assert min(model.rules()["weight"]) > 0.8


def test_reading_commands_load_no_heavy_library(cli, model):
    for command in (["rules"], ["query"], ["check"], ["infer", "news.jsonl"], ["export", "--to", "problog"]):
        imports = cli(command[0], model, *command[1:], env={"PYTHONPROFILEIMPORTTIME": "1"}).err
        loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
        assert "numpy" in loaded
        assert not loaded & {"numba", "nltk", "kafka", "scipy"}
