"""What extractors write. The CoreNLP files are its real output on the manual's texts."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

import rulestream
from rulestream import FactLearner, RulestreamError
from tests.files.reading import read

RECORDED = Path(__file__).parents[2] / "docs/corenlp/extracted"
ADA = {"id": "Ada", "type": "Person", "properties": {}}
LONDON = {"id": "London", "type": "City", "properties": {}}
BORN = ("Ada", "BORN_IN", "London", "Person", "City", None)
LANGCHAIN = {
    "nodes": [ADA, LONDON],
    "relationships": [{"source": ADA, "target": LONDON, "type": "BORN_IN", "properties": {}}],
}


def test_corenlp_gives_each_kbp_triple_with_its_types():
    for path in RECORDED.iterdir():
        whole, found = json.loads(gzip.decompress(path.read_bytes())), read(path)
        triples = [
            (t["subject"], t["relation"], t["object"]) for sentence in whole["sentences"] for t in sentence["kbp"]
        ]
        assert (found.format, found.records[0].id, found.triples) == ("documents", whole["docId"], triples)
        assert ("ORGANIZATION", "PERSON") in {fact[3:5] for fact in found.records[0].facts}
    assert len(list(RECORDED.iterdir())) == 10


def test_a_pronoun_takes_the_name_in_its_chain(tmp_path):
    def mention(text, type, sentence):
        return {"text": text, "type": type, "sentNum": sentence, "startIndex": 1, "endIndex": 2}

    triple = {"subject": "She", "subjectSpan": [0, 1], "relation": "wrote", "object": "notes", "objectSpan": [2, 3]}
    whole = {
        "sentences": [{"index": 0, "openie": []}, {"index": 1, "openie": [triple]}],
        "corefs": {"1": [mention("Ada", "PROPER", 1), mention("She", "PRONOMINAL", 2)]},
    }
    assert read(tmp_path / "a.json", json.dumps(whole, indent=2)).triples == [("Ada", "wrote", "notes")]


def test_corenlp_without_an_extracting_annotator_is_refused(tmp_path):
    with pytest.raises(RulestreamError, match="annotator kbp or openie"):
        read(tmp_path / "a.json", json.dumps({"docId": "a", "sentences": [{"index": 0, "tokens": []}]}))


def test_reverb_rows_are_documents_and_their_quotes_are_text(tmp_path):
    row = 'd{}\t0\tAda\twrote\t"Notes\t0\t1\t1\t2\t2\t3\t0.800\t" Ada wrote\tNNP VBD\tAda\twrite\tnote\n'
    found = read(tmp_path / "out.tsv", row.format(1) + "d1\tcut short\n" + row.format(2))
    assert [(one.id, one.facts) for one in found.records] == [
        (id, [("Ada", "wrote", '"Notes', None, None, 0.8)]) for id in ("d1", "d2")
    ]
    assert list(found.rejects) == [2]


@pytest.mark.parametrize(
    "record",
    [
        LANGCHAIN | {"source": {"page_content": "Ada was born in London.", "metadata": {}}},
        {
            "id": 7,
            "triples": [
                {"head": "Ada", "head_type": "Person", "relation": "BORN_IN", "tail": "London", "tail_type": "City"}
            ],
        },
        {
            "text": "Ada was born in London.",
            "entities": [{"id": 1, "name": "Ada", "type": "Person"}, {"id": 2, "name": "London", "type": "City"}],
            "relations": [{"source": 1, "target": 2, "label": "BORN_IN"}],
        },
    ],
    ids=["langchain", "head and tail", "numbered entities"],
)
def test_a_text_with_its_triples_is_a_document_or_part_of_a_graph(tmp_path, record):
    found = read(tmp_path / "a.jsonl", f"{json.dumps(record)}\n" * 2)
    assert ([one.facts for one in found.records], found.notes) == ([[BORN]] * 2, "")
    assert found.records[0].id == found.records[1].id != ""
    assert [fact for fact, _, _ in read(tmp_path / "a.jsonl", format="triples").records] == [BORN] * 2
    assert len(FactLearner().update([record, record])) == 1


def test_paths_name_the_facts_of_a_document(tmp_path):
    record = {
        "doc": {"no": 1},
        "found": [{"a": "x", "b": "p", "c": {"name": "y"}}, {"a": "y", "b": "q", "c": {"name": "z"}}],
    }
    paths = {"key": "doc.no", "subject": "found[].a", "predicate": "found[].b", "object": "found[].c.name"}
    found = read(tmp_path / "a.jsonl", json.dumps(record), **paths)
    assert (found.format, found.triples) == ("documents", [("x", "p", "y"), ("y", "q", "z")])


@pytest.mark.parametrize(("score", "confidence"), [("0.2", 0.2), ("7", None)])
def test_a_score_is_a_confidence_only_if_it_could_be_one(tmp_path, score, confidence):
    found = read(tmp_path / "d.csv", f"doc_id,subject,relation,object,score\nd1,ada,born_in,london,{score}\n")
    assert [(one.id, one.facts[0][5]) for one in found.records] == [("d1", confidence)]
    assert ("'score'" in found.notes) == (confidence is None)


def test_a_frame_with_a_row_for_each_fact_gives_documents(tmp_path):
    frame = pd.DataFrame({"document": ["a", "b", "a"], "head": ["x", "x", "y"], "relation": "p", "tail": "z"})
    (model := rulestream.open(tmp_path / "m.db")).learn(frame, format="documents")
    for learned in (model, FactLearner().update(frame)):
        assert sorted(fact[:2] for fact in learned.query(stated=True)) == [("a", "x"), ("a", "y"), ("b", "x")]
