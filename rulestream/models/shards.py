"""One shard's model at one moment, held in the memory of whichever process works on it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from rulestream.models import reading
from rulestream.models.association.learner import AssociationLearner
from rulestream.models.association.window import BasketWindow
from rulestream.models.association.writer import restore
from rulestream.models.documents.fitting import MOST_REVIEWS, SAMPLE_DOCUMENTS
from rulestream.models.documents.learner import FactLearner
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts import state as fact_reading
from rulestream.models.settings import Settings
from rulestream.models.sharding import check_combinable
from rulestream.rules.arrays import Ints
from rulestream.rules.association.giants import larger_than
from rulestream.rules.relational.counts import RuleCounts
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.facts import Change, Document
from rulestream.stream.values.ranges import Cuts
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock, Window

CANDIDATES_PER_ITEMSET = 4
"""A shard's lower threshold lets more itemsets through than the whole will keep."""


class Summary(NamedTuple):
    path: Path
    settings: Settings
    attachments: dict[str, Any]
    share: str | None
    positions: dict[str, Any]
    totals: dict[str, int]
    clock: Clock
    cuts: dict[str, Cuts]
    fixed: dict[str, Cuts]
    """The cuts that the user gave, and None for the columns that have turned out to hold codes."""
    mode: int


class Scope(NamedTuple):
    """What all shards must agree on: the window's earliest time, and where numbers are cut."""

    cutoff: int
    cuts: dict[str, Cuts]
    most_items: int | None = None
    """Larger baskets are left out."""


@dataclass(frozen=True)
class BasketShard:
    summary: Summary
    baskets: Baskets
    pattern: AssociationLearner
    """An empty learner with the model's settings."""

    def sizes(self, scope: Scope) -> Ints:
        """How many baskets have each number of items."""
        log = self._window(scope).log
        return np.bincount(log.sizes(log.oldest(log.live)))

    def giants(self, scope: Scope, size: int) -> Baskets:
        """The baskets with more items than that, with their ranges and groups."""
        window = self._window(scope)
        giants = larger_than(window.log, size)
        return Baskets(window.names.names, *window.log.take(giants), times=giants).with_used_names()

    def candidates(self, scope: Scope, threshold: int) -> dict[str, Any]:
        most = min(CANDIDATES_PER_ITEMSET * self.pattern.baskets.limits.max_itemsets, 50_000_000)
        window = self._window(scope, min_support=0, min_count=threshold, max_itemsets=most)
        return window.informative(window.counter.itemsets(window.names.names)).to_arrays(with_lattice=False)

    def count(self, scope: Scope, sets: list[list[str]]) -> Ints:
        return self._window(scope).count(sets)

    def _window(self, scope: Scope, **limits: Any) -> BasketWindow:
        self.pattern.baskets.ranges.cuts = scope.cuts
        inside = np.flatnonzero(self.baskets.times >= scope.cutoff)
        baskets = self.baskets if len(inside) == len(self.baskets) else self.baskets[inside]
        window = self.pattern.like(baskets, replace(self.pattern.baskets.limits, **limits)).baskets
        if scope.most_items is not None:
            window.log.remove(larger_than(window.log, scope.most_items))
        return window


class Tally(NamedTuple):
    counts: RuleCounts
    documents: int
    sample: list[Document]
    judged: list[Change]
    """Documents before and after their reviews, and verdicts."""
    imported: HornRules


@dataclass(frozen=True)
class DocumentShard:
    summary: Summary
    documents: list[tuple[str, bytes, bool, int]]
    """In the order in which a sample takes them, with their facts as JSON, which is far smaller."""
    judged: list[Change]
    imported: HornRules

    def tally(self, scope: Scope) -> Tally:
        def inside(*reviewed: bool) -> Iterator[Document]:
            rows = (row for row in self.documents if row[2] in reviewed and row[3] >= scope.cutoff)
            return (Document(id, orjson.loads(facts), checked, time) for id, facts, checked, time in rows)

        counts = FactLearner(**self.summary.settings.given("ignore_case")).count(inside(False, True), RuleCounts())
        sample = [document for reviewed in (False, True) for document in islice(inside(reviewed), SAMPLE_DOCUMENTS)]
        size = sum(time >= scope.cutoff for *_, time in self.documents)
        return Tally(counts, size, sample, self.judged, self.imported)


def load(path: Path) -> BasketShard | DocumentShard:
    with Store(path) as store:
        reading.need_records(store, "combining")
        check_combinable(settings := Settings.stored(store))
        attachments = {name: store.get(name) for name in ("hierarchy", "labels", "topic")}
        progress = store.get("shard"), store.positions(), store.get("totals")
        summary = Summary(
            path, settings, attachments, *progress, clock=Clock(None), cuts={}, fixed={}, mode=path.stat().st_mode
        )
        return _documents(store, summary) if settings.kind == "facts" else _baskets(store, summary)


def _baskets(store: Store, summary: Summary) -> BasketShard:
    learner = restore(store)
    window = learner.baskets
    cuts = dict.fromkeys(window.cells.columns()) | window.ranges.cuts
    summary = summary._replace(clock=window.clock, cuts=cuts, fixed=window.ranges.fixed)
    return BasketShard(summary, window.contents(), learner.like(Baskets.of([])))


def _documents(store: Store, summary: Summary) -> DocumentShard:
    stored = StoredDocuments(store.sql)
    every = (document for reviewed in (False, True) for document in stored.sample(2**62, reviewed))
    documents = [(id, orjson.dumps(facts), reviewed, time) for id, facts, reviewed, time in every]
    reviews = list(stored.judged(MOST_REVIEWS))
    judged: list[Change] = [Document(id, before) for id, before, _ in reviews]
    judged += [Document(id, after, reviewed=True) for id, _, after in reviews if after is not None]
    judged += stored.verdicts(id for id, *_ in reviews)
    newest = max((time for *_, time in documents), default=NO_TIME)
    state = store.get("clock") or {"now": newest}  # format 1 has no clock
    summary = summary._replace(clock=Clock(Window.parse(summary.settings.window).span, **state))
    return DocumentShard(summary, documents, judged, fact_reading.rules(store, "imported"))
