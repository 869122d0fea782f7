"""Rules with constants, such as speaks(X, english) :- born_in(X, ireland). Each leads from one group to another."""

from dataclasses import replace

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.relational.facts import NONE, Schema
from rulestream.rules.relational.graph.adjacency import Adjacency, group_of, holds
from rulestream.rules.relational.graph.workers import SearchBudget
from rulestream.rules.relational.rules import SMOOTHING, HornRules

MOST_RULES = 700_000
"""About so many rules are kept, shared between the heads by the root of their sizes."""
LEAST_CONFIDENCE = 0.002
MOST_BODY_ENTITIES = 20_000
"""The bodies of the rules for one head hold for no more entities than this in all, which bounds a question's work."""
_PARTS = 16


def rules_with_constants(graph: Adjacency, schema: Schema, min_count: int, effort: SearchBudget) -> HornRules:
    sizes = graph.sizes[: graph.first[graph.wildcard]]
    heads = np.flatnonzero(sizes >= min_count)
    shares = np.sqrt(sizes[heads])
    most = np.ceil(min(MOST_RULES * effort.budget / max(shares.sum(), 1), 100) * shares).astype(np.int64)
    parts = zip(np.array_split(heads, _PARTS), np.array_split(most, _PARTS), strict=True)
    found = np.concatenate(effort.map(lambda part: _most_confident(graph, *part, min_count, MOST_BODY_ENTITIES), parts))
    head, body, count, body_count, sampled = found.T.copy()

    constant, is_subject, end = graph.owner[head], graph.step[head] % 2 == 0, graph.owner[body]
    columns = np.where(is_subject, constant, NONE), np.where(is_subject, NONE, constant)
    constants = np.column_stack([*columns, np.where(end == graph.wildcard, NONE, end)])
    rules = untyped_rules(schema, graph.step[head] // 2, graph.step[body, None] ^ 1, count, body_count)
    return replace(rules, constants=constants, sampled=sampled > 0)


def untyped_rules(schema: Schema, head: Ints, steps: Ints, count: Ints, body_count: Ints) -> HornRules:
    """Rules without types or roles, in narrow columns, as there may be millions."""
    types, roles = (np.full((len(head), width), NONE, np.int8) for width in (steps.shape[1] + 1, 1))
    return HornRules.counted(schema, head.astype(np.int32), steps.astype(np.int32), types, roles, count, body_count)


@kernel
def _most_confident(graph: Adjacency, heads: Ints, most: Ints, min_count: int, reach: int) -> Ints:
    """Rows of a head, one of its most confident bodies, their counts, and whether hubs were left out of those."""
    found, size = np.empty((most.sum(), 5), np.int32), 0
    count, met = np.zeros(len(graph.step), np.int32), np.empty(len(graph.step) + 1, np.int64)
    for place, head in enumerate(heads):
        bodies = kept = hubs = 0
        for member in graph.target[graph.start[head] : graph.start[head + 1]]:
            hubs += graph.hub[member]
            if graph.hub[member]:
                continue
            for group in range(graph.first[member], graph.first[member + 1]):
                low, high = graph.start[group], graph.start[group + 1]
                has_wildcard = high - low > 1 or graph.mirror[low] != head  # no fact supports itself
                for edge in range(low, high + has_wildcard):
                    body = graph.mirror[edge] if edge < high else group_of(graph, graph.wildcard, graph.step[group] ^ 1)
                    met[bodies] = body
                    bodies += count[body] == 0
                    count[body] += 1
        for body in met[:bodies]:
            enough = count[body] >= min_count and body != head
            inverse = (_body_count(graph, head, body, count[body]) + SMOOTHING) / count[body] if enough else np.inf
            if inverse * LEAST_CONFIDENCE <= 1:
                met[kept] = wide(inverse * 2**20) << 32 | body  # so that one sort puts them in order of confidence
                kept += 1
            else:
                count[body] = 0
        met[:kept].sort()
        reached, last = 0, size + most[place]
        for body in met[:kept] & 0xFFFFFFFF:
            body_count = _body_count(graph, head, body, count[body])
            if size < last and (reached == 0 or reached + body_count <= reach):
                row = found[size]
                row[0], row[1], row[2], row[3], row[4] = head, body, count[body], body_count, hubs
                reached, size = reached + body_count, size + 1
            count[body] = 0
    return found[:size]


@borrowing_kernel
def _body_count(graph: Adjacency, head: int, body: int, count: int) -> int:
    """The entities for which a body holds, but for the head's constant and any where only the head makes it hold."""
    low, high = wide(graph.start[body]), wide(graph.start[body + 1])
    is_circular = graph.owner[body] == graph.wildcard and graph.step[body] == graph.step[head]
    circular = graph.start[head + 1] - graph.start[head] - count if is_circular else 0
    return wide(high - low - holds(graph, low, high, graph.owner[head]) - circular)
