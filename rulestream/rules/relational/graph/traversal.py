"""Following a rule's steps from one entity, without visiting any entity twice."""

from typing import NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.jit import borrowing_kernel, natural
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, edges_of
from rulestream.rules.relational.rules import MAX_STEPS

MOST_EDGES = 50_000
"""One step of one rule follows no more than this."""
LOOKUP = 8
"""Finding an entity's group costs about as much as following so many edges."""

STAMP, WORK, CUTS, DEPTH = range(4)
_ANY_NUMBER = MOST_EDGES


class Traversal(NamedTuple):
    """The paths followed so far, as a row for each depth. The next rule keeps the steps that it has in common."""

    entity: Ints
    parent: Ints
    size: Ints
    step: Ints
    copies: Ints
    """How many paths to one entity a depth keeps."""
    seen: Ints
    counters: Ints
    """The STAMP that `seen` counts from, the WORK in edges, the CUTS that limits made, and the DEPTH that is filled."""

    @classmethod
    def of(cls, graph: Adjacency, most_edges: int = MOST_EDGES) -> Self:
        entity, parent = np.empty((2, MAX_STEPS + 1, most_edges), np.int32)
        size, step, copies, counters = np.zeros((4, MAX_STEPS + 1), np.int64)
        return cls(entity, parent, size, step, copies, np.zeros(graph.wildcard, np.int64), counters)


@borrowing_kernel
def start_at(traversal: Traversal, entity: int) -> None:
    traversal.entity[0, 0], traversal.size[0], traversal.counters[DEPTH] = entity, 1, 0


@borrowing_kernel
def follow(graph: Adjacency, traversal: Traversal, steps: Ints, ways: int) -> int:
    """Follow the steps, and return the depth that holds the ends: each once, or once a path if `ways` is over 1."""
    length = 0
    while length < len(steps) and steps[length] != NONE:
        length += 1
    for depth in range(1, length + 1):
        # Of two paths to the last entity but one, at least one avoids any given end, if they are this short.
        spare = 2 if depth == 2 and length == 3 else _ANY_NUMBER
        copies = 1 if depth == length else spare
        if ways > 1 or depth == 1:
            copies = _ANY_NUMBER
        is_held = depth <= traversal.counters[DEPTH] and traversal.step[depth] == steps[depth - 1]
        if not is_held or traversal.copies[depth] != copies:
            traversal.step[depth], traversal.copies[depth], traversal.counters[DEPTH] = steps[depth - 1], copies, depth
            traversal.size[depth] = _advance(graph, traversal, depth, steps[depth - 1], copies)
    return length


@borrowing_kernel
def _advance(graph: Adjacency, traversal: Traversal, depth: int, step: int, copies: int) -> int:
    traversal.counters[STAMP] += _ANY_NUMBER + 1
    stamp, size, edges_left = traversal.counters[STAMP], 0, traversal.entity.shape[1]
    entities, parents, seen = traversal.entity[depth], traversal.parent[depth], traversal.seen
    for path in range(traversal.size[depth - 1]):
        at = traversal.entity[depth - 1, path]
        low, high = (0, 0) if depth > 1 and graph.hub[at] else edges_of(graph, at, step)
        if high - low > edges_left:
            high = low + edges_left
            traversal.counters[CUTS] += 1
        if low == high:
            continue
        edges_left -= high - low
        # The entities before `at` on this path, of which there are at most four.
        one = two = three = origin = traversal.entity[0, 0]
        above = path
        for level in range(depth - 1, 1, -1):
            above = traversal.parent[level, above]
            one, two, three = traversal.entity[level - 1, above], one, two
        for edge in range(low, high):
            end = graph.target[natural(edge)]
            times = max(seen[natural(end)], stamp)
            fresh = (times < stamp + copies) & (end != origin) & (end != one) & (end != two) & (end != three)
            seen[natural(end)] = times + fresh
            entities[natural(size)], parents[natural(size)] = end, path
            size += fresh
    traversal.counters[WORK] += len(entities) - edges_left + LOOKUP * traversal.size[depth - 1]
    return size
