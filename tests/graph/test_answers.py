"""Answers against every binding and every possible world, and what the fit achieves."""

from itertools import compress, product
from math import prod

import pytest
from problog import get_evaluatable
from problog.program import PrologString

from rulestream import GraphLearner
from rulestream.errors import UsageError
from rulestream.models.graph import reasoner as graph_answers
from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.syntax import anyburl_lines, problog_lines
from tests.graph.oracle import Facts, learned, people, random_triples, rules_of


def given(answers):
    return {answer[1:4]: answer.probability for answer in answers}


def conditional(answers):
    return {answer[1:4]: answer.conditional_probability for answer in answers}


def written(triples, rules):
    learner = learned(triples, min_count=10**6)
    learner.import_rules(rules)
    return learner


@pytest.mark.parametrize("triples", [random_triples(0, 70, entities=25, predicates="pq"), people(0, 70)[0]])
def test_answers_are_the_noisy_or_of_the_rules_from_either_end(triples):
    learner, facts = learned(triples, budget=0.1), Facts(triples)
    expected = facts.probabilities(
        [r for r in rules_of(learner.rules()) if r.weight], learner.fitter.learned.cardinality
    )
    assert bool(learner.fitter.learned.cardinality) == (len(triples) > 70)
    every = given(learner.query(min_probability=0))
    expected = {fact: max(p, every[fact]) for fact, p in expected.items()}
    for side in ("subject", "object"):
        answers = [answer for name in facts.entities for answer in learner.query(**{side: name}, min_probability=0)]
        assert conditional(answers) == pytest.approx(expected, abs=1e-9)
        assert given(answers) == pytest.approx(every, abs=1e-11)
        assert all(answer.exact for answer in answers)
    best = learner.query(limit=5, min_probability=0)
    assert [answer.probability for answer in best] == pytest.approx(sorted(every.values())[:-6:-1])
    assert best.total == len(expected)


@pytest.mark.parametrize("seed", range(6))
def test_uncertain_facts_give_the_marginals_of_all_worlds(seed):
    facts = sorted({fact for fact in random_triples(seed, 11, entities=4, predicates="pq") if fact[0] != fact[2]})
    chances = [(0.3, 0.8, 1, 0.55)[place % 4] for place in range(len(facts))]
    text = """0.5::p(X, Y) :- q(X, Z), p(Z, Y). 0.7::p(X, Y) :- q(Y, X). 0.4::q(X, Y) :- p(X, A), q(B, A), p(B, Y).
        0.6::p(X, e1) :- q(X, Z). 0.3::p(e2, Y) :- p(e0, Y). 0.2::q(X, e0) :- q(X, Z)."""
    rules, expected = parse(text, shared=True).rules, {}
    for holds in product([True, False], repeat=len(facts)):
        if chance := prod(p if true else 1 - p for p, true in zip(chances, holds, strict=True)):
            world = Facts(compress(facts, holds))
            for fact, p in (world.probabilities(rules, {}) | dict.fromkeys(world.all, 1)).items():
                expected[fact] = expected.get(fact, 0) + chance * p
    learner = written([(*fact, chance) for fact, chance in zip(facts, chances, strict=True)], f"% depth: 1\n{text}")
    answers = learner.query(min_probability=0, stated=True)
    assert given(answers) == pytest.approx(expected)
    assert all(answer.exact for answer in answers)
    assert given(learner.query(object="e1", min_probability=0, stated=True, limit=2)) == pytest.approx(
        given([answer for answer in answers if answer.object == "e1"][:2])
    )


def test_no_fact_supports_itself_and_a_repeat_keeps_its_highest_confidence():
    triples = [("t", "rain", "d", 0.4), ("t", "snow", "d", 0.1), ("t", "rain", "d", 0.2), ("t", "is", "t", 0.5)]
    learner = written(triples, "0.2::rain(X, Y) :- snow(X, Y). 0.1::snow(X, Y) :- rain(X, Y).")
    assert given(learner.query(subject="t", stated=True)) == pytest.approx(
        {("t", "rain", "d"): 0.412, ("t", "snow", "d"): 0.136, ("t", "is", "t"): 0.5}
    )
    assert learner.query(subject="t").only_stated == 2


def test_a_cycle_is_answered():
    learner = written([(n, "knows", (n + 1) % 5) for n in range(5)], "0.5::knows(X, Z) :- knows(X, Y), knows(Y, Z).")
    found = given(learner.query())
    assert len(found) == 15
    assert all(found[str(n), "knows", str((n + 2) % 5)] >= 0.5 for n in range(5))


def test_imported_rules_may_ask_for_types():
    typed = {"subject": "Ghana", "predicate": "led_by", "object": "Ama", "subject_type": "nation"}
    learner = written([typed, ("Acme", "led_by", "Bo")], "0.9::citizen_of(Y, X) :- led_by(X, Y), nation(X).")
    assert given(learner.query()) == {("Ama", "citizen_of", "Ghana"): 0.9}


@pytest.mark.parametrize("pattern", [{"object": "c"}, {}])
def test_each_explanation_names_only_its_own_rule(pattern):
    triples = [("a", "p", "m"), ("c", "q", "m"), ("b", "s", "d")]
    learner = written(triples, "0.9::h(X, Y) :- p(X, Z), q(Y, Z). 0.8::h(X, c) :- s(X, Z).")
    reasons = [
        (answer.subject, reason["rule"], [tuple(fact.values())[:3] for fact in reason["facts"]])
        for answer in learner.query(explain=True, **pattern)
        for reason in answer.because
    ]
    assert reasons == [("a", "h(X, Y) :- p(X, Z), q(Y, Z)", triples[:2]), ("b", "h(X, c) :- s(X, Z)", triples[2:])]


@pytest.mark.parametrize("syntax", ["problog", "anyburl"])
def test_exported_rules_give_the_same_answers(syntax):
    odd = {
        "land0": "X",
        "land1": "it's, (a) \\ land",
        "land2": "007",
        "town0": "_",
        "tongue0": "W1",
        "speaks": "Speaks %",
    }
    triples = [[odd.get(name, name) for name in triple] for triple in people(0, 130)[0]]
    learner = learned(triples, room="on" if syntax == "problog" else "off")
    rules, room = [rule for rule in rules_of(learner.rules()) if rule.weight], learner.fitter.learned.cardinality
    text = "\n".join(problog_lines(rules, 1, room) if syntax == "problog" else anyburl_lines(rules))
    assert {name for rule in rules for name in rule.constants} >= {*odd.values()} - {"Speaks %"}
    ours, theirs = learner.query(min_probability=0), given(written(triples, text).query(min_probability=0))
    assert conditional(ours) == pytest.approx({fact: max(p, theirs[fact]) for fact, p in given(ours).items()})
    assert {fact for fact, p in theirs.items() if p >= 0.1} <= given(ours).keys()


def test_overlapping_rules_are_not_counted_twice():
    stated, missing = people(0, 1500)
    copies = [(s, f"born_in_{copy}", o) for s, p, o in stated if p == "born_in" for copy in range(3)]
    unknown = {subject for subject, predicate, _ in missing if predicate == "speaks"}

    def top(weights):
        learner = learned(stated + copies, weights=weights, budget=0.2)
        return [learner.query(subject=one, predicate="speaks", limit=1)[0].conditional_probability for one in unknown]

    # The likeliest language is right for 92% of people.
    assert sum(top("confidence")) / len(unknown) > 0.99
    assert 0.75 < sum(top("fitted")) / len(unknown) < 0.97


def test_one_who_has_a_language_is_less_likely_to_have_another():
    learner = learned(
        [*people(0)[0], *((p, "born_in", "town0") for p in ("mute", "fluent")), ("fluent", "speaks", "tongue1")]
    )
    mute, fluent = (learner.query(subject=p, object="tongue0", min_probability=0)[0] for p in ("mute", "fluent"))
    assert mute.probability > 5 * fluent.probability


def test_infer_gives_what_new_triples_add_without_learning_them():
    learner = learned(people(0)[0])
    answers = learner.infer([("Ama", "born_in", "town3")], predicate="speaks", explain=True)
    assert answers[0][1:4] == ("Ama", "speaks", "tongue3")
    assert answers[0].because[0]["facts"][0]["object"] == "town3"
    assert learner.query(subject="Ama") == []


def test_a_hub_costs_bounded_work_and_says_so(monkeypatch):
    monkeypatch.setattr(graph_answers, "MOST_QUESTIONS", 100_000)
    learner = GraphLearner(budget=0.05)
    learner.update((f"p{n}", "lives_in", "Big") for n in range(100_000))
    learner.update((f"p{n}", "speaks", "Bigese") for n in range(5, 100_000, 2))
    assert learner.fitter.hubs() == ["Big", "Bigese"]
    [answer] = learner.query(subject="p99998", predicate="speaks")
    assert (answer.object, answer.exact) == ("Bigese", True)
    assert [answer.exact for answer in learner.query(object="Bigese", predicate="speaks", limit=3)] == [False] * 3
    with pytest.raises(UsageError, match="the limit is 100,000"):
        learner.query()


def test_a_wide_pattern_over_uncertain_facts_works_out_the_likeliest(monkeypatch):
    monkeypatch.setattr(graph_answers, "MOST_MARGINALS", 20)
    triples = [(f"a{n}", "q" if n < 10 else "r", "b", 0.5 + n / 100) for n in range(40)]
    learner = written(triples, "0.9::p(X, Y) :- q(X, Y). 0.3::p(X, Y) :- r(X, Y).")
    assert given(learner.query(limit=2)) == pytest.approx({("a9", "p", "b"): 0.531, ("a8", "p", "b"): 0.522})
    with pytest.raises(UsageError, match="at most 20 answers"):
        learner.query()


def test_problog_agrees_on_rules_with_constants():
    triples = [("a", "q", "b"), ("a", "q", "Big one"), ("b", "q", "d"), ("Big one", "q", "c")]
    text = "0.6::p(X, 'Big one') :- q(X, b). 0.3::p(a, Y) :- q(Z, Y). 0.5::p(X, Y) :- q(X, Z), q(Z, Y)."
    facts = "q(a, b). q(a, 'Big one'). q(b, d). q('Big one', c). query(p(_, _))."
    program = "\n".join([*problog_lines(parse(text, shared=True).rules, 1), facts])
    marginals = get_evaluatable().create_from(PrologString(program)).evaluate()
    expected = {(str(f.args[0]).strip("'"), "p", str(f.args[1]).strip("'")): p for f, p in marginals.items() if p}
    assert len(expected) == 4
    assert given(written(triples, text).query()) == pytest.approx(expected)
