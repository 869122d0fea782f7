"""Probabilities against worlds whose truth is known, constraints, and checking."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import chain, permutations, product
from math import log, prod
from random import Random

import numpy as np
import pytest
from scipy.optimize import minimize

from rulestream import GraphLearner, Model
from rulestream.inference.graph.evidence import BROKEN, STATED, SUBJECT_VOTES
from rulestream.inference.graph.logistic import COMMON_PRECISION, OWN_PRECISION, LogisticRegression
from rulestream.inference.scores import average_precision
from rulestream.models.facts.questions import Question
from rulestream.models.facts.reviewing import with_brief_reasons
from rulestream.models.graph.reasoner import GraphReasoner
from rulestream.ontology.constraints import Constraint, Constraints
from rulestream.rules.relational.rules import Step
from tests.graph.oracle import learned, people, random_triples
from tests.worlds import clan, company, extracted, league, library, shop, skill


@cache
def world(make, hidden, wrong=0.0):
    truth, stated = extracted(make, 30, hidden, wrong, seed=7)
    return learned(chain(*stated), budget=0.2), truth, stated


def true_and_stated(truth, stated):
    return set(chain(*truth)), set(chain(*stated))


@pytest.mark.parametrize(("make", "hidden", "least"), [(company, 0.1, 0.7), (company, 0.3, 0.6), (library, 0.1, 0.55)])
def test_probabilities_beat_silence_and_are_as_often_true_as_claimed(make, hidden, least):
    learner, truth, stated = world(make, hidden)
    found = {answer[1:4]: answer.probability for answer in learner.query(min_probability=0.02)}
    assert skill(found, truth, stated) > least
    true, likely = set(chain(*truth)), {fact: p for fact, p in found.items() if p >= 0.5}
    assert len(true & likely.keys()) > 0.95 * sum(likely.values())


def test_a_dense_graph_is_not_timid_though_its_rules_favour_the_stated_facts():
    truth, stated = extracted(clan, 1, 0.2)
    answers, (true, stated) = learned(stated[0], budget=0.1).query(), true_and_stated(truth, stated)
    found, linked = {answer[1:4]: answer.probability for answer in answers}, {fact[::2] for fact in stated}
    assert skill(found, [true], [stated]) > 0.55
    assert sum(found.values()) < len(true & found.keys())
    assert not [fact for fact, p in found.items() if p > 0.5 and fact[::2] in linked]


@pytest.mark.parametrize("make", [shop, league])
def test_a_complete_graph_claims_little_where_rules_have_exceptions(make):
    assert not world(make, 0)[0].query(min_probability=0.5)


def test_few_examples_make_no_sure_rule():
    facts = [(f"a{n}", predicate, f"b{n}") for n in range(7) for predicate in ("p", "q")]
    assert 0.5 < max(learned(facts[:-1]).rules()["weight"]) < 0.9


def test_a_new_entity_gets_about_one_answer_where_everyone_has_one_at_random():
    learner = learned(people(0)[0], budget=0.2)
    answers = learner.infer([("Ama", "born_in", "town3")], predicate="knows", min_probability=0)
    assert 0.2 < sum(answer.probability for answer in answers if answer.subject == "Ama") < 2


def test_the_likely_answers_to_a_question_with_one_answer_sum_to_at_most_one():
    learner, total = world(library, 0.3)[0], Counter()
    for answer in learner.query(predicate="published_by"):
        total[answer.subject] += answer.probability
    assert 0.95 < max(total.values()) < 1 + 1e-9


def test_one_of_two_stated_rivals_is_likely_to_be_right():
    stated = [*chain(*world(company, 0)[2])]
    person, _, boss = right = min(fact for fact in stated if fact[1] == "reports_to")
    wrong = person, "reports_to", min(o for _, p, o in stated if p == "reports_to" and o != boss)
    believed, doubted = learned([*stated, wrong], budget=0.2).check([right, wrong])["probability"]
    assert doubted < 0.2 < 0.8 < believed


def test_few_get_what_most_of_their_sort_lack():
    learner, truth, _ = world(league, 0.1)
    answers, true = learner.query(predicate="injured_in", min_probability=0), set(chain(*truth))
    assert max(answers["probability"]) < 0.3 < max(answers["conditional_probability"])
    assert sum(answers["probability"]) < 2 * len(true & {answer[1:4] for answer in answers})


@pytest.mark.parametrize(("lacking", "least", "most"), [(10, 0.7, 1), (4, 0.3, 0.6), (2, 0, 0.1)])
def test_a_country_that_lacks_every_location_has_a_gap_if_most_have_theirs(lacking, least, most):
    random, facts = Random(0), []
    for region, part in product(range(5), range(4)):
        facts.append((f"part{region}{part}", "in", f"region{region}"))
        for country in range(10):
            name = f"country{region}{part}{country}"
            for other in (f"country{region}{random.randrange(4)}{(country + step) % 10}" for step in (1, 2)):
                facts += [(name, "borders", other), (other, "borders", name)]
            if (10 * part + country) % lacking:
                facts += [(name, "in", f"part{region}{part}"), (name, "in", f"region{region}")]
    learner = learned(facts, budget=0.2)
    best = learner.query(subject="country000", predicate="in")[0]
    assert best.object == "region0"
    assert least < best.probability < most
    assert best.conditional_probability > 0.7
    backwards = learner.query(object="region0", predicate="in", min_probability=0)
    assert {answer.subject: answer.probability for answer in backwards}["country000"] == pytest.approx(best.probability)


def test_similar_entities_vote_by_the_squared_cosine_of_their_facts():
    facts = {fact for fact in random_triples(0, 150, entities=25) if fact[0] != fact[2]}
    has = {name: set() for fact in facts for name in fact[::2]}
    for subject, predicate, object in facts:
        has[subject].add((predicate, "to", object))
        has[object].add((predicate, "from", subject))
    rarity = {fact: log(len(has) / n) * (n > 1) for fact, n in Counter(chain(*has.values())).items()}

    def shared(one, other):
        return sum(rarity[fact] for fact in has[one] & has[other])

    def vote(one, fact):
        like = {
            other: shared(one, other) ** 2 / shared(one, one) / shared(other, other) for other in has.keys() - {one}
        }
        return sum(value for other, value in like.items() if fact in has[other]) / (sum(like.values()) + 0.1)

    reasoner = learned(facts, min_count=10**6)._reasoner
    names, subject = reasoner.knowledge.schema.entities, reasoner.entity("e0")
    found = reasoner.engine.candidates(subject, 2 * reasoner.predicate("q"), np.delete(range(len(has)), subject))
    expected = [(vote("e0", ("q", "to", names[end])), vote(names[end], ("q", "from", "e0"))) for end in found.ends]
    np.testing.assert_allclose(found.evidence[SUBJECT_VOTES:][:2].T, expected, atol=1e-6)
    assert np.array(expected).max(axis=0).min() > 0.1


def test_the_conditional_probability_is_never_the_lower():
    answers = world(company, 0.3)[0].query()
    assert answers
    assert all(answer.conditional_probability >= answer.probability for answer in answers)


def test_a_complete_graph_is_silent_but_a_named_question_keeps_its_candidates():
    learner, _, stated = world(company, 0)
    assert not learner.query()
    facts = set(chain(*stated))
    person, boss = min((s, o) for s, p, o in facts if p == "reports_to" and (s, "mentored_by", o) not in facts)
    best = learner.query(subject=person, predicate="mentored_by")[0]
    assert best.object == boss
    assert best.probability < 0.05 < 0.5 < best.conditional_probability
    assert not learner.query(subject=person, predicate="mentored_by", min_probability=0.1)


def test_an_explanation_names_the_constraint_and_the_fact_that_conflicts(cli):
    learner, _, stated = world(company, 0.1)
    learner.save(cli.folder / "m.db")
    answers = learner.query(predicate="sits_in", min_probability=1e-5, explain=True)
    assert Model(cli.folder / "m.db").query(predicate="sits_in", min_probability=1e-5, explain=True) == answers
    office = {subject: object for subject, predicate, object in chain(*stated) if predicate == "sits_in"}
    second = [answer for answer in answers if answer.subject in office]
    assert len(second) > 10
    for answer in second:
        [against] = [reason for reason in answer.because if reason.get("against") == "functional"]
        assert (against["facts"][0]["object"], against["cases"]) == (office[answer.subject], len(office))
        assert answer.probability < 0.1
    pattern = "--subject", second[0].subject, "--predicate", "sits_in", "--min-probability", 0
    assert "against: never sits_in(X, Y), sits_in(X, Z)" in cli("query", "m.db", *pattern, "--explain").out


def test_the_weights_in_an_explanation_give_its_probability(monkeypatch):
    monkeypatch.setattr("rulestream.inference.proofs.NEGLIGIBLE", 0)
    learner, *_ = world(library, 0.1)
    whole = [
        answer
        for answer in learner.query(min_probability=0.01, explain=True)
        if len(answer.because) < 3 and not any(reason["weaker_rules"] for reason in answer.because)
    ]
    assert whole
    for answer in whole:
        misses = (1 - reason["weight_in_context"] for reason in answer.because if "against" not in reason)
        assert 1 - prod(misses) == pytest.approx(answer.probability)


def test_no_second_relation_is_inferred_where_each_pair_has_one():
    random, people = Random(0), range(40)
    kin = [(a, f"term{(a - b) % 4}" if random.random() < 0.8 else "other", b) for a, b in permutations(people, 2)]
    stated = [fact for fact in kin if random.random() < 0.9]
    answers, linked = learned(stated, budget=0.2).query(), {(str(a), str(b)) for a, _, b in stated}
    assert len(answers) > 100
    assert not [answer for answer in answers if (answer.subject, answer.object) in linked]


def test_a_declared_constraint_rules_a_fact_out_whatever_the_rule():
    learner = learned([("a", "p", "b"), ("a", "q", "c"), ("d", "q", "c")]).import_rules("1.0::p(X, Y) :- q(X, Y).")
    declared = Constraints((Constraint("functional", Step("p"), declared=True),))
    fitter = learner.fitter
    reasoner = GraphReasoner(fitter.snapshot, fitter.names, replace(fitter.program, constraints=declared))
    assert [answer[1:5] for answer in reasoner.query(Question())] == [("d", "p", "c", 1)]
    [answer] = reasoner.check([("a", "p", "c")], Question(explain=True))
    assert (answer.probability, answer.because[-1]["declared"]) == (0, True)


def test_the_kernel_finds_the_violations_that_are_explained():
    learner, *_ = world(company, 0.1, 0.05)
    engine, kinds = learner._reasoner.engine, set()
    known, everyone = engine.knowledge, np.arange(engine.knowledge.graph.wildcard)
    for entity, step in zip(everyone[::7].tolist(), list(range(14)) * 100, strict=False):
        found = engine.candidates(entity, step, everyone[everyone != entity])
        ends = np.full(len(found.ends), entity), found.ends
        subject, object = ends[::-1] if step % 2 else ends
        candidate, constraint, _ = known.checker.violations(subject, np.full(len(subject), step // 2), object)
        expected = np.zeros(len(subject))
        np.maximum.at(expected, candidate, -np.log(known.constraints.exception_rates[constraint]))
        assert found.evidence[BROKEN:].max(axis=0) == pytest.approx(expected)
        kinds |= {known.constraints[number].kind for number in np.unique(constraint)}
    assert kinds == {"functional", "disjoint", "disjoint_roles"}


def test_a_stated_fact_is_no_evidence_for_itself():
    triples = [(f"a{n}", "likes", thing) for n in range(30) for thing in ("tea", "cake")] + [("new", "likes", "tea")]
    reasoner = learned(triples)._reasoner
    found = reasoner.engine.candidates(reasoner.entity("new"), 0)
    assert found.by_rules[found.evidence[STATED] > 0].tolist() == [0]
    assert found.conditional.by_rules.max() > 0


def test_check_puts_extraction_errors_first():
    learner, truth, stated = world(company, 0.1, 0.05)
    true, stated = true_and_stated(truth, stated)
    checked = learner.check()
    assert {answer[1:4] for answer in checked} == stated
    is_wrong, probability = np.array([answer[1:4] not in true for answer in checked]), np.array(checked["probability"])
    assert (np.diff(probability) >= 0).all()
    assert average_precision(-probability, is_wrong, is_wrong.sum()) > 0.75
    assert probability[is_wrong].mean() < 0.6 < 0.95 < probability[~is_wrong].mean()
    worst = learner.check(limit=5, explain=True)
    assert (worst["probability"], worst.total) == (checked["probability"][:5], len(stated))
    assert all(any("against" in reason or "missing" in reason for reason in answer.because) for answer in worst)
    assert set(learner.check(predicate="leads")["predicate"]) == {"leads"}


def test_check_of_given_facts_agrees_with_query_and_keeps_their_order():
    learner, *_ = world(company, 0.1)
    inferred, stated = learner.query(limit=3), learner.check(limit=2)
    given = [*(answer[1:4] for answer in [*stated, *inferred]), ("nobody", "leads", "nothing"), inferred[0][1:4]]
    checked = learner.check(given)
    assert [answer[1:4] for answer in checked] == given
    expected = [*stated["probability"], *inferred["probability"], 0, inferred[0].probability]
    assert checked["probability"] == pytest.approx(expected)
    assert checked["stated"] == [True, True] + [False] * 5


def test_check_names_the_premise_that_is_missing():
    learner = GraphLearner(weights="confidence").update([("Ama", "born_in", "Accra"), ("Tema", "in", "Ghana")])
    learner.import_rules("0.9::citizen_of(X, Y) :- born_in(X, Z), in(Z, Y).")
    [answer] = learner.check([("Ama", "citizen_of", "Ghana")], explain=True)
    [reason] = answer.because
    assert (answer.probability, reason["facts"][0]["object"]) in {(0, "Accra"), (0, "Ghana")}
    learner.update([tuple(reason["missing"].values())])
    assert learner.check([("Ama", "citizen_of", "Ghana")])["probability"] == [0.9]


@pytest.mark.parametrize("towns", [2, 30])
def test_check_names_no_premise_about_an_arbitrary_entity(towns):
    learner = GraphLearner(weights="confidence").update([(f"town{n}", "in", "Ghana") for n in range(towns)])
    learner.update([("Ama", "likes", "tea")]).import_rules("0.9::citizen_of(X, Y) :- born_in(X, Z), in(Z, Y).")
    assert learner.check([("Ama", "citizen_of", "Ghana")], explain=True)["because"] == [[]]


def test_a_rule_with_a_constant_is_not_cited_through_an_unrelated_fact():
    learner = GraphLearner(weights="confidence").update([("Laos", "in", "Asia"), ("France", "borders", "Spain")])
    learner.import_rules("0.2::in('France', Y) :- in(Z, Y).\n0.00001::in(X, 'Asia') :- borders(X, Z).")
    [answer] = learner.check([("France", "in", "Asia")], explain=True)
    [reason] = answer.because
    assert with_brief_reasons(answer._asdict())["because"] == f"for: {reason['rule']}"


def test_a_doubtful_extraction_is_less_credible():
    _, _, stated = world(company, 0.1)
    first, *others = chain(*stated)
    doubted = learned([(*first, 0.3), *others], budget=0.2).check([first])[0]
    assert doubted.probability < world(company, 0.1)[0].check([first])[0].probability


@pytest.mark.parametrize("window", ["all", 10**6])
def test_a_fact_stated_often_outranks_its_rival_stated_once(window, tmp_path):
    towns = [(f"town{n}", "in", f"land{n % 3}") for n in range(40)]
    rivals = [("town0", "in", "land0"), ("town0", "in", "land1")]
    for often, once in permutations(rivals):
        learner = learned([*towns[1:], once, *[often] * 92], window=window, budget=0.1)
        likely, unlikely = learner.check([often, once])["probability"]
        assert unlikely < 0.5 < 0.95 < likely
    learner.save(tmp_path / "m.db")
    assert Model(tmp_path / "m.db").check([often, once])["probability"] == pytest.approx([likely, unlikely])


def test_the_regression_finds_the_optimum_of_its_loss():
    random = np.random.default_rng(0)
    rows, group, weight = random.normal(size=(600, 3)), np.repeat([0, 1, 3], 200), random.uniform(1, 3, 600)
    label, centre = random.random(600) < 0.1 + 0.7 / (1 + np.exp(-rows @ [2, -1, 0] - group * rows[:, 2])), np.ones(3)

    def loss(flat):
        *own, common = coefficients = flat.reshape(5, 3)
        chance = 0.1 + 0.7 / (1 + np.exp(-(rows * coefficients[group]).sum(axis=1)))
        prior = OWN_PRECISION * ((own - common) ** 2).sum() + COMMON_PRECISION * ((common - centre) ** 2).sum()
        return prior / 2 - weight @ np.log(np.where(label, chance, 1 - chance))

    found = LogisticRegression(rows, group, 4, label, weight, 0.1, 0.8).fit(centre)
    assert found.ravel() == pytest.approx(minimize(loss, np.zeros(15)).x, abs=0.03)
