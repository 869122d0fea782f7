"""Rules out to ProbLog and AnyBURL, and back."""

import pytest
from problog import get_evaluatable
from problog.program import PrologString

from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.syntax import rule_text
from tests.facts.oracle import document, random_documents

AWKWARD = ['it\'s, "so"', "Born In(X). % no", "=1+1\\", "stated:a <= b", "esc\x1b[31m\nape"]


@pytest.mark.parametrize("syntax", ["problog", "anyburl"])
def test_rules_exported_then_imported_give_the_same_inferences(cli, syntax):
    documents = list(random_documents(0, 150, predicates="01234"))
    for fact in (fact for one in documents for fact in one["facts"]):
        fact["predicate"] = AWKWARD[int(fact["predicate"])]
        fact |= {end: "O'Type, Inc." for end in ("subject_type", "object_type") if fact[end] == "T"}
    weights = "fitted" if syntax == "problog" else "confidence"  # AnyBURL's syntax has no place for a context
    cli("learn", "m.db", cli.write("all.jsonl", documents), "--depth", 2, "--weights", weights)
    exported = cli("export", "m.db", "--to", syntax).out
    assert "\x1b" not in exported
    cli("import", "copy.db", cli.write("rules.txt", exported), *["--depth", 2] * (syntax == "anyburl"))
    cli.write("new.jsonl", documents[:10])
    original = cli.json("infer", "m.db", "new.jsonl", "--min-probability", 0.02)
    assert len(original) > 20
    assert cli.json("infer", "copy.db", "new.jsonl", "--min-probability", 0.02) == original
    if syntax == "problog":
        assert get_evaluatable("sdd").create_from(PrologString(f"{exported}0.5::ok. query(ok).")).evaluate()


@pytest.mark.parametrize(
    ("text", "rule", "weight"),
    [
        (
            "% a comment.\n0.9 :: citizen_of(Y,X) :- /* why. */ led_by(X,Y),\n  nation(X), person(Y).",
            "citizen_of(X, Y) :- led_by(Y, X), person(X), nation(Y)",
            0.9,
        ),
        ("aunt(A, C) :- parent(B, C), sister(A, B), A \\== C", "aunt(X, Y) :- sister(X, Z), parent(Z, Y)", 1),
        (
            "40\t30\t0.75\t/a/b(X,Y) <= r(A,X), s.t(A,B), r(B,Y)\n",
            "'/a/b'(X, Y) :- r(Z1, X), 's.t'(Z1, Z2), r(Z2, Y)",
            0.75,
        ),
    ],
)
def test_rules_as_people_and_other_tools_write_them(text, rule, weight):
    parsed = parse(text)
    assert ([(rule_text(found), found.weight) for found in parsed.rules], parsed.problems) == ([(rule, weight)], {})


@pytest.mark.parametrize(
    ("clause", "reason"),
    [
        ("0.5::p(a, b).", "not a rule"),
        ("1.5::p(X, Y) :- q(X, Y).", "from 0 to 1"),
        ("p(X, english) :- q(X, ireland).", "english"),
        ("p(X, Y) :- q(X, Y), r(X, Y).", "one path"),
        ("p(X, Y) :- q(X, _), r(_, Y).", "one path"),
        ("p(X, Y) :- q(X, Y), \\+ r(X, Y).", "only atoms"),
        ("p(X, Y) :- q(X, Y); r(X, Y).", "only atoms"),
        ("p(X, X) :- q(X, Y).", "two different"),
        ("p(X, Y) :- q(X, Y), t(Z).", "on the path"),
    ],
)
def test_a_rule_outside_the_language_is_refused_with_its_line(clause, reason):
    parsed = parse(f"p(X, Y) :- q(Y, X).\n\n{clause}\n")
    assert len(parsed.rules) == 1
    assert reason in parsed.problems[3]


def test_imported_rules_keep_their_weights_through_learning_until_replaced(cli):
    cli("import", "m.db", cli.write("mine.pl", "0.33::q(X, Y) :- p(Y, X).\nnonsense.\n"), status=3)
    cli("learn", "m.db", cli.write("d.jsonl", [document(n, "a p b", "b q a") for n in range(9)]))
    assert [rule["weight"] for rule in cli.json("rules", "m.db", "--then", "q")] == [0.33]
    cli("import", "m.db", cli.write("none.pl", ""), "--replace")
    assert [rule["count"] for rule in cli.json("rules", "m.db", "--then", "q")] == [9]
    assert "no rule" in cli.refuses("import", "new.db", "d.jsonl")
    assert not (cli.folder / "new.db").exists()
