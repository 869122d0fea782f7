"""What a model with a target answers. It is an association model too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.models.arguments import parse_options
from rulestream.models.association.reader import AssociationReader
from rulestream.models.classification import remarks, report
from rulestream.models.classification.cells import table_examples
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.exports.exporting import export
from rulestream.models.classification.state import ClassState
from rulestream.models.classification.targets import examples_under, split_target, target_column, with_columns
from rulestream.models.results import ListTable, Row, Table, Text
from rulestream.models.settings import Settings
from rulestream.report.parts import Figures
from rulestream.rules.association.naming import find_items
from rulestream.rules.classification.scorecard import ClassRule
from rulestream.rules.measures import LOWER_IS_BETTER, measure_named
from rulestream.stream.base import Format
from rulestream.stream.batches import Baskets
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import column_name

if TYPE_CHECKING:
    from rulestream.models.inputs import Input

OF_CLASS_RULES = "class rules; `associations` gives the others"
OWN_MEASURES = ("weight", "influence", "matches")
WEIGHED = ("if", "effect", "then", "weight", "matches", "confidence", "lift")
RISKY = ("if", "then", "count", "confidence", "local_support", "relative_risk", "risk_low", "risk_high")
"""The columns that a terminal shows for each method."""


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

    def has_conditions(self, rule: ClassRule) -> bool:
        """Whether the rule has each of `if_`: a condition, a column, one of a set's values, or a pattern."""
        names = [name for test in rule.conditions for name in (str(test), *test.columns)]
        names += [f"{test.column}={value}" for test in rule.conditions if not test.negated for value in test.values]
        return all(find_items(typed, names) for typed in self.if_)

    def admits(self, rule: Row) -> bool:
        bounds = {name.removeprefix("min_"): least for name, least in vars(self).items() if name.startswith("min_")}
        is_within = all(least is None or rule[measure] >= least for measure, least in bounds.items())
        return is_within and any(find_items(typed, rule["then"]) for typed in self.then or ["*"])


@dataclass(frozen=True, kw_only=True)
class ClassExport:
    field: str | None = None


class ClassReader(AssociationReader):
    def rules(self, summary: bool = False, associations: bool = False, **options: Any) -> Table:
        if associations:
            return super().rules(summary, **options)
        query = parse_options(ClassRuleQuery, options | {"summary": summary}, OF_CLASS_RULES)
        classifier, asked = self.classifier(), filter(None, (*query.measures, query.sort))
        extra = [measure_named(name, *OWN_MEASURES) for name in asked]
        every = classifier.rules([name for name in extra if name not in OWN_MEASURES], query.has_conditions)
        table = ListTable(filter(query.admits, every), every.columns, "rule")
        if query.sort:
            table.sort(key=itemgetter(extra[-1]), reverse=extra[-1] not in LOWER_IS_BETTER)
        table.main_columns = list(dict.fromkeys([*(WEIGHED if classifier.is_additive else RISKY), *extra]))
        table.columns = table.columns or table.main_columns
        if not (count := ClassState.stored(self.store).rule_count):
            table.noting("No rule tells the classes apart better than chance.")
        elif not table:
            table.noting(f"The options removed all {count}.")
        return table.noting(*remarks.on_reading(classifier), *remarks.on_leaks(ClassState.stored(self.store)))

    def predict(self, records: "Input", key: Sequence[str] = ()) -> Iterator[ListTable]:
        """A row that lacks the target or fails `where` is answered too, so that answers line up with a table's rows."""
        classifier, stored = self.classifier(), Settings.stored(self.store)
        settings = stored.replace(key=list(key) or stored.get("key")).input
        format = self._prediction_format(settings)
        has_key = settings.format in ("long", "events") or (settings.format == "table" and settings.key)
        verdict = (
            ["class"] if len(classifier.cards) > 1 else ["positive", "class"] if classifier.other else ["positive"]
        )
        columns = ["row", *(["key"] if has_key else []), "probability", *verdict, "because", "unseen"]
        unseen, noted, told, read = remarks.UnseenValues(), 0, 0, 0
        for batch, rows in self.baskets([records], format):
            answers = classifier.predictions(examples_under(settings, batch, classifier.kinds)) if len(batch) else ()
            keys = ({"key": key} for key in _keys(batch, settings)) if has_key else [{}] * len(batch)
            parts = zip(rows.tolist(), keys, answers, strict=True)
            table = ListTable(({"row": row, **key, **answer} for row, key, answer in parts), columns)
            unseen.add(table["unseen"])
            hidden = ["class" if classifier.other else "", "" if unseen.records else "unseen"]
            table.main_columns, read = [name for name in columns if name not in hidden], read + len(batch)
            table.noting(*records.notes[noted:], *([] if told else unseen.notes(read)))  # the caller may ask no more
            yield table
            noted, told = len(records.notes), told or unseen.records
        yield ListTable([], columns).noting(
            *records.notes[noted:], *(unseen.notes(read) if unseen.records > told else [])
        )

    def _prediction_format(self, settings: InputSettings) -> Format[Any]:
        if settings.format != "table":
            return self.format(target=None, by=None, key=settings.key)
        format = self.format(settings.key or (), target=None, by=None, where=None, key=None)
        format.keeps_empty_rows = True
        return format

    def evaluate(self, inputs: Sequence["Input"], top: int | None) -> ListTable:
        if top is not None:
            return super().evaluate(inputs, top)
        classifier, settings = self.classifier(), Settings.stored(self.store).input
        target, column = settings.target or "", target_column(settings.target or "")
        if not inputs:
            state = ClassState.stored(self.store)
            by_class: dict[str, Any] = state.by_class or {target: state.held_out}  # format 1 has only the mean
            note = "These figures are from the window's own held-out records; name a file to score on others."
            return ListTable({"class": name, **scores} for name, scores in by_class.items()).noting(note)
        examples = examples_under(settings, self.all_baskets(inputs, self.format()), classifier.kinds)
        if settings.format == "table" and column not in examples.labels:
            raise RulestreamError(f"no record has a value for {column}, so there is nothing to score")
        (unseen := remarks.UnseenValues()).add(classifier.unseen(examples).values())
        scores = ListTable(classifier.evaluate(*split_target(examples, target, classifier.cards)))
        if len(scores) > 1:
            scores.main_columns = scores.columns[:-1]
            right = sum(row["predicted_as"].get(row["class"], 0) for row in scores)
            scores.noting(f"The predicted class is right for {right / scores[0]['rows']:.1%} of the records.")
        return scores.noting(*(note for records in inputs for note in records.notes), *unseen.notes(examples.size))

    def export(self, to: str, associations: bool = False, **options: Any) -> Text:
        if associations:
            return super().export(to, **options)
        query, settings = parse_options(ClassExport, options, OF_CLASS_RULES), Settings.stored(self.store).input
        target = target_column(settings.target or "") if settings.format == "table" else "class"
        exported = export(self.classifier(), to, target, self.store.dialect, query.field)
        return Text(exported, [*exported.notes, *remarks.on_leaks(ClassState.stored(self.store))])

    def figures(self, associations: bool = False, segment: str | None = None, **options: Any) -> Figures:
        if associations or segment is not None or options:
            return super().figures(segment=segment, **options)
        return report.figures(Settings.stored(self.store), ClassState.stored(self.store), self.rules)

    def classifier(self) -> Classifier:
        state = ClassState.stored(self.store)
        if state.cards is None:
            raise RulestreamError(f"{self.store.path} has no class rules: {state.why_no_rules}")
        return state.classifier

    def format(self, keys: Sequence[str] = (), **changes: Any) -> Format[Any]:
        """A table is read with the types that were learned, and its `keys` as text."""
        from rulestream.stream.formats.tables import TableFormat  # loads pydantic

        format, state = super().format(**changes), ClassState.stored(self.store)
        if state.cards is not None and isinstance(format, TableFormat):
            tested = set(state.classifier.kinds)
            format.expect(state.numeric, state.text, tested, set(map(column_name, keys)) - tested)
        return format


def _keys(batch: Baskets, settings: InputSettings) -> list[list[str]]:
    if settings.format != "table":
        return [key.split("\x1f") for key in batch.keys or ()]
    columns = list(map(column_name, settings.key or ()))
    cells = table_examples(with_columns(batch, columns), columns)
    texts = (np.array([*values, ""], object)[codes] for codes, values in map(cells.labels_in, columns))
    return list(map(list, zip(*texts, strict=True)))
