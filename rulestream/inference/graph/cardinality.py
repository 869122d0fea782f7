"""Someone with a birthplace is unlikely to have another, while an actor in many films is likely to be in more.

A rule cannot say either, so each predicate has cardinality factors, for the number of its facts that an entity has.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rulestream.inference.documents.noisy_or import Prior
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.jit import borrowing_kernel
from rulestream.rules.relational.graph.adjacency import Adjacency, edges_of
from rulestream.rules.relational.rules import LEVELS, Cardinality

LEAST_ANSWERS = 100
"""A predicate with fewer hidden answers than this has no factors."""


@borrowing_kernel
def level(facts: int) -> int:
    """0 for no facts, 2 for one, and a further level each time that their number grows by the root of 2."""
    return min(int(2 * math.log2(facts + 1)), LEVELS - 1) if facts else 0


@borrowing_kernel
def level_of(graph: Adjacency, entity: int, step: int, less: int) -> int:
    low, high = edges_of(graph, entity, step)
    return level(high - low - less)


def prior(steps: int) -> Prior:
    """The prior for the factors' logarithms, by step and level. Each level is near the last, and steps are alike."""
    rises = np.tril(np.ones((LEVELS, LEVELS)))[:, 1:]
    own, common = sparse.kron(sparse.eye_array(steps), rises), sparse.kron(np.ones((steps, 1)), rises)
    precision = np.append(np.tile(np.append(0.3, np.full(LEVELS - 2, 3.0)), steps), np.ones(LEVELS - 1))
    return Prior(np.zeros(steps * LEVELS), sparse.csr_array(sparse.hstack([own, common])), precision)


def named(factors: Floats, heads: Ints, predicates: Sequence[str]) -> Cardinality:
    sides = factors.reshape(-1, 2, LEVELS).clip(1e-6, 1e6).round(6).tolist()
    return {predicates[head]: own for head, own in zip(heads.tolist(), sides, strict=True)}


def factor_table(cardinalities: Sequence[Cardinality], predicates: Sequence[str]) -> tuple[Ints, Floats]:
    """The row of each cardinality and step, and the factors by row and level. Steps that have none share a row."""
    rows, factors = np.zeros((len(cardinalities), len(predicates), 2), np.int32), [np.ones((2, LEVELS))]
    for own, cardinality in zip(rows, cardinalities, strict=True):
        for number, name in enumerate(predicates):
            if name in cardinality:
                own[number] = 2 * len(factors), 2 * len(factors) + 1
                factors.append(np.array(cardinality[name], float))
    return rows.reshape(len(cardinalities), -1), np.concatenate(factors)
