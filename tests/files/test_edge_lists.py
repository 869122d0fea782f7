"""Graphs in rows, whatever the names and the order of their columns."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import rulestream
from rulestream import GraphLearner, RulestreamError
from tests.files.reading import read, read_as_advised

GRAPH = [
    *((f"p{n}", "born_in", f"c{n % 6}") for n in range(12)),
    *((f"p{n}", "citizen_of", f"n{n % 2}") for n in range(1, 12)),
    *((f"c{n}", "in", f"n{n % 2}") for n in range(6)),
]
NODES = [("1", "Person", "name", "Ada"), ("2", "Film", "title", "Up")]


def rows(pattern, header=""):
    return header + "".join(pattern.format(s=s, p=p, o=o, n=n) + "\n" for n, (s, p, o) in enumerate(GRAPH))


@pytest.mark.parametrize("format", [None, "triples"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.tsv", rows("{s}\t{p}\t{o}")),
        ("spaces.txt", rows("{s} {p} {o}", "# a comment\n")),
        ("from_to.csv", rows("{s},{o},{p}", "from,to,relation\n")),
        ("cased.csv", rows("{p};{o};{s};mine", "Mine\n\nRelation Type;Tail Entity;Head Entity;note\n")),
        ("letters.csv", rows("{s},{o},{p}", "h,t,r\n")),
        ("neo4j.csv", rows("{s},{n},{o},{p}", ":START_ID,since:int,:END_ID,:TYPE\n")),
        ("gephi.csv", rows("{s},{o},Directed,{n},{p},1", "Source,Target,Type,Id,Label,Weight\n")),
        ("numbered.csv", rows("{s},{p},{o}", "0,1,2\n")),
        ("frame.csv", rows("{n},{s},{p},{o}", ",0,1,2\n")),
        ("indexed.tsv", rows("{n}\t{s}\t{p}\t{o}")),
        ("amie.tsv", rows("{s}\t{p}\t{o} .")),
        ("amie_close.tsv", rows("{s}\t{p}\t{o}.")),
        ("amie_apart.tsv", rows("{s}\t{p}\t{o}\t.")),
        ("openie.tsv", rows("1.000\t{s}\t{p}\t{o}")),
        ("llm.json", json.dumps([{"head": s, "relation": p, "tail": o} for s, p, o in GRAPH])),
        ("lists.json", json.dumps(GRAPH)),
        (
            "networkx.json",
            json.dumps({"nodes": [], "links": [{"source": s, "type": p, "target": o} for s, p, o in GRAPH]}),
        ),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_each_layout_gives_the_plain_files_facts(tmp_path, name, content, format):
    found = read(tmp_path / name, content, format=format)
    assert (found.format, found.triples, found.rejects) == ("triples", GRAPH, {})


@pytest.mark.parametrize("format", [None, "triples"])
@pytest.mark.parametrize(
    "content",
    [
        rows("{s},{o},{p}", "who,where,how\n"),
        rows("{s},{o},{p}", "source,target,how\n"),
        rows("{s}\t{o}\t{p}"),
        rows("{p}\t{s}\t{o}"),
        rows("{s}\t{p}\t{o}\t2026-03-04"),
    ],
    ids=["unknown header", "unknown predicate", "predicate last", "predicate first", "with dates"],
)
def test_a_doubtful_layout_is_refused_with_the_options_that_read_it(tmp_path, content, format):
    assert read_as_advised(tmp_path / "g.txt", content, format=format).triples == GRAPH


def test_a_last_column_of_predicates_is_noticed_where_no_entity_comes_again(tmp_path):
    text = "".join(f"s{n}\to{n}\tp{n % 9}\n" for n in range(40))
    assert read_as_advised(tmp_path / "valid.txt", text).triples[0] == ("s0", "p0", "o0")


def test_the_command_that_is_printed_runs(cli):
    cli.write("my edges.csv", rows("{s},{o},{p}", "it's from,-to,how\n"))
    refusal = cli.refuses("learn", "m.db", "my edges.csv", "--format=triples", "--weights", "confidence", status=2)
    _, *arguments = shlex.split(refusal.partition("The likeliest reading is: ")[2])
    assert f"Learned {len(GRAPH)} records" in cli(*arguments).err


def test_openke_has_the_predicate_last(tmp_path):
    found = read(tmp_path / "train2id.txt", "15\n" + "".join(f"{n} {n + 1} {n % 2}\n" for n in range(15)))
    assert found.triples == [(str(n), str(n % 2), str(n + 1)) for n in range(15)]


@pytest.mark.parametrize(("options", "predicate"), [({}, "knows"), ({"predicate": "=likes"}, "likes")])
def test_edges_without_a_predicate_take_the_files_name(tmp_path, options, predicate):
    assert read(tmp_path / "knows.csv", "source,target,weight\na,b,3\n", **options).triples == [("a", predicate, "b")]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("knows.csv", "Source,Target,Type,weight\na,b,Undirected,3\n", {}),
        ("knows.csv", "from,to\na,b\n", {"undirected": True}),
        ("g.json", '{"directed": false, "links": [{"source": "a", "target": "b"}]}', {"predicate": "=knows"}),
        (
            "knows.json",
            '{"directed": false, "nodes": [{"name": "a"}, {"name": "b"}], "links": [{"from": 0, "to": 1}]}',
            {},
        ),
    ],
)
def test_an_undirected_edge_holds_both_ways(tmp_path, name, content, options):
    assert read(tmp_path / name, content, **options).triples == [("a", "knows", "b"), ("b", "knows", "a")]


def test_a_property_of_neo4j_is_never_taken_for_the_predicate(tmp_path):
    assert read(tmp_path / "has.tsv", ":START_ID\t:END_ID\tcolour\na\tb\tred\n").triples == [("a", "has", "b")]


def test_neo4js_json_goes_by_the_names_of_its_nodes(tmp_path):
    ada, film = ({"id": id, "labels": [label], "properties": {key: name}} for id, label, key, name in NODES)
    whole = {"nodes": [ada, film], "relationships": [{"start": "1", "end": "2", "type": "SAW"}]}
    edge = {"type": "relationship", "id": "0", "label": "SAW", "start": ada, "end": film}
    lines = [ada | {"type": "node"}, film | {"type": "node"}, edge]
    for name, text in {"g.json": json.dumps(whole), "g.jsonl": "\n".join(map(json.dumps, lines))}.items():
        assert [fact[:5] for fact, _, _ in read(tmp_path / name, text).records] == [
            ("Ada", "SAW", "Up", "Person", "Film")
        ]


def test_neo4j_ids_are_apart_in_each_group_and_nodes_give_labels(tmp_path):
    nodes = read(tmp_path / "people.csv", 'id:ID(Person),name:string,:LABEL\n1,"Ada",Person;Poet\n')
    assert nodes.triples == [
        ("Person:1", "rdf:type", "Person"),
        ("Person:1", "rdf:type", "Poet"),
        ("Person:1", "rdfs:label", "Ada"),
    ]
    edges = read(tmp_path / "edges.csv", ":START_ID(Person)|:END_ID(City)|:TYPE\n1|1|BORN_IN\n2\n")
    assert (edges.triples, list(edges.rejects)) == ([("Person:1", "BORN_IN", "City:1")], [3])


def test_apoc_nodes_go_by_their_names_also_when_reading_resumes(tmp_path):
    nodes = "_id,_labels,name,_start,_end,_type\n0,:Person,Ada,,,\n1,:City,London,,,\n2,:City,London,,,\n"
    file, model = tmp_path / "all.csv", rulestream.open(tmp_path / "m.db")
    for edges in (",,,0,1,BORN_IN\n", ",,,0,1,BORN_IN\n,,,0,2,DIED_IN\n"):
        file.write_text(nodes + edges)
        assert model.learn(file, weights="confidence").records == 1
    assert sorted(fact[1:4] for fact in model.query(stated=True)) == [
        ("Ada", "BORN_IN", "London"),
        ("Ada", "DIED_IN", "London (2)"),
    ]


def test_named_columns_are_remembered_and_a_misspelt_one_is_refused(tmp_path):
    model, named = rulestream.open(tmp_path / "m.db"), {"subject": "a", "predicate": "b", "object": "c"}
    for name, text in {
        "1.csv": "c,b,a,private\ny,p,x,no\n",
        "2.csv": "a,b,c\nx,p,z\n",
        "3.csv": "subject,predicate,object\nx,p,w\n",
    }.items():
        (tmp_path / name).write_text(text)
        model.learn(tmp_path / name, weights="confidence", **named if name == "1.csv" else {})
    assert sorted(fact.object for fact in model.query(subject="x", stated=True)) == ["w", "y", "z"]
    with pytest.raises(RulestreamError, match="no column 'objct'"):
        model.learn(tmp_path / "3.csv", subject="subject", predicate="predicate", object="objct")


@pytest.mark.parametrize("option", [{"target": "a=b"}, {"cuts": ["a=1"]}, {"gap": "5m"}])
@pytest.mark.parametrize("format", ["triples", "documents"])
def test_an_option_that_facts_would_ignore_is_refused(tmp_path, format, option):
    with pytest.raises(RulestreamError, match="does not apply"):
        rulestream.open(tmp_path / "m.db").learn([{"id": "d", "facts": []}], format=format, **option)


@pytest.mark.parametrize(
    "data",
    [
        np.array(GRAPH),
        pd.DataFrame(GRAPH),
        pd.DataFrame(GRAPH, columns=["head", "relation", "tail"]),
        pd.DataFrame(GRAPH, columns=["from", "type", "to"])[["to", "from", "type"]],
    ],
    ids=["array", "frame", "head and tail", "from and to"],
)
def test_arrays_and_frames_of_triples(tmp_path, data):
    model = rulestream.open(tmp_path / "m.db")
    model.learn(data, weights="confidence")
    for learned in (model, GraphLearner(weights="confidence").update(data)):
        assert sorted(fact[1:4] for fact in learned.query(stated=True) if fact.stated) == sorted(GRAPH)
