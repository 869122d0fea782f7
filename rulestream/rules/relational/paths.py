"""Paths through a graph. A step is a predicate followed forwards (2p) or backwards (2p + 1)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rulestream.rules.arrays import Bools, Index, Ints
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.keys import distinct, key_of

PATHS_PER_DOCUMENT = 2_000_000


def step_numbers(predicates: Ints) -> Ints:
    """From a table that renumbers predicates, one that renumbers steps."""
    return np.append(np.stack([2 * predicates[:-1], 2 * predicates[:-1] + 1], axis=1), NONE)


def hubs(graph: Graph) -> Bools:
    """The entities that no path goes through, which keeps each document within `PATHS_PER_DOCUMENT`."""
    degree = np.bincount(np.concatenate([graph.subject, graph.object]), minlength=len(graph.type))
    return np.asarray(degree * np.bincount(graph.document, degree)[graph.document] > PATHS_PER_DOCUMENT)


@dataclass(frozen=True)
class Paths:
    """Paths of one length, as a column for each entity visited and each edge taken."""

    entities: list[Ints]
    edges: list[Ints]

    def __getitem__(self, chosen: Bools | Ints) -> Self:
        return type(self)([column[chosen] for column in self.entities], [column[chosen] for column in self.edges])


class Edges:
    """Each fact between two entities, once in each direction."""

    def __init__(self, graph: Graph, usable: Bools | None = None) -> None:
        facts = np.flatnonzero((graph.subject != graph.object) & (True if usable is None else usable))
        used = graph.where(facts)
        self.fact = np.concatenate([facts, facts])
        self.source = np.concatenate([used.subject, used.object])
        self.target = np.concatenate([used.object, used.subject])
        self.step = np.concatenate([2 * used.predicate, 2 * used.predicate + 1])
        self.leaving = Index(self.source, len(graph.type))
        self.leaving.sizes[hubs(used)] = 0

    def paths(self) -> Paths:
        return Paths([self.source, self.target], [np.arange(len(self.fact))])

    def onward(self, paths: Paths) -> tuple[Ints, Ints]:
        """Every pair of a path and an edge that leads from its end to an entity that it has not visited."""
        return self.unvisited(paths, *self.leaving.join(paths.entities[-1]))

    def unvisited(self, paths: Paths, path: Ints, edge: Ints) -> tuple[Ints, Ints]:
        target = self.target[edge]
        fresh = np.logical_and.reduce([target != visited[path] for visited in paths.entities[:-1]])
        return path[fresh], edge[fresh]

    def extend(self, paths: Paths, path: Ints, edge: Ints) -> Paths:
        before = paths[path]
        return Paths([*before.entities, self.target[edge]], [*before.edges, edge])


def links_in(graph: Graph) -> tuple[Ints, Ints, Ints, Ints]:
    """The start, end, first step and second step, or NONE, of each path of one or two facts: once each, sorted."""
    edges = Edges(graph)
    path, edge = edges.onward(edges.paths())
    start, first = (np.concatenate([column, column[path]], dtype=np.int32) for column in (edges.source, edges.step))
    end = np.concatenate([edges.target, edges.target[edge]], dtype=np.int32)
    second = np.concatenate([np.full(len(edges.step), NONE), edges.step[edge]], dtype=np.int32)
    del path, edge
    once, _ = distinct(start, end, first, second)
    return start[once], end[once], first[once], second[once]


def links_hold(graph: Graph, links: Ints, start: Ints, end: Ints) -> Bools:
    """Whether all of each row's links, which are pairs of steps padded with NONE, lead from its start to its end."""
    row, place = np.nonzero(links[:, ::2] != NONE)
    holds = np.ones(len(links), np.bool_)
    if len(row):
        asked = start[row], end[row], links[row, 2 * place], links[row, 2 * place + 1]
        keys = key_of(*map(np.append, asked, links_in(graph.where(graph.confidence > 0))))
        holds[row[~np.isin(keys[: len(row)], keys[len(row) :])]] = False
    return holds
