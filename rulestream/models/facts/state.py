"""What a facts model publishes, and reading it back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulestream.inference.program import Program
from rulestream.models.facts.answers import Reasoner
from rulestream.models.settings import Settings
from rulestream.rules.relational.facts import Schema
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store


def packed(schema: Schema, **arrays: Any) -> dict[str, Any]:
    return {"predicates": schema.predicates, "type_names": schema.types, "entities": schema.entities, **arrays}


def schema_from(values: dict[str, Any]) -> Schema:
    return Schema(tuple(values.pop("predicates")), tuple(values.pop("type_names")), tuple(values.pop("entities", ())))


def rules(store: Store, name: str = "rules") -> HornRules:
    if not (values := store.published(name)):
        return HornRules.of([])
    size = len(values["head"])
    usual = {"constants": np.empty((size, 0), int), "sampled": np.zeros(size, bool)}  # older files lack these
    return HornRules(schema_from(values), **usual | values)


def is_graph(store: Store) -> bool:
    return Settings.stored(store).format == "triples"


def stated(store: Store) -> Mapping[str, int]:
    """How often each predicate is stated."""
    return dict(store.get("stated", {}))


def program(store: Store) -> Program:
    saved = store.get("program", {})
    return Program(rules(store), cardinality=saved.pop("room", {}), **saved)


def reasoner(store: Store, depth: int | None = None) -> Reasoner:
    """Of a model of documents."""
    published = program(store)
    return Reasoner(replace(published, depth=depth or published.depth), bool(Settings.stored(store).ignore_case))
