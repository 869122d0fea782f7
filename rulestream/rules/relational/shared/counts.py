"""Exact counts of every path of one or two facts, alone and with each head: once for each pair of entities."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.relational.keys import find, run_starts
from rulestream.rules.relational.shared.adjacency import Adjacency
from rulestream.rules.relational.shared.counting import count_changes, count_groups, only_in
from rulestream.rules.relational.shared.edges import (
    ENTITY_BITS,
    HUB,
    STEP_BITS,
    STEP_MASK,
    both_ways,
    forwards,
    mirrored,
    offsets,
)
from rulestream.rules.relational.shared.workers import Effort

_PARTS = 16
_WORTH_UPDATING = 0.03
"""When more than this share of the facts has changed, counting again is faster."""


def _nothing() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class PathCounts:
    facts: Ints = field(default_factory=_nothing)
    """Those that were counted, as they were given: in any order, and with repeats."""
    edges: Ints = field(default_factory=_nothing)
    keys: Ints = field(default_factory=_nothing)
    """Sorted. Each packs a first step, a second step plus one, and a head plus one, so that 0 is none."""
    count: Ints = field(default_factory=_nothing)

    def updated(self, facts: Ints, effort: Effort) -> "PathCounts":
        """The counts of another graph, from the paths through the facts in which the two differ."""
        edges, gone, new = self._difference(facts)
        entities = max(_entities(edges), _entities(self.edges))
        before, after = offsets(self.edges, entities), offsets(edges, entities)
        hub: Bools = np.diff(after) > HUB
        if len(gone) + len(new) > _WORTH_UPDATING * len(edges) or not np.array_equal(hub, np.diff(before) > HUB):
            return PathCounts(facts, edges)._plus(_from_nothing(edges, effort))
        tasks: list[Any] = []
        for graph, first, changed, sign in ((self.edges, before, gone, -1), (edges, after, new, 1)):
            if len(changed):
                places = np.stack([find(graph, ends) for ends in (forwards(changed), mirrored(forwards(changed)))])
                turn = np.zeros(len(graph), np.int32)
                turn[places] = np.arange(1, places.shape[1] + 1)
                tasks += [
                    (graph, first, hub, turn, part, sign) for part in np.array_split(np.sort(places, axis=None), 4)
                ]
        return replace(self, facts=facts, edges=edges)._plus(effort.map(lambda task: count_changes(*task), tasks))

    def _difference(self, facts: Ints) -> tuple[Ints, Ints, Ints]:
        """All their edges, those that have gone, and those that are new."""
        if len(self.edges) and np.array_equal(facts[: len(self.facts)], self.facts):  # facts were only added
            new = both_ways(facts[len(self.facts) :])
            new = new[find(self.edges, new) < 0]
            return np.insert(self.edges, np.searchsorted(self.edges, new), new), _nothing(), new
        edges = both_ways(facts)
        return edges, only_in(self.edges, edges), only_in(edges, self.edges)

    def rules(self, min_count: int) -> tuple[Ints, Ints, Ints, Ints]:
        """The head, the two steps, the count and the body's count of each rule that held this often."""
        first, second = self.keys >> 2 * STEP_BITS, (self.keys >> STEP_BITS & STEP_MASK) - 1
        head = (self.keys & STEP_MASK) - 1
        body = np.maximum.accumulate(np.where(head < 0, np.arange(len(head)), 0))  # it sorts before its rules
        kept = (head >= 0) & (self.count >= min_count)
        return head[kept], np.stack([first, second], axis=1)[kept], self.count[kept], self.count[body[kept]]

    def _plus(self, parts: list[tuple[Ints, Ints]]) -> "PathCounts":
        keys, count = (np.concatenate(column) for column in zip((self.keys, self.count), *parts, strict=True))
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(run_starts(keys[order]))
        total = np.add.reduceat(count[order], starts)
        return replace(self, keys=keys[order[starts[total != 0]]], count=total[total != 0])


def _from_nothing(edges: Ints, effort: Effort) -> list[tuple[Ints, Ints]]:
    graph = Adjacency.of(edges, _entities(edges))
    groups = np.argsort(graph.step[: graph.first[graph.anyone]], kind="stable")
    return effort.map(lambda part: count_groups(graph, part), np.array_split(groups, _PARTS))


def _entities(edges: Ints) -> int:
    return int(edges[-1] >> ENTITY_BITS + STEP_BITS) + 1 if len(edges) else 0
