"""Measures and views, against worked examples, SciPy and brute force."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rulestream import AssociationLearner, RulestreamError
from rulestream.rules.fisher import fisher_p, significant
from rulestream.rules.measures import MEASURES, Contingency
from tests.transactions.oracle import count_itemsets, drifting_baskets, holders, listed, repeat, sides, splits


def learn(baskets, **settings):
    return AssociationLearner(**(settings or {"min_count": 1})).update(baskets)


def rule(learner, left, right, negated=False, **options):
    rules = learner.rules(all=True, min_confidence=0, negative=negated, **options)
    (found,) = [r for r in rules if (r["if"], r["then"], r.get("negated", False)) == (list(left), list(right), negated)]
    return found


def near(**values):
    return {name: pytest.approx(value, rel=1e-3) for name, value in values.items()}


def test_a_confident_rule_can_mislead():
    learner = learn(repeat("bc", 2000, "b", 1000, "c", 1750, "", 250))
    assert near(support=0.4, confidence=0.667, lift=0.889).items() <= rule(learner, "b", "c").items()
    assert near(confidence=0.3333, lift=1.333).items() <= rule(learner, "b", "c", negated=True).items()
    assert (len(learner.rules()), learner.rules().hidden) == (0, {"misleading": 2})


def test_lift_compares_a_segment_with_everyone():
    assert rule(learn(repeat("sr", 20, "s", 80, "r", 30, "", 870)), "s", "r")["lift"] == 4


def test_an_item_in_every_basket_is_reported_but_its_rules_are_hidden():
    learner = learn(repeat("gt", 30, "g", 70))
    assert near(confidence=1, lift=1).items() <= rule(learner, "t", "g").items()
    assert listed(learner.itemsets())["g",] == 100
    assert not len(learner.rules())


def test_importance():
    learner = learn(repeat("md", 15, "m", 5, "d", 75, "", 5))
    assert rule(learner, "m", "d")["importance"] == pytest.approx(-0.105302, abs=1e-6)


def test_significance_and_leverage():
    found = rule(learn(repeat("ab", 13, "a", 37, "b", 3, "", 97)), "a", "b", measures=["p-value"])
    assert (found["p_value"], found["leverage"]) == pytest.approx((4.54342e-5, 0.0511111), rel=1e-5)


def test_thresholds_are_met_exactly():
    assert set(listed(learn(repeat("ab", 7, "", 93), min_support=0.07).itemsets())) == {("a",), ("b",), ("a", "b")}
    assert (("a",), ("b",)) in sides(learn(repeat("ab", 2, "a", 3, "c", 44)).rules(all=True, min_confidence=0.4))
    assert len(learn(repeat("ab", 11, "a", 9, "b", 39, "", 41)).rules(all=True, min_confidence=0.4, min_lift=1.1)) == 1


def test_support_is_of_both_sides():
    assert not len(learn(repeat("ab", 2, "a", 2, "c", 6), min_support=0.3).rules(all=True))


def test_an_odds_ratio_can_be_infinite():
    assert rule(learn(repeat("ab", 3, "a", 2, "c", 44)), "a", "b", measures=["odds ratio"])["odds_ratio"] == math.inf


def test_a_longer_rule_that_adds_nothing_is_redundant():
    shown = sides(learn(repeat("abc", 2, "ac", 1, "b", 1)).rules(keep=["insignificant", "misleading"]))
    assert (("a",), ("c",)) in shown
    assert (("a", "b"), ("c",)) not in shown


def test_a_long_basket_has_many_itemsets():
    assert len(learn([list(range(28))]).itemsets()) == 3682


def test_each_measure_has_its_textbook_value():
    a, b, c, d, n = 30, 20, 10, 90, 150
    both, left, right, cells = a / n, (a + b) / n, (a + c) / n, [[a, b], [c, d]]
    confidence, converse = both / left, both / right
    chance = left * right + (1 - left) * (1 - right)
    entropies = stats.entropy([left, 1 - left], base=2) + stats.entropy([right, 1 - right], base=2)
    expected = {
        "count": a,
        "support": both,
        "coverage": left,
        "confidence": confidence,
        "lift": confidence / right,
        "leverage": both - left * right,
        "importance": math.log10((31 / 52) / (11 / 102)),
        "relative_risk": stats.contingency.relative_risk(a, a + b, c, c + d).relative_risk,
        "local_support": converse,
        "m_estimate": (a + 22.466 * right) / (a + b + 22.466),
        "conviction": (1 - right) / (1 - confidence),
        "odds_ratio": stats.contingency.odds_ratio(cells, kind="sample").statistic,
        "chi_squared": stats.chi2_contingency(cells, correction=False).statistic,
        "phi": stats.pearsonr([1] * 50 + [0] * 100, [1] * a + [0] * b + [1] * c + [0] * d).statistic,
        "kappa": ((a + d) / n - chance) / (1 - chance),
        "cosine": math.sqrt(confidence * converse),
        "jaccard": both / (left + right - both),
        "kulczynski": (confidence + converse) / 2,
        "imbalance_ratio": abs(left - right) / (left + right - both),
        "all_confidence": min(confidence, converse),
        "max_confidence": max(confidence, converse),
        "zhang": (both - left * right) / max(both * (1 - left), left * (right - both)),
        "certainty_factor": (confidence - right) / (1 - right),
        "mutual_information": entropies - stats.entropy([a, b, c, d], base=2),
        "p_value": stats.fisher_exact(cells, alternative="greater").pvalue,
    }
    table = Contingency(np.array([a]), np.array([a + b]), np.array([a + c]), n)
    assert {name: table.measure(name)[0] for name in MEASURES} == pytest.approx(expected, rel=1e-9, abs=0)


@given(st.lists(st.integers(0, 8) | st.integers(0, 3000) | st.integers(0, 10**6), min_size=4, max_size=4))
def test_fisher_agrees_with_scipy(cells):
    a, b, c, d = cells
    expected, arrays = stats.hypergeom.sf(a - 1, a + b + c + d, a + b, a + c) if a else 1, np.array([cells], float).T
    assert fisher_p(*arrays)[0] == pytest.approx(expected, rel=1e-6, abs=1e-290)
    for level in (1e-9, 1e-3, 0.07, 0.61):
        assert significant(*arrays, level)[0] == (expected <= level) or expected == pytest.approx(level)


def flaw(baskets, left, right, negated, level):
    def tally(items):
        covered, hits = holders(baskets, items), holders(baskets, (*items, *right))
        return covered - hits if negated else hits, covered

    hits, covered = tally(left)
    if Fraction(hits, covered) <= Fraction(*tally(())):
        return "misleading"
    if any(Fraction(*tally(s)) >= Fraction(hits, covered) for k in range(len(left)) for s in combinations(left, k)):
        return "redundant"
    for more_hits, more_covered in map(tally, combinations(left, len(left) - 1)):
        if stats.hypergeom.sf(hits - 1, more_covered, more_hits, covered) > level:
            return "insignificant"
    return None


@pytest.mark.parametrize(("max_then", "negative"), [(1, False), (3, False), (1, True)])
@pytest.mark.parametrize("seed", range(3))
def test_the_plain_list_equals_its_definition(seed, max_then, negative):
    baskets = drifting_baskets(seed, 300, items=6, pace=0.015)
    learner, frequent = learn(baskets, min_count=12, max_length=4), count_itemsets(baskets, 12, 4)
    candidates = {(*split, False) for split in splits(frequent, max_then)}
    if negative:
        unions = {
            tuple(sorted({*left, *right}))
            for left in frequent
            for right in frequent
            if len(right) == 1 and len(left) < 4 and frequent[left] * frequent[right] >= 12 * 300
        }
        for left, right in splits(unions | set(frequent)):
            if right in frequent and holders(baskets, left) - holders(baskets, left + right) >= 12:
                candidates.add((left, right, True))

    def shown(**options):
        rules = learner.rules(min_confidence=0, max_then=max_then, negative=negative, **options)
        return sorted((tuple(r["if"]), tuple(r["then"]), r.get("negated", False)) for r in rules)

    flaws = {candidate: flaw(baskets, *candidate, 0.05 / len(candidates)) for candidate in sorted(candidates)}
    assert set(flaws.values()) == {None, "misleading", "redundant", "insignificant"}
    assert shown(all=True) == list(flaws)
    assert shown(keep=["insignificant"]) == [rule for rule, found in flaws.items() if found in (None, "insignificant")]
    assert shown(keep=["explained"]) == [rule for rule, found in flaws.items() if not found]


def test_items_that_never_meet_give_a_negative_rule():
    rules = learn(repeat("c", 50, "p", 50), min_count=5).rules(negative=True)
    assert [(r["if"], r["then"], r["negated"], r["lift"]) for r in rules] == [(["c"], ["p"], True, 2)]
    assert rules[0]["similar"] == 1


def test_closed_and_maximal_itemsets():
    baskets = drifting_baskets(1, 200, items=8)
    learner, frequent = learn(baskets, min_count=3, max_length=0), count_itemsets(baskets, 3)
    larger = {itemset: [frequent[other] for other in frequent if set(itemset) < set(other)] for itemset in frequent}
    assert listed(learner.itemsets(closed=True)) == {s: n for s, n in frequent.items() if n not in larger[s]}
    assert listed(learner.itemsets(maximal=True)) == {s: n for s, n in frequent.items() if not larger[s]}
    bounded = learner.itemsets(min_size=2, max_size=3, min_support=0.025, max_support=0.05)
    assert listed(bounded) == {s: n for s, n in frequent.items() if 2 <= len(s) <= 3 and 5 <= n <= 10}


@pytest.mark.parametrize(
    ("option", "test"),
    [
        ({"min_lift": 2}, lambda rule: rule["lift"] >= 2),
        ({"min_importance": 0.5}, lambda rule: rule["importance"] >= 0.5),
        ({"min_support": 0.02, "max_support": 0.04}, lambda rule: 10 <= rule["count"] <= 20),
        ({"min_size": 3}, lambda rule: len(rule["if"]) == 2),
        ({"max_size": 2}, lambda rule: len(rule["if"]) == 1),
        ({"if_": ["i7", "I8"]}, lambda rule: rule["if"] == ["i7", "i8"]),
        ({"then": ["i7", "i1?"]}, lambda rule: rule["then"] == ["i7"] or len(rule["then"][0]) == 3),
        ({"templates": ["i7, any? -> any"]}, lambda rule: "i7" in rule["if"]),
        (
            {"groups": {"low": ["i?"]}, "templates": ["low{2} -> any", "low{1,2} -> i10"], "exclude": ["any+ -> i5"]},
            lambda rule: (
                max(map(len, rule["if"])) == 2
                and rule["then"] != ["i5"]
                and (len(rule["if"]) == 2 or rule["then"] == ["i10"])
            ),
        ),
    ],
)
def test_an_option_keeps_exactly_the_rules_that_it_names(option, test):
    learner = learn(drifting_baskets(2, 500, items=8, pace=0.015), min_count=4)
    everything = list(learner.rules(all=True, min_confidence=0.1))
    expected = list(filter(test, everything))
    assert 0 < len(expected) < len(everything)
    assert list(learner.rules(all=True, min_confidence=0.1, **option)) == expected


@pytest.mark.parametrize("sort", ["leverage", "count", "lift"])
def test_the_top_rules_need_no_support(sort):
    baskets = drifting_baskets(3, 1000)
    for options in ({"keep": "explained", "sort": sort}, {"sort": sort}):
        best = sides(learn(baskets, min_count=5).rules(**options).head(7))
        assert len(best) == 7
        assert sides(learn(baskets, min_support=0.5).rules(**options, top=7)) == best


def test_the_order_of_rules_does_not_depend_on_the_order_of_baskets():
    baskets = drifting_baskets(4, 300)
    assert list(learn(baskets).rules(all=True)) == list(learn(baskets[::-1]).rules(all=True))


def test_a_summary_has_a_row_for_each_outcome():
    rules = learn(repeat("ax", 30, "bx", 10, "by", 10, "", 50)).rules(all=True, then=["x", "y"])
    assert [(r["then"], r["share"], r["rules"], r["mean_confidence"], r["best_if"]) for r in rules.summary()] == [
        (["x"], 0.4, 2, 0.75, ["a"]),
        (["y"], 0.1, 1, 0.5, ["b"]),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sort": "niceness"}, "no measure is called"),
        ({"min_confidence": 40}, "share from 0 to 1"),
        ({"min_lift": math.nan}, "finite"),
        ({"templates": ["a, b"]}, "two sides"),
        ({"templates": ["aa -> b"]}, "is no group"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(RulestreamError, match=message):
        learn(repeat("ab", 3)).rules(**options)
