"""The baskets of one shard, and how the itemsets of several are merged into exactly those of the whole."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from rulestream.models.association.settings import AssociationSettings
from rulestream.models.association.state import Fit, publication
from rulestream.models.association.takings import mean_spend
from rulestream.models.association.window import BasketWindow
from rulestream.models.association.writer import restore
from rulestream.models.shards import OnShards, ShardSummary
from rulestream.models.writer import Writer
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.association.giants import add_giants, giant_size, larger_than, log_of, too_costly
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.merging import local_thresholds, merge
from rulestream.rules.association.weighting import affordable, fit
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.values.names import Vocabulary
from rulestream.stream.values.ranges import Cuts
from rulestream.stream.windows import Clock

CANDIDATES_PER_ITEMSET = 4
"""A shard's lower threshold lets more itemsets through than the whole will keep."""


class Scope(NamedTuple):
    """What all shards must agree on: the window's earliest time, and where numbers are cut."""

    cutoff: int
    cuts: dict[str, Cuts]
    most_items: int | None = None
    """Larger baskets are left out."""


class ShardCuts(NamedTuple):
    """Where one shard cuts numbers."""

    cuts: dict[str, Cuts]
    fixed: dict[str, Cuts]
    """The cuts that the user gave, and None for the columns that have turned out to hold codes."""


class BasketShard:
    def __init__(self, store: Store) -> None:
        learner = restore(store)
        window = learner.baskets
        self.baskets, self.clock, self._empty = window.contents(), window.clock, learner.copy_with(Baskets.of([]))
        self.cuts = ShardCuts(dict.fromkeys(window.cells.columns()) | window.ranges.cuts, window.ranges.fixed)

    @staticmethod
    def combine(writer: Writer, summaries: Sequence[ShardSummary], on_shards: OnShards) -> dict[str, Any]:
        sizes = [summary.totals.get("records", 0) for summary in summaries]
        cuts = _shared_cuts(on_shards(attrgetter("cuts")), sizes)
        scope = Scope(Clock.merge(on_shards(attrgetter("clock"))).cutoff, cuts)

        def ask(scope: Scope, method: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
            return on_shards(method, [scope] * len(summaries), *columns)

        itemsets = _itemsets(ask, scope, writer.settings.typed(AssociationSettings).limits)
        if sales := [
            some for some in ask(scope, BasketShard.sales, [list(itemsets.singles)] * len(sizes)) if some is not None
        ]:
            itemsets = replace(itemsets, spend=mean_spend(itemsets.singles, np.sum(sales, axis=0)))
        if "by" in writer.settings:  # a segment has its own threshold, so its rules are mined when they are asked for
            baskets = Baskets.join(ask(scope, BasketShard.contents))
            writer.store.publish("segments", baskets.to_arrays() | {"cuts": cuts})
        status = publication(itemsets, cuts).save(writer.store)
        baskets = _affordable(Baskets.join(ask(scope, BasketShard.for_weights)))
        Fit(fit(baskets.items, baskets.offsets, baskets.names)).publish(writer.store)
        return status | {"published": writer.store.get("status")["published"]}

    def sales(self, scope: Scope, names: list[str]) -> Floats | None:
        """The rows of the takings for these names."""
        if self.baskets.amounts is None or (sales := (window := self._window(scope)).sales()) is None:
            return None
        return np.vstack([sales, [0, 0]])[[window.names.get(name, -1) for name in names]]

    def contents(self, scope: Scope) -> Baskets:
        return self.baskets.only(np.flatnonzero(self.baskets.times >= scope.cutoff))

    def for_weights(self, scope: Scope) -> Baskets:
        """The weights of recommendations do not add up over shards, so they are fitted to the baskets themselves."""
        return _affordable(self._window(scope).plain()).with_used_names()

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
        most = min(CANDIDATES_PER_ITEMSET * self._empty.baskets.limits.max_itemsets, 50_000_000)
        window = self._window(scope, min_support=0, min_count=threshold, max_itemsets=most)
        return window.informative(window.counter.itemsets(window.names.names)).to_arrays(with_lattice=False)

    def count(self, scope: Scope, sets: list[list[str]]) -> Ints:
        return self._window(scope).count(sets)

    def count_by_size(self, scope: Scope, names: list[str]) -> Ints:
        window = self._window(scope)
        return window.counter.by_size.of(window.names.encode(names))

    def _window(self, scope: Scope, **limits: Any) -> BasketWindow:
        self._empty.baskets.ranges.cuts = scope.cuts
        inside = np.flatnonzero(self.baskets.times >= scope.cutoff)
        baskets = self.baskets if len(inside) == len(self.baskets) else self.baskets[inside]
        window = self._empty.copy_with(baskets, replace(self._empty.baskets.limits, **limits)).baskets
        if scope.most_items is not None:
            window.counter.update(inside[:0], larger_than(window.log, scope.most_items))
        return window


def _affordable(baskets: Baskets) -> Baskets:
    order = np.argsort(baskets.times, kind="stable")
    return baskets[order[affordable(np.diff(baskets.offsets)[order])]]


def _shared_cuts(shards: list[ShardCuts], sizes: list[int]) -> dict[str, Cuts]:
    """Codes on any shard are codes on all. Numbers are cut as by the largest shard that has cut them."""
    cuts: dict[str, Cuts] = {}
    for shard, _ in sorted(zip(shards, sizes, strict=True), key=lambda pair: -pair[1]):
        cuts |= {column: cuts.get(column) or points for column, points in shard.cuts.items()}
    return cuts | {column: points for shard in shards for column, points in shard.fixed.items()}


def _merged(ask: OnShards, scope: Scope, limits: Limits, sizes: list[int]) -> Itemsets:
    threshold = limits.threshold(sum(sizes))
    candidates = map(Itemsets.from_arrays, ask(scope, BasketShard.candidates, local_thresholds(threshold, sizes)))
    itemsets = merge(list(candidates), threshold, limits.max_itemsets, partial(ask, scope, BasketShard.count))
    by_size = ask(scope, BasketShard.count_by_size, [list(itemsets.singles)] * len(sizes))
    return replace(itemsets, by_size=np.sum(by_size, axis=0, dtype=np.int32))


def _itemsets(ask: OnShards, scope: Scope, limits: Limits) -> Itemsets:
    """What is a giant basket, and whether such baskets are set aside, is judged on the whole, as by one model."""
    tallies: list[Ints] = ask(scope, BasketShard.sizes)
    sizes = [int(tally.sum()) for tally in tallies]
    most = giant_size(np.concatenate([np.repeat(np.arange(len(tally)), tally) for tally in tallies]))
    if (ordinary := [int(tally[: most + 1].sum()) for tally in tallies]) == sizes:
        return _merged(ask, scope, limits, sizes)
    giants, names = Baskets.join(ask(scope, BasketShard.giants, [most] * len(sizes))), Vocabulary()
    log = log_of(giants.encoded_in(names), giants.offsets)
    if not too_costly(log, limits, sum(sizes)) and not (itemsets := _merged(ask, scope, limits, sizes)).limited:
        return itemsets
    itemsets = _merged(ask, scope._replace(most_items=most), limits, ordinary)
    itemsets = replace(itemsets, items=np.append(names.encode(itemsets.names), 0)[itemsets.items], names=names.names)
    item_counts = np.sum(ask(scope, BasketShard.count, [[[name] for name in names.names]] * len(sizes)), axis=0)
    return add_giants(itemsets, log, item_counts)
