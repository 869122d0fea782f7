"""Imported rules, bans and ontologies, in both kinds of model."""

import random
from itertools import product

import pytest

from rulestream import FactLearner, GraphLearner, Model
from rulestream.errors import RulestreamError, UsageError
from tests.facts.test_corrections import ADA, CITIZEN, PEOPLE, fact, kind  # noqa: F401

# ruff: noqa: F811

ANCESTORS = "ancestor(X, Y) :- parent(X, Y).\nancestor(X, Y) :- parent(X, Z), ancestor(Z, Y).\n"
ONTOLOGY = """
@prefix : <http://example.com/family#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:hasMother a owl:FunctionalProperty ; rdfs:subPropertyOf :parent ; rdfs:range :Woman .
:parent a owl:AsymmetricProperty ; owl:inverseOf :child ; rdfs:domain :Person ; rdfs:subPropertyOf :relative .
:P26 a owl:SymmetricProperty ; rdfs:label "married to" .
:passport a owl:InverseFunctionalProperty .
:mayor rdfs:domain :Town .
:Woman rdfs:subClassOf :Person , [ a owl:Restriction ] . :Person rdfs:subClassOf :Agent ; owl:disjointWith :Town .
[] a owl:AllDisjointProperties ; owl:members (:P26 :parent) .
"""


def test_imported_rules_are_counted_on_the_data(kind):
    kind.learn(PEOPLE | {"x": [fact("a likes b"), fact("b likes c"), fact("c likes d"), fact("a knows d")]})
    longer = "knows(X, Y) :- likes(X, Z1), likes(Z1, Z2), likes(Z2, Y)"
    kind.model.import_rules(f"0.9::{CITIZEN}.\n0.5::{longer}.\n0.5::knows(X, Y) :- likes(X, Y).")
    assert list(map(kind.counts, [CITIZEN, longer, "knows(X, Y) :- likes(X, Y)"])) == [(12, 13), (1, 1), (0, 3)]
    assert kind.found(subject="ada")[ADA] == 0.9


def test_recursive_rules_give_the_transitive_closure(kind):
    chance = random.Random(0)
    links = {(n, n + 1) for n in range(25)} | {tuple(sorted(chance.sample(range(35), 2))) for _ in range(10)}
    kind.learn({"d": [fact(f"{a} parent {b}") for a, b in links]}, min_count=1000)
    kind.model.import_rules(ANCESTORS)
    closure = set(links)
    for middle, a, b in product(range(35), repeat=3):
        closure |= {(a, b)} if (a, middle) in closure and (middle, b) in closure else set()
    assert kind.found() == {(str(a), "ancestor", str(b)): 1 for a, b in closure}
    assert {subject for subject, _, _ in kind.found(object="20")} == {str(a) for a, b in closure if b == 20}
    [answer] = kind.model.query(subject="0", object="25", explain=True)
    assert not answer.because[0]["facts"][1]["stated"]
    assert kind.model.check([("0", "ancestor", "25")])[0].probability == 1


def test_a_chain_multiplies_weights_and_stops_at_a_false_verdict(kind):
    kind.learn({"d": [fact(f"{n} parent {n + 1}") for n in range(4)]}, min_count=1000)
    kind.model.import_rules(ANCESTORS.replace("\nancestor", "\n0.5::ancestor"))
    assert sorted(kind.found(subject="0").values()) == [0.125, 0.25, 0.5, 1]
    kind.judge("d", "2 ancestor 4", False)
    assert not set(kind.found(object="4")) - {("3", "ancestor", "4")}
    kind.model.import_rules(f"% depth: 1\n{ANCESTORS}", replace=True)
    assert list(kind.found(subject="0")) == [("0", "ancestor", "1")]


def test_chains_over_uncertain_facts_agree_in_both_kinds():
    facts = [fact("a p b", confidence=0.8), fact("b p c"), fact("c p d", confidence=0.5), fact("a p d", confidence=0.1)]
    learners = FactLearner(min_count=9).update({"id": 1, "facts": facts}), GraphLearner(min_count=9).update(facts)
    rule = "0.6::p(X, Y) :- p(X, Z), p(Z, Y)."
    one, other = ({a[1:4]: a.probability for a in some.import_rules(rule).query(stated=True)} for some in learners)
    assert one == pytest.approx(other)
    assert one["a", "p", "d"] == pytest.approx(0.1 + 0.9 * 0.8 * 0.5 * 0.6 * (1 - 0.4**2))


def test_learned_rules_keep_their_depth_while_imported_ones_chain():
    learner = FactLearner(weights="confidence")
    learner.update({"id": n, "facts": [fact(f"a p{n % 2} b"), fact(f"a p{n % 2 + 1} b")]} for n in range(20))
    assert [answer.predicate for answer in learner.import_rules(ANCESTORS).infer({"facts": [fact("a p0 b")]})] == ["p1"]


def test_a_banned_rule_gives_nothing_until_the_ban_is_lifted(kind):
    kind.learn(PEOPLE, labels=kind.write("labels.csv", "born_in,place of birth\n"))
    [shown] = [row["rule_label"] for row in kind.model.rules() if row["rule"] == CITIZEN]
    kind.model.learn(ban=shown)
    notes = kind.model.learn(ban="in(X, Y) :- born_inn(Z, X), citizen_of(Z, Y)").notes
    assert "'born_inn'" in " ".join(notes)
    assert ADA not in kind.found(subject="ada")
    kind.model.learn(ban="none")
    assert ADA in kind.found(subject="ada")
    with pytest.raises(UsageError, match="takes a rule"):
        kind.model.learn(ban="citizen_of")


def test_an_ontology_is_applied_and_constrains(kind):
    facts = [
        fact("Ann has_mother Eve", subject_type="PERSON", object_type="woman"),
        fact("Bob|married to|Ann"),
        fact("Ann raised_by Sue"),
        fact("Cy raised_by Sue"),
        fact("Cy raised_by Rome", object_type="TOWN"),
        fact("Rome mayor Di"),
        fact("Di passport 1"),
    ]
    kind.learn({"d": facts}, ontology=kind.write("family.ttl", ONTOLOGY))
    implied = ["Ann|parent|Eve", "Eve|child|Ann", "Ann|relative|Eve", "Ann|married to|Bob"]
    assert kind.found() == {tuple(text.split("|")): 1 for text in implied}
    declared = {(row["kind"], row["predicate"]) for row in kind.model.rules(constraints=True) if row["declared"]}
    assert declared >= {("functional", "has_mother"), ("inverse functional", "passport"), ("range", "has_mother")}
    assert declared >= {("asymmetric", "has_mother"), ("disjoint", "married to"), ("domain", "has_mother")}
    assert "disjoint roles" in dict(declared)

    kind.model.import_rules("0.9::has_mother(X, Y) :- raised_by(X, Y).")
    assert kind.found(predicate="has_mother", min_probability=0.01) == {("Cy", "has_mother", "Sue"): 0.9}
    [second_mother] = kind.model.check([("Ann", "has_mother", "Sue")])
    assert second_mother.probability == 0
    assert "functional" in [reason.get("against") for reason in second_mother.because]
    kind.model.learn(ontology="none")
    assert len(kind.found()) == 3


def test_a_graph_gains_superclasses_and_transitive_facts(tmp_path):
    graph = GraphLearner(ontology=f"{ONTOLOGY} :in a owl:TransitiveProperty .", min_count=100, budget=0.05)
    graph.update([("Eve", "rdf:type", "Woman"), *((f"{n}", "in", f"{n + 1}") for n in range(4))]).save(
        tmp_path / "m.db"
    )
    for model in (graph, Model(tmp_path / "m.db")):
        assert set(model.query(subject="Eve")["object"]) == {"Person", "Agent"}
        assert set(model.query(subject="0")["object"]) == {"2", "3", "4"}


def test_a_range_holds_for_types_that_are_stated_as_triples():
    triples = [("Eve", "rdf:type", "Woman"), ("Rome", "rdf:type", "Town"), ("Cy", "by", "Eve"), ("Cy", "by", "Rome")]
    graph = GraphLearner(ontology=ONTOLOGY, min_count=100).update(triples).import_rules("hasMother(X, Y) :- by(X, Y).")
    assert graph.query(predicate="hasMother", min_probability=0.01)["object"] == ["Eve"]


def test_an_ontology_that_is_broken_or_beside_the_point_is_named(kind):
    for text, problem in {"<a> <b>": "not Turtle", "<a> <b> <c> .": "declares nothing"}.items():
        with pytest.raises(RulestreamError, match=problem):
            kind.learn(PEOPLE, ontology=kind.write("bad.ttl", text))
    assert "No predicate has" in " ".join(kind.learn(PEOPLE, ontology=kind.write("o.ttl", ONTOLOGY)).notes)


def test_learn_counts_the_axioms_and_names_the_properties_that_match_nothing(kind):
    owl = "http://www.w3.org/2002/07/owl#"
    turtle = f"<bornIn> a <{owl}FunctionalProperty>, <{owl}AsymmetricProperty> . <inn> a <{owl}TransitiveProperty> ."
    kind.learn(PEOPLE)
    notes = kind.model.learn(ontology=kind.write("o.ttl", turtle)).notes
    assert "Took 3 axioms from the ontology." in notes
    assert "No predicate of the records matches these of its properties: 'inn'." in notes
    assert "axioms" not in " ".join(kind.learn({"bo": PEOPLE["ada"]}).notes)
