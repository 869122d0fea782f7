"""What holds for every kind of model, through every interface."""

import json
import pickle
import random
import subprocess
import sys
from collections.abc import Callable
from itertools import islice, pairwise
from typing import NamedTuple

import pandas
import pytest

import rulestream
from rulestream import AssociationLearner, FactLearner, GraphLearner, RuleClassifier, RulestreamError, SequenceLearner
from rulestream.models import registry
from rulestream.models.results import json_ready
from rulestream.models.settings import Settings
from tests.daemon import Server
from tests.service.streams import ordinary


class Case(NamedTuple):
    settings: dict
    learn: Callable
    """Gives the learner of these records, or else adds them to the one that it is given."""
    question: tuple
    """A command, its arguments, its keywords in Python, and its parameters over HTTP."""

    @property
    def records(self):
        return list(map(json.loads, islice(ordinary(self.settings["format"]), 900)))


def baskets(records, learner=None):
    learner = learner or AssociationLearner(window="10m")
    return learner.update([record["items"] for record in records], time=[record["time"] for record in records])


def events(records, learner=None):
    learner = learner or AssociationLearner(gap="30m", window="3m")
    return learner.update(pandas.DataFrame(records), key="key", item="event", time="time")


def sequences(records, learner=None):
    return (learner or SequenceLearner(within="1m", window="3m")).update(pandas.DataFrame(records))


def table(records, learner=None):
    return (learner or AssociationLearner(cuts={"calls": [5]})).update(pandas.DataFrame(records))


def classifier(records):
    rows = pandas.DataFrame(records)
    return RuleClassifier(tune=False).fit(rows.drop(columns="churn"), rows["churn"])


def documents(records, learner=None):
    return (FactLearner(window=500) if learner is None else learner).update(records)


def graph(records, learner=None):
    return (GraphLearner(budget=0.05) if learner is None else learner).update(records)


RECOMMEND = "recommend", ["gin"], {"basket": ["gin"], "limit": None}, {"item": "gin"}
PATTERN = {"predicate": "citizen_of", "min_probability": 0.001}
QUERY = "query", ["--predicate", "citizen_of", "--min-probability", 0.001], PATTERN, PATTERN
ROWS = [{"plan": "basic", "calls": 9, "bill": 50}, {"plan": "gold", "calls": 1, "bill": 50}]
CASES = {
    "baskets": Case({"format": "baskets", "window": "10m"}, baskets, RECOMMEND),
    "events": Case({"format": "events", "window": "3m"}, events, RECOMMEND),
    "sequences": Case({"format": "sequences", "within": "1m", "window": "3m"}, sequences, RECOMMEND),
    "table": Case({"format": "table", "cuts": "calls=5"}, table, ("rules", ["--all"], {"all": True}, {"all": True})),
    "classes": Case(
        {"format": "table", "target": "churn=yes"},
        classifier,
        ("predict", ["rows.jsonl"], {"records": ROWS}, {"body": ROWS}),
    ),
    "documents": Case({"format": "documents", "window": 500}, documents, QUERY),
    "graph": Case({"format": "triples", "budget": 0.05}, graph, QUERY),
}


def cases(*but):
    names = [name for name in CASES if name not in but]
    return pytest.mark.parametrize("case", [CASES[name] for name in names], ids=names)


def learned(path, case, *parts):
    model = rulestream.open(path)
    for part in parts or [case.records]:
        model.learn(part, **case.settings)
    return model


def split(records, seed):
    ends = sorted(random.Random(seed).sample(range(1, len(records)), 3))
    return [records[first:end] for first, end in pairwise([0, *ends, len(records)])]


def rows(table):
    found = json.loads(json.dumps(list(map(json_ready, table.head(None)))).replace("NaN", "null"))
    assert found
    return found


def rules_of(learner):
    return rows(learner.rules_ if isinstance(learner, RuleClassifier) else learner.rules())


def every_rule(model):
    """A facts model hides its weak rules, and its learner does not."""
    return rows(model.rules(all=model.status()["kind"] == "facts"))


def test_every_kind_has_a_case():
    kinds = [Settings(**case.settings).kind for case in CASES.values()]
    assert all(kind in kinds for kind in registry.kinds())


@cases()
def test_batches_and_restarts_change_nothing(case, tmp_path):
    whole, parts = learned(tmp_path / "a.db", case), learned(tmp_path / "b.db", case, *split(case.records, 0))
    assert rows(parts.rules(all=True)) == rows(whole.rules(all=True))


@cases()
def test_a_restored_backup_goes_on_as_if_nothing_had_happened(case, tmp_path):
    first, rest = case.records[:600], case.records[600:]
    model = learned(tmp_path / "m.db", case, first)
    model.backup(tmp_path / "backup.db")
    expected = rows(learned(model.path, case, rest).rules())
    learned(model.path, case, first[:100])
    model.restore(tmp_path / "backup.db")
    assert "is sound" in model.verify()
    assert rows(learned(model.path, case, rest).rules()) == expected


@cases("classes")
def test_a_learner_takes_any_split_and_is_pickled_between(case, tmp_path):
    learner = None
    for part in split(case.records, 1):
        updated = case.learn(part, learner)
        assert learner is None or updated is learner
        updated.rules()
        learner = pickle.loads(pickle.dumps(updated))
    assert rules_of(learner) == rules_of(case.learn(case.records)) == every_rule(learned(tmp_path / "m.db", case))


@cases("classes")
def test_a_saved_learner_opens_and_goes_on_learning(case, tmp_path):
    learner = case.learn(case.records[:600])
    for _ in range(2):
        learner.save(tmp_path / "m.db")
    model = rulestream.open(tmp_path / "m.db")
    assert every_rule(model) == rules_of(learner)
    model.learn(case.records[600:])
    assert every_rule(model) == rules_of(case.learn(case.records))
    with pytest.raises(RulestreamError, match="has learned records of its own"):
        learner.save(model.path)


def test_a_saved_classifier_predicts_alike_until_the_model_has_as_many_rows(tmp_path):
    records = CASES["classes"].records
    first = pandas.DataFrame(records[:400]).rename(columns={"calls": "Calls"})
    fitted, new = pickle.loads(pickle.dumps(classifier(first))), first.drop(columns="churn")
    fitted.save(tmp_path / "m.db")
    model = rulestream.open(tmp_path / "m.db")
    for part in ([], records[400:500]):
        model.learn(part)
        assert model.predict(new)["probability"] == pytest.approx(fitted.predict_proba(new)[:, 1].tolist())
    model.learn(records[500:])
    assert rows(model.rules()) == rows(learned(tmp_path / "b.db", CASES["classes"], records[400:]).rules())


@cases()
def test_results_index_slice_and_pickle(case, tmp_path):
    model, (command, _, keywords, _) = learned(tmp_path / "m.db", case), case.question
    for found in (model.rules(), getattr(pickle.loads(pickle.dumps(model)), command)(**keywords)):
        listed, column = rows(found), found.columns[0]
        assert [found[0][column], found[-1][column]] == [listed[0][column], listed[-1][column]]
        assert list(found[column]) == [row[column] for row in listed] == found.to_pandas()[column].tolist()
        assert rows(found[::-2]) == listed[::-2]
        assert rows(pickle.loads(pickle.dumps(found))) == listed
        with pytest.raises(IndexError):
            found[len(found)]


@cases()
def test_python_the_command_and_http_agree(case, cli):
    model, (command, arguments, keywords, parameters) = learned(cli.folder / "m.db", case), case.question
    cli.write("rows.jsonl", ROWS)
    server = Server(cli.folder, "serve", "m.db")
    try:
        assert [model.status()] == cli.json("status", "m.db") == [server.wait_until_ready().get("/api/status").json]
        assert rows(model.rules()) == cli.json("rules", "m.db") == server.get("/api/rules", limit=10_000).json
        over_http = server.get(f"/api/{command}", **parameters, **{} if "body" in parameters else {"limit": 10_000})
        assert rows(getattr(model, command)(**keywords)) == cli.json(command, "m.db", *arguments) == over_http.json
    finally:
        server.stop()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: AssociationLearner(min_support="1%"), "`min_support` takes a number, not '1%'"),
        (lambda: AssociationLearner(min_support=20), "`min_support` is a share .* `min_count` takes a count"),
        (lambda: AssociationLearner().rules(min_conf=0.5), "`min_conf` does not apply .* mean `min_confidence`"),
        (lambda: AssociationLearner().itemsets(closed="yes"), "`closed` takes True or False"),
        (lambda: AssociationLearner(gap=30), "`gap` takes text, not 30"),
        (lambda: AssociationLearner(cuts=["a=5"]), "`cuts` takes a dict"),
        (lambda: AssociationLearner().update(5), "give a list of baskets"),
        (lambda: AssociationLearner().update([["a"]], time="t"), "`time` takes a time for each record"),
        (lambda: AssociationLearner().recommend("a", limit=-1), "`limit` is a number of rows"),
        (lambda: rulestream.open("m.db").learn([{"a": 1}], cuts={"a": [5]}), "`cuts` takes a list of text"),
        (lambda: rulestream.open("m.db").learn([["a"]], beta=-1), "`beta` must be above 0"),
        (lambda: rulestream.open("m.db").learn([["a"]], tune_every="x"), "`tune_every` takes a span"),
        (lambda: FactLearner(heads="rare"), "`heads` takes 'all' or 'rarer', not 'rare'"),
        (lambda: FactLearner().update("news.jsonl"), "give a document or a list of them"),
        (lambda: GraphLearner().query(subjects="a"), "did you mean `subject`"),
        (lambda: GraphLearner(budget=100), "`budget` is from"),
        (lambda: RuleClassifier(max_rules=0).fit([[0], [1]], [0, 1]), "`max_rules` is from"),
        (lambda: RuleClassifier(positive="y").fit([[0], [1]], [0, 1]), "`positive` is one of y's classes"),
        (lambda: rulestream.open("m.db").learn([["a"]], budget=2), "`budget` does not apply to baskets"),
        (lambda: rulestream.open("m.db").learn([["a"], 5]), "record 1"),
        (lambda: rulestream.open("m.db").rules(), "there is no model at m.db"),
    ],
)
def test_a_wrong_argument_is_named_as_the_caller_wrote_it(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RulestreamError, match=message):
        call()
    assert not (tmp_path / "m.db").exists()


def test_importing_everything_needs_no_extra():
    absent = "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'pandas', 'pyarrow', 'distributed']))"
    subprocess.run([sys.executable, "-c", f"{absent}\nfrom rulestream import *\nFactLearner, Model"], check=True)
