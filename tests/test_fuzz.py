"""Whatever a parser is given, it ends in a result or in an error that is meant for the user."""

import json
import math
from contextlib import suppress

import pytest
from cyclopts import CycloptsError
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rulestream import AssociationLearner, RulestreamError
from rulestream.cli import build_app
from rulestream.cli.configuration import attachments
from rulestream.model.settings import Settings
from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.rules import Rules
from rulestream.stream.batches import Baskets
from rulestream.stream.file_source import FileSource
from rulestream.stream.files import File
from rulestream.stream.formats import FORMATS, detect
from rulestream.stream.numbers import NumberReader
from rulestream.stream.ranges import parse_cuts
from rulestream.stream.records import Header, Message
from rulestream.stream.times import NO_TIME, TimeReader, format_time
from tests.test_sheets import ORDERS, save

NASTY = ["", " ", "\0", "\n", "é", "٣", "²", "\udcff", "nan", "inf", "1e999", "9" * 25, "9" * 400, "-", "."]
NUMBERS = ["0", "1", "07", "12", "234", ",", ".", "e", "+", "$", "%", "(", ")", "−", "'", "\xa0"]
TIMES = [
    "2026",
    "0001",
    "9999",
    "03",
    "31",
    "12",
    "-",
    "/",
    ":",
    "T",
    "Z",
    "+",
    " ",
    "Mar",
    "pm",
    "CST",
    "-01-01",
    "+23:59",
]
FIELDS = ["k", "i", "t", "items", "id", "facts", "subject", "predicate", "object", "confidence", "verdict", "vertexSet"]


def spelt(*pieces, most=8):
    """Text of a grammar's own pieces, which gets further into a parser than random letters do."""
    piece = st.sampled_from(pieces)
    return st.lists(piece | piece | piece | st.sampled_from(NASTY), max_size=most).map("".join)


def learned(batch, learner=None):
    if isinstance(batch, Baskets):
        (learner := learner or AssociationLearner(min_count=1)).add(batch)
        assert all(row["count"] <= len(batch) for row in learner.itemsets())


def format_of(name, **options):
    keyed = {"key": ["k"], "item": "i", "time": "t"} if name in ("long", "events") else {}
    return FORMATS[name](Settings(format=name, **keyed | options))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def written(path, text):
    path.write_bytes(text.encode(errors="surrogateescape"))
    return str(path)


@given(spelt(*NUMBERS), st.sampled_from([None, "point", "comma"]))
def test_numbers(text, mark):
    reader = NumberReader(mark)
    with suppress(RulestreamError):
        reader.settle_mark([text], ";")
    assert math.isfinite(reader(text) or 0)


@given(spelt(*TIMES, most=10) | st.floats() | st.integers(), st.sampled_from([None, "dmy", "mdy", "excel"]))
@example("0001-01-01T00:00+23:59", None)
@example("2026-01-01 12:00 +9999", None)
@example(10**400, None)
@example("9" * 400 + ":12", None)
def test_times(value, order):
    try:
        time = TimeReader(order)(value)
    except ValueError as error:  # which becomes the reason for a reject
        assert "date" in str(error)  # noqa: PT017
    else:
        assert time == NO_TIME or format_time(time).endswith("Z")


@given(
    st.sampled_from(list(FORMATS)),
    st.sampled_from(["", "k,i,t\n", "document;subject;predicate;object;confidence\n"]),
    spelt("a", "1", "1,5", ",", ",", ";", "\t", '"', "\n", "\n", "\r", "03/04/26", "Total", "[", "]", "<a>", most=30),
    st.sampled_from([".csv", ".tsv", ".dat", ".json", ".nt"]),
)
def test_delimited_text(folder, name, header, text, suffix):
    with suppress(RulestreamError):
        file = File(written(folder / f"f{suffix}", header + text))
        with suppress(RulestreamError):
            assert detect(file, Settings(), None) in FORMATS
        for chunk in FileSource(file, format_of(name)):
            assert all(reject.reason.encode() for reject in chunk.rejects)
            assert len(chunk.batch) + len(chunk.rejects) <= len((header + text).splitlines())
            learned(chunk.batch)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_damaged_sheets(folder, suffix):
    save(path := folder / f"o{suffix}", ORDERS)
    whole = path.read_bytes()

    @given(st.integers(0, len(whole)), st.binary(min_size=1, max_size=4))
    def check(place, damage):
        path.write_bytes(whole[:place] + damage + whole[place + len(damage) :])
        with suppress(RulestreamError):
            assert all(chunk.positions for chunk in FileSource(File(str(path)), format_of("table")))

    check()


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | spelt("a", "2026-03-04", "1", most=2)
RECORDS = st.dictionaries(
    st.sampled_from(FIELDS),
    st.recursive(
        SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS), inner), max_leaves=5
    ),
)


@given(st.sampled_from(list(FORMATS)), st.lists(RECORDS | st.lists(SCALARS), max_size=3), st.integers(-3, 0))
def test_json_messages(name, values, cut):
    messages = [Message(json.dumps(value).encode()[: cut if cut == -3 else None]) for value in values]
    decoded = format_of(name).from_messages(messages)
    assert len(decoded.batch) + len(decoded.problems) + len(decoded.skipped) == len(messages)
    assert all(reason.encode() for reason in decoded.problems.values())
    learned(decoded.batch)


@given(spelt("k", "t", most=1), spelt("<", "=", "!", ">", most=2), spelt(*NUMBERS, *TIMES), spelt(*NUMBERS, *TIMES))
def test_where(column, test, value, cell):
    with suppress(RulestreamError):
        format = format_of("table", where=[column + test + value])
        if set(format.columns()) <= {"k", "t"}:
            decoded = format.from_rows([[cell, "2026-03-04"]], Header(["k", "t"]))
            assert len(decoded.batch) + len(decoded.problems) + len(decoded.skipped) == 1


@given(spelt("age=", "age=", "none", *NUMBERS[:8], most=5))
@example("age=nan,inf")
def test_cuts(text):
    with suppress(RulestreamError):
        learner = AssociationLearner(min_count=1, cuts=parse_cuts([text]))
        learned(format_of("table").from_rows([["1"], ["20"]], Header(["age"])).batch, learner)


@given(spelt("1", "0", "7", "d", "ms", "w", "all", "_", ",", "2026-03-04", most=3))
@example("9" * 400 + "d")
@example("9" * 5000)
def test_windows_gaps_and_periods(text):
    def learner(**options):
        return AssociationLearner(min_count=1, **options).update([["a"], ["b"]], time=[1, 2])

    for attempt in (lambda: learner(window=text), lambda: learner(gap=text), lambda: learner().split(text)[1]):
        with suppress(RulestreamError):
            assert len(attempt().itemsets()) <= 2


SIDES = spelt("a", "b", "any", "g", ",", "{", "}", "{1,", "{", "2}", "?", "*", "+", "[", "\\", most=4)


@given(SIDES, st.sampled_from(["->", "→", ""]), SIDES)
def test_templates(left, arrow, right):
    learner = AssociationLearner(min_count=1).update([["a", "b"]])
    with suppress(RulestreamError):
        assert len(learner.rules(all=True, templates=[left + arrow + right], groups={"g": [left]})) <= 2


@given(spelt("a", "b", "b (b)", ",", ",", "\n", "\n", '"', most=16))
def test_hierarchies(folder, text):
    with suppress(RulestreamError):
        table = attachments(Settings(hierarchy=written(folder / "h.csv", text)))["hierarchy"]
        assert len(AssociationLearner(min_count=1, hierarchy=table).update([["a", "b"]]).itemsets()) >= 3


ATOMS = ["p(X,Y)", "q(Y,X)", "q(X,Z)", "r(Z,Y)", "t(X)", "p(X,X)", "'\\", "'a b'(X,Y)", "stated(p(X,_))", "\\+"]


@given(
    st.sampled_from(["", "0.5::p(X,Y) :- ", "4\t2\t0.5\tp(X,Y) <= ", "% depth "]),
    spelt(*ATOMS, ", ", ", ", "::", ":-", "<=", "\t", "(", ")", "'", "%", "/*", "0.5", "x41\\"),
)
def test_rule_syntax(start, text):
    with suppress(RulestreamError):
        parsed = parse(f"{start}{text}.\n")
        assert all(0 <= weight <= 1 for weight in Rules.of(parsed.rules).weight)


KEYS = [
    "min-count",
    "MIN_SUPPORT",
    "window",
    "where",
    "key",
    "cuts",
    "bins",
    "format",
    "beta",
    "encoding",
    "config",
    "x",
]
VALUES = [
    "1",
    "-1",
    "0.5",
    "nan",
    "true",
    "'a'",
    "''",
    "[]",
    "[1]",
    "[[1]]",
    "{a=1}",
    "{}",
    "2026-03-04",
    "9" * 25,
    "'",
]


@settings(max_examples=40)
@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), min_size=1, max_size=2))
def test_configuration(tmp_path_factory, options):
    folder = tmp_path_factory.mktemp("config")
    config = written(folder / "c.toml", "".join(f"{key} = {value}\n" for key, value in options.items()))
    arguments = ["learn", str(folder / "m.db"), written(folder / "b.dat", "a b\n"), "--config", config]
    with suppress(RulestreamError, CycloptsError):
        assert build_app()(arguments, exit_on_error=False, print_error=False, result_action="return_value") == 0
