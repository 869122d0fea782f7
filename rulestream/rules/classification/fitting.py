"""From rows to a scorecard: covering proposes rules, regression weighs them, and held-out rows calibrate the result."""

from collections.abc import Iterator

import numpy as np

from rulestream.rules.arrays import Bools, Floats
from rulestream.rules.bits import overlaps, unpack
from rulestream.rules.classification.conditions import Bitmaps, build_bitmaps
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.scorecard import ClassRule, Scorecard, sigmoid
from rulestream.rules.classification.search import NONE, Parameters, cover, fits_of
from rulestream.rules.classification.tuning import stratified_trainings
from rulestream.rules.classification.weighing import regress, weigh

ConditionNumbers = tuple[int, ...]


def fit(
    examples: Examples, positive: Bools, parameters: Parameters, most_rules: int, objective: Objective
) -> tuple[Scorecard, Floats, Bools]:
    """The scorecard of all the rows; then each row's probability while it was held out, and its true class."""
    trainings = [*stratified_trainings(positive), np.ones(examples.size, np.bool_)]
    bitmaps, conditions = build_bitmaps(examples, positive, trainings)
    held_out = np.zeros(64 * len(bitmaps.rows))
    for fold, pool in enumerate(_candidates(bitmaps, parameters, most_rules)):
        matches = bitmaps.matching(fold, pool)
        lengths = np.array([len(rule) for rule in pool], np.int64)
        chosen, weights = weigh(matches, lengths, bitmaps.training[fold], bitmaps.positive_words, most_rules)
        unseen = np.flatnonzero(~unpack(bitmaps.training[fold]))
        held_out[unseen] = weights[0] + weights[1:] @ unpack(matches[chosen])[:, unseen]

    rows = np.flatnonzero(unpack(bitmaps.rows))
    truth = rows < 64 * bitmaps.positive_words
    shift, scale = _calibration(held_out[rows], truth)
    probabilities = sigmoid(shift + scale * held_out[rows])
    counts = overlaps(matches[chosen], np.array([bitmaps.positives, bitmaps.rows])).tolist()
    rules = [
        ClassRule([conditions[-1][condition] for condition in pool[rule]], scale * weight, hits, covered)
        for rule, weight, (hits, covered) in zip(chosen, weights[1:].tolist(), counts, strict=True)
    ]
    rules.sort(key=lambda rule: -rule.weight)
    threshold = objective.threshold(probabilities, truth)
    tests = {condition for rule in rules for condition in rule.conditions}
    complete = sorted({c.column for c in tests} - {c.column for c in tests if examples.undecided(c).any()})
    base = shift + scale * float(weights[0])
    return Scorecard(rules, base, threshold, int(truth.sum()), len(truth), complete=complete), probabilities, truth


def _candidates(bitmaps: Bitmaps, parameters: Parameters, most_rules: int) -> Iterator[list[ConditionNumbers]]:
    """For each fold: the rules that covering finds for and against the class, around m, and their simpler forms."""
    folds = len(bitmaps.training)
    fits = fits_of(folds, [parameters._replace(m=parameters.m * factor) for factor in (1 / 4, 1, 4)])
    found = [cover(CpuBackend(side, fits), fits, most_rules).rules for side in (bitmaps, bitmaps.flipped())]
    by_fold = np.hstack([rules.reshape(folds, -1, parameters.length) for rules in found])
    for fold, rules in enumerate(by_fold.tolist()):
        chain_of = np.repeat(np.arange(bitmaps.chains.shape[1] - 1), np.diff(bitmaps.chains[fold])).tolist()
        pool = set()
        for rule in {tuple(condition for condition in rule if condition != NONE) for rule in rules}:
            for form in _simpler_forms(rule):
                tightest = {chain_of[condition]: condition for condition in sorted(form, reverse=True)}
                pool.add(tuple(sorted(tightest.values())))
        yield sorted(pool - {()}, key=lambda rule: (len(rule), rule))


def _simpler_forms(rule: ConditionNumbers) -> Iterator[ConditionNumbers]:
    for place in range(len(rule)):
        yield from (rule[: place + 1], rule[place : place + 1], rule[:place] + rule[place + 1 :])


def _calibration(log_odds: Floats, truth: Bools) -> tuple[float, float]:
    """Platt's shift and scale, pulled towards leaving the log-odds as they are."""
    values, groups = np.unique(log_odds, return_inverse=True)
    centre = log_odds.mean()
    design = np.column_stack([np.ones(len(values)), values - centre])
    (shift, stretch), _ = regress(design, np.bincount(groups, truth), np.bincount(groups), np.zeros(2), offset=values)
    stretch = max(stretch, -0.9)  # a few unlucky folds must not turn the rules round
    return float(shift - stretch * centre), float(1 + stretch)
