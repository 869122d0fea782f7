"""RDF in and out. rdflib is the independent parser and writer."""

import csv
import gzip
from itertools import pairwise

import pytest
import rdflib
from rdflib import RDF, XSD, Literal, URIRef

import rulestream
from rulestream import GraphLearner, RulestreamError
from rulestream.stream.files.file import File
from tests.files.reading import read

EX = rdflib.Namespace("http://example.org/")
PREFIXES = f"@prefix ex: <{EX}> .\n@prefix rdfs: <{rdflib.RDFS}> .\n"
TURTLE = f"""{PREFIXES}
ex:ann a ex:Person ; ex:knows ex:bob, ex:It ; ex:age 42 ;
    rdfs:label "Anne"@fr, "Ann"@en ; ex:motto '''two
lines''' .
"""
PEOPLE = PREFIXES + "".join(
    f'ex:p{n} ex:bornIn ex:dublin ; rdfs:label "Person {n}"@en, "Aaa {n}"@de'
    + (" .\n" if n == 0 else ' ; ex:speaks ex:english ; ex:code "353"^^<http://www.w3.org/2001/XMLSchema#integer> .\n')
    for n in range(30)
)


@pytest.mark.parametrize(
    ("name", "syntax"),
    [
        ("g.ttl", "turtle"),
        ("g.txt", "turtle"),
        ("g.nt", "nt"),
        ("g.trig", "trig"),
        ("g.rdf", "xml"),
        ("g.owl", "pretty-xml"),
        ("g.jsonld", "json-ld"),
    ],
)
def test_each_syntax_gives_the_same_triples(tmp_path, name, syntax):
    graph = rdflib.Graph().parse(data=TURTLE)
    found = read(tmp_path / name, "\ufeff" + graph.serialize(format=syntax))
    assert (sorted(found.triples), found.rejects) == (sorted(tuple(map(str, triple)) for triple in graph), {})


def test_named_graphs_are_documents_if_asked(tmp_path):
    quads = "<a:a> <a:p> <a:b> <a:one> .\n<a:b> <a:p> <a:c> <a:two> .\n<a:c> <a:p> <a:d> <a:one> .\n"
    assert len(read(tmp_path / "g.nq", quads).triples) == 3
    documents = read(tmp_path / "g.nq", format="documents").records
    assert [(document.id, len(document.facts)) for document in documents] == [("a:one", 2), ("a:two", 1)]


def test_blank_literals_are_facts_and_blank_nodes_belong_to_their_file(tmp_path):
    lines = '# only a comment\n_:b <a:p> "" .\n_:b\t<a:p>\t" " .\n_:b <a:p> "\\u0000" .\n'
    one, other = (read(tmp_path / name, lines).triples for name in ("1.nt", "2.nt"))
    assert len({object for _, _, object in one}) == 3
    assert len({subject for subject, _, _ in one + other}) == 2


def test_a_bad_statement_costs_only_itself(tmp_path):
    found = read(tmp_path / "g.ttl", f"{PREFIXES}ex:a ex:p ex:b .\nex:a no:p ex:c .\nex:a ex:p ex:d .\n")
    assert [object for _, _, object in found.triples] == [f"{EX}b", f"{EX}d"]
    assert list(found.rejects.values()) == ["line 4 is not Turtle: The prefix no: has not been declared"]


def test_xml_declares_prefixes_too(tmp_path):
    path = tmp_path / "g.rdf"
    path.write_text(f'<rdf:RDF xmlns:rdf="{RDF}"><Person xmlns="{EX}" rdf:about="{EX}ann"/></rdf:RDF>')
    assert File(str(path)).syntax.prefixes[""] == str(EX)


def test_xml_that_stops_short_is_refused(tmp_path):
    with pytest.raises(RulestreamError, match="cannot read"):
        read(tmp_path / "g.rdf", rdflib.Graph().parse(data=TURTLE).serialize(format="xml")[:-30])


@pytest.mark.parametrize(("name", "pack"), [("g.ttl", bytes), ("g.ttl.gz", gzip.compress)])
def test_turtle_that_grows_counts_each_triple_once(tmp_path, name, pack):
    text = f"{PREFIXES}ex:a ex:p [ ex:q ex:b ] .\nex:a ex:p ex:carl, [ ex:q ex:d ] .\n".encode()
    file, model = tmp_path / name, rulestream.open(tmp_path / "m.db")
    for end in (text.index(b"rl,"), text.index(b"ex:d"), len(text), len(text)):
        file.write_bytes(pack(text[:end]))
        model.learn(file, weights="confidence")
    facts = [fact for fact in model.query(stated=True) if fact.stated]
    assert (model.status()["records"], model.status()["rejected"], len(facts)) == (5, 0, 5)
    assert {fact.object for fact in facts if fact.object.startswith("http")} == {f"{EX}b", f"{EX}carl", f"{EX}d"}


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    (folder / "people.ttl").write_text(PEOPLE)
    (model := rulestream.open(folder / "m.db")).learn(folder / "people.ttl", weights="confidence")
    return model


@pytest.mark.parametrize("subject", ["Person 0", "ex:p0", "p0", f"{EX}p0"])
def test_names_are_shown_and_found_by_their_labels_and_prefixes(people, subject):
    [row] = people.query(subject=subject, predicate="ex:speaks").head()
    assert (row["subject"], row["subject_label"], row["object_label"]) == (f"{EX}p0", "Person 0", "ex:english")


def test_a_rule_is_banned_as_it_is_shown(people, tmp_path):
    (file := tmp_path / "people.ttl").write_text(PEOPLE)
    shown = [rule for rule in people.rules(all=True)["rule_label"] if rule.startswith("'ex:speaks'")]
    (model := rulestream.open(tmp_path / "m.db")).learn(file, weights="confidence", ban=shown)
    assert shown
    assert not set(shown) & set(model.rules(all=True)["rule_label"])


def test_our_turtle_has_each_fact_with_its_probability(people, cli):
    graph = rdflib.Graph().parse(data=cli("query", people.path, "--output", "turtle").out, format="turtle")
    chances = {
        tuple(graph.value(about, part) for part in (RDF.subject, RDF.predicate, RDF.object)): chance.toPython()
        for about, chance in graph.subject_objects(URIRef("urn:rulestream:probability"))
    }
    assert chances.keys() == {(EX.p0, EX.speaks, EX.english), (EX.p0, EX.code, Literal("353", datatype=XSD.integer))}
    assert all(triple in graph for triple in chances)
    assert sorted(chances.values()) == sorted(people.query()["probability"])


def test_n_triples_get_prefixes_and_each_literal_keeps_its_datatype(tmp_path):
    graph = rdflib.Graph().parse(data=f"{PREFIXES}ex:a ex:size 1.5 . ex:b ex:size 2.5 . ex:c ex:size 3 .")
    (file := tmp_path / "g.nt").write_text(graph.serialize(format="nt"))
    (model := rulestream.open(tmp_path / "m.db")).learn(file, weights="confidence")
    answers = model.query(predicate="size", stated=True)
    assert set(answers["predicate_label"]) == {"example:size"}
    assert set(rdflib.Graph().parse(data=answers.to_turtle(), format="turtle")) >= set(graph)


def test_reasons_and_constraints_show_no_whole_iri(people):
    texts = [*people.rules(constraints=True)["constraint_label"], *people.check(brief=True)["because"]]
    assert "'ex:bornIn'" in " ".join(texts)
    assert "http" not in " ".join(texts)


def test_any_name_survives_turtle_and_neo4j():
    names = ['it\'s "so", > <', "a\nb", "=1+1", "http://no space", "é%20", "_:x y"]
    triples = [(name, name, other) for name, other in pairwise(names)]
    answers = GraphLearner(weights="confidence").update(triples).query(stated=True)
    graph = rdflib.Graph().parse(data=answers.to_turtle(), format="turtle")
    name = {iri: str(label) for iri, label in graph.subject_objects(rdflib.RDFS.label)}
    assert sorted(tuple(map(name.get, triple)) for triple in graph if triple[1] in name) == sorted(triples)
    header, *rows = csv.reader(answers.to_neo4j().splitlines(keepends=True))
    assert header == [":START_ID", ":END_ID", ":TYPE", "probability:double", "exact:boolean"]
    assert sorted((start, type, end) for start, end, type, *_ in rows) == sorted(triples)
