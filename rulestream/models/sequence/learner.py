"""Sequential rules that stay exact as events come and sequences go."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from os import PathLike
from typing import Any, Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.arguments import as_basket, as_limit, as_type, from_parameters, parse_options
from rulestream.models.association import basket_rows
from rulestream.models.association.changes import compare_periods
from rulestream.models.association.differences import Period
from rulestream.models.association.input import as_baskets, check_event_times, refuse_rows
from rulestream.models.association.tables import ItemsetFilter, ItemsetTable, RuleTable
from rulestream.models.results import ListTable, Row
from rulestream.models.saving import non_defaults, save
from rulestream.models.sequence import alerts
from rulestream.models.sequence.outcomes import episodes_of, examples_of
from rulestream.models.sequence.predictions import LEARNED_EVENTS, Predictor
from rulestream.models.sequence.settings import SequenceSettings
from rulestream.models.sequence.state import Checkpoint
from rulestream.models.sequence.tables import SequenceQuery, rule_table
from rulestream.models.sequence.window import SequenceWindow, WindowSnapshot, in_time_order
from rulestream.rules.arrays import Ints, offsets_of
from rulestream.rules.sequential.analysis import Analysis
from rulestream.rules.sequential.patterns import Patterns
from rulestream.rules.sequential.trie import PatternTrie
from rulestream.rules.sequential.walking import COUNT
from rulestream.storage.store import Store
from rulestream.stream.batches import MOST_ITEMS, Baskets, to_milliseconds
from rulestream.stream.values.times import NO_TIME, parse_span
from rulestream.stream.windows import Window, is_recent


class SequenceLearner:
    """After every update, the patterns and rules are those that mining the window afresh would give.

    >>> learner = SequenceLearner(min_count=2).update([["cart", "pay"], ["cart", "help", "pay"], ["pay", "cart"]])
    >>> [(rule["if"], rule["then"], rule["count"]) for rule in learner.rules(all=True)]
    [(['cart'], ['pay'], 2)]

    The arguments are the settings of `rulestream learn`.
    """

    def __init__(
        self,
        min_support: float | None = None,
        *,
        min_count: int | None = None,
        max_length: int = SequenceSettings.max_length,
        max_itemsets: int = SequenceSettings.max_itemsets,
        window: str | int = "all",
        gap: str | None = None,
        within: str | None = None,
        target: str | None = None,
        watch: str | None = None,
        alert_probability: float | None = None,
        ignore_case: bool = False,
    ) -> None:
        self.settings = from_parameters(SequenceSettings, locals())
        gap, target = as_type("gap", gap, str | None), as_type("target", target, str | None)
        self._input: dict[str, Any] = {"window": window, "gap": gap, "target": target, "ignore_case": ignore_case}
        self._columns: dict[str, Any] = {}
        """Those of the last table, which hold for later ones."""
        self.target, self.next_serial, self._is_part = target, 0, False
        self.window = SequenceWindow(Window.parse(window), 1000 * parse_span(gap) if gap else None, ignore_case)
        self.analysis = self.new_analysis()
        self._contents: WindowSnapshot | None = None
        self._described: Patterns | None = None
        self._predictor: Predictor | None = None

    def update(
        self,
        data: Any,
        *,
        time: str | Iterable[object] | None = None,
        key: str | Sequence[str] = (),
        item: str | None = None,
    ) -> Self:
        """Learn from lists of events in order, or from a pandas, Polars or Arrow table.

        A table has a row an event, or a column of lists. Its columns `key`, `event` and `time` need not be named.
        """
        self._need_window()
        batch = self._batch(data, time, key, item)
        if self.window.window.span and len(batch):
            check_event_times(batch.times.min(), batch.times.max())
        refuse_rows(self.refusals(batch))
        if (longest := np.diff(batch.offsets).max(initial=0)) > MOST_ITEMS:
            raise UsageError(f"a list has {longest:,} events, and a sequence may have {MOST_ITEMS:,}")
        self.add(batch)
        return self

    def refusals(self, batch: Baskets) -> dict[int, str]:
        """The records that lack the times that the settings need, each with the reason."""
        keyed = np.zeros(len(batch), np.bool_) if batch.keys is None else np.array(list(map(bool, batch.keys)), bool)
        if self.settings.within_us:
            rows, setting = np.flatnonzero(~keyed | (batch.times == NO_TIME)), "within"
        else:
            rows, setting = np.flatnonzero(keyed & (batch.times == NO_TIME) & bool(self.window.gap)), "gap"
        return dict.fromkeys(rows.tolist(), f"`{setting}` needs a time for each event")

    def add(self, batch: Baskets) -> tuple[Baskets, Ints]:
        """Learn a batch. Returns its records in the order in which they were taken, and their serials."""
        if (order := in_time_order(batch, self.window.window)) is not None:
            batch = batch[order]
        serials = self.next_serial + np.arange(len(batch))
        self.window.add(batch, serials)
        self.next_serial += len(batch)
        self._contents = self._described = self._predictor = None
        return batch, serials

    def itemsets(self, **options: Any) -> ItemsetTable:
        """The options are `closed`, `maximal`, `min_size`, `max_size`, `min_support` and `max_support`."""
        contents = self.contents
        patterns = self.patterns if self.target else self.analysis.counts(contents.snapshot, contents.names)
        return ItemsetTable(patterns, parse_options(ItemsetFilter, options, "itemsets"))

    def rules(self, **options: Any) -> RuleTable:
        """The rules that order explains, or `all=True` for all. The options are those of `rulestream rules`."""
        return rule_table(self.patterns, options)

    def recommend(self, history: Iterable[object], limit: int | None = 10) -> ListTable:
        """The likely next events after these, which are a sequence so far."""
        self._predictor = self._predictor or self.predictor_of(self.contents)
        return self._predictor.recommend(as_basket(history), as_limit(limit))

    def evaluate(self, later: Any, top: int = 10, **columns: Any) -> ListTable:
        """On sequences not yet learned: the alerts for the watched event or the target, or else the next events."""
        if not isinstance(later, WindowSnapshot):
            later = self.gathered([self._batch(later, **columns)])
        if watched := self.settings.watched or self.target:
            examples = examples_of(later, watched, self.window.gap, recurs=True)
            rules = self.alert_rules_of(self.contents, watched)
            return alerts.replay(rules, examples, episodes_of(later, watched, self.window.gap))
        return self.predictor_of(self.contents).evaluate(later.sequences, later.names, top)

    def changes(self, earlier: Self, **options: Any) -> ListTable:
        """The rules that emerged, faded or shifted significantly since `earlier`, a learner of earlier sequences."""
        before, now = self.copy_with(earlier.contents)._period(), self._period()
        return compare_periods(before, now, SequenceQuery.of(options, self.patterns), ordered=True)

    def split(self, since: str | int | datetime | None = None) -> tuple[Self, Self]:
        """Learners of the window before and from a time, its last span such as `7d`, or its last so many sequences."""
        contents = self.contents
        recent = is_recent(to_milliseconds(contents.times), max(len(contents) // 2, 1) if since is None else since)
        return self.copy_with(contents.take(np.flatnonzero(~recent))), self.copy_with(
            contents.take(np.flatnonzero(recent))
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model's file, which the commands and the daemon open."""
        self._need_window()

        def fill(store: Store) -> None:
            basket_rows.append(store, *self.window.records_held())
            Checkpoint.of(self.window, self.next_serial).save(store)

        given = {name: value for name, value in (self._input | self._columns).items() if value and value != "all"}
        save(path, non_defaults(self.settings, format="sequences", **given), self.window.records, fill)

    @property
    def contents(self) -> WindowSnapshot:
        if self._contents is None:
            self._contents = self.window.contents()
        return self._contents

    @property
    def patterns(self) -> Patterns:
        """The frequent patterns with their delays and tests, as arrays."""
        if self._described is None:
            self._described = self.patterns_of(self.contents, self.analysis)
        return self._described

    def new_analysis(self) -> Analysis:
        return Analysis(self.settings.limits, self.settings.within_us)

    def patterns_of(self, contents: WindowSnapshot, analysis: Analysis) -> Patterns:
        """This and the next two read only the settings, so they may run on any thread."""
        if self.target:
            return examples_of(contents, self.target, self.window.gap).patterns(self.settings)
        return analysis.described(contents.snapshot, contents.names)

    def alert_rules_of(self, contents: WindowSnapshot, watched: str) -> list[Row]:
        examples = episodes_of(contents, watched, self.window.gap)
        return alerts.alert_rules(examples, self.settings, len(contents))

    @staticmethod
    def predictor_of(contents: WindowSnapshot) -> Predictor:
        now = int(contents.times.max(initial=NO_TIME))
        return Predictor.fit(contents.newest(LEARNED_EVENTS), contents.names, now)

    def copy_with(self, contents: WindowSnapshot) -> Self:
        """A learner with these settings that answers for just these sequences."""
        other = type(self)(**vars(self.settings), **self._input)
        other._contents, other._is_part = contents, True
        return other

    def gathered(self, batches: Iterable[Baskets]) -> WindowSnapshot:
        """The sequences that these records make under our gap, in no window."""
        window = SequenceWindow(Window(), self.window.gap, self.window.names.ignore_case)
        for batch in batches:
            window.add(batch, np.zeros(len(batch), np.int64))
        return window.contents()

    def _need_window(self) -> None:
        if self._is_part:
            raise UsageError("a part from `split` has no keys, so it can be read and compared but not updated or saved")

    def _period(self) -> Period:
        contents = self.contents
        mean_size = len(contents.sequences.events) / max(len(contents), 1)
        return Period(self.patterns, self._count, len(contents.names), mean_size, to_milliseconds(contents.times))

    def _count(self, patterns: Sequence[Collection[str]]) -> Ints:
        """How many sequences hold each pattern, frequent or not."""
        sequences, names = self.contents.sequences, self.contents.names
        if self.target:
            sequences, names, *_ = examples_of(self.contents, self.target, self.window.gap)
        codes = {name: code for code, name in enumerate(names)}
        events = np.array([codes.get(name, len(codes)) for pattern in patterns for name in pattern], np.int64)
        trie, nodes = PatternTrie.of(
            events, offsets_of(np.array(list(map(len, patterns)), np.int64)), self.settings.within_us
        )
        trie.count(sequences, 1)
        return trie.column(COUNT)[nodes]

    def _batch(self, data: Any, time: Any = None, key: str | Sequence[str] = (), item: str | None = None) -> Baskets:
        keys = [key] if isinstance(key, str) else list(key)
        columns = {str(name).lower() for name in getattr(data, "column_names", getattr(data, "columns", ()))}
        if columns and not keys and not item:
            keys, item = self._columns.get("key", []), self._columns.get("item")
        if (keys or "key" in columns) and (item or "event" in columns):
            keys, item, time_column = keys or ["key"], item or "event", self._columns.get("time") or "time"
            time = time_column if time is None and time_column.lower() in columns else time
            self._columns = {"key": keys, "item": item, "time": time if isinstance(time, str) else None}
        elif hasattr(data, "tocsr"):
            raise UsageError("a sparse matrix has no order; pass lists of events, or a table with a row an event")
        data = data.tolist() if isinstance(data, np.ndarray) else data
        format, batch = as_baskets(data, self.window.names, time, None, keys, item)
        if format == "table":
            raise UsageError("name the table's columns, as in key='case', item='activity', time='timestamp'")
        return batch
