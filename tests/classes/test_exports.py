"""The exports, run by SQLite, PostgreSQL, Python and PMML4S, give the probabilities of `predict`."""

import shutil

import numpy as np
import pandas
import pytest

import rulestream
from rulestream import RuleClassifier, RulestreamError
from tests.classes.evaluators import by_pmml, by_postgres, by_python, by_sqlite

PLANS = ["Gold", 'it\'s "x"; --', "ΟΔΟΣ Élan", "<a & b>\\ $1 %s", "İz\rmir\x01", "007", "7", *"abcd"]
PLAN, AGE = "Plan \"x'); --", "Age >= <0>"


def customers(rows, seed):
    random = np.random.default_rng(seed)
    table = pandas.DataFrame({
        PLAN: random.choice(PLANS, rows),
        AGE: np.where(random.random(rows) < 0.1, np.nan, random.integers(18, 90, rows)),
        "day_cost": random.integers(0, 5000, rows) / 100,
        "Eve_cost": random.integers(0, 5000, rows) / 100,
        "score": np.where(random.random(rows) < 0.1, "unknown", random.integers(0, 100, rows).astype(str)),
        "joined": (np.datetime64("2024-03-01T00:00") + random.integers(0, 3 * 1440, rows)).astype(str),
        "probability": random.random(rows) < 0.5,
        "region": random.choice(["n", "s", "e", "w", "x", None], rows),
    })  # fmt: skip
    causes = [
        table[PLAN].isin([*PLANS[1:5], "7"]) & table[AGE].between(30, 50),
        (table["day_cost"] + table["Eve_cost"] > 75) | table[AGE].isna() & table["probability"],
        table["joined"].between("2024-03-02", "2024-03-02T13") & (table["region"] != "n")
        | (table["score"] == "unknown"),
    ]
    kind = np.select([cause & (random.random(rows) < 0.9) for cause in causes], ["a'1", "b<2", "c"], "d")
    return table.assign(kind=kind, churn=np.where(kind == "d", "no", "yes"))


def odd_rows():
    """New rows, with gaps where learning had none, values that it never saw, and other letter case."""
    table, random = customers(200, seed=1).astype(object), np.random.default_rng(2)
    table.loc[::2, PLAN] = table[PLAN].map(lambda plan: f" {plan.upper()}".replace(" É", "\xa0E\u0301"))
    for column in table.columns[:-2]:
        table.loc[random.random(200) < 0.08, column] = None
    table.loc[::11, [PLAN, "region", "score", "joined"]] = "never seen"
    table.loc[1::13, [PLAN, "region", "score", "joined"]] = ""
    return table.infer_objects()


@pytest.fixture(scope="module")
def evaluators(postgres):
    if not shutil.which("java"):
        pytest.skip("evaluating PMML needs Java")
    from pypmml import Model

    yield {
        "sqlite": ("sql", by_sqlite),
        "postgres": ("sql", lambda *arguments: by_postgres(postgres, *arguments)),
        "python": ("python", by_python),
        "pmml": ("pmml", by_pmml),
    }
    Model.close()


@pytest.fixture(scope="module", params=["churn", "kind", "rare"])
def model(request, tmp_path_factory):
    model, target = rulestream.open(tmp_path_factory.mktemp("model") / "m.db"), request.param.replace("rare", "churn")
    table = customers(3000, seed=0).drop(columns="kind" if target == "churn" else "churn")
    table.to_csv(model.path.with_name("t.csv"), index=False, quoting=1)
    model.learn(model.path.with_name("t.csv"), target=target, method="rare" if request.param == "rare" else "beam")
    return model


@pytest.mark.parametrize("evaluator", ["sqlite", "postgres", "python", "pmml"])
def test_an_export_gives_the_answers_of_predict(model, evaluators, evaluator):
    (to, evaluate), table = evaluators[evaluator], odd_rows()
    expected = model.predict(table)

    def answers(field):
        return evaluate(model.export(to, field=field if to == "sql" else None), table, field)

    assert answers("probability") == pytest.approx(expected["probability"], abs=1e-9)
    assert [name.removeprefix("churn=").removeprefix("kind=") for name in answers("class")] == [
        name.partition("=")[2] for name in expected["class"]
    ]
    if to == "sql":
        last = list(expected[0]["probabilities"])[-1]
        assert answers(last) == pytest.approx([shares[last] for shares in expected["probabilities"]], abs=1e-9)


def test_those_models_have_every_form_of_condition(model):
    text = " ".join(model.rules()["if_label"])
    forms = [*PLANS[2:4], "mir", "{7, ", " + ", "<=joined<", "T12:", "=unknown", "probability=", " is "]
    if model.status()["settings"]["method"] == "rare":
        forms = ["score=unknown"]
    assert [form for form in forms if form not in text] == []


@pytest.mark.parametrize("evaluator", ["sqlite", "postgres", "python", "pmml"])
@pytest.mark.parametrize("has_rules", [True, False])
def test_items_are_columns_of_flags(tmp_path, evaluators, evaluator, has_rules):
    (to, evaluate), model = evaluators[evaluator], rulestream.open(tmp_path / "m.db")
    baskets = [["Gin", "lime"], ["Gin", "rum", "lime"], ["lime"], ["Gin"]]
    outcomes = [1, 0, 0, 0] * 40 if has_rules else [0, 0, 0, 0, 1, 1, 1, 1] * 20
    model.learn(
        [basket + ["tonic"] * held for basket, held in zip(baskets * 40, outcomes, strict=True)], target="tonic"
    )
    table = pandas.DataFrame([{item: int(item in basket) for item in ("Gin", "lime", "rum")} for basket in baskets])
    assert bool(model.rules()) == has_rules
    assert evaluate(model.export(to), table, "probability") == pytest.approx(model.predict(baskets)["probability"])


@pytest.mark.parametrize("evaluator", ["sqlite", "postgres", "python", "pmml"])
@pytest.mark.parametrize("spelling", ["%d.%m.%Y", "%-m/%-d/%Y %-H:%M", "%Y/%-m/%-d"])
def test_cells_are_read_as_the_file_wrote_them(evaluators, evaluator, spelling):
    (to, evaluate), times = evaluators[evaluator], pandas.date_range("2024-01-01", periods=1000, freq="7h")
    sums = [1200.5, 0.15, -3, 7] if to == "pmml" else ["$1,200.50", "15%", "(3)", "7"]
    table = pandas.DataFrame(
        {"day": times.strftime(spelling), "sum": sums * 250, "shop": ["NULL", "a", "b", None, "a"] * 200}
    )
    late = (times >= "2024-05-09 09:00") & table["sum"].isin(sums[1::2]) | table["shop"].isin(["NULL", None])
    fitted = RuleClassifier(tune=False).fit(table, late)
    assert fitted.feature_importances_.all()
    assert evaluate(fitted.export(to), table, "probability") == pytest.approx(fitted.predict_proba(table)[:, 1])


def test_a_wrong_export_is_refused_and_associations_are_still_there(model):
    assert "<AssociationModel" in model.export("pmml", associations=True)
    for to, options, message in [
        ("problog", {}, "sql, python or pmml"),
        ("sql", {"field": "chance"}, "takes one of 'probability'"),
        ("pmml", {"min_confidence": 0.5}, "`associations` gives the others"),
    ]:
        with pytest.raises(RulestreamError, match=message):
            model.export(to, **options)
