"""Probabilities, constraints and checks of documents, on worlds whose truth is known."""

import gzip
import json
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product
from math import prod
from random import Random

import numpy as np
import pytest
from problog import get_evaluatable
from problog.program import PrologString

import rulestream
from rulestream import FactLearner
from rulestream.inference.documents.corroboration import Corroboration
from rulestream.inference.marginals import Marginals
from rulestream.inference.network import ground
from rulestream.inference.scores import average_precision
from rulestream.models.documents import store
from rulestream.models.facts.reviewing import worth_a_verdict
from rulestream.rules.relational.facts import NONE
from rulestream.samples.facts import TODAY, news
from rulestream.stream.facts import graph_of
from tests import worlds
from tests.facts.oracle import document, fact, learned, probabilities, random_documents


def as_documents(parts):
    return [document(number, *map(" ".join, part)) for number, part in enumerate(parts)]


@cache
def world(name, hidden, wrong=0.0):
    truth, stated = worlds.extracted(getattr(worlds, name), 60, hidden, wrong, seed=7)
    return learned(as_documents(stated)), truth, stated


def inferred(learner):
    return {answer[1:4]: answer.probability for answer in learner.query(min_probability=0.01)}


@pytest.mark.parametrize("hidden", [0.05, 0.3])
@pytest.mark.parametrize(("name", "least"), [("company", 0.7), ("library", 0.5), ("league", 0.4)])
def test_probabilities_beat_silence_and_claim_no_more_than_is_true(name, least, hidden):
    learner, truth, stated = world(name, hidden)
    found, true = inferred(learner), {one for part in truth for one in part}
    assert worlds.skill(found, truth, stated) >= least
    likely = [(probability, one in true) for one, probability in found.items() if probability >= 0.5]
    claimed, observed = np.mean(likely, axis=0)
    assert observed - 0.2 < claimed < observed + 0.08


def test_text_that_lacks_few_plain_facts_is_not_taken_to_lack_many_others():
    truth, stated = worlds.extracted(worlds.biography, 300, hidden=0.03, seed=7)
    assert worlds.skill(inferred(learned(as_documents(stated))), truth, stated) > 0.3


@pytest.mark.parametrize("name", ["company", "library", "league"])
def test_a_complete_world_gets_next_to_no_claims(name):
    learner, truth, stated = world(name, 0)
    assert worlds.skill(found := inferred(learner), truth, stated) > -0.005
    assert max(found.values(), default=0) < 0.5


def test_a_rule_that_always_holds_has_full_weight_and_one_row(cli):
    learner, *_ = world("library", 0.05)
    learner.save(cli.folder / "m.db")
    rows = cli.json("rules", "m.db")
    [symmetry] = [row for row in rows if row["rule"].startswith("coauthor(X, Y) :- coauthor(Y, X)")]
    assert (symmetry["rule"], symmetry["weight"]) == ("coauthor(X, Y) :- coauthor(Y, X)", 0.999)
    both_ways = sum(any((o, p, s) in part for s, p, o in part if p == "coauthor") for part in world("library", 0.05)[2])
    assert symmetry["documents"] == both_ways
    assert max(Counter(row["rule"].partition(", stated")[0] for row in rows).values()) == 1
    assert len(cli.json("rules", "m.db", "--all")) > len(rows)


TEAM = ["ann member_of red", "red housed_in hq"]


def test_a_constraint_weighs_against_a_fact_and_is_in_its_explanation():
    learner, *_ = world("company", 0.3)
    free, taken = (
        learner.infer(document("new", *TEAM, *more), predicate="sits_in", min_probability=0, explain=True)[0]
        for more in ([], ["ann sits_in annex"])
    )
    assert free[1:4] == taken[1:4] == ("ann", "sits_in", "hq")
    assert free.probability > 0.3 > 0.02 > taken.probability
    assert not any("against" in reason for reason in free.because)
    [against] = [reason for reason in taken.because if "against" in reason]
    assert (against["against"], against["facts"][0]["object"]) == ("functional", "annex")


def test_the_weights_of_an_explanation_give_its_probability():
    learner = learned(as_documents(world("library", 0.3)[2]), depth=1)
    shown = [
        answer
        for answer in learner.query(explain=True, limit=2000, min_probability=0.01)
        if len(answer.because) < 3
        and not any(reason["weaker_rules"] or "against" in reason for reason in answer.because)
        and len({reason["rule"] for reason in answer.because}) == len(answer.because)
    ]
    assert sum("weight_in_context" in answer.because[0] for answer in shown) > 5
    for answer in shown:
        miss = prod(1 - reason.get("weight_in_context", reason["weight"]) for reason in answer.because)
        assert answer.probability == pytest.approx(1 - miss)


def test_a_declared_constraint_rules_a_fact_out_for_imported_rules_too():
    ontology = "<mother> a <http://www.w3.org/2002/07/owl#FunctionalProperty> ."
    learner = FactLearner(ontology=ontology).import_rules("0.9::mother(X, Y) :- child(Y, X).")
    found = probabilities(learner.infer(document("new", "dad child ann", "ann mother mum", "eve child bob")))
    assert found == {"bob mother eve": 0.9}


def test_marginals_in_context_equal_problogs_on_the_ground_program():
    learner, *_ = world("library", 0.3)
    stated = [("al", "wrote", "b1", 0.8), ("bo", "wrote", "b1", 0.7), ("b1", "written_in", "en", 0.9)]
    program = replace(learner.program, depth=1)
    network = ground(program, graph_of([[(s, p, o, None, None, chance) for s, p, o, chance in stated]]))
    assert (network.weight != network.rules.weight[network.rule[network.first_of_choice]]).any()
    lines = [f"{chance}::stated({n})." for n, chance in enumerate(network.facts.confidence)]
    lines += [f"{weight:.15f}::fires({n})." for n, weight in enumerate(network.weight)]
    lines += ["holds(F) :- stated(F).", *(f"query(holds({n}))." for n in range(len(network.facts)))]
    for head, choice, body in zip(network.head, network.choice, network.body.T, strict=True):
        lines.append(f"holds({head}) :- fires({choice}), {', '.join(f'stated({n})' for n in body if n != NONE)}.")
    expected = get_evaluatable("sdd").create_from(PrologString("\n".join(lines))).evaluate()
    marginals = Marginals(network)
    marginals.make_exact(np.arange(len(network.facts)))
    assert dict(enumerate(marginals.probability)) == pytest.approx({int(k.args[0]): p for k, p in expected.items()})


@pytest.mark.parametrize(("name", "least"), [("company", 0.85), ("league", 0.65)])
def test_wrong_facts_are_the_least_likely(name, least):
    learner, truth, stated = world(name, 0.1, 0.05)
    checked, true = learner.check(), {one for part in truth for one in part}
    probability = np.array([answer.probability for answer in checked])
    wrong = np.array([answer[1:4] not in true for answer in checked])
    assert sorted(answer[1:4] for answer in checked) == sorted(one for part in stated for one in part)
    assert (np.diff(probability) >= 0).all()
    assert average_precision(1 - probability, wrong, wrong.sum()) >= least
    worst = learner.check(limit=5, explain=True)
    assert ([answer[:5] for answer in worst], worst.total) == ([answer[:5] for answer in checked[:5]], len(checked))
    assert any("against" in reason for answer in worst for reason in answer.because)


def test_without_errors_no_stated_fact_is_doubted():
    assert world("company", 0.05)[0].check(limit=1)[0].probability > 0.5


def test_given_facts_are_judged_in_order_with_reasons_or_the_missing_premise():
    _, _, stated = world("company", 0.3)
    own = document("own", *TEAM, "red has_member ann", "bob leads red", "cy sits_in depot", "blue housed_in annex")
    learner = learned([*as_documents(stated), own])
    claims = ["bob member_of red", "ann member_of red", "ann member_of blue", "cy reports_to bob", "zed leads red"]
    follows, said, denied, unproven, unknown = answers = learner.check(map(fact, claims), explain=True)
    assert [" ".join(answer[1:4]) for answer in answers] == claims
    assert (
        follows.probability == learner.query(document="own", subject="bob", predicate="member_of")[0].probability > 0.9
    )
    assert (said.stated, said.probability > 0.9, said.because[0]["facts"][0]["predicate"]) == (True, True, "has_member")
    assert (denied.probability < 0.01, denied.because[0]["against"]) == (True, "functional")
    assert unproven.probability < 0.5
    assert {*unproven.because[-1]["missing"].values()} >= {"cy", "red"}
    assert (unknown.document, unknown.probability, unknown.because) == (None, 0, [])

    learner.update([fact("ann member_of red") | {"document": "own", "verdict": False}])
    assert learner.check([fact("ann member_of red")])[0].probability == 0


def test_a_saved_model_believes_what_its_learner_does(tmp_path):
    learner, *_ = world("company", 0.1, 0.05)
    learner.save(tmp_path / "m.db")
    assert rulestream.open(tmp_path / "m.db").query(limit=50) == learner.query(limit=50)


def test_one_document_makes_no_confident_rule():
    garbled = document("garbled", *(f"{a}{n} {p} {b}{n}" for n in range(200) for a, p, b in ("apb", "bqa")))
    learner = learned([*as_documents(world("league", 0.05)[2]), garbled])
    assert not learner.infer(document("new", "x p y"), min_probability=0.02)
    [rule] = [row for row in learner.rules() if row["rule"] == "q(X, Y) :- p(Y, X)"]
    assert (rule["count"], rule["documents"]) == (200, 1)


def test_true_verdicts_alone_teach_no_weights():
    learner, truth, stated = world("league", 0.3)
    verdicts = [
        fact(" ".join(one)) | {"document": number, "verdict": True}
        for number, part in enumerate(truth)
        for one in set(part) - set(stated[number])
    ]
    confirmed = learned([*as_documents(stated), *verdicts])
    assert confirmed.rules()["weight"].tolist() == learner.rules()["weight"].tolist()


def test_marking_extraction_errors_raises_no_other_claim():
    wrong = [document(f"wrong{n}", "cat likes fish") for n in range(60)]
    verdicts = [fact("cat likes fish") | {"document": one["id"], "verdict": False} for one in wrong]
    before, after = (learned([*news(), *wrong, *more], conjunctions=0).infer(TODAY) for more in ([], verdicts))
    assert after[0][:4] == before[0][:4]
    assert after[0].probability < before[0].probability + 0.02


def test_a_garbled_page_is_doubted_and_does_not_crowd_the_answers(shared):
    with gzip.open(shared / "data/extracted/kbp.jsonl.gz") as file:
        learner = learned(map(json.loads, file), conjunctions=0)
    assert "d182" not in learner.query(limit=40)["document"]
    assert max(row["weight"] for row in learner.rules() if row["documents"] == 1) < 0.01
    doubted = Counter(answer.document for answer in learner.check() if answer.probability < 0.5)
    assert doubted.pop("d182") == 208
    assert doubted.total() < 10
    offered = worth_a_verdict([*learner.query(), *learner.check()])[:20]
    assert 0 < sum(answer.document == "d182" for answer in offered) < len(offered) / 2
    for [answer] in (ask(document="d182", limit=1, explain=True) for ask in (learner.query, learner.check)):
        assert "garbled document" in [reason.get("against") for reason in answer.because]


def test_a_garbled_document_teaches_nothing_but_a_large_family_is_not_one():
    def page(id, *predicates):
        return document(id, *(f"s{a} {name} o{b}" for name in predicates for a, b in product(range(4), repeat=2)))

    clean = as_documents(world("library", 0.05)[2]) + [page(f"family{n}", "aunt_of", "sees") for n in range(9)]
    plain, garbled = (learned(clean + more, conjunctions=0) for more in ([], [page("x", "published_by", "written_in")]))
    weights = [{row["rule"]: row["weight"] for row in one.rules() if row["weight"]} for one in (plain, garbled)]
    assert weights[1] == pytest.approx(weights[0], abs=0.02)
    assert max(garbled.check(document="x")["probability"]) <= 1 / 4
    assert min(garbled.check(document="family0")["probability"]) > 0.9


def test_an_edited_context_is_refused_with_its_line(tmp_path):
    context = {"constraints": [], "penalties": [0.5], "effects": [[], [], [], []], "discounts_chains": True}
    context["seldom_many_to_many"] = []
    for text in (json.dumps(context), "[1]", "{"):
        summary = rulestream.open(tmp_path / "m.db").import_rules(f"0.5::p(X, Y) :- q(X, Y).\n% context: {text}\n")
        assert summary.rejected == 1
        assert "line 2" in " ".join(summary.notes).lower()


def test_a_predicate_with_gaps_of_its_own_is_claimed_more_the_fewer_they_are():
    """These documents are also what a complete world gives, in which so many are no citizens."""

    def claimed(gaps):
        whole = ["ann born_in rome", "rome located_in italy", "italy contains rome", "ann citizen_of italy"]
        learner = learned((document(n, *whole[: 3 + (n % 100 >= gaps)]) for n in range(500)), conjunctions=0)
        return learner.query(document="0", predicate="citizen_of", min_probability=0)[0].probability

    assert claimed(5) > 0.8 > claimed(10) > 0.5 > claimed(20) > 0.1 > claimed(50)


def trips(*last):
    """Zone n lies in city n % 3. A tenth of the facts are left out."""
    random = Random(0)
    for number in range(600):
        zone, payment = random.randrange(12), random.choice(["card", "cash"])
        whole = [f"t{number} picked_up_in zone{zone}", f"zone{zone} located_in city{zone % 3}"]
        whole += [f"t{number} starts_in city{zone % 3}", f"t{number} paid_by {payment}"]
        yield document(number, *(text for text in whole if random.random() > 0.1))
    yield from last


def test_errors_that_replace_a_fact_in_a_clean_stream_are_improbable_and_say_why():
    errors = {
        ("a starts_in city1", "functional"): ["a picked_up_in zone0", "zone0 located_in city0"],
        ("zone0 located_in city2", "other documents"): ["b picked_up_in zone0", "b paid_by card"],
        ("c paid_by city1", "other documents"): ["c picked_up_in zone0", "c starts_in city0"],
    }
    learner = learned(trips(*(document(text, text, *rest) for (text, _), rest in errors.items())), conjunctions=0)
    *doubted, next_one = learner.check(limit=len(errors) + 1, explain=True)
    against = {(" ".join(answer[1:4]), why.get("against")) for answer in doubted for why in answer.because}
    assert against >= errors.keys()
    assert max(answer.probability for answer in doubted) < 0.4 < 0.7 < next_one.probability
    assert learner.check(document="c paid_by city1", limit=1)[0][:5] in [answer[:5] for answer in doubted]


def sentences():
    """One typed fact to a document, and no name twice."""
    ends = {"works_for": ("person", "firm"), "lives_in": ("person", "town"), "based_in": ("firm", "town")}
    for number, (predicate, (subject, object)) in enumerate([*ends.items()] * 150):
        yield document(number, fact(f"s{number} {predicate} o{number}", subject_type=subject, object_type=object))


@pytest.mark.parametrize("errors", [1, 3])
def test_facts_of_impossible_types_are_improbable(errors):
    wrong = [fact(f"t{n} works_for p{n}", subject_type="town", object_type="person") for n in range(errors)]
    learner = learned([*sentences(), *(document(f"wrong{n}", one) for n, one in enumerate(wrong))], conjunctions=0)
    assert sorted(answer.subject for answer in learner.check() if answer.probability < 0.5) == sorted(
        one["subject"] for one in wrong
    )


def test_a_new_document_is_checked_as_a_learned_one_is(tmp_path):
    model = rulestream.open(tmp_path / "m.db")
    model.learn(list(sentences()), conjunctions=0)
    sound = fact("jo works_for ibm", subject_type="person", object_type="firm")
    new = [document("new", fact("rome lives_in jo", subject_type="town", object_type="person"), sound)]
    odd, plain = answers = model.check(new)
    assert [(answer.document, answer.stated) for answer in answers] == [("new", True)] * 2
    assert odd.probability < 0.5 < 0.9 < plain.probability
    assert model.check(new, limit=1) == [odd]


def test_names_are_compared_with_all_documents_or_the_reason_says_otherwise(monkeypatch):
    def against(learner):
        [answer] = learner.check(document="c", limit=1, explain=True)
        return [(why["against"], why["cases"]) for why in answer.because if "other documents" in why.get("against", "")]

    monkeypatch.setattr(store, "SAMPLE_DOCUMENTS", 300)
    learner = learned(trips(document("c", "c paid_by city1")), conjunctions=0)
    mentions = sum(any(one["object"] == "city1" for one in trip["facts"]) for trip in trips())
    assert against(learner) == [("other documents", mentions)]
    monkeypatch.setattr(store, "COMPARED_FACTS", 2000)
    assert against(learner)[0][0].startswith("a sample of 4")


def test_a_rule_with_few_examples_and_some_misses_is_not_sure():
    both = ["firm based_in town", "town in land", "firm based_in land"]
    documents = [document(n, *both) for n in range(30)]
    documents += [document(f"other{n}", *both[1:]) for n in range(5)]
    weight = {row["rule"]: row["weight"] for row in learned(documents, conjunctions=0).rules()}
    assert weight["based_in(X, Y) :- based_in(X, Z), in(Y, Z)"] < 0.99


def test_documents_that_only_share_entities_are_pointed_to_a_graph(tmp_path):
    def notes(name, documents):
        return " ".join(rulestream.open(tmp_path / name).learn(list(documents), conjunctions=0).notes)

    assert "format=triples" in notes("shared", (document(n, f"a{n % 7} p b{n % 5}") for n in range(60)))
    assert "format=triples" not in notes("apart", sentences()) + notes("ruled", trips())


def test_corroboration_counts_the_other_documents():
    documents = [[(*one.values(),) for one in page["facts"]] for page in random_documents(0, 30)]
    graph, ids = graph_of([[(*one, None) for one in facts] for facts in documents]), range(len(documents))
    found = np.transpose(Corroboration(graph, ids).of(graph, ids)).tolist()
    for own, s, p, o, counts in zip(graph.document[graph.subject], *graph.names(), found, strict=True):
        others = [facts for number, facts in enumerate(documents) if number != own]
        held = ([{one[:3], one[:2], (None, *one[1:3]), one[0], one[2]} for one in facts] for facts in others)
        patterns = Counter(pattern for each in held for pattern in set().union(*each))
        assert counts == [patterns[pattern] for pattern in ((s, p, o), (s, p), (None, p, o), s, o)]


def test_facts_that_break_a_declared_constraint_are_not_both_believed():
    ontology = "<paid_by> a <http://www.w3.org/2002/07/owl#FunctionalProperty> ."
    documents = trips(document("twice", "trip paid_by card", "trip paid_by cash"))
    checked = learned(documents, conjunctions=0, ontology=ontology).check(document="twice")
    assert sum(answer.probability for answer in checked) <= 1


def test_an_explanation_leaves_out_negligible_reasons():
    learner = FactLearner().import_rules("0.9::p(X, Y) :- q(X, Y).\n0.9::p(X, Y) :- r(X, Y).")
    [answer] = learner.infer(document("new", "a q b", fact("a r b", confidence=1e-5)), explain=True)
    assert [reason["rule"] for reason in answer.because] == ["p(X, Y) :- q(X, Y)"]
