"""How often each body holds, alone and with each head: once for each document and pair of entities."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from rulestream.rules.arrays import Index, Ints
from rulestream.rules.relational.facts import NONE, Graph, Schema
from rulestream.rules.relational.keys import distinct, key_of, run_starts
from rulestream.rules.relational.paths import links_in, step_numbers
from rulestream.rules.relational.roles import AS_OBJECT, AS_SUBJECT, Roles
from rulestream.rules.relational.rules import HornRules, best_supported

FIRST, SECOND, SUBJECT_TYPE, OBJECT_TYPE, ROLE, HEAD = range(6)

MAX_COMBINATIONS = 6_000_000
"""Of a path with a role or a head, or alone. Counting takes time and memory for each."""


class TooDenseError(ValueError):
    """A graph has more than `MAX_COMBINATIONS`."""


def size_of_name(name: str) -> int:
    """The counts that would take as much memory as a predicate or a type does."""
    return 10 + len(name) // (8 if name.isascii() else 2)


@dataclass(frozen=True)
class RuleCounts:
    """Counts add and subtract by name, so they depend neither on order nor on how the documents were split.

    A row is two steps, two types, a role and a head. With NONE as its head, it counts the body alone.
    """

    schema: Schema = field(default_factory=Schema)
    rows: Ints = field(default_factory=lambda: np.empty((0, 6), np.int32))
    count: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, graph: Graph) -> Self:
        start, end, first, second = links_in(graph)
        new_pair = run_starts(start) | run_starts(end)
        pair = np.cumsum(new_pair) - 1
        stated, roles = (second == NONE) & (first % 2 == 0), Roles(graph)
        starts, ends = start[new_pair], end[new_pair]
        choices = 1 + roles.like_heads(starts, ends) + np.bincount(pair[stated], minlength=len(starts))
        if (combinations := int(choices[pair].sum())) > MAX_COMBINATIONS:
            raise TooDenseError(
                f"it has {combinations:,} combinations of a path with a role or a head, "
                f"and a document may have {MAX_COMBINATIONS:,}"
            )
        bodies = np.stack([first, second, graph.type[start], graph.type[end]], 1, dtype=np.int32)
        del start, end, second
        body_example, body = distinct(*bodies.T)

        holder, *outcomes = _outcomes(roles, starts, ends, pair[stated], first[stated] // 2)
        outcome_example, outcome = distinct(*outcomes)
        size = len(pair) + len(holder)
        table = (_ones(body, pair, size) @ _ones(holder, outcome, size)).tocoo()
        examples = np.stack([column[outcome_example] for column in outcomes], 1, dtype=np.int32)
        rows = np.hstack([bodies[body_example][table.row], examples[table.col]])
        return cls(graph.schema, rows, table.data.astype(np.int64))

    def __add__(self, other: "RuleCounts") -> "RuleCounts":
        schema = self.schema | other.schema
        count = np.concatenate([self.count, other.count])
        total = _summed(schema, np.vstack([self._rows_under(schema), other._rows_under(schema)]), count)
        return total._without_unused_names()

    def __neg__(self) -> "RuleCounts":
        return RuleCounts(self.schema, self.rows, -self.count)

    def __sub__(self, other: "RuleCounts") -> "RuleCounts":
        return self + -other

    @cached_property
    def size(self) -> int:
        """Its rows, and as many more as would take the memory of its names."""
        return len(self.count) + sum(size_of_name(name) for uses in self.uses() for name in uses)

    def uses(self) -> list[dict[str, int]]:
        """For the predicates and then the types that its rows use: the sum of the counts that start with each."""
        columns = (self.schema.predicates, self.rows[:, FIRST] // 2), (self.schema.types, self.rows[:, SUBJECT_TYPE])
        sums = ((names, np.bincount(numbers + 1, self.count)[1:].tolist()) for names, numbers in columns)
        return [{name: int(n) for name, n in zip(names, totals, strict=False) if n} for names, totals in sums]

    def stated(self) -> Ints:
        """How often each predicate is stated."""
        first, second, _, _, role, head = self.rows.T
        alone = (second == NONE) & (role == NONE) & (head == NONE) & (first % 2 == 0)
        return np.bincount(first[alone] // 2, self.count[alone], len(self.schema.predicates)).astype(np.int64)

    def rules(self, min_count: int, most: int) -> HornRules:
        """The rules, plain, with types or with a role, whose body and head held together this often.

        Of more than `most`, it keeps those that are `best_supported`.
        """
        typed = (self.rows[:, SUBJECT_TYPE] != NONE) & (self.rows[:, OBJECT_TYPE] != NONE)
        typed &= (self.rows[:, ROLE] == NONE) & (self.count >= min_count)
        rows = np.vstack([self.rows, self.rows[typed]])
        rows[: len(typed), [SUBJECT_TYPE, OBJECT_TYPE]] = NONE
        both = _summed(self.schema, rows, np.append(self.count, self.count[typed]))
        del rows
        head = both.rows[:, HEAD]
        circular = (both.rows[:, SECOND] == NONE) & (both.rows[:, FIRST] == 2 * head)
        kept = np.flatnonzero((head != NONE) & ~circular & (both.count >= min_count))
        kept = kept[best_supported(head[kept], both.count[kept], self.stated(), most)]
        bodies = np.flatnonzero(head == NONE)
        body = bodies[np.searchsorted(bodies, kept) - 1]  # a body sorts just before its rules
        counts = both.count[kept], both.count[body]
        first, second, subject_type, object_type, role, head = both.rows[kept].T.astype(np.int64)
        short = second == NONE
        types = np.stack([subject_type, np.where(short, object_type, NONE), np.where(short, NONE, object_type)], 1)
        return HornRules.counted(self.schema, head, np.stack([first, second], axis=1), types, role[:, None], *counts)

    def renumbered(self, predicates: Ints, types: Ints) -> Ints:
        """Its rows, by these tables of new numbers."""
        steps, rows = step_numbers(predicates), np.empty(self.rows.shape, np.int32)
        for column, table in enumerate([steps, steps, types, types, step_numbers(steps), predicates]):
            rows[:, column] = table[self.rows[:, column]]
        return rows

    def _rows_under(self, schema: Schema) -> Ints:
        return self.rows if schema == self.schema else self.renumbered(*self.schema.numbers_in(schema))

    def _without_unused_names(self) -> "RuleCounts":
        schema = Schema(*map(tuple, self.uses()))
        return RuleCounts(schema, self._rows_under(schema), self.count)


def _summed(schema: Schema, rows: Ints, count: Ints) -> RuleCounts:
    key = key_of(*rows.T)
    order = np.argsort(key, kind="stable")  # which merges sorted runs in one pass
    starts = np.flatnonzero(run_starts(key[order]))
    del key
    total = np.add.reduceat(count[order], starts)
    order = order[starts[total != 0]]
    return RuleCounts(schema, rows[order], total[total != 0])


def _outcomes(roles: Roles, start: Ints, end: Ints, stated_pair: Ints, stated: Ints) -> list[Ints]:
    """For each pair of entities, the (role, head) combinations that hold, with NONE for leaving either out.

    A role goes only with the head of its own predicate: others made five times the rules and were no more accurate.
    """
    pair, role = roles.of_pairs(start, end)
    like_a_head = np.isin(role % 4, (AS_SUBJECT, AS_OBJECT))
    pair, role = pair[like_a_head], role[like_a_head]
    pair, role = _joined(np.arange(len(start)), pair), _joined(np.full(len(start), NONE), role)
    row, fact = Index(stated_pair, len(start)).join(pair)
    fits = (role[row] == NONE) | (role[row] // 4 == stated[fact])
    row, head = row[fits], stated[fact[fits]]
    return [_joined(pair, pair[row]), _joined(role, role[row]), _joined(np.full(len(pair), NONE), head)]


def _joined(*parts: Ints) -> Ints:
    return np.concatenate(parts, dtype=np.int32)


def _ones(row: Ints, column: Ints, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(row), np.int32), (_joined(row), _joined(column))), (size, size))
