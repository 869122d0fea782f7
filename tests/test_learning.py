"""What `learn` promises for any model: each record counts once, and a mistake changes nothing."""

import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

from rulestream import RulestreamError
from rulestream.cli import output
from rulestream.models.writer import Writer
from rulestream.storage.store import FORMAT_VERSION, Store
from tests.conftest import COMMAND

DOCUMENT = {"id": "d", "facts": [{"subject": "a", "predicate": "p", "object": "b"}]}


def records(cli, model="m.db"):
    return cli.json("status", model)[0]["records"]


@pytest.fixture
def model(cli):
    cli("learn", "m.db", cli.write("first.dat", "a b\nb c\n"))
    return cli.folder / "m.db"


def test_the_demo_shows_a_rule_and_an_inferred_fact_with_its_reason(cli):
    shown = cli("demo").out
    assert "tomato sauce" in shown
    assert ":-" in shown
    assert not list(cli.folder.iterdir())


def test_a_file_learned_twice_or_grown_counts_each_record_once(cli, model):
    cli("learn", "m.db", "first.dat", "./first.dat")
    assert records(cli) == 2
    for grown, expected in (("a b\nb c\nc d", 3), ("a b\nb c\nc d\nd e\n", 4)):
        cli("learn", "m.db", cli.write("first.dat", grown))
        assert records(cli) == expected
    assert "--again" in cli.refuses("learn", "m.db", cli.write("first.dat", "a b\nx y\nc d\nd e\n"))
    cli("learn", "m.db", "first.dat", "--again")
    assert records(cli) == 8


def test_one_file_under_two_names_counts_once(cli):
    cli("learn", "m.db", cli.write("b.dat", "a b\n"), "./b.dat")
    assert records(cli) == 1


def test_standard_input_is_always_new(cli, model):
    cli("learn", "m.db", "-", stdin="a b\nb c\n")
    cli("learn", "m.db", "-", stdin='["a"]\n')
    assert records(cli) == 5


def test_learn_killed_and_run_again_counts_each_record_once(cli):
    cli.write("big.dat", "".join(f"common rare{number % 1000}\n" for number in range(2_000_000)))
    with subprocess.Popen([COMMAND, "learn", "m.db", "big.dat"], cwd=cli.folder) as process:
        committed = 0
        while not committed and process.poll() is None:
            time.sleep(0.01)
            with suppress(RulestreamError), Store(cli.folder / "m.db") as store:
                committed = store.get("totals").get("records")
        process.kill()
    assert "learned before" in cli("learn", "m.db", "big.dat").err
    assert cli.json("itemsets", "m.db", "--limit", 1) == [{"items": ["common"], "count": 2_000_000, "support": 1}]


def test_a_bad_record_is_kept_and_its_neighbours_are_learned(cli):
    said = cli("learn", "m.db", cli.write("b.jsonl", '["a"]\n\n{"items": 5}\n["b"]\n'), status=3).err
    reason = "items should be a valid array"
    assert "Read 4 lines of b.jsonl as baskets." in said
    assert f"Rejected 1 record, at line 3 of b.jsonl: {reason}." in said
    assert "rulestream rejects m.db" in said
    assert said.endswith("Next: rulestream learn m.db --min-count 2\n")
    assert cli.json("rejects", "m.db") == [
        {"source": "b.jsonl", "position": 3, "reason": reason, "raw": '{"items": 5}'}
    ]
    cli("learn", "m.db", "b.jsonl")
    assert cli.json("status", "m.db")[0].items() >= {"records": 2, "rejected": 1}.items()


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("d.jsonl", [DOCUMENT], ["--format", "baskets"], "not in the baskets format (line 1: items is missing)"),
        ("b.jsonl", "tea, milk\n", ["--format", "baskets"], "not in the baskets format"),
        ("b.dat", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 40, [], "not utf-8 text"),
        ("b.dat.gz", "not gzip", [], "cannot read b.dat.gz"),
        ("l.csv", "id,thing\n1,a\n", ["--format", "long", "--key", "id", "--item", "item"], "no column 'item'"),
    ],
    ids=["documents", "not JSON", "binary", "not gzip", "no column"],
)
def test_a_file_in_the_wrong_format_changes_nothing(cli, model, name, content, options, message):
    before = model.read_bytes()
    good = [] if "long" in options else [cli.write("good.dat", "x y\n")]
    for path in ("m.db", "new.db"):
        assert message in cli.refuses("learn", path, *good, cli.write(name, content), *options)
    assert model.read_bytes() == before
    assert not (cli.folder / "new.db").exists()


def test_a_model_of_the_wrong_kind_changes_nothing(cli, model):
    before = model.read_bytes()
    cli.write("d.jsonl", [DOCUMENT])
    assert "model of their own" in cli.refuses("learn", "m.db", "d.jsonl")
    assert "is a transactions model" in cli.refuses("learn", "m.db", "d.jsonl", "--format", "documents")
    assert "needs a facts model" in cli.refuses("infer", "m.db", "d.jsonl")
    assert "does not apply" in cli.refuses("learn", "m.db", "--weights", "confidence", status=2)
    assert model.read_bytes() == before


def test_what_is_not_a_model_of_ours_is_left_alone(cli, model):
    with closing(sqlite3.connect(model)) as ours, closing(sqlite3.connect(cli.folder / "other.db")) as other:
        ours.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
        other.execute("CREATE TABLE theirs (x)")
    cli.write("tiny.dat", "a")
    for name, message in {"m.db": "newer", "other.db": "not a", "first.dat": "not a", "tiny.dat": "not a"}.items():
        before = (cli.folder / name).read_bytes()
        assert message in cli.refuses("learn", name, "first.dat")
        assert message in cli.refuses("status", name)
        assert (cli.folder / name).read_bytes() == before
    assert "no model at" in cli.refuses("rules", "missing.db")


def test_a_second_writer_is_refused_but_readers_are_not(cli, model):
    with Writer(model) as writer, writer.store.transaction():
        (cli.folder / "link.db").symlink_to(model)
        assert "another process is writing" in cli.refuses("learn", "link.db", "first.dat")
        assert records(cli) == 2


def test_narrowing_the_window_needs_discard(cli, model):
    assert "--discard" in cli.refuses("learn", "m.db", "--window", 1, status=2)
    cli("learn", "m.db", "--window", 1, "--discard")
    assert cli.json("status", "m.db")[0].items() >= {"records": 2, "window_records": 1}.items()


def test_flags_beat_variables_which_beat_the_file(cli, model):
    cli.write("c.toml", 'min_count = 3\nmax-length = 3\nmax-itemsets = 3\ntopic = "only for run"\n')
    variables = {"RULESTREAM_MIN_COUNT": "2", "RULESTREAM_MAX_LENGTH": "2"}
    cli("learn", "m.db", "--config", "c.toml", "--min-count", 1, env=variables)
    cli("learn", "m.db", cli.write("more.dat", "a\n"))
    expected = {"format": "baskets", "min_count": 1, "max_length": 2, "max_itemsets": 3}
    assert cli.json("status", "m.db")[0]["settings"] == expected
    assert "min-cuont" in cli.refuses("learn", "m.db", "--config", cli.write("c.toml", "min-cuont = 3"), status=2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["lern"],
        ["rules"],
        ["rules", "m.db", "--limit", "-1"],
        ["learn", "n.db"],
        ["learn", "m.db", "--min-support", "5"],
    ],
)
def test_wrong_usage_gets_one_line(cli, model, arguments):
    assert cli.refuses(*arguments, status=2).startswith("rulestream: ")


def test_learn_says_how_it_read_a_file_and_what_looks_wrong(cli):
    table = "Prices\n\nname;price;day\nBo's;1,5;13.01.2026\nBo’s;2,5;14.01.2026\n"
    said = cli("learn", "m.db", cli.write("t.csv", table), "--format", "table", "--min-count", 1).err
    assert "as table, split at semicolons, header on line 3, days before months, decimal commas." in said
    assert """such as "name=Bo's" and 'name=Bo’s'.""" in said
    assert said.endswith("Next: rulestream rules m.db, or rulestream report m.db report.html\n")
    assert "age holds numbers in quotes" in cli("learn", "m.db", cli.write("t.jsonl", [{"age": "39"}])).err


def test_a_long_job_writes_its_progress_to_a_log_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(output, "monotonic", iter([0, 1, 31, 31, 32]).__next__)
    with output.progress("Learning") as update:
        for message in ("first", "second", "third"):
            update(message)
    assert capsys.readouterr().err == "second\n"
