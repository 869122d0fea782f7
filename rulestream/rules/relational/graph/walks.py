"""Kernels that propose paths by random walks, and try them on a sample."""

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, all_edges, edges_of, hashed, holds
from rulestream.rules.relational.graph.traversal import CUTS, WORK, Traversal, follow, start_at
from rulestream.rules.relational.rules import MAX_STEPS

WALKS = 200
PATHS_PER_FACT = 48
_BACK = 2


def meeting_places(graph: Adjacency) -> Ints:
    """For each entity and length of walk from an object: the fact that last came, the entity before, and the steps."""
    return np.full((graph.wildcard, _BACK, 2 + _BACK), NONE, np.int32)


@kernel
def meetings(graph: Adjacency, reached: Ints, facts: Ints, subjects: Ints, objects: Ints, seed: int) -> Ints:
    """The steps of long paths between the ends of each fact, found where walks from the two ends meet.

    `reached` serves any number of calls, as long as they give different numbers to their `facts`.
    """
    found, size = np.empty((len(subjects) * PATHS_PER_FACT, MAX_STEPS), np.int32), 0
    entities, steps = np.empty(MAX_STEPS + 1, np.int64), np.empty(MAX_STEPS, np.int32)
    for fact in range(len(subjects)):
        subject, object, begin = subjects[fact], objects[fact], size
        for walk in range(WALKS):
            draw = (seed + fact) * 2 * WALKS + walk
            for depth in range(_walk(graph, object, subject, _BACK, draw, entities, steps)):
                way = reached[entities[depth + 1], depth]
                way[0], way[1], way[2], way[3] = facts[fact], entities[1], steps[depth] ^ 1, steps[0] ^ 1
        for walk in range(WALKS):
            draw = (seed + fact) * 2 * WALKS + WALKS + walk
            for out in range(1, 1 + _walk(graph, subject, object, MAX_STEPS - _BACK, draw, entities, steps)):
                for back in range(1, _BACK + 1):
                    way = reached[entities[out], back - 1]
                    if way[0] != facts[fact] or out + back < 3 or size == begin + PATHS_PER_FACT:
                        continue
                    if back == 1 or not _among(entities, out, way[1]):
                        for place in range(MAX_STEPS):
                            onward = way[2 + place - out] if out <= place < out + back else NONE
                            found[size, place] = steps[place] if place < out else onward
                        size += _is_new(found, begin, size)
    return found[:size]


@borrowing_kernel
def _walk(graph: Adjacency, start: int, avoided: int, length: int, draw: int, entities: Ints, steps: Ints) -> int:
    """Take a random walk, and return the number of its steps."""
    entities[0] = start
    for depth in range(length):
        low, high = all_edges(graph, entities[depth])
        edge = low + ((hashed(draw * MAX_STEPS + depth) * (high - low)) >> 31)
        end = graph.target[edge]
        if end == avoided or graph.hub[end] or _among(entities, depth, end):
            return depth
        entities[depth + 1], steps[depth] = end, graph.step[graph.mirror[edge]] ^ 1
    return length


@borrowing_kernel
def _among(values: Ints, size: int, wanted: int) -> bool:
    found = False
    for place in range(size):
        found |= values[place] == wanted
    return found


@borrowing_kernel
def _is_new(rows: Ints, begin: int, row: int) -> bool:
    for other in range(begin, row):
        same = True
        for place in range(MAX_STEPS):
            same &= rows[other, place] == rows[row, place]
        if same:
            return False
    return True


@kernel
def trials(
    graph: Adjacency, traversal: Traversal, head: int, paths: Ints, starts: Ints, ends: Ints, work: int
) -> Floats:
    """Each path answers the questions that these facts of the head would, until its work is done.

    Its row has the questions tried, those that it answered, its chances of naming the right end first, and its work.
    """
    results = np.zeros((len(paths), 4))
    for row in range(len(paths)):
        traversal.counters[WORK] = 0
        for fact in range(len(starts)):
            start_at(traversal, starts[fact])
            depth = follow(graph, traversal, paths[row], wide(1))
            found = traversal.entity[depth, : traversal.size[depth]]
            results[row, 0] += 1
            results[row, 1] += len(found) > 0
            if _among(found, len(found), ends[fact]):
                results[row, 2] += 1 / (1 + len(found) - _stated(graph, starts[fact], head, found))
            if traversal.counters[WORK] > work:
                break
        results[row, 3] = traversal.counters[WORK]
    return results


@kernel
def sampled_counts(graph: Adjacency, traversal: Traversal, heads: Ints, paths: Ints, seed: int, work: int) -> Floats:
    """For each rule: its count, its body's count, and whether they are scaled up from some of the starts."""
    results = np.zeros((len(paths), 3))
    for row in range(len(paths)):
        low, high = edges_of(graph, graph.wildcard, paths[row, 0] ^ 1)
        traversal.counters[WORK] = traversal.counters[CUTS] = tried = 0
        while tried < high - low and traversal.counters[WORK] <= work:
            start = graph.target[low + (seed + tried * 2_654_435_761) % (high - low)]  # a prime visits each once
            start_at(traversal, start)
            depth = follow(graph, traversal, paths[row], wide(1))
            results[row, 0] += _stated(graph, start, 2 * heads[row], traversal.entity[depth, : traversal.size[depth]])
            results[row, 1] += traversal.size[depth]
            tried += 1
        for column in range(2):
            results[row, column] *= (high - low) / max(tried, 1)
        results[row, 2] = tried < high - low or traversal.counters[CUTS] > 0
    return results


@borrowing_kernel
def _stated(graph: Adjacency, start: int, step: int, ends: Ints) -> int:
    low, high = edges_of(graph, start, step)
    stated = 0
    for end in ends:
        stated += holds(graph, low, high, end)
    return stated
