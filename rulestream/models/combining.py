"""Joining the models of shards into one that has exactly the rules of their whole stream, and none of its records."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import repeat
from operator import and_, or_
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.models import shards
from rulestream.models.association.writer import TransactionModel, publication
from rulestream.models.documents.writer import FactModel
from rulestream.models.shards import BasketShard, DocumentShard, Scope, Summary, Tally
from rulestream.models.writer import Writer
from rulestream.rules.arrays import Ints
from rulestream.rules.association.giants import add_giants, giant_size, log_of, too_costly
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.merging import local_thresholds, merge
from rulestream.rules.relational.counts import RuleCounts
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.kafka.shard import Shard
from rulestream.stream.values.names import Vocabulary
from rulestream.stream.values.ranges import Cuts
from rulestream.stream.windows import Clock, Window

ATTEMPTS = 3
_MAY_DIFFER = {"hierarchy", "labels", "device", "tune_every"}  # the first two are paths, and their contents must agree

Ask = Callable[..., list[Any]]


class Executor(Protocol):
    """Who holds the shards and works on them."""

    def hold(self, load: Callable[[Path], Any], paths: Sequence[Path]) -> list[Any]: ...

    def map(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]: ...


class LocalExecutor:
    """A crew of the present process."""

    def hold(self, load: Callable[[Path], Any], paths: Sequence[Path]) -> list[Any]:
        return list(map(load, paths))

    def map(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        return list(map(function, *columns))


class _ShardMovedError(Exception):
    """A lost worker's shard was read again, and its daemon had learned more meanwhile."""


def combine(target: Path, paths: Sequence[Path], executor: Executor) -> dict[str, Any]:
    """Returns the status of the combined model, which does not depend on the order of the shards."""
    paths = sorted(paths)
    if target.exists():
        with Store(target) as store:
            if not store.get("combined"):
                raise UsageError(f"{target} has records of its own; name the combined model first, and then the shards")
    for _ in range(ATTEMPTS):
        try:
            with TemporaryDirectory() as folder, Writer(Path(folder, "combined.db")) as writer:
                status = _combine(writer, executor, executor.hold(shards.load, paths))
                writer.store.copy_to(target)
                return status
        except _ShardMovedError:
            continue
    raise RulestreamError(f"a worker was lost in each of {ATTEMPTS} attempts to combine the shards")


def _combine(writer: Writer, executor: Executor, held: list[Any]) -> dict[str, Any]:
    summaries: list[Summary] = executor.map(getattr, held, repeat("summary", len(held)))
    _check(summaries)
    first = summaries[0]
    scope = Scope(Clock.merge([summary.clock for summary in summaries]).cutoff, _shared_cuts(summaries))

    def ask(scope: Scope, method: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        return executor.map(partial(_ask, method, scope), held, [summary.totals for summary in summaries], *columns)

    writer.store.path.chmod(reduce(and_, (summary.mode for summary in summaries)) | 0o600)
    writer.start(first.settings, first.attachments)
    if isinstance(writer.model, TransactionModel):
        status = _combine_baskets(writer, writer.model, ask, scope)
    else:
        status = _combine_documents(writer, ask(scope, DocumentShard.tally))
    totals = sum((Counter(summary.totals) for summary in summaries), Counter[str]())
    status |= {name: totals[name] for name in ("records", "rejected", "skipped")}
    for name, value in (("status", status), ("totals", totals), ("combined", [str(s.path) for s in summaries])):
        writer.store.set(name, value)
    writer.store.set_positions({source: at for summary in summaries for source, at in summary.positions.items()})
    return status


def _shared_cuts(summaries: list[Summary]) -> dict[str, Cuts]:
    """Codes on any shard are codes on all. Numbers are cut as by the largest shard that has cut them."""
    cuts: dict[str, Cuts] = {}
    for summary in sorted(summaries, key=lambda summary: -summary.totals.get("records", 0)):
        cuts |= {column: cuts.get(column) or points for column, points in summary.cuts.items()}
    return cuts | {column: points for summary in summaries for column, points in summary.fixed.items()}


def _ask(method: Callable[..., Any], scope: Scope, shard: Any, totals: dict[str, int], *more: Any) -> Any:
    if shard.summary.totals != totals:
        raise _ShardMovedError
    return method(shard, scope, *more)


def _merged(ask: Ask, scope: Scope, limits: Limits, sizes: list[int]) -> Itemsets:
    threshold = limits.threshold(sum(sizes))
    candidates = map(Itemsets.from_arrays, ask(scope, BasketShard.candidates, local_thresholds(threshold, sizes)))
    return merge(list(candidates), threshold, limits.max_itemsets, partial(ask, scope, BasketShard.count))


def _itemsets(ask: Ask, scope: Scope, limits: Limits) -> Itemsets:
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


def _combine_baskets(writer: Writer, model: TransactionModel, ask: Ask, scope: Scope) -> dict[str, Any]:
    itemsets = _itemsets(ask, scope, model.learner.baskets.limits)
    arrays, status = publication(itemsets, scope.cuts)
    writer.store.publish("itemsets", arrays)
    return status | {"published": writer.store.get("status")["published"]}


def _combine_documents(writer: Writer, tallies: list[Tally]) -> dict[str, Any]:
    """Counts add. The weights are fitted to the same sample and reviews that one model would have drawn."""
    assert isinstance(writer.model, FactModel)
    learner, nothing = writer.model.learner, Window(records=0)
    with writer.store.transaction():
        writer.model.add([change for tally in tallies for change in tally.judged])
        learner.store.expire(nothing)
        for document in (document for tally in tallies for document in tally.sample):
            learner.store.put(document)
        learner.counts = sum((tally.counts for tally in tallies), RuleCounts())
        learner.imported = reduce(or_, (tally.imported for tally in tallies))
        status = writer.publish()
        learner.store.expire(nothing)
    return status | {"window_records": sum(tally.documents for tally in tallies)}


def _check(summaries: list[Summary]) -> None:
    def terms(summary: Summary) -> dict[str, Any]:
        given = summary.settings.given() | {"window": Window.parse(summary.settings.window)}
        return {name: given[name] for name in given.keys() - _MAY_DIFFER} | summary.attachments

    first, readers = summaries[0], dict[str, Summary]()
    for summary in summaries:
        ours, theirs = terms(first), terms(summary)
        for name in sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
            raise RulestreamError(f"{first.path} and {summary.path} differ in --{name.replace('_', '-')}")
        for source in summary.positions:
            if readers.setdefault(source, summary) is not summary:
                raise RulestreamError(f"{readers[source].path} and {summary.path} have both read {source}")
    shares = {Shard.parse(summary.share) for summary in summaries}
    every = {Shard(number + 1, share.shards) for share in shares for number in range(share.shards)}
    if missing := sorted(every - shares):
        raise RulestreamError(f"the model of shard {missing[0]} is missing, so the result would not be the whole")
