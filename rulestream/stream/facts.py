"""Documents and verdicts as they travel to a learner, and documents as a graph."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
import orjson

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE, Graph, Schema
from rulestream.rules.relational.keys import distinct
from rulestream.rules.relational.paths import PATHS_PER_DOCUMENT
from rulestream.stream.values.names import Vocabulary, clean
from rulestream.stream.values.times import NO_TIME

Fact: TypeAlias = tuple[str, str, str, str | None, str | None, float | None]
"""Subject, predicate, object, subject type, object type and confidence. Without one, a fact is certain."""

DENIED, REFUTED, CONFIRMED = -1.0, -2.0, 2.0
"""In place of a confidence: the source says that the fact is false; or, in a graph, a verdict is false or true."""

_SAMPLE_PATHS = 2 * PATHS_PER_DOCUMENT
_EXCERPT_PATHS = _SAMPLE_PATHS // 10
_BYTES_PER_PATH = 16


class Document(NamedTuple):
    id: str
    facts: list[Fact]
    reviewed: bool = False
    time: int = NO_TIME
    aliases: Mapping[str, str] = {}
    """Once its `sameAs` facts are applied, the name that each merged entity goes by."""

    def renamed(self, fact: Fact) -> Fact:
        """Another fact about its entities, under the names that they go by."""
        return self.aliases.get(fact[0], fact[0]), fact[1], self.aliases.get(fact[2], fact[2]), *fact[3:]


class Retraction(NamedTuple):
    id: str


class Verdict(NamedTuple):
    """Whether one fact is true of the document with this id."""

    id: str
    subject: str
    predicate: str
    object: str
    truth: bool

    @property
    def fact(self) -> Fact:
        return self.subject, self.predicate, self.object, None, None, None


Change: TypeAlias = Document | Retraction | Verdict

ReviewedDocument: TypeAlias = tuple[str, list[Fact], list[Fact] | None]
"""A document's id, and its facts before and after any review."""

Statement: TypeAlias = tuple[Fact, int, bool]
"""A fact of a shared graph, its time, and whether this retracts it."""


class RowChange(NamedTuple):
    """A change to a row of a database. The model turns it into statements, since it knows what the row stated."""

    row: str | None
    """The row's topic and key, if it has one."""
    before: list[Fact]
    """What it stated, as far as the message tells."""
    after: list[Statement]


def graph_of(documents: Sequence[Sequence[Fact]], ignore_case: bool = False) -> Graph:
    """The documents' graph. A repeated fact keeps its highest confidence, and an entity the type that sorts last."""
    columns = list(zip(*chain.from_iterable(documents), strict=True)) or [()] * 6
    subjects, predicates, objects, subject_types, object_types, confidences = columns
    names, mention = _numbered(subjects + objects, ignore_case)
    types, mention_type = _numbered(subject_types + object_types, ignore_case)
    predicate_names, predicate = _numbered(predicates, ignore_case)

    document = np.tile(np.repeat(np.arange(len(documents)), np.fromiter(map(len, documents), np.int64)), 2)
    example, entity = distinct(document, mention)
    entity_type = np.full(len(example), NONE)
    np.maximum.at(entity_type, entity, mention_type)
    subject, object = np.split(entity, 2)
    once, fact = distinct(subject, predicate, object)
    confidence = np.zeros(len(once))
    np.maximum.at(confidence, fact, claims := np.array([1.0 if given is None else given for given in confidences]))
    if (claims < 0).any():
        confidence *= undenied_share(fact, claims)
    is_named = (np.minimum(*np.split(mention, 2)) != NONE)[once] & (predicate[once] != NONE)
    name = list(map((*names, "").__getitem__, mention[example].tolist()))
    schema = Schema(predicate_names, types)
    facts = subject[once], predicate[once], object[once], confidence
    return Graph(schema, name, entity_type, document[example], *facts).where((confidence > 0) & is_named)


def undenied_share(fact: Ints, confidence: Floats, records: Ints | int = 1) -> Floats:
    """For each fact, the share of its records that state it, among those that state or deny it."""
    stating, denying = (np.bincount(fact, records * chosen) for chosen in (confidence > 0, confidence < 0))
    return np.asarray(stating / np.maximum(stating + denying, 1))


def denials(facts: Iterable[Fact]) -> list[Fact]:
    """The facts that are denied, each as if it were stated."""
    return [(fact[0], fact[1], fact[2], None, None, None) for fact in facts if fact[5] == DENIED]


def with_confidence(fact: Fact, confidence: float) -> Fact:
    return fact[0], fact[1], fact[2], fact[3], fact[4], confidence


def on_entities_of(graph: Graph, documents: Sequence[Sequence[Fact]], ignore_case: bool = False) -> Graph:
    """Other facts of the graph's documents, on the graph's entities. Those about any other entity are left out."""
    other = graph_of(documents, ignore_case)
    numbers = {entity: number for number, entity in enumerate(zip(graph.document.tolist(), graph.name, strict=True))}
    number = np.array([numbers.get(key, NONE) for key in zip(other.document.tolist(), other.name, strict=True)], int)
    subject, object = number[other.subject], number[other.object]
    schema = Schema(other.schema.predicates, graph.schema.types)
    moved = Graph(schema, graph.name, graph.type, graph.document, subject, other.predicate, object, other.confidence)
    return moved.where((subject != NONE) & (object != NONE))


def _numbered(raws: Sequence[str | None], ignore_case: bool) -> tuple[tuple[str, ...], Ints]:
    """The clean names in sorted order, and the number of each raw one."""
    vocabulary = Vocabulary(ignore_case)
    vocabulary[None] = NONE
    numbers = vocabulary.encode(raws, len(raws))
    order = sorted(range(len(vocabulary.names)), key=vocabulary.names.__getitem__)
    return tuple(map(vocabulary.names.__getitem__, order)), np.append(np.argsort(order), NONE)[numbers]


def in_batches(documents: Iterable[Document], paths: int = PATHS_PER_DOCUMENT) -> Iterator[list[Document]]:
    """Consecutive documents that cannot hold many more than so many paths, so that memory stays bounded."""
    batch, budget = [], paths
    for document in documents:
        batch.append(document)
        budget -= max(min(_path_bound(document.facts) + 100, PATHS_PER_DOCUMENT), _size_in_paths(document.facts))
        if budget <= 0:
            yield batch
            batch, budget = [], paths
    if batch:
        yield batch


def _path_bound(facts: Sequence[Fact]) -> int:
    """A bound on the paths of two steps. For a long document a closer one is worth working out, with a margin."""
    if len(facts) < 100:
        return 4 * len(facts) ** 2
    degrees = Counter[str]()
    for raw, degree in Counter(end for fact in facts for end in fact[:3:2]).items():
        degrees[clean(raw, ignore_case=True)] += degree
    return 8 * sum(degree**2 for degree in degrees.values())


def _size_in_paths(facts: Sequence[Fact]) -> int:
    """The paths that would cost as much as reading and holding these facts does."""
    return len(orjson.dumps(facts)) // _BYTES_PER_PATH


def _excerpt(facts: Sequence[Fact]) -> Sequence[int]:
    """The places of all the facts or, in a long document, of those between the first entities that it mentions."""
    if _path_bound(facts) <= _EXCERPT_PATHS:
        return range(len(facts))
    rank = {name: place for place, name in enumerate(dict.fromkeys(end for fact in facts for end in fact[:3:2]))}
    places = sorted(range(len(facts)), key=lambda place: max(rank[facts[place][0]], rank[facts[place][2]]))
    del places[_EXCERPT_PATHS // 16 :]  # no fact costs less
    while _path_bound([facts[place] for place in places]) > _EXCERPT_PATHS:
        del places[len(places) * 3 // 4 :]
    return places


def reviews_within_budget(reviews: Iterable[ReviewedDocument]) -> list[ReviewedDocument]:
    """The reviews that are `within_budget`, counting both versions of each document."""
    chosen, budget = list[ReviewedDocument](), _SAMPLE_PATHS
    for id, before, after in reviews:
        both = before + (after or [])
        places = _excerpt(both)
        rest = [both[place] for place in places if place >= len(before)]
        before = [both[place] for place in places if place < len(before)]
        chosen.append((id, before, None if after is None else rest))
        budget -= max(_path_bound(before) + 100, _path_bound(rest) // 2, _size_in_paths(both))
        if budget <= 0:
            break
    return chosen


def within_budget(documents: Iterable[Document]) -> list[Document]:
    """The first documents, as many as a job that needs them all at once can hold, with long ones cut to excerpts."""
    reviews = reviews_within_budget((document.id, document.facts, None) for document in documents)
    return [Document(id, facts) for id, facts, _ in reviews]


def numbered(changes: Iterable[Change]) -> Iterator[Document]:
    """The documents among them. One without an id gets its place, from 0."""
    documents = (change for change in changes if isinstance(change, Document))
    return (document._replace(id=document.id or str(place)) for place, document in enumerate(documents))
