"""Choosing a few rules that work well together: add the best, refine each against the others, and drop the weakest.

The aim is the log-likelihood of a logistic regression on the rules, less a price for each condition.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, cycle, islice, starmap
from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.classification.bins import BinnedTable
from rulestream.rules.classification.conditions import Condition
from rulestream.rules.classification.refining import BINS, improve
from rulestream.rules.classification.scorecard import ClassRule, Scorecard
from rulestream.rules.classification.weighing import (
    Outcomes,
    Regression,
    add_weight,
    best_weight,
    evaluate,
    regress,
    sums_over,
)

LEAST_PRICE = 1.0
FIRST_AGAINST = 0.7
"""In choosing the first rule, one against a class counts this share of its gain."""
CONTRARY_PRICE = 8.0
"""A rule that raises a class where it is rare, or lowers it where it is common, is puzzling, and costs this more."""
TRIAL_WEIGHTS = (0.5, -0.5, 1.5, -1.5)
"""New rules are grown for each of these in turn. A light weight finds a wide rule, and a heavy one a sharp rule."""
VARIANT_WEIGHTS = (0.7, -0.7, 0.7, -0.7)
"""At each step, a variant of some chosen rule is grown for each of these."""
GROWN, REFINED, SHORTLIST = 2, 2, 8
"""At each step: the new rules, the candidates that are refined, and those that are tested with all the chosen rules."""
PATIENCE = 8
"""The search ends when every class and trial weight, and then so many more, have been tried in vain."""
SURPLUS = 1.5
"""So many times the rules wanted are chosen, since later ones can make an earlier one needless."""
WIDE = 1 / 3
"""A rule reads better as its opposite if it lowers a class in more of the rows, or raises it in all but fewer."""
CLEAR_EXCESS, LEAST_WEIGHT = 5.0, 0.2
"""A rule speaks clearly for its class from this excess, in standard deviations, and this weight."""
REFINE_EVERY = 5
MOST_CANDIDATES = 80
HEAVIEST_GUESS = 3.0


Seed = tuple[int, Sequence[Condition]]
"""A class, and the conditions of a rule for it."""


class Style(NamedTuple):
    """What a selection favours. Prices are in log-likelihood."""

    most_conditions: int
    penalty: float = 1.0
    """How hard weights are pulled towards 0."""
    discount: float = 1.5
    """A rule costs so much less than its conditions, which favours several short rules over one long one."""
    fee: float = 0.5
    """The first rule to test a feature pays this times the logarithm of the number of features."""
    against: float = 1.0
    """People look for what leads to a class, so a rule against one costs this more."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rule for the class `head`. `allowed` and `paid` are as `refining.improve` takes them."""

    head: int
    allowed: Any
    paid: Floats
    matches: Bools
    excess: float
    """How many more of its rows are in the class than the base rate would give, in standard deviations."""


class Selection:
    def __init__(self, table: BinnedTable, outcomes: Outcomes, style: Style) -> None:
        self._table, self._outcomes, self._style = table, outcomes, style
        self._members = np.array([outcomes.classes == head for head in range(outcomes.class_count)]) * outcomes.weights
        self._total = outcomes.weights.sum()
        self._base_rates, features = outcomes.sizes / self._total, len(table.features)
        self._work = np.empty((features, BINS)), np.empty(features, np.int64), *np.empty((2, BINS), np.uint8)
        self._strictness = 0.0
        self._rules: list[Candidate] = []
        self._fit = self._regress(self._rules, np.log(np.maximum(self._base_rates, 1e-9)))

    def select(self, seeds: Iterable[Seed], most: int) -> None:
        """Choose at most so many rules. The search starts from the seeds."""
        seeds = ((head, conditions[: self._style.most_conditions]) for head, conditions in seeds)
        pool, random = [self._encoded(head, conditions) for head, conditions in seeds], np.random.default_rng(0)
        starts = [(head, weight) for weight in TRIAL_WEIGHTS for head in self._outcomes.heads]
        if len(self._outcomes.heads) > 1:
            self._describe_each_class(pool)
        turns, failures, added = cycle(starts), 0, 0
        while len(self._rules) < SURPLUS * most and added < 2 * SURPLUS * most and failures < PATIENCE + len(starts):
            trials = [(self._encoded(head, ()), weight) for head, weight in islice(turns, GROWN)]
            if self._rules:
                trials += [(self._rules[random.integers(len(self._rules))], weight) for weight in VARIANT_WEIGHTS]
            pool += [self._grown(*trial) for trial in trials]
            if not self._add_best(pool):
                failures += GROWN
                continue
            failures, added = 0, added + 1
            if added % REFINE_EVERY == 0:
                self._settle(len(self._rules))
        for size in np.linspace(max(len(self._rules), most), most, 3).round():
            self._merge_alike()
            self._settle(int(size))

    def simplify(self, strictness: float) -> None:
        """Keep only what is worth a price that is this much higher for each condition."""
        self._strictness = strictness
        self._settle(len(self._rules))

    def scorecards(self) -> list[Scorecard]:
        """A card for each class that has rules."""
        bases, weights = np.split(self._fit.weights.copy(), [self._outcomes.class_count])
        rules = {head: defaultdict[tuple[Condition, ...], float](float) for head in self._outcomes.heads}
        for rule, weight in zip(self._rules, weights.tolist(), strict=True):
            probabilities = self._fit.probabilities.copy()
            add_weight(probabilities, rule.head, rule.matches, -weight)
            allowed, gains = rule.allowed, self._gains(rule.head, weight, probabilities[rule.head])
            opposite = self._table.opposite(allowed, rule.paid)
            widest = WIDE if weight < 0 else 1 - WIDE if len(rules) == 1 else 1
            if opposite is not None and rule.matches.mean() > widest:
                bases[rule.head] += weight
                allowed, weight, gains = opposite, -weight, -gains
            rules[rule.head][tuple(self._table.decode(allowed, rule.paid, gains))] += weight  # two may be worded alike
        return [
            Scorecard(list(starmap(ClassRule, its_rules.items())), float(bases[head] - bases[0]))
            for head, its_rules in rules.items()
        ]

    def _describe_each_class(self, pool: list[Candidate]) -> None:
        """Start with a rule for each class. One class could do without, as what is left, but could not be read."""
        best = {rule.head: rule for rule in sorted(pool, key=lambda rule: rule.excess) if rule.excess > CLEAR_EXCESS}
        self._rules = list(best.values())
        pool[:] = [rule for rule in pool if rule not in self._rules]
        self._fit = self._regress(self._rules, np.pad(self._fit.weights, (0, len(best))))

    def _descriptions(self) -> Bools:
        """Which rules are the only ones to speak clearly for their class, where there are several."""
        weights = self._fit.weights[self._outcomes.class_count :]
        is_clear = (weights > LEAST_WEIGHT) & (np.array([rule.excess for rule in self._rules]) > CLEAR_EXCESS)
        heads = np.array([rule.head for rule in self._rules])
        return np.asarray(is_clear & (np.bincount(heads, is_clear)[heads] == 1) & (len(self._outcomes.heads) > 1))

    def _add_best(self, pool: list[Candidate]) -> bool:
        """Add the best candidate, if it is worth its price."""
        fees = self._new_fees()
        shortlist = [rule for rule in self._shortlist(pool, fees) if rule.paid.any()]
        if not shortlist:
            return False
        # The score test of each, allowing for how the chosen rules' weights would shift to make room for it.
        size, rules = len(self._fit.weights), self._rules + shortlist
        both = evaluate(
            *self._design(rules), self._outcomes, self._style.penalty, np.pad(self._fit.weights, (0, len(shortlist)))
        )
        shared = both.information[:size, size:]
        shifts = np.linalg.solve(both.information[:size, :size], shared)
        weights, gains = _newton_steps(
            both.gradient[size:], np.diag(both.information)[size:] - (shared * shifts).sum(0)
        )
        prices = self._prices(shortlist, weights, fees)
        best = int((self._preferred(gains, weights) - prices).argmax())
        if gains[best] < prices[best] / 2:
            return False
        rules = [*self._rules, shortlist[best]]
        pool[:] = [rule for rule in pool if rule is not shortlist[best]]
        fitted = self._regress(rules, np.append(self._fit.weights - weights[best] * shifts[:, best], weights[best]))
        if is_worth_it := bool(self._fit.loss - fitted.loss > prices[best]):
            self._rules, self._fit = rules, fitted
        return is_worth_it

    def _shortlist(self, pool: list[Candidate], fees: Floats) -> list[Candidate]:
        """The candidates that gain most if only the bases may shift. The best are refined, and leave the pool."""
        expected = self._fit.probabilities * self._outcomes.weights
        residuals, variances = self._members - expected, expected * (1 - self._fit.probabilities)
        slopes, spreads = np.array([sums_over(r.matches, residuals[r.head], variances[r.head]) for r in pool]).T
        totals = np.maximum(variances.sum(axis=1), 1e-9)[[rule.head for rule in pool]]
        weights, gains = _newton_steps(slopes, spreads * (1 - spreads / totals) + self._style.penalty)
        order = np.argsort(self._prices(pool, weights, fees) - self._preferred(gains, weights), kind="stable").tolist()
        shortlist = [pool[place] for place in order[:SHORTLIST]]
        shortlist += [self._grown(pool[place], weights[place]) for place in order[:REFINED]]
        pool[:] = [pool[place] for place in order[REFINED:MOST_CANDIDATES]]
        return shortlist

    def _preferred(self, gains: Floats, weights: Floats) -> Floats:
        """The first rule sets the way in which the others are worded, and it should be for a class, not against."""
        return gains if self._rules else np.where(weights < 0, FIRST_AGAINST * gains, gains)

    def _settle(self, most: int) -> None:
        self._prune(most)
        self._refine_all()
        self._prune(most)

    def _merge_alike(self) -> None:
        """Of two rules that test the same features to the same effect, let the wider try to do the work of both."""
        bases, fees = self._outcomes.class_count, self._new_fees()
        for narrow, wide in combinations(sorted(self._rules, key=lambda rule: rule.matches.sum()), 2):
            if narrow.head != wide.head or not np.array_equal(narrow.paid > 0, wide.paid > 0):
                continue
            weights = dict(zip(self._rules, self._fit.weights[bases:], strict=True))
            if weights.get(narrow, 0) * (weight := weights.get(wide, 0)) <= 0:
                continue
            probabilities = self._fit.probabilities.copy()
            for rule in (narrow, wide):
                add_weight(probabilities, rule.head, rule.matches, -weights.pop(rule))
            merged, weights[merged] = self._refined(wide, weight, probabilities[wide.head], fees)
            fitted = self._regress(list(weights), np.append(self._fit.weights[:bases], list(weights.values())))
            # Sharing a weight spares it up to one penalty, which is no reason for a second rule.
            saving = self._prices([narrow, wide, merged], np.zeros(3), fees) @ [1, 1, -1] + self._style.penalty
            if fitted.loss - self._fit.loss < saving:
                self._rules, self._fit = list(weights), fitted

    def _refine_all(self) -> None:
        weights, probabilities = self._fit.weights.copy(), self._fit.probabilities.copy()
        for place, rule in enumerate(self._rules):
            term, fees = self._outcomes.class_count + place, self._own_fees()[place]
            add_weight(probabilities, rule.head, rule.matches, -weights[term])
            self._rules[place], weights[term] = self._refined(rule, weights[term], probabilities[rule.head], fees)
            add_weight(probabilities, rule.head, self._rules[place].matches, weights[term])
        self._fit = self._regress(self._rules, weights)

    def _grown(self, rule: Candidate, weight: float) -> Candidate:
        return self._refined(rule, weight, self._fit.probabilities[rule.head], self._new_fees())[0]

    def _refined(self, rule: Candidate, weight: float, chances: Floats, fees: Floats) -> tuple[Candidate, float]:
        """The best conditions for the weight, then the best weight for those, twice. `chances` are without the rule."""
        allowed, paid, matches = rule.allowed.copy(), rule.paid.copy(), rule.matches.copy()
        members, counts, table = self._members[rule.head], self._outcomes.weights, self._table
        for _ in range(2):
            gains = self._gains(rule.head, weight, chances)
            if not improve(
                table.by_row, table.layout, fees, gains, self._style.most_conditions, allowed, paid, matches, self._work
            ):
                break
            weight = best_weight(matches, members, counts, chances, self._style.penalty, weight)
        return self._candidate(rule.head, allowed, paid, matches), weight

    def _gains(self, head: int, weight: float, chances: Floats) -> Floats:
        """What each row's log-likelihood would gain from this weight for a class that has these chances."""
        return np.asarray(weight * self._members[head] - self._outcomes.weights * np.log1p(chances * np.expm1(weight)))

    def _prune(self, most: int) -> None:
        """Drop the weakest rules down to `most`, and any that are not worth their price."""
        # Wald's test ranks them, but underrates a rule that is never wrong, so the weakest is tried before it goes.
        tried: dict[Candidate, float] = {}
        while self._rules:
            bases, weights, covariance = (
                self._outcomes.class_count,
                self._fit.weights,
                np.linalg.inv(self._fit.information),
            )
            gains = np.maximum((weights**2 / np.diag(covariance) / 2)[bases:], [tried.get(r, 0) for r in self._rules])
            worths = gains - self._prices(self._rules, weights[bases:], self._own_fees())
            worths[self._descriptions()] = np.inf
            place = int(worths.argmin())
            if len(self._rules) <= most and worths[place] > 0:
                return
            term, rules = bases + place, self._rules[:place] + self._rules[place + 1 :]
            fitted = self._regress(
                rules, np.delete(weights - covariance[term] * weights[term] / covariance[term, term], term)
            )
            rule, gain = self._rules[place], fitted.loss - self._fit.loss
            bar = np.delete(worths, place).min(initial=np.inf) if len(rules) >= most else 0
            if gain > gains[place] + 0.1 and worths[place] + gain - gains[place] > bar:
                tried[rule] = gain
            else:
                self._rules, self._fit = rules, fitted

    def _fees(self, tested: Bools) -> Floats:
        """What a rule pays for testing each feature at all, if other rules already test these."""
        return np.asarray(self._strictness + ~tested * self._style.fee * np.log(tested.shape[-1] + 1))

    def _tests(self) -> Bools:
        """The features that each chosen rule tests."""
        return np.array([rule.paid > 0 for rule in self._rules], np.bool_).reshape(
            len(self._rules), len(self._table.features)
        )

    def _new_fees(self) -> Floats:
        return self._fees(self._tests().sum(axis=0) > 0)

    def _own_fees(self) -> Floats:
        """The fees of each chosen rule, given the others."""
        tests = self._tests()
        return self._fees(tests.sum(axis=0) > tests)

    def _prices(self, rules: Sequence[Candidate], weights: Floats, fees: Floats) -> Floats:
        paid, is_contrary = np.array([rule.paid for rule in rules]), weights * [rule.excess for rule in rules] < 0
        prices = np.maximum((paid + (paid > 0) * fees).sum(axis=1) - self._style.discount, LEAST_PRICE)
        return np.asarray(prices + self._style.against * (weights < 0) + CONTRARY_PRICE * is_contrary)

    def _encoded(self, head: int, conditions: Iterable[Condition]) -> Candidate:
        allowed, paid = self._table.encode(conditions)
        return self._candidate(head, allowed, paid, self._table.passing(allowed, np.flatnonzero(paid)))

    def _candidate(self, head: int, allowed: Any, paid: Floats, matches: Bools) -> Candidate:
        hits, rows = sums_over(matches, self._members[head], self._outcomes.weights)
        rate, share = self._base_rates[head], rows / self._total
        spread = np.sqrt(max(rows * (1 - share) * rate * (1 - rate), 1e-9))
        return Candidate(head, allowed, paid, matches, (hits - rows * rate) / spread)

    def _design(self, rules: Sequence[Candidate]) -> tuple[Bools, Ints]:
        matches = np.array([rule.matches for rule in rules], np.bool_).reshape(len(rules), len(self._outcomes.classes))
        return matches, np.array([rule.head for rule in rules], np.int64)

    def _regress(self, rules: Sequence[Candidate], weights: Floats) -> Regression:
        return regress(*self._design(rules), self._outcomes, self._style.penalty, weights)


def _newton_steps(slopes: Floats, curvatures: Floats) -> tuple[Floats, Floats]:
    """The weight that each new rule would get, and the log-likelihood that it would gain."""
    weights = np.clip(slopes / curvatures, -HEAVIEST_GUESS, HEAVIEST_GUESS)
    return weights, weights * slopes - weights**2 * curvatures / 2
