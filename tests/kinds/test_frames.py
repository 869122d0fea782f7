"""Data frames and other shorthands of Python, which must mean the same to a learner and to a model."""

import numpy as np
import pandas
import polars
import pytest

import rulestream
from rulestream import AssociationLearner, GraphLearner, RuleClassifier, RulestreamError

TILL = pandas.DataFrame(
    [(n, item) for n in range(60) for item in (["tea", "jam"], ["rum"])[n % 2]], columns=["order", "sku"]
)
TRIPLES = [(f"p{n}", predicate, object) for n in range(20) for predicate, object in (("in", "Eire"), ("speaks", "en"))]


def test_the_columns_of_a_long_table_are_named_once():
    learner = AssociationLearner().update(TILL[:45], key="order", item="sku").update(TILL[45:])
    assert learner.records == 60
    assert learner.rules() == AssociationLearner().update(TILL, key="order", item="sku").rules()
    assert learner.rules() != learner.rules(then="tea")
    assert learner.evaluate(TILL) == learner.evaluate([["tea", "jam"]] * 30)
    assert learner.evaluate(TILL)[0]["hit_rate"] == 1
    assert learner.recommend("tea", limit=0)["item"] == ["jam", "rum"]
    with pytest.raises(RulestreamError, match="cannot share a learner"):
        AssociationLearner().update([["tea"]]).update(TILL)


@pytest.mark.parametrize(
    "shaped",
    [list, pandas.DataFrame, lambda rows: polars.DataFrame(rows, ["subject", "predicate", "object"], orient="row")],
)
def test_triples_as_tuples_and_frames(shaped, tmp_path):
    learner, model = GraphLearner(budget=0.05).update(shaped(TRIPLES[:-1])), rulestream.open(tmp_path / "m.db")
    model.learn(shaped(TRIPLES[:-1]), format="triples", budget=0.05)
    pattern = {"subject": "p19", "predicate": "speaks", "limit": 0}
    assert model.query(**pattern) == learner.query(**pattern)
    assert learner.query(**pattern)["object"] == ["en"]
    assert "did you mean 'Eire'" in learner.query(object="eire").notes[0]


def test_a_classifier_reads_numbers_in_text_and_its_model_needs_its_columns(tmp_path):
    rows = pandas.DataFrame({"pay": np.arange(400) % 50 * 1.5, "zip": ["007", "100"] * 200})
    as_text, leaves = rows.astype(str), (rows["pay"] < 20).rename("leaves")
    as_text.loc[399, "pay"] = " "
    for training in (rows, as_text):
        fitted = RuleClassifier(tune=False).fit(training, leaves)
        assert fitted.predict(rows).tolist() == leaves.tolist()
        assert fitted.predict(as_text[:399]).tolist() == leaves.tolist()[:399]
    fitted.save(tmp_path / "m.db")
    with pytest.raises(RulestreamError, match="no column 'pay'"):
        rulestream.open(tmp_path / "m.db").predict(rows.rename(columns={"pay": "wage"}))
