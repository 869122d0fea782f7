"""What a facts model publishes, and reading it back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rulestream.inference.program import Program
from rulestream.learners.fact_answers import Reasoner
from rulestream.model.settings import Settings
from rulestream.model.store import Store
from rulestream.rules.relational.graph import Schema
from rulestream.rules.relational.rules import Rules


def packed(schema: Schema, **arrays: Any) -> dict[str, Any]:
    return {"predicates": schema.predicates, "type_names": schema.types, **arrays}


def schema_from(values: dict[str, Any]) -> Schema:
    return Schema(tuple(values.pop("predicates")), tuple(values.pop("type_names")))


def rules(store: Store, name: str = "rules") -> Rules:
    values = store.published(name)
    return Rules(schema_from(values), **values) if values else Rules.of([])


def stated(store: Store) -> Mapping[str, int]:
    """How often each predicate is stated."""
    return dict(store.get("stated", {}))


def reasoner(store: Store, depth: int | None = None) -> Reasoner:
    program = Program(rules(store), **store.get("program", {}))
    return Reasoner(replace(program, depth=depth or program.depth), bool(Settings.stored(store).ignore_case))
