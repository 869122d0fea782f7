"""Marginals against ProbLog and against enumerating every world, and the proofs behind them."""

from itertools import permutations, product
from math import prod
from random import Random

import numpy as np
import pytest
from problog import get_evaluatable
from problog.program import PrologString

from rulestream.inference import marginals
from rulestream.inference.network import ground
from rulestream.inference.program import Program
from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.rules import HornRules, Rule, Step
from rulestream.rules.relational.syntax import problog_lines
from rulestream.stream.facts import graph_of
from tests.facts.oracle import document, fact, learned, probabilities, random_documents, with_rules

TRANSITIVE = "0.9::knows(X, Z) :- knows(X, Y), knows(Y, Z)."


def random_program(seed):
    """One that infers a few facts, but not so many that ProbLog takes minutes. Most are recursive."""
    random = Random(seed)
    while True:
        rules = {}
        for _ in range(random.randrange(2, 6)):
            length = random.choice([1, 1, 2, 2, 3])
            steps = tuple(Step(random.choice("pq"), random.random() < 0.5) for _ in range(length))
            types = (random.choice([None, None, None, "t"]), *[None] * length)
            rule = Rule(random.choice("pq"), steps, types, (), round(random.uniform(0.1, 0.9), 2))
            rules[rule[:4]] = rule
        triples = random.sample([(s, p, o) for s, o in permutations("abcd", 2) for p in "pq"], 4)
        stated = {triple: random.choice([1, 0.3, 0.8]) for triple in triples}
        program = Program(HornRules.of(list(rules.values())), depth=30)
        if 7 <= len(ground(program, as_graph(stated)).facts) <= 10:
            return "\n".join(problog_lines(list(rules.values()), 1)), stated


def as_graph(stated):
    return graph_of([[(*t, "t" * (t[0] < "c"), "t" * (t[2] < "c"), p) for t, p in stated.items()]])


def as_document(stated, id="d"):
    typed = {"a": "t", "b": "t"}.get
    facts = (fact(" ".join(t), p, subject_type=typed(t[0]), object_type=typed(t[2])) for t, p in stated.items())
    return document(id, *facts)


def by_problog(rules, stated):
    facts = "".join(f"{confidence}::{p}({s}, {o}).\n" for (s, p, o), confidence in stated.items())
    defined = "p(_, _) :- fail. q(_, _) :- fail. t(a). t(b). query(p(_, _)). query(q(_, _))."
    found = get_evaluatable("fsdd").create_from(PrologString(f"{rules}\n{facts}{defined}")).evaluate()
    return {f"{atom.args[0]} {atom.functor} {atom.args[1]}": chance for atom, chance in found.items() if chance}


@pytest.mark.parametrize("seed", range(60))
def test_marginals_equal_problog(seed):
    text, stated = random_program(seed)
    answers = with_rules(text, depth=30, each_grounding=True).infer(as_document(stated), min_probability=0, stated=True)
    assert all(answer.exact for answer in answers)
    assert probabilities(answers) == pytest.approx(by_problog(text, stated), abs=1e-9)


def test_many_of_those_networks_are_cyclic():
    def is_cyclic(text, stated):
        network = ground(Program(HornRules.of(parse(text).rules), depth=30), as_graph(stated))
        feeds = np.zeros((len(network.facts) + 1,) * 2)
        feeds[network.body, network.head] = 1
        return np.linalg.matrix_power(feeds, len(feeds)).any()

    assert sum(is_cyclic(*random_program(seed)) for seed in range(60)) >= 20


def test_a_role_means_the_same_to_problog():
    rules = parse("0.6::p(X, Y) :- q(X, Y), stated(p(_, Y)). 0.5::p(X, Y) :- q(Y, X).").rules
    text = "\n".join(problog_lines(rules, 1))
    stated = dict.fromkeys([("a", "q", "b"), ("c", "p", "b"), ("a", "q", "d"), ("d", "q", "c")], 1)
    found = probabilities(with_rules(text, depth=3).infer(as_document(stated), min_probability=0, stated=True))
    assert (found["a p b"], "a p d" in found) == (0.6, False)
    assert found == pytest.approx(by_problog(text, stated), abs=1e-9)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_bounded_depth_with_a_rule_counted_once_equals_enumeration(depth):
    stated = {("a", "b"): 0.9, ("b", "c"): 0.5, ("c", "d"): 0.7, ("d", "e"): 1, ("a", "c"): 0.2}
    heads = [(x, y) for x, y in permutations("abcde", 2) if ord(y) - ord(x) > 1]
    chances, expected = [*stated.values(), *[0.9] * len(heads)], dict.fromkeys([*stated, *heads], 0)
    for world in product([False, True], repeat=len(chances)):
        true = {pair for pair, holds in zip(stated, world, strict=False) if holds}
        allowed = {pair for pair, holds in zip(heads, world[len(stated) :], strict=True) if holds}
        for _ in range(depth):
            true |= {(x, z) for x, y in true for via, z in true if via == y} & allowed
        for pair in true:
            expected[pair] += prod(p if holds else 1 - p for p, holds in zip(chances, world, strict=True))
    chain = document("d", *(fact(f"{x} knows {y}", p) for (x, y), p in stated.items()))
    found = probabilities(with_rules(TRANSITIVE, depth=depth).infer(chain, min_probability=0, stated=True))
    assert found == pytest.approx({f"{x} knows {y}": p for (x, y), p in expected.items() if p}, abs=1e-11)


@pytest.mark.parametrize("seed", range(20))
def test_estimates_are_close_to_exact_values_and_say_that_they_are_estimates(seed, monkeypatch):
    text, stated = random_program(seed)
    learner, asked = with_rules(text, depth=4), {"min_probability": 0, "stated": True}
    exact = probabilities(learner.infer(as_document(stated), **asked))
    monkeypatch.setattr(marginals, "MAX_EXACT_GROUNDINGS", 0)
    estimates = learner.infer(as_document(stated), **asked)
    assert probabilities(estimates) == pytest.approx(exact, abs=0.05)
    claimed = probabilities(answer for answer in estimates if answer.exact)
    assert claimed == pytest.approx({name: exact[name] for name in claimed}, abs=1e-12)


def test_an_estimate_does_not_depend_on_the_other_documents():
    learner = learned(random_documents(0, 80), weights="confidence", depth=3)
    documents = list(random_documents(1, 8, entities="abcdefg"))
    together = learner.infer(documents)
    assert not all(answer.exact for answer in together)
    assert sorted(together) == sorted(answer for one in documents for answer in learner.infer(one))


def test_rain_and_snow():
    learner = with_rules("0.2::rain(X, Y) :- snow(X, Y). 0.1::snow(X, Y) :- rain(X, Y).", depth=5)
    answers = learner.infer(document("d", fact("t rain d", 0.4), fact("t snow d", 0.1)), stated=True)
    assert probabilities(answers) == pytest.approx({"t rain d": 0.412, "t snow d": 0.136})


def test_a_rule_counts_once_for_a_head_unless_each_grounding_is_asked_for():
    diamond = document("d", "a knows b", "b knows d", "a knows c", "c knows d")
    assert probabilities(with_rules(TRANSITIVE).infer(diamond)) == pytest.approx({"a knows d": 0.9})
    each = with_rules(TRANSITIVE, each_grounding=True)
    assert probabilities(each.infer(diamond)) == pytest.approx({"a knows d": 0.99})


@pytest.mark.parametrize("size", [5, 400])
def test_transitivity_on_a_cycle_ends(size):
    ring = document("d", *(f"n{n} knows n{(n + 1) % size}" for n in range(size)))
    answers = with_rules(TRANSITIVE, depth=100).infer(ring, subject="n0", explain=True)
    assert probabilities(answers)["n0 knows n2"] == pytest.approx(0.9)
    assert "n0 knows n0" not in probabilities(answers)


def test_each_explanation_names_only_its_own_rule():
    learner = with_rules("0.7::citizen(X, Y) :- born_in(X, Y). 0.8::citizen(X, Y) :- led_by(Y, X).")
    answers = learner.infer(document("d", "ann born_in peru", "peru led_by bob"), explain=True)
    assert {a.subject: [reason["rule"] for reason in a.because] for a in answers} == {
        "ann": ["citizen(X, Y) :- born_in(X, Y)"],
        "bob": ["citizen(X, Y) :- led_by(Y, X)"],
    }


def test_every_proof_ends_in_stated_facts_within_the_depth_and_never_uses_its_own_fact():
    def check(reason, forbidden, stated, rounds):
        assert rounds > 0
        for premise in reason["facts"]:
            triple = premise["subject"], premise["predicate"], premise["object"]
            assert triple not in forbidden
            assert triple in stated if premise["stated"] else premise["because"]
            for below in premise.get("because", []):
                check(below, {*forbidden, triple}, stated, rounds - 1)

    learner, proofs = learned(random_documents(0, 60), weights="confidence", depth=3), 0
    for one in random_documents(2, 4):
        stated = {(f["subject"], f["predicate"], f["object"]) for f in one["facts"]}
        for answer in learner.infer(one, explain=True, min_probability=0):
            assert answer.because
            for reason in answer.because:
                check(reason, {answer[1:4]}, stated, 3)
                proofs += 1
    assert proofs > 100
