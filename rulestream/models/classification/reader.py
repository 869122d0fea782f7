"""What a model with a target answers. It is an association model too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from rulestream.errors import RulestreamError
from rulestream.models.arguments import parse_options
from rulestream.models.association.reader import AssociationReader
from rulestream.models.classification import report
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.state import ClassState
from rulestream.models.classification.targets import examples_under, split_target, target_column
from rulestream.models.results import ListTable, Row, Table
from rulestream.models.settings import Settings
from rulestream.report.parts import Figures
from rulestream.rules.association.naming import find_items
from rulestream.rules.classification.scorecard import sigmoid
from rulestream.rules.measures import LOWER_IS_BETTER, measure_named
from rulestream.stream.base import Format

if TYPE_CHECKING:
    from rulestream.models.inputs import Input


@dataclass(frozen=True, kw_only=True)
class ClassRuleQuery:
    all: bool = False
    if_: Sequence[str] = ()
    then: Sequence[str] = ()
    min_count: int | None = None
    min_support: float | None = None
    min_confidence: float | None = None
    min_lift: float | None = None
    min_importance: float | None = None
    sort: str | None = None
    measures: Sequence[str] = ()

    def admits(self, rule: Row) -> bool:
        bounds = {name.removeprefix("min_"): least for name, least in vars(self).items() if name.startswith("min_")}
        return (
            all(least is None or rule[measure] >= least for measure, least in bounds.items())
            and all(find_items(typed, rule["if"]) for typed in self.if_)
            and any(find_items(typed, rule["then"]) for typed in self.then or ["*"])
        )


class ClassReader(AssociationReader):
    def rules(self, summary: bool = False, associations: bool = False, **options: Any) -> Table:
        if associations:
            return super().rules(summary, **options)
        query = parse_options(
            ClassRuleQuery, options | {"summary": summary}, "class rules; `associations` shows the others"
        )
        classifier, extra = self.classifier(), [measure_named(m, "weight") for m in (*query.measures, query.sort) if m]
        every = classifier.rules([name for name in extra if name != "weight"])
        table = ListTable(filter(query.admits, every), every.columns, "rule")
        if query.sort:
            table.sort(key=itemgetter(extra[-1]), reverse=extra[-1] not in LOWER_IS_BETTER)
        additive = all(card.additive for card in classifier.cards.values())
        figures = ["weight", "lift"] if additive else ["local_support", "relative_risk", "risk_low", "risk_high"]
        table.main_columns = list(dict.fromkeys(["if", "then", "count", "confidence", *figures, *extra]))
        table.columns = table.columns or table.main_columns
        for name, card in classifier.cards.items():
            method = "Weights add to its log-odds." if additive else "The riskiest pattern that matches decides."
            if additive and len(classifier.cards) == 1:
                method += f" A record is flagged from {card.threshold:.3f}."
            table.noting(f"With no rule, {name} has probability {sigmoid(card.base):.3f}. {method}")
        if not every:
            table.noting("No rule tells the classes apart better than chance.")
        elif not table:
            table.noting(f"The options removed all {len(every)}.")
        return table

    def predict(self, records: "Input") -> Iterator[ListTable]:
        """A row that lacks the target or fails `where` is answered too, so that answers line up with a table's rows."""
        classifier, settings = self.classifier(), Settings.stored(self.store).input
        format = self.format(target=None, by=None, where=None if settings.format == "table" else settings.where)
        format.keeps_empty_rows = settings.format == "table"
        key = ["key"] if settings.format in ("long", "events") else []
        columns = ["row", *key, "probability", "class" if len(classifier.cards) > 1 else "positive", "because"]
        noted = 0
        for batch, rows in self.baskets([records], format):
            answers = classifier.predictions(examples_under(settings, batch, classifier.columns)) if len(batch) else ()
            keys = [{"key": key.split("\x1f")} for key in batch.keys] if batch.keys else [{}] * len(batch)
            parts = zip(rows.tolist(), keys, answers, strict=True)
            table = ListTable(({"row": row, **key, **answer} for row, key, answer in parts), columns)
            yield table.noting(*records.notes[noted:])  # now, as the caller may not ask for more
            noted = len(records.notes)
        yield ListTable([], columns).noting(*records.notes[noted:])

    def evaluate(self, inputs: Sequence["Input"], top: int | None) -> ListTable:
        if top is not None:
            return super().evaluate(inputs, top)
        classifier, settings = self.classifier(), Settings.stored(self.store).input
        target, column = settings.target or "", target_column(settings.target or "")
        if not inputs:
            note = "These figures are from the window's own held-out records; name a file to score on others."
            return ListTable([{"class": target, **(ClassState.stored(self.store).held_out or {})}]).noting(note)
        examples = examples_under(settings, self.all_baskets(inputs, self.format()), classifier.columns)
        if settings.format == "table" and column not in examples.labels:
            raise RulestreamError(f"no record has a value for {column}, so there is nothing to score")
        scores = classifier.evaluate(*split_target(examples, target, classifier.cards))
        return ListTable(scores).noting(*(note for records in inputs for note in records.notes))

    def figures(self, associations: bool = False, **options: Any) -> Figures:
        if associations or options:
            return super().figures(**options)
        return report.figures(Settings.stored(self.store), ClassState.stored(self.store), self.classifier)

    def classifier(self) -> Classifier:
        state = ClassState.stored(self.store)
        if state.cards is None:
            raise RulestreamError(f"{self.store.path} has no class rules: {state.why_no_rules}")
        return state.classifier

    def format(self, **changes: Any) -> Format[Any]:
        from rulestream.stream.formats.tables import TableFormat  # loads pydantic

        format, state = super().format(**changes), ClassState.stored(self.store)
        if state.cards is not None and isinstance(format, TableFormat):
            format.expect(state.numeric, state.text, state.classifier.columns)
        return format
