"""The documents of one shard. Counts add, and weights are fitted to the sample that one model would have drawn."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from operator import attrgetter, or_
from typing import Any, NamedTuple

import orjson

from rulestream.inference.context import Context
from rulestream.models.documents.counting import CountingResult
from rulestream.models.documents.fitting import MOST_REVIEWS
from rulestream.models.documents.state import context
from rulestream.models.documents.store import SAMPLE_DOCUMENTS, StoredDocuments
from rulestream.models.documents.writer import DocumentWriter
from rulestream.models.facts import state
from rulestream.models.facts.names import Names
from rulestream.models.settings import Settings
from rulestream.models.shards import OnShards, ShardSummary
from rulestream.models.writer import Writer
from rulestream.rules.relational.counts import RuleCounts
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store
from rulestream.stream.facts import Change, Document
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock, Window


class Tally(NamedTuple):
    counts: RuleCounts
    documents: int
    sample: list[Document]
    judged: list[Change]
    """Documents before and after their reviews, and verdicts."""
    imported: HornRules
    imported_context: Context
    imports_chain: bool


class DocumentShard:
    def __init__(self, store: Store) -> None:
        settings = Settings.stored(store).input
        stored = StoredDocuments(store.sql, Names.of(store.get("aliases"), bool(settings.ignore_case)))
        every = (document for reviewed in (False, True) for document in stored.sample(2**62, reviewed))
        self._documents = [(one.id, orjson.dumps(one.facts), one.reviewed, one.time) for one in every]
        """In the order in which a sample takes them, with their facts as JSON, which is far smaller."""
        reviews = list(stored.judged(MOST_REVIEWS))
        self._judged: list[Change] = [Document(id, before) for id, before, _ in reviews]
        self._judged += [Document(id, after, reviewed=True) for id, _, after in reviews if after is not None]
        self._judged += stored.verdicts(id for id, *_ in reviews)
        self._imported, self._ignore_case = state.rules(store, "imported"), bool(settings.ignore_case)
        self._imported_context = context(store, "imported_context")
        self._imports_chain = state.imports_chain(store)
        newest = max((time for *_, time in self._documents), default=NO_TIME)
        self.clock = Clock(Window.parse(settings.window).span, **store.get("clock") or {"now": newest})  # or format 1

    def spellings(self, cutoff: int) -> Counter[str]:
        texts = (facts for _, facts, _, time in self._documents if time >= cutoff)
        return Counter(fact[1] for facts in texts for fact in orjson.loads(facts))

    def tally(self, cutoff: int, joins: Mapping[str, str]) -> Tally:
        def inside(*reviewed: bool) -> Iterator[Document]:
            rows = (row for row in self._documents if row[2] in reviewed and row[3] >= cutoff)
            return (Document(id, orjson.loads(facts), checked, time) for id, facts, checked, time in rows)

        counts = CountingResult.of(
            map(Names(self._ignore_case, joins=joins).document, inside(False, True)), self._ignore_case
        ).counts
        sample = [document for reviewed in (False, True) for document in islice(inside(reviewed), SAMPLE_DOCUMENTS)]
        size = sum(time >= cutoff for *_, time in self._documents)
        return Tally(counts, size, sample, self._judged, self._imported, self._imported_context, self._imports_chain)

    @staticmethod
    def combine(writer: Writer, summaries: Sequence[ShardSummary], on_shards: OnShards) -> dict[str, Any]:
        cutoff = Clock.merge(on_shards(attrgetter("clock"))).cutoff
        assert isinstance(writer.model, DocumentWriter)
        learner, nothing = writer.model.learner, Window(records=0)
        cutoffs = [cutoff] * len(summaries)
        learner.store.spellings = spellings = sum(on_shards(DocumentShard.spellings, cutoffs), Counter[str]())
        learner.store.names = learner.joining()
        tallies: list[Tally] = on_shards(DocumentShard.tally, cutoffs, [learner.store.names.joins] * len(summaries))
        learner.store.spellings = Counter()
        with writer.store.transaction():
            writer.model.add([change for tally in tallies for change in tally.judged])
            learner.store.expire(nothing)
            for document in (document for tally in tallies for document in tally.sample):
                learner.store.put(document)
            learner.store.spellings = spellings
            learner.counts = sum((tally.counts for tally in tallies), RuleCounts())
            learner.imported = reduce(or_, (tally.imported for tally in tallies))
            learner.imported_context = max(tallies, key=lambda tally: len(tally.imported)).imported_context
            learner.background = replace(
                learner.background, imports_chain=all(tally.imports_chain for tally in tallies)
            )
            learner.counted_elsewhere = sum(tally.documents for tally in tallies) - len(learner)
            status = writer.publish()
            learner.store.expire(nothing)
        return status | {"window_records": sum(tally.documents for tally in tallies)}
