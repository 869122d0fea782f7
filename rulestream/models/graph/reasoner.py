"""Inferred facts of one shared graph, by name. A pattern becomes questions, each about one entity and one step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product, repeat
from operator import attrgetter
from threading import local
from typing import Any, cast

import numpy as np

from rulestream.errors import UsageError
from rulestream.inference.graph.answering import TopAnswers, reasons, top_answers
from rulestream.inference.graph.chaining import Chains
from rulestream.inference.graph.checking import FactChecker
from rulestream.inference.graph.engine import Candidates, KnowledgeBase, QueryEngine
from rulestream.inference.graph.program import GraphProgram
from rulestream.models.facts.names import Names
from rulestream.models.facts.questions import Answer, Answers, Question
from rulestream.models.facts.spelling import unknown
from rulestream.models.graph.records import TripleWindow, as_graph
from rulestream.models.graph.resolution import resolved
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.graph.edges import packed, unpacked
from rulestream.rules.relational.keys import find
from rulestream.rules.suggestions import nearest
from rulestream.stream.facts import Document, Fact
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Window

MOST_QUESTIONS, MOST_SAMPLED = 1_000_000, 100_000
MOST_MARGINALS = 5000
SAMPLE_PER_SUBJECT = 10


class GraphReasoner:
    """Answers questions about a graph by name. Any number of threads may ask it."""

    def __init__(self, snapshot: dict[str, Any], names: Names, program: GraphProgram) -> None:
        self._snapshot, self._given_names, self._program = snapshot, names, program
        facts, self._spellings, self._settled, self._verdicts = resolved(snapshot, names)
        self.knowledge, self._threads = KnowledgeBase(as_graph(facts, names.joins), program), local()
        schema = self.knowledge.schema
        self._entities = {name: number for number, name in enumerate(schema.entities)}
        self._predicates = {name: number for number, name in enumerate(schema.predicates)}
        self._names = np.array(schema.entities, object)
        self._heads = np.unique(self.knowledge.rules.head[self.knowledge.rules.weight > 0]).tolist()
        self._denied = self._denied_ends()

    def query(self, question: Question) -> Answers:
        if question.document is not None:
            raise UsageError("triples form one graph, which has no documents")
        subject, object = (None if name is None else self.entity(name) for name in (question.subject, question.object))
        if -1 in (subject, object):
            return Answers()
        if backwards := subject is None and object is not None:
            subject, object = object, None
        entities = range(len(self._names)) if subject is None else [subject]
        keeps_best = subject is not None and question.predicate is not None and question.min_probability is None
        answers = self._answers(entities, self._steps(question, backwards), object, question, keeps_best)
        return self._explained(answers, backwards) if question.explain else answers

    def infer(self, documents: Iterable[Document], question: Question) -> Answers:
        """The facts about their entities that become more probable when all their facts are added to the graph."""
        facts = [fact for document in documents for fact in document.facts]
        records = TripleWindow(Window(), self._spellings.ignore_case).restore(**self._snapshot)
        records.add([(fact, NO_TIME, False) for fact in facts])
        joins = {name: self._spellings.predicate(name) for name in records.predicates.names}
        grown = GraphReasoner(records.snapshot(), replace(self._given_names, joins=joins), self._program)
        names, every = {name for fact in facts for name in (fact[0], fact[2])}, replace(question, limit=None)
        after = {answer[1:4]: answer for answer in grown._about(names, every)}
        before = {answer[1:4]: answer.probability for answer in self._about(names, every)}
        raised = [answer for fact, answer in after.items() if answer.probability > before.get(fact, 0) + 1e-9]
        answers = Answers(raised[: question.limit])
        answers.total = len(raised)
        return grown._explained(answers, False) if question.explain else answers

    def sample(self, question: Question, size: int) -> Answers:
        """About so many answers, from subjects taken at random."""
        answers, steps = Answers(), self._steps(question, 0)
        subjects = np.random.default_rng(0).permutation(len(self._names))[: MOST_SAMPLED // max(len(steps), 1) + 1]
        for subject in subjects.tolist():
            answers += self._answers([subject], steps, None, replace(question, limit=SAMPLE_PER_SUBJECT))
            if len(answers) >= size:
                break
        return answers

    def check(self, facts: Iterable[Fact] | None, question: Question) -> Answers:
        """Each of these facts in turn or, for None, the stated ones that fit the pattern, the least probable first.

        A stated fact is judged by all the others. No threshold applies, and a name that is not known gives 0.
        """
        if question.document is not None:
            raise UsageError("triples form one graph, which has no documents")
        if facts is None:
            answers = sorted(self._judged(self._stated_facts(question), False), key=attrgetter("probability"))
            total, answers = len(answers), answers[: question.limit]
            if question.explain:
                answers = self._judged([answer[1:4] for answer in answers], True)
        else:
            given = [fact[:3] for fact in facts]
            total, answers = len(given), self._judged(given[: question.limit], question.explain)
        checked = Answers(answers)
        checked.total = total
        return checked

    def _stated_facts(self, question: Question) -> list[tuple[str, str, str]]:
        stated = self.knowledge.stated
        for column, name, number in (
            ("subject", question.subject, self.entity),
            ("predicate", question.predicate, self.predicate),
            ("object", question.object, self.entity),
        ):
            if name is not None:
                stated = stated.where(getattr(stated, column) == number(name))
        return list(zip(*stated.names(), strict=True))

    def _judged(self, facts: Sequence[tuple[str, str, str]], explain: bool) -> list[Answer]:
        answers, asked = list[Answer](), defaultdict[tuple[int, int], list[tuple[int, int]]](list)
        for place, names in enumerate(facts):
            subject, predicate, object = numbers = self._numbers(names)
            # No rule bears on a fact from an entity to itself.
            confidence = self.knowledge.confidence_of(*numbers) if min(numbers) >= 0 and subject == object else 0.0
            answers.append(Answer(None, *names, confidence, True, confidence > 0, [] if explain else None))
            if min(numbers) >= 0 and subject != object:
                backwards = self.knowledge.backwards.item(predicate)
                start, end = (object, subject) if backwards else (subject, object)
                asked[start, 2 * predicate + backwards].append((place, end))
        for (start, step), rows in asked.items():
            ends = np.array([end for _, end in rows])
            candidates = self.engine.candidates(start, step, ends)
            places = candidates.places(ends)
            probability, exact = self._checker.judge(self.engine, candidates, places)
            because = (
                self._checker.reasons(self.engine, candidates, places, probability) if explain else [None] * len(ends)
            )
            columns = probability.tolist(), exact.tolist(), candidates.stated[places].tolist(), because
            for (place, _), *judged in zip(rows, *columns, strict=True):
                answers[place] = Answer._make([None, *facts[place], *judged, None])
        return [self._unless_settled(answer if answer.stated else self._with_chains(answer)) for answer in answers]

    def _unless_settled(self, answer: Answer) -> Answer:
        if not self._settled or (fact := self._spellings.triple(answer[1:4])) not in self._settled:
            return answer
        return answer._replace(probability=float(self._settled[fact]), exact=True).citing(self._verdicts.get(fact))

    @cached_property
    def _checker(self) -> FactChecker:
        return FactChecker(self.knowledge, self._records())

    def _records(self) -> Floats:
        """How many records state each fact, under any of its spellings."""
        rows, (entities, spellings, _) = self._snapshot["rows"], self._snapshot["names"]
        rows = rows[rows["confidence"] > 0]
        subject, step, object = unpacked(rows["fact"])
        entity = np.array(list(map(self.entity, entities)), int)
        predicate = np.array(list(map(self.predicate, spellings)), int)
        numbers = np.stack([entity[subject], 2 * predicate[step // 2], entity[object]])
        is_known = (numbers >= 0).all(axis=0)
        fact = find(self.knowledge.facts, packed(*numbers[:, is_known]))
        counts = np.bincount(fact + 1, rows["records"][is_known], len(self.knowledge.facts) + 1)[1:]  # NONE is -1
        return np.maximum(counts, 1)

    def misspelt(self, question: Question) -> Iterator[str]:
        if question.predicate is not None and self.predicate(question.predicate) < 0:
            yield unknown("predicate", question.predicate, nearest(question.predicate, self._predicates.keys()))
        for name in (name for name in (question.subject, question.object) if name and self.entity(name) < 0):
            yield unknown("entity", name, nearest(name, self._entities.keys()))

    def entity(self, name: str) -> int:
        return self._entities.get(self._spellings.entity(name), -1)

    def predicate(self, name: str) -> int:
        return self._predicates.get(self._spellings.predicate_asked(name), -1)

    @property
    def engine(self) -> QueryEngine:
        if not hasattr(self._threads, "engine"):
            self._threads.engine = QueryEngine(self.knowledge)
        return cast(QueryEngine, self._threads.engine)

    def _about(self, names: Iterable[str], question: Question) -> Answers:
        entities = sorted(set(map(self.entity, names)) - {-1})
        return self._answers(entities, self._steps(question, 0) + self._steps(question, 1), None, question)

    def _steps(self, question: Question, backwards: int) -> list[int]:
        every = range(len(self._predicates)) if question.stated else self._heads
        predicates = every if question.predicate is None else [self.predicate(question.predicate)]
        return [2 * predicate + backwards for predicate in predicates if predicate >= 0]

    def _answers(
        self, entities: Sequence[int], steps: list[int], end: int | None, question: Question, keeps_best: bool = False
    ) -> Answers:
        if len(entities) * len(steps) > max(MOST_QUESTIONS, len(steps)):
            raise UsageError(
                f"that asks {len(steps):,} things of each of {len(entities):,} entities, and the limit is "
                f"{MOST_QUESTIONS:,} in all; name a subject, an object or a predicate"
            )
        answers, engine, limit = Answers(), self.engine, question.limit
        asked: Iterable[tuple[int, int]] = product(entities, steps)
        cut = 0.0
        if not self.knowledge.is_certain and len(entities) * len(steps) > 1:
            asked, cut = self._promising(asked, end, question)
        for entity, step in asked:
            candidates = engine.candidates(entity, step)
            if len(candidates.ends):
                fits, wanted = self._matching(candidates, end, question)
                chosen = wanted & (candidates.bound >= cut) if cut else wanted
                least = question.least
                if (
                    keeps_best
                    and (best := chosen & (np.maximum(candidates.bound, candidates.conditional.bound) >= least)).any()
                ):
                    chosen, least = best, 0
                found = top_answers(engine, candidates, chosen, least, limit)
                answers.extend(self._named(entity, step, found))
                answers.total, answers.best_below = answers.total + found.total, max(answers.best_below, found.below)
                answers.only_stated += int(np.count_nonzero(fits) - np.count_nonzero(wanted))
            if limit and len(answers) > 10 * limit:
                _keep_best(answers, limit)
        for entity, step in product(entities, steps) if question.stated else ():
            if end in (None, entity):
                self._add_loop(answers, entity, step, question)
        if self._chains:
            self._add_chained(answers, self._chains.matching(entities, steps, end), question)
        _keep_best(answers, limit)
        return answers

    @cached_property
    def _chains(self) -> Chains | None:
        imported = self._program.imported
        if imported.depth == 1 or imported.rules.anchored.all():
            return None
        denied = (self._numbers(names) for names, truth in self._settled.items() if not truth)
        return Chains(self.knowledge, imported.rules, [fact for fact in denied if min(fact) >= 0])

    def _add_chained(self, answers: Answers, places: Ints, question: Question) -> None:
        """A fact that one round gives too keeps the higher of its two probabilities."""
        assert self._chains
        answers[:] = map(self._with_chains, answers)
        places, known = places[self._chains.probability[places] >= question.least], {one[1:4] for one in answers}
        facts = (fact for fact in zip(*self._chains.facts.where(places).names(), strict=True) if fact not in known)
        new = [self._with_chains(Answer._make([None, *fact, 0.0, True, False, None, 0.0])) for fact in facts]
        answers.total = max(answers.total, len(known) + len(new))
        answers += new

    def _with_chains(self, answer: Answer) -> Answer:
        chains = self._chains
        place = chains.place(*self._numbers(answer[1:4])) if chains else None
        if not chains or place is None or (probability := chains.probability.item(place)) < answer.probability:
            return answer
        conditional = answer.conditional_probability
        return answer._replace(
            probability=probability,
            exact=chains.exact.item(place),
            because=None if answer.because is None else chains.because(place),
            conditional_probability=None if conditional is None else max(conditional, probability),
        )

    def _numbers(self, names: Sequence[str]) -> tuple[int, int, int]:
        return self.entity(names[0]), self.predicate(names[1]), self.entity(names[2])

    def _promising(
        self, asked: Iterable[tuple[int, int]], end: int | None, question: Question
    ) -> tuple[list[tuple[int, int]], float]:
        """Over uncertain facts each answer is costly. These questions have the best bounds, from the one returned."""
        most, tops, bounds = min(max(5 * (question.limit or MOST_MARGINALS), 500), MOST_MARGINALS), {}, [np.zeros(1)]
        for entity, step in asked:
            candidates = self.engine.candidates(entity, step)
            if len(bound := candidates.bound[self._matching(candidates, end, question)[1]]):
                tops[entity, step] = bound.max()
                bounds.append(np.sort(bound[bound >= question.least])[-most - 1 :])
            elif len(candidates.ends):  # it has stated facts to tell of
                tops[entity, step] = 0
        every = np.sort(np.concatenate(bounds))
        if len(every) > most + 1 and not question.limit:
            raise UsageError(
                f"over uncertain facts, at most {MOST_MARGINALS:,} answers are worked out for one pattern; "
                "give `limit`, a higher `min_probability`, or more of the pattern"
            )
        cut = every.item(-most) if len(every) > most + 1 else 0.0
        ranked = sorted((pair for pair, top in tops.items() if top >= cut), key=tops.__getitem__, reverse=True)
        return ranked[:most], cut

    def _explained(self, answers: Answers, backwards: bool) -> Answers:
        asked = defaultdict[tuple[int, int], dict[int, int]](dict)
        for place, answer in enumerate(answers):
            answers[place] = answer._replace(because=[]).citing(self._verdicts.get(answer[1:4]))
            subject, object = self._entities[answer.subject], self._entities[answer.object]
            start, end = (object, subject) if backwards else (subject, object)
            if start != end and not (answer.stated and answer.probability == 1):
                asked[start, 2 * self._predicates[answer.predicate] + backwards][end] = place
        for (start, step), places in asked.items():
            candidates = self.engine.candidates(start, step, ends := np.array(list(places)))
            found = reasons(self.engine, candidates, candidates.places(ends))
            for place, because in zip(places.values(), found, strict=True):
                answers[place] = self._with_chains(answers[place]._replace(because=because))
        return answers

    def _add_loop(self, answers: Answers, entity: int, step: int, question: Question) -> None:
        """Add any stated fact from the entity to itself. It is on no path, and no rule gives one."""
        confidence = self.knowledge.confidence_of(entity, step // 2, entity)
        if confidence > 0 and confidence >= question.least:
            name, predicate = self._names[entity], self.knowledge.schema.predicates[step // 2]
            answers.append(Answer(None, name, predicate, name, confidence, True, True, None, confidence))
            answers.total += 1

    def _named(self, entity: int, step: int, found: TopAnswers) -> Iterator[Answer]:
        ends: tuple[Iterable[str], ...] = repeat(self._names[entity]), self._names[found.ends].tolist()
        subjects, objects = ends[::-1] if step % 2 else ends
        measures = (column.tolist() for column in (found.probability, found.exact, found.stated))
        predicates = repeat(self.knowledge.schema.predicates[step // 2])
        rows = zip(repeat(None), subjects, predicates, objects, *measures, repeat(None), found.conditional.tolist())
        return map(tuple.__new__, repeat(Answer), rows)  # thrice as fast as `_make`

    def _denied_ends(self) -> dict[tuple[int, int], list[int]]:
        """By entity and step, the ends that are never answers."""
        ends = defaultdict(list)
        for names in (names for names, truth in self._settled.items() if not truth):
            subject, predicate, object = self._numbers(names)
            ends[subject, 2 * predicate].append(object)
            ends[object, 2 * predicate + 1].append(subject)
        return dict(ends)

    def _matching(self, candidates: Candidates, end: int | None, question: Question) -> tuple[Bools, Bools]:
        """The ends that fit the pattern, and those of them that are wanted."""
        fits = np.ones(len(candidates.ends), bool) if end is None else candidates.ends == end
        if denied := self._denied.get((candidates.entity, candidates.step)):
            fits &= ~np.isin(candidates.ends, denied)
        return fits, fits if question.stated else fits & ~candidates.stated


def _keep_best(answers: Answers, limit: int | None) -> None:
    answers.sort(key=attrgetter("probability"), reverse=True)
    del answers[limit or len(answers) :]
