"""Counts against brute force, and the invariants that every counter keeps."""

import doctest
from random import Random

import pytest

from rulestream import FactLearner
from rulestream.errors import UsageError
from rulestream.models.documents import learner as facts
from tests.facts.oracle import brute_force, counted, document, learned, random_documents

EVERY_RULE = {"min_count": 1, "weights": "confidence"}


def test_the_example_in_the_docstring():
    assert doctest.testmod(facts) == (0, 4)


@pytest.mark.parametrize("seed", range(8))
def test_counts_equal_brute_force(seed):
    documents = list(random_documents(seed))
    expected = brute_force(documents)
    assert expected
    assert counted(learned(documents, **EVERY_RULE)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_any_split_give_the_same_rules_and_weights(seed):
    documents, random = list(random_documents(seed, 60)), Random(seed)
    whole, streamed = learned(documents), FactLearner()
    random.shuffle(documents)
    while documents:
        size = random.randrange(1, 9)
        streamed.update(d | {"facts": d["facts"][::-1]} for d in documents[:size])
        del documents[:size]
    assert len(whole.rules()) > 20
    assert repr(list(streamed.rules())) == repr(list(whole.rules()))


def test_shards_merge_by_name():
    documents = [*random_documents(0, predicates="pq"), *random_documents(1, predicates="rq")]
    documents = [d | {"id": number} for number, d in enumerate(documents)]
    merged = learned(documents[:12], **EVERY_RULE)
    merged.counts += learned(documents[12:]).counts
    assert counted(merged) == brute_force(documents)


@pytest.mark.parametrize("window", [None, 5])
@pytest.mark.parametrize("seed", range(4))
def test_replacement_retraction_and_windows_leave_the_counts_of_what_remains(seed, window):
    random, held, messages = Random(seed), {}, []
    for arriving in random_documents(seed, 60):
        id = f"d{random.randrange(12)}"
        held.pop(id, None)
        messages.append({"id": id, "retracted": True} if random.random() < 0.2 else arriving | {"id": id})
        if "facts" in messages[-1]:
            held = dict([*held.items(), (id, arriving)][-(window or 99) :])
    for size in (1, 7, 60):
        learner = FactLearner(window=window, **EVERY_RULE)
        for start in range(0, 60, size):
            learner.update(messages[start : start + size])
        assert (len(learner), counted(learner)) == (len(held), brute_force(held.values()))


def test_retracting_everything_leaves_nothing_behind():
    learner = learned(random_documents(0))
    learner.update(random_documents(1), reviewed=True)
    learner.retract(*(f"d{number}" for number in range(12)))
    assert (len(learner.counts.count), learner.counts.schema.predicates, len(learner.rules())) == (0, (), 0)
    for table in ("documents", "mentions", "reviews"):
        assert not learner.store.sql.execute(f"SELECT * FROM {table}").fetchall()


def test_a_window_of_event_time():
    documents = [d | {"time": f"2026-03-{day:02}"} for day, d in enumerate(random_documents(0), 1)]
    assert counted(learned(documents[::-1], window="3d", **EVERY_RULE)) == brute_force(documents[-3:])
    with pytest.raises(UsageError, match="no time"):
        learned([document("late", "a p b")], window="3d")


def test_no_rule_holds_only_because_two_variables_are_equal():
    documents = [document(n, "a same_as b", "b capital c", "c country b") for n in range(50)]
    rules = {row["rule"] for row in learned(documents).rules()}
    assert rules == {"capital(X, Y) :- country(Y, X)", "country(X, Y) :- capital(Y, X)"}


def test_rarer_heads_and_the_best_supported_for_each_head():
    documents = [document(n, "a often b", *["a seldom b"] * (n < 5), *["b rare a"] * (n < 3)) for n in range(9)]
    assert {row["rule"] for row in learned(documents, heads="rarer").rules()} == {
        "seldom(X, Y) :- often(X, Y)",
        "rare(X, Y) :- often(Y, X)",
        "rare(X, Y) :- seldom(Y, X)",
    }
    best = {row["head"]: row["count"] for row in learned(documents, top_per_head=1).rules()}
    assert best == {"often": 5, "seldom": 5, "rare": 3}


def test_an_entity_with_100_000_neighbours_is_bounded_and_named():
    star = document("star", *(f"n{n} in hub" for n in range(100_000)), "hub has n0", "hub has n1")
    learner = learned([star], weights="confidence")
    assert "'hub'" in learner.remarks["hub"]
    assert {row["rule"] for row in learner.rules()} >= {"has(X, Y) :- in(Y, X)"}
    assert len(learner.query(subject="hub", min_probability=0)) == 99_998


def test_a_malformed_document_changes_nothing():
    learner = FactLearner()
    with pytest.raises(UsageError, match=r"document 1: facts\[0\].object is missing"):
        learner.update([document("good", "a p b"), {"id": "bad", "facts": [{"subject": "a", "predicate": "p"}]}])
    assert not len(learner)
