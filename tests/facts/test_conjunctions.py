"""Rules that beam search finds: several paths and roles at once."""

from random import Random

import pytest

from rulestream import FactLearner
from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.syntax import anyburl_lines, problog_lines, rule_text
from tests.facts.oracle import document, fact, probabilities, with_rules
from tests.facts.test_inference import as_document, by_problog

PLANTED = "leads(X, Y) :- founded(X, Y), stated(works_at(X, Y)), stated(owns(X, _))"


def firms(count):
    """A founder leads the firm only if they still work there and own something; three texts in four say so."""
    random = Random(0)
    for number in range(count):
        facts = [text for text in ("ann founded acme", "ann works_at acme", "ann owns yacht") if random.random() < 0.6]
        facts += ["ann leads acme"] * (len(facts) == 3 and random.random() < 0.75)
        yield document(str(number), *map(fact, facts))


def leading(reader, *facts):
    answers = reader.infer(document("new", *map(fact, facts)), min_probability=0, explain=True)
    return next(answer for answer in answers if answer.predicate == "leads")


def test_a_conjunction_tells_apart_what_no_path_can():
    with_search, without = FactLearner(), FactLearner(conjunctions=0)
    for reader in (with_search, without):
        reader.update(firms(600))
    both = "ann founded acme", "ann works_at acme"
    assert leading(without, *both).probability == leading(without, *both, "ann owns yacht").probability
    answer = leading(with_search, *both, "ann owns yacht")
    assert answer.probability > 3 * leading(with_search, *both).probability
    assert answer.because[0]["rule"] == PLANTED
    assert [premise["predicate"] for premise in answer.because[0]["facts"]] == ["founded", "works_at", "owns"]


def test_tune_keeps_its_choice_in_a_facts_model(cli):
    documents = list(firms(600))
    cli("learn", "m.db", cli.write("firms.jsonl", documents))
    assert cli.json("status", "m.db")[0]["tuned"] is None
    best = cli.json("tune", "m.db")[0]
    cli("learn", "m.db", "firms.jsonl")
    assert cli.json("status", "m.db")[0]["tuned"] == {name: best[name] for name in ("m", "beam", "length")}
    assert best["length"] >= 3
    (rule,) = [rule for rule in cli.json("rules", "m.db") if rule["rule"] == PLANTED]
    assert rule["count"] == sum(len(one["facts"]) == 4 for one in documents)


RULE = "0.6::p(X, Y) :- q(X, Y), stated(q(A, X)), stated(p(A, Y)), stated(q(Y, X)), stated(p(_, Y)), stated(q(X, B))."


@pytest.mark.parametrize("lines", [lambda rules: problog_lines(rules, 1), anyburl_lines])
def test_links_and_roles_survive_export(lines):
    (rule,) = parse(RULE).rules
    assert (len(rule.links), len(rule.roles)) == (2, 2)
    assert [rule_text(copy) for copy in parse("\n".join(lines([rule]))).rules] == [rule_text(rule)]


@pytest.mark.parametrize("missing", range(6))
def test_links_and_roles_mean_the_same_to_problog(missing):
    needed = [("a", "q", "b"), ("c", "q", "a"), ("c", "p", "b"), ("b", "q", "a"), ("a", "q", "d")]
    text, stated = (
        "\n".join(problog_lines(parse(RULE).rules, 1)),
        dict.fromkeys(needed[:missing] + needed[missing + 1 :], 1),
    )
    found = probabilities(with_rules(text).infer(as_document(stated), min_probability=0, stated=True))
    assert ("a p b" in found) == (missing == 5)
    assert found == pytest.approx(by_problog(text, stated), abs=1e-9)
