"""Exact counts of every path of one or two facts, alone and with each head: once for each pair of entities."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.relational.graph.adjacency import Adjacency
from rulestream.rules.relational.graph.counting import count_changes, count_groups, only_in
from rulestream.rules.relational.graph.edges import (
    HUB,
    SOURCE_SHIFT,
    STEP_BITS,
    STEP_MASK,
    both_ways,
    forwards,
    mirrored,
    offsets,
)
from rulestream.rules.relational.graph.workers import SearchBudget
from rulestream.rules.relational.keys import find, run_starts

MAX_COUNTS = 6_000_000
_PARTS = 16
_WORTH_UPDATING = 0.03
"""When more than this share of the facts has changed, counting again is faster."""


class TooManyCountsError(Exception):
    """A graph has more than `MAX_COUNTS`. That depends on the graph alone, and not on how it was counted."""


def _no_keys() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class PathCounts:
    facts: Ints = field(default_factory=_no_keys)
    """Those that were counted, as they were given: in any order, and with repeats."""
    edges: Ints = field(default_factory=_no_keys)
    keys: Ints = field(default_factory=_no_keys)
    """Sorted. Each packs a first step, a second step plus one, and a head plus one, so that 0 is none."""
    count: Ints = field(default_factory=_no_keys)

    def updated(self, facts: Ints, effort: SearchBudget) -> "PathCounts":
        """The counts of another graph, from the paths through the facts in which the two differ."""
        edges, gone, new = self._difference(facts)
        entities = max(_entities(edges), _entities(self.edges))
        before, after = offsets(self.edges, entities), offsets(edges, entities)
        hub: Bools = np.diff(after) > HUB
        if len(gone) + len(new) > _WORTH_UPDATING * len(edges) or not np.array_equal(hub, np.diff(before) > HUB):
            return _recounted(facts, edges, effort)
        tasks: list[Any] = []
        for graph, first, changed, sign in ((self.edges, before, gone, -1), (edges, after, new, 1)):
            if len(changed):
                places = np.stack([find(graph, ends) for ends in (forwards(changed), mirrored(forwards(changed)))])
                turn = np.zeros(len(graph), np.int32)
                turn[places] = np.arange(1, places.shape[1] + 1)
                tasks += [
                    (graph, first, hub, turn, part, sign, MAX_COUNTS // _PARTS)
                    for part in np.array_split(np.sort(places, axis=None), 4)
                ]
        parts = effort.map(lambda task: count_changes(*task), tasks)
        if any(len(keys) > MAX_COUNTS // _PARTS for keys, _ in parts):
            return _recounted(facts, edges, effort)
        return replace(self, facts=facts, edges=edges)._plus(parts)

    def _difference(self, facts: Ints) -> tuple[Ints, Ints, Ints]:
        """All their edges, those that have gone, and those that are new."""
        if len(self.edges) and np.array_equal(facts[: len(self.facts)], self.facts):  # facts were only added
            new = both_ways(facts[len(self.facts) :])
            new = new[find(self.edges, new) < 0]
            return np.insert(self.edges, np.searchsorted(self.edges, new), new), new[:0], new
        edges = both_ways(facts)
        return edges, only_in(self.edges, edges), only_in(edges, self.edges)

    def rules(self, min_count: int) -> tuple[Ints, Ints, Ints, Ints]:
        """The head, the two steps, the count and the body's count of each rule that held this often."""
        is_body = (self.keys & STEP_MASK) == 0
        kept, bodies = np.flatnonzero(~is_body & (self.count >= min_count)), np.flatnonzero(is_body)
        keys, body = self.keys[kept], bodies[np.searchsorted(bodies, kept) - 1]  # it sorts before its rules
        steps = np.stack([keys >> (2 * STEP_BITS), (keys >> STEP_BITS & STEP_MASK) - 1], axis=1, dtype=np.int32)
        return (keys & STEP_MASK).astype(np.int32) - 1, steps, self.count[kept], self.count[body]

    def _plus(self, parts: list[tuple[Ints, Ints]]) -> "PathCounts":
        keys, count = (np.concatenate(column) for column in zip((self.keys, self.count), *parts, strict=True))
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(run_starts(keys[order]))
        total = np.add.reduceat(count[order], starts)
        if np.count_nonzero(total) > MAX_COUNTS:
            raise TooManyCountsError
        return replace(self, keys=keys[order[starts[total != 0]]], count=total[total != 0])


def _recounted(facts: Ints, edges: Ints, effort: SearchBudget) -> PathCounts:
    """Parts with more than their share of the counts are done again one at a time, so that memory stays bounded."""
    graph = Adjacency.of(edges, _entities(edges))
    owner, step = (column[: graph.first[graph.wildcard]] for column in (graph.owner, graph.step))
    # By step, so that parts have few counts in common; but a hub's groups together, so that it is indexed once.
    parts = np.array_split(np.argsort(np.where(graph.hub[owner], -1, step), kind="stable"), _PARTS)
    found = effort.map(lambda part: count_groups(graph, part, MAX_COUNTS // _PARTS), parts)
    large = [part for part, (keys, _) in zip(parts, found, strict=True) if len(keys) > MAX_COUNTS // _PARTS]
    counts = PathCounts(facts, edges)._plus([part for part in found if len(part[0]) <= MAX_COUNTS // _PARTS])
    del found
    for part in large:
        keys, count = count_groups(graph, part, MAX_COUNTS + 1)
        if np.count_nonzero(count) > MAX_COUNTS:
            raise TooManyCountsError
        counts = counts._plus([(keys, count)])
    return counts


def _entities(edges: Ints) -> int:
    return int(edges[-1] >> SOURCE_SHIFT) + 1 if len(edges) else 0
