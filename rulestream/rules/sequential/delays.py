"""The exact median delay of each pattern's last step, kept up to date without keeping every delay.

For each node it keeps the delays in a band around the median, and counts those below it. Only when the median leaves
its band are the node's holders read again (after Munro and Paterson, 1980).
"""

from collections.abc import Iterator

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints, offsets_of, spans, with_room
from rulestream.rules.sequential.log import Snapshot
from rulestream.rules.sequential.sequences import UNTIMED, Sequences
from rulestream.rules.sequential.trie import Occurrences, PatternTrie
from rulestream.rules.sequential.walking import COUNT

KNOWN, LOW, HIGH, BELOW, TOTAL = range(5)
CHUNK_OCCURRENCES = 4_000_000
MOST_KEPT = 4_000_000
"""Bands are narrowed to hold about so many delays in all."""


def in_chunks(trie: PatternTrie, nodes: Ints, sequences: Sequences) -> Iterator[Occurrences]:
    """The occurrences of these nodes, for so many nodes at a time that they fit in memory."""
    each = 1 if trie.within is None else 1 + len(sequences.events) // (10 * sequences.size + 1)
    totals = np.cumsum(np.minimum(trie.column(COUNT)[nodes], sequences.size), dtype=np.int64) * each
    for part in np.split(nodes, np.flatnonzero(np.diff(totals // CHUNK_OCCURRENCES)) + 1):
        if len(part):
            yield trie.occurrences(part, sequences)


class Delays:
    """A key is a node in its high bits and milliseconds in its low ones, so that one sorted array holds every band."""

    def __init__(self, trie: PatternTrie, banded: bool) -> None:
        self._trie, self._banded = trie, banded
        self._forget()

    def _forget(self) -> None:
        self._shift = 63 - (2 * self._trie.size).bit_length()
        self._longest = (1 << self._shift) - 1
        self._seen: Snapshot | None = None
        self._bands: Ints = np.zeros((0, 5), np.int64)
        self._keys: Ints = np.empty(0, np.int64)
        self._weights: Ints = np.empty(0, np.int64)

    def medians(self, snapshot: Snapshot, nodes: Ints) -> Floats:
        """In seconds, for nodes of two or more events; NaN where no holder has times."""
        if self._trie.size >> (63 - self._shift):
            self._forget()
        self._bands = with_room(self._bands, self._trie.size)
        if self._seen and snapshot is not self._seen:
            for sequences, sign in snapshot.changes_since(self._seen):
                self._count(sequences, sign)
        self._seen = snapshot
        if len(lost := nodes[self._is_lost(nodes)]):
            self._lay(lost, snapshot.that_may_hold(*self._trie.contents(lost)), len(nodes))
        medians, timed = np.full(len(nodes), np.nan), self._bands[nodes, TOTAL] > 0
        _, _, _, below, total = self._bands[nodes[timed]].T
        ends = offsets_of(self._weights)
        before = ends[np.searchsorted(self._keys, nodes[timed] << self._shift)] - below
        middle = (np.searchsorted(ends, before + rank, side="right") - 1 for rank in ((total - 1) // 2, total // 2))
        medians[timed] = sum(self._keys[places] & self._longest for places in middle) / 2000
        return medians

    def _is_lost(self, nodes: Ints) -> Bools:
        known, _, _, below, total = self._bands[nodes].T
        inside = np.bincount(self._keys >> self._shift, self._weights, len(self._bands))[nodes]
        strayed = ((total - 1) // 2 < below) | (total // 2 >= below + inside)
        return np.asarray((known == 0) | (strayed & (total > 0)))

    def _keys_of(self, nodes: Ints, sequences: Sequences) -> Iterator[Ints]:
        times = sequences.times
        if times.max(initial=UNTIMED) > UNTIMED:
            for found in map(Occurrences.firsts, in_chunks(self._trie, nodes, sequences)):
                since = times[found.steps]
                milliseconds = np.minimum((times[found.ends] - since + 500) // 1000, self._longest)
                keys = found.nodes.astype(np.int64) << self._shift | milliseconds
                yield keys[since > UNTIMED]

    def _count(self, sequences: Sequences, sign: int) -> None:
        bands = self._bands
        for keys in self._keys_of(np.flatnonzero(bands[:, KNOWN]), sequences):
            nodes = keys >> self._shift
            below = keys < bands[nodes, LOW]
            bands[:, TOTAL] += sign * np.bincount(nodes, minlength=len(bands))
            bands[:, BELOW] += sign * np.bincount(nodes[below], minlength=len(bands))
            inside, weights = np.unique(keys[~below & (keys <= bands[nodes, HIGH])], return_counts=True)
            self._merge([self._keys, inside], [self._weights, sign * weights])

    def _lay(self, nodes: Ints, holders: Sequences, among: int) -> None:
        bands = self._bands
        bands[nodes] = 0
        kept = bands[self._keys >> self._shift, KNOWN] > 0
        all_keys, all_weights = [self._keys[kept]], [self._weights[kept]]
        bands[nodes, KNOWN], bands[nodes, HIGH] = 1, -1
        for keys in self._keys_of(nodes, holders):
            keys.sort()
            firsts = np.flatnonzero(np.diff(keys >> self._shift, prepend=-1))
            found, totals = keys[firsts] >> self._shift, np.diff(firsts, append=len(keys))
            # By chance the median wanders this far only once the holders have changed many times over.
            margins = np.minimum(2 * np.sqrt(totals).astype(np.int64), MOST_KEPT // (2 * among)) * self._banded
            low = keys[firsts + np.maximum((totals - 1) // 2 - margins, 0)]
            high = keys[firsts + np.minimum(totals // 2 + margins, totals - 1)]
            starts, ends = np.searchsorted(keys, low), np.searchsorted(keys, high, side="right")
            bands[found, LOW:] = np.column_stack([low, high, starts - firsts, totals])
            inside, weights = np.unique(keys[spans(starts, ends - starts)], return_counts=True)
            all_keys.append(inside)
            all_weights.append(weights)
        self._merge(all_keys, all_weights)

    def _merge(self, all_keys: list[Ints], all_weights: list[Ints]) -> None:
        keys, weights = np.concatenate(all_keys), np.concatenate(all_weights)
        order = np.argsort(keys, kind="stable")  # which merges sorted runs in linear time
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        sums = np.diff(offsets_of(weights[order])[np.append(firsts, len(keys))])
        self._keys, self._weights = keys[order[firsts[sums != 0]]], sums[sums != 0]
