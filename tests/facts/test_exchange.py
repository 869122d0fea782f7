"""Rules out to ProbLog and AnyBURL, and back."""

import pytest
from problog import get_evaluatable
from problog.program import PrologString

from rulestream import Model
from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.syntax import rule_text
from tests import worlds
from tests.facts.oracle import document, random_documents

AWKWARD = ['it\'s, "so"', "Born In(X). % no", "=1+1\\", "stated:a <= b", "esc\x1b[31m\nape"]


@pytest.mark.parametrize("syntax", ["problog", "anyburl"])
def test_rules_exported_then_imported_give_the_same_inferences(tmp_path, syntax):
    documents = list(random_documents(0, 150, predicates="01234"))
    for fact in (fact for one in documents for fact in one["facts"]):
        fact["predicate"] = AWKWARD[int(fact["predicate"])]
        fact |= {end: "O'Type, Inc." for end in ("subject_type", "object_type") if fact[end] == "T"}
    model, copy = Model(tmp_path / "m.db"), Model(tmp_path / "copy.db")
    model.learn(documents, depth=2)
    exported = model.export(syntax)
    assert "\x1b" not in exported
    assert not copy.import_rules(exported, **{"depth": 2} if syntax == "anyburl" else {}).rejected
    original = model.infer(documents[:10], min_probability=0.02)
    assert len(original) > 20
    assert copy.infer(documents[:10], min_probability=0.02) == original
    if syntax == "problog":
        assert get_evaluatable("sdd").create_from(PrologString(f"{exported}0.5::ok. query(ok).")).evaluate()


@pytest.mark.parametrize("is_imported", [False, True])
def test_with_each_grounding_a_fitted_model_gives_problogs_marginals(tmp_path, is_imported):
    _, stated = worlds.extracted(worlds.league, 40, hidden=0.2)
    model, settings = Model(tmp_path / "m.db"), {"each_grounding": True, "depth": 100}
    documents = [document(number, *map(" ".join, part)) for number, part in enumerate(stated)]
    model.learn(documents, top_per_head=3, **{} if is_imported else settings)
    exported = model.export("problog")
    if is_imported:
        (model := Model(tmp_path / "copy.db")).import_rules(exported, **settings)
    facts = [("al", "plays_for", "reds"), ("blues", "fields", "al"), ("al", "likes", "bo")]
    answers = model.infer([document("new", *map(" ".join, facts))], min_probability=0, stated=True)
    lines = [exported, *(f"{p}({s}, {o})." for s, p, o in facts), *(f"query({p}(_, _))." for _, p, _ in facts)]
    expected = get_evaluatable("sdd").create_from(PrologString("\n".join(lines))).evaluate()
    found = {f"{a.predicate}({a.subject},{a.object})": a.probability for a in answers}
    assert found["plays_for(al,blues)"] > 0.5, "no constraint weighs against it"
    assert {str(atom): found.get(str(atom), 0) for atom in expected} == pytest.approx(
        {str(atom): chance for atom, chance in expected.items()}
    )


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
