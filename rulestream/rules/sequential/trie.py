"""A trie of sequential patterns with their counts. `walking.py` describes its columns."""

from typing import NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.sequential.patterns import paths
from rulestream.rules.sequential.sequences import Sequences
from rulestream.rules.sequential.walking import (
    AT,
    CHILD,
    COUNT,
    END,
    EVENT,
    FROM,
    GROW,
    HIGHEST,
    LENGTH,
    NODE_COLUMNS,
    OWNER,
    PARENT,
    REPORT,
    SIBLING,
    TASK,
    UNWATCHED,
    VISIT,
    WIDTH,
    Job,
    encode,
    first_after,
    walk,
)

ROOT = 0


class Occurrences(NamedTuple):
    """Where patterns end. Those of one node are together, in order of position."""

    nodes: Ints
    owners: Ints
    ends: Ints
    steps: Ints
    """The position of the event before the last: the earliest from which the pattern reaches that end."""

    def firsts(self) -> "Occurrences":
        """Only the first of each node in each sequence."""
        first = np.ones(len(self.nodes), np.bool_)
        first[1:] = (self.nodes[1:] != self.nodes[:-1]) | (self.owners[1:] != self.owners[:-1])
        return self if first.all() else Occurrences(*(column[first] for column in self))


class TrieFullError(Exception):
    """A walk passed its limit on nodes or cells, and has left the trie incomplete."""


class PatternTrie:
    """Each step of a pattern is at most `within` microseconds after the last, if that is given."""

    def __init__(self, within: int | None, size: int = 1) -> None:
        self.within, self.size, self.cells_used = within, size, 0
        self._nodes, self._cells = np.zeros((size, NODE_COLUMNS), np.int32), np.empty(0, np.int32)
        self._nodes[:, HIGHEST] = UNWATCHED

    @classmethod
    def of(cls, events: Ints, offsets: Ints, within: int | None) -> tuple[Self, Ints]:
        """A trie of these patterns and their prefixes with no counts yet, and the node of each pattern."""
        sizes, ends, levels = np.diff(offsets), np.zeros(len(offsets) - 1, np.int64), [np.zeros(1, np.int64)]
        for length in range(sizes.max(initial=0)):
            longer = np.flatnonzero(sizes > length)
            level, places = np.unique(ends[longer] << 32 | events[offsets[longer] + length], return_inverse=True)
            ends[longer] = sum(map(len, levels)) + places
            levels.append(level)
        keys = np.concatenate(levels)
        trie, parents = cls(within, len(keys)), keys >> 32
        nodes, children = trie._nodes, np.arange(1, len(keys))
        nodes[:, PARENT], nodes[:, EVENT] = parents, keys & 0xFFFFFFFF
        nodes[:, LENGTH] = np.repeat(np.arange(len(levels)), list(map(len, levels)))
        np.maximum.at(nodes[:, CHILD], parents[1:], children)
        nodes[2:, SIBLING] = np.where(parents[2:] == parents[1:-1], children[:-1], 0)
        return trie, ends

    def column(self, column: int) -> Ints:
        return self._nodes[: self.size, column]

    def contents(self, nodes: Ints) -> tuple[Ints, Ints]:
        """The events of some nodes' patterns, and their offsets."""
        return paths(self.column(PARENT), self.column(EVENT), nodes, self._nodes[nodes, LENGTH])

    def count(self, sequences: Sequences, sign: int) -> None:
        """Count sequences into every node and cell, or with the sign -1 out of them."""
        self.column(TASK)[:] = np.where((self.column(WIDTH) > 0) | (self.column(CHILD) > 0), VISIT, 0)
        self._walk(sequences, Job(sign=sign))

    def incomplete(self, threshold: int, max_length: int) -> Ints:
        """The nodes that may have a frequent extension without a node."""
        frequent = (self.column(COUNT) >= threshold) & (self.column(LENGTH) != (max_length or -1))
        frequent[ROOT] = True
        return np.flatnonzero(frequent & (self.column(HIGHEST) >= threshold))

    def grow(self, nodes: Ints, holders: Sequences, job: Job) -> None:
        """Add the frequent patterns below these nodes, from sequences among which are all that hold them."""
        self._assign(nodes, GROW)
        self._walk(holders, job)

    def occurrences(self, nodes: Ints, sequences: Sequences) -> Occurrences:
        """The first occurrence of these nodes' patterns in each sequence; under `within`, every one."""
        self._assign(nodes, REPORT)
        report = self._walk(sequences, Job())
        return Occurrences(report[:, END], report[:, OWNER], report[:, AT], report[:, FROM])

    def _assign(self, nodes: Ints, task: int) -> None:
        tasks, parents = self.column(TASK), self.column(PARENT)
        tasks[:] = 0
        tasks[nodes] = task
        while len(nodes := nodes[nodes != ROOT]):
            nodes = parents[nodes]
            tasks[nodes] |= VISIT

    def _walk(self, sequences: Sequences, job: Job) -> Ints:
        codes = np.empty(len(sequences.events), np.int32)
        encode(*sequences, codes)
        reach = codes[:0] if self.within is None else positions_after(sequences, self.within)
        self._nodes, self.size, self._cells, self.cells_used, report = walk(
            self._nodes, self.size, self._cells, self.cells_used, codes, reach, sequences.offsets, job
        )
        if self.size < 0:
            raise TrieFullError
        return np.asarray(report)


def positions_after(sequences: Sequences, span: int) -> Ints:
    """For each position, the first of its sequence that is more than `span` later, or else the sequence's end."""
    found = np.empty(len(sequences.times), np.int32)
    first_after(sequences.times, sequences.offsets, span, found)
    return found
