"""What a model of documents and a model of one graph both answer."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.inference.program import Program
from rulestream.models.arguments import parse_options
from rulestream.models.base import KindReader
from rulestream.models.facts import report, state
from rulestream.models.facts.labels import Labels
from rulestream.models.facts.names import Names
from rulestream.models.facts.questions import Answer, Answers, Question, about
from rulestream.models.facts.reviewing import LEAST_PROBABILITY, POOL, with_brief_reasons, worth_a_verdict
from rulestream.models.facts.settings import FactSettings
from rulestream.models.facts.spelling import unknown
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.graph_stores import Terms
from rulestream.models.results import ListTable, Row, Table, Text, plural
from rulestream.models.settings import Settings
from rulestream.ontology.constraints import Constraints
from rulestream.report.parts import Figures
from rulestream.rules.arrays import Bools
from rulestream.rules.measures import at_least
from rulestream.rules.relational.rules import HornRules
from rulestream.rules.relational.syntax import anyburl_lines, problog_lines
from rulestream.rules.suggestions import nearest
from rulestream.stream.base import Format
from rulestream.stream.facts import Document, Fact, Retraction, Verdict

if TYPE_CHECKING:
    from rulestream.models.inputs import Input, Shapes

MIN_SHOWN_WEIGHT = 0.1


@dataclass(frozen=True, kw_only=True)
class FactRuleQuery:
    all: bool = False
    constraints: bool = False
    if_: Sequence[str] = ()
    then: Sequence[str] = ()
    min_confidence: float = 0
    min_count: int = 0
    heads: Literal["all", "rarer"] = "all"
    top_per_head: int = 0
    sort: str = "weight"
    measures: Sequence[str] = ()


class FactReasoner(Protocol):
    def query(self, question: Question) -> Answers: ...

    def infer(self, documents: Iterable[Document], question: Question) -> Answers: ...

    def check(self, facts: Iterable[Fact] | None, question: Question) -> Answers: ...

    def sample(self, question: Question, size: int) -> Answers:
        """About so many answers, from documents or subjects taken at random."""

    def misspelt(self, question: Question) -> Iterator[str]:
        """A remark on each name in the question that the model does not know."""


class FactReader(KindReader):
    record: str
    """What the window holds."""
    columns: Sequence[str]
    """Those that every answer has."""

    @abstractmethod
    def reasoner(self, depth: int | None = None) -> FactReasoner: ...

    @abstractmethod
    def documents(self, records: "Input") -> Iterator[Document]:
        """The records, read as the model would read them."""

    @abstractmethod
    def constraints(self) -> Constraints: ...

    def program(self) -> Program:
        return state.program(self.store)

    @abstractmethod
    def joins(self) -> Mapping[str, str]: ...

    @property
    def names(self) -> Names:
        def make() -> Names:
            settings = Settings.stored(self.store).typed(FactSettings)
            names = replace(Names.of(self.store.get("aliases"), settings.ignore_case), joins=self.joins())
            return names.knowing(state.stated(self.store), settings)

        return self.cached("names", make)

    @property
    def labels(self) -> Labels:
        return self.cached("labels", lambda: state.labels(self.store, self.terms))

    @property
    def terms(self) -> Terms:
        return self.cached("terms", lambda: state.terms(self.store))

    def entity_test(self) -> Callable[[str], bool]:
        """What tells whether the model has an entity. Where that cannot be told at once, every name passes."""
        return bool

    def predicate_named(self, name: str) -> str:
        return self.names.predicate_asked(self.labels.predicate(name))

    def rules(self, **options: Any) -> Table:
        options.pop("associations", None)  # there are none to tell them from
        query, published = parse_options(FactRuleQuery, options, "a facts model"), state.rules(self.store)
        predicates, stated = published.schema.predicates, state.stated(self.store)
        if_, then = (list(map(self.predicate_named, names)) for names in (query.if_, query.then))
        notes = [unknown("predicate", name, nearest(name, predicates)) for name in if_ + then if name not in predicates]
        if query.constraints:
            return self._constraint_table({*if_, *then}).noting(*notes)
        rules, hidden = published, []

        def keep(chosen: HornRules | Bools, reason: str) -> None:
            nonlocal rules
            before, rules = len(rules), chosen if isinstance(chosen, HornRules) else rules[chosen]
            if len(rules) < before:
                hidden.append(f"{before - len(rules):,} {reason}")

        def numbers(*names: str) -> list[int]:
            return [predicates.index(name) for name in names if name in predicates]

        counts = np.array([stated.get(name, 0) for name in predicates], int)
        keep(rules.filter_heads(counts, query.heads, query.top_per_head), "by `heads` or `top_per_head`")
        for name in if_:
            keep(np.asarray(np.isin(rules.steps // 2, numbers(name)).any(axis=1)), "by `if_`")
        if then:
            keep(np.isin(rules.head, numbers(*then)), "by `then`")
        keep(rules.count >= query.min_count, f"below `min_count={query.min_count}`")
        keep(
            at_least(rules.count, rules.body_count, query.min_confidence),
            f"below `min_confidence={query.min_confidence}`",
        )
        if not query.all:
            keep(rules.weight >= MIN_SHOWN_WEIGHT, f"with a weight below {MIN_SHOWN_WEIGHT}, which `all` shows")
            keep(rules.representative, "with the head and path of a stronger one, which `all` shows")
        if hidden:
            notes.append(f"Hid {plural(len(published) - len(rules), 'rule')}: {'; '.join(hidden)}.")
        if not len(published):
            notes.append(self._why_no_rules())
        if constraints := self.constraints().rows():
            example = self.labels.in_place(constraints[0])["constraint"]
            notes.append(f"`constraints` lists {plural(len(constraints), 'constraint')}, such as: {example:.200}")
        return FactRuleTable(rules, query.sort, query.measures, self.labels).noting(*notes)

    def _constraint_table(self, predicates: set[str]) -> ListTable:
        chosen = (
            constraint
            for constraint in self.constraints()
            if not predicates or predicates & {step.predicate for step in (constraint.step, constraint.other) if step}
        )
        columns = ["constraint", "kind", "predicate", "cases", "exceptions", "declared"]
        table = self._labelled(Constraints(tuple(chosen)).rows(), columns, "constraint")
        if not table:
            return table.noting("No such constraint was learned; `ontology` declares some.")
        return table.noting(*["Each holds within one document, not across them."] * (self.record == "document"))

    def check(self, records: "Input | None", brief: bool = False, entity: str | None = None, **options: Any) -> Table:
        if entity is not None:
            facts = about(entity, partial(self.check, records), options, least_first=True)
            return facts.mapped(with_brief_reasons) if brief and options.get("explain", True) else facts
        question = self._question({"explain": True} | options, "a check")
        if question.min_probability is not None or question.stated:
            raise UsageError("`min_probability` and `stated` do not apply to a check")
        if records is None:
            reasoner = self.reasoner()
            answers = reasoner.check(None, question)
            answers.noting(*([] if answers else list(reasoner.misspelt(question)) or ["No stated fact fits."]))
        elif question.subject or question.predicate or question.object:
            raise UsageError("`subject`, `predicate` and `object` choose among the stated facts; leave them out here")
        else:
            records.before_reading = lambda: None  # the answers are read from the file afterwards
            answers = self._check_each(list(self._claims(records)), question).noting(*records.notes)
        columns = [*self._fact_columns, "probability", "stated", *(["because"] if question.explain else [])]
        answers.columns, answers.main_columns = self.labels.columns(columns), columns
        answers.with_labels = self.labels.added_to if self.labels else None
        return answers.mapped(with_brief_reasons) if brief and question.explain else answers

    def review_facts(self, limit: int | None) -> ListTable:
        reasoner = self.reasoner()
        inferred = reasoner.sample(Question(min_probability=LEAST_PROBABILITY), POOL)
        chosen = worth_a_verdict([*inferred, *reasoner.check(None, Question(limit=POOL))])
        claims = [(answer.document, (*answer[1:4], None, None, None)) for answer in chosen[:limit]]
        explained = self._check_each(claims, Question(explain=True))
        columns = [*self._fact_columns, "probability", "stated", "because", "verdict"]
        rounded = (row | {"probability": round(row["probability"], 4)} for row in explained.head(None))
        rows = ({name: row.get(name) for name in columns} for row in rounded)
        table = self._labelled(rows, columns, "fact").mapped(with_brief_reasons)
        table.total = len(chosen)
        return table.noting(
            "Save these with `output=csv`, put yes or no under verdict, and give the file to `rulestream learn`."
            if chosen
            else "No fact is in doubt."
        )

    def _claims(self, records: "Input") -> Iterator[tuple[str | None, Fact]]:
        """Each fact, with its document if it names one."""
        labels = self.labels

        def without_verdicts(shapes: "Shapes") -> Format[Any]:
            format = self._triples_or_documents(shapes)
            format.reads_verdicts = False
            return format

        for chunk in records.chunks(without_verdicts):
            for record in (record for record in chunk.batch if not isinstance(record, Retraction)):
                id = (record.id or None) if isinstance(record, Document | Verdict) else None
                facts = record.facts if isinstance(record, Document) else [getattr(record, "fact", record[0])]
                for subject, predicate, object, subject_type, object_type, confidence in facts:
                    names = labels.entity(subject), labels.predicate(predicate), labels.entity(object)
                    yield id if "document" in self.columns else None, (*names, subject_type, object_type, confidence)

    def _check_each(self, claims: Sequence[tuple[str | None, Fact]], question: Question) -> Answers:
        """The answers are in the order of the claims."""
        reasoner, places = self.reasoner(), defaultdict(list)
        for place, (id, _) in enumerate(claims):
            if not question.limit or place < question.limit or (id and id in places):  # a document is judged whole
                places[id].append(place)
        by_document = {id: [claims[place][1] for place in some] for id, some in places.items()}
        found: dict[int, Answer] = {}
        for id, checks in self._check_by_document(reasoner, by_document, replace(question, limit=None)):
            found |= zip(places[id], checks, strict=True)
        answers = Answers(found[place] for place in sorted(found)[: question.limit])
        answers.total = len(claims)
        for answer in islice((answer for answer in answers if not answer.probability), 3):
            pattern = Question(subject=answer.subject, predicate=answer.predicate, object=answer.object)
            answers.noting(*(remark for remark in reasoner.misspelt(pattern) if remark not in answers.notes))
        return answers

    def _check_by_document(
        self, reasoner: Any, claims: Mapping[str | None, list[Fact]], question: Question
    ) -> Iterator[tuple[str | None, Sequence[Answer]]]:
        for id, facts in claims.items():
            yield id, reasoner.check(facts, replace(question, document=id or question.document))

    @property
    def _fact_columns(self) -> Sequence[str]:
        return self.columns[: self.columns.index("probability")]

    def _labelled(self, rows: Iterable[Row], columns: Sequence[str], noun: str) -> ListTable:
        table = ListTable(map(self.labels.added_to, rows) if self.labels else rows, self.labels.columns(columns), noun)
        table.main_columns = columns
        return table

    def _triples_or_documents(self, shapes: "Shapes") -> Format[Any]:
        return self._format("documents" if "documents" in shapes()[:1] else "triples")

    def query(self, depth: int | None = None, entity: str | None = None, **options: Any) -> Answers:
        if entity is not None:
            return about(entity, partial(self.query, depth), options)
        reasoner, question = self.reasoner(depth), self._question(options, "a query")
        answers = self._with_columns(reasoner.query(question), question)
        if not answers:
            answers.noting(*list(reasoner.misspelt(question)) or self._why_no_answers(answers, question))
        return answers

    def query_each(
        self, patterns: Iterable[Mapping[str, Any]], depth: int | None = None, **options: Any
    ) -> Iterator[Answers]:
        reasoner, labels, is_entity = self.reasoner(depth), self.labels, self.entity_test()
        self.store.release()
        for question in [parse_options(Question, options | dict(pattern), "a query") for pattern in patterns]:
            yield self._with_columns(reasoner.query(labels.asked(question, is_entity)), question)

    def infer(self, records: "Input", depth: int | None = None, **options: Any) -> Answers:
        question = self._question(options, "a query")
        answers = self.reasoner(depth).infer(self.documents(records), question).noting(*records.notes)
        if not answers:
            answers.noting(*self._why_no_answers(answers, question))
        return self._with_columns(answers, question)

    def export(self, to: str, **options: Any) -> Text:
        if to not in ("problog", "anyburl"):
            raise RulestreamError(
                f"{self.store.path} is a facts model, which exports to problog or anyburl; not {to!r}"
            )
        if options:
            raise UsageError("the options that choose rules apply to `to=pmml`")
        program = self.program()
        used = program.rules[program.rules.weight > 0]
        program = program.at_depth(None if used.imported.all() else program.learned_depth)
        rules = [used.rule(row) for row in np.argsort(-used.weight, kind="stable")]
        lines = list(
            problog_lines(rules, program.depth, program.cardinality) if to == "problog" else anyburl_lines(rules)
        )
        context = program.imported_context if used.imported.all() else program.context
        remarks = [f"# depth: {program.depth}"] if to == "anyburl" and program.depth > 1 else []
        if not context.is_empty:
            remarks.append(f"{'%' if to == 'problog' else '#'} context: {json.dumps(context.stored())}")
        notes = [] if len(program.rules) else [self._why_no_rules()]
        notes += _anyburl_notes(lines) if to == "anyburl" else []
        if to == "anyburl" and program.cardinality:
            notes.append("AnyBURL's syntax has no place for the factors of `room`; `to=problog` keeps them.")
        if not context.is_empty:
            notes.append(
                "The model's probabilities also rest on constraints and context, which only `rulestream import` reads. "
                "With `each_grounding` they rest on the rules alone, as in ProbLog."
            )
        return Text("".join(f"{line}\n" for line in chain(lines, remarks)), notes)

    def figures(self, entity: str | None = None, **options: Any) -> Figures:
        parse_options(FactRuleQuery, options, "a facts model")  # so that a wrong one is refused at once
        unit = "Documents" if self.record == "document" else "Records"
        return report.figures(self.store, unit, entity, partial(self.rules, **options), self.query, self.check)

    def _format(self, name: str) -> Format[Any]:
        """For records that are not to be learned, and so need neither times nor ids."""
        format = Settings.stored(self.store).replace(format=name, window=None, time=None).new_format()
        format.needs_ids = format.is_learned = False
        return format

    def _question(self, options: dict[str, Any], what: str) -> Question:
        return self.labels.asked(parse_options(Question, options, what), self.entity_test())

    def _with_columns(self, answers: Answers, question: Question) -> Answers:
        optional = {"stated": question.stated, "because": question.explain}
        answers.main_columns = [*self.columns, *(name for name, is_wanted in optional.items() if is_wanted)]
        answers.columns = self.labels.columns(answers.main_columns)
        answers.with_labels, answers.terms = self.labels.added_to if self.labels else None, self.terms
        return answers

    def _why_no_answers(self, answers: Answers, question: Question) -> Iterator[str]:
        if answers.best_below:
            threshold = f"`min_probability={question.least:g}`"
            yield f"No inferred fact reaches {threshold}; the most probable has {answers.best_below:.3g}."
        else:
            yield "No rule leads to a new fact here." if self.store.get("status").get("rules") else self._why_no_rules()
        if answers.only_stated:
            yield f"`stated` adds {plural(answers.only_stated, 'stated fact')}."

    def _why_no_rules(self) -> str:
        status = self.store.get("status")
        if status["refitting"]:
            return "The model's first rules are not ready: they are being fitted, or learning was stopped before that."
        narrowed = "".join(
            f" and passes `{name}`" for name in Settings.stored(self.store).only("heads", "top_per_head")
        )
        held = plural(status["window_records"], self.record)
        return f"The model has no rules: in {held}, none reaches `min_count={status['min_count']}`{narrowed}."


def _anyburl_notes(lines: Sequence[str]) -> Iterator[str]:
    if commented := sum(line.startswith("#") for line in lines):
        yield f"AnyBURL has no types or stated atoms, so it passes over {plural(commented, 'rule')} in comments."
    if any("\\u" in line for line in lines):
        yield "AnyBURL cannot read names with spaces and the like; give its triples the same \\u escapes."
