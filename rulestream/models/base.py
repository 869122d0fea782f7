"""What a kind of model is made of. Every kind has a reader and a writer; the protocols are what else it may do."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast, runtime_checkable

from rulestream.models.results import Table, Text
from rulestream.report.parts import Figures
from rulestream.storage.store import Store
from rulestream.stream.windows import Clock

if TYPE_CHECKING:
    from rulestream.models.inputs import Input
    from rulestream.rules.classification.tuning import Cell, Resources
    from rulestream.rules.relational.parsing import Parsed
    from rulestream.storage.background import BackgroundJob
    from rulestream.storage.outbox import OutboxMessage
    from rulestream.stream.chunks import Chunk

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class ModelKind:
    """A kind's entry in the registry. Its parts are named as `module:name`, and imported when first needed."""

    family: str
    """What `status` shows as the kind."""
    description: str
    """The kind's name in messages, as in "a model of documents"."""
    formats: Mapping[str, str]
    """The `Format` of each shape of record that it learns from."""
    settings: type
    """A dataclass with its defaults. The first line of its docstring heads its options in the help."""
    reader: str
    writer: str
    requires: str | None = None
    """A setting that tells it from another kind with the same formats."""
    mixable: Sequence[str] = ()
    """The formats whose records one model may hold together."""
    alternatives: Sequence[str] = ()
    """Settings of which giving one forgets the others."""
    cumulative: Sequence[str] = ()
    """Settings whose new values are added to the earlier ones, unless 'none' is among them."""
    attachments: Mapping[str, str] = field(default_factory=dict)
    """For each setting that names a file, the function that reads it. The model keeps what it returns."""
    finds: str = "rule"
    """What `learn` counts in its summary. The status has the number, under the plural."""
    daemon_window: str | None = None
    """The window of a model that `run` creates."""
    why_no_tuning: str = "this kind of model has no search to tune"
    withdrawal: str | None = None
    """The module that takes back a file's half-written last records, unless their next versions replace them."""
    shard: str | None = None
    """The kind's `ShardContents`, if models of parts of a stream can be combined."""
    why_no_shards: str = "the results of this kind of model cannot be combined, so it has no shards"

    @property
    def reader_class(self) -> type["KindReader"]:
        return cast(type[KindReader], resolve_name(self.reader))

    @property
    def writer_class(self) -> type["KindWriter"]:
        return cast(type[KindWriter], resolve_name(self.writer))


class KindReader(ABC):
    """Answers from one snapshot of a model's file. Importing one loads no numba."""

    def __init__(self, store: Store, cache: dict[str, Any] | None = None) -> None:
        self.store, self._cache = store, {} if cache is None else cache

    def cached(self, name: str, make: Callable[[], Value]) -> Value:
        """The value that `make` builds, which is kept until the model publishes again."""
        if name not in self._cache:
            self._cache[name] = make()
        return cast(Value, self._cache[name])

    @abstractmethod
    def rules(self, **options: Any) -> Table:
        """The rules. The changes topic knows one by `rule`, or `if` and `then`, and its `weight` or `confidence`."""

    def verify(self) -> None:
        """Read all that the kind has stored, so that any damage raises an error."""
        self.rules()


class KindWriter(ABC):
    """A learner joined to the store. Every call comes inside a transaction that the `Writer` commits.

    It is made from the store and the settings. It then creates its tables if the store is new, and else restores its
    learner, under settings that may differ from the stored ones.
    """

    jobs: Sequence["BackgroundJob[Any]"] = ()

    @abstractmethod
    def __init__(self, store: Store, settings: Any) -> None: ...

    @abstractmethod
    def add(self, batch: Any) -> int:
        """Learn and store a batch, drop what leaves the window, and return the number of new records."""

    @abstractmethod
    def publish(self, wait: bool) -> dict[str, Any]:
        """Store the results for readers. Slow work is awaited only if `wait`.

        Returns the fields for `status`, among them `window_records` and `min_count`.
        """

    @property
    def stale(self) -> bool:
        """Whether `publish` has something new to say even though no record has arrived."""
        return False

    @property
    def clock(self) -> Clock:
        """The event time that a window of time reaches back from."""
        return Clock(None)

    @property
    def late(self) -> int:
        """How many records were already older than the window when they came, in the model's life."""
        return 0

    def resolved(self, chunk: "Chunk") -> "Chunk":
        """The chunk with plain records in place of any whose meaning depends on what the model holds."""
        return chunk

    def refusals(self, batch: Any) -> dict[int, str]:
        """Why the model cannot take some of these records, by their indices. It changes nothing."""
        return {}

    def removes(self, record: Any) -> bool:
        """Whether this record would replace or retract another, which could not be taken back."""
        return False

    def retracted(self, batch: Any) -> Iterable[str]:
        """The names that a batch retracts. The text of the rejects that they own goes too."""
        return ()

    def owner(self, fields: Mapping[str, Any], key: bytes | None) -> object:
        """The name that a rejected message belongs to, if it can be told."""
        return None

    def names(self, batch: Any) -> Iterable[str]:
        """The names in a batch, among which `learn` points out look-alikes."""
        return ()

    def notes_on(self, given: Container[str]) -> list[str]:
        """Remarks on the settings, by name, that this `learn` was given."""
        return []

    def tally(self, batch: Any) -> None:
        """Count what `notes` is to tell of a batch that `learn` has committed. The daemon keeps no tally."""

    def notes(self) -> list[str]:
        """Remarks on what was learned, for the end of `learn` or `run`."""
        return []

    def warnings(self) -> list[str]:
        """What the daemon logs as soon as it is published."""
        return []

    @staticmethod
    def migrate(sql: sqlite3.Connection, version: int) -> None:
        """Bring the kind's own tables from this format to the next."""

    @staticmethod
    def discard(store: Store) -> None:
        """Erase what only this kind stores, as a setting turns the model into another."""


# What a reader may also do. The methods of `Model` say what each is for.


@runtime_checkable
class ListsItemsets(Protocol):
    def itemsets(self, **options: Any) -> Table: ...


@runtime_checkable
class Recommends(Protocol):
    def recommender(self) -> Callable[[Sequence[str], int | None], Table]:
        """What answers a basket with so many items at most. It no longer needs the store."""


@runtime_checkable
class Compares(Protocol):
    def changes(self, since: Any, earlier: Any, **options: Any) -> Table:
        """`earlier` is the reader of another model, if any."""


@runtime_checkable
class HasSegments(Protocol):
    def segments(self, segment: str | None, **options: Any) -> Table: ...


@runtime_checkable
class Predicts(Protocol):
    def predict(self, records: "Input", key: Sequence[str] = ()) -> Iterator[Table]:
        """A table for each batch of the records, and at least one."""


@runtime_checkable
class Infers(Protocol):
    def infer(self, records: "Input", **options: Any) -> Table: ...

    def query(self, **options: Any) -> Table: ...

    def query_each(self, patterns: Iterable[Mapping[str, Any]], **options: Any) -> Iterator[Table]: ...


@runtime_checkable
class Checks(Protocol):
    def check(self, records: "Input | None", **options: Any) -> Table: ...


@runtime_checkable
class Reviews(Protocol):
    def review(self, limit: int | None) -> Table: ...

    def review_facts(self, limit: int | None) -> Table: ...


@runtime_checkable
class Evaluates(Protocol):
    def evaluate(self, inputs: Sequence["Input"], top: int | None) -> Table: ...


@runtime_checkable
class Exports(Protocol):
    def export(self, to: str, **options: Any) -> Text: ...


@runtime_checkable
class Reports(Protocol):
    def figures(self, **options: Any) -> Figures: ...


@runtime_checkable
class SendsFacts(Protocol):
    """For `--facts-topic`. Records wait in the outbox until the rules have caught up, and are answered as they go."""

    @staticmethod
    def to_outbox(batch: Any) -> list["OutboxMessage"]: ...

    def answer(self, waiting: list["OutboxMessage"], most_bytes: int) -> list["OutboxMessage"]: ...


# What a writer may also do.


@runtime_checkable
class Tunes(Protocol):
    def tune(self, resources: "Resources") -> list["Cell"]:
        """Search the grid, and keep its best cell from the next `publish` on."""


@runtime_checkable
class RaisesAlerts(Protocol):
    @staticmethod
    def has_alerts(settings: Any) -> bool:
        """Whether these settings name something to raise alerts for."""

    def alerts(self) -> list["OutboxMessage"]:
        """For `--alerts-topic`: those that the last batch raised. It is called in that batch's transaction."""


@runtime_checkable
class ImportsRules(Protocol):
    @staticmethod
    def parse_rules(text: str) -> "Parsed": ...

    def import_rules(self, parsed: "Parsed", replace: bool) -> None:
        """Add the rules. They are saved with the next rules that are published."""
