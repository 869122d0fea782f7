"""A set of first-order rules, as columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import NONE, Schema, numbers_among
from rulestream.rules.relational.keys import distinct, ranks
from rulestream.rules.relational.paths import step_numbers

SMOOTHING = 5
MAX_STEPS = 5

LEVELS = 24
Cardinality: TypeAlias = dict[str, list[list[float]]]
"""By predicate, for subjects and then for objects: a factor on the weights, by the level of such facts that one has."""


class Step(NamedTuple):
    predicate: str
    backwards: bool = False

    @property
    def reversed(self) -> "Step":
        return Step(self.predicate, not self.backwards)


class Role(NamedTuple):
    """The document states a fact that leads by this step from X, or from Y, to some third entity."""

    step: Step
    of_object: bool


class Constants(NamedTuple):
    """With the subject or object of its head fixed, a rule has one step: from the other to `end`, or to anything."""

    subject: str | None = None
    object: str | None = None
    end: str | None = None


class Rule(NamedTuple):
    """`head(X, Y)` holds if the steps lead from X to Y. `types` has a type, or None, for each entity on the way."""

    head: str
    steps: tuple[Step, ...]
    types: tuple[str | None, ...]
    roles: tuple[Role, ...] = ()
    weight: float = 1.0
    counts: tuple[int, int] = (0, 0)
    """How often its body held with its head, and in all."""
    links: tuple[tuple[Step, ...], ...] = ()
    """Other paths from X to Y, of one or two facts, that the document must state."""
    constants: Constants = Constants()


def steps_of(schema: Schema, numbers: Iterable[int]) -> tuple[Step, ...]:
    return tuple(Step(schema.predicates[number // 2], bool(number % 2)) for number in numbers if number != NONE)


def role_of(schema: Schema, number: int) -> Role:
    return Role(steps_of(schema, [number // 2])[0], of_object=bool(number % 2))


@dataclass(frozen=True)
class HornRules:
    schema: Schema
    head: Ints
    steps: Ints
    """A row for each rule, padded with NONE."""
    types: Ints
    """The type of each entity on the path, or NONE for any."""
    roles: Ints
    """What the document must also state of X or Y, as `Roles` numbers it, padded with NONE."""
    links: Ints
    """Two columns of steps for each other path that the document must state, padded with NONE."""
    count: Ints
    body_count: Ints
    weight: Floats
    wordnet: Floats
    constants: Ints
    """A column for each field of `Constants`, or none."""
    sampled: Bools
    """Whether its counts are estimates."""
    documents: Ints | Floats
    """In how many documents its body held with its head, or 0 if that is not known. A fit uses fractions."""
    imported: Bools

    @classmethod
    def counted(
        cls, schema: Schema, head: Ints, steps: Ints, types: Ints, roles: Ints, count: Ints, body_count: Ints
    ) -> Self:
        """Rules weighted by smoothed confidence."""
        weight, nothing = count / (body_count + SMOOTHING), np.empty((len(head), 0), head.dtype)
        measures = count, body_count, weight, np.full(len(head), np.nan)
        no, documents = np.zeros(len(head), bool), np.zeros(len(head), np.int32)
        return cls(schema, head, steps, types, roles, nothing, *measures, nothing, no, documents, no)

    @classmethod
    def of(cls, rules: Sequence[Rule]) -> Self:
        used = [step for rule in rules for step in chain(rule.steps, *rule.links, (role.step for role in rule.roles))]
        predicates = sorted({rule.head for rule in rules} | {step.predicate for step in used})
        types = sorted({name for rule in rules for name in rule.types if name})
        entities = sorted({name for rule in rules for name in rule.constants if name})
        entity_number = {name: place for place, name in enumerate([None, *entities], NONE)}
        constants = _padded([[entity_number[name] for name in rule.constants if entities] for rule in rules], 0)
        number = {name: place for place, name in enumerate(predicates)}
        step_number = {step: 2 * number[step.predicate] + step.backwards for step in used}
        type_number = {name: place for place, name in enumerate([None, *types], NONE)}

        def link_numbers(link: tuple[Step, ...]) -> list[int]:
            return [*map(step_number.__getitem__, link), NONE][:2]

        steps = _padded([[step_number[step] for step in rule.steps] for rule in rules], 1)
        typed = _padded([[type_number[name] for name in rule.types] for rule in rules], steps.shape[1] + 1)
        roles = _padded([sorted(2 * step_number[step] + side for step, side in rule.roles) for rule in rules], 1)
        links = _padded([list(chain(*sorted(map(link_numbers, rule.links)))) for rule in rules], 0)
        head = np.array([number[rule.head] for rule in rules], np.int64)
        count, body_count = np.array([rule.counts for rule in rules], np.int64).reshape(-1, 2).T
        schema = Schema(tuple(predicates), tuple(types), tuple(entities))
        counted = cls.counted(schema, head, steps, typed, roles, count, body_count)
        return replace(counted, links=links, constants=constants, weight=np.array([r.weight for r in rules], float))

    def __len__(self) -> int:
        return len(self.head)

    def __getitem__(self, chosen: Bools | Ints | slice) -> Self:
        return replace(self, **{name: column[chosen] for name, column in self.columns().items()})

    def __or__(self, other: "HornRules") -> "HornRules":
        """The rules of both. Where a rule is in both, the other's weight and counts stand."""
        both, same = self._matched(other)
        return both[_last_of_each(same)]

    def __add__(self, other: "HornRules") -> "HornRules":
        """These rules, and then the others."""
        schema = self.schema | other.schema
        ours, theirs = (rules.renumbered_for(schema).columns() for rules in (self, other))
        return HornRules(schema, **{name: _stacked(ours[name], theirs[name]) for name in ours})

    def among(self, other: "HornRules") -> Bools:
        _, same = self._matched(other)
        return np.isin(same[: len(self)], same[len(self) :])

    def with_counts(self, count: Ints, body_count: Ints) -> Self:
        """The rules with other counts, weighted by smoothed confidence."""
        return replace(self, count=count, body_count=body_count, weight=count / (body_count + SMOOTHING))

    def with_counts_from(self, other: "HornRules") -> Self:
        """Each rule that is also among the others takes its counts from there."""
        both, same = self._matched(other)
        found = both[_last_of_each(same)[same[: len(self)]]]
        return replace(
            self, count=found.count, body_count=found.body_count, sampled=found.sampled, documents=found.documents
        )

    def _matched(self, other: "HornRules") -> tuple["HornRules", Ints]:
        both = self + other
        columns = both.steps, both.types, both.roles, both.links, both.constants
        return both, distinct(*chain.from_iterable(column.T for column in columns), both.head)[1]

    def columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @property
    def length(self) -> Ints:
        return np.asarray((self.steps != NONE).sum(axis=1))

    @property
    def plain(self) -> Bools:
        """Which rules are a path and nothing more."""
        return np.asarray((np.hstack([self.types, self.roles, self.links]) == NONE).all(axis=1))

    @property
    def idea(self) -> Ints:
        """A number for each rule, shared by those that differ only in their types and `stated` atoms."""
        return distinct(self.head, *self.steps.T, *self.constants.T)[1]

    @property
    def representative(self) -> Bools:
        """For each idea, the rule that gives the most facts, or else the plainest; and every imported rule."""
        return np.asarray((ranks(self.idea, self.weight * (self.count + self.plain / 2)) == 0) | self.imported)

    @property
    def redundant(self) -> Bools:
        """The rules whose conditions hold wherever their plain path does."""
        idea = self.idea
        of_path = np.bincount(idea, self.body_count * self.plain)[idea]
        return np.asarray(~self.plain & (self.body_count == of_path))

    @property
    def anchored(self) -> Bools:
        """Which rules have constants."""
        return np.asarray((self.constants != NONE).any(axis=1))

    @property
    def confidence(self) -> Floats:
        return np.asarray(self.count / np.where(self.body_count, self.body_count, np.nan))

    def rule(self, row: int) -> Rule:
        schema, steps = self.schema, steps_of(self.schema, self.steps[row].tolist())
        types = tuple(None if n == NONE else schema.types[n] for n in self.types[row, : len(steps) + 1].tolist())
        roles = tuple(role_of(schema, number) for number in self.roles[row].tolist() if number != NONE)
        links = tuple(filter(None, (steps_of(schema, link) for link in self.links[row].reshape(-1, 2).tolist())))
        counts = self.count.item(row), self.body_count.item(row)
        constants = Constants(*(None if n == NONE else schema.entities[n] for n in self.constants[row].tolist()))
        head, weight = schema.predicates[self.head[row]], self.weight.item(row)
        return Rule(head, steps, types, roles, weight, counts, links, constants)

    def renumbered_for(self, schema: Schema) -> Self:
        """Renumbered for a schema that holds all of their names."""
        if schema == self.schema:
            return self
        predicates, types = self.schema.numbers_in(schema)
        steps = step_numbers(predicates)
        tables = {"head": predicates, "types": types, "roles": step_numbers(steps), "steps": steps, "links": steps}
        if self.schema.entities != schema.entities:
            tables["constants"] = numbers_among(self.schema.entities, schema.entities)
        renumbered: dict[str, Any] = {name: table[getattr(self, name)] for name, table in tables.items()}
        return replace(self, schema=schema, **renumbered)

    def filter_heads(self, stated: Ints, heads: str | None, top_per_head: int | None) -> Self:
        """The rules whose head is stated less often than each body relation, if asked; of those, the best supported."""
        rules = self
        if heads == "rarer":
            rarer = (stated[self.head, None] < stated[self.steps // 2]) | (self.steps == NONE)
            rules = self[np.asarray(rarer.all(axis=1))]
        return rules[ranks(rules.head, rules.count) < top_per_head] if top_per_head else rules


def best_supported(head: Ints, count: Ints, stated: Ints, most: int) -> Ints | slice:
    """The places of at most so many rules. Heads share them by the root of their facts, so none crowds out another."""
    if len(head) <= most:
        return slice(None)
    return np.sort(np.argsort((ranks(head, count) + 1) / np.sqrt(stated[head]), kind="stable")[:most])


def _last_of_each(group: Ints) -> Ints:
    last = np.zeros(group.max(initial=-1) + 1, np.int64)
    np.maximum.at(last, group, np.arange(len(group)))
    return last


def _padded(rows: list[list[int]], least_width: int) -> Ints:
    width = max([least_width, *map(len, rows)])
    return np.array([row + [NONE] * (width - len(row)) for row in rows], np.int64).reshape(len(rows), width)


def _stacked(*columns: Any) -> Any:
    if columns[0].ndim == 1:
        return np.concatenate(columns)
    width = max(column.shape[1] for column in columns)
    return np.vstack([np.pad(rows, ((0, 0), (0, width - rows.shape[1])), constant_values=NONE) for rows in columns])
