"""How likely given facts are, and which stated ones are probably extraction errors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from rulestream.inference.documents.corroboration import Corroboration, OtherDocuments
from rulestream.inference.documents.plausibility import chances_of_being_right, for_checking
from rulestream.inference.marginals import Marginals
from rulestream.inference.network import ground
from rulestream.inference.program import Program
from rulestream.inference.proofs import Prover
from rulestream.models.documents.reasoner import GroundedBatch, Reasoner, cite_verdicts
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts.questions import Answer, Answers, Question
from rulestream.rules.arrays import Floats
from rulestream.rules.relational.facts import Graph
from rulestream.stream.facts import Document, Fact, graph_of, on_entities_of

MOST_DOCUMENTS = 100
"""A given fact is judged in no more of the documents that mention both of its entities."""
DOUBTFUL = 0.9
"""Below this, an explanation says what other documents have against a stated fact."""

Triple: TypeAlias = tuple[str, str, str]
Key: TypeAlias = tuple[str, str, str, str]
"""A document's id and a triple."""
Claims: TypeAlias = Mapping[str, list[Triple]]
"""Facts to judge, by the id of their document."""

_PROBABILITY = attrgetter("probability")


@dataclass(frozen=True)
class Checker:
    reasoner: Reasoner
    stored: StoredDocuments

    def check(self, facts: Iterable[Fact] | None, question: Question) -> Answers:
        """Each of these facts in turn or, for None, the stated ones that fit the pattern, the least probable first.

        A stated fact is judged by all the others. A given fact is judged in the documents that mention both
        of its entities, and the likeliest answer stands; with no such document it gets 0. No threshold applies.
        """
        answers = self._least_likely(question) if facts is None else self._each_of(facts, question)
        if question.explain:  # proofs are dear, so only the answers that are kept get them
            claims = defaultdict(list)
            for answer in answers:
                if answer.document is not None:
                    claims[answer.document].append(answer[1:4])
            because = {answer[:4]: answer.because for answer in self._judged(claims, True, self.stored.documents)}
            answers[:] = [answer._replace(because=because.get(answer[:4], [])) for answer in answers]
            cite_verdicts(answers, self.stored)
        return answers

    def check_new(self, documents: list[Document], explain: bool) -> Iterator[list[Answer]]:
        """For each document that is not stored, its facts in turn, judged as a stored one's are."""
        names = self.stored.names
        claims = {document.id: list(map(names.triple, document.facts)) for document in documents}
        resolved = {document.id: names.document(document) for document in documents}
        found = {answer[:4]: answer for answer in self._judged(claims, explain, lambda id: [resolved[id]])}
        for id, triples in claims.items():
            yield [
                found.get((id, *one)) or Answer(id, *one, 0.0, True, False, [] if explain else None) for one in triples
            ]

    def _least_likely(self, question: Question) -> Answers:
        answers, total = Answers(), 0
        documents = self.stored.documents(question.document, filter(None, (question.subject, question.object)))
        for batch in self._leaving_one_out(documents):
            probability = self._of_stated(batch)
            wanted = np.flatnonzero(self.reasoner.fitting(batch.stated, question, batch.documents))
            worst = wanted[np.argsort(probability[wanted], kind="stable")[: question.limit]]
            rows = zip(_keys(batch.stated.where(worst), batch.ids), probability[worst].tolist(), strict=True)
            answers.extend(Answer(*key, chance, exact=True, stated=True) for key, chance in rows)
            total += len(wanted)
            if question.limit:
                answers[:] = sorted(answers, key=_PROBABILITY)[: question.limit]
        answers.sort(key=_PROBABILITY)
        answers.total = total
        return answers

    def _each_of(self, facts: Iterable[Fact], question: Question) -> Answers:
        triples = list(map(self.stored.names.triple, facts))
        best = {triple: Answer(None, *triple, 0.0, exact=True, stated=False) for triple in triples[: question.limit]}
        claims = defaultdict(list)
        for triple in best:
            for id in islice(self.stored.ids(question.document, (triple[0], triple[2])), MOST_DOCUMENTS):
                claims[id].append(triple)
        for answer in self._judged(claims, False, self.stored.documents):
            known = best[answer[1:4]]
            if known.document is None or answer.probability > known.probability:
                best[answer[1:4]] = answer
        answers = Answers(best[triple] for triple in triples[: question.limit])
        answers.total = len(triples)
        return answers

    def _judged(self, claims: Claims, explain: bool, by_id: Callable[[str], Iterable[Document]]) -> Iterator[Answer]:
        unstated = defaultdict(list)
        for batch in self._leaving_one_out(chain.from_iterable(map(by_id, claims))):
            probability, stated = self._of_stated(batch), batch.stated
            places = {key: place for place, key in enumerate(_keys(stated, batch.ids))}
            in_network = np.cumsum(stated.known_to(batch.network.rules.schema)) - 1
            prover = Prover(batch.network, Marginals(batch.network)) if explain else None
            ids = batch.ids
            for key, claim in _claims_in(batch, claims):
                if (place := places.get(key)) is None:
                    unstated[key[0]].append(claim)
                    continue
                is_known = claim[1] in batch.network.rules.schema.predicates
                because = prover.for_and_against(in_network.item(place)) if prover and is_known else []
                if explain and probability[place] < DOUBTFUL and self.reasoner.program.errors:
                    elsewhere = self._elsewhere(stated.where(np.array([place])), ids)
                    because += islice(elsewhere.objections(self._others, *key[1:]), 1)
                yield Answer(key[0], *claim, probability.item(place), True, True, because if explain else None)
        documents = chain.from_iterable(map(by_id, unstated))
        for batch in self.reasoner.batches(documents, self.stored, partial(ground, self.reasoner.program)):
            yield from self._inferred(batch, unstated, explain)

    def _inferred(self, batch: GroundedBatch, claims: Claims, explain: bool) -> Iterator[Answer]:
        given = [[one.renamed((*claim, None, None, None)) for claim in claims[one.id]] for one in batch.documents]
        network = batch.network
        claimed = on_entities_of(batch.stated, given, self.reasoner.ignore_case).renumbered_for(network.facts.schema)
        facts, places = network.facts.including(claimed.subject, claimed.predicate, claimed.object)
        first_round = np.append(network.first_round, np.ones(len(facts) - len(network.facts), int))
        marginals = Marginals(network := replace(network, facts=facts, first_round=first_round))
        marginals.make_exact(places)
        probability = np.where(batch.is_denied(facts), 0, marginals.probability.round(12))
        prover = Prover(network, marginals) if explain else None
        place_of = dict(zip(_keys(claimed, batch.ids), places.tolist(), strict=True))
        for key, claim in _claims_in(batch, claims):
            if (place := place_of.get(key)) is not None:
                because = prover.for_and_against(place) if prover else None
                yield Answer(key[0], *claim, probability.item(place), marginals.exact.item(place), False, because)

    def _leaving_one_out(self, documents: Iterable[Document]) -> Iterator[GroundedBatch]:
        return self.reasoner.batches(documents, self.stored, partial(ground, self._program, stated_too=True))

    @cached_property
    def _program(self) -> Program:
        return for_checking(self.reasoner.program)

    def _of_stated(self, batch: GroundedBatch) -> Floats:
        """For each stated fact, the chance that it is right. A verdict settles that."""
        elsewhere = partial(self._elsewhere, ids=batch.ids)
        probability = chances_of_being_right(self.reasoner.program, batch.network, batch.stated, elsewhere)
        probability[batch.is_confirmed(batch.stated)] = 1
        probability[batch.is_denied(batch.stated)] = 0
        return probability.round(12)

    def _elsewhere(self, facts: Graph, ids: list[str]) -> OtherDocuments:
        return self._corroboration.of(facts, ids)

    @cached_property
    def _corroboration(self) -> Corroboration:
        return corroboration_of(self.stored.compared(), self.reasoner.ignore_case)

    @cached_property
    def _others(self) -> str:
        """What an explanation calls the documents that names are compared with."""
        size = self._corroboration.size
        return "other documents" if size == self.stored.count() else f"a sample of {size:,} other documents"


def corroboration_of(documents: list[Document], ignore_case: bool) -> Corroboration:
    graph = graph_of([document.facts for document in documents], ignore_case)
    return Corroboration(graph, [document.id for document in documents])


def _claims_in(batch: GroundedBatch, claims: Claims) -> Iterator[tuple[Key, Triple]]:
    """Each claim, after its key under the names that its document uses."""
    for document in batch.documents:
        for claim in claims[document.id]:
            yield (document.id, *document.renamed((*claim, None, None, None))[:3]), claim


def _keys(facts: Graph, ids: list[str]) -> Iterator[Key]:
    return zip(map(ids.__getitem__, facts.document[facts.subject].tolist()), *facts.names(), strict=True)
