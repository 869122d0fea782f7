"""Files as people save them give the clean file's result, or a message that names the cause."""

import bz2
import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulestream import AssociationLearner, RulestreamError
from rulestream.models.settings import Settings
from rulestream.stream.files import file as files
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import detect
from rulestream.stream.values.names import Vocabulary
from rulestream.stream.values.times import TimeReader, format_time
from tests.transactions.oracle import count_itemsets, listed


@pytest.fixture
def read(tmp_path):
    """The itemsets in a file, and the reason for each rejected line."""

    def read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        file = File(str(tmp_path / name), options.pop("encoding", "utf-8"))
        options.setdefault("format", None)
        options["format"] = options["format"] or detect(file, Settings(**options).input, None)
        learner, rejects = AssociationLearner(min_count=1, gap=options.get("gap"), cuts={"price": [2]}), {}
        for chunk in FileSource(file, Settings(**options).new_format()):
            learner.add(chunk.batch)
            rejects |= {reject.position: reject.reason for reject in chunk.rejects}
        return listed(learner.itemsets()), rejects

    return read


BASKETS = count_itemsets([["007", "thé"], ["7"], ["7", "thé", "x"]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.dat", "007 thé \n7\n\n7\tthé  x 7"),
        ("b.csv", "007,thé\n7\n7,thé,x\n"),
        ("B.CSV", "\ufeff007;thé;\r\n;;\r\n7;;\r\n7;thé;x\r\n"),
        ("b.csv", 'sep=|\n"007"| "thé"\r7\r7|the\u0301|x\r'),
        ("b.tsv", "007\tthé\n7\n7\tthé\tx\n"),
        ("b.txt", "007 thé\n7\n7 thé x\n"),
        ("b.jsonl", '["007", "thé"]\n\n{"items": [7], "time": 5}\n {"items": ["7", "th\\u00e9", "x"], "till": 3}'),
        ("b.json", '[\n  ["007", "thé"],\n  ["7"],\n  ["7", "thé", "x"]\n]'),
        ("b", '[{"items": ["007", "thé"]}, {"items": ["7"]}, {"items": ["7", "thé", "x"]}]'),
        *[
            (f"b.csv.{s}", m.compress("007,thé\n7\n7,thé,x\n".encode()))
            for s, m in (("gz", gzip), ("bz2", bz2), ("xz", lzma))
        ],
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_baskets_in_any_dialect(read, name, content):
    assert read(name, content, format="baskets") == (BASKETS, {})


def test_another_encoding_is_named_and_then_read(read):
    with pytest.raises(RulestreamError, match="`encoding`"):
        read("b.csv", "007,thé\n7\n7,thé,x\n".encode("utf-16"))
    assert read("b.csv", "007,thé\n7\n7,thé,x\n".encode("utf-16"), encoding="utf-16") == (BASKETS, {})


TABLE = {
    ("plan=basic",): 2,
    ("price<2",): 1,
    ("price>=2",): 1,
    ("plan=basic", "price<2"): 1,
    ("plan=basic", "price>=2"): 1,
}


@pytest.mark.parametrize(
    "content",
    [
        "plan,price\nbasic,1.5\nbasic,1200.25\n",
        'Plan,PRICE\nbasic,$1.50\nbasic,"$1,200.25"\n',
        "plan;price\nbasic;1,5\nbasic;1.200,25\n",
        "Prices of 2026\n\nplan\tprice\n\nbasic\t1.5\n\t\nbasic\t1200\n",
        "Prices,,\n,,\nplan, price,\nbasic, 1.5,\nplan, price,\nbasic,1200,,\n",
        '{"plan": "basic", "Price": 1.5}\n{"price": 1200, "plan": "basic", "note": null}\n',
    ],
)
def test_a_table_in_any_dialect(read, content):
    assert read("t.csv", content, format="table") == (TABLE, {})


def test_codes_are_not_numbers(read):
    assert set(read("t.csv", "zip\n007\n7\n8\n9\n10\n11\n", format="table")[0]) >= {("zip=007",), ("zip=7",)}


def test_a_doubtful_number_names_the_option(read):
    with pytest.raises(RulestreamError, match=r"1,200 .* `decimal"):
        read("t.csv", "plan;price\nbasic;1,500\nbasic;1,200\n", format="table")
    assert ("price<2",) in read("t.csv", "plan;price\nbasic;1,500\n", format="table", decimal="comma")[0]


LONG = "Sales\nshop,till,Product,Quantity\nn,1,a,1\ns,1,a,2\nn,2,c,-1\nn,1,b,1\nn,,b,1\nn,2,b,many\n"


def test_rows_of_a_basket_need_not_be_adjacent(read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 50)
    found, rejects = read("l.csv", LONG, key=["shop", "TILL"], item="product", where=["quantity>0"])
    assert found == count_itemsets([["a", "b"], ["a"]])
    assert rejects == {
        7: "its till is missing or empty",
        8: "--where compares quantity with a number, but it is 'many'",
    }


@pytest.mark.parametrize(
    ("where", "items"),
    [("n=1", "a"), ("n != 1", "bc"), ("n<=2", "ab"), ("land=uk", "ac"), ("land!=", "ac"), ("day>=2026-01-02", "bc")],
)
def test_where(read, where, items):
    content = "id,item,n,land,day\n1,a,1.0,UK,2026-01-01\n2,b,2,,2026-01-02\n3,c,10,uk,2026-02-01\n"
    assert read("l.csv", content, key=["id"], item="item", where=[where]) == ({(item,): 1 for item in items}, {})


@pytest.mark.parametrize(
    "times",
    [
        ("2026-03-13 10:00", "2026-03-13T11:20:00+01:00", "2026-04-03 10:00:00.5Z"),
        ("13/03/2026 10:00", "13/03/2026 10:20", "03/04/2026 10:00"),
        ("3/13/26 10:00 AM", "3/13/26 10:20 AM", "4/3/26 10:00 AM"),
        ("13 March 2026 10:00", "13-Mar-2026 10:20", "2026/04/03"),
        ("1773396000", "1773397200000", "20260403"),
    ],
)
def test_events_with_times_in_any_spelling(read, times):
    content = "key,time,event\n" + "".join(f"k,{time},{event}\n" for time, event in zip(times, "abc", strict=True))
    assert read("e.csv", content, format="events", gap="30m") == (count_itemsets([["a", "b"], ["c"]]), {})


def test_doubtful_dates_name_the_option(read):
    with pytest.raises(RulestreamError, match=r"03/04/2026 .* `dates=dmy` or `dates=mdy`"):
        read("e.csv", "key,time,event\nk,03/04/2026,a\n", format="events")
    assert format_time(TimeReader("dmy")("03/04/2026")) == "2026-04-03T00:00:00Z"
    assert format_time(TimeReader("dmy")("2026/03/04")) == "2026-03-04T00:00:00Z"


@pytest.mark.parametrize("text", ["10:30", "March 2026", "soon", "2026-01-01 10:00 CST", "9" * 30])
def test_what_is_not_a_whole_date_is_refused(text):
    with pytest.raises(ValueError, match="not a date"):
        TimeReader()(text)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"items": ["a"', "not valid JSON"),
        (b'["\xff"]', "not valid JSON in UTF-8"),
        (b'["\\ud800"]', "not valid JSON"),
        (b'{"item": ["a"]}', "items is missing"),
        (b'{"items": "a"}', "items should be a valid array"),
        (b'["a", null]', "[1] should be a valid string"),
        (b'{"items": [], "time": "soon"}', "'soon' is not a date"),
        (b"5", "the record should be an object"),
        (b"[" * 100_000, "nested too deeply"),
        (str(list(range(10_001))).encode(), "at most 10000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_costs_only_itself(read, line, reason):
    found, rejects = read("b.jsonl", b'["a"]\n' + line + b'\n["a"]\n')
    assert (found, list(rejects)) == ({("a",): 2}, [2])
    assert reason in rejects[2]


@pytest.mark.parametrize("block", [1, 1 << 20])
@pytest.mark.parametrize(("line", "reason"), [(b'"a,b', "quotes"), (b'"a"b,c', "quotes"), (b"th\xe9,b", "--encoding")])
def test_a_bad_row_costs_only_itself(read, monkeypatch, block, line, reason):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", block)
    found, rejects = read("b.csv", b'a\n"two\nlines"\n' + line + b'\na\n12" pie\n', format="baskets")
    assert (found, list(rejects)) == ({("a",): 2, ("two\nlines",): 1, ('12" pie',): 1}, [4])
    assert reason in rejects[4]


def test_a_file_that_leaves_doubt_names_the_likeliest_reading(read):
    with pytest.raises(RulestreamError, match=r"`format=table` takes each row.*likeliest reading is `format=baskets`"):
        read("t.csv", "plan,colour\nbasic,red\ngold,blue\n")


@pytest.mark.parametrize(
    "content",
    [
        "Report, March 3\nplan,price\nbasic,1.5\nbasic,1200\n",
        "Sales, by plan\nNorth, South\nplan;price\nbasic;1,5\n;\nbasic;1200,0\n",
    ],
)
def test_a_title_may_hold_the_delimiter(read, content):
    assert read("t.csv", content, format="table") == (TABLE, {})


def test_spellings_in_a_table_come_to_one(read):
    content = "day,price,a=b\n14/03/2026,(1),x\n14 Mar 2026,1-,x\n2026-03-14,NA,x\n,?,\n,n/a,\n,#DIV/0!,\nfooter\n"
    found, rejects = read("t.csv", content, format="table")
    assert {items: n for items, n in found.items() if len(items) == 1} == {
        ("day=2026-03-14",): 3,
        ("price<2",): 2,
        ("a:b=x",): 3,
    }
    assert list(rejects) == [8]


def test_a_table_with_an_unnamed_column_is_not_taken_for_baskets(read):
    assert read("t.csv", ",price,note\n0,1,\n1,40,\n") == ({("price<2",): 1, ("price>=2",): 1}, {})


def test_where_on_a_field_that_no_record_has_is_refused(read):
    with pytest.raises(RulestreamError, match="no field qq"):
        read("t.jsonl", '{"q": 1}\n', format="table", where=["qq>0"])


def test_a_compact_time_is_not_milliseconds():
    assert format_time(TimeReader()("20260304120000")) == "2026-03-04T12:00:00Z"


@given(st.lists(st.lists(st.text("ab\0é\ud800 ", max_size=12), max_size=4), max_size=30))
def test_the_compiled_numbering_of_names_equals_the_plain_one(rows):
    rows, fast, plain = [*rows, [f"long name {n // 2}" for n in range(3000)], *rows], Vocabulary(), Vocabulary()
    for _ in range(2):
        assert fast.encode_rows(rows, sum(map(len, rows))).tolist() == [plain[name] for row in rows for name in row]
    assert fast.names == plain.names


PRICES = "name,price\ntea,1\nrum,3\ngin,4\n"


@pytest.mark.parametrize(
    ("content", "line", "word"),
    [
        (PRICES + "\nTotal,8\n", 6, "totals"),
        (PRICES.replace("\n", "\n,EUR\n", 1), 2, "units"),
        (PRICES.replace("\n", "\n-,[€]\n", 1), 2, "units"),
    ],
)
def test_a_row_of_totals_or_units_is_no_record(read, content, line, word):
    clean, _ = read("t.csv", PRICES, format="table")
    assert read("t.csv", content, format="table") == (clean, {line: f"it holds {word}, and is no record"})


@pytest.mark.parametrize("content", [PRICES + "Total,2\nTotal,8\n", PRICES.replace("\n", "\nale,n/a\n", 1)])
def test_a_record_that_resembles_one_is_learned(read, content):
    assert read("t.csv", content, format="table")[1] == {}


def test_dates_that_lost_their_format_are_not_taken_for_seconds(read):
    events = "key,time,event\n1,46085.5,a\n1,46085.51,b\n1,46086,c\n"
    with pytest.raises(RulestreamError, match=r"46085\.5 may be days.*`dates=excel`"):
        read("e.csv", events, format="events")
    assert read("e.csv", events, format="events", gap="30m", dates="excel")[0] == count_itemsets([["a", "b"], ["c"]])
    assert read("e.csv", events, format="events", gap="30m", dates="seconds")[0] == count_itemsets([["a", "b", "c"]])
    assert format_time(TimeReader("excel")("46085.5")) == "2026-03-04T12:00:00Z"


def test_a_json_file_shows_its_order_of_day_and_month_or_is_refused(read):
    events = "".join(f'{{"key": 1, "time": "{day}/04/2026", "event": "{day}"}}\n' for day in (12, 13))
    assert read("e.jsonl", events, gap="2d") == (count_itemsets([["12", "13"]]), {})
    with pytest.raises(RulestreamError, match="`dates=dmy`"):
        read("e.jsonl", events.replace("13", "11"))


def test_dates_in_a_json_table_have_one_spelling(cli):
    def items(name, *days):
        cli("learn", f"{name}.db", cli.write(f"{name}.jsonl", [{"day": day} for day in days]), *options)
        return {row["items"][0] for row in cli.json("itemsets", f"{name}.db")}

    options = "--format", "table", "--min-count", 1
    expected = {"day=2026-04-03", "day=2026-04-25", "day=Sale of 2026"}
    assert items("mixed", "03/04/2026", "25/04/2026", "April 3, 2026", "Sale of 2026") == expected
    assert "--dates" in cli.refuses("learn", "x.db", cli.write("x.jsonl", [{"day": "03/04/2026"}]), *options, status=2)


def test_codes_and_items_that_sound_like_the_parts_of_a_fact_make_no_header(cli):
    cli("learn", "t.db", cli.write("t.csv", "kind,cap,stalk,ring\ne,s,p,o\np,x,p,o\n"), "--target", "kind=p")
    cli("learn", "b.db", cli.write("b.dat", "tea\nrum gin\n" * 10 + "head relation tail\n"))
    assert [cli.json("status", model)[0]["settings"]["format"] for model in ("t.db", "b.db")] == ["table", "baskets"]
