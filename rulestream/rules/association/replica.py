"""A counter that replays a log's changes on another thread, so that baskets never wait for mining."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy

from rulestream.rules.arrays import Ints
from rulestream.rules.association.counter import ItemsetCounter
from rulestream.rules.association.giants import frequent_itemsets
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.log import BasketLog

SHORT_BACKLOG = 100_000


class CounterReplica:
    """The replica starts from a copy of the log and replays the same changes, so its baskets keep their numbers."""

    def __init__(self, limits: Limits, log: BasketLog) -> None:
        bare = copy(log)
        bare.columns = {}
        bare.drop_index()
        self._counter = ItemsetCounter(limits, deepcopy(bare))
        self._backlog: list[tuple[Ints, Ints, Ints]] = []
        self._waiting = 0

    def keeps_up(self, log: BasketLog, added: Ints, removed: Ints) -> bool:
        """Note a change before the log loses `removed`. False once a fresh copy would be smaller than the backlog."""
        self._backlog.append((*log.take(added), removed))
        self._waiting += len(added)
        return self._waiting <= max(log.live, SHORT_BACKLOG)

    def job(self) -> Callable[[Sequence[str]], Itemsets]:
        backlog, self._backlog, self._waiting, counter = self._backlog, [], 0, self._counter

        def catch_up(names: Sequence[str]) -> Itemsets:
            for items, offsets, removed in backlog:
                counter.update(counter.log.append(items, offsets, {}), removed)
            return frequent_itemsets(counter, names)

        return catch_up
