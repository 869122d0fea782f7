"""How often each body holds, alone and with each head: once for each document and pair of entities."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse

from rulestream.rules.arrays import Index, Ints
from rulestream.rules.relational.graph import NONE, Graph, Schema
from rulestream.rules.relational.keys import distinct, run_starts
from rulestream.rules.relational.links import links_in
from rulestream.rules.relational.paths import step_numbers
from rulestream.rules.relational.roles import AS_OBJECT, AS_SUBJECT, Roles
from rulestream.rules.relational.rules import Rules

FIRST, SECOND, SUBJECT_TYPE, OBJECT_TYPE, ROLE, HEAD = range(6)


@dataclass(frozen=True)
class Counts:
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
        bodies = np.stack([first, second, graph.type[start], graph.type[end]])
        body_example, body = distinct(*bodies)

        stated = (second == NONE) & (first % 2 == 0)
        holder, *outcomes = _outcomes(Roles(graph), start[new_pair], end[new_pair], pair[stated], first[stated] // 2)
        outcome_example, outcome = distinct(*outcomes)
        size = len(pair) + len(holder)
        table = (_ones(body, pair, size) @ _ones(holder, outcome, size)).tocoo()
        rows = np.vstack([bodies[:, body_example[table.row]], np.stack(outcomes)[:, outcome_example[table.col]]])
        return cls(graph.schema, rows.T.astype(np.int32), table.data)

    def __add__(self, other: "Counts") -> "Counts":
        schema = self.schema | other.schema
        rows = np.vstack([self._rows_under(schema), other._rows_under(schema)])
        return _summed(schema, rows, np.concatenate([self.count, other.count]))._without_unused_names()

    def __sub__(self, other: "Counts") -> "Counts":
        return self + Counts(other.schema, other.rows, -other.count)

    def stated(self) -> Ints:
        """How often each predicate is stated."""
        first, second, _, _, role, head = self.rows.T
        alone = (second == NONE) & (role == NONE) & (head == NONE) & (first % 2 == 0)
        return np.bincount(first[alone] // 2, self.count[alone], len(self.schema.predicates)).astype(np.int64)

    def rules(self, min_count: int) -> Rules:
        """Every rule, plain, with types or with a role, whose body and head held together this often."""
        untyped = self.rows.copy()
        untyped[:, [SUBJECT_TYPE, OBJECT_TYPE]] = NONE
        typed = (self.rows[:, SUBJECT_TYPE] != NONE) & (self.rows[:, OBJECT_TYPE] != NONE)
        typed &= self.rows[:, ROLE] == NONE
        both = _summed(self.schema, np.vstack([untyped, self.rows[typed]]), np.append(self.count, self.count[typed]))
        first, second, subject_type, object_type, role, head = both.rows.T.astype(np.int64)
        body = np.maximum.accumulate(np.where(head == NONE, np.arange(len(head)), 0))  # it sorts before its rules
        circular = (second == NONE) & (first == 2 * head)
        kept = (head != NONE) & ~circular & (both.count >= min_count)
        short = second == NONE
        types = [subject_type, np.where(short, object_type, NONE), np.where(short, NONE, object_type)]
        steps = np.stack([first, second], axis=1)
        return Rules.counted(self.schema, head, steps, np.stack(types, 1), role[:, None], both.count, both.count[body])[
            kept
        ]

    def _rows_under(self, schema: Schema) -> Ints:
        if schema == self.schema:
            return self.rows
        predicates, types = self.schema.numbers_in(schema)
        steps = step_numbers(predicates)
        tables = steps, steps, types, types, step_numbers(steps), predicates
        return np.stack([table[column] for table, column in zip(tables, self.rows.T, strict=True)], 1, dtype=np.int32)

    def _without_unused_names(self) -> "Counts":
        predicates, types = np.unique(self.rows[:, FIRST] // 2), np.unique(self.rows[:, SUBJECT_TYPE])
        schema = Schema(
            tuple(self.schema.predicates[number] for number in predicates),
            tuple(self.schema.types[number] for number in types if number != NONE),
        )
        return Counts(schema, self._rows_under(schema), self.count)


def _summed(schema: Schema, rows: Ints, count: Ints) -> Counts:
    example, group = distinct(*rows.T)
    total = np.bincount(group, count).astype(np.int64)
    return Counts(schema, rows[example[total != 0]], total[total != 0])


def _outcomes(roles: Roles, start: Ints, end: Ints, stated_pair: Ints, stated: Ints) -> list[Ints]:
    """For each pair of entities, the (role, head) combinations that hold, with NONE for leaving either out.

    A role goes only with the head of its own predicate: others made five times the rules and were no more accurate.
    """
    pair, role = roles.of_pairs(start, end)
    like_a_head = np.isin(role % 4, (AS_SUBJECT, AS_OBJECT))
    pair, role = pair[like_a_head], role[like_a_head]
    pair, role = np.append(np.arange(len(start)), pair), np.append(np.full(len(start), NONE), role)
    row, fact = Index(stated_pair, len(start)).join(pair)
    fits = (role[row] == NONE) | (role[row] // 4 == stated[fact])
    row, head = row[fits], stated[fact[fits]]
    return [np.append(pair, pair[row]), np.append(role, role[row]), np.append(np.full(len(pair), NONE), head)]


def _ones(row: Ints, column: Ints, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(row), np.int64), (row, column)), (size, size))
