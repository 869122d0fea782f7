"""Exact pattern counts over a changing log: by updating the trie while changes are small, and else by mining again."""

from collections.abc import Sequence

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.association.limits import Limits
from rulestream.rules.sequential.log import Snapshot
from rulestream.rules.sequential.patterns import Patterns
from rulestream.rules.sequential.trie import ROOT, PatternTrie, TrieFullError
from rulestream.rules.sequential.walking import COUNT, EVENT, PARENT, Job

SMALL_CHANGE = 0.25
"""Updating is cheaper than mining while the sequences that came and went are at most this share of the log."""
MOST_CELLS = 32_000_000
MOST_WATCHED_NODES = 3_000_000
OVERSHOOT = 3
"""Mining is abandoned at so many times the limit on patterns."""
SPARE = 10_000
"""A trie is mined again once it has twice the nodes or cells that it was mined with, and this many more."""


class PatternCounter:
    """Give it successive snapshots of a log. The result depends on the last of them alone."""

    def __init__(self, limits: Limits, within: int | None) -> None:
        self.limits, self.within = limits, within
        self.trie = PatternTrie(within)
        self.watching = False
        self.mines = 0
        """How often it has mined in full."""
        self._seen: Snapshot | None = None
        self._complete_from = 1  # the count from which no pattern is missing
        self._mined_size = self._too_large_at = self._raised_to = 0

    def patterns(self, snapshot: Snapshot, names: Sequence[str]) -> tuple[Patterns, Ints]:
        """The frequent patterns, at the lowest threshold from the one asked for at which they fit, and their nodes."""
        asked, limit = self.limits.threshold(snapshot.size), self.limits.max_itemsets
        if snapshot is not self._seen:
            self._follow(snapshot, asked)
        counts, threshold = self.trie.column(COUNT), self._complete_from
        counts[ROOT] = 0
        if np.count_nonzero(counts >= threshold) > limit:
            threshold = int(np.partition(counts, -limit - 1)[-limit - 1]) + 1
        kept = counts >= threshold
        kept[ROOT], counts[ROOT] = True, snapshot.size
        nodes, places = np.flatnonzero(kept), np.cumsum(kept, dtype=np.int32) - 1
        parents, events = places[self.trie.column(PARENT)[nodes]], self.trie.column(EVENT)[nodes]
        return Patterns(
            parents, events, counts[nodes], names, threshold, limited=threshold > asked, within=self.within
        ), nodes

    def _follow(self, snapshot: Snapshot, threshold: int) -> None:
        seen, self._seen = self._seen, None  # should this fail, the next call starts afresh
        if not (seen and seen.log is snapshot.log and self._update(seen, snapshot, threshold)):
            self._mine(snapshot, threshold)
        self._seen = snapshot

    def _update(self, seen: Snapshot, snapshot: Snapshot, threshold: int) -> bool:
        """False if mining would be cheaper, or a watched trie too large. The first small change lays that trie."""
        too_large = self._raised_to or 0 < self._too_large_at < 2 * snapshot.size
        if too_large or snapshot.moved_since(seen) > SMALL_CHANGE * snapshot.size:
            return False
        try:
            if self.watching and self._size <= 2 * self._mined_size + SPARE:
                for sequences, sign in snapshot.changes_since(seen):
                    self.trie.count(sequences, sign)
                self._complete(snapshot, threshold)
            else:
                self.trie, self.watching, self.mines = PatternTrie(self.within), True, self.mines + 1
                self._complete(snapshot, threshold)
                self._mined_size = self._size
        except TrieFullError:
            self._too_large_at = snapshot.size
            return False
        return True

    @property
    def _size(self) -> int:
        return self.trie.size + self.trie.cells_used // 10

    def _complete(self, snapshot: Snapshot, threshold: int) -> None:
        """Grow the watched trie wherever a frequent pattern may be missing."""
        length = self.limits.max_length
        job = Job(
            threshold=threshold, max_length=length, watch=True, most_nodes=MOST_WATCHED_NODES, most_cells=MOST_CELLS
        )
        if len(nodes := self.trie.incomplete(threshold, length)):
            self.trie.grow(nodes, snapshot.that_may_hold(*self.trie.contents(nodes)), job)
        self._complete_from = threshold

    def _mine(self, snapshot: Snapshot, asked: int) -> None:
        """Where the patterns are too many, bisect for a threshold at which they just fill the limit."""
        self.watching, self.mines = False, self.mines + 1
        too_low, high_enough, threshold = asked - 1, snapshot.size + 1, max(asked, min(self._raised_to, snapshot.size))
        self.trie, self._complete_from = PatternTrie(self.within), max(high_enough, asked)
        while too_low < threshold < high_enough:
            if trie := self._mined(snapshot, threshold):
                self.trie, self._complete_from, high_enough = trie, threshold, threshold
                if trie.size - 1 > self.limits.max_itemsets:
                    break
            else:
                too_low = threshold
            threshold = min(4 * too_low + 4, (too_low + high_enough) // 2)
        self._raised_to = self._complete_from if self._complete_from > asked else 0

    def _mined(self, snapshot: Snapshot, threshold: int) -> PatternTrie | None:
        """None if there are far more patterns than the limit."""
        trie, most = PatternTrie(self.within), OVERSHOOT * self.limits.max_itemsets + 1
        job = Job(threshold=threshold, max_length=self.limits.max_length, narrow=self.within is None, most_nodes=most)
        try:
            trie.grow(np.array([ROOT]), snapshot.sequences, job)
        except TrieFullError:
            return None
        return trie
