"""Options, configuration, and the files of hierarchies and rules."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rulestream import AssociationLearner
from rulestream.cli import build_app
from rulestream.models.settings import Settings
from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store
from rulestream.stream.files.attachments import read_hierarchy
from rulestream.stream.rows import Header
from rulestream.stream.values.ranges import parse_cuts
from tests.fuzz.inputs import NUMBERS, TIMES, attempt, format_of, learned, spelt, written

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
        table = read_hierarchy(written(folder / "h.csv", text), "utf-8")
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
    assert all(0 <= weight <= 1 for weight in HornRules.of(parsed.rules).weight)


@given(
    st.sampled_from(["{}::p(X,Y) :- {}.\n", "4\t2\t{}\tp(X,Y) <= {}\n"]),
    st.integers(1, 100),
    st.sampled_from(["q(Y,X)", "q(X,Z), r(Z,Y)", "r(Y,Z), q(X,Z)"]),
    spelt(*ATOMS).map(lambda text: re.sub(r"['\n]", "", text)),
)
def test_a_valid_rule_is_read_beside_any_line(form, percent, body, noise):
    parsed = parse(form.format(percent / 100, body) + f"{noise}.\n")
    assert 1 not in parsed.problems
    assert HornRules.of(parsed.rules[:1]).weight.tolist() == pytest.approx([percent / 100])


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
            assert Settings.stored(store).keys() >= {key.lower().replace("-", "_") for key in options}
