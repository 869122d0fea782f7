"""The entities that are most like each one: those that have the most of its facts, where rare facts count for more."""

import numpy as np
from scipy import sparse

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.jit import kernel
from rulestream.rules.relational.graph.adjacency import Adjacency, all_edges
from rulestream.rules.relational.graph.workers import SearchBudget, slices
from rulestream.rules.relational.keys import greatest

MOST_SIMILAR = 30
MOST_ENTITIES = 100_000
"""Only so many are given similar entities: those with the most facts."""
MOST_WORK = 200_000_000
"""In edges followed. The facts that the most entities share are passed over, until the rest fit."""


def similar_entities(graph: Adjacency, effort: SearchBudget) -> sparse.csr_array:
    """A row for each entity, with the squared cosine between its facts and those of each of the most similar."""
    entities, own = graph.wildcard, graph.first[graph.wildcard]
    sizes = graph.sizes[:own]
    ordered = np.sort(sizes)
    too_large = ordered[np.cumsum(ordered.astype(float) ** 2) > MOST_WORK * effort.budget].min(initial=entities)
    rarity = np.log(entities / sizes) * (sizes > 1) * (sizes < too_large)
    first_edge = graph.start[graph.first[:-1]]
    owner = np.repeat(np.arange(entities), np.diff(first_edge))
    squared_norm = np.bincount(owner, rarity[graph.mirror], entities).astype(float)
    squared_norm[graph.hub[:-1]] = np.inf
    chosen = greatest(np.diff(first_edge) * ~graph.hub[:-1], 1, MOST_ENTITIES)
    parts = effort.map(lambda part: _most_similar(graph, chosen[part], rarity, squared_norm), slices(len(chosen), 5000))
    other, similarity = map(np.concatenate, zip(*parts, strict=True))
    row, place = np.nonzero(similarity)
    values = similarity[row, place].astype(np.float32)
    return sparse.csr_array((values, (chosen[row], other[row, place])), (entities, entities))


@kernel
def _most_similar(graph: Adjacency, entities: Ints, rarity: Floats, squared_norm: Floats) -> tuple[Ints, Floats]:
    shape = len(entities), MOST_SIMILAR
    best, similarity = np.zeros(shape, np.int32), np.zeros(shape)
    shared, met = np.zeros(graph.wildcard), np.empty(graph.wildcard + 1, np.int32)
    for row, entity in enumerate(entities):
        (low, high), size = all_edges(graph, entity), 0
        for group in graph.mirror[low:high]:
            if rarity[group]:
                for other in graph.target[graph.start[group] : graph.start[group + 1]]:
                    met[size] = other
                    size += shared[other] == 0
                    shared[other] += rarity[group]
        for other in met[:size]:
            value, place = shared[other] ** 2 / (squared_norm[entity] * squared_norm[other]), MOST_SIMILAR - 1
            shared[other] = 0
            if other != entity and value > similarity[row, place]:
                while place and value > similarity[row, place - 1]:
                    best[row, place], similarity[row, place] = best[row, place - 1], similarity[row, place - 1]
                    place -= 1
                best[row, place], similarity[row, place] = other, value
    return best, similarity
