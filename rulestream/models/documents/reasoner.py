"""Inferred facts by name: for new documents, or for a pattern over the stored ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from operator import attrgetter, eq
from typing import NamedTuple

import numpy as np

from rulestream.inference.marginals import Marginals
from rulestream.inference.network import Network, ground
from rulestream.inference.program import Program
from rulestream.inference.proofs import Prover
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts.questions import Answer, Answers, Question
from rulestream.rules.arrays import Bools, Floats, Index, Ints
from rulestream.rules.relational.facts import Graph
from rulestream.stream.facts import Document, Fact, denials, graph_of, in_batches, on_entities_of
from rulestream.stream.values.names import clean

_PATHS_PER_BATCH = 1_000_000


class GroundedBatch(NamedTuple):
    documents: list[Document]
    stated: Graph
    network: Network
    verdicts: dict[bool, Graph]
    """The facts that were called true and false, if there are any."""

    @property
    def ids(self) -> list[str]:
        return [document.id for document in self.documents]

    def is_confirmed(self, facts: Graph) -> Bools:
        return self._is_called(True, facts)

    def is_denied(self, facts: Graph) -> Bools:
        return self._is_called(False, facts)

    def _is_called(self, truth: bool, facts: Graph) -> Bools:
        return (
            facts.among(self.verdicts[truth].renumbered_for(facts.schema))
            if self.verdicts
            else np.zeros(len(facts), bool)
        )


@dataclass(frozen=True)
class Reasoner:
    program: Program
    ignore_case: bool = False

    def infer(
        self, documents: Iterable[Document], question: Question, stored: StoredDocuments | None = None
    ) -> Answers:
        """Stored verdicts overrule the rules: a true one is a stated fact, and a false one is never an answer."""
        answers = Answers()
        for batch in self.batches(documents, stored, partial(self._grounded, question)):
            self._answer(batch, question, answers)
            if question.limit:
                answers[:] = sorted(answers, key=attrgetter("probability"), reverse=True)[: question.limit]
        answers.sort(key=attrgetter("probability"), reverse=True)
        if stored and question.explain:
            cite_verdicts(answers, stored)
        return answers

    def query(self, stored: StoredDocuments, question: Question) -> Answers:
        entities = filter(None, (question.subject, question.object))
        return self.infer(stored.documents(question.document, entities), question, stored)

    def infer_each(self, documents: Iterable[Document], most: int) -> Iterator[tuple[str, Answers]]:
        """Each document's id and its likeliest answers. No more are held than one batch has."""
        question = Question()
        for batch in self.batches(documents, None, partial(ground, self.program)):
            ids, network = batch.ids, batch.network
            marginals, wanted = Marginals(network), np.flatnonzero(network.first_round > 0)
            probability = _exact_probabilities(marginals, wanted, question)
            wanted = wanted[probability[wanted] >= question.least]
            wanted = wanted[np.argsort(-probability[wanted], kind="stable")]
            of = Index(network.facts.document[network.facts.subject[wanted]], len(ids))
            for number, id in enumerate(ids):
                answers = Answers(_answers(network, marginals, probability, wanted[of[number][:most]], ids))
                answers.total = of.sizes.item(number)
                yield id, answers

    def batches(
        self, documents: Iterable[Document], stored: StoredDocuments | None, grounded: Callable[..., Network]
    ) -> Iterator[GroundedBatch]:
        for batch in in_batches(documents, _PATHS_PER_BATCH // min(self.program.depth, 4) ** 2):
            waiting = [batch]
            while waiting:
                graph, verdicts = self._with_verdicts(batch := waiting.pop(), stored)
                network = grounded(graph, denied=verdicts.get(False))
                if network.truncated.any() and len(batch) > 1:  # no answer may depend on another document
                    waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                else:
                    yield GroundedBatch(batch, graph, network, verdicts)
                del network

    def _with_verdicts(self, batch: list[Document], stored: StoredDocuments | None) -> tuple[Graph, dict[bool, Graph]]:
        said, by_id = dict[tuple[str, bool], list[Fact]](), {document.id: document for document in batch}
        for verdict in stored.verdicts(by_id) if stored else ():
            said.setdefault((verdict.id, verdict.truth), []).append(by_id[verdict.id].renamed(verdict.fact))
        for document in batch:
            if denied_facts := denials(document.facts):
                said.setdefault((document.id, False), []).extend(denied_facts)
        graph = graph_of([d.facts + said.get((d.id, True), []) for d in batch], self.ignore_case)
        called = {truth: [said.get((d.id, truth), []) for d in batch] for truth in (True, False) if said}
        verdicts = {truth: on_entities_of(graph, facts, self.ignore_case) for truth, facts in called.items()}
        if verdicts:  # a fact that is both stated and denied has only lost some confidence
            verdicts[False] = verdicts[False].where(
                ~verdicts[False].among(graph.renumbered_for(verdicts[False].schema))
            )
        return graph, verdicts

    def _grounded(self, question: Question, graph: Graph, denied: Graph | None) -> Network:
        program = self.program
        if question.stated or question.predicate:  # facts of predicates that no rule knows matter too
            program = replace(program, rules=program.rules.renumbered_for(program.rules.schema | graph.schema))
        if question.predicate and program.depth == 1:
            heads = self._named(program.rules.schema.predicates, question.predicate)
            program = replace(program, rules=program.rules[heads[program.rules.head]])
        return ground(program, graph, denied=denied)

    def _answer(self, batch: GroundedBatch, question: Question, answers: Answers) -> None:
        network, ids = batch.network, batch.ids
        facts, marginals, is_stated = network.facts, Marginals(network), network.first_round == 0

        fits = self.fitting(facts, question, batch.documents) & ~batch.is_denied(facts)
        wanted = np.flatnonzero(fits & (~is_stated | question.stated))
        rounded = _exact_probabilities(marginals, wanted, question)
        probability = rounded[wanted]
        enough = probability >= question.least
        answers.total += int(enough.sum())
        answers.only_stated += int(fits.sum()) - len(wanted)
        answers.best_below = probability[~enough].max(initial=answers.best_below)
        best = wanted[enough][np.argsort(-probability[enough], kind="stable")[: question.limit]]
        if question.limit and len(answers) == question.limit:  # proofs are dear, so none for what cannot get in
            best = best[rounded[best] > answers[-1].probability]
        answers.extend(_answers(network, marginals, rounded, best, ids, question.explain))

    def fitting(self, facts: Graph, question: Question, documents: list[Document]) -> Bools:
        """Which facts of these documents fit the pattern. An entity answers to each name that `sameAs` gives it."""
        fits = np.ones(len(facts), bool)
        if question.predicate is not None:
            fits &= self._named(facts.schema.predicates, question.predicate)[facts.predicate]
        for wanted, end in ((question.subject, facts.subject), (question.object, facts.object)):
            if wanted is not None:
                wanted = clean(wanted, self.ignore_case)
                names = [document.aliases.get(wanted, wanted) for document in documents]
                of_entity = map(names.__getitem__, facts.document.tolist())
                fits &= np.fromiter(map(eq, facts.name, of_entity), bool, len(facts.name))[end]
        return fits

    def _named(self, names: Sequence[str], wanted: str) -> Bools:
        return np.fromiter(map(clean(wanted, self.ignore_case).__eq__, names), bool, len(names))


def cite_verdicts(answers: Answers, stored: StoredDocuments) -> None:
    verdicts = stored.verdicts({answer.document for answer in answers if answer.document})
    truths: dict[tuple[str | None, ...], bool] = {verdict[:4]: verdict.truth for verdict in verdicts}
    answers[:] = [answer.citing(truths.get(answer[:4])) for answer in answers]


def _exact_probabilities(marginals: Marginals, wanted: Ints, question: Question) -> Floats:
    marginals.make_exact(wanted, question.least)
    return marginals.probability.round(12)  # or 1 - (1 - 0.1) would fall just short of 0.1


def _answers(
    network: Network, marginals: Marginals, probability: Floats, facts: Ints, ids: list[str], explain: bool = False
) -> Iterator[Answer]:
    found = network.facts.where(facts)
    columns = (
        map(ids.__getitem__, found.document[found.subject].tolist()),
        *found.names(),
        *(column.tolist() for column in (probability[facts], marginals.exact[facts], network.first_round[facts] == 0)),
        map(Prover(network, marginals).because, facts) if explain else [None] * len(facts),
    )
    return starmap(Answer, zip(*columns, strict=True))
