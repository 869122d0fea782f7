"""The kernels behind `PathCounts`: counting from nothing, and counting what some facts add."""

import numpy as np

from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, all_edges, lower_bound
from rulestream.rules.relational.graph.edges import ENTITY_BITS, ENTITY_MASK, SOURCE_SHIFT, STEP_BITS, STEP_MASK


@kernel
def _add(table: dict[int, int], first: int, second: int, head: int, amount: int) -> None:
    key = (first << STEP_BITS | (second + 1)) << STEP_BITS | (head + 1)
    table[key] = table.get(key, 0) + amount


@kernel
def _columns(table: dict[int, int]) -> tuple[Ints, Ints]:
    keys, count = np.empty(len(table), np.int64), np.empty(len(table), np.int64)
    for row, (key, amount) in enumerate(table.items()):
        keys[row], count[row] = key, amount
    return keys, count


@kernel
def count_groups(graph: Adjacency, groups: Ints, most: int) -> tuple[Ints, Ints]:
    """The paths that start with an edge of these groups. A mirror group names a last step and an end at once.

    Both kernels give up as soon as they have more than `most` counts.
    """
    table, none, target, mirror = {0: 0}, wide(NONE), graph.target, graph.mirror
    seen = np.full(len(graph.step), NONE, np.int32)
    latest, earlier = np.full(graph.wildcard, NONE, np.int32), np.empty(len(mirror), np.int32)
    chained = low = high = none
    for group in groups:
        source, first = graph.owner[group], wide(graph.step[group])
        if source != chained:  # its own facts, by their objects
            for edge in range(low, high):
                latest[target[edge]] = NONE
            low, high = all_edges(graph, source)
            for edge in range(low, high):
                if graph.step[mirror[edge]] & 1:
                    earlier[edge], latest[target[edge]] = latest[target[edge]], edge
            chained = wide(source)
        _add(table, first, none, none, wide(graph.start[group + 1] - graph.start[group]))
        for middle in target[graph.start[group] : graph.start[group + 1]]:
            fact = latest[middle]
            while fact != NONE:
                if graph.step[mirror[fact]] != first ^ 1:
                    _add(table, first, none, wide(graph.step[mirror[fact]] >> 1), wide(1))
                fact = earlier[fact]
            for onward in range(graph.first[middle], graph.first[middle if graph.hub[middle] else middle + 1]):
                second, pairs = wide(graph.step[onward]), 0
                for edge in range(graph.start[onward], graph.start[onward + 1]):
                    if seen[mirror[edge]] != group and target[edge] != source:
                        seen[mirror[edge]], fact = group, latest[target[edge]]
                        pairs += 1
                        while fact != NONE:
                            _add(table, first, second, wide(graph.step[mirror[fact]] >> 1), wide(1))
                            fact = earlier[fact]
                if pairs:
                    _add(table, first, second, none, pairs)
                    if len(table) > most:
                        return _columns(table)
        if len(table) > most:
            break
    return _columns(table)


@kernel
def count_changes(
    edges: Ints, first: Ints, hub: Bools, turn: Ints, changed: Ints, sign: int, most: int
) -> tuple[Ints, Ints]:
    """What each changed edge adds to the graph of those with an earlier `turn`, which is 0 for the unchanged.

    An edge counts the paths that start with it and, from their other end, those that end with it.
    """
    table, none, bodies, chained = {0: 0}, wide(NONE), {-1: 0}, NONE
    latest, earlier = np.full(len(hub), NONE, np.int32), np.empty(len(edges), np.int32)
    sibling = np.full(len(hub), NONE, np.int32)
    for change in changed:
        source, step = edges[change] >> SOURCE_SHIFT, _step(edges[change])
        middle, now, own = edges[change] & ENTITY_MASK, turn[change], first[source]
        if source != chained:  # its edges, by their ends; the changes are sorted, so those before `own` are stale
            for edge in range(own, first[source + 1]):
                earlier[edge], latest[edges[edge] & ENTITY_MASK] = latest[edges[edge] & ENTITY_MASK], edge
            chained = source
        has_siblings = _mark_siblings(edges, first, hub, turn, sibling, change)
        _add(table, step, none, none, sign)
        fact = latest[middle]
        while fact >= own:
            if turn[fact] < now and not _step(edges[fact]) & 1:
                _add(table, step, none, _step(edges[fact]) >> 1, sign)
            if turn[fact] < now and not step & 1:
                _add(table, _step(edges[fact]), none, step >> 1, sign)
            fact = earlier[fact]
        pairs, last = 0, first[middle + 1]
        for edge in range(first[middle], last):
            second, end = _step(edges[edge]), edges[edge] & ENTITY_MASK
            if turn[edge] < now and end != source:
                is_new = not hub[middle]
                if is_new and has_siblings:
                    is_new = not _joined(edges, first, turn, sibling, change, end, second ^ 1)
                pairs += is_new
                fact = latest[end]
                while fact >= own:
                    other, is_there, fact = _step(edges[fact]), turn[fact] < now, earlier[fact]
                    if is_there and is_new and other & 1:
                        _add(table, second ^ 1, step ^ 1, other >> 1, sign)
                    elif is_there and is_new:
                        _add(table, step, second, other >> 1, sign)
                    body = other << STEP_BITS | second  # a path beside the changed fact, which is its head
                    if is_there and not (step & 1 or hub[end]) and bodies.get(body, none) != change:
                        bodies[body] = change
                        _add(table, other, second ^ 1, step >> 1, sign)
            if pairs and (edge + 1 == last or _step(edges[edge + 1]) != second):
                _add(table, step, second, none, sign * pairs)
                _add(table, second ^ 1, step ^ 1, none, sign * pairs)
                pairs = 0
            if len(table) > most:
                return _columns(table)
    return _columns(table)


@borrowing_kernel
def _mark_siblings(edges: Ints, first: Ints, hub: Bools, turn: Ints, sibling: Ints, change: int) -> bool:
    """Mark the other entities that a path may reach by the changed edge's step, and return whether there are any."""
    group, found = edges[change] >> ENTITY_BITS, False
    edge = lower_bound(edges, first[group >> STEP_BITS], change, group << ENTITY_BITS)
    while edge < len(edges) and edges[edge] >> ENTITY_BITS == group:
        if turn[edge] < turn[change] and not hub[edges[edge] & ENTITY_MASK]:
            sibling[edges[edge] & ENTITY_MASK], found = change, True
        edge += 1
    return found


@borrowing_kernel
def _joined(edges: Ints, first: Ints, turn: Ints, sibling: Ints, change: int, end: int, step: int) -> bool:
    """Whether the step already leads from the end to a sibling of the changed edge."""
    group = end << STEP_BITS | step
    edge = lower_bound(edges, first[end], first[end + 1], group << ENTITY_BITS)
    while edge < first[end + 1] and edges[edge] >> ENTITY_BITS == group:
        if sibling[edges[edge] & ENTITY_MASK] == change and turn[edge] < turn[change]:
            return True
        edge += 1
    return False


@borrowing_kernel
def _step(edge: int) -> int:
    return edge >> ENTITY_BITS & STEP_MASK


@kernel
def only_in(these: Ints, those: Ints) -> Ints:
    """The difference of two sorted arrays."""
    found, size, place = np.empty_like(these), 0, 0
    for value in these:
        while place < len(those) and those[place] < value:
            place += 1
        if place == len(those) or those[place] != value:
            found[size] = value
            size += 1
    return found[:size]
