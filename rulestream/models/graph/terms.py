"""The labels and the literals among a graph's own triples."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from rulestream.rules.relational.graph.edges import unpacked
from rulestream.stream.values.terms import LABEL_PREDICATES, is_literal_form


def own_labels(snapshot: Mapping[str, Any]) -> dict[str, str]:
    """A label for each name that has one to itself, in English or in no language if there is a choice."""
    rows, (entities, predicates, types) = snapshot["rows"], snapshot["names"]
    rank = {number: LABEL_PREDICATES.index(name) for number, name in enumerate(predicates) if name in LABEL_PREDICATES}
    if not rank:
        return {}
    subject, step, object = unpacked(rows["fact"])
    chosen = np.isin(step // 2, list(rank)) & (rows["confidence"] > 0)
    is_foreign = [form.startswith("@") and form.partition("-")[0] != "@en" for form in (*types, "")]
    columns = (column[chosen].tolist() for column in (subject, step // 2, object, rows["types"][:, 1]))
    found = sorted(
        (is_foreign[form], rank[p], entities[o], entities[s]) for s, p, o, form in zip(*columns, strict=True)
    )
    labels = {name: label for _, _, label, name in reversed(found)}
    holders = Counter(label.lower() for label in labels.values())
    return {name: label for name, label in labels.items() if holders[label.lower()] == 1 and label not in labels}


def literal_forms(snapshot: Mapping[str, Any]) -> dict[str, str]:
    """For each predicate whose objects are mostly literals: their language or datatype, if all have the same."""
    rows, (_, predicates, types) = snapshot["rows"], snapshot["names"]
    if not any(map(is_literal_form, types)):
        return {}
    keys, counts = np.unique(
        unpacked(rows["fact"])[1] // 2 * np.int64(len(types) + 1) + rows["types"][:, 1] + 1, return_counts=True
    )
    forms, balance = defaultdict[str, list[str]](list), Counter[str]()
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        predicate, type = divmod(key, len(types) + 1)
        is_literal = type > 0 and is_literal_form(types[type - 1])
        balance[predicates[predicate]] += count if is_literal else -count
        forms[predicates[predicate]] += [types[type - 1]] if is_literal else []
    return {name: some[0] if len(some) == 1 else "" for name, some in forms.items() if balance[name] > 0}
