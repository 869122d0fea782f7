"""Why a fact was not inferred: a strong rule that would give it, but for one premise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from rulestream.ontology.constraints import ConstraintChecker
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.rules import HornRules

MOST_NEAR_MISSES = 10
"""Of the rules that are tried for a missing premise, and of the ways to try each."""


class NearMiss(NamedTuple):
    rule: int
    facts: list[int]
    """The premises that are stated."""
    missing: tuple[int, int, int]


@dataclass(frozen=True)
class PremiseFinder:
    rules: HornRules
    neighbours: Callable[[int, int], dict[int, int]]
    """The entities that a stated step leads to from an entity, each with its fact."""
    checker: ConstraintChecker

    def near_misses(self, rows: Ints, subject: int, object: int, fact: int) -> Iterator[NearMiss]:
        """Those of these plain rules that lack one premise, the strongest first, with no premise that is ruled out.

        The stated premises must single the missing one out: one of many that would serve is about an arbitrary entity.
        """
        weight, length = self.rules.weight[rows], (self.rules.steps[rows] != NONE).sum(axis=1)
        # Of equal rules, the longer tells more: that a fact's inverse is missing is little news.
        for place in np.lexsort((-length, -weight))[:MOST_NEAR_MISSES]:
            steps = self.rules.steps[rows[place], : length[place]].tolist()
            for gap, step in enumerate(steps):
                starts = self._walks([subject], [], steps[:gap])
                ends = self._walks([object], [], [back ^ 1 for back in reversed(steps[gap + 1 :])])
                ways = list(islice(product(starts, ends), MOST_NEAR_MISSES))
                found: dict[tuple[int, int, int], list[int]] = {}
                for (start, before), (end, after) in ways if len(ways) < MOST_NEAR_MISSES else ():
                    missing = (end[-1], step // 2, start[-1]) if step % 2 else (start[-1], step // 2, end[-1])
                    if set(start) & set(end) or fact in before + after:
                        continue
                    if not len(self.checker.violations(*np.array(missing)[:, None]).candidate):
                        found.setdefault(missing, before + after[::-1])
                if len(found) == 1:
                    [(missing, facts)] = found.items()
                    yield NearMiss(rows.item(place), facts, missing)

    def _walks(self, entities: list[int], facts: list[int], steps: list[int]) -> Iterator[tuple[list[int], list[int]]]:
        """The entities and the stated facts on some ways of going on by these steps."""
        if not steps:
            yield entities, facts
            return
        for entity, fact in islice(self.neighbours(entities[-1], steps[0]).items(), MOST_NEAR_MISSES):
            if entity not in entities:
                yield from self._walks([*entities, entity], [*facts, fact], steps[1:])
