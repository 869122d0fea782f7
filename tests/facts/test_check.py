"""`check` and the review loop, through the model, the command and the HTTP API."""

import csv
import io
import json

import pytest

from rulestream.errors import UsageError
from rulestream.service.http import replies
from tests.facts.test_corrections import Kind, fact, run

ODD = ["=1+1", "-Ann", "'@home", "'Tis"]


def family(n):
    child, sibling, mother = ODD[n] if n < len(ODD) else f"child {n}", f"sibling {n}", f"mother {n}"
    facts = [f"{child}|mother|{mother}", f"{sibling}|mother|{mother}", f"{child}|sibling|{sibling}"]
    facts += [f"{sibling}|sibling|{child}", f"{mother}|child|{child}", f"{mother}|child|{sibling}"]
    facts += [f"{mother}|knows|friend {n}", f"friend {n}|child|kid {n}", f"kid {n}|mother|friend {n}"]
    return [fact(text) for place, text in enumerate(facts) if n >= 12 or place != n % 2]


ERROR = ("child 20", "mother", "friend 20")
FAMILIES = {f"-d{n}": family(n) + [fact("|".join(ERROR))] * (n == 20) for n in range(60)}


@pytest.fixture(scope="module", params=["documents", "triples"])
def learned(request, tmp_path_factory):
    kind = Kind(request.param, tmp_path_factory.mktemp("check"))
    kind.learn(FAMILIES, weights="fitted", **{"budget": 0.2} if kind.is_graph else {"conjunctions": 0})
    return kind


def test_the_extraction_error_comes_first_with_what_speaks_against_it(learned, capsys):
    rows = list(map(json.loads, run(capsys, "check", learned.model.path, "--output", "jsonl").splitlines()))
    assert len(rows) == sum(map(len, FAMILIES.values()))
    assert (rows[0]["subject"], rows[0]["predicate"], rows[0]["object"]) == ERROR
    assert [row["probability"] for row in rows] == sorted(row["probability"] for row in rows)
    assert "functional" in [reason.get("against") for reason in rows[0]["because"]]
    assert json.loads(replies.reply(replies.check, learned.model, {"limit": 3}).body) == rows[:3]
    assert "against: mother(child 20, mother 20)" in run(capsys, "check", learned.model.path, "--limit", 1)
    assert "└─" in run(capsys, "check", learned.model.path, "--subject", "child 20", "--explain")
    assert "because" not in run(capsys, "check", learned.model.path, "--no-explain")


def test_given_triples_are_judged_in_their_order(learned, capsys):
    triples = [("child 4", "mother", "mother 4"), ("child 30", "mother", "friend 30"), ("nobody", "mother", "kid 1")]
    path = learned.write("claims.tsv", "".join("\t".join(triple) + "\n" for triple in triples))
    answers = learned.model.check(path)
    assert [answer[1:4] for answer in answers] == triples
    assert answers[0].probability > 0.8
    assert 0.01 > answers[1].probability >= answers[2].probability == 0
    assert "no entity 'nobody'" in " ".join(answers.notes)
    body = json.dumps([fact("|".join(triple)) for triple in triples]).encode()
    served = json.loads(replies.reply(replies.check, learned.model, {"body": body}).body)
    assert served == list(
        map(json.loads, run(capsys, "check", learned.model.path, path, "--output", "jsonl").splitlines())
    )
    assert learned.model.check(triples) == answers
    with pytest.raises(UsageError, match="among the stated"):
        learned.model.check(triples, subject="kid 1")


def test_constraints_are_listed_beside_the_rules(learned):
    assert "`constraints` lists" in " ".join(learned.model.rules().notes)
    rows = {row["constraint"]: row for row in learned.model.rules(constraints=True, then="mother")}
    assert rows["never mother(X, Y), mother(X, Z)"]["exceptions"] == 1


def test_a_sheet_of_verdicts_goes_out_and_comes_back(learned, tmp_path, capsys):
    kind = Kind(learned.format, tmp_path)
    learned.model.backup(kind.model.path)
    sheet = run(capsys, "review", kind.model.path, "--facts", "--output", "csv", "--limit", 0)
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert {row["verdict"] for row in rows} == {""}
    assert kind.model.learn(kind.write("sheet.csv", sheet)).records == 0
    assert len(kind.model.check(tmp_path / "sheet.csv", explain=False)) == len(rows)
    for row in rows:
        is_error = (row["subject"], row["predicate"], row["object"]) == ERROR
        row["verdict"] = "No" if is_error else "ok" if row["subject"].startswith("'") else ""
    assert {"'=1+1", "'-Ann", "''@home", "'Tis"} <= {row["subject"] for row in rows}
    with (tmp_path / "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:  # as a spreadsheet saves it
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    assert not kind.model.learn(tmp_path / "sheet.csv").rejected

    stated = {answer[1:4] for answer in kind.model.query(stated=True) if answer.stated}
    assert ERROR not in stated
    assert ("=1+1", "mother", "mother 0") in stated
    assert {subject for subject, _, _ in stated} == {f["subject"] for facts in FAMILIES.values() for f in facts}
    assert kind.model.check([ERROR, ("'@home", "mother", "mother 2")])["probability"] == [0, 1]
    assert not set(ODD) & set(kind.model.review(0, facts=True)["subject"])
