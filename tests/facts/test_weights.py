"""WordNet, and fitted weights: on streams whose truth is planted, and on the public documents."""

import json
from itertools import product
from random import Random

import pytest
from threadpoolctl import threadpool_limits

import rulestream
from benchmarks import fact_accuracy
from rulestream import FactLearner
from rulestream.models.documents.anonymous import anonymous_id
from rulestream.ontology.similarity import wu_palmer
from rulestream.ontology.wordnet import ancestors
from rulestream.ontology.words import content_words
from tests.conftest import read_lines
from tests.facts.oracle import document, fact, learned, probabilities


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("hasCitizenship", ["citizenship"]),
        ("place_of_birth", ["place", "birth"]),
        ("be the capital of", ["capital"]),
        ("http://example.org/ontology#birthPlace", ["birth", "place"]),
        ("per:city_of_death", ["city", "death"]),
        ("IS-LED-BY", ["led"]),
        ("P27", []),
    ],
)
def test_content_words(name, words):
    assert content_words(name) == words


@pytest.mark.parametrize(
    ("one", "other"), [("river", "lake"), ("country", "citizenship"), ("cities", "nation"), ("led", "employs")]
)
def test_similarity_equals_nltk_at_the_best_senses(wordnet, one, other):
    pairs = product(wordnet.synsets(one), wordnet.synsets(other))
    expected = max(a.wup_similarity(b) for a, b in pairs if a.pos() == b.pos() and a.pos() in "nv")
    assert wu_palmer(ancestors(one), ancestors(other)) == pytest.approx(expected)


def test_the_three_schemes_and_labels(wordnet):
    types = {"subject_type": "citizen", "object_type": "nation"}
    documents = [document(n, fact("a P27 b", **types), fact("a birthPlace b", **types)) for n in range(3)]
    alike = [wu_palmer(ancestors("citizen"), ancestors(word)) for word in ("birth", "place", "citizen", "nation")]
    for scheme, expected in {"wup-avg": sum(alike) / 4, "wup-max": 1, "wup-max-rel": max(alike[:2])}.items():
        rules = {row["rule"]: row for row in learned(documents, weights=scheme, labels={"P27": "citizen of"}).rules()}
        assert rules["P27(X, Y) :- birthPlace(X, Y), citizen(X), nation(Y)"]["weight"] == pytest.approx(expected)
    assert not learned(documents, weights="wup-max-rel").rules()["weight"].any()


def planted(seed, count, stated):
    """A body gives its head with a chance, and a head that is true is stated with another."""
    random = Random(seed)
    for number in range(count):
        body, chance = random.choice([("always", 1.0), ("half", 0.5)])
        before = [f"a {body} b"]
        after = before + [f"b {body}_head a"] * (random.random() < chance)
        yield document(number, *(after if random.random() < stated else before)), document(number, *after)


def heads(learner):
    found = probabilities(learner.infer(document("new", "a always b", "c half d"), min_probability=0))
    return found["b always_head a"], found["d half_head c"]


def test_reviews_give_the_chance_that_an_unstated_fact_is_true():
    before, after = zip(*planted(0, 1500, stated=0.3), strict=True)
    learner = learned(before, window=10**6)
    learner.update(after[:900], reviewed=True)
    assert heads(learner) == pytest.approx((1, 0.5 * 0.7 / (1 - 0.5 * 0.3)), abs=0.05)


def test_verdicts_move_weights_and_overrule_answers():
    before = [pair[0] for pair in planted(0, 1500, stated=0.9)]
    learner, open_cases = learned(before), [d["id"] for d in before if len(d["facts"]) == 1]
    always, half = ([n for n in open_cases if before[n]["facts"][0]["predicate"] == p] for p in ("always", "half"))
    earlier = heads(learner)
    learner.update(fact("b always_head a") | {"document": n, "verdict": False} for n in always[:40])
    learner.update(fact("b half_head a") | {"document": n, "verdict": True} for n in half[:40])
    assert heads(learner)[0] < earlier[0] - 0.3
    assert heads(learner)[1] > earlier[1] + 0.3
    assert not learner.query(document=str(always[0]), min_probability=0)
    [confirmed] = learner.query(document=str(half[0]), predicate="half_head", stated=True)
    assert (confirmed.probability, confirmed.stated) == (1, True)


def test_reviews_and_verdicts_outlive_the_window():
    learner = learned(
        [document(0, "a p b"), document(0, "a p b", "b q a", reviewed=True), document(1, "a p b")], window=1
    )
    learner.update([fact("b q a") | {"document": 1, "verdict": True}, document(2, "c p d")])
    judged = {id: after is not None for id, _, after in learner.fitter().judged}
    assert judged == {anonymous_id("0"): True, anonymous_id("1"): False}


def test_without_reviews_it_finds_how_much_is_missing_at_random():
    random, documents = Random(0), []
    for number in range(1500):
        facts = [
            f"{a} {p}{k} {b}" for k in range(12) for a, p, b in ((f"x{k}", "up", f"y{k}"), (f"y{k}", "down", f"x{k}"))
        ]
        facts += ["a half b", *["b half_head a"] * (random.random() < 0.5)]
        documents.append(document(number, *(text for text in facts if random.random() < 0.7)))
    found = probabilities(learned(documents).infer(document("new", "a up0 b", "c half d")))
    assert (found["b down0 a"], found["d half_head c"]) == pytest.approx((1, 0.5 * 0.3 / (1 - 0.5 * 0.7)), abs=0.1)


def test_the_fit_chains_where_held_out_reviews_gain_by_it():
    chain = [f"{x} above {y}" for x, y in zip("abcd", "bcde", strict=True)]
    closure = [f"{x} above {y}" for x, y in product("abcde", repeat=2) if x < y]
    learner = learned(document(n, *chain) for n in range(120))
    learner.update((document(n, *closure) for n in range(120)), reviewed=True)
    assert learner.program.depth == 2
    assert probabilities(learner.infer(document("new", *chain)))["a above e"] > 0.9


@pytest.mark.parametrize(
    ("lessons", "test", "average_precision", "calibration_error"),
    [
        (["stream"], "test_input", 0.13, 0.10),
        (["hidden30_stream"], "hidden30_test_input", 0.58, 0.03),
        (["stream", "review_input", "review_truth"], "test_input", 0.29, 0.03),
    ],
)
def test_accuracy_on_the_public_documents(shared, lessons, test, average_precision, calibration_error):
    learner = FactLearner()
    for name in lessons:
        learner.update(public(shared, name), reviewed=name.endswith("truth"))
    scores = fact_accuracy.score(learner, test)
    assert scores["average_precision"] >= average_precision
    assert scores["calibration_error"] <= calibration_error


def public(shared, name):
    return list(map(json.loads, read_lines(shared / "data/documents" / f"{name}.jsonl.gz")))


def test_evaluate_agrees_with_an_independent_scorer(shared, tmp_path):
    learner = learned(public(shared, "stream")[:200], conjunctions=0)
    learner.save(tmp_path / "m.db")
    [own] = rulestream.open(tmp_path / "m.db").evaluate(*map(fact_accuracy.path, ("test_input", "test_truth")))
    scores = fact_accuracy.score(learner)
    assert {name: own[name] for name in scores} == pytest.approx(scores, abs=0.003)


def test_threads_do_not_change_the_weights(shared):
    documents, weights = public(shared, "stream")[:400], []
    for threads in (1, 2):
        with threadpool_limits(threads):
            weights.append(learned(documents, conjunctions=0).rules()["weight"].tolist())
    assert weights[0] == weights[1]
