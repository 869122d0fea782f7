"""Counts against every binding, and the invariants of a counter."""

import random

import numpy as np
import pytest

from rulestream import GraphLearner
from rulestream.rules.relational.graph import counts
from tests.graph.oracle import Facts, learned, people, random_triples, rules_of, short_counts


@pytest.fixture
def always_updating(monkeypatch):
    """On graphs this small, counting again would be chosen every time."""
    monkeypatch.setattr(counts, "_WORTH_UPDATING", 1e9)


@pytest.mark.parametrize("seed", range(5))
def test_short_paths_are_counted_exactly(seed):
    triples = random_triples(seed, 90)
    assert short_counts(learned(triples, min_count=1)) == Facts(triples).short_counts()


@pytest.mark.parametrize("seed", range(8))
def test_updates_keep_the_counts_exact(seed, always_updating, monkeypatch):
    draw, learner, held = random.Random(seed), GraphLearner(min_count=1), set()
    learner.counts()
    monkeypatch.setattr(counts, "_recounted", None)
    for step in range(12):
        new, gone = (
            random_triples(100 * seed + step, draw.randrange(1, 30), 9),
            draw.sample(sorted(held), len(held) // 4 * (step % 2)),
        )
        learner.retract(gone)
        learner.update(new)
        held = held - {*gone} | {*new}
        assert short_counts(learner) == Facts(held).short_counts()
    learner.retract(sorted(held - {("e1", "p", "e2")}))
    learner.update([("e1", "p", "e2")])
    assert learner.counts().count.tolist() == [1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_long_paths_and_constants_are_counted_exactly(seed):
    triples = random_triples(seed, 70, entities=25, predicates="pq")
    table, facts = learned(triples, weights="confidence", budget=1).rules(), Facts(triples)
    rules = rules_of(table)
    assert not table.rules.sampled.any()
    assert {len(rule.steps) for rule in rules} >= {1, 2, 3, 4, 5}
    assert {bool(rule.constants.end) for rule in rules if any(rule.constants)} == {False, True}
    assert [rule.counts for rule in rules] == list(map(facts.counts, rules))


def test_costly_counts_are_sampled_and_marked():
    triples = random_triples(0, 1500, entities=100, predicates="pq")
    table, facts = learned(triples, weights="confidence", budget=0.5).rules(), Facts(triples)
    sampled = [rule for rule, marked in zip(rules_of(table), table.rules.sampled, strict=True) if marked]
    assert min(len(rule.steps) for rule in sampled) == 3
    for rule in [rule for rule in sampled if len(rule.steps) == 3][:3]:
        assert rule.counts == pytest.approx(facts.counts(rule), rel=0.35)


def test_order_batches_repeats_and_threads_change_nothing():
    triples, _ = people(0)
    shuffled = random.Random(1).sample(triples + triples[:99], len(triples) + 99)
    other = GraphLearner(budget=0.05, threads=2)
    for start in range(0, len(shuffled), 40):
        other.update([*shuffled[start : start + 40], ("x", "brief", f"y{start}")])
        other.counts()
        other.retract([("x", "brief", f"y{start}")])
    assert rules_of(other.rules()) == rules_of(learned(triples, threads=1).rules())
    assert other.rules()["weight"].tolist() != learned(triples, seed=1).rules()["weight"].tolist()


@pytest.mark.parametrize("window", [50, "50s"])
def test_a_window_holds_the_latest_records(window, always_updating):
    triples, learner = random_triples(0, 300, entities=8), GraphLearner(window=window, min_count=1)
    messages = [{"subject": s, "predicate": p, "object": o, "time": 1e9 + n} for n, (s, p, o) in enumerate(triples)]
    for end in range(30, 301, 30):
        learner.update(messages[end - 30 : end])
        assert short_counts(learner) == Facts(triples[max(end - 50, 0) : end]).short_counts()
    assert len(learner) == 50


def test_names_that_left_the_window_are_freed():
    learner = GraphLearner(window=100, min_count=1)
    for start in range(0, 5000, 50):
        learner.update((f"a{n // 2}", f"{'pq'[n % 2]}{n // 20}", f"b{n // 2}") for n in range(start, start + 50))
        learner.counts()
    assert len(learner.records.entities) < 400
    assert short_counts(learner) == {
        (f"{head}{n}", ((f"{body}{n}", False),)): (10, 10) for head, body in ("pq", "qp") for n in range(245, 250)
    }


def test_no_rule_holds_only_because_two_variables_are_equal():
    patterns = ("a{0} same_as b{0}", "b{0} capital c{0}", "c{0} country b{0}")
    learner = learned([pattern.format(n).split() for pattern in patterns for n in range(30)])
    assert sorted(learner.rules()["rule"]) == ["capital(X, Y) :- country(Y, X)", "country(X, Y) :- capital(Y, X)"]


def test_a_hub_is_counted_the_same_however_it_grew(always_updating):
    triples = [(f"p{n}", "lives_in", "Big") for n in range(10_020)] + random_triples(
        0, 60, predicates=["lives_in", "q"]
    )
    triples += [("Big", "q", "e1"), ("p1", "q", "e1"), ("p1", "q", "p2"), ("e1", "lives_in", "Big")]
    learner = learned(triples[:50])
    for start, end in ((50, 10_010), (10_010, len(triples) - 3), (len(triples) - 3, len(triples))):
        learner.counts()
        learner.update(triples[start:end])
    whole = learned(triples).counts()
    assert np.array_equal(learner.counts().keys, whole.keys)
    assert np.array_equal(learner.counts().count, whole.count)
    assert whole.count.max() < 20_000
