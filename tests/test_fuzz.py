"""Whatever a parser is given, it ends in a result or in an error that is meant for the user.

Each test also knows some input to be valid, by its own rules. That must be accepted, and give the right result.
"""

import csv
import io
import json
import math
import re
from datetime import UTC, datetime

import pytest
from cyclopts import CycloptsError
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rulestream import AssociationLearner, RulestreamError
from rulestream.cli import build_app
from rulestream.cli.configuration import attachments
from rulestream.model.settings import Settings
from rulestream.model.store import Store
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


def attempt(action, valid=False):
    """The result, or None for a refusal, which valid input must not get."""
    try:
        return action()
    except (RulestreamError, CycloptsError):
        if valid:
            raise
        return None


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
    reader, is_whole = NumberReader(mark), re.fullmatch(r"[1-9][0-9]{0,14}", text)
    attempt(lambda: reader.settle_mark([text], ";"), is_whole)
    assert reader(text) == int(text) if is_whole else math.isfinite(reader(text) or 0)


@given(st.integers(-(10**12), 10**12), st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:.2f} €"]), st.booleans())
def test_amounts(cents, form, has_comma):
    text, reader = form.format(cents / 100).translate(str.maketrans(".,", ",.") if has_comma else {}), NumberReader()
    reader.settle_mark([text], ";")
    assert reader(text) == cents / 100


@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(["%F %T", "%FT%TZ", "%d/%m/%Y %T", "%b %d, %Y %I:%M:%S %p", "%Y%m%d%H%M%S", "%c"]),
)
def test_valid_times(time, form):
    time = time.replace(microsecond=0, tzinfo=UTC)
    assert TimeReader("dmy")(time.strftime(form)) == 1000 * time.timestamp()


@given(spelt(*TIMES, most=10) | st.floats() | st.integers(), st.sampled_from([None, "dmy", "mdy", "excel"]))
@example("0001-01-01T00:00+23:59", None)
@example("2026-01-01 12:00 +9999", None)
@example(10**400, None)
@example("9" * 400 + ":12", None)
@example("2026-03-12", "mdy")
def test_times(value, order):
    try:
        time = TimeReader(order)(value)
    except ValueError as error:  # which becomes the reason for a reject
        assert "date" in str(error)  # noqa: PT017
        assert not re.fullmatch(r"2026-(03|12)-(03|12|31)", str(value))
    else:
        assert time == NO_TIME or format_time(time).endswith("Z")


@given(
    st.sampled_from(list(FORMATS)),
    st.sampled_from(["", "k,i,t\n", "document;subject;predicate;object;confidence\n"]),
    spelt("a", "1", "1,5", ",", ",", ";", "\t", '"', "\n", "\n", "\r", "03/04/26", "Total", "[", "]", "<a>", most=30),
    st.sampled_from([".csv", ".tsv", ".dat", ".json", ".nt"]),
)
@example("long", "k,i,t\n", "a,1,1\n", ".csv")
def test_delimited_text(folder, name, header, text, suffix):
    valid = header == "k,i,t\n" and name == "long" and suffix == ".csv" and re.fullmatch(r"([a1],[a1],1\n)+", text)
    if not (file := attempt(lambda: File(written(folder / f"f{suffix}", header + text)), valid)):
        return
    assert attempt(lambda: detect(file, Settings(), None)) in (*FORMATS, None)
    for chunk in attempt(lambda: list(FileSource(file, format_of(name))), valid) or ():
        assert not valid or len(chunk.batch) == text.count("\n")
        assert all(reject.reason.encode() for reject in chunk.rejects)
        assert len(chunk.batch) + len(chunk.rejects) <= len((header + text).splitlines())
        learned(chunk.batch)


COLUMNS = ["k", "i", "t", "document", "subject", "predicate", "object"]
NAMES = st.lists(st.text('ab,;|" é\n', max_size=4), min_size=1, max_size=4).map(
    lambda middles: [f"n{number}{middle}z" for number, middle in enumerate(middles)]
)


def row_of(name, format):
    row = dict(zip(COLUMNS, ["key", name, "2026-03-04", name, name, "p", "o"], strict=True))
    return {"i": name, "k": "key"} if format == "baskets" else row


def message_of(name, format):
    row = row_of(name, format)
    return {"baskets": [name], "documents": {"id": name, "facts": [row]}}.get(format, row)


def holds(batches, names):
    """Whether each name is in the records, as an item, a cell or a subject."""
    found = set()
    for batch in batches:
        if isinstance(batch, Baskets):
            found |= {item.removeprefix("i=") for basket in batch.as_lists() for item in basket}
        else:
            found |= {fact[0] for record in batch for fact in getattr(record, "facts", record[:1])}
    return found >= set(names)


@given(
    st.sampled_from(list(FORMATS)),
    NAMES,
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    spelt("a", "1", ",", ";", "\t", "[", "<a>").map(lambda line: line.replace("\n", "")),
)
def test_valid_rows_are_learned_beside_any_line(folder, name, names, delimiter, ending, noise):
    rows = [row_of(value, name) for value in names]
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=delimiter, lineterminator=ending)
    if name != "baskets":
        writer.writeheader()
    writer.writerows(rows)
    text.write(noise + ending)
    writer.writerows(rows)
    file = File(written(folder / "valid.csv", text.getvalue()), delimiter=delimiter)
    chunks = list(FileSource(file, format_of(name)))
    assert sum(len(chunk.rejects) for chunk in chunks) <= 1
    assert holds([chunk.batch for chunk in chunks], names)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_damaged_sheets(folder, suffix):
    save(path := folder / f"o{suffix}", ORDERS)
    whole = path.read_bytes()

    @given(st.integers(0, len(whole)), st.binary(min_size=1, max_size=4))
    @example(0, b"")
    def check(place, damage):
        path.write_bytes(content := whole[:place] + damage + whole[place + len(damage) :])
        chunks = attempt(lambda: list(FileSource(File(str(path)), format_of("table"))), content == whole)
        assert all(chunk.positions for chunk in chunks or ())
        assert content != whole or sum(len(chunk.batch) for chunk in chunks) == len(ORDERS) - 1

    check()


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | spelt("a", "2026-03-04", "1", most=2)
RECORDS = st.dictionaries(
    st.sampled_from(FIELDS),
    st.recursive(
        SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS), inner), max_leaves=5
    ),
)


@given(st.sampled_from(list(FORMATS)), st.lists(RECORDS | st.lists(SCALARS), max_size=3), st.integers(-3, 0), NAMES)
def test_json_messages(name, values, cut, names):
    messages = [Message(json.dumps(value).encode()[: cut if cut == -3 else None]) for value in values]
    messages += [Message(json.dumps(message_of(value, name)).encode()) for value in names]
    decoded = format_of(name).from_messages(messages)
    assert all(index < len(values) for index in decoded.problems)
    assert holds([decoded.batch], names)
    assert len(decoded.batch) + len(decoded.problems) + len(decoded.skipped) == len(messages)
    assert all(reason.encode() for reason in decoded.problems.values())
    learned(decoded.batch)


TESTS = {"<": int.__lt__, ">": int.__gt__, "=": int.__eq__, "<=": int.__le__, ">=": int.__ge__, "!=": int.__ne__}
WHOLE = st.integers(-3, 3).map(str)
CELLS = spelt(*NUMBERS, *TIMES)


def is_whole(text):
    return re.fullmatch(r"0|-?[1-9][0-9]{0,8}", text)


@given(
    st.tuples(spelt("k", "t", most=1), spelt("<", "=", "!", ">", most=2), CELLS, CELLS)
    | st.tuples(st.just("k"), st.sampled_from(list(TESTS)), WHOLE, WHOLE)
)
def test_where(parts):
    column, test, value, cell = parts
    valid = column == "k" and test in TESTS and is_whole(value) and is_whole(cell)
    format = attempt(lambda: format_of("table", where=[column + test + value]), valid)
    if not format or not set(format.columns()) <= {"k", "t"}:
        return
    if decoded := attempt(lambda: format.from_rows([[cell, "2026-03-04"]], Header(["k", "t"])), valid):
        assert len(decoded.batch) + len(decoded.problems) + len(decoded.skipped) == 1
        assert not valid or (len(decoded.batch), decoded.problems) == (TESTS[test](int(cell), int(value)), {})


@given(spelt("age=", "age=", "none", *NUMBERS[:8], most=5) | st.integers(2, 20).map("age={}".format))
@example("age=nan,inf")
def test_cuts(text):
    valid = re.fullmatch(r"age=([2-9]|1[0-9]|20)", text)
    learner = attempt(lambda: AssociationLearner(min_count=1, cuts=parse_cuts([text])), valid)
    if learner:
        learned(format_of("table").from_rows([["1"], ["20"]], Header(["age"])).batch, learner)
        assert not valid or items_of(learner) == {f"age<{valid[1]}": 1, f"age>={valid[1]}": 1}


def items_of(learner):
    return {row["items"][0]: row["count"] for row in learner.itemsets(max_size=1)}


@given(spelt("1", "0", "7", "d", "ms", "w", "all", "_", ",", "2026-03-04", most=3))
@example("9" * 400 + "d")
@example("9" * 5000)
@example("7d")
@example("all")
def test_windows_gaps_and_periods(text):
    def learner(**options):
        return AssociationLearner(min_count=1, **options).update([["a"], ["b"]] * 5, time=range(10))

    is_span = re.fullmatch(r"[17][017]?[dw]", text)
    for action, valid in (
        (lambda: learner(window=text), is_span or text in ("all", "10", "77")),
        (lambda: learner(gap=text), is_span),
        (lambda: learner().split(text)[1], False),
    ):
        if (result := attempt(action, valid)) is not None:
            assert items_of(result) == {"a": 5, "b": 5} if valid else len(result.itemsets()) <= 2
    assert items_of(learner().split("2s")[1]) == {"a": 1, "b": 1}


SIDES = spelt("a", "b", "any", "g", ",", "{", "}", "{1,", "{", "2}", "?", "*", "+", "[", "\\", most=4)
PLAIN_SIDES = st.sampled_from(["a", "b", "a{1}", "b+"])


@given(st.tuples(SIDES, st.sampled_from(["->", "→", ""]), SIDES) | st.tuples(PLAIN_SIDES, st.just("->"), PLAIN_SIDES))
def test_templates(parts):
    (left, arrow, right), learner = parts, AssociationLearner(min_count=1).update([["a", "b"]])
    valid = re.fullmatch(r"([ab])(?:\{1\}|\+)?(?:->|→)(?!\1)([ab])(?:\{1\}|\+)?", left + arrow + right)
    groups = {} if valid else {"g": [left]}
    rules = attempt(lambda: list(learner.rules(all=True, templates=[left + arrow + right], groups=groups)), valid)
    assert len(rules or ()) <= 2
    assert not valid or [(rule["if"], rule["then"]) for rule in rules] == [([valid[1]], [valid[2]])]


@given(
    spelt("a", "b", "b (b)", ",", ",", "\n", "\n", '"', most=16)
    | st.from_regex(r"item,kind\n([ab],[xy]\n){1,3}", fullmatch=True)
)
def test_hierarchies(folder, text):
    def learn():
        table = attachments(Settings(hierarchy=written(folder / "h.csv", text)))["hierarchy"]
        return AssociationLearner(min_count=1, hierarchy=table).update([["a", "b"]])

    valid = text.startswith("item,kind")
    if learner := attempt(learn, valid):
        assert len(learner.itemsets()) >= 3
        assert not valid or items_of(learner).keys() == {"a", "b", *(f"{g} (kind)" for g in "xy" if g in text)}


ATOMS = ["p(X,Y)", "q(Y,X)", "q(X,Z)", "r(Z,Y)", "t(X)", "p(X,X)", "'\\", "'a b'(X,Y)", "stated(p(X,_))", "\\+"]


@given(
    st.sampled_from(["", "0.5::p(X,Y) :- ", "4\t2\t0.5\tp(X,Y) <= ", "% depth "]),
    spelt(*ATOMS, ", ", ", ", "::", ":-", "<=", "\t", "(", ")", "'", "%", "/*", "0.5", "x41\\"),
)
@example("0.5::p(X,Y) :- ", "q(Y,X)")
def test_rule_syntax(start, text):
    parsed = parse(f"{start}{text}.\n")
    assert len(parsed.rules) == 1 or start + text != "0.5::p(X,Y) :- q(Y,X)"
    assert all(0 <= weight <= 1 for weight in Rules.of(parsed.rules).weight)


@given(
    st.sampled_from(["{}::p(X,Y) :- {}.\n", "4\t2\t{}\tp(X,Y) <= {}\n"]),
    st.integers(1, 100),
    st.sampled_from(["q(Y,X)", "q(X,Z), r(Z,Y)", "r(Y,Z), q(X,Z)"]),
    spelt(*ATOMS).map(lambda text: re.sub(r"['\n]", "", text)),
)
def test_a_valid_rule_is_read_beside_any_line(form, percent, body, noise):
    parsed = parse(form.format(percent / 100, body) + f"{noise}.\n")
    assert 1 not in parsed.problems
    assert Rules.of(parsed.rules[:1]).weight.tolist() == pytest.approx([percent / 100])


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


VALID = {("min-count", "1"), ("MIN_SUPPORT", "0.5"), ("window", "1"), ("format", "'baskets'")}


@settings(max_examples=40)
@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), min_size=1, max_size=2))
@example({"min-count": "1", "format": "'baskets'"})
@example({"MIN_SUPPORT": "0.5", "window": "1"})
def test_configuration(tmp_path_factory, options):
    folder = tmp_path_factory.mktemp("config")
    config = written(folder / "c.toml", "".join(f"{key} = {value}\n" for key, value in options.items()))
    arguments = ["learn", str(folder / "m.db"), written(folder / "b.dat", "a b\n"), "--config", config]
    quietly, valid = {"exit_on_error": False, "print_error": False}, options.items() <= VALID
    status = attempt(lambda: build_app()(arguments, **quietly, result_action="return_value"), valid)
    assert status in (0, None)
    if valid:
        with Store(folder / "m.db") as store:
            assert Settings.stored(store).given().keys() >= {key.lower().replace("-", "_") for key in options}
