"""The commands on a transactions model, as installed."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest
from nyoka import PMML44

from rulestream.samples.baskets import baskets
from tests.conftest import read_lines
from tests.transactions.oracle import count_itemsets, listed, repeat, sides

HOSTILE = ["=1+1", "<script>", "[red]", 'say "hi"', "\x1b[2Jboo"]


@pytest.fixture
def shop(cli):
    cli("learn", "shop.db", cli.write("shop.jsonl", list(baskets())))
    return "shop.db"


def test_the_listings_have_their_fields_in_each_output(cli, shop):
    assert listed(cli.json("itemsets", shop)) == count_itemsets(baskets(), 5, 3)
    rules = cli.json("rules", shop, "--measures", "conviction,improvement")
    measures = ["count", "support", "confidence", "lift", "leverage", "importance", "conviction", "improvement"]
    assert list(rules[0]) == ["if", "then", *measures, "similar", "also"]
    assert (("tomato sauce",), ("pasta",)) in sides(rules[:4])
    assert [rule["leverage"] for rule in rules] == sorted((rule["leverage"] for rule in rules), reverse=True)
    assert len(list(csv.DictReader(io.StringIO(cli("rules", shop, "--output", "csv").out)))) == len(rules)
    everything, table = cli.json("rules", shop, "--all"), cli("rules", shop)
    assert len(table.out.splitlines()) == 1 + len(rules)
    assert len(cli("rules", shop, "--all").out.splitlines()) == 1 + 20 < len(everything)
    assert f"Hid {len(everything) - len(rules) - sum(rule['similar'] for rule in rules):,} rules" in table.err
    status = cli.json("status", shop)[0]
    assert status.items() >= {"kind": "transactions", "records": 2000, "window_records": 2000}.items()
    assert status.items() >= {"rejected": 0, "min_count": 5, "tuned": None}.items()


def test_undefined_and_infinite_measures_in_json(cli):
    cli("learn", "m.db", cli.write("b.jsonl", repeat("abg", 3, "ag", 2, "g", 44)), "--min-count", 1)
    rules = cli.json("rules", "m.db", "--all", "--if", "a", "--max-size", 2, "--measures", "odds-ratio")
    assert {rule["then"][0]: rule["odds_ratio"] for rule in rules} == {"b": "inf", "g": None}


def test_an_empty_result_has_its_columns_and_names_the_threshold(cli, shop):
    cli("learn", "m.db", cli.write("b.dat", "a\nb\n"), "--min-support", 0.9)
    for command, header in (("rules", "if,then,count"), ("itemsets", "items,count,support")):
        result = cli(command, "m.db", "--output", "csv")
        assert (result.out[: len(header)], result.out.count("\n")) == (header, 1)
        assert "minimum count of 2" in result.err
        assert "--min-support" in result.err
    assert "--min-lift 99.0 removed" in cli("rules", shop, "--min-lift", 99).err
    assert "did you mean 'pasta'" in cli("rules", shop, "--if", "psata").err


def test_too_many_itemsets_name_the_limit(cli):
    cli.write("b.dat", " ".join(map(str, range(28))))
    assert "itemset limit of 5,000,000" in cli("learn", "m.db", "b.dat", "--min-count", 1, "--max-length", 0).err
    assert cli.json("status", "m.db")[0]["min_count"] == 2


def test_names_stay_text(cli):
    cli("learn", "m.db", cli.write("b.jsonl", repeat(HOSTILE, 30, [], 70)))
    assert {row["items"][0] for row in cli.json("itemsets", "m.db", "--max-size", 1)} == set(HOSTILE)
    spelt = {*HOSTILE[1:4], r"\x1b[2Jboo"}
    sheet = csv.DictReader(io.StringIO(cli("itemsets", "m.db", "--max-size", 1, "--output", "csv").out))
    assert {row["items"] for row in sheet} == {"'=1+1", *spelt}
    table = cli("itemsets", "m.db", "--max-size", 1).out
    assert "\x1b" not in table
    assert all(name in table for name in spelt)
    pmml = ElementTree.fromstring(cli("export", "m.db", "--to", "pmml", "--open", "*").out)
    assert {item.get("value") for item in pmml.findall(".//{*}Item")} == {"=1+1", *spelt}


def test_an_independent_reader_finds_our_rules_in_the_pmml(cli, shop):
    cli.write("shop.pmml", cli("export", shop, "--to", "pmml").out)
    (model,) = PMML44.parse(str(cli.folder / "shop.pmml"), silence=True).AssociationModel
    names = {item.id: item.value for item in model.Item}
    sets = {itemset.id: [names[ref.itemRef] for ref in itemset.ItemRef] for itemset in model.Itemset}
    theirs = [(sets[r.antecedent], sets[r.consequent], r.support, r.confidence, r.lift) for r in model.AssociationRule]
    assert theirs == [(r["if"], r["then"], r["support"], r["confidence"], r["lift"]) for r in cli.json("rules", shop)]
    assert (model.numberOfTransactions, model.numberOfRules) == (2000, len(theirs))


def test_reading_loads_no_slow_library(cli, shop):
    for command in (["rules", shop], ["recommend", shop, "pasta"], ["status", shop], ["itemsets", shop]):
        imports = cli(*command, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
        loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "numpy" in loaded
        assert not loaded & {"numba", "nltk", "kafka", "scipy", "pydantic"}


def test_recommend_evaluate_and_changes(cli, shop):
    (best,) = cli.json("recommend", shop, "Nappies", "--limit", 1)
    assert (best["item"], best["because"][:20]) == ("baby wipes", "nappies → baby wipes")
    later = cli.write("later.jsonl", list(baskets(3000))[2000:])
    for files in ([], [later]):
        scores = {row["method"]: row["hit_rate"] for row in cli.json("evaluate", shop, *files, "--top", 2)}
        assert scores["rules"] > scores["most popular"]
    assert cli.json("changes", shop) == []
    (cli.folder / "before.db").write_bytes((cli.folder / shop).read_bytes())
    cli(
        "learn",
        shop,
        cli.write(
            "fad.jsonl", [[*basket, "tonic", "gin"][: 9 if n % 4 else -2] for n, basket in enumerate(baskets(500))]
        ),
    )
    for option in (["--since", 500], ["--against", "before.db"]):
        changes = cli.json("changes", shop, *option, "--if", "gin", "--then", "tonic")
        assert [(row["change"], row["if"], row["confidence_now"]) for row in changes] == [("emerged", ["gin"], 1)]


def test_open_baskets_survive_a_restart(cli):
    def events(name, *minutes):
        rows = [{"key": "p7", "time": f"2026-01-01T10:{minute}:00Z", "event": f"e{minute}"} for minute in minutes]
        return cli.write(name, rows)

    cli("learn", "m.db", events("1.jsonl", 10, 11), "--min-count", 1, "--gap", "5m")
    cli("learn", "m.db", events("2.jsonl", 15, 30))
    assert listed(cli.json("itemsets", "m.db")) == count_itemsets([["e10", "e11", "e15"], ["e30"]])
    assert cli.json("status", "m.db")[0]["records"] == 2


def test_a_time_window_counts_late_records_and_refuses_the_future(cli):
    days = ["2026-01-10", "2026-01-05", "2026-01-01", "2999-01-01"]
    cli(
        "learn",
        "m.db",
        cli.write("b.jsonl", [{"items": [day], "time": day} for day in days] + [["x"]]),
        "--window",
        "7d",
        "--min-count",
        1,
        status=3,
    )
    assert listed(cli.json("itemsets", "m.db")) == {(days[0],): 1, (days[1],): 1}
    assert [reject["position"] for reject in cli.json("rejects", "m.db")] == [4, 5]


def test_learn_points_out_what_may_be_a_slip(cli):
    cli.write("l.csv", "order,product,Quantity\n1,Tea,1\n2,tea,-1\n")
    said = cli("learn", "m.db", "l.csv", "--key", "order", "--item", "product", "--min-count", 1).err
    assert "--where 'Quantity>0'" in said
    assert "'Tea' and 'tea'; --ignore-case" in said
    assert (
        "only to records that are learned from now on"
        in cli("learn", "m.db", "--ignore-case", "--where", "Quantity>0").err
    )
    assert listed(cli.json("itemsets", "m.db")) == {("tea",): 2}
    cli.write("t.csv", "gain\n" + "0\n" * 95 + "1\n2\n3\n4\n5\n")
    assert "gain<1 holds 95%" in cli("learn", "t.db", "t.csv", "--format", "table").err


def test_a_hierarchy_is_kept_in_the_model(cli, shared):
    data = shared / "data/baskets"
    cli.write("groups.csv", (data / "groceries_hierarchy.csv").read_text())
    cli("learn", "m.db", data / "groceries.csv", "--hierarchy", "groups.csv", "--min-support", 0.02)
    (cli.folder / "groups.csv").unlink()
    cli("learn", "m.db", "--min-support", 0.03)
    found = listed(cli.json("itemsets", "m.db"))
    members = {row[0] for row in csv.reader(read_lines(data / "groceries_hierarchy.csv")) if row[1] == "sausage"}
    shopping = [set(row) for row in csv.reader(read_lines(data / "groceries.csv"))]
    assert found["sausage",] == sum("sausage" in basket for basket in shopping)
    assert found["sausage (level2)",] == sum(bool(members & basket) for basket in shopping) > found["sausage",]
    assert ("sausage", "sausage (level2)") not in found


def test_templates_on_the_game_log(cli, shared):
    log = shared / "data/baskets/waves_events.tsv.gz"
    cli("learn", "m.db", log, "--key", "player", "--key", "level", "--item", "action")
    assert cli.json("status", "m.db")[0]["records"] == 490
    options = "--group", "trouble=fail,skip*", "--template", "any{1,2} -> trouble", "--all", "--min-confidence", 0
    rules, summary = cli.json("rules", "m.db", *options), cli.json("rules", "m.db", *options, "--summary")
    assert {json.dumps(rule["then"]) for rule in rules} == {json.dumps(row["then"]) for row in summary}
    assert sum(row["rules"] for row in summary) == len(rules) > 0


@pytest.mark.parametrize("order", [1, -1])
def test_a_column_of_codes_stays_one_whichever_file_shows_it(cli, order):
    parts = ["007\n100\n", "".join(f"{code}\n" for code in range(100, 700, 100))][::order]
    cli("learn", "m.db", cli.write("1.csv", f"zip\n{parts[0]}"), "--format", "table", "--min-count", 1)
    cli("learn", "m.db", cli.write("2.csv", f"zip\n{parts[1]}"))
    expected = count_itemsets([f"zip={code}"] for code in "".join(parts).split())
    assert listed(cli.json("itemsets", "m.db")) == expected
    cli("learn", "m.db", "--max-length", 2)
    assert listed(cli.json("itemsets", "m.db")) == expected
    assert "cannot share a model" in cli.refuses("learn", "m.db", cli.write("b.dat", "a b\n"), "--format", "baskets")


def test_an_earlier_file_settles_doubtful_dates_and_numbers(cli):
    cli("learn", "m.db", cli.write("1.csv", "the day;x\n14/03/2026;1,5\n"), "--format", "table", "--min-count", 1)
    cli("learn", "m.db", cli.write("2.csv", "the day;x\n04/03/2026;1,234\n"), env={"RULESTREAM_WHERE": "x > 0"})
    assert ("the day=2026-03-04", "x=1.234") in listed(cli.json("itemsets", "m.db"))
