"""What `learn` ends with: what it learned, what it rejected, and what to run next."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from rulestream.cli.output import plural, say
from rulestream.models.writer import Writer
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk
from rulestream.stream.facts import Change, Document, Fact, Statement
from rulestream.stream.records import Reject
from rulestream.stream.values.names import clean, look_alikes

MOST_REASONS = 1000
MOST_NAMES = 50_000


class Seen:
    """What the files brought, in bounded memory: why records were rejected, the first names, and remarks."""

    def __init__(self) -> None:
        self.notes, self.rejected = set[str](), 0
        self._counts, self._first, self._names = Counter[str](), dict[str, Reject](), set[str]()

    def add(self, chunk: Chunk) -> None:
        self.rejected += len(chunk.rejects)
        for reject in chunk.rejects:
            if reject.reason in self._first or len(self._first) < MOST_REASONS:
                self._first.setdefault(reject.reason, reject)
                self._counts[reject.reason] += 1
        if len(self._names) < MOST_NAMES:
            self._names.update(map(clean, islice(_names(chunk.batch), MOST_NAMES)))

    def account(self, of_file: str, notes: set[str]) -> None:
        """Say at once what was read of a file, and keep its notes for the end."""
        if of_file:
            say(of_file)
        self.notes |= notes

    @property
    def typical_reject(self) -> Reject:
        return self._first[self._counts.most_common(1)[0][0]]

    def remarks(self) -> Iterator[str]:
        yield from sorted(self.notes)
        if groups := sorted(look_alikes(self._names - {""})):
            examples = "; ".join(" and ".join(map(repr, group)) for group in groups[:2])
            yield f"Some names differ only in punctuation, spacing or width, and count apart, such as {examples}."


def _names(batch: Any) -> Iterable[str]:
    if isinstance(batch, Baskets):
        return batch.names
    return (name for record in batch for fact in _facts(record) for name in fact[:3])


def _facts(record: Change | Statement) -> Iterable[Fact]:
    match record:
        case Document():
            return record.facts
        case (tuple() as fact, _, False):
            return [fact]
    return []


def say_learned(writer: Writer, new: Counter[str], status: dict[str, Any], seen: Seen) -> None:
    model, found = shlex.quote(str(writer.store.path)), "itemset" if "itemsets" in status else "rule"
    passed_over = f", and left out {plural(new['skipped'], 'row')} by --where" if new["skipped"] else ""
    say(
        f"Learned {plural(new['records'], 'record')}{passed_over}. The window holds {status['window_records']:,}, "
        f"with {plural(status[f'{found}s'], found)} at a count of {status['min_count']:,} or more."
    )
    for note in (*seen.remarks(), *writer.model.notes()):
        say(note)
    if seen.rejected:
        source, line, reason, _ = seen.typical_reject
        which = "at" if seen.rejected == 1 else "such as"
        say(f"Rejected {plural(seen.rejected, 'record')}, {which} line {line} of {source}: {reason}.")
        say(f"List the rejects with: rulestream rejects {model}")
    say(f"Next: {_next(model, status, found)}")


def _next(model: str, status: dict[str, Any], found: str) -> str:
    if not status["window_records"]:
        return f"rulestream learn {model} FILE"
    has_pairs = status[f"{found}s"] > status.get("items", 0) or status.get("rules")
    if not has_pairs and status["min_count"] > 2:
        return f"rulestream learn {model} --min-count {max(2, status['min_count'] // 4)}"
    return f"rulestream rules {model}, or rulestream report {model} report.html"
