"""What a job that changes a model tells of it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from rulestream.models.base import ModelKind
from rulestream.models.results import plural
from rulestream.stream.records import Reject
from rulestream.stream.values.names import clean, look_alikes

MOST_REASONS = 1000
MOST_NAMES = 50_000


class Summary(NamedTuple):
    status: dict[str, Any]
    notes: list[str]
    records: int = 0
    """How many this job learned."""
    rejected: int = 0
    has_rules: bool = True
    """False if the model has found nothing but single items."""


def describe_window(status: dict[str, Any], kind: ModelKind) -> str:
    found = plural(status[f"{kind.finds}s"], kind.finds)
    return f"The window holds {status['window_records']:,}, with {found} at a count of {status['min_count']:,} or more."


def has_rules(status: dict[str, Any], kind: ModelKind) -> bool:
    return bool(status.get("rules") or status[f"{kind.finds}s"] > status.get("items", 0))


class InputNotes:
    """What the input brought, in bounded memory: why records were rejected, the first names, and remarks."""

    def __init__(self) -> None:
        self.notes, self.rejected = set[str](), 0
        self._counts, self._first, self._names = Counter[str](), dict[str, Reject](), set[str]()

    def add(self, rejects: list[Reject], names: Iterable[str]) -> None:
        self.rejected += len(rejects)
        for reject in rejects:
            if reject.reason in self._first or len(self._first) < MOST_REASONS:
                self._first.setdefault(reject.reason, reject)
                self._counts[reject.reason] += 1
        if len(self._names) < MOST_NAMES:
            self._names.update(map(clean, islice(names, MOST_NAMES)))

    def remarks(self) -> Iterator[str]:
        yield from sorted(self.notes)
        if groups := sorted(look_alikes(self._names - {""})):
            examples = "; ".join(" and ".join(map(repr, group)) for group in groups[:2])
            yield f"Some names differ only in punctuation, spacing or width, and count apart, such as {examples}."

    def on_rejects(self) -> Iterator[str]:
        for reason, _ in self._counts.most_common(1):
            reject, which = self._first[reason], "at" if self.rejected == 1 else "such as"
            place = f"line {reject.position} of {reject.source}"
            yield f"Rejected {plural(self.rejected, 'record')}, {which} {place}: {reason}."
