"""Rules for a rare class, after Ndour, Diop and Dossou-Gbété (2012): patterns that are common within it, and risky."""

from itertools import pairwise

import numpy as np

from rulestream.rules.arrays import Bools, Floats, offsets_of
from rulestream.rules.association.counter import ItemsetCounter
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.bits import overlaps, unpack
from rulestream.rules.classification.conditions import Bitmaps, build_bitmaps
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import performance
from rulestream.rules.classification.scorecard import ClassRule, Scorecard, log_odds, sigmoid
from rulestream.rules.classification.tuning import stratified_trainings
from rulestream.rules.fisher import significant
from rulestream.rules.measures import Contingency

CUTS = 8
MAX_LENGTH = 3
MOST_PATTERNS = 200_000
SIGNIFICANCE = 0.01
CHUNK = 2000


def fit_rare(
    examples: Examples, positive: Bools, most_rules: int, min_local_support: float, min_risk: float
) -> tuple[Scorecard, Floats, Bools]:
    """The patterns; then the probability and the true class of the third of the rows that chose among them."""
    training = stratified_trainings(positive, folds=3)[0]
    bitmaps, (conditions,) = build_bitmaps(examples, positive, [training], CUTS)
    itemsets = _common_in_class(bitmaps, Limits(min_local_support, 2, MAX_LENGTH, MOST_PATTERNS))
    items, offsets = itemsets.contents(np.arange(len(itemsets.counts)))
    patterns = [items[first:end].tolist() for first, end in pairwise(offsets)]
    chunks = (bitmaps.matching(0, patterns[first : first + CHUNK]) for first in range(0, len(patterns), CHUNK))
    covered = np.concatenate([overlaps(chunk, bitmaps.training)[:, 0] for chunk in chunks])
    hits = itemsets.counts
    table = Contingency(hits, covered, hits[:1], covered[0])

    # A longer pattern stays only if it beats each pattern with one condition fewer.
    child, parent = np.repeat(np.arange(len(hits)), itemsets.sizes), itemsets.lattice.subsets
    beats = significant(*Contingency(hits[child], covered[child], hits[parent], covered[parent]).cells(), SIGNIFICANCE)
    sound = np.flatnonzero(
        (np.bincount(child, ~beats, len(hits)) == 0)
        & (table.measure("relative_risk") >= min_risk)
        & (itemsets.sizes > 0)
    )
    # By its own risk: relative risk would put first any pattern so wide that it leaves no positive outside.
    ranked = [patterns[pattern] for pattern in sound[np.argsort(-table.measure("m_estimate")[sound], kind="stable")]]

    held_out = examples[np.flatnonzero(~training)]
    rules = []
    for pattern in _riskiest_for_each(bitmaps, ranked, most_rules):
        hit, cover = overlaps(bitmaps.matching(0, [pattern]), np.array([bitmaps.positives, bitmaps.rows]))[0].tolist()
        rules.append(ClassRule([conditions[condition] for condition in sorted(pattern)], 0, hit, cover))
    cards = [_scorecard(rules[:size], examples, positive) for size in range(len(rules) + 1)]
    predictions = [(card, card.apply(held_out)[0]) for card in cards]
    results = [performance(card.flags(chances), positive[~training], chances) for card, chances in predictions]
    # Youden's index: the most sensitivity and specificity together.
    best = int(np.argmax([(result["sensitivity"] or 0) + (result["specificity"] or 0) for result in results]))
    return *predictions[best], positive[~training]


def _common_in_class(bitmaps: Bitmaps, limits: Limits) -> Itemsets:
    """Mine the positive rows alone, with the conditions that favour the class as items."""
    positives = bitmaps.training[0] & bitmaps.positives
    hits, covered = overlaps(bitmaps.passing[0], np.array([positives, bitmaps.training[0]])).T
    favouring = np.flatnonzero(hits * covered[-1] > covered * hits[-1])
    held = unpack(bitmaps.passing[0, favouring, : bitmaps.positive_words])[:, np.flatnonzero(unpack(positives))].T
    counter = ItemsetCounter(limits)
    counter.log.append(favouring[np.nonzero(held)[1]].astype(np.int32), offsets_of(held.sum(axis=1)), {})
    return counter.itemsets([])


def _riskiest_for_each(bitmaps: Bitmaps, ranked: list[list[int]], most: int) -> list[list[int]]:
    """The patterns that are the first to match a held-out positive, and enough of them that at most `most` are kept."""
    unmatched, kept = bitmaps.positives & ~bitmaps.training[0], []
    enough = max(1, np.bitwise_count(unmatched.view(np.uint64)).sum() / most)
    for first in range(0, len(ranked), CHUNK):
        for pattern, matches in zip(ranked[first:], bitmaps.matching(0, ranked[first : first + CHUNK]), strict=False):
            if np.bitwise_count((matches & unmatched).view(np.uint64)).sum() >= enough:
                kept.append(pattern)
                unmatched &= ~matches
    return kept


def _scorecard(rules: list[ClassRule], examples: Examples, positive: Bools) -> Scorecard:
    """Each pattern's weight comes from the rows that no riskier one matches, and never exceeds a riskier one's."""
    unmatched, odds = np.ones(examples.size, np.bool_), []
    for rule in rules:
        first = examples.matching(rule.conditions) & unmatched
        odds.append(log_odds((first & positive).sum(), first.sum()))
        unmatched &= ~first
    base = float(log_odds((unmatched & positive).sum(), unmatched.sum()))
    weights = np.maximum(np.minimum.accumulate(odds) - base, 0.02).tolist()
    weighted = [rule._replace(weight=weight) for rule, weight in zip(rules, weights, strict=True)]
    return Scorecard(weighted, base, float(sigmoid(base + 0.01)), int(positive.sum()), examples.size, additive=False)
