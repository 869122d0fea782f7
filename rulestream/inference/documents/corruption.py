"""Made-up extraction errors: stated facts with one part changed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Index, Ints
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.keys import distinct

SUBJECT_SWAPS, OBJECT_SWAPS = 1, 2
"""For each stated fact."""
REPLACED = 0.2
"""The share of facts that an error replaces in a copy of the documents."""
_OBJECT_OF_DOCUMENT, _OBJECT_OF_PREDICATE, _ANY_OBJECT, _ANY_PREDICATE, _REVERSED = _CHANGES = range(5)


class Corrupted(NamedTuple):
    facts: Graph
    errors: Ints
    """Their places among the facts."""
    source: Ints
    """For each entity, the document that it was taken from."""


def swapped(facts: Graph, random: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """Errors that stand beside the true fact. Each has an end of another fact of its predicate and document."""
    _, group = distinct(facts.document[facts.subject], facts.predicate)
    own = np.tile(np.arange(len(facts)), SUBJECT_SWAPS + OBJECT_SWAPS)
    other = _another(group, own, random)
    swaps_subject = np.arange(len(own)) < SUBJECT_SWAPS * len(facts)
    subject, object = np.where(swaps_subject, (other, own), (own, other))
    return facts.subject[subject], facts.predicate[own], facts.object[object]


def with_replacements(facts: Graph, random: np.random.Generator) -> Corrupted:
    """A copy in which some facts are reversed, or have another predicate or object."""
    chosen = np.flatnonzero(random.random(len(facts)) < REPLACED)
    change, old = random.integers(len(_CHANGES), size=len(chosen)), facts.where(chosen)
    anywhere = random.choice(len(facts), len(chosen))
    copied = facts.object[np.where(change == _ANY_OBJECT, anywhere, _another(facts.predicate, chosen, random))]
    copy = len(facts.type) + np.arange(len(chosen))
    grown = replace(
        facts,
        name=[*facts.name, *map(facts.name.__getitem__, copied.tolist())],
        type=np.append(facts.type, facts.type[copied]),
        document=np.append(facts.document, facts.document[old.object]),
    )
    subject = np.where(change == _REVERSED, old.object, old.subject)
    predicate = np.where(change == _ANY_PREDICATE, facts.predicate[anywhere], old.predicate)
    objects = [_another(facts.document, old.object, random), copy, copy, old.object, old.subject]
    object = np.choose(change, objects)

    name = np.array(grown.name, np.object_)
    is_error = (grown.including(subject, predicate, object)[1] >= len(facts)) & (subject != object)
    is_error &= (object != copy) | (name[copy] != name[old.object])
    kept = grown.where(np.setdiff1d(np.arange(len(facts)), chosen[is_error]))
    altered, errors = kept.including(subject[is_error], predicate[is_error], object[is_error])
    altered.confidence[errors] = 1
    return Corrupted(altered, np.unique(errors), np.append(facts.document, facts.document[copied]))


def _another(group: Ints, rows: Ints, random: np.random.Generator) -> Ints:
    """For each of these rows, a random one of its group."""
    members = Index(group, 0)
    return np.asarray(members.order[members.offsets[group[rows]] + random.integers(members.sizes[group[rows]])])
