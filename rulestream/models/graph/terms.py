"""The labels and the literals among a graph's own triples."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from rulestream.rules.relational.graph.edges import unpacked
from rulestream.stream.values.terms import LABEL_PREDICATES, is_literal_form

_NAMESPACE = re.compile(r"https?://\S*[/#](?=[^\s/#]+$)")
_SAMPLE, _MOST_NAMESPACES = 20_000, 12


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


def literal_forms(snapshot: Mapping[str, Any]) -> dict[str, Any]:
    """For each predicate whose objects are mostly literals, their usual language or datatype, and the exceptions."""
    rows, (entities, predicates, types) = snapshot["rows"], snapshot["names"]
    is_literal = np.array([*map(is_literal_form, types), False])
    if not is_literal.any():
        return {}
    (_, step, object), form = unpacked(rows["fact"]), rows["types"][:, 1]
    predicate, chosen = step // 2, is_literal[form]
    is_mostly = np.bincount(predicate, np.where(chosen, 1, -1)) > 0
    chosen &= is_mostly[predicate]
    predicate, object, form = predicate[chosen], object[chosen], form[chosen]
    pairs, counts = np.unique(predicate.astype(np.int64) * len(types) + form, return_counts=True)
    usual = dict(divmod(pair, len(types)) for pair in pairs[np.argsort(counts, kind="stable")].tolist())
    forms = np.zeros(len(predicates), int)
    forms[list(usual)] = list(usual.values())
    literals, others = {predicates[number]: types[type] for number, type in usual.items()}, defaultdict[str, Any](dict)
    for number, text, type in np.stack([predicate, object, form], axis=1)[form != forms[predicate]].tolist():
        if types[type].startswith("@"):  # there may be a text in each of a hundred languages, too many to keep
            literals[predicates[number]] = ""
        else:
            others[predicates[number]][entities[text]] = types[type]
    return {"literals": literals, "datatypes": dict(others)}


def namespaces(snapshot: Mapping[str, Any]) -> list[str]:
    """Those that the most IRIs start with, for a file such as N-Triples that declares no prefixes."""
    entities, predicates, _ = snapshot["names"]
    found = Counter(match[0] for match in map(_NAMESPACE.match, [*predicates, *entities[:_SAMPLE]]) if match)
    return [namespace for namespace, count in found.most_common(_MOST_NAMESPACES) if count > 1]
