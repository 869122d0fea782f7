"""The sequences of one shard, and the results of several together.

Counts would add up, but a median needs every delay, and those far outnumber the events. So shards hand over their
events, and a key that was split between shards makes one sequence, as it would in one model.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from rulestream.models.sequence.writer import new_learner, restore, results_of
from rulestream.models.shards import OnShards, ShardSummary
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.batches import to_microseconds
from rulestream.stream.windows import Clock


class SequenceShard:
    def __init__(self, store: Store) -> None:
        window = restore(store).window
        self.clock, self.records = window.clock, window.records_held()[0]

    @staticmethod
    def combine(writer: Writer, summaries: Sequence[ShardSummary], on_shards: OnShards) -> dict[str, Any]:
        learner, cutoff = new_learner(writer.settings), Clock.merge(on_shards(attrgetter("clock"))).cutoff
        contents = learner.gathered(on_shards(attrgetter("records")))
        contents = contents.take(np.flatnonzero(contents.times >= to_microseconds(cutoff)))
        status = results_of(learner, contents, learner.new_analysis()).save(writer.store)
        return status | {"published": writer.store.get("status")["published"]}
