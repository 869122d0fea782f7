"""`RuleClassifier`, and through it the fitting and tuning that the commands share."""

import numpy as np
import pandas
import polars
import pytest
from sklearn.metrics import recall_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulestream import RuleClassifier
from rulestream.models.classification.learner import ClassLearner, TrainingSet, TunedParameters
from rulestream.rules.classification import fitting
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.search import Parameters
from tests.classes.planted import planted

pytestmark = pytest.mark.filterwarnings("ignore:.*is a likely leak")


@pytest.fixture(autouse=True)
def _array_api(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or scikit-learn skips a check


@parametrize_with_checks([RuleClassifier()])
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def customers(rows, seed=0):
    random = np.random.default_rng(seed)
    table = {
        "calls": random.integers(0, 10, rows).astype(float),
        "plan": random.choice(["basic", "gold", "trial"], rows).tolist(),
        "age": np.where(random.random(rows) < 0.05, np.nan, random.integers(18, 90, rows)),
    }
    risky = (table["calls"] > 6) & (np.array(table["plan"]) == "trial")
    chance = np.where(risky | np.isnan(table["age"]), 0.8, 0.02)
    return table, random.random(rows) < chance, chance


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame])
def test_it_finds_planted_rules_with_true_probabilities(frame):
    (table, left, _), (later, _, chance) = customers(8000), customers(2000, seed=1)
    classifier = RuleClassifier().fit(frame(table), np.where(left, "left", "stayed"))
    assert {tuple(rule["if"]) for rule in classifier.rules_[:2]} == {("calls>6", "plan=trial"), ("age is missing",)}
    assert np.abs(classifier.predict_proba(frame(later))[:, 0] - chance).mean() < 0.01
    assert ((classifier.predict(frame(later)) == "left") == (chance > 0.5)).all()
    assert all("→ left" in reason for reason in np.array(classifier.explain(frame(later)))[chance > 0.5])
    assert len(classifier.grid_) == 108
    assert classifier.best_params_.items() <= max(classifier.grid_, key=lambda cell: cell["score"]).items()


def test_noise_gives_few_rules_and_the_base_rate():
    random = np.random.default_rng(0)
    classifier = RuleClassifier().fit(random.random((3000, 5)), random.random(3000) < 0.2)
    assert np.abs(classifier.predict_proba(random.random((1000, 5)))[:, 1] - 0.2).mean() < 0.03


def test_several_classes_share_the_rules():
    x = np.random.default_rng(0).integers(0, 90, (900, 2))
    classifier = RuleClassifier(max_rules=7).fit(x, x[:, 0] // 30)
    assert len(classifier.rules_) <= 7
    assert classifier.predict([[5, 50], [45, 50], [85, 50]]).tolist() == [0, 1, 2]


def test_the_objective_trades_precision_for_recall():
    examples, positive = planted(0, 12_000, noise=0.4)
    x = np.column_stack(list(examples.numbers.values()))

    def recall(**objective):
        return (
            RuleClassifier(tune=False, **objective)
            .fit(x[:4000], positive[:4000])
            .predict(x[4000:])[positive[4000:]]
            .mean()
        )

    assert recall(beta=0.3) < recall(beta=5)
    assert recall(min_recall=0.9) > 0.87 > recall()


def test_precision_at_a_recall_not_reached_is_made_up_at_random():
    assert Objective(min_recall=0.5)(60, 20, 100, 900) == 0.75
    assert Objective(min_recall=0.5)(25, 0, 100, 900) == pytest.approx(50 / (50 + 300))


def test_the_rare_method_finds_a_class_of_one_in_two_hundred():
    random = np.random.default_rng(0)
    x = random.integers(0, 2, (40_000, 8))
    ill = random.random(40_000) < np.where(x[:, 0] & x[:, 1] & x[:, 2], 0.035, 0.0005)
    classifier = RuleClassifier(method="rare").fit(x, ill)
    best = classifier.rules_[0]
    assert best["if"] == ["x0>0", "x1>0", "x2>0"]
    assert best["risk_low"] < 70 < best["risk_high"]
    assert classifier.performance_["sensitivity"] > 0.8
    assert classifier.performance_["specificity"] == pytest.approx(7 / 8, abs=0.01)


def halves(change):
    x = np.random.default_rng(0).integers(0, 100, (2, 4000)).astype(float)
    rule = np.where(change & (np.arange(4000) >= 2000), (x[0] < 30) & (x[1] < 30), (x[0] > 70) & (x[1] > 70))
    return TrainingSet(Examples(4000, {"a": x[0], "b": x[1]}), {"yes": rule})


def test_retuning_changes_only_for_the_better(monkeypatch):
    monkeypatch.setattr(fitting, "USUAL_CONDITIONS", 1)  # or refining would make up for a poor length
    good = TunedParameters(Parameters(3, 2, 2))
    assert ClassLearner().retune(halves(change=False), good) == (good, 1)
    choice, score = ClassLearner(max_rules=1).retune(halves(change=False), TunedParameters(Parameters(length=1)))
    assert (choice.parameters.length > 1, choice.history, score) == (True, 1, 1)
    choice, score = ClassLearner().retune(halves(change=True), good)
    assert choice.history <= 0.5  # the rule changed halfway
    assert score > 0.9


def test_numbers_held_as_objects_are_numbers():
    table, left, _ = customers(2000)
    frame = pandas.DataFrame(table)
    classifier = RuleClassifier(tune=False).fit(frame, left)
    assert (classifier.predict_proba(frame.astype(object)) == classifier.predict_proba(frame)).all()


def weighed(rows=3000, **parameters):
    table, left, _ = customers(rows)
    return RuleClassifier(tune=False, **parameters), pandas.DataFrame(table), left


def test_weights_shift_the_probabilities_and_their_scale_does_not_matter():
    classifier, frame, left = weighed()
    chance = customers(3000)[2]
    heavier = classifier.fit(frame, left, sample_weight=np.where(left, 5, 1)).predict_proba(frame)[:, 1]
    assert np.abs(heavier - 5 * chance / (1 + 4 * chance)).mean() < 0.03
    scaled = classifier.fit(frame, left, sample_weight=np.where(left, 5, 1) / 977).predict_proba(frame)[:, 1]
    assert scaled == pytest.approx(heavier)


def test_rows_without_weight_teach_nothing():
    classifier, frame, left = weighed()
    is_true = np.arange(len(left)) % 2 == 0
    with_lies = classifier.fit(frame, left == is_true, sample_weight=is_true).predict_proba(frame)
    assert with_lies == pytest.approx(classifier.fit(frame[is_true], left[is_true]).predict_proba(frame))


def test_the_counts_of_a_grouped_table_are_evidence():
    groups = pandas.DataFrame({"plan": ["trial", "trial", "gold", "gold"]})
    classifier = RuleClassifier(tune=False).fit(groups, [1, 0, 1, 0], sample_weight=[300, 700, 100, 900])
    assert classifier.predict_proba(groups)[:, 1] == pytest.approx([0.3, 0.3, 0.1, 0.1], abs=0.02)


def test_copies_of_rows_are_no_evidence_and_are_not_held_out_from_their_originals():
    random = np.random.default_rng(0)
    x, y = random.random((300, 6)), random.random(300) < 0.3
    classifier = RuleClassifier(tune=False).fit(np.tile(x, (10, 1)), np.tile(y, 10))
    assert classifier.rules_ == []


def test_class_weights_multiply_the_odds_and_the_held_out_figures_follow():
    random = np.random.default_rng(0)
    x = random.integers(0, 2, (6000, 2))
    y = np.where(
        x[:, 0] * (random.random(6000) < 0.2), "ant", np.where(x[:, 1] ^ (random.random(6000) < 0.1), "b", "c")
    )
    plain, balanced = (RuleClassifier(tune=False, class_weight=weights).fit(x, y) for weights in (None, "balanced"))
    odds = plain.predict_proba(x) / np.unique(y, return_counts=True)[1]
    assert balanced.predict_proba(x) == pytest.approx(odds / odds.sum(axis=1, keepdims=True))
    assert ["ant" in fitted.predict(x) for fitted in (plain, balanced)] == [False, True]
    for fitted in (plain, balanced):
        assert fitted.performance_["recall"] == pytest.approx(
            recall_score(y, fitted.predict(x), average="macro"), abs=0.02
        )


def test_partial_fit_gives_the_rules_of_fit_on_its_window_however_the_rows_are_split():
    classifier, frame, left = weighed(window=2000)
    for rows in np.split(np.arange(3000), [1, 700, 1100, 2999]):
        classifier.partial_fit(frame.iloc[rows], left[rows], classes=[False, True])
    assert repr(list(classifier.rules_)) == repr(list(weighed()[0].fit(frame[1000:], left[1000:]).rules_))
    with pytest.raises(ValueError, match="name every class"):
        classifier.partial_fit(frame[:1], [7])


def test_importances_are_shares_of_the_columns_that_matter():
    classifier, frame, left = weighed(ignore=["Left"])
    frame = frame.assign(noise=np.random.default_rng(5).random(3000), left=left)
    calls, plan, age, noise, ignored = classifier.fit(frame, left).feature_importances_
    assert (calls + plan + age, min(calls, plan, age) > 0.1, noise, ignored) == (pytest.approx(1), True, 0, 0)
