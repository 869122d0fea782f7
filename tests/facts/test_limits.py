"""Valid but extreme documents: each is learned in bounded memory or rejected, and ordinary ones keep their rules."""

from functools import partial
from random import Random

import numpy as np
import pytest

from rulestream import FactLearner
from rulestream.errors import UsageError
from rulestream.inference.network import ground
from rulestream.models.documents import counting as fact_counting
from rulestream.models.documents import fitting, reasoner
from rulestream.models.documents import learner as facts
from rulestream.models.documents.reasoner import Reasoner
from rulestream.ontology.words import content_words
from rulestream.rules.relational import counts
from rulestream.samples.facts import TODAY, news
from rulestream.stream.facts import graph_of, within_budget
from tests.facts.oracle import (
    brute_force,
    changes,
    counted,
    document,
    fact,
    learned,
    probabilities,
    random_documents,
    with_rules,
)

EVERY_RULE = {"min_count": 1, "weights": "confidence"}


def parallel(id, predicates, prefix="p"):
    return document(id, *(f"a {prefix}{n} b" for n in range(predicates)))


def test_a_document_with_12_000_predicates_is_rejected_and_its_neighbours_learned(cli):
    documents = list(news())
    documents[100:100] = [parallel("dense", 12_000), document("star", *(f"n{n} p{n} hub" for n in range(20_000)))]
    cli("learn", "m.db", cli.write("d.jsonl", documents), "--weights", "confidence", status=3)
    rejects = cli.json("rejects", "m.db")
    assert [reject["position"] for reject in rejects] == [101, 102]
    assert all("a document may have 6,000,000" in reject["reason"] for reject in rejects)
    assert [rule["rule"] for rule in cli.json("rules", "m.db", "--all")] == list(
        learned(news(), weights="confidence").rules()["rule"]
    )


def test_python_learns_none_of_a_batch_with_a_refused_document():
    learner = FactLearner()
    with pytest.raises(UsageError, match=r"document 1: it has 49.,... counts, and a document may have 400,000"):
        learner.update([document("good", "a p b"), parallel("dense", 700)])
    assert not len(learner)


def test_documents_that_are_too_dense_only_together_are_counted_exactly(monkeypatch):
    monkeypatch.setattr(counts, "MAX_COMBINATIONS", 300)
    documents = list(random_documents(0, 30))
    assert counted(learned(documents, **EVERY_RULE)) == brute_force(documents)


@pytest.mark.parametrize("window", [None, 25, "25s"])
def test_refusals_follow_the_window_whatever_the_batches(window, monkeypatch):
    monkeypatch.setattr(facts, "MAX_COUNTS", limit := 1500)
    monkeypatch.setattr(fact_counting, "_MOST_NEW_ROWS", 300)
    random, stream = Random(0), []
    for number in range(90):
        [message] = random_documents(number, 1, predicates=[f"p{random.randrange(30)}" for _ in range(3)])
        message |= {"id": random.randrange(60), "time": 1e9 + number}
        stream += changes([{"id": message["id"], "retracted": True} if number % 9 == 8 else message], window)

    reference, expected = FactLearner(window=window), []
    for place, change in enumerate(stream):
        size = reference.counts.size
        growth = (reference.counts + reference.count([change])).size - size if len(change) > 1 else 0
        expected += [place] if growth > (limit - size) // 10 else reference.apply([change]) or []
    assert 5 < len(expected) < 60
    for size in (7, 90):
        learner, refused = FactLearner(window=window), []
        for start in range(0, len(stream), size):
            refusals = learner.refusals(batch := stream[start : start + size])
            learner.apply([change for place, change in enumerate(batch) if place not in refusals])
            refused += [start + place for place in refusals]
        assert refused == expected
        assert np.array_equal(learner.counts.rows, reference.counts.rows)
        assert np.array_equal(learner.counts.count, reference.counts.count)


def test_large_documents_leave_room_for_ordinary_ones(monkeypatch):
    monkeypatch.setattr(facts, "MAX_COUNTS", 40_000)
    learner, large = FactLearner(), changes([parallel(f"x{n}", 30, f"p{n}_") for n in range(30)])
    refusals = learner.refusals(large)
    assert 5 < len(refusals) < 25
    learner.apply([change for place, change in enumerate(large) if place not in refusals])
    assert not learner.refusals(changes(news()))


def test_long_names_take_room():
    huge = document("huge", *(f"a{n} {n}{'p' * 9990} b{n}" for n in range(400)))
    assert "may have 400,000" in FactLearner().refusals(changes([huge]))[0]
    assert len(content_words(" ".join(f"w{'o' * n}rd" for n in range(100)))) == 20


def test_a_flood_of_rules_displaces_no_ordinary_one(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_RULES", 500)
    flooded = learned([*news(), *(parallel(f"x{n}", 30) for n in range(100))], weights="confidence").rules()
    assert len(flooded) == 500
    assert set(flooded["rule"]) > set(learned(news(), weights="confidence").rules()["rule"])


def test_giant_documents_leave_the_fit_to_ordinary_ones():
    clique = [f"n{a} knows n{b}" for a in range(110) for b in range(110) if a != b]
    learner = learned([*news(), *(document(f"x{n}", *clique) for n in range(4))])
    assert len(learner.fitter().sample) > 300
    ordinary = probabilities(learned(news()).infer(TODAY))
    assert probabilities(learner.infer(TODAY)) == pytest.approx(ordinary, abs=0.1)


def test_an_excerpt_has_all_the_facts_between_its_entities():
    facts = [f"n{a} p n{b}" for a in range(100) for b in range(100) if a != b]
    [excerpt] = within_budget(changes([document("long", *facts)]))
    entities = len({fact[0] for fact in excerpt.facts})
    assert (entities - 1) * (entities - 2) <= len(excerpt.facts) < len(facts) / 10


@pytest.fixture
def many_heads():
    return with_rules("".join(f"0.{n + 10}::h{n}(X, Y) :- p(X, Z), p(Y, Z).\n" for n in range(80)))


def test_a_document_with_too_many_groundings_gets_the_strongest_and_spoils_no_other(many_heads, monkeypatch):
    monkeypatch.setattr(reasoner, "ground", partial(ground, most=2000))
    stars = [document(size, *(f"n{n} p hub" for n in range(size))) for size in (3, 7, 4, 5, 5)]
    answers = many_heads.infer(stars)
    assert len([a for a in answers if a.exact]) == 80 * (3 * 2 + 4 * 3 + 2 * 5 * 4)
    cut = [answer for answer in answers if answer.document == "7"]
    assert (len(cut), {answer.exact for answer in cut}) == (2000, {False})
    assert min(answer.probability for answer in cut) == 0.42


def test_groundings_are_bounded(many_heads):
    [star] = changes([document("star", *(f"n{n} p hub" for n in range(900)))])
    network = ground(many_heads.program, graph_of([star.facts]), most=50_000)
    assert 0 < len(network.rule) <= 50_000


def test_each_documents_likeliest_answers(many_heads):
    documents = [document(size, *(fact(f"n{n} p hub", 0.9) for n in range(size))) for size in (2, 1, 3)]
    each = list(Reasoner(many_heads.program).infer_each(changes(documents), 200))
    for message, (id, answers) in zip(documents, each, strict=True):
        expected = many_heads.infer(message)
        assert (id, answers, answers.total) == (str(message["id"]), expected[:200], len(expected))


def test_an_invisible_name_is_rejected():
    with pytest.raises(UsageError, match="predicate"):
        learned([document("blank", "a \u200b b")])
    assert probabilities(learned([document(n, "a\u200b p b", "b q a") for n in range(9)]).infer(document("d", "c p d")))
