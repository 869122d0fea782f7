"""First-order rules by beam search: a row is a pair of entities, and conditions are its paths, types and roles."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.rules.arrays import Bools, Index, Ints
from rulestream.rules.classification.bitmaps import build_bitmaps
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.search import Parameters, cover, fits_of
from rulestream.rules.classification.tuning import Cell, Resources, tune
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.keys import distinct, greatest, run_starts
from rulestream.rules.relational.paths import links_in
from rulestream.rules.relational.roles import Roles
from rulestream.rules.relational.rules import HornRules, Rule, role_of, steps_of

PATH, ROLE, SUBJECT_TYPE, OBJECT_TYPE = range(4)
MIN_HITS = 5
TUNED_HEADS = 10
MOST_HEADS = 200
"""Only the commonest are searched."""
MOST_CELLS = 200_000_000
"""Of pairs by features, for one head. Past it, only the features that hold most often with the head are tried."""
MOST_FEATURES = 1000


class Problem(NamedTuple):
    head: int
    examples: Examples
    positive: Bools


class Pairs:
    """The pairs of entities that a path joins. A feature is a kind and up to two numbers, and is named by its place."""

    def __init__(self, stated: Graph) -> None:
        self._schema = stated.schema
        start, end, first, second = links_in(stated)
        fresh = run_starts(start) | run_starts(end)
        self._size, each = int(fresh.sum()), np.arange(fresh.sum())
        holder, role = Roles(stated).of_pairs(start[fresh], end[fresh])
        parts: dict[int, tuple[Ints | int, ...]] = {
            PATH: (np.cumsum(fresh) - 1, first, second),
            ROLE: (holder, role, NONE),
            SUBJECT_TYPE: (each, stated.type[start[fresh]], NONE),
            OBJECT_TYPE: (each, stated.type[end[fresh]], NONE),
        }
        kinds = (np.broadcast_arrays(pair, kind, *numbers) for kind, (pair, *numbers) in parts.items())
        table = np.hstack([np.array(columns, np.int32) for columns in kinds])
        self._pair, *columns = table[:, table[2] != NONE]
        example, self._feature = distinct(*columns)
        self._features, self._holders = np.stack(columns, axis=1)[example], Index(self._feature, len(example))

    def problems(self) -> Iterator[Problem]:
        """For each head that is stated often enough: the pairs that a promising path joins, and their features."""
        kind, first, second = self._features.T
        heads = np.flatnonzero((kind == PATH) & (first % 2 == 0) & (second == NONE))
        heads = heads[greatest(self._holders.sizes[heads], 2 * MIN_HITS, MOST_HEADS)]
        for stated in heads.tolist():
            positive, joined = np.zeros((2, self._size), np.bool_)
            positive[self._pair[self._holders[stated]]] = True
            hits = np.bincount(self._feature[positive[self._pair]], minlength=len(self._features))
            hits[stated] = 0
            promising = greatest(hits, MIN_HITS, min(MOST_FEATURES, MOST_CELLS // self._size))
            held = {str(feature): self._pair[self._holders[feature]] for feature in promising.tolist()}
            for feature in promising[kind[promising] == PATH]:
                joined[held[str(feature)]] = True
            rows = np.flatnonzero(joined)
            if MIN_HITS <= positive[rows].sum() < len(rows):
                examples = Examples(self._size, items=held, absences=False)
                yield Problem(int(first[stated]) // 2, examples[rows], positive[rows])

    def search(self, parameters: Parameters, per_head: int) -> HornRules:
        """The conjunctions that covering finds, and their beginnings. Those with no path are left out."""
        found, fits = set(), fits_of(1, [parameters])
        for head, examples, positive in self.problems():
            bitmaps, (conditions,) = build_bitmaps(examples, positive, [np.ones(examples.size, np.bool_)])
            lists = cover(CpuBackend(bitmaps, fits), fits, per_head, lambda rule, *_: rule[:, 0] >= MIN_HITS)
            for rule in lists.rules[0].tolist():
                features = [int(conditions[number].column) for number in rule if number != NONE]
                found |= {(head, *sorted(features[:size])) for size in range(2, len(features) + 1)}
        return HornRules.of(list(filter(None, (self._rule(head, features) for head, *features in sorted(found)))))

    def tune(self, per_head: int, resources: Resources) -> list[Cell]:
        """One choice of parameters for all heads, from the most common ones."""
        common = nlargest(TUNED_HEADS, self.problems(), key=lambda problem: problem.positive.sum())
        if not common:
            raise RulestreamError(f"no predicate is stated often enough to tune on; one needs {2 * MIN_HITS} facts")
        return tune([problem[1:] for problem in common], per_head, Objective(), resources)

    def _rule(self, head: int, features: Sequence[int]) -> Rule | None:
        schema, parts = self._schema, self._features[features].tolist()
        paths = sorted((steps_of(schema, steps) for kind, *steps in parts if kind == PATH), key=len, reverse=True)
        roles = tuple(role_of(schema, number) for kind, number, _ in parts if kind == ROLE)
        types = {kind: schema.types[number] for kind, number, _ in parts if kind in (SUBJECT_TYPE, OBJECT_TYPE)}
        if not paths:
            return None
        along = types.get(SUBJECT_TYPE), *[None] * (len(paths[0]) - 1), types.get(OBJECT_TYPE)
        return Rule(schema.predicates[head], paths[0], along, roles, links=tuple(paths[1:]))
