"""The rules that nothing simpler explains, with those that say nearly the same in one bundle."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints, spans
from rulestream.rules.association.filtering import FLAWS, RuleFilter
from rulestream.rules.association.itemsets import EMPTY, Itemsets
from rulestream.rules.association.rules import Rules
from rulestream.rules.ties import tied


@dataclass(frozen=True, eq=False)
class Bundles:
    """Reading them needs numpy alone. They depend on no threshold of a filter, so that they can be published."""

    rules: Rules
    """The strongest first, so the first of a bundle's rules stands for it."""
    numbers: Ints
    """Each rule's bundle."""
    hidden: Counter[str]
    """How many other rules had each flaw."""

    @classmethod
    def of(cls, itemsets: Itemsets, wanted: RuleFilter = RuleFilter()) -> Self:  # noqa: B008
        from rulestream.rules.association.screening import SOUND, Screen  # loads numba

        significance = wanted.significance / 2 if wanted.negative else wanted.significance
        screen = Screen(itemsets.without_giants if itemsets.giants else itemsets, significance)
        parts, excesses = [], []
        for candidates in wanted.candidates(itemsets):
            verdicts, excess = screen.judge(candidates)
            sound = np.flatnonzero(verdicts == SOUND)
            parts.append(candidates[sound])
            excesses.append(excess[sound])
        hidden = +Counter(dict(zip(FLAWS, screen.tally[:SOUND].tolist(), strict=True)))
        return cls(*_bundled(Rules.join(itemsets, parts), np.concatenate(excesses)), hidden)

    @staticmethod
    def serve(wanted: RuleFilter) -> bool:
        """Whether a filter asks for some of the bundles that the default filter finds."""
        same_tests = (wanted.negative, wanted.max_then, wanted.significance) == (False, 1, RuleFilter.significance)
        return wanted.folds and same_tests

    def to_arrays(self) -> dict[str, Any]:
        """Plain values for storing, with the singles and only those other itemsets that the rules need."""
        rules, itemsets = self.rules, self.rules.itemsets
        kept = _with_subsets(itemsets, rules.both) | (itemsets.parents == EMPTY)
        numbers = np.flatnonzero(kept)
        sides = np.searchsorted(numbers, [rules.both, rules.left, rules.right]).astype(np.int32)
        ours = {"sides": sides, "numbers": self.numbers, "hidden": dict(self.hidden)}
        return itemsets.keep(kept).to_arrays(with_lattice=True) | ours

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        sides, numbers, hidden = map(arrays.pop, ("sides", "numbers", "hidden"))
        return cls(Rules.positive(Itemsets.from_arrays(arrays), *sides), numbers, Counter(hidden))


def _bundled(rules: Rules, excess: Floats) -> tuple[Rules, Ints]:
    """The rules in order of strength, and their bundles. The rules of one itemset are equally strong."""
    from rulestream.rules.association.folding import fold

    itemsets = rules.itemsets
    keys = 2 * rules.both + rules.negated
    best = np.zeros(2 * len(itemsets.counts))
    np.maximum.at(best, keys, excess)
    # The items that are bought beyond chance: so a triple leads a bundle if most holders of its pairs have all three.
    order = _in_order(rules.without_giants(), best[keys] * itemsets.sizes[rules.both])
    rules, keys = rules[order], keys[order]

    first_of = np.empty(len(best), np.int32)
    first_of[keys[::-1]] = np.arange(len(keys))[::-1]
    numbers = first_of[keys]
    firsts = np.flatnonzero((numbers == np.arange(len(keys))) & ~rules.negated)
    items, offsets = itemsets.contents(rules.both[firsts])
    pairs = (pair for pair in itemsets.nested if all(name in itemsets.singles for name in pair))
    nested = itemsets.items[[itemsets.singles[name] for pair in pairs for name in pair]]
    numbers[firsts] = firsts[fold(items, offsets, best[keys[firsts]], nested)]
    return rules, numbers[numbers]


def _in_order(rules: Rules, strength: Floats) -> Ints:
    """The strongest first, and then the most confident. Names settle ties, as numbers depend on how records came."""
    # Of two items that avoid each other, the rarer says more on the left, although that rule is the less confident.
    doubt = np.where(rules.negated, rules.confidence, -rules.confidence)
    keys = -strength * (1 - 1e-7 * doubt)  # one key sorts many times faster than two
    order = np.argsort(keys)
    if len(places := tied(keys[order])):
        rows, names_of = order[places], rules.itemsets.names_of
        names = names_of(rules.left[rows]), names_of(rules.right[rows]), rules.negated[rows].tolist()
        order[places] = [entry[-1] for entry in sorted(zip(keys[rows].tolist(), *names, rows.tolist(), strict=True))]
    return order


def _with_subsets(itemsets: Itemsets, numbers: Ints) -> Bools:
    kept = np.zeros(len(itemsets.counts), np.bool_)
    while len(numbers):
        kept[numbers] = True
        subsets = itemsets.lattice.subsets[spans(itemsets.lattice.offsets[numbers], itemsets.sizes[numbers])]
        numbers = np.unique(subsets[~kept[subsets]])
    return kept
