"""A file that is learned while it is being written, or learned again, leaves the model that its last state would."""

import gzip
import json
import random
import zlib
from contextlib import suppress
from itertools import count

import pytest

from rulestream import RulestreamError
from rulestream.models.graph.records import as_graph
from rulestream.models.inputs import Files
from rulestream.models.learning import Learning
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.stream.files import file as files
from rulestream.stream.formats import documents


class Folder:
    """Learns files as the command does, short of finding rules."""

    def __init__(self, path):
        self.path, self._numbers = path, count()

    def new_model(self):
        return self.path / f"{next(self._numbers)}.db"

    def learn(self, model, name, content=None, encoding="utf-8", reviewed=False, again=False, **options):
        if content is not None:
            (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        settings = Settings(**{"format": name.partition(".")[0]} | options)
        with Writer(model) as writer:
            writer.publish = lambda: writer.store.get("status")  # a fit at each of so many cuts would take minutes
            files = Files([str(self.path / name)], encoding)
            Learning(writer, settings, True, print).run([files], reviewed, again, None)
            return state(writer)


def state(writer):
    learner, totals = writer.model.learner, +writer.totals
    if writer.settings["format"] == "documents":
        window = {d.id: (d.facts, d.reviewed) for d in learner.store.documents()}
        del totals["records"]  # each version of a document is a record
    elif writer.settings["format"] == "triples":
        graph = as_graph(learner.records.snapshot(), {})
        window = graph.name, graph.schema, *(a.tolist() for a in (graph.subject, graph.object, graph.confidence))
    else:
        baskets = learner.baskets.contents()
        numbers = {name: str(cells.tolist()) for name, cells in baskets.numbers.items()}
        window = sorted(zip(map(sorted, baskets.as_lists()), baskets.times.tolist(), strict=True)), numbers
    rejects = writer.store.sql.execute("SELECT position, reason FROM rejects ORDER BY position").fetchall()
    return window, totals, rejects


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def fact(subject, object="o"):
    return {"subject": subject, "predicate": "p", "object": object}


LONG = {"key": ["k"], "item": "v", "where": ["v!=t"]}
EVENTS = "time,event,key\n0,a,1\n3000,b,1\n9000,c,12\n"
FILES = [
    ("baskets.dat", "a b\nb th\n", "b thé\r\n", {}),
    ("baskets.dat", "a\nb\nc\n", "a b\n", {"window": "3"}),
    ("baskets.csv", "a,b\n", 'a,"x\n\ny,""z"""\n', {}),
    ("baskets.tsv", "a\tb\n", '"x\ny"\tb\n', {}),
    ("baskets.csv", "a,b\n", '"x\ny,b\nc\n', {}),
    ("baskets.jsonl", lines(["a"]), ' ["é"]\n', {}),
    ("long.csv", "k,v\n1,te\n2,a\n", "1,tea\n", LONG),
    ("long.csv", "v,k\nte,1\na,2\n", "a,123\n", LONG),
    ("long.csv", "k,v\n1,a\n", '1,"x\n1,y\n2,z"\n', LONG),
    ("events.csv", EVENTS, "1500,c,12\n", {"gap": "30m"}),
    ("table.csv", "", "a,bc\nx,25\n", {}),
    ("table.csv", "name,age\nx,1\ny,2\n", "z,1.25\n", {}),
    ("documents.csv", "document,subject,predicate,object\nd,a,p,b\ne,a,p,b\n", "d,b,p,cé\n", {}),
    ("documents.csv", "subject,predicate,object,document\na,p,b,d\n", "b,p,c,d12\n", {}),
    ("triples.csv", "a,p,b,0.1\nb,p,c,1\n", "a,p,bc,0.25\n", {}),
    ("triples.csv", "a,p,b,0.1\n", "a,p,b,0.25\n", {}),
    ("triples.csv", "a,p,b\nb,p,c\n", "a,p,cde\n", {"window": "2"}),
]
MESSAGES = [
    ("long.jsonl", lines({"k": 1, "v": "a"}), lines({"k": 1, "v": "é"}), LONG),
    ("events.jsonl", *(lines({"key": 1, "time": 5, "event": event}) for event in "ab"), {}),
    ("table.jsonl", lines({"a": 1}), lines({"a": 25, "b": "é"}), {}),
    ("documents.jsonl", *(lines({"id": id, "facts": [fact(id)]}) for id in "ab"), {}),
    ("triples.jsonl", lines(fact("a")), lines(fact("b")), {}),
    ("triples.nt", "<e:a> <e:p> <e:b> .\n", '<e:a> <e:p> "é" . # so\n', {}),
]


@pytest.mark.parametrize(("name", "start", "end", "options"), [*FILES, *MESSAGES], ids=lambda v: str(v)[:14])
def test_a_file_cut_at_any_byte_of_its_last_row_and_then_finished(folder, name, start, end, options):
    whole = (start + end).encode()
    expected = folder.learn(folder.new_model(), name, whole, **options)
    assert folder.learn(folder.new_model(), name, whole.rstrip(b"\r\n"), **options) == expected
    cuts = range(len(start.encode()) + 1, len(whole), 1 + len(end) // 16 * 5)
    for steps in (*([cut] for cut in cuts), cuts):
        model = folder.new_model()
        for cut in steps:
            with suppress(RulestreamError):  # a file with no whole record yet
                folder.learn(model, name, whole[:cut], **options)
        assert folder.learn(model, name, whole, **options) == expected, steps
    assert folder.learn(model, name, **options) == expected


@pytest.mark.parametrize("seed", range(25))
def test_a_file_learned_at_random_moments(folder, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", rng.choice([40, 1 << 22]))
    header, options = rng.choice(
        [
            ("", {"format": "baskets", "window": rng.choice(["all", "4"])}),
            ("", {"format": "triples", "window": rng.choice(["all", "4"])}),
            ("x,y,z\n", {"format": "table"}),
            ("x,y,z\n", {"format": "long", "key": [rng.choice("xz")], "item": rng.choice("yz")}),
            ("subject,predicate,object,document\n", {"format": "documents"}),
        ]
    )
    width, cells = header.count(",") + 1 if header else 3, ["a", "ab", "abé", "b", '"a,b"', '"a""b"']
    cells += [] if "window" in options else ['"a\nb,a,b"']
    rows = (",".join(rng.choices(cells, k=width)) + rng.choice(["\n", "\r\n"]) for _ in range(12))
    whole, model = (header + "".join(rows)).encode(), folder.new_model()
    for cut in sorted(rng.sample(range(len(whole) // 2, len(whole)), 5)):
        folder.learn(model, "f.csv", whole[:cut], **options)
    assert folder.learn(model, "f.csv", whole, **options) == folder.learn(folder.new_model(), "f.csv", **options)


@pytest.mark.parametrize(
    ("format", "first", "other", "options"),
    [
        ("baskets", "a,b\nb,tea\n", "b,t\nc\n", {}),
        ("long", "k,v\n1,a\n1,rum\n", "k,v\n1,b\n2,r\n", LONG),
        ("triples", "a,p,b\na,p,cde\n", "a,p,c\nb,p,c\n", {}),
    ],
)
def test_another_file_may_be_learned_before_the_line_is_finished(folder, format, first, other, options):
    clean, model = folder.new_model(), folder.new_model()
    folder.learn(model, f"{format}.1.csv", first[:-3], **options)
    for path in (clean, model):
        folder.learn(path, f"{format}.2.csv", other, **options)
    expected = folder.learn(clean, f"{format}.1.csv", first, **options)
    assert folder.learn(model, f"{format}.1.csv", **options) == expected


def test_half_a_character_of_utf_16(folder):
    whole, model = "a b\nb thé\n".encode("utf-16"), folder.new_model()
    assert folder.learn(model, "baskets.dat", whole[:-3], "utf-16")[1]["records"] == 1
    finished = folder.learn(model, "baskets.dat", whole, "utf-16")
    assert finished == folder.learn(folder.new_model(), "baskets.dat", whole, "utf-16")


@pytest.mark.parametrize("block", [5000, 1 << 22])
@pytest.mark.parametrize(("name", "row"), [("baskets.dat.gz", "a item{:010}\n"), ("baskets.jsonl.gz", '["{}"]\n')])
def test_a_gzip_that_is_still_being_written(folder, monkeypatch, name, row, block):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", block)
    text, packer, written = "".join(map(row.format, range(4096))).encode(), zlib.compressobj(wbits=31), b""
    model = folder.new_model()
    for part in (text[:20_000], text[20_000:]):
        written += packer.compress(part) + packer.flush(zlib.Z_SYNC_FLUSH)
        _, totals, [(line, reason)] = folder.learn(model, name, written)
        assert (totals["records"], reason) == (line - 1, "its compressed data stops short of its end")
        assert line > 500
    with pytest.raises(RulestreamError, match="stops short"):
        files.File(str(folder.path / name)).rows()
    assert folder.learn(model, name, written + packer.flush()) == folder.learn(folder.new_model(), name)


def test_a_gzip_whose_next_member_finishes_a_line(folder):
    first, model = gzip.compress(b"a b\nb te"), folder.new_model()
    folder.learn(model, "baskets.dat.gz", first)
    finished = folder.learn(model, "baskets.dat.gz", first + gzip.compress(b"a\n"))
    assert finished == folder.learn(folder.new_model(), "baskets.dat", "a b\nb tea\n")


@pytest.mark.parametrize("start", ['[\n["a"],\n["b"]', '[["a"],\n["b"]'])
def test_half_a_json_array_is_refused_until_it_is_whole(folder, start):
    with pytest.raises(RulestreamError, match="cannot read"):
        folder.learn(model := folder.new_model(), "baskets.json", start)
    assert folder.learn(model, "baskets.json", start + "]")[1] == {"records": 2}


def test_a_json_file_may_grow_from_one_line(folder):
    folder.learn(model := folder.new_model(), "table.json", lines({"a": 1}))
    assert folder.learn(model, "table.json", lines({"a": 1}, {"a": 2}))[1] == {"records": 2}


def test_a_line_that_is_finished_during_the_reading_is_not_taken_for_two(folder, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 5)
    (path := folder.path / "b.dat").write_text("a b\nb te")
    file = files.File(str(path))
    with path.open("a") as log:
        log.write("a\nc\n")
    assert list(file.blocks()) == [["a b\n", "b te\n"]]


@pytest.mark.parametrize("changed", ["a b\nb rum\n", "a b\nb t", "a b\n", "a c\nb tea\n"])
def test_an_open_end_that_is_changed_and_not_finished_is_refused(folder, changed):
    folder.learn(model := folder.new_model(), "baskets.dat", "a b\nb te")
    with pytest.raises(RulestreamError, match="has changed"):
        folder.learn(model, "baskets.dat", changed)


def test_the_command_replaces_a_half_written_line(cli):
    cli("learn", "m.db", cli.write("b.dat", "rum tea\nrum te"), "--min-count", 1)
    assert "was half written" in cli("learn", "m.db", cli.write("b.dat", "rum tea\nrum tea\n")).err
    found = {tuple(row["items"]): row["count"] for row in cli.json("itemsets", "m.db")}
    assert found == {("rum",): 2, ("tea",): 2, ("rum", "tea"): 2}


def as_json(*rows):
    return lines(*({"id": id, "facts": [fact(subject)]} for id, subject in rows))


def as_rows(*rows):
    return "document,subject,predicate,object\n" + "".join(f"{id},{subject},p,o\n" for id, subject in rows)


def subjects(learned):
    return {id: ("".join(fact[0] for fact in facts), reviewed) for id, (facts, reviewed) in learned[0].items()}


BOTH = pytest.mark.parametrize(("name", "spell"), [("documents.jsonl", as_json), ("documents.csv", as_rows)])


@BOTH
def test_documents_learned_again_undo_no_retraction_and_no_review(folder, name, spell):
    folder.learn(model := folder.new_model(), name, spell("1a", "2b", "3c"))
    changes = lines({"id": "1", "retracted": True}, {"id": "2", "facts": [fact("x")], "reviewed": True})
    expected = subjects(folder.learn(model, "documents.changes.jsonl", changes))
    assert subjects(folder.learn(model, name)) == expected == {"2": ("x", True), "3": ("c", False)}
    assert subjects(folder.learn(model, name, spell("1a", "2b", "3c", "4d"))) == expected | {"4": ("d", False)}


@pytest.mark.parametrize("block", [10, 1 << 22])
def test_a_document_that_gains_a_row_keeps_its_earlier_ones(folder, monkeypatch, block):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", block)
    rows, model = ["1a", "2b", "3 ", "1c"], folder.new_model()
    folder.learn(model, "documents.csv", as_rows(*rows))
    grown = folder.learn(model, "documents.csv", as_rows(*rows, "4d", "1e"))
    assert grown == folder.learn(folder.new_model(), "documents.csv")
    assert subjects(grown)["1"] == ("ace", False)


@BOTH
def test_an_edited_documents_file_needs_again(folder, name, spell):
    folder.learn(model := folder.new_model(), name, spell("1a", "2b"))
    with pytest.raises(RulestreamError, match=r"has changed.*`again`"):
        folder.learn(model, name, spell("1x", "2b"))
    assert subjects(folder.learn(model, name, again=True)) == {"1": ("x", False), "2": ("b", False)}


@BOTH
def test_a_file_reviewed_in_place_is_new_once(folder, name, spell):
    folder.learn(model := folder.new_model(), name, spell("1a", "2b"))
    reviewed = subjects(folder.learn(model, name, spell("1x", "2b"), reviewed=True))
    assert reviewed == {"1": ("x", True), "2": ("b", True)}
    folder.learn(model, "documents.changes.jsonl", lines({"id": "1", "retracted": True}))
    assert subjects(folder.learn(model, name, reviewed=True)) == {"2": ("b", True)}
    assert subjects(folder.learn(model, name, spell("1x", "2b", "3c"))) == {"2": ("b", True), "3": ("c", False)}
    assert subjects(folder.learn(model, name, reviewed=True)) == {"2": ("b", True), "3": ("c", True)}


def test_a_document_with_too_many_rows_costs_only_itself(folder, monkeypatch):
    monkeypatch.setattr(documents, "MAX_FACTS", 2)
    window, _, rejects = folder.learn(folder.new_model(), "documents.csv", as_rows("1a", "2a", "2b", "3a", "2c"))
    assert (list(window), rejects) == (["1", "3"], [(3, "it has 3 facts, and a document may have 2")])


@pytest.mark.parametrize(
    ("first", "growing", "facts"),
    [
        (
            "subject,predicate,object,document\na,p,b,d1\na,q,b,d1\n",
            "subject,predicate,object,document\nx,p,y,d7\nc,p,d,d1",
            4,
        ),
        (
            "subject,predicate,object\na,p,b1\na,p,b12\n",
            "retracted,subject,predicate,object\nfalse,x,p,y\ntrue,a,p,b1",
            2,
        ),
    ],
    ids=["documents", "triples"],
)
@pytest.mark.parametrize("rest", ["2\n", "\n"])
def test_a_name_cut_to_that_of_another_record_costs_it_nothing(cli, first, growing, facts, rest):
    cli("learn", "m.db", cli.write("first.csv", first))
    assert "end it with a line feed" in cli("learn", "m.db", cli.write("growing.csv", growing), status=3).err
    cli("learn", "m.db", cli.write("growing.csv", growing + rest))
    (status,) = cli.json("status", "m.db")
    assert (status["facts"], status["rejected"]) == (2 if rest == "\n" else facts, 0)
