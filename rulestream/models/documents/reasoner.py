"""Inferred facts by name: for new documents, or for a pattern over the stored ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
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
from rulestream.stream.facts import Document, Fact, graph_of, in_batches, placed
from rulestream.stream.values.names import clean

_PATHS_PER_BATCH = 1_000_000


class _GroundedBatch(NamedTuple):
    ids: list[str]
    network: Network
    denied: Graph | None


@dataclass(frozen=True)
class Reasoner:
    program: Program
    ignore_case: bool = False

    def infer(
        self, documents: Iterable[Document], question: Question, stored: StoredDocuments | None = None
    ) -> Answers:
        """Stored verdicts overrule the rules: a true one is a stated fact, and a false one is never an answer."""
        answers = Answers()
        for ids, network, denied in self._networks(documents, question, stored):
            self._answer(network, denied, ids, question, answers)
            if question.limit:
                answers[:] = sorted(answers, key=attrgetter("probability"), reverse=True)[: question.limit]
        answers.sort(key=attrgetter("probability"), reverse=True)
        return answers

    def query(self, stored: StoredDocuments, question: Question) -> Answers:
        entities = filter(None, (question.subject, question.object))
        return self.infer(stored.documents(question.document, entities), question, stored)

    def infer_each(self, documents: Iterable[Document], most: int) -> Iterator[tuple[str, Answers]]:
        """Each document's id and its likeliest answers. No more are held than one batch has."""
        question = Question()
        for ids, network, _ in self._networks(documents, question, None):
            marginals, wanted = Marginals(network), np.flatnonzero(network.first_round > 0)
            probability = _settled(marginals, wanted, question)
            wanted = wanted[probability[wanted] >= question.min_probability]
            wanted = wanted[np.argsort(-probability[wanted], kind="stable")]
            of = Index(network.facts.document[network.facts.subject[wanted]], len(ids))
            for number, id in enumerate(ids):
                answers = Answers(_answers(network, marginals, probability, wanted[of[number][:most]], ids))
                answers.total = of.sizes.item(number)
                yield id, answers

    def _networks(
        self, documents: Iterable[Document], question: Question, stored: StoredDocuments | None
    ) -> Iterator[_GroundedBatch]:
        for batch in in_batches(documents, _PATHS_PER_BATCH // min(self.program.depth, 4) ** 2):
            waiting = [batch]
            while waiting:
                grounded = self._grounded(batch := waiting.pop(), question, stored)
                if grounded.network.truncated.any() and len(batch) > 1:  # no answer may depend on another document
                    waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                else:
                    yield grounded
                del grounded

    def _grounded(self, batch: list[Document], question: Question, stored: StoredDocuments | None) -> _GroundedBatch:
        said: dict[tuple[str, bool], list[Fact]] = {}
        for verdict in stored.verdicts(document.id for document in batch) if stored else ():
            said.setdefault((verdict.id, verdict.truth), []).append(verdict.fact)
        graph = graph_of([d.facts + said.get((d.id, True), []) for d in batch], self.ignore_case)
        denied = placed(graph, [said.get((d.id, False), []) for d in batch], self.ignore_case) if said else None
        program = self.program
        if question.stated or question.predicate:  # facts of predicates that no rule knows matter too
            program = replace(program, rules=program.rules.under(program.rules.schema | graph.schema))
        if question.predicate and program.depth == 1:
            heads = self._named(program.rules.schema.predicates, question.predicate)
            program = replace(program, rules=program.rules[heads[program.rules.head]])
        return _GroundedBatch([document.id for document in batch], ground(program, graph), denied)

    def _answer(
        self, network: Network, denied: Graph | None, ids: list[str], question: Question, answers: Answers
    ) -> None:
        facts, marginals, is_stated = network.facts, Marginals(network), network.first_round == 0

        fits = self._fitting(facts, question) & (~facts.among(denied.under(facts.schema)) if denied else True)
        wanted = np.flatnonzero(fits & (~is_stated | question.stated))
        rounded = _settled(marginals, wanted, question)
        probability = rounded[wanted]
        enough = probability >= question.min_probability
        answers.total += int(enough.sum())
        answers.only_stated += int(fits.sum()) - len(wanted)
        answers.best_below = probability[~enough].max(initial=answers.best_below)
        best = wanted[enough][np.argsort(-probability[enough], kind="stable")[: question.limit]]
        if question.limit and len(answers) == question.limit:  # proofs are dear, so none for what cannot get in
            best = best[rounded[best] > answers[-1].probability]
        answers.extend(_answers(network, marginals, rounded, best, ids, question.explain))

    def _fitting(self, facts: Graph, question: Question) -> Bools:
        fits = np.ones(len(facts), bool)
        for wanted, names, column in (
            (question.subject, facts.name, facts.subject),
            (question.predicate, facts.schema.predicates, facts.predicate),
            (question.object, facts.name, facts.object),
        ):
            if wanted is not None:
                fits &= self._named(names, wanted)[column]
        return fits

    def _named(self, names: Sequence[str], wanted: str) -> Bools:
        return np.fromiter(map(clean(wanted, self.ignore_case).__eq__, names), bool, len(names))


def _settled(marginals: Marginals, wanted: Ints, question: Question) -> Floats:
    marginals.make_exact(wanted, question.min_probability)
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
    return map(Answer._make, zip(*columns, strict=True))
