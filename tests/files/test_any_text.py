"""Whatever a file holds, it is read, has rejects, or is refused with a message."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulestream import RulestreamError
from rulestream.models.inputs import RecordList
from rulestream.models.settings import Settings
from tests.files.reading import read
from tests.fuzz.inputs import attempt, spelt

PIECES = {
    "g.ttl": (
        "@prefix : <#> .\n",
        [":a ", "<b> ", '"c"', "@en", "^^", "[", "]", "(", ")", ";", ",", ".\n", "<<", ">>", "_:d "],
    ),
    "g.nq": ("", ["<a> ", '"c" ', "_:d ", ".\n", "!", "#", "\\u0000"]),
    "t.arff": (
        "@relation r\n@attribute a {x,'y z'}\n@attribute b real\n@data\n",
        ["x,", "'y z'", "1", "{", "}", "0 ", "?", "'", "%"],
    ),
    "s.txt": ("@ITEM=1=tea\n", ["1 ", "-1 ", "-2\n", ":", "<3> ", "@ITEM=2=", "#"]),
    "apoc.csv": ("_id,name,_start,_end,_type\n", ["0,", ",", "a", '"', "0,a,,,\n", ",,0,0,p\n"]),
    "nodes.csv": ("id:ID(A),name,:LABEL\n", ["0,", ",", "a;", '"', "0,a,B\n"]),
    "b.csv": (
        "",
        ["a,", "b\n", "1,", "0\n", "item 1,item 2\n", "id,", "\"['a', ", ']"', "a;b", "source,target\n", "# ", "```\n"],
    ),
    "d.jsonl": (
        "",
        [
            '{"nodes": [',
            '{"triples": [',
            '{"sentences": [{"index": 0, "kbp": [',
            '{"id": [], "source": {}}',
            "[1,2,3]",
            ",",
            "]}",
            "]}\n",
        ],
    ),
}


@pytest.mark.parametrize("name", PIECES)
@settings(max_examples=60)
@given(data=st.data(), format=st.sampled_from([None, None, "baskets", "triples", "documents", "table"]))
def test_no_text_is_a_fault(tmp_path_factory, name, data, format):
    start, pieces = PIECES[name]
    text = start + data.draw(spelt(*pieces, most=20))
    attempt(lambda: read(tmp_path_factory.getbasetemp() / name, text.encode(errors="surrogateescape"), format=format))


@pytest.mark.parametrize(("name", "text"), [("g.ttl", "<a> <b> <c> .\n"), ("s.txt", "1 -1 2 -1 -2\n")])
def test_a_syntax_that_cannot_hold_baskets_is_refused_for_them(tmp_path, name, text):
    with pytest.raises(RulestreamError, match="not baskets"):
        read(tmp_path / name, text, format="baskets")


def test_neo4js_nodes_serve_as_a_table_too(tmp_path):
    assert read(tmp_path / "n.csv", "id:ID,plan\na,gold\n", format="table").records == [["id:id=a", "plan=gold"]]


@pytest.mark.parametrize("format", ["baskets", "triples", "documents"])
@pytest.mark.parametrize(
    "records", [[{}], [{"document": 1, "s": 1, "head": 1, "relation": 1, "tail": 1}, 5], [{"a": 1}] * 600 + [5]]
)
def test_no_record_of_a_caller_is_a_fault(format, records):
    def new_format(shapes):
        shapes()
        return Settings(format=format).new_format()

    with pytest.raises(RulestreamError):
        list(RecordList(records).chunks(new_format))
