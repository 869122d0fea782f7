"""The graph as kernels read it. A group is the edges that leave one entity by one step."""

from typing import Any, NamedTuple, Self, cast

import numpy as np

from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.jit import borrowing_kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.edges import (
    ENTITY_BITS,
    ENTITY_MASK,
    HUB,
    SOURCE_SHIFT,
    STEP_BITS,
    STEP_MASK,
    mirrored,
    packed,
)
from rulestream.rules.relational.keys import find, run_starts


class Adjacency(NamedTuple):
    """Adjacency lists. After the real entities comes a `wildcard`, whose group for a step has all that it leads to."""

    wildcard: int
    # One for each entity:
    first: Ints
    """Its first group."""
    hub: Bools
    # One for each group:
    owner: Ints
    step: Ints
    start: Ints
    """Its first edge."""
    # One for each edge:
    target: Ints
    mirror: Ints
    """The group of the same edge followed backwards."""

    @classmethod
    def of(cls, edges: Ints, entities: int) -> Self:
        """Each wide column is dropped as soon as it has served, since a graph may have millions of groups."""
        starts = run_starts(edges >> ENTITY_BITS)
        mirror = np.empty(len(edges), np.int32)
        mirror[np.argsort(mirrored(edges))] = np.cumsum(starts, dtype=np.int32) - 1
        owner, step = _group(edges[starts])
        own = owner, step, (edges & ENTITY_MASK).astype(np.int32), starts
        to_all = np.sort(packed(np.array([entities]), step ^ 1, owner))
        starts = run_starts(to_all >> ENTITY_BITS)
        wildcards = *_group(to_all[starts]), (to_all & ENTITY_MASK).astype(np.int32), starts
        owner, step, target, starts = cast(Any, map(np.append, own, wildcards))
        del own, wildcards, to_all
        first = np.searchsorted(owner, np.arange(entities + 2, dtype=np.int32)).astype(np.int32)
        start = np.flatnonzero(np.append(starts, True)).astype(np.int32)
        return cls(entities, first, np.diff(start[first]) > HUB, owner, step, start, target, mirror)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.start)

    def groups(self, entity: Ints, step: Ints) -> Ints:
        """The group of each entity and step, or NONE."""
        return find(self.owner.astype(np.int64) << STEP_BITS | self.step, entity.astype(np.int64) << STEP_BITS | step)


def _group(edges: Ints) -> tuple[Ints, Ints]:
    """The owner and the step of each."""
    return (edges >> SOURCE_SHIFT).astype(np.int32), (edges >> ENTITY_BITS & STEP_MASK).astype(np.int32)


@borrowing_kernel
def lower_bound(values: Ints, low: int, high: int, wanted: int) -> int:
    """The first place from `low` to `high` whose value is at least the wanted one."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@borrowing_kernel
def group_of(graph: Adjacency, entity: int, step: int) -> int:
    end = graph.first[entity + 1]
    group = lower_bound(graph.step, wide(graph.first[entity]), wide(end), step)
    return group if group < end and graph.step[group] == step else NONE


@borrowing_kernel
def edges_of(graph: Adjacency, entity: int, step: int) -> tuple[int, int]:
    group = group_of(graph, entity, step)
    return (0, 0) if group == NONE else (wide(graph.start[group]), wide(graph.start[group + 1]))


@borrowing_kernel
def all_edges(graph: Adjacency, entity: int) -> tuple[int, int]:
    return wide(graph.start[graph.first[entity]]), wide(graph.start[graph.first[entity + 1]])


@borrowing_kernel
def holds(graph: Adjacency, low: int, high: int, entity: int) -> bool:
    """Whether one of a group's edges leads to the entity."""
    place = lower_bound(graph.target, low, high, entity)
    return bool(place < high and graph.target[place] == entity)


@borrowing_kernel
def hashed(number: int) -> int:
    """A hash of 31 bits. Drawing from it, and not from a generator, makes a result the same on any thread."""
    mixed = (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return wide(mixed >> np.uint64(33))
