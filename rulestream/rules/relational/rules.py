"""A set of first-order rules, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.graph import NONE, Schema
from rulestream.rules.relational.keys import distinct, ranks
from rulestream.rules.relational.paths import step_numbers

SMOOTHING = 5


class Step(NamedTuple):
    predicate: str
    backwards: bool = False


class Role(NamedTuple):
    """The document states a fact that leads by this step from X, or from Y, to some third entity."""

    step: Step
    of_object: bool


class Rule(NamedTuple):
    """`head(X, Y)` holds if the steps lead from X to Y. `types` has a type, or None, for each entity on the way."""

    head: str
    steps: tuple[Step, ...]
    types: tuple[str | None, ...]
    role: Role | None = None
    weight: float = 1.0
    counts: tuple[int, int] = (0, 0)
    """How often its body held with its head, and in all."""


@dataclass(frozen=True)
class Rules:
    schema: Schema
    head: Ints
    steps: Ints
    """A row for each rule, padded with NONE."""
    types: Ints
    """The type of each entity on the path, or NONE for any."""
    role: Ints
    """What the document must also state of X or Y, as `Roles` numbers it, or NONE."""
    count: Ints
    body_count: Ints
    weight: Floats
    wordnet: Floats

    @classmethod
    def counted(
        cls, schema: Schema, head: Ints, steps: Ints, types: Ints, role: Ints, count: Ints, body_count: Ints
    ) -> Self:
        """Rules weighted by smoothed confidence."""
        weight = count / (body_count + SMOOTHING)
        return cls(schema, head, steps, types, role, count, body_count, weight, np.full(len(head), np.nan))

    @classmethod
    def of(cls, rules: Sequence[Rule]) -> Self:
        used = [step for rule in rules for step in (*rule.steps, *(rule.role[:1] if rule.role else ()))]
        predicates = sorted({rule.head for rule in rules} | {step.predicate for step in used})
        types = sorted({name for rule in rules for name in rule.types if name})
        number = {name: place for place, name in enumerate(predicates)}
        step_number = {step: 2 * number[step.predicate] + step.backwards for step in used}
        type_number = {name: place for place, name in enumerate([None, *types], NONE)}
        width = max((len(rule.steps) for rule in rules), default=1)
        steps, typed = np.full((len(rules), width), NONE), np.full((len(rules), width + 1), NONE)
        head, role, count, body_count = np.empty((4, len(rules)), np.int64)
        for row, rule in enumerate(rules):
            head[row], (count[row], body_count[row]) = number[rule.head], rule.counts
            steps[row, : len(rule.steps)] = [step_number[step] for step in rule.steps]
            typed[row, : len(rule.types)] = [type_number[name] for name in rule.types]
            role[row] = 2 * step_number[rule.role.step] + rule.role.of_object if rule.role else NONE
        counted = cls.counted(Schema(tuple(predicates), tuple(types)), head, steps, typed, role, count, body_count)
        return replace(counted, weight=np.array([rule.weight for rule in rules], float))

    def __len__(self) -> int:
        return len(self.head)

    def __getitem__(self, chosen: Bools | Ints) -> Self:
        return replace(self, **{name: column[chosen] for name, column in self.columns().items()})

    def __or__(self, other: "Rules") -> "Rules":
        """The rules of both. Where a rule is in both, the other's weight and counts stand."""
        schema, width = self.schema | other.schema, max(self.steps.shape[1], other.steps.shape[1])
        ours, theirs = (rules.under(schema)._widened(width).columns() for rules in (self, other))
        both = Rules(schema, **{name: np.concatenate([ours[name], theirs[name]]) for name in ours})
        examples, same = distinct(*both.steps.T, *both.types.T, both.role, both.head)
        np.maximum.at(examples, same, np.arange(len(both)))
        return both[examples]

    def columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @property
    def length(self) -> Ints:
        return np.asarray((self.steps != NONE).sum(axis=1))

    @property
    def confidence(self) -> Floats:
        return np.asarray(self.count / np.where(self.body_count, self.body_count, np.nan))

    def rule(self, row: int) -> Rule:
        def step(number: int) -> Step:
            return Step(self.schema.predicates[number // 2], bool(number % 2))

        steps = tuple(step(number) for number in self.steps[row].tolist() if number != NONE)
        types = tuple(None if n == NONE else self.schema.types[n] for n in self.types[row, : len(steps) + 1].tolist())
        role = None if self.role[row] == NONE else Role(step(self.role[row] // 2), bool(self.role[row] % 2))
        counts = self.count.item(row), self.body_count.item(row)
        return Rule(self.schema.predicates[self.head[row]], steps, types, role, self.weight.item(row), counts)

    def under(self, schema: Schema) -> Self:
        """Renumbered for a schema that holds all of their names."""
        predicates, types = self.schema.numbers_in(schema)
        steps = step_numbers(predicates)
        renumbered = predicates[self.head], steps[self.steps], types[self.types], step_numbers(steps)[self.role]
        return type(self)(schema, *renumbered, self.count, self.body_count, self.weight, self.wordnet)

    def oriented(self, stated: Ints, heads: str | None, top_per_head: int | None) -> Self:
        """Those whose head is stated less often than each body relation, if asked; of those, the best supported."""
        rules = self
        if heads == "rarer":
            rarer = (stated[self.head, None] < stated[self.steps // 2]) | (self.steps == NONE)
            rules = self[np.asarray(rarer.all(axis=1))]
        return rules[ranks(rules.head, rules.count) < top_per_head] if top_per_head else rules

    def _widened(self, width: int) -> Self:
        padding = np.full((len(self), width - self.steps.shape[1]), NONE)
        return replace(self, steps=np.hstack([self.steps, padding]), types=np.hstack([self.types, padding]))
