"""Constraints against their definitions, tried on every fact."""

import json
from itertools import product
from random import Random

import numpy as np
import pytest

from rulestream.ontology.constraints import Constraint, ConstraintChecker, Constraints
from rulestream.rules.relational.rules import Step
from rulestream.stream.facts import graph_of


def stated(subject, predicate, object, subject_type=None, object_type=None):
    return subject, predicate, object, subject_type, object_type, None


def households(count):
    """A document each. Its names recur, but a document's entities are its own."""
    for number in range(count):
        facts = [
            stated("mum", "spouse", "dad"),
            stated("dad", "spouse", "mum"),
            stated("mum", "at", "town", "PER", "LOC"),
        ]
        for child in ["ann", "bob"][: 1 + number % 2]:
            facts += [stated(child, "mother", "mum"), stated(child, "father", "dad")]
            facts += [stated("mum", "child", child), stated("dad", "child", child)]
        yield facts


def test_what_never_happens_is_learned_with_its_evidence():
    documents = list(households(100))
    documents[0].append(stated("ann", "mother", "aunt"))
    rows = {row["constraint"]: row for row in Constraints.learn(graph_of(documents, False)).rows()}
    found = {text: (row["kind"], row["cases"], row["exceptions"]) for text, row in rows.items()}
    assert found["never mother(X, Y), mother(X, Z)"] == ("functional", 150, 1)
    assert found["never spouse(Y, X), spouse(Z, X)"] == ("inverse functional", 200, 0)
    assert found["never father(X, Y), mother(X, Y)"] == ("disjoint", 150, 0)
    assert found["never father(Y, X), mother(Z, X)"] == ("disjoint roles", 100, 0)
    assert found["never at(Y, X), X not LOC"] == ("range", 100, 0)
    assert not rows.keys() & {"never child(X, Y), child(X, Z)", "never spouse(X, Y), spouse(Y, X)"}
    assert not [text for text in rows if text.startswith("never at(X, Y), mother(")]


def test_few_cases_teach_nothing():
    assert not Constraints.learn(graph_of(list(households(5)), False))
    assert not Constraints.learn(graph_of([[]], False))


def test_a_declared_constraint_replaces_the_learned_one_and_both_are_stored():
    learned = Constraints.learn(graph_of(list(households(100)), False))
    declared = Constraint("disjoint", Step("mother", True), Step("father", True), declared=True)
    both = learned | Constraints((declared,))
    assert len(both) == len(learned)
    assert both.rows()[0]["declared"]
    assert Constraints.restore(json.loads(json.dumps(both.stored()))) == both


def conflicts(constraint, fact, facts, types):
    """The other facts that break the constraint together with this one, or None for a type."""

    def ends(step, triple):
        return [(triple[2], triple[0]) if step.backwards else (triple[0], triple[2])] * (triple[1] == step.predicate)

    if constraint.kind == "type":
        return {None for start, _ in ends(constraint.step, fact) if types[start] not in (None, *constraint.types)}
    steps = constraint.step, constraint.other or constraint.step
    return {
        other
        for other, (one, two) in product(facts - {fact}, (steps, steps[::-1]))
        for ours, theirs in product(ends(one, fact), ends(two, other))
        if (ours == theirs if constraint.kind == "disjoint" else ours[0] == theirs[0])
    }


@pytest.mark.parametrize("seed", range(5))
def test_violations_are_those_of_the_definitions(seed):
    random, steps = Random(seed), [Step(name, backwards) for name in "pq" for backwards in (False, True)]
    types = {name: random.choice(["A", "B", None]) for name in "abcdef"}
    every = [(s, p, o) for s, p, o in product(types, "pq", types) if s != o]
    facts = set(random.sample(every, 14))
    graph = graph_of([[stated(*fact, types[fact[0]], types[fact[2]]) for fact in sorted(facts)]], False)
    constraints = [Constraint("functional", step) for step in steps]
    constraints += [Constraint("type", step, types=("A",)) for step in steps]
    constraints += [
        Constraint(kind, a, b) for kind in ("disjoint", "disjoint_roles") for a, b in product(steps, steps) if a < b
    ]
    constraints.append(Constraint("disjoint", Step("p"), Step("unknown")))

    every = [fact for fact in every if {fact[0], fact[2]} <= set(graph.name)]
    names = list(graph.name), list(graph.schema.predicates), list(graph.name)
    columns = (np.array([known.index(fact[place]) for fact in every]) for place, known in enumerate(names))
    violations = ConstraintChecker(Constraints(tuple(constraints)), graph).violations(*columns)
    witnesses = [*zip(*graph.names(), strict=True), None]
    expected = {
        (number, place): found
        for (number, fact), (place, constraint) in product(enumerate(every), enumerate(constraints))
        if (found := conflicts(constraint, fact, facts, types))
    }
    assert set(zip(violations.candidate, violations.constraint, strict=True)) == expected.keys()
    assert all(witnesses[fact] in expected[number, place] for number, place, fact in zip(*violations, strict=True))
