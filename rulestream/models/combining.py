"""Joining the models of shards into one that has exactly the rules of their whole stream, and none of its records."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from operator import and_, itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rulestream.errors import RulestreamError, UsageError
from rulestream.models import shards
from rulestream.models.executors import Executor
from rulestream.models.results import plural
from rulestream.models.shards import ShardSummary
from rulestream.models.summary import Summary, describe_window
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.kafka.shard import Shard
from rulestream.stream.windows import Window

ATTEMPTS = 3
_MAY_DIFFER = {"device", "tune_every"}


class _ShardMovedError(Exception):
    """A lost worker's shard was read again, and its daemon had learned more meanwhile."""


def combine(target: Path, paths: Sequence[Path], executor: Executor) -> Summary:
    """The combined model does not depend on the order of the shards."""
    if not (paths := sorted(set(paths))):
        raise UsageError("name the combined model, and then the model of each shard")
    if target.exists():
        with Store(target) as store:
            if not store.get("combined"):
                raise UsageError(f"{target} has records of its own; name the combined model first, and then the shards")
    for _ in range(ATTEMPTS):
        try:
            with TemporaryDirectory() as folder, Writer(Path(folder, "combined.db")) as writer:
                status = _combine(writer, executor, executor.load(shards.load, paths))
                writer.store.copy_to(target)
                notes = [f"Combined {plural(len(paths), 'shard')}. {describe_window(status, writer.settings.kind)}"]
                if status.get("limited"):
                    notes.append("The itemset limit (`max_itemsets`) raised that count.")
                return Summary(status, notes, status["records"])
        except _ShardMovedError:
            continue
    raise RulestreamError(f"a worker was lost in each of {ATTEMPTS} attempts to combine the shards")


def _combine(writer: Writer, executor: Executor, held: list[Any]) -> dict[str, Any]:
    summaries: list[ShardSummary] = executor.map(itemgetter(0), held)
    _check(summaries)

    def on_shards(method: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        return executor.map(partial(_call, method), held, [summary.totals for summary in summaries], *columns)

    writer.store.path.chmod(reduce(and_, (summary.mode for summary in summaries)) | 0o600)
    writer.start(summaries[0].settings, summaries[0].attachments)
    status = shards.contents_class(writer.settings).combine(writer, summaries, on_shards)
    totals = sum((Counter(summary.totals) for summary in summaries), Counter[str]())
    status |= {name: totals[name] for name in ("records", "rejected", "skipped")}
    for name, value in (("status", status), ("totals", totals), ("combined", [str(s.path) for s in summaries])):
        writer.store.set(name, value)
    writer.store.renew_publication()
    writer.store.set_positions({source: at for summary in summaries for source, at in summary.positions.items()})
    return status


def _call(method: Callable[..., Any], held: tuple[ShardSummary, Any], totals: dict[str, int], *more: Any) -> Any:
    summary, contents = held
    if summary.totals != totals:
        raise _ShardMovedError
    return method(contents, *more)


def _check(summaries: list[ShardSummary]) -> None:
    def terms(summary: ShardSummary) -> dict[str, Any]:
        given = summary.settings | {"window": Window.parse(summary.settings.get("window"))}
        return {name: given[name] for name in given.keys() - _MAY_DIFFER} | summary.attachments  # contents, not paths

    first, readers = summaries[0], dict[str, ShardSummary]()
    for summary in summaries:
        ours, theirs = terms(first), terms(summary)
        if differing := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
            raise RulestreamError(f"{first.path} and {summary.path} differ in `{min(differing)}`")
        for source in summary.positions:
            if readers.setdefault(source, summary) is not summary:
                raise RulestreamError(f"{readers[source].path} and {summary.path} have both read {source}")
    shares = {Shard.parse(summary.shard) for summary in summaries}
    every = {Shard(number + 1, share.shards) for share in shares for number in range(share.shards)}
    if missing := sorted(every - shares):
        raise RulestreamError(f"the model of shard {missing[0]} is missing, so the result would not be the whole")
