"""Association rules that stay exact as baskets come and go."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from itertools import groupby, islice
from math import inf
from os import PathLike
from typing import Any, Literal, Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.models import batches
from rulestream.models.arguments import as_basket, as_limit, as_type, from_parameters, parse_options
from rulestream.models.association import basket_rows
from rulestream.models.association.bundle_table import bundle_table, rule_table
from rulestream.models.association.changes import compare
from rulestream.models.association.input import as_baskets, check_event_times, refuse_rows
from rulestream.models.association.recommendations import Recommendations
from rulestream.models.association.refitting import refresh_later
from rulestream.models.association.segments import Rest, differences, members, overview
from rulestream.models.association.settings import AssociationSettings
from rulestream.models.association.state import Fit, Progress
from rulestream.models.association.tables import ItemsetFilter, ItemsetTable, RuleQuery, RuleTable
from rulestream.models.association.window import BasketWindow
from rulestream.models.results import ListTable, Table
from rulestream.models.saving import non_defaults, save
from rulestream.rules.arrays import Ints
from rulestream.rules.association.absences import with_expected
from rulestream.rules.association.bundles import Bundles
from rulestream.rules.association.filtering import RuleFilter
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.mining import has_more
from rulestream.storage.store import Store
from rulestream.stream.batches import MOST_ITEMS, Baskets
from rulestream.stream.sessions import NO_GAP, Sessions, SessionUpdate, gap_of, gather
from rulestream.stream.values.hierarchy import Hierarchy
from rulestream.stream.values.ranges import Cuts, Ranges
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Window, is_recent

SALES = ("price", "quantity", "by")
LOWEST_COUNT = 5
"""How far down `top` looks when its measure sets no bound on support."""
MOST_LONGER = 1_000_000
"""Where an answer depends on itemsets past the default length, they are counted if there are no more than these."""


class AssociationLearner:
    """After every update, the itemsets and rules are those that mining the window afresh would give.

    >>> learner = AssociationLearner(min_count=2).update([["milk", "tea"], ["milk", "tea"], ["tea"], ["rum"]])
    >>> [(rule["if"], rule["then"], rule["count"]) for rule in learner.rules(all=True)]
    [(['milk'], ['tea'], 2), (['tea'], ['milk'], 2)]

    The arguments are the settings of `rulestream learn`. `hierarchy` is a list of rows, the first of them a header.
    """

    def __init__(
        self,
        min_support: float | None = None,
        *,
        min_count: int | None = None,
        max_length: int = AssociationSettings.max_length,
        max_itemsets: int = AssociationSettings.max_itemsets,
        window: str | int = "all",
        ignore_case: bool = False,
        hierarchy: Sequence[Sequence[str]] | None = None,
        gap: str | None = None,
        bins: int = AssociationSettings.bins,
        binning: Literal["quantile", "width"] = AssociationSettings.binning,
        cuts: Mapping[str, Cuts] | None = None,
    ) -> None:
        self.settings = from_parameters(AssociationSettings, locals())
        gap, cuts = as_type("gap", gap, str | None), as_type("cuts", cuts, Mapping[str, Cuts] | None)
        ignore_case = as_type("ignore_case", ignore_case, bool | None)
        groups, ranges = Hierarchy(hierarchy, ignore_case) if hierarchy else None, Ranges(bins, binning, cuts)
        self.baskets = BasketWindow(self.settings.limits, Window.parse(window), ranges, groups, ignore_case)
        self._hierarchy_rows = hierarchy
        self._input: dict[str, Any] = {"format": "baskets", "window": None if window == "all" else window, "gap": gap}
        """The settings that a saved model needs to read more records like those so far."""
        self.is_table = False
        self.records = self.late = self.next_serial = 0
        self._gap = gap_of(gap)
        self._sessions, self._cuts_are_current = Sessions(self._gap, self.baskets.window.span), True
        self._itemsets: Itemsets | None = None
        self._bundles: Bundles | None = None
        self._recommender: Recommendations | None = None
        self._fit: Fit | None = None

    def update(
        self,
        data: Any,
        *,
        time: str | Iterable[object] | None = None,
        key: str | Sequence[str] = (),
        item: str | None = None,
        names: Sequence[object] | None = None,
        price: str | None = None,
        quantity: str | None = None,
        by: str | None = None,
    ) -> Self:
        """Learn from lists of items, a matrix whose columns have `names`, or a pandas, Polars or Arrow table.

        A table has a row an item (given `key` and `item`), a column of lists, a Boolean column for each item, or
        else a row a record. `time` is a column's name, or a time for each record. `price` and `quantity` give
        rules a value, and `by` names the column of segments. The columns that are named serve for later tables too.
        """
        vocabulary = None if self.baskets.hierarchy else self.baskets.names
        given = zip(SALES, (price, quantity, by), strict=True)
        sales = {name: as_type(name, column, str) for name, column in given if column}
        columns = self._columns(data, key=[key] if isinstance(key, str) else list(key), item=item, time=time, **sales)
        format, batch = as_baskets(data, vocabulary, names=names, is_table=self.is_table, **columns)
        if len(batch) and self.records and (format == "table") != self.is_table:
            raise UsageError("table rows and baskets cannot share a learner; for a row an item, give `key` and `item`")
        needs_times = self.baskets.window.span or (batch.keys is not None and self._gap != NO_GAP)
        if needs_times and (batch.times == NO_TIME).any():
            raise UsageError("a window of event time, or a gap, needs a time for every record; pass time=")
        if self.baskets.window.span and len(batch):
            check_event_times(batch.times.max())
        refuse_rows(self.refusals(batch))
        self.add(batch)
        self.update_cuts()
        if len(batch):
            self._input["format"] = "events" if format == "long" and self._gap != NO_GAP else format
            self.is_table = format == "table"
        if format != "baskets":
            self._input |= {name: value for name, value in columns.items() if name != "time" or isinstance(value, str)}
        self._input |= sales
        return self

    def _columns(self, data: Any, **given: Any) -> dict[str, Any]:
        """The columns that are named now or, for a table, those that were named before."""
        given = {name: value for name, value in given.items() if value is not None and (name != "key" or value)}
        before = {name: self._input[name] for name in ("key", "item", "time") if name in self._input}
        sales = {name: self._input[name] for name in SALES if name in self._input}
        if not hasattr(data, "columns"):
            return given
        return sales | (given if given.keys() & {"key", "item"} else before | given)

    def refusals(self, batch: Baskets) -> dict[int, str]:
        """The events that would make a basket too large, each with the reason."""
        if batch.keys is None or not self._sessions.could_exceed(batch, MOST_ITEMS):
            return {}
        return self._session_update(batch, MOST_ITEMS).refusals

    def add(self, batch: Baskets) -> Baskets:
        """Learn a batch, and return it as `restore` wants it: with events gathered into whole baskets."""
        if not len(batch):
            return batch
        if batch.keys is None:
            self.records += len(batch)
            for late, expired in self.baskets.extend(batch, self.next_serial):
                self.late += late
                self._forget(expired)
        else:
            growth = self._session_update(batch)
            batch, self.baskets.clock = growth.baskets(), growth.clock
            self.records, self.late = self.records + growth.records, self.late + growth.late
            serials, gone = self.next_serial + np.arange(len(batch)), sorted(growth.gone)
            self._sessions.forget(gone)
            self._sessions.forget_before(self.held_from)
            self._sessions.hold(batch, serials)
            self._forget(self.baskets.add(batch, serials, gone))
        self.next_serial += len(batch)
        self._itemsets, self._recommender, self._cuts_are_current = None, None, False
        return batch

    def restore(self, stored: Iterable[tuple[Baskets, Ints]]) -> None:
        """Take back baskets that `add` returned, with their serials, in the same order."""
        for batch, serials in stored:
            replaced = [] if batch.keys is None else self._sessions.hold(batch, serials)
            self.baskets.add(batch, serials, replaced, expire=False)
        self._forget(self.baskets.add(Baskets.of([]), np.arange(0)))
        self._itemsets = self._recommender = None

    def update_cuts(self) -> bool:
        """Bring the cut points up to date, and say whether any changed."""
        if moved := self.baskets.update_cuts():
            self._itemsets = self._recommender = None
        self._cuts_are_current = True
        return moved

    @property
    def held_from(self) -> int:
        """The earliest time of a basket that is in the window, or that an event may bring back into it."""
        return max(self.baskets.clock.cutoff - self._sessions.grace, NO_TIME)

    def held(self, most: int | None = None) -> Ints:
        """The serials of those baskets, or of the first so many."""
        serials = self.baskets.serials(most)
        if self._sessions.grace:
            return np.union1d(serials, np.fromiter(islice(self._sessions.by_serial, most), np.int64))[:most]
        return serials

    @property
    def progress(self) -> Progress:
        window = self.baskets
        return Progress(
            first_serial=int(next(iter(self.held(1)), self.next_serial)),
            next_serial=self.next_serial,
            cutoff=window.clock.cutoff,
            held_from=self.held_from,
            clock=window.clock.state() if window.clock.span else None,
            late=self.late,
            cuts={column: points for column, points in window.ranges.cuts.items() if column not in window.ranges.fixed},
            checked=window.checked,
            check_due=window.check_due,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model's file, which the commands and the daemon open and go on learning into."""
        window = self.baskets

        def fill(store: Store) -> None:
            store.set("hierarchy", self._hierarchy_rows and list(map(list, self._hierarchy_rows)))
            store.set("progress", vars(self.progress))
            for batch, serials in self._held_baskets():
                basket_rows.append(store, batch, serials)

        fixed = window.ranges.fixed.items()
        cuts = [f"{column}={'none' if points is None else ','.join(map(str, points))}" for column, points in fixed]
        settings = non_defaults(self.settings, **self._input, cuts=cuts or None, ignore_case=window.ignore_case or None)
        save(path, settings, self.records, fill)

    def _held_baskets(self) -> Iterator[tuple[Baskets, Ints]]:
        """The held baskets as `restore` takes them: in runs with keys, and runs without."""
        contents, in_window, sessions = self.baskets.contents(), self.baskets.serials(), self._sessions.by_serial
        for has_keys, run in groupby(self.held().tolist(), sessions.__contains__):
            serials = np.array(list(run))
            if has_keys:
                yield self._sessions.baskets([sessions[serial] for serial in serials.tolist()]), serials
            else:
                yield contents[np.searchsorted(in_window, serials)], serials

    def contents_later(self) -> Callable[[], Baskets]:
        """A job that gives this moment's baskets on any thread, with the time of each event where all are of events."""
        sessions = self._sessions
        if sessions.is_timed and all(held := list(map(sessions.by_serial.get, self.baskets.serials().tolist()))):
            return lambda: sessions.baskets(list(filter(None, held)))
        contents = self.baskets.contents()
        return lambda: contents

    def _session_update(self, events: Baskets, most: float = inf) -> SessionUpdate:
        window = self.baskets
        vacancies = (window.window.records or inf) - len(window)
        return SessionUpdate(self._sessions, window.clock, vacancies, window.oldest_first(), events, most)

    def _forget(self, expired: Ints) -> None:
        if self.baskets.window.span:
            self._sessions.forget_before(self.held_from)
        elif self._sessions.by_serial:
            self._sessions.forget(expired.tolist())

    @property
    def counts(self) -> Itemsets:
        """The frequent itemsets, as arrays."""
        if not self._cuts_are_current:
            self.update_cuts()
        if self._itemsets is None:
            self._itemsets = self.baskets.itemsets()
        return self._itemsets

    @property
    def bundles(self) -> Bundles:
        """The rules of the default view, as arrays."""
        if self._bundles is None or self._bundles.rules.itemsets is not self.counts:
            self._bundles = None  # which frees the earlier itemsets first
            self._bundles = Bundles.of(self.counts)
        return self._bundles

    def itemsets(self, **options: Any) -> ItemsetTable:
        """The options are `closed`, `maximal`, `min_size`, `max_size`, `min_support`, `max_support` and `sort`."""
        wanted, limits = parse_options(ItemsetFilter, options, "itemsets"), self.baskets.limits
        if limits.max_length == Limits.max_length and wanted.looks_past(self.counts, limits.max_length):
            unlimited = replace(limits, max_length=0)
            if not has_more(self.baskets.log, unlimited, self.counts.min_count, min(limits.max_itemsets, MOST_LONGER)):
                return ItemsetTable(self.copy_with(self.baskets.contents(), unlimited).counts, wanted)
        return ItemsetTable(self.counts, wanted, limits.max_length)

    def rules(self, **options: Any) -> RuleTable:
        """A row for each bundle of items that go together, or with `all=True` every rule, as the command gives."""
        query = parse_options(RuleQuery, options, "association rules")
        if query.segment is not None:
            segment, rest = self._apart(query.segment)
            table = segment.rules(**options | {"segment": None})
            return Rest(segment.baskets, rest.baskets, segment.counts, query.significance).add_to(table)
        if query.top is not None:
            return self._top(query.top, options | {"top": None})
        if Bundles.serve(query):
            return bundle_table(self.bundles, query)
        itemsets = self.counts
        if query.negative:
            itemsets = self.baskets.informative(with_expected(itemsets, self.baskets.log, self.baskets.limits))
        return rule_table(itemsets, query)

    def recommend(self, basket: Iterable[object], limit: int | None = 10) -> ListTable:
        """Items that go with these, best first, each with its score and its reason."""
        return self.recommender(as_basket(basket), as_limit(limit))

    def recommend_batch(self, baskets: Iterable[Any], limit: int | None = 10) -> Table:
        """The items for each of many baskets, whose number from 0 is in the column `query`."""
        return batches.joined(batches.recommendations(lambda basket: self.recommend(basket, limit), baskets))

    @property
    def recommender(self) -> Recommendations:
        """The weights are fitted when they are first needed."""
        if not self._cuts_are_current:
            self.update_cuts()
        if self._recommender is None:
            window = self.baskets
            self._fit = refresh_later(self._fit, window, self.next_serial)()
            self._recommender = Recommendations(self._fit.rules, window.hierarchy, lambda: self.counts, self.is_table)
        return self._recommender

    def evaluate(self, later: Any, top: int = 10) -> ListTable:
        """The hit rate of the first `top` recommendations on baskets not yet learned, beside the most popular items."""
        batch = (
            later
            if isinstance(later, Baskets)
            else as_baskets(later, None, is_table=self.is_table, **self._columns(later))[1]
        )
        if batch.keys is not None:
            batch = gather(batch, self._gap)
        return self.recommender.evaluate(self.copy_with(batch).baskets.plain().as_lists(), as_limit(top, "top") or 10)

    def changes(self, earlier: Self, **options: Any) -> ListTable:
        """The rules that emerged, faded or shifted significantly since `earlier`, a learner of earlier baskets."""
        if not isinstance(earlier, AssociationLearner):
            raise UsageError("`earlier` is another learner, as in: old, new = learner.split(since); new.changes(old)")
        return compare(earlier.baskets, self.baskets, parse_options(RuleFilter, options, "changes"))

    def segments(self, segment: object = None, **options: Any) -> ListTable:
        """A row for each segment; or, given one, the items and rules in which it truly differs from the rest."""
        wanted = parse_options(RuleFilter, options, "segments")
        if segment is None:
            if wanted != RuleFilter():
                raise UsageError("the options that choose rules need a `segment` to compare with the rest")
            return overview(self.baskets.contents())
        inside, rest = self._apart(str(segment))
        return differences(inside.baskets, rest.baskets, wanted)

    def _apart(self, segment: str) -> tuple[Self, Self]:
        """Learners of one segment's baskets, and of all the others."""
        self.update_cuts()
        inside = members(baskets := self.baskets.contents(), segment)
        return self.copy_with(baskets[np.flatnonzero(inside)]), self.copy_with(baskets[np.flatnonzero(~inside)])

    def split(self, since: str | int | datetime | None = None) -> tuple[Self, Self]:
        """Learners of the window before and from a time, its last span such as `7d`, or its last so many records."""
        baskets = self.baskets.contents()
        recent = is_recent(baskets.times, max(len(baskets) // 2, 1) if since is None else since)
        return self.copy_with(baskets[np.flatnonzero(~recent)]), self.copy_with(baskets[np.flatnonzero(recent)])

    def copy_with(self, batch: Baskets, limits: Limits | None = None) -> Self:
        """A learner of just these baskets, with this one's settings and cut points."""
        other, ours = type(self)(), self.baskets
        other.baskets = BasketWindow(
            limits or ours.limits, Window(), deepcopy(ours.ranges), ours.hierarchy, ours.ignore_case
        )
        ours.guess_cuts(batch.numbers, other.baskets.ranges)
        other.restore([(batch, np.arange(len(batch)))])
        other.records = other.next_serial = len(batch)
        other.is_table = self.is_table
        return other

    def _top(self, count: int, options: dict[str, Any]) -> RuleTable:
        """Lower the threshold until no rule below it can be among the best."""
        if count < 1:
            raise UsageError("`top` takes a number of rules, from 1")
        learner, records = self, len(self.baskets)
        while True:
            best = learner.rules(**options).top(count)
            threshold, needed = best.min_count, LOWEST_COUNT
            if best.sort in ("count", "support", "leverage"):  # leverage is below support
                worst = best[best.sort][-1] * (1 if best.sort == "count" else records) if len(best) == count else 0
                needed = max(int(worst), threshold // 4, 1)
            if needed >= threshold or learner.counts.limited:
                return best
            learner = self.copy_with(
                self.baskets.contents(), replace(self.baskets.limits, min_support=0, min_count=needed)
            )
