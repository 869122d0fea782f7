"""Probabilities, constraints and checks of documents, on worlds whose truth is known."""

import gzip
import json
from collections import Counter
from dataclasses import replace
from functools import cache
from math import prod

import numpy as np
import pytest
from problog import get_evaluatable
from problog.program import PrologString

import rulestream
from rulestream import FactLearner
from rulestream.inference.marginals import Marginals
from rulestream.inference.network import ground
from rulestream.inference.scores import average_precision
from rulestream.rules.relational.facts import NONE
from rulestream.stream.facts import graph_of
from tests import worlds
from tests.facts.oracle import document, fact, learned, probabilities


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


def test_a_garbled_page_does_not_crowd_the_answers(shared):
    with gzip.open(shared / "data/extracted/kbp.jsonl.gz") as file:
        learner = learned(map(json.loads, file))
    assert sum(answer.document == "d182" for answer in learner.query(limit=40)) < 20
    assert max(row["weight"] for row in learner.rules() if row["documents"] == 1) < 0.01


def test_an_edited_context_is_refused_with_its_line(cli):
    context = {"constraints": [], "penalties": [0.5], "effects": [[], [], [], []], "discounts_chains": True}
    for text in (json.dumps(context), "[1]", "{"):
        file = cli.write("rules.pl", f"0.5::p(X, Y) :- q(X, Y).\n% context: {text}\n")
        assert "line 2" in cli("import", "m.db", file, status=3).err.lower()


def test_a_predicate_with_gaps_of_its_own_is_claimed_more_the_fewer_they_are():
    def claimed(stated_tenths):
        whole = ["ann born_in rome", "rome located_in italy", "italy contains rome", "ann citizen_of italy"]
        learner = learned((document(n, *whole[: 3 + (n % 10 < stated_tenths)]) for n in range(500)), conjunctions=0)
        return learner.query(document="9", predicate="citizen_of", min_probability=0)[0].probability

    assert claimed(9) > claimed(8) > 0.1 > claimed(2)


def trips(*last):
    whole = ["trip picked_up_in zone", "zone located_in city", "trip starts_in city", "trip paid_by card"]
    return [*(document(n, *(text for k, text in enumerate(whole) if (n + k) % 10)) for n in range(400)), *last]


def test_a_lone_error_that_replaces_a_fact_in_a_clean_stream_comes_first():
    wrong = document("wrong", "trip picked_up_in zone", "zone located_in city", "trip starts_in elsewhere")
    checked = learned(trips(wrong), conjunctions=0).check(limit=1)
    assert checked[0][:4] == ("wrong", "trip", "starts_in", "elsewhere")
    assert checked[0].probability < 0.99


def test_facts_that_break_a_declared_constraint_are_not_both_believed():
    ontology = "<paid_by> a <http://www.w3.org/2002/07/owl#FunctionalProperty> ."
    documents = trips(document("twice", "trip paid_by card", "trip paid_by cash"))
    checked = learned(documents, conjunctions=0, ontology=ontology).check(document="twice")
    assert sum(answer.probability for answer in checked) <= 1


def test_an_explanation_leaves_out_negligible_reasons():
    learner = FactLearner().import_rules("0.9::p(X, Y) :- q(X, Y).\n0.9::p(X, Y) :- r(X, Y).")
    [answer] = learner.infer(document("new", "a q b", fact("a r b", confidence=1e-5)), explain=True)
    assert [reason["rule"] for reason in answer.because] == ["p(X, Y) :- q(X, Y)"]
