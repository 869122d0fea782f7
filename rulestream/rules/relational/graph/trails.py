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

CLOCK, WORK, CUTS, HELD = range(4)
_ANY_NUMBER = MOST_EDGES


class Trail(NamedTuple):
    """The paths followed so far, as a row for each depth. The next rule keeps the steps that it has in common."""

    entity: Ints
    parent: Ints
    size: Ints
    step: Ints
    copies: Ints
    """How many paths to one entity a depth keeps."""
    seen: Ints
    tally: Ints
    """By CLOCK, WORK, CUTS and HELD, which is the depth that is filled."""

    @classmethod
    def through(cls, graph: Adjacency, most_edges: int = MOST_EDGES) -> Self:
        entity, parent = np.empty((2, MAX_STEPS + 1, most_edges), np.int32)
        size, step, copies, tally = np.zeros((4, MAX_STEPS + 1), np.int64)
        return cls(entity, parent, size, step, copies, np.zeros(graph.anyone, np.int64), tally)


@borrowing_kernel
def start_at(trail: Trail, entity: int) -> None:
    trail.entity[0, 0], trail.size[0], trail.tally[HELD] = entity, 1, 0


@borrowing_kernel
def follow(graph: Adjacency, trail: Trail, steps: Ints, ways: int) -> int:
    """Returns the depth that holds the ends: each once or, if more `ways` are wanted, once for every path to it."""
    length = 0
    while length < len(steps) and steps[length] != NONE:
        length += 1
    for depth in range(1, length + 1):
        # Of two paths to the last entity but one, at least one avoids any given end, if they are this short.
        spare = 2 if depth == 2 and length == 3 else _ANY_NUMBER
        copies = _ANY_NUMBER if ways > 1 or depth == 1 else 1 if depth == length else spare
        is_held = depth <= trail.tally[HELD] and trail.step[depth] == steps[depth - 1]
        if not is_held or trail.copies[depth] != copies:
            trail.step[depth], trail.copies[depth], trail.tally[HELD] = steps[depth - 1], copies, depth
            trail.size[depth] = _advance(graph, trail, depth, steps[depth - 1], copies)
    return length


@borrowing_kernel
def _advance(graph: Adjacency, trail: Trail, depth: int, step: int, copies: int) -> int:
    trail.tally[CLOCK] += _ANY_NUMBER + 1
    clock, size, room = trail.tally[CLOCK], 0, trail.entity.shape[1]
    entities, parents, seen = trail.entity[depth], trail.parent[depth], trail.seen
    for path in range(trail.size[depth - 1]):
        at = trail.entity[depth - 1, path]
        low, high = (0, 0) if depth > 1 and graph.hub[at] else edges_of(graph, at, step)
        if high - low > room:
            high = low + room
            trail.tally[CUTS] += 1
        if low == high:
            continue
        room -= high - low
        # The entities before `at` on this path, of which there are at most four.
        one = two = three = origin = trail.entity[0, 0]
        above = path
        for level in range(depth - 1, 1, -1):
            above = trail.parent[level, above]
            one, two, three = trail.entity[level - 1, above], one, two
        for edge in range(low, high):
            end = graph.target[natural(edge)]
            times = max(seen[natural(end)], clock)
            fresh = (times < clock + copies) & (end != origin) & (end != one) & (end != two) & (end != three)
            seen[natural(end)] = times + fresh
            entities[natural(size)], parents[natural(size)] = end, path
            size += fresh
    trail.tally[WORK] += len(entities) - room + LOOKUP * trail.size[depth - 1]
    return size
