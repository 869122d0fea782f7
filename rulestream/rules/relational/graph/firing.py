"""Working back from a question: the rules that lead from one entity by one step, and where each arrives."""

from typing import NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Ints, offsets_of
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, group_of, place_of
from rulestream.rules.relational.graph.edges import STEP_BITS
from rulestream.rules.relational.graph.trails import CUTS, MOST_EDGES, Trail, follow, start_at
from rulestream.rules.relational.rules import MAX_STEPS, HornRules

MOST_FIRINGS = 2_000_000


def reversed_rows(rows: Ints) -> Ints:
    """The padding stays at the end."""
    place = (rows != NONE).sum(axis=1, keepdims=True) - 1 - np.arange(rows.shape[1])
    return np.where(place >= 0, np.take_along_axis(rows, place, axis=1), NONE)


def backwards(paths: Ints) -> Ints:
    """The same paths from their other ends."""
    return reversed_rows(np.where(paths == NONE, NONE, paths ^ 1))


def padded(paths: Ints) -> Ints:
    """In the one shape and type that the kernels are compiled for."""
    return np.ascontiguousarray(
        np.pad(paths, ((0, 0), (0, MAX_STEPS - paths.shape[1])), constant_values=NONE), np.int32
    )


class Book(NamedTuple):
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
        body = graph.groups(np.where(end == NONE, graph.anyone, end), rules.steps[rule, 0] ^ 1)
        head = constant.astype(np.int64) << STEP_BITS | toward ^ 1
        holding = np.flatnonzero(body != NONE)
        by_head = holding[np.argsort(head[holding], kind="stable")]
        by_body = holding[np.argsort(body[holding] * steps + toward[holding], kind="stable")]
        columns = (
            *(offsets_of(np.bincount(asked, minlength=steps)), paths[order], path[order]),
            *(body[by_head], rule[by_head]),
            *(
                offsets_of(np.bincount(body[holding], minlength=groups)),
                toward[by_body],
                constant[by_body],
                rule[by_body],
            ),
        )
        return cls(head[by_head], *(np.ascontiguousarray(column, np.int32) for column in columns))


def firings() -> Ints:
    return np.empty((MOST_FIRINGS + 1, 2), np.int32)


@kernel
def fire(graph: Adjacency, book: Book, trail: Trail, entity: int, step: int, fired: Ints) -> int:
    """Fill `fired` with a rule and an end for each time that a rule gives an end, and return their number."""
    size = trail.tally[CUTS] = wide(0)
    start_at(trail, entity)
    for path in range(book.path_first[step], book.path_first[step + 1]):
        depth = follow(graph, trail, book.path_steps[path], wide(1))
        for end in trail.entity[depth, : trail.size[depth]]:
            size = _note(fired, size, book.path_rule[path], end)
    head = entity << STEP_BITS | step
    row = place_of(book.head_key, wide(0), len(book.head_key), head)
    while row < len(book.head_key) and book.head_key[row] == head:
        low, high = graph.start[book.head_body[row]], graph.start[book.head_body[row] + 1]
        trail.tally[CUTS] += high - low > MOST_EDGES
        for end in graph.target[low : min(high, low + MOST_EDGES)]:
            if end != entity:
                size = _note(fired, size, book.head_rule[row], end)
        row += 1
    for group in range(graph.first[entity], graph.first[entity + 1]):
        low, high = graph.start[group], graph.start[group + 1]
        for edge in range(low, high + 1):
            body = graph.mirror[edge] if edge < high else group_of(graph, graph.anyone, graph.step[group] ^ 1)
            last = wide(book.body_first[body + 1])
            row = place_of(book.body_step, wide(book.body_first[body]), last, step)
            while row < last and book.body_step[row] == step:
                if book.body_constant[row] != entity:
                    size = _note(fired, size, book.body_rule[row], book.body_constant[row])
                row += 1
    trail.tally[CUTS] += size == MOST_FIRINGS
    return size


@borrowing_kernel
def _note(fired: Ints, size: int, rule: int, end: int) -> int:
    fired[size, 0], fired[size, 1] = rule, end
    return min(size + 1, MOST_FIRINGS)


@kernel
def groundings(graph: Adjacency, trail: Trail, paths: Ints, starts: Ints, ends: Ints, most: int) -> tuple[Ints, Bools]:
    """Up to so many ways along each path, from its start to its end or to any: its row, then the entities passed.

    Also whether a row may have more. A row of one step to a given end is taken to hold.
    """
    ways, size = np.full((len(paths) * most, MAX_STEPS + 2), NONE, np.int32), 0
    more = np.zeros(len(paths), np.bool_)
    for row in range(len(paths)):
        if row == 0 or starts[row] != starts[row - 1]:
            start_at(trail, starts[row])
            trail.tally[CUTS] = 0
        if paths[row, 1] == NONE and ends[row] != NONE:
            ways[size, 0], ways[size, 1], ways[size, 2] = row, starts[row], ends[row]
            size += 1
            continue
        length, last = follow(graph, trail, paths[row], most), size + most
        more[row] = trail.tally[CUTS] > 0
        for path in range(trail.size[length]):
            if ends[row] == NONE or trail.entity[length, path] == ends[row]:
                if size == last:
                    more[row] = True
                    break
                ways[size, 0], above = row, path
                for depth in range(length, -1, -1):
                    ways[size, depth + 1], above = trail.entity[depth, above], trail.parent[depth, above]
                size += 1
    return ways[:size], more
