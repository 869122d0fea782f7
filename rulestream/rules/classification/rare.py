"""Rules for a rare class, after Ndour, Diop and Dossou-Gbété (2012): patterns that are common within it, and risky."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.bits import overlaps
from rulestream.rules.classification.bins import LEAST_ROWS
from rulestream.rules.classification.bitmaps import Bitmaps, build_bitmaps
from rulestream.rules.classification.conditions import Condition, matching
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.scorecard import ClassRule, Scorecard, log_odds, sigmoid
from rulestream.rules.classification.tuning import stratified_trainings
from rulestream.rules.classification.weighing import Outcomes
from rulestream.rules.fisher import significant
from rulestream.rules.measures import Contingency

CUTS = 16
MAX_LENGTH = 3
MOST_EXTENDED = 300
"""Of the patterns of each length, only so many get a further condition."""
SIGNIFICANCE = 0.01

Pattern = tuple[int, ...]


class RareLimits(NamedTuple):
    most_rules: int
    most_conditions: int | None
    min_local_support: float
    min_risk: float


def fit_rare(examples: Examples, outcomes: Outcomes, limits: RareLimits) -> list[list[Scorecard]]:
    """A card for each class that has rules."""
    rows = np.arange(examples.size)
    if np.ptp(outcomes.weights):  # patterns are counted, so rows are drawn in proportion to their weights
        ends = np.cumsum(outcomes.weights)
        rows = np.searchsorted(ends, (rows + 0.5) * ends[-1] / examples.size)
    examples, classes = examples[rows], outcomes.classes[rows]
    limits = limits._replace(most_rules=limits.most_rules // len(outcomes.heads))
    return [[_card(examples, classes == head, limits) for head in outcomes.heads]]


def _card(examples: Examples, positive: Bools, limits: RareLimits) -> Scorecard:
    """The riskiest patterns, as many as do best on a third of the rows that is kept back; or else one condition."""
    training = stratified_trainings(positive, folds=3)[0]
    bitmaps, (conditions,) = build_bitmaps(examples, positive, [training], CUTS)
    ranked = _risky_patterns(bitmaps, limits)
    listed = [
        _merged([conditions[number] for number in pattern])
        for pattern in _riskiest_for_each(bitmaps, ranked, limits.most_rules)
    ]
    flags = np.logical_or.accumulate(
        [np.zeros(examples.size, np.bool_), *(matching(rule, examples) for rule in listed)]
    )
    size = int(_youden(flags[:, ~training], positive[~training]).argmax())
    if single := _best_single(examples, positive, limits):
        index, single_index = _youden(np.array([flags[size], single.passing(examples)]), positive)
        if single_index >= index:
            return _scorecard([[single]], examples, positive)
    return _scorecard(listed[:size], examples, positive)


def _youden(flags: Bools, positive: Bools) -> Floats:
    """Sensitivity plus specificity, less 1, for each row of flags."""
    return np.asarray(
        flags[:, positive].sum(axis=1) / max(positive.sum(), 1)
        - flags[:, ~positive].sum(axis=1) / max((~positive).sum(), 1)
    )


def _is_risky(table: Contingency, limits: RareLimits) -> Bools:
    is_common = table.both >= np.maximum(limits.min_local_support * table.right, 2)
    return np.asarray(is_common & (table.measure("relative_risk") >= limits.min_risk))


def _risky_patterns(bitmaps: Bitmaps, limits: RareLimits) -> list[Pattern]:
    """The patterns that are risky and beat each pattern with one condition fewer, the riskiest first."""
    sides = np.array([bitmaps.training[0] & bitmaps.positives, bitmaps.training[0]])
    single_hits, single_covered = overlaps(bitmaps.passing[0], sides).T
    positives, rows = single_hits[-1], single_covered[-1]
    least = max(limits.min_local_support * positives, 2)
    favouring = np.flatnonzero((single_hits * rows > single_covered * positives) & (single_hits >= least))
    parents: list[Pattern] = [()]
    found: dict[Pattern, float] = {}
    for _ in range(min(limits.most_conditions or MAX_LENGTH, MAX_LENGTH)):
        matches = bitmaps.matching(0, parents)
        hits, covered = (overlaps(matches & side, bitmaps.passing[0, favouring]) for side in sides)
        parent, added = np.nonzero(hits >= least)
        table = Contingency(hits[parent, added], covered[parent, added], np.array([positives]), rows)
        # Only the best few are worth the tests against all their shorter forms.
        merits = table.measure("phi") * _beats(table, *overlaps(matches, sides)[parent].T)
        best = [place for place in np.argsort(-merits, kind="stable")[: 3 * MOST_EXTENDED] if merits[place] > 0]
        places = {tuple(sorted({*parents[parent[place]], int(favouring[added[place]])})): place for place in best}
        chosen = list(places.values())
        table = Contingency(table.both[chosen], table.left[chosen], table.right, rows)
        is_sound = np.ones(len(places), np.bool_)
        for shorter in zip(*map(_shorter_forms, places), strict=True):
            is_sound &= _beats(table, *overlaps(bitmaps.matching(0, shorter), sides).T)
        # By its own risk: relative risk would put first any pattern so wide that it leaves no positive outside.
        risks = zip(places, table.measure("m_estimate"), is_sound & _is_risky(table, limits), strict=True)
        found |= {pattern: risk for pattern, risk, is_kept in risks if is_kept}
        parents = [pattern for pattern, sound in zip(places, is_sound, strict=True) if sound][:MOST_EXTENDED]
    return sorted(found, key=lambda pattern: -found[pattern])


def _shorter_forms(pattern: Pattern) -> Iterator[Pattern]:
    return (pattern[:place] + pattern[place + 1 :] for place in range(len(pattern)))


def _beats(table: Contingency, wider_hits: Ints, wider_covered: Ints, level: float = SIGNIFICANCE) -> Bools:
    return significant(*Contingency(table.both, table.left, wider_hits, wider_covered).cells(), level)


def _riskiest_for_each(bitmaps: Bitmaps, ranked: list[Pattern], most: int) -> Iterator[Pattern]:
    """The patterns that are the first to match a held-out positive, and enough of them that at most `most` are kept."""
    unmatched = bitmaps.positives & ~bitmaps.training[0]
    enough = max(1, _ones(unmatched) / most)
    for pattern, matches in zip(ranked, bitmaps.matching(0, ranked), strict=True):
        if _ones(matches & unmatched) >= enough:
            unmatched &= ~matches
            yield pattern


def _ones(bitmap: Any) -> int:
    return int(np.bitwise_count(bitmap.view(np.uint64)).sum())


def _merged(conditions: list[Condition]) -> list[Condition]:
    """Two bounds on a column become a range, and two exclusions a set."""
    merged: dict[tuple[str, str], Condition] = {}
    for test in conditions:
        first = merged.get(test[:2], test)
        low, high = (
            [bound for bound in bounds if bound is not None]
            for bounds in ((first.low, test.low), (first.high, test.high))
        )
        values = tuple(sorted({*first.values, *test.values}))
        merged[test[:2]] = test._replace(low=max(low, default=None), high=min(high, default=None), values=values)
    return list(merged.values())


def _best_single(examples: Examples, positive: Bools, limits: RareLimits) -> Condition | None:
    """The best condition on one column, from all the rows. It must be significant among so many."""
    bitmaps, (conditions,) = build_bitmaps(examples, positive, [np.ones(examples.size, np.bool_)])
    hits, covered = overlaps(bitmaps.passing[0, : len(conditions)], np.array([bitmaps.positives, bitmaps.rows])).T
    sets = list(_risky_sets(examples, positive))
    flags = np.array([test.passing(examples) for test in sets], np.bool_).reshape(len(sets), examples.size)
    hits, covered = np.append(hits, flags[:, positive].sum(axis=1)), np.append(covered, flags.sum(axis=1))
    table = Contingency(hits, covered, np.array([positive.sum()]), examples.size)
    is_good = _is_risky(table, limits) & _beats(
        table, table.right, np.array([examples.size]), SIGNIFICANCE / max(len(hits), 1)
    )
    return [*conditions, *sets][np.where(is_good, table.measure("leverage"), 0).argmax()] if is_good.any() else None


def _risky_sets(examples: Examples, positive: Bools) -> Iterator[Condition]:
    """For each column of text, the values that are each significantly risky."""
    for column, labels in examples.labels.items():
        counts = labels.counts()
        cells = Contingency(labels.counts(positive), counts, np.array([positive.sum()]), examples.size).cells()
        risky = significant(*cells, min(SIGNIFICANCE, 0.1 / max(len(counts), 1))) & (counts >= LEAST_ROWS)
        if risky.sum() > 1:
            yield Condition(column, "text", values=tuple(sorted(labels.values[code] for code in np.flatnonzero(risky))))


def _scorecard(patterns: list[list[Condition]], examples: Examples, positive: Bools) -> Scorecard:
    """Each pattern's weight comes from the rows that no riskier one matches, and never exceeds a riskier one's."""
    unmatched, odds = np.ones(examples.size, np.bool_), []
    for conditions in patterns:
        first = matching(conditions, examples) & unmatched
        odds.append(log_odds((first & positive).sum(), first.sum()))
        unmatched &= ~first
    base = float(log_odds((unmatched & positive).sum(), unmatched.sum()))
    weights = np.maximum(np.minimum.accumulate(odds) - base, 0.02).tolist()
    return Scorecard(list(map(ClassRule, patterns, weights)), base, float(sigmoid(base + 0.01)), additive=False)
