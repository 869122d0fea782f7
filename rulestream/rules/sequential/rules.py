"""Sequential rules: a pattern's last event follows the others. Reading them needs numpy alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.association.itemsets import EMPTY
from rulestream.rules.association.rules import Rules
from rulestream.rules.fisher import significant
from rulestream.rules.measures import measure_named
from rulestream.rules.sequential.patterns import Patterns

OWN_MEASURES = ("delay", "probability")
PLAUSIBLE = 0.05
"""A rule that fails a test at this level, with no correction for the number of rules, is tested no further."""
NEARLY_ALWAYS = 0.9
"""An event in this share of the sequences can hardly be made likelier, so only its order is judged."""
_NEED_A_TRUE_TABLE = ("odds_ratio", "mutual_information")


@dataclass(frozen=True, eq=False)
class SequentialRules(Rules):
    itemsets: Patterns

    @classmethod
    def of(cls, patterns: Patterns, ends: Ints | None = None) -> Self:
        ends = patterns.rule_ends() if ends is None else ends
        return cls.positive(patterns, ends, patterns.parents[ends], patterns.singles_of(ends))

    def measure(self, name: str) -> Floats:
        patterns = self.itemsets
        name = measure_named(name, "improvement", *OWN_MEASURES)
        own = {"delay": patterns.delays, "probability": patterns.probabilities, "p_value": patterns.p_values}
        if name in own:
            return np.full(len(self), np.nan) if (values := own[name]) is None else values[self.both]
        if name == "improvement":  # a rule with one event on the left improves on nothing
            return np.minimum(super().measure(name), self.confidence)
        # A sequence with both sides in the wrong order is in two cells of the table, which may leave the last below 0.
        undefined = (self.table.cells()[3] < 0) & (name in _NEED_A_TRUE_TABLE)
        return np.where(undefined, np.nan, super().measure(name))

    def by_occasion(self) -> Self:
        """The same rules, counted by occasions where those differ from sequences."""
        patterns = self.itemsets
        if patterns.occasions is None:
            return self
        recounted = replace(patterns, counts=patterns.occasions, occasions=None)
        vars(recounted).update(lattice=patterns.lattice, sizes=patterns.sizes)
        return replace(self, itemsets=recounted)

    def plausible(self) -> Bools:
        """Whether order may explain each rule's last step, or its left side may foretell the outcome."""
        patterns = self.itemsets
        assert patterns.p_values is not None
        if patterns.outcome:  # what makes it rarer than it is overall is no warning, whatever it tells at its stage
            is_likelier = self.table.lift_at_least(1) | bool(patterns.within)
            return np.asarray((patterns.p_values[self.both] <= PLAUSIBLE) & is_likelier)
        # An ending follows everything, even what makes it rarer. Lift tells that, unless it is bound to be below 1.
        has_no_lift = (self.table.right >= NEARLY_ALWAYS * patterns.records) | bool(patterns.within)
        ordered = patterns.p_values[patterns.last_steps(self.both)] <= PLAUSIBLE
        return np.asarray(ordered & (has_no_lift | self.table.lift_at_least(1)))

    def significant(self, level: float) -> Bools:
        return (self.measure("p_value") <= level) & self.beats_shorter(level)

    def beats_shorter(self, level: float) -> Bools:
        """Whether each rule passes a Fisher test against every rule with one event fewer on the left."""
        passing, rules = np.ones(len(self), np.bool_), self.by_occasion()
        for rows, general in rules._generalisations(passing):
            both, left = rules.table.both[rows].astype(np.float64), rules.table.left[rows]
            others = np.maximum(general.table.left - left, 0)
            hits = np.clip(general.table.both - both, 0, others)
            passing[rows] = significant(both, left - both, hits, others - hits, level)
        return passing

    def shorter(self) -> Iterator[tuple[Ints, Self]]:
        """For each place on the left: the rows that have one, and their rules without its event."""
        return self._generalisations(np.ones(len(self), np.bool_))

    def _generalisations(self, wanted: Bools) -> Iterator[tuple[Ints, Self]]:
        patterns = self.itemsets
        sizes = patterns.sizes[self.left]
        for position in range(sizes.max(initial=0)):
            rows = np.flatnonzero(wanted & (sizes > max(position, 1)))
            both = patterns.without(self.both[rows], position)
            if len(rows := rows[both != EMPTY]):
                both = both[both != EMPTY]
                yield rows, self.positive(patterns, both, patterns.parents[both], self.right[rows])
