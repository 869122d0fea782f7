"""What a model of documents and a model of one graph both answer."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from rulestream.errors import UsageError
from rulestream.inference.program import Program
from rulestream.models.arguments import checked
from rulestream.models.base import KindReader
from rulestream.models.facts import report, state
from rulestream.models.facts.labels import Labels
from rulestream.models.facts.names import Names
from rulestream.models.facts.questions import Answers, Question
from rulestream.models.facts.settings import FactSettings
from rulestream.models.facts.spelling import unknown
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.results import Text, plural
from rulestream.models.settings import Settings
from rulestream.report.parts import Figures
from rulestream.rules.arrays import Bools
from rulestream.rules.measures import at_least
from rulestream.rules.relational.rules import HornRules
from rulestream.rules.relational.syntax import anyburl_lines, problog_lines
from rulestream.rules.suggestions import nearest
from rulestream.stream.base import Format
from rulestream.stream.facts import Document

if TYPE_CHECKING:
    from rulestream.models.inputs import Input

MIN_SHOWN_WEIGHT = 0.1


@dataclass(frozen=True, kw_only=True)
class FactRuleQuery:
    all: bool = False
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
        return self.cached("labels", lambda: Labels(self.store.get("labels"), state.stated(self.store)))

    def predicate_named(self, name: str) -> str:
        return self.names.predicate_asked(self.labels.predicate(name))

    def rules(self, **options: Any) -> FactRuleTable:
        options.pop("associations", None)  # there are none to tell them from
        query, published = checked(FactRuleQuery, options, "a facts model"), state.rules(self.store)
        predicates, stated = published.schema.predicates, state.stated(self.store)
        if_, then = (list(map(self.predicate_named, names)) for names in (query.if_, query.then))
        notes = [unknown("predicate", name, nearest(name, predicates)) for name in if_ + then if name not in predicates]
        rules, hidden = published, []

        def keep(chosen: HornRules | Bools, reason: str) -> None:
            nonlocal rules
            before, rules = len(rules), chosen if isinstance(chosen, HornRules) else rules[chosen]
            if len(rules) < before:
                hidden.append(f"{before - len(rules):,} {reason}")

        def numbers(*names: str) -> list[int]:
            return [predicates.index(name) for name in names if name in predicates]

        counts = np.array([stated.get(name, 0) for name in predicates], int)
        keep(rules.oriented(counts, query.heads, query.top_per_head), "by `heads` or `top_per_head`")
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
        return FactRuleTable(rules, query.sort, query.measures, self.labels).noting(*notes)

    def query(self, depth: int | None = None, **options: Any) -> Answers:
        reasoner, question = self.reasoner(depth), self.labels.asked(checked(Question, options, "a query"))
        answers = self._with_columns(reasoner.query(question), question)
        if not answers:
            answers.noting(*list(reasoner.misspelt(question)) or self._why_no_answers(answers, question))
        return answers

    def query_each(
        self, patterns: Iterable[Mapping[str, Any]], depth: int | None = None, **options: Any
    ) -> Iterator[Answers]:
        reasoner, labels = self.reasoner(depth), self.labels
        self.store.release()
        for question in [checked(Question, options | dict(pattern), "a query") for pattern in patterns]:
            yield self._with_columns(reasoner.query(labels.asked(question)), question)

    def infer(self, records: "Input", depth: int | None = None, **options: Any) -> Answers:
        question = self.labels.asked(checked(Question, options, "a query"))
        answers = self.reasoner(depth).infer(self.documents(records), question).noting(*records.notes)
        if not answers:
            answers.noting(*self._why_no_answers(answers, question))
        return self._with_columns(answers, question)

    def export(self, to: str, **options: Any) -> Text:
        if to not in ("problog", "anyburl"):
            raise UsageError(f"{self.store.path} is a facts model, which exports to problog or anyburl; not {to!r}")
        if options:
            raise UsageError("the options that choose rules apply to `to=pmml`")
        program = self.program()
        used = program.rules[program.rules.weight > 0]
        rules = [used.rule(row) for row in np.argsort(-used.weight, kind="stable")]
        lines = problog_lines(rules, program.depth, program.cardinality) if to == "problog" else anyburl_lines(rules)
        context = program.imported_context if used.imported.all() else program.context
        if to == "problog" and not context.is_empty:
            lines = chain(lines, [f"% context: {json.dumps(context.stored())}"])
        notes = [] if len(program.rules) else [self._why_no_rules()]
        if to == "anyburl" and program.depth > 1:
            notes.append(f"AnyBURL's syntax has no place for the depth; import these with `depth={program.depth}`.")
        if to == "anyburl" and program.cardinality:
            notes.append("AnyBURL's syntax has no place for the factors of `room`; `to=problog` keeps them.")
        if not context.is_empty:
            kept = "ProbLog ignores them, but `import` reads them" if to == "problog" else "`to=problog` keeps them"
            notes.append(f"The model's probabilities also rest on constraints and context; {kept}.")
        return Text("".join(f"{line}\n" for line in lines), notes)

    def figures(self, **options: Any) -> Figures:
        if options:
            raise UsageError("the options that choose rules apply to association rules, not to a facts model")
        unit = "Documents" if self.record == "document" else "Records"
        return report.figures(self.store, unit, self.labels, lambda question: self.reasoner().query(question))

    def _format(self, name: str) -> Format[Any]:
        """For records that are not to be learned, and so need neither times nor ids."""
        format = Settings.stored(self.store).replace(format=name, window=None, time=None).new_format()
        format.needs_ids = False
        return format

    def _with_columns(self, answers: Answers, question: Question) -> Answers:
        optional = {"stated": question.stated, "because": question.explain}
        answers.main_columns = [*self.columns, *(name for name, is_wanted in optional.items() if is_wanted)]
        answers.columns = self.labels.columns(answers.main_columns)
        answers.with_labels = self.labels.added_to if self.labels else None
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
