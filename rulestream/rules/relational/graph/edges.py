"""A fact as one integer, so that a graph is a sorted array: source, step and target, from the highest bits down."""

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.relational.keys import run_starts

ENTITY_BITS, STEP_BITS = 22, 19
SOURCE_SHIFT = ENTITY_BITS + STEP_BITS
ENTITY_MASK, STEP_MASK = (1 << ENTITY_BITS) - 1, (1 << STEP_BITS) - 1
HUB = 10_000
"""No path goes through an entity with more facts than this."""


def packed(source: Ints, step: Ints, target: Ints) -> Ints:
    return np.asarray((source.astype(np.int64) << STEP_BITS | step) << ENTITY_BITS | target)


def unpacked(edges: Ints) -> tuple[Ints, Ints, Ints]:
    return edges >> SOURCE_SHIFT, edges >> ENTITY_BITS & STEP_MASK, edges & ENTITY_MASK


def mirrored(edges: Ints) -> Ints:
    back = (edges & ENTITY_MASK) << SOURCE_SHIFT
    back |= (edges ^ (1 << ENTITY_BITS)) & (STEP_MASK << ENTITY_BITS)
    back |= edges >> SOURCE_SHIFT
    return np.asarray(back)


def forwards(edges: Ints) -> Ints:
    return np.asarray(edges[(edges >> ENTITY_BITS & 1) == 0])


def forwards_of(edges: Ints) -> Ints:
    """The fact that each edge follows."""
    return np.where(edges >> ENTITY_BITS & 1, mirrored(edges), edges)


def both_ways(facts: Ints) -> Ints:
    """The sorted edges of these facts, once each. A fact from an entity to itself is on no path."""
    back = mirrored(facts)
    joining = (facts & ENTITY_MASK) != (back & ENTITY_MASK)
    edges = np.concatenate([facts[joining], back[joining]])
    edges.sort()
    return edges[run_starts(edges)]


def offsets(edges: Ints, entities: int) -> Ints:
    """Where each entity's edges start, and where the last one's end."""
    return np.searchsorted(edges, np.arange(entities + 1) << SOURCE_SHIFT)
