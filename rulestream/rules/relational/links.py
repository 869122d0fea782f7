"""Which paths of one or two stated facts lead from one entity to another."""

import numpy as np

from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.keys import distinct, key_of
from rulestream.rules.relational.paths import Edges


def links_in(graph: Graph) -> tuple[Ints, Ints, Ints, Ints]:
    """The start, end, first step and second step, or NONE, of each kind of path: once each, in that order."""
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
