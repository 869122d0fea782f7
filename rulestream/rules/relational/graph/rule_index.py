"""Working back from a question: the rules that lead from one entity by one step, and where each arrives."""

from typing import NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Ints, offsets_of
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, group_of, lower_bound
from rulestream.rules.relational.graph.edges import STEP_BITS
from rulestream.rules.relational.graph.traversal import CUTS, MOST_EDGES, Traversal, follow, start_at
from rulestream.rules.relational.rules import MAX_STEPS, HornRules

MOST_PREDICTIONS = 2_000_000


def reversed_rows(rows: Ints) -> Ints:
    """Each row reversed, with its padding still at the end."""
    place = (rows != NONE).sum(axis=1, keepdims=True) - 1 - np.arange(rows.shape[1])
    return np.where(place >= 0, np.take_along_axis(rows, place, axis=1), NONE)


def backwards(paths: Ints) -> Ints:
    """The same paths from their other ends."""
    return reversed_rows(np.where(paths == NONE, NONE, paths ^ 1))


def padded(paths: Ints) -> Ints:
    """The paths in the one shape and type that the kernels are compiled for."""
    padding = (0, 0), (0, MAX_STEPS - paths.shape[1])
    return np.ascontiguousarray(np.pad(paths, padding, constant_values=NONE), np.int32)


class RuleIndex(NamedTuple):
    """Rules indexed for questions about one graph."""

    head_key: Ints
    """For each rule with constants, in order: the head's constant, and the step from it to the variable."""
    # A path is here twice, once from each end, in order of the step that it answers:
    path_first: Ints
    path_steps: Ints
    path_rule: Ints
    # The rules with constants, in the order of `head_key`:
    head_body: Ints
    head_rule: Ints
    # And by body group, then by the step from the variable to the head's constant:
    body_first: Ints
    body_step: Ints
    body_constant: Ints
    body_rule: Ints

    @classmethod
    def of(cls, graph: Adjacency, rules: HornRules) -> Self:
        """The rules are numbered for the graph. Those of weight 0 are left out."""
        steps, groups = 2 * len(rules.schema.predicates), len(graph.step)
        path = np.flatnonzero(~rules.anchored & (rules.weight > 0))
        asked, paths = np.append(2 * rules.head[path], 2 * rules.head[path] + 1), padded(rules.steps[path])
        paths, path = np.vstack([paths, backwards(paths)]), np.tile(path, 2)
        order = np.lexsort([*paths.T[::-1], rules.length[path].clip(2, 4), asked])  # so that they share first steps

        rule = np.flatnonzero(rules.anchored & (rules.weight > 0))
        subject, object, end = rules.constants[rule].reshape(-1, 3).T
        toward, constant = 2 * rules.head[rule] + (subject != NONE), np.maximum(subject, object)
        body = graph.groups(np.where(end == NONE, graph.wildcard, end), rules.steps[rule, 0] ^ 1)
        head = constant.astype(np.int64) << STEP_BITS | (toward ^ 1)
        holding = np.flatnonzero(body != NONE)
        by_head = holding[np.argsort(head[holding], kind="stable")]
        by_body = holding[np.argsort(body[holding] * steps + toward[holding], kind="stable")]
        of_paths = offsets_of(np.bincount(asked, minlength=steps)), paths[order], path[order]
        body_first = offsets_of(np.bincount(body[holding], minlength=groups))
        of_bodies = body_first, toward[by_body], constant[by_body], rule[by_body]
        columns = *of_paths, body[by_head], rule[by_head], *of_bodies
        return cls(head[by_head], *(np.ascontiguousarray(column, np.int32) for column in columns))


def prediction_buffer() -> Ints:
    return np.empty((MOST_PREDICTIONS + 1, 2), np.int32)


@kernel
def apply_rules(graph: Adjacency, index: RuleIndex, traversal: Traversal, entity: int, step: int, out: Ints) -> int:
    """Fill `out` with a rule and an end for each time that a rule gives an end, and return their number."""
    size = traversal.counters[CUTS] = wide(0)
    start_at(traversal, entity)
    for path in range(index.path_first[step], index.path_first[step + 1]):
        depth = follow(graph, traversal, index.path_steps[path], wide(1))
        for end in traversal.entity[depth, : traversal.size[depth]]:
            size = _append(out, size, index.path_rule[path], end)
    head = entity << STEP_BITS | step
    row = lower_bound(index.head_key, wide(0), len(index.head_key), head)
    while row < len(index.head_key) and index.head_key[row] == head:
        low, high = graph.start[index.head_body[row]], graph.start[index.head_body[row] + 1]
        traversal.counters[CUTS] += high - low > MOST_EDGES
        for end in graph.target[low : min(high, low + MOST_EDGES)]:
            if end != entity:
                size = _append(out, size, index.head_rule[row], end)
        row += 1
    for group in range(graph.first[entity], graph.first[entity + 1]):
        low, high = graph.start[group], graph.start[group + 1]
        for edge in range(low, high + 1):
            body = graph.mirror[edge] if edge < high else group_of(graph, graph.wildcard, graph.step[group] ^ 1)
            last = wide(index.body_first[body + 1])
            row = lower_bound(index.body_step, wide(index.body_first[body]), last, step)
            while row < last and index.body_step[row] == step:
                if index.body_constant[row] != entity:
                    size = _append(out, size, index.body_rule[row], index.body_constant[row])
                row += 1
    traversal.counters[CUTS] += size == MOST_PREDICTIONS
    return size


@borrowing_kernel
def _append(out: Ints, size: int, rule: int, end: int) -> int:
    out[size, 0], out[size, 1] = rule, end
    return min(size + 1, MOST_PREDICTIONS)


@kernel
def groundings(
    graph: Adjacency, traversal: Traversal, paths: Ints, starts: Ints, ends: Ints, most: int
) -> tuple[Ints, Bools]:
    """Up to so many ways along each path, from its start to its end or to any: its row, then the entities passed.

    Also whether a row may have more. A row of one step to a given end is taken to hold.
    """
    ways, size = np.full((len(paths) * most, MAX_STEPS + 2), NONE, np.int32), 0
    more = np.zeros(len(paths), np.bool_)
    for row in range(len(paths)):
        if row == 0 or starts[row] != starts[row - 1]:
            start_at(traversal, starts[row])
            traversal.counters[CUTS] = 0
        if paths[row, 1] == NONE and ends[row] != NONE:
            ways[size, 0], ways[size, 1], ways[size, 2] = row, starts[row], ends[row]
            size += 1
            continue
        length, last = follow(graph, traversal, paths[row], most), size + most
        more[row] = traversal.counters[CUTS] > 0
        for path in range(traversal.size[length]):
            if ends[row] == NONE or traversal.entity[length, path] == ends[row]:
                if size == last:
                    more[row] = True
                    break
                ways[size, 0], above = row, path
                for depth in range(length, -1, -1):
                    ways[size, depth + 1], above = traversal.entity[depth, above], traversal.parent[depth, above]
                size += 1
    return ways[:size], more
