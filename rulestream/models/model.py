"""A model's file, and all that can be done with it. The commands and the HTTP API come through here too."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rulestream.errors import RulestreamError, UsageError
from rulestream.models import base, batches, inspection, registry
from rulestream.models.arguments import as_basket, as_limit, as_type
from rulestream.models.results import Table, Text
from rulestream.models.settings import Settings
from rulestream.report.parts import Figures
from rulestream.storage.store import Store, version_at_rest

if TYPE_CHECKING:
    from rulestream.models.inputs import Input
    from rulestream.models.summary import Summary

Reader = TypeVar("Reader")
FilePath = str | PathLike[str]


class Model:
    """Each method matches the command of its name, takes its options, and sees the file as it is at that moment.

    Wherever one takes records, they may be a file's path, a data frame, or a list of what a message would hold.
    The methods that write or read records import what they need, so that the others start at once.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self._publication: Any = None
        self._cache: dict[str, Any] = {}
        self._loaded: tuple[object, Any] = None, None

    def __repr__(self) -> str:
        return f"rulestream.open({str(self.path)!r})"

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

    def status(self) -> dict[str, Any]:
        with Store(self.path) as store:
            return inspection.status(store)

    def rejects(self) -> Table:
        return batches.joined(self.reject_pages())

    def reject_pages(self) -> Generator[Table, None, None]:
        """The rejects, a page at a time."""
        with Store(self.path) as store:
            yield from inspection.rejects(store)

    def rules(self, **options: Any) -> Table:
        with self._reading(base.KindReader, "rules") as reader:
            return reader.rules(**options)

    def itemsets(self, **options: Any) -> Table:
        with self._reading(base.ListsItemsets, "itemsets") as reader:
            return reader.itemsets(**options)

    def recommend(self, basket: Iterable[object], limit: int | None = 10) -> Table:
        """Items that go with these, best first, each with its reason."""
        return self._recommender()(as_basket(basket), as_limit(limit))

    def recommend_batch(self, baskets: Iterable[Any], limit: int | None = 10) -> Table:
        """The items for each of many baskets, whose number from 0 is in the column `query`."""
        return batches.joined(self.recommend_each(baskets, limit))

    def recommend_each(self, baskets: Iterable[Any], limit: int | None = 10) -> Iterator[Table]:
        """The same rows, a basket at a time as they are read."""
        recommend, most = self._recommender(), as_limit(limit)
        return batches.recommendations(lambda basket: recommend(basket, most), baskets)

    def changes(
        self, *, since: str | int | datetime | None = None, against: FilePath | None = None, **options: Any
    ) -> Table:
        """The items and rules that emerged, faded or shifted since a point in the window, or since another model."""
        if since and against:
            raise UsageError("give `since` or `against`, not both")
        with self._reading(base.Compares, "changes") as reader:
            if against is None:
                return reader.changes(since, None, **options)
            with Model(against)._reading(base.Compares, "changes") as earlier:
                ours, theirs = (_kind(side).family for side in (reader, earlier))
                if ours != theirs:
                    raise UsageError(f"{against} is a {theirs} model, and cannot be compared with a {ours} model")
                return reader.changes(None, earlier, **options)

    def segments(self, segment: object = None, **options: Any) -> Table:
        """A row for each segment; or, given one, the items and rules in which it truly differs from the rest."""
        with self._reading(base.HasSegments, "segments") as reader:
            return reader.segments(None if segment is None else str(segment), **options)

    def predict(self, records: Any, key: str | Sequence[str] = ()) -> Table:
        """Each record's class, with the deciding rule. `key` names the columns that tell whose each answer is."""
        return batches.joined(self.predict_batches(records, key))

    def predict_batches(self, records: Any, key: str | Sequence[str] = ()) -> Iterator[Table]:
        """The predictions, a batch at a time as the records are read."""
        with self._reading(base.Predicts, "predict") as reader:
            yield from reader.predict(_input(records, reader), as_type("key", key, Sequence[str]))

    def infer(self, records: Any, **options: Any) -> Table:
        """The facts that these records leave out. Nothing is learned from them."""
        with self._reading(base.Infers, "infer") as reader:
            return reader.infer(_input(records, reader), **options)

    def query(self, **options: Any) -> Table:
        """Inferred facts from the model's own records, by `subject`, `predicate`, `object` and `document`."""
        with self._reading(base.Infers, "query") as reader:
            return reader.query(**options)

    def query_each(self, patterns: Iterable[Mapping[str, Any]], **options: Any) -> Iterator[Table]:
        """The answers to each of many patterns, in turn."""
        with self._reading(base.Infers, "query") as reader:
            yield from reader.query_each(patterns, **options)

    def check(self, facts: Any = None, **options: Any) -> Table:
        """How likely each of these facts is or, without any, each stated one, the least likely first.

        Each comes with its reasons: as a proof, as one line if `brief`, or not at all if `explain` is False.
        """
        with self._reading(base.Checks, "check") as reader:
            return reader.check(None if facts is None else _input(facts, reader), **options)

    def review(self, limit: int | None = 20, *, facts: bool = False) -> Table:
        """What the model would gain most from a person's looking at. `learn` reads the rows of `facts` back."""
        with self._reading(base.Reviews, "review") as reader:
            return (reader.review_facts if facts else reader.review)(as_limit(limit))

    def evaluate(self, *records: Any, top: int | None = None) -> Table:
        with self._reading(base.Evaluates, "evaluate") as reader:
            inputs = [_input(some, reader) for some in records]
            return reader.evaluate(inputs, top and as_limit(top, "top"))

    def export(self, to: str, **options: Any) -> Text:
        """The rules as `sql`, `python`, `pmml`, `problog` or `anyburl`."""
        with self._reading(base.Exports, "export") as reader:
            return reader.export(to, **options)

    def report(self, **options: Any) -> str:
        """A page of HTML that opens offline."""
        from rulestream.report.document import offline_page

        with self._reading(base.Reports, "report") as reader:
            return offline_page(self._with_status(reader, reader.figures(**options)), options, self.path)

    def figures(self) -> Figures:
        """What the served report shows beside its tables, for which it asks the API."""
        with self._reading(base.KindReader, "report") as reader:
            reporter = _implementing(reader, base.Reports, "report")
            return self._with_status(reader, reader.cached("figures", lambda: reporter.figures()._replace(tables={})))

    def verify(self) -> Text:
        """Read the whole file, and raise an error at the first damage."""
        with Store(self.path) as store:
            return inspection.verify(store)

    def backup(self, copy: FilePath) -> Text:
        from rulestream.models.backups import back_up

        return back_up(self.path, Path(copy))

    def restore(self, backup: FilePath) -> Text:
        """Put a backup in this model's place. What was here is kept under another name."""
        from rulestream.models.backups import restore

        return restore(Path(backup), self.path)

    def learn(
        self,
        *records: Any,
        reviewed: bool = False,
        again: bool = False,
        discard: bool = False,
        scheduler: str | None = None,
        on_progress: Callable[[str], None] = lambda _: None,
        **settings: Any,
    ) -> "Summary":
        """Create the model if need be. It remembers the settings, which are those of `rulestream learn`."""
        from rulestream.models.inputs import as_input
        from rulestream.models.learning import Learning
        from rulestream.models.writer import Writer

        with Writer(self.path) as writer:
            job = Learning(writer, Settings(**settings), discard, on_progress)
            return job.run(list(map(as_input, records)), reviewed, again, scheduler)

    def tune(
        self,
        *,
        device: str = "auto",
        scheduler: str | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
        **settings: Any,
    ) -> Table:
        """The grid of m, beam and length, best first. The model keeps the best."""
        from rulestream.models.tuning import tune

        return tune(self.path, Settings(**settings), device, scheduler, on_progress)

    def import_rules(self, text: str, *, replace: bool = False, **settings: Any) -> "Summary":
        """Add rules in ProbLog's or AnyBURL's syntax. A new model reads documents, unless `format` says otherwise."""
        from rulestream.models.importing import import_rules

        return import_rules(self.path, text, replace, Settings(**settings))

    def seek(self, topic: str, partition: int, offset: int) -> Text:
        """Move the position from which a stopped daemon goes on. Returns what follows from that."""
        from rulestream.models.seeking import seek

        return seek(self.path, topic, partition, offset)

    def combine(self, shards: FilePath | Sequence[FilePath], scheduler: str | None = None) -> "Summary":
        """Make this the model of the whole stream that these shards have read."""
        from rulestream.models.combining import combine
        from rulestream.models.executors import executor_at

        paths = [shards] if isinstance(shards, str | PathLike) else shards
        with executor_at(scheduler) as executor:
            return combine(self.path, list(map(Path, paths)), executor)

    def _with_status(self, reader: Any, figures: Figures) -> Figures:
        from rulestream.report.document import with_status

        return with_status(figures, self.path.name, inspection.status(reader.store), self._publication)

    def _recommender(self) -> Callable[[Sequence[str], int | None], Table]:
        """Opening the file takes several times as long as an answer, so one that has not changed stays closed."""
        version, (loaded, recommender) = version_at_rest(self.path), self._loaded
        if version is None or version != loaded:
            with self._reading(base.Recommends, "recommend") as reader:
                self._loaded = version, (recommender := reader.recommender())
        return recommender  # type: ignore[no-any-return]

    def _snapshot(self) -> AbstractContextManager[Store]:
        return Store(self.path)

    @contextmanager
    def _reading(self, protocol: Callable[..., Reader], job: str) -> Iterator[Reader]:
        """The reader of the model's kind, if it has this protocol. It sees one snapshot of the file."""
        with self._snapshot() as store:
            if (publication := store.publication) != self._publication:
                self._publication, self._cache = publication, {}
            yield _implementing(Settings.stored(store).kind.reader_class(store, self._cache), protocol, job)


def _implementing(reader: base.KindReader, protocol: Any, job: str) -> Any:
    if isinstance(reader, protocol):
        return reader
    kinds = sorted(registry.kinds(), key=lambda kind: bool(kind.requires))
    needed = next(kind for kind in kinds if issubclass(kind.reader_class, protocol))
    family = _kind(reader).family
    raise RulestreamError(f"{reader.store.path} is a {family} model, and {job} needs {needed.description}")


def _kind(reader: Any) -> base.ModelKind:
    return Settings.stored(reader.store).kind


def _input(records: Any, reader: Any) -> "Input":
    from rulestream.models.inputs import as_input

    found = as_input(records)
    found.before_reading = reader.store.release
    return found
