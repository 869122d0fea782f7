"""A few mistyped labels do not cost a target its rules."""

import pytest

GRADES = [{"score": n % 90, "grade": "abc"[n % 90 // 30]} for n in range(1800)]


def strays(labels, each=1):
    return [{"score": n % 90, "grade": f"typo{n % labels}"} for n in range(labels * each)]


@pytest.mark.parametrize(("labels", "each"), [(29, 1), (20, 3), (100, 1)])
def test_the_rules_stay_and_the_stray_labels_are_named(cli, labels, each):
    cli("learn", "m.db", cli.write("a.jsonl", GRADES), "--format", "table", "--target", "grade")
    rules = cli.json("rules", "m.db")
    assert {rule["then"][0] for rule in rules} == {"grade=a", "grade=b", "grade=c"}
    assert "'typo0', 'typo1'" in cli("learn", "m.db", cli.write("b.jsonl", strays(labels, each))).err
    assert cli.json("rules", "m.db") == rules
    assert cli.json("status", "m.db")[0]["stray_labels"][0] == "typo0"
    scores = cli.json("evaluate", "m.db", "a.jsonl", "b.jsonl")
    assert [(row["class"], row["recall"]) for row in scores] == [(f"grade={name}", 1) for name in "abc"]


def test_a_rare_class_is_no_stray_and_too_many_classes_leave_the_last_rules(cli):
    rare = [{"score": 100, "grade": "d"}] * 10
    cli("learn", "m.db", cli.write("a.jsonl", GRADES + rare), "--format", "table", "--target", "grade")
    rules = cli.json("rules", "m.db")
    assert ["grade=d"] in [rule["then"] for rule in rules]
    assert "may have 30 classes" in cli("learn", "m.db", cli.write("b.jsonl", strays(40, 50))).err
    assert cli.json("rules", "m.db") == rules
