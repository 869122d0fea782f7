"""What a facts model publishes, and reading it back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rulestream.inference.program import Program
from rulestream.models.facts.labels import Labels
from rulestream.models.graph_stores import Terms, with_namespaces
from rulestream.rules.relational.facts import Schema
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store


def packed(schema: Schema, **arrays: Any) -> dict[str, Any]:
    return {"predicates": schema.predicates, "type_names": schema.types, "entities": schema.entities, **arrays}


def schema_from(values: dict[str, Any]) -> Schema:
    return Schema(tuple(values.pop("predicates")), tuple(values.pop("type_names")), tuple(values.pop("entities")))


def publish_rules(store: Store, name: str, rules: HornRules) -> None:
    store.publish(name, packed(rules.schema, **rules.columns()))


def rules(store: Store, name: str = "rules") -> HornRules:
    if not (values := store.published(name)):
        return HornRules.of([])
    size = len(values["head"])
    lacking_in_format_1 = {"documents": np.zeros(size, np.int32), "imported": np.zeros(size, bool)}
    return HornRules(schema_from(values), **lacking_in_format_1 | values)


def imports_chain(store: Store) -> bool:
    """Rules that were imported into a model of format 1 keep their depth."""
    return bool(store.get("imports_chain", not len(rules(store, "imported"))))


def stated(store: Store) -> Mapping[str, int]:
    """How often each predicate is stated."""
    return dict(store.get("stated", {}))


def program(store: Store) -> Program:
    saved = store.get("program", {})
    return Program(rules(store), cardinality=saved.pop("room", {}), **saved)


def calibration(store: Store) -> list[dict[str, float]]:
    """Bins of probabilities, on evidence that the weights were not fitted to."""
    return [dict(zip(("probability", "observed", "count"), row, strict=True)) for row in store.get("calibration", [])]


def terms(store: Store) -> Terms:
    published = store.published("terms") or {}
    return Terms(with_namespaces(store.dialect.get("prefixes", {}), published.pop("namespaces", ())), **published)


def labels(store: Store, terms: Terms) -> Labels:
    """The user's labels go before the graph's own."""
    return Labels({**terms.labels, **(store.get("labels") or {})}, stated(store), terms.prefixes)
