"""Exact counts of every path of one or two facts, alone and with each head: once for each pair of entities."""

from dataclasses import dataclass, field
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
    edges: Ints = field(default_factory=_nothing)
    """The graph that was counted."""
    keys: Ints = field(default_factory=_nothing)
    """Sorted. Each packs a first step, a second step plus one, and a head plus one, so that 0 is none."""
    count: Ints = field(default_factory=_nothing)

    @classmethod
    def of(cls, edges: Ints, effort: Effort) -> "PathCounts":
        graph = Adjacency.of(edges, _entities(edges))
        groups = np.argsort(graph.step[: graph.first[graph.anyone]], kind="stable")
        parts = effort.map(lambda part: count_groups(graph, part), np.array_split(groups, _PARTS))
        return cls(edges)._plus(parts)

    def updated(self, edges: Ints, effort: Effort) -> "PathCounts":
        """The counts of another graph, from the paths through the facts in which the two differ."""
        gone, new = only_in(self.edges, edges), only_in(edges, self.edges)
        if len(gone) + len(new) > _WORTH_UPDATING * len(edges):
            return self.of(edges, effort)
        return self._changed(edges, gone, new, effort)

    def _changed(self, edges: Ints, gone: Ints, new: Ints, effort: Effort) -> "PathCounts":
        entities = max(_entities(edges), _entities(self.edges))
        before, after = offsets(self.edges, entities), offsets(edges, entities)
        hub: Bools = np.diff(after) > HUB
        if not np.array_equal(hub, np.diff(before) > HUB):
            return self.of(edges, effort)
        tasks: list[Any] = []
        for graph, first, changed, sign in ((self.edges, before, gone, -1), (edges, after, new, 1)):
            if len(facts := forwards(changed)):
                turn = np.zeros(len(graph), np.int32)
                turn[find(graph, facts)] = turn[find(graph, mirrored(facts))] = np.arange(1, len(facts) + 1)
                tasks += [(graph, first, hub, turn, part, sign) for part in np.array_split(np.flatnonzero(turn), 4)]
        return PathCounts(edges, self.keys, self.count)._plus(effort.map(lambda task: count_changes(*task), tasks))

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
        return PathCounts(self.edges, keys[order[starts[total != 0]]], total[total != 0])


def _entities(edges: Ints) -> int:
    return int(edges[-1] >> ENTITY_BITS + STEP_BITS) + 1 if len(edges) else 0
