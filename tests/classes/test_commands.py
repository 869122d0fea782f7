"""`learn --target`, `tune`, `predict` and `evaluate`, as installed, and tuning in the daemon."""

import json
import random
import subprocess
import sys

import pytest

import rulestream


def customers(count, risky="trial", seed=0):
    rng = random.Random(seed)
    rows = [
        {"calls": rng.randrange(10), "plan": rng.choice(["basic", "gold", "trial"]), "zip": rng.choice(["007", "7"])}
        for _ in range(count)
    ]
    return [row | {"churn": "Yes" if row["calls"] > 5 and row["plan"] == risky else "no"} for row in rows]


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [rows[0], *(row.values() for row in rows)])


@pytest.fixture
def model(cli):
    cli("learn", "m.db", cli.write("c.csv", as_csv(customers(1000))), "--target", "CHURN=yes")
    return "m.db"


def test_learn_leaves_a_classifier_and_tune_records_its_choice(cli, model):
    assert cli.json("status", model)[0]["tuned"] is None
    (rule,) = cli.json("rules", model, "--min-confidence", 0.9, "--if", "plan")
    assert (rule["if"], rule["then"], rule["confidence"]) == (["calls>5", "plan=trial"], ["churn=Yes"], 1)
    grid = cli.json("tune", model, "--device", "cpu")
    assert len(grid) == 108
    cli("learn", model, cli.write("more.jsonl", customers(50, seed=1)))
    assert cli.json("status", model)[0]["tuned"] == {name: grid[0][name] for name in ("m", "beam", "length")}
    assert cli.json("evaluate", model, "more.jsonl")[0].items() >= {"rows": 50, "f1": 1, "specificity": 1}.items()
    assert "--associations" in cli.refuses("rules", model, "--negative", status=2)
    assert len(cli.json("rules", model, "--associations", "--all")) > 30
    cli("learn", model, "--target", "none")
    assert "model with a --target" in cli.refuses("predict", model, "more.jsonl")


def test_predictions_line_up_with_the_rows(cli, model):
    rows = cli.json("predict", model, cli.write("new.csv", "Plan,Calls\ntrial,9\n\ngold,9,extra\ntrial,\nnew,1\n"))
    assert [(row["row"], row["positive"]) for row in rows] == [(0, True), (2, False), (3, False)]
    assert rows[0]["because"].startswith("calls>5 and plan=trial → churn=Yes")
    assert rows[0]["probability"] > 0.95
    assert "no column 'calls'" in cli.refuses("predict", model, cli.write("new.csv", "plan,zip\ntrial,7\n"))


def test_a_code_stays_a_code_in_a_file_where_it_looks_like_a_number(cli):
    cli("learn", "m.db", cli.write("c.csv", "zip,hit\n" + "007,0\n7,1\n8,0\n9,0\n" * 30), "--target", "hit=1")
    assert [row["positive"] for row in cli.json("predict", "m.db", cli.write("new.csv", "zip\n7\n8\n"))] == [
        True,
        False,
    ]


def test_an_item_or_a_column_may_be_the_target(cli):
    baskets = [["gin", "lime", "tonic"], ["gin", "rum", "lime"], ["lime"], ["gin"]] * 40
    cli("learn", "b.db", cli.write("b.jsonl", baskets), "--target", "Tonic")
    assert [row["positive"] for row in cli.json("predict", "b.db", "b.jsonl", "--limit", 4)] == [
        True,
        False,
        False,
        False,
    ]
    cli(
        "learn",
        "t.db",
        cli.write("t.csv", "size,kind\n" + "1,ant\n50,cat\n900,cow\n" * 30),
        "--format",
        "table",
        "--target",
        "kind",
    )
    assert [row["class"] for row in cli.json("predict", "t.db", "t.csv", "--limit", 3)] == [
        "kind=ant",
        "kind=cat",
        "kind=cow",
    ]


def test_the_rare_method_reports_risks(cli, model):
    assert "sensitivity 1.000, specificity 1.000" in cli("learn", model, "--method", "rare").err
    assert cli("rules", model).out.split()[:8] == [
        "if",
        "then",
        "count",
        "confidence",
        "local_support",
        "relative_risk",
        "risk_low",
        "risk_high",
    ]
    assert "no search to tune" in cli.refuses("tune", model, status=2)


def test_a_wrong_target_or_device_is_named(cli, model):
    assert "no column 'chrun'" in cli.refuses("learn", "n.db", "c.csv", "--target", "chrun=yes")
    assert "GPU" in cli.refuses("tune", model, "--device", "gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert "no record has churn=maybe" in cli("learn", model, "--target", "churn=maybe").err
    assert "no record has churn=maybe" in cli.refuses("predict", model, "c.csv")


@pytest.mark.parametrize(
    ("name", "target", "least"),
    [
        ("adult", "income=>50K", 0.72),
        ("bank", "term deposit=yes", 0.605),
        ("churn", "churn=yes", 0.84),
        ("hypothyroid", "diagnosis=hypothyroid", 0.91),
        ("mushroom", "Poisonous/Edible=p", 0.999),
    ],
)
def test_public_tables(cli, shared, name, target, least):
    train, test = (shared / f"data/tables/{name}_{part}.csv.gz" for part in ("train", "test"))
    assert "leak" not in cli("learn", "m.db", train, "--target", target).err
    cli.write("predicted.jsonl", cli("predict", "m.db", test, "--output", "jsonl").out)
    scorer = [sys.executable, shared / "tools/score.py", "classes", cli.folder / "predicted.jsonl", test, target]
    model = rulestream.open(cli.folder / "m.db")
    f1 = json.loads(subprocess.check_output(scorer))["f1"]
    assert model.evaluate(test)[0]["f1"] == pytest.approx(f1)
    assert f1 >= least
    assert len(model.rules()) <= 30


def test_the_daemon_finds_a_new_rule_while_it_goes_on_ingesting(cli, broker, start):
    def leading_rule():
        cards = (daemon.state("classes") or {}).get("cards", {})
        return [
            [value for test in rule[0] for value in test["values"]]
            for card in cards.values()
            for rule in card["rules"][:1]
        ]

    topic = broker.create_topic()
    daemon, sent = start(topic, "--format", "table", "--target", "churn=yes", "--tune-every", "1000"), 0
    for risky in ("trial", "gold"):
        for seed in range(5):
            broker.produce(topic, [json.dumps(row).encode() for row in customers(1000, risky, seed)])
            sent += 1000
            daemon.wait_for(sent)
        daemon.wait(lambda risky=risky: leading_rule() == [[risky]])
    daemon.wait(lambda: daemon.metrics().get(("rulestream_tunings_total",), 0) > 1)
    assert daemon.metrics()["rulestream_tuned", "beam"] in (1, 4, 16)
    daemon.stop()
    assert cli.json("evaluate", "m.db", cli.write("now.jsonl", customers(500, "gold", 9)))[0]["f1"] == 1


def test_a_failed_tune_changes_nothing(cli, model):
    before = cli.json("status", model), cli.json("rules", model)
    cli.refuses("tune", model, "--target", "chrun=yes")
    assert (cli.json("status", model), cli.json("rules", model)) == before


def test_records_are_read_with_the_types_that_were_learned(cli, model):
    quoted = [{name: str(value) for name, value in row.items()} for row in customers(100, seed=2)]
    assert cli.json("evaluate", model, cli.write("text.jsonl", quoted))[0]["f1"] == 1
    assert "none of the fields" in cli.refuses("predict", model, "-", stdin='{"foo": 1}\n')


def test_a_gap_never_seen_in_learning_is_no_evidence(cli):
    rows = "".join(f"{n % 100},{n % 7},{float(n % 100 > 70)}\n" for n in range(2000))
    cli("learn", "m.db", cli.write("t.csv", f"age>=0,b,y\n{rows}"), "--target", "y=1.0")
    answers = cli.json("predict", "m.db", cli.write("new.csv", "age>=0,b\n90,1\n,\nNA,1\n5,1\n"))
    assert [(row["row"], row["positive"]) for row in answers] == [(0, True), (1, False), (2, False), (3, False)]
    assert answers[3]["probability"] < answers[1]["probability"] < 0.5
