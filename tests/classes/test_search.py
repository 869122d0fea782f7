"""The CPU gives the rules of a plain beam search written with sets."""

from itertools import pairwise, product

import numpy as np
import pytest

from rulestream.rules.classification.bitmaps import build_bitmaps, cut_points
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.search import Parameters, cover, fits_of
from rulestream.rules.classification.tuning import stratified_trainings
from tests.classes.planted import planted

CELLS = [Parameters(*cell) for cell in product((2, 50), (1, 3), (1, 2, 4))]


def plain_covering(chains, positives, rows, m, beam, length, most_rules):
    """`chains` are lists of (number, set of rows)."""
    for _ in range(most_rules):
        prior = len(rows & positives) / max(len(rows), 1)
        best, parents = (prior, None, None), [((), rows)]
        for _ in range(length):
            offers = []
            for (place, (rule, matched)), chain in product(enumerate(parents), chains):
                counted = [
                    (len(kept & positives), len(kept - positives), number, kept)
                    for number, passing in chain
                    for kept in [matched & passing]
                ]
                valid = [
                    (-(p + m * prior) / (p + n + m), -p, place, number, n, (*rule, number), kept)
                    for p, n, number, kept in counted
                    if p and n < len(matched - positives)
                ]
                offers += sorted(valid)[:1]
            distinct = {}
            for offer in sorted(offers):
                distinct.setdefault((offer[1], offer[4]), offer)
            kept = list(distinct.values())[:beam]
            if kept and -kept[0][0] > best[0]:
                best = (-kept[0][0], *kept[0][-2:])
            parents = [offer[-2:] for offer in kept if (-offer[1] + m * prior) / (-offer[1] + m) > best[0]]
        if best[1] is None:
            return
        yield list(best[1]), best[2]
        rows = rows - best[2]


def problem(seed, rows):
    examples, positive = planted(seed, rows, rate=0.3, noise=0.2, columns=4)
    examples.items["gift"] = np.flatnonzero(positive ^ (np.arange(rows) % 3 == 0))
    trainings = stratified_trainings(positive, folds=3)
    return examples, positive, trainings, *build_bitmaps(examples, positive, trainings)


@pytest.mark.parametrize(("seed", "rows"), [(0, 12), (1, 60), (2, 200), (3, 700)])
def test_the_cpu_finds_the_rules_of_a_plain_search(seed, rows):
    examples, positive, trainings, bitmaps, conditions = problem(seed, rows)
    fits = fits_of(3, CELLS)
    lists, positives = cover(CpuBackend(bitmaps, fits), fits, 4), set(np.flatnonzero(positive))
    for fit, (fold, *cell) in enumerate(zip(*fits, strict=True)):
        passing = [set(np.flatnonzero(condition.passing(examples))) for condition in conditions[fold]]
        chains = [[(number, passing[number]) for number in range(*ends)] for ends in pairwise(bitmaps.chains[fold])]
        expected = list(plain_covering(chains, positives, set(np.flatnonzero(trainings[fold])), *cell, 4))
        assert [rule[rule >= 0].tolist() for rule in lists.rules[fit] if rule[0] >= 0] == [rule for rule, _ in expected]
        held_out = set(np.flatnonzero(~trainings[fold]))
        for counts, (rule, matched) in zip(lists.counts[fit].tolist(), expected, strict=False):
            unseen = held_out.intersection(*(passing[number] for number in rule))
            assert counts == [len(part) for some in (matched, unseen) for part in (some & positives, some - positives)]
            held_out -= unseen


def test_held_out_rows_have_no_say_in_the_conditions():
    examples, positive, trainings, _, conditions = problem(0, 500)
    changed = {name: np.where(trainings[0], values, values * 7.3) for name, values in examples.numbers.items()}
    other = build_bitmaps(Examples(500, changed, examples.labels, examples.items), positive, trainings)[1]
    assert (other[0] == conditions[0], other[1] == conditions[1]) == (True, False)


def test_cut_points_are_round_and_part_the_values():
    values = np.array([-0.31, -0.29, 0.1, 0.30000001, 96, 104, 1234567, 1234568])
    assert cut_points(values, values > 1, cuts=64) == [-0.3, 0, 0.2, 50, 100, 1000000, 1234567]
