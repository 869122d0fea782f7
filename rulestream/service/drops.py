"""Telling a flood of dropped records from a few."""

from collections import deque
from time import monotonic
from typing import NamedTuple

RECENT_RECORDS = 1000
RECENT_SECONDS = 300
FLOOD_RECORDS = 10
FLOOD_SHARE = 0.1


class _BatchCounts(NamedTuple):
    time: float
    records: int
    dropped: int


class Drops:
    """A flood is a tenth of the latest records. It ends when that share halves, or they are no longer recent."""

    def __init__(self) -> None:
        self._batches = deque[_BatchCounts]()
        self._records = self._dropped = 0
        self._flooded = False

    def add(self, records: int, dropped: int) -> None:
        """`records` includes those that were dropped."""
        self._batches.append(_BatchCounts(monotonic(), records, dropped))
        self._records, self._dropped = self._records + records, self._dropped + dropped

    def flooded(self) -> bool:
        while self._batches and self._is_old(self._batches[0]):
            old = self._batches.popleft()
            self._records, self._dropped = self._records - old.records, self._dropped - old.dropped
        records, dropped = min(self._records, RECENT_RECORDS), float(self._dropped)
        if excess := self._records - records:  # only a part of the oldest batch is among the latest records
            dropped -= self._batches[0].dropped * excess / self._batches[0].records
        least = max(FLOOD_RECORDS, FLOOD_SHARE * records)
        self._flooded = dropped >= (least / 2 if self._flooded else least)
        return self._flooded

    def _is_old(self, batch: _BatchCounts) -> bool:
        return monotonic() - batch.time > RECENT_SECONDS or self._records - batch.records >= RECENT_RECORDS
