"""Documents that the extractor has garbled, as when it reads a list as one sentence and links each name to each date.

A fact is many-to-many if its subject and its object each have several facts of its predicate. That is normal for some
predicates, such as siblings. A document is garbled if most of its other facts are so too.
"""

from typing import NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import Graph, Schema
from rulestream.rules.relational.keys import distinct

_SEVERAL = 3
_LEAST_DOCUMENTS = 5
_SELDOM = 0.03
"""A predicate is seldom many-to-many if it is so in this share of its documents, and one more."""
_LEAST_SHARE, _LEAST_PREDICATES = 0.5, 2
"""Of the facts and the predicates that are many-to-many in a garbled document, and seldom in others."""


class Garbling(NamedTuple):
    """A value for each document. Only the facts of predicates that are seldom many-to-many count."""

    facts: Ints
    many_to_many: Ints
    reliability: Floats
    """The share of its facts that is taken to be right: 1, or in a garbled document one of each several."""

    @classmethod
    def of(cls, graph: Graph, predicates: tuple[str, ...]) -> Self:
        """`predicates` are those from `seldom_many_to_many`."""
        stated = graph.where((graph.confidence > 0) & graph.known_to(Schema(predicates)))
        document, rivals = stated.document[stated.subject], _lesser_degree(stated)
        documents, is_many = graph.document.max(initial=0) + 1, rivals >= _SEVERAL
        facts, many = (np.bincount(some, minlength=documents) for some in (document, document[is_many]))
        is_garbled = many >= _LEAST_SHARE * facts
        is_garbled &= np.bincount(_pairs(stated, is_many)[0], minlength=documents) >= _LEAST_PREDICATES
        right = np.bincount(document, is_many / rivals, documents) / np.maximum(many, 1)
        return cls(facts, many, np.where(is_garbled, right, 1))


def seldom_many_to_many(graph: Graph) -> tuple[str, ...]:
    names = graph.schema.predicates
    documents, exceptions = (
        np.bincount(_pairs(graph, chosen)[1], minlength=len(names))
        for chosen in (np.ones(len(graph), bool), _lesser_degree(graph) >= _SEVERAL)
    )
    is_seldom = (documents >= _LEAST_DOCUMENTS) & (exceptions <= 1 + _SELDOM * documents)
    return tuple(names[number] for number in np.flatnonzero(is_seldom))


def _lesser_degree(graph: Graph) -> Ints:
    """For each fact, the facts of its predicate that its subject has, or its object if those are fewer."""
    groups = (distinct(end, graph.predicate)[1] for end in (graph.subject, graph.object))
    return np.asarray(np.minimum(*(np.bincount(group)[group] for group in groups)))


def _pairs(graph: Graph, chosen: Bools) -> tuple[Ints, Ints]:
    """Each document and predicate that some chosen fact has."""
    document, predicate = graph.document[graph.subject[chosen]], graph.predicate[chosen]
    once, _ = distinct(document, predicate)
    return document[once], predicate[once]
