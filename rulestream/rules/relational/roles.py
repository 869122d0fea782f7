"""What else a document states of the ends of a path. That Y is some other place's country says more than its type.

A role is numbered 2s if step s leaves X, and 2s + 1 if it leaves Y, in each case for an entity other than X and Y.
"""

import numpy as np

from rulestream.rules.arrays import Bools, Index, Ints
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.keys import distinct, find, signature
from rulestream.rules.relational.paths import Edges

AS_SUBJECT, AS_OBJECT = 0, 3
"""Added to 4p, the roles p(X, _) and p(_, Y)."""


class Roles:
    def __init__(self, graph: Graph) -> None:
        edges = Edges(graph, graph.confidence > 0)
        example, group = distinct(edges.source, edges.step)
        self._entities, self._steps = len(graph.type), 2 * len(graph.schema.predicates)
        self._entity, self._step = edges.source[example], edges.step[example]
        self._only_target = np.where(np.bincount(group) == 1, edges.target[example], NONE)
        self._signature = np.zeros(self._entities, np.int64)
        np.bitwise_or.at(self._signature, self._entity, signature(2 * self._step))

    def of_pairs(self, start: Ints, end: Ints) -> tuple[Ints, Ints]:
        """Every pair's roles: the pair's place, and the role."""
        index, pairs, roles = Index(self._entity, self._entities), [], []
        for side, (entity, other) in enumerate([(start, end), (end, start)]):
            pair, row = index.join(entity)
            elsewhere = self._only_target[row] != other[pair]
            pairs.append(pair[elsewhere].astype(np.int32))
            roles.append((2 * self._step + side).astype(np.int32)[row[elsewhere]])
        return np.concatenate(pairs), np.concatenate(roles)

    def like_heads(self, start: Ints, end: Ints) -> Ints:
        """For each pair, a bound on its roles `AS_SUBJECT` and `AS_OBJECT`."""
        leaving, arriving = (np.bincount(self._entity[self._step % 2 == way], None, self._entities) for way in (0, 1))
        return np.asarray(leaving[start] + arriving[end])

    def signatures(self, start: Ints, end: Ints) -> Ints:
        """For each pair, the bits of all the roles that it may have."""
        return np.asarray(self._signature[start] | (self._signature[end] << 1))

    def hold(self, roles: Ints, start: Ints, end: Ints) -> Bools:
        """Whether each pair has all of a row of roles, which is padded with NONE."""
        pair, place = np.nonzero(roles != NONE)
        role, start, end = roles[pair, place], start[pair], end[pair]
        entity, other = np.where(role % 2, (end, start), (start, end))
        row = find(self._entity * self._steps + self._step, entity * self._steps + role // 2)
        fails = (row < 0) | (np.append(self._only_target, NONE)[row] == other)
        return np.asarray(np.bincount(pair[fails], minlength=len(roles)) == 0)
