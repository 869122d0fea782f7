"""Class rules on tables as people have them: with dates, identifiers, leaks, and values in another letter case."""

import gzip

import numpy as np
import pandas
import pytest

import rulestream
from rulestream import RuleClassifier

pytestmark = pytest.mark.filterwarnings("ignore:.*(is a likely leak|Left out of the class rules)")

STATES = ["CA", "NJ", "NY", "OH", "TX", "UT", "WA", "Paris, TX"]


def accounts(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    table = pandas.DataFrame({"Spend": random.integers(0, 5000, rows), "State": random.choice(STATES, rows)})
    risky = table["Spend"].between(2000, 2999) & table["State"].isin(["CA", "NJ", "Paris, TX"])
    return table.assign(Churn=np.where(random.random(rows) < np.where(risky, 0.9, 0.03), "Yes", "No"))


@pytest.fixture
def learn(tmp_path):
    """Learns a frame as a CSV file, and gives the model and what `learn` said."""

    def learn(table, target="churn=yes", **settings):
        name = str(len(list(tmp_path.iterdir())))
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        model = rulestream.open(tmp_path / f"{name}.db")
        return model, " ".join(model.learn(tmp_path / f"{name}.csv", target=target, **settings).notes)

    return learn


def test_a_rule_has_ranges_and_sets_and_its_base_rate(learn):
    rules = learn(table := accounts())[0].rules()
    ((spend, state),) = rules["if"]
    assert list(map(float, spend.split("<spend<="))) == pytest.approx([2000, 3000], abs=20)
    assert state == 'state in {CA, NJ, "Paris, TX"}'
    assert (rules[0]["effect"], rules[0]["base_rate"]) == ("raises", (table["Churn"] == "Yes").mean())
    assert f"{rules[0]['base_rate']:.1%} have churn=Yes" in rules.notes[0]


def test_a_rule_against_the_class_says_so_and_the_most_telling_is_first(learn):
    random = np.random.default_rng(0)
    table = pandas.DataFrame({"loyal": random.random(4000) < 0.25, "furious": random.random(4000) < 0.01})
    table["churn"] = random.random(4000) < np.where(table["furious"], 0.99, np.where(table["loyal"], 0.1, 0.4))
    rules = learn(table, "churn=true")[0].rules()
    assert [(rule["if"][-1], rule["effect"]) for rule in rules[:2]] == [
        ("loyal=True", "lowers"),
        ("furious=True", "raises"),
    ]
    assert abs(rules[0]["weight"]) < rules[1]["weight"]


def test_max_length_caps_the_conditions_also_in_tuning(learn):
    model, _ = learn(accounts(), max_length=1)
    assert set(model.tune(device="cpu")["length"]) == {len(rule["if"]) for rule in model.rules()} == {1}
    assert model.rules(if_="state=nj")["if"] == model.rules(if_="State")["if"] != []


def test_like_columns_may_be_summed(learn):
    table = pandas.DataFrame(
        np.random.default_rng(0).integers(0, 100, (2000, 3)), columns=["day_min", "eve_min", "age"]
    )
    model, _ = learn(table.assign(churn=table["day_min"] + table["eve_min"] > 150), "churn=true")
    assert model.rules()["if"] in ([["(day_min + eve_min)>150"]], [["(eve_min + day_min)>150"]])


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y %H:%M", None])
def test_dates_are_ordered(learn, spelling):
    days = pandas.Series(pandas.date_range("2024-01-01", "2024-12-31 23:00", freq="19h")).sample(frac=1, random_state=0)
    table = pandas.DataFrame({"day": days.dt.strftime(spelling) if spelling else days, "late": days >= "2024-07-01"})
    table.loc[table.index[~table["late"]][:3], "day"] = "NA" if spelling else None
    model, _ = learn(table, "late=true")
    assert model.rules()["if"] == [["day>=2024-07-01"]]
    assert model.predict([{"day": "2024-06-30 23:59"}, {"day": "31 Dec 2030"}])["positive"] == [False, True]
    fitted = RuleClassifier(tune=False).fit(table[["day"]], table["late"].astype(int).replace({0: "no", 1: "late"}))
    assert fitted.rules_["if"] in ([["day>=2024-07-01"]], [["day<2024-07-01"]])
    assert (fitted.predict(table[["day"]]) == "late").mean() == pytest.approx(table["late"].mean(), abs=0.007)


def test_identifiers_dates_and_free_text_of_noise_are_named_and_change_nothing(learn):
    table, random = accounts().sort_values("Churn"), np.random.default_rng(1)
    noise = {
        "PassengerNo": np.arange(len(table)),
        "account": random.integers(10**8, 10**9, len(table)),
        "customer_id": random.integers(0, 500, len(table)),
        "ticket": [f"A/{number}" for number in random.integers(0, 1500, len(table))],
        "comment": [" ".join(random.choice(STATES, 2)) for _ in range(len(table))],
        "opened": np.datetime64("2020-01-01") + random.integers(0, 900, len(table)),
    }
    model, said = learn(table.assign(**noise))
    assert model.rules() == learn(table)[0].rules()
    assert "identifiers or free text: account, customer_id, passengerno, ticket." in said
    assert "relation to the class: comment, opened." in said
    assert model.status()["left_out"].keys() == set(map(str.lower, noise))
    assert "passengerno is a likely leak" in " ".join(model.learn(use="PassengerNo").notes)


def test_no_rule_lists_rare_exceptions(learn):
    table = accounts(3000)
    is_risky = table["Spend"].between(2000, 2999) & table["State"].isin(["CA", "NJ"])
    table.loc[table.index[is_risky][:30], ["Churn", "agent"]] = "No", "Bo"
    table["agent"] = table["agent"].fillna(pandas.Series(np.resize(["Al", "Cy", "Di"], 3000)))
    conditions = [test for rule in learn(table)[0].rules() for test in rule["if"]]
    assert not [test for test in conditions if "Bo" in test and ("!=" in test or "not in" in test)]


def test_a_leak_is_named_and_can_be_ignored(learn):
    table = accounts()
    model, said = learn(table.assign(Closed=np.where(table["Churn"] == "Yes", "2024-05-01", "")))
    assert ("closed is a likely leak" in said, "tune" in said) == (True, False)
    assert "likely leak" in model.rules().notes[-1]
    assert "did you mean 'closed'" in " ".join(model.learn(ignore="clossed").notes)
    assert "leak" not in " ".join(model.learn(ignore="CLOSED").notes)
    assert model.rules() == learn(table)[0].rules()


def test_an_ignored_column_is_not_read(tmp_path):
    rows = [{"x": n % 9, "Address": {"city": "Oslo"}, "tags": ["a"], "y": n % 9 > 6} for n in range(90)]
    model = rulestream.open(tmp_path / "m.db")
    model.learn(rows, target="y=true", ignore=["address", "tags"])
    assert {item.partition("=")[0] for row in model.itemsets() for item in row["items"]}.isdisjoint({"address.city"})
    assert model.predict(rows[8:9])["positive"] == [True]


def test_numbers_in_text_are_numbers(learn, tmp_path):
    table = accounts()
    table["Spend"] = table["Spend"].astype(str).where(table.index % 400 > 1, [" ", "NA"] * 1000)
    expected, model = learn(table)[0].rules()["if"], rulestream.open(tmp_path / "frame.db")
    model.learn(table, target="churn=yes")
    fitted = RuleClassifier(tune=False).fit(table.rename(columns=str.lower)[["spend", "state"]], table["Churn"])
    assert model.rules()["if"] == fitted.rules_["if"] == expected
    assert "<spend<=" in expected[0][0]


def test_letter_case_changes_no_prediction_and_unseen_values_are_reported(learn):
    model, _ = learn(table := accounts())
    answers = model.predict(table)
    assert model.predict(table.assign(State=table["State"].str.lower())) == answers
    assert (answers.notes, any(answers["unseen"])) == ([], False)
    new = [{"spend": 2500, "state": "Calif."}, {"spend": "lots", "state": "CA"}, {"spend": 2500, "state": "ut"}]
    answers = model.predict(new)
    assert answers["unseen"] == [{"state": "Calif."}, {"spend": "lots"}, {}]
    assert "in 2 of 3 records: 1 in state, such as 'Calif.'; 1 in spend" in answers.notes[0]
    assert model.evaluate([row | {"churn": "no"} for row in new]).notes == answers.notes


def test_answers_have_their_keys_as_written(learn, tmp_path):
    table = accounts().assign(Id=[f"{n:05}" for n in range(2000)], Code=["aB", "Ab"] * 1000)
    model, _ = learn(table, key="id")
    table[:2].to_csv(tmp_path / "new.csv", index=False)
    assert model.predict(tmp_path / "new.csv")["key"] == [["00000"], ["00001"]]
    assert (
        model.predict(table[:2], key=["code", "spend"])["key"]
        == table[["Code", "Spend"]][:2].astype(str).to_numpy().tolist()
    )


def test_a_column_of_two_classes_is_one_model(learn):
    table = accounts()
    model, said = learn(table.assign(Churn=(table["Churn"] == "No").astype(int)), "Churn")
    assert ({rule["then"][0] for rule in model.rules()}, "for churn=1:" in said) == ({"churn=1"}, True)
    (answer,) = model.predict([{"spend": 2500, "state": "CA"}])
    assert (answer["positive"], answer["class"], sum(answer["probabilities"].values())) == (False, "churn=0", 1)


def test_the_held_out_figures_of_several_classes_describe_predict(learn):
    def grades(seed):
        random = np.random.default_rng(seed)
        x = random.integers(0, 100, 4000)
        grade = np.where(x + random.normal(0, 15, 4000) > 50, "a", "b")
        return pandas.DataFrame({"x": x, "grade": np.where(random.random(4000) < x / 400, "c", grade)})

    model, said = learn(grades(0), "grade")
    for claimed, found in zip(model.evaluate(), model.evaluate(grades(1)), strict=True):
        assert (claimed["recall"], claimed["f1"]) == pytest.approx((found["recall"], found["f1"]), abs=0.04)
    assert "predicted rightly: grade=c" in said
    assert [sum(shares.values()) for shares in model.predict(grades(1)[:9])["probabilities"]] == pytest.approx([1] * 9)


def test_no_added_column_erases_a_rare_pattern_and_its_scores_are_held_out(learn):
    random = np.random.default_rng(0)
    table = pandas.DataFrame({"level": random.integers(0, 1000, 10_000)})
    table["ill"] = random.random(10_000) < np.where(table["level"] >= 970, 0.3, 0.002)
    shops = np.where(table["ill"] & (random.random(10_000) < 0.2), 0, random.integers(0, 150, 10_000))
    for more in ({}, {"shop": [f"s{shop}" for shop in shops]}):
        model, _ = learn(table.assign(**more), "ill=true", method="rare")
        assert model.rules()[0]["relative_risk"] > 50
        assert model.status()["held_out"]["sensitivity"] > 0.75
    noise = pandas.DataFrame(random.integers(0, 9, (2000, 30))).add_prefix("c").assign(ill=random.random(2000) < 0.03)
    scores = learn(noise, "ill=true", method="rare", max_length=2, min_count=500)[0].status()["held_out"]
    assert scores["sensitivity"] + scores["specificity"] < 1.1


def test_many_coded_columns_get_one_remark(learn):
    random = np.random.default_rng(0)
    codes = pandas.DataFrame(random.integers(1, 9, (500, 12)) * (random.random((500, 12)) < 0.08)).add_prefix("c")
    assert learn(codes.assign(y=random.random(500) < 0.5), "y=true", max_length=1)[1].count("little") == 1


def test_a_released_model_predicts_as_it_did(shared, tmp_path):
    (tmp_path / "m.db").write_bytes(gzip.decompress((shared / "released/classes.db.gz").read_bytes()))
    rows = pandas.read_csv(shared / "data/tables/churn_test.csv.gz")[:300]
    rows.loc[::3, "total_day_minutes"] = rows.loc[::5, "international_plan"] = None
    assert sum(rulestream.open(tmp_path / "m.db").predict(rows)["probability"]) == pytest.approx(
        44.239226618394625
    )  # by the code that stored it


@pytest.mark.parametrize("leak", ["reason", "closed"])
def test_leaks_that_do_not_decide_alone_are_named(learn, leak):
    table, random = accounts()[["Churn"]], np.random.default_rng(1)
    has_left = table["Churn"] == "Yes"
    if leak == "reason":  # filled in for only some of those who left
        table["reason"] = np.where(has_left & (random.random(2000) < 0.7), "moved", "")
    else:
        table["month due"] = random.integers(1, 5, 2000)
        table["closed"] = np.datetime64("2024-01") + table["month due"].to_numpy() - 2 * has_left.to_numpy()
    model, _ = learn(table.astype(str))
    assert model.status()["leaks"] == [leak]


def test_no_rule_memorises_a_short_period_or_a_name(learn):
    table, random = accounts(4000), np.random.default_rng(1)
    table["day"] = np.datetime64("2024-01-01") + np.arange(4000) // 10
    table["name"] = np.where(random.random(4000) < 0.5, "Max", random.integers(0, 2000, 4000).astype(str)) + "x"
    table.loc[2000:2039, "Churn"] = table.loc[3000:3011, "name"] = table.loc[3000:3011, "Churn"] = "Yes"
    model, _ = learn(table, use=["day", "name"])
    for rule in model.rules():
        assert ("name=Yes" not in rule["if"], rule["matches"] > 100 or "<=day<" not in rule["if_label"]) == (True, True)
    assert not model.predict([{"spend": 1, "state": "CA", "day": "2024-01-01", "name": "Zed"}])[0]["unseen"]


def test_codes_among_numbers_are_pointed_out(learn):
    random = np.random.default_rng(0)
    agents = np.where(random.random(2000) < 0.3, 240, random.integers(0, 500, 2000))
    model, said = learn(
        pandas.DataFrame({"agent": agents, "churn": random.random(2000) < 0.1 + 0.5 * (agents == 240)}), "churn"
    )
    assert "`cuts='agent=none'`" in said
    model.learn(cuts="agent=none")
    assert model.rules()["if"] == [["agent=240"]]
