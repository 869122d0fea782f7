"""When a sequence's events make an outcome likely."""

from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.sequential.outcomes import new_occasions
from rulestream.rules.sequential.sequences import Sequences
from rulestream.rules.sequential.trie import PatternTrie


class Alerts(NamedTuple):
    episodes: Ints
    positions: Ints
    rules: Ints


class AlertFinder:
    """Each rule is the events of its left side, by `offsets`, and the probability of the outcome after them."""

    def __init__(self, events: Ints, offsets: Ints, probabilities: Floats, within: int | None) -> None:
        self._trie, self._nodes = PatternTrie.of(events, offsets, within)
        self._probabilities, self._rules = probabilities, np.zeros(self._trie.size, np.int64)
        self._rules[self._nodes] = np.arange(len(self._nodes))

    def __call__(self, episodes: Sequences, earliest: Ints | None = None) -> Alerts:
        """One alert for each occasion, by its likeliest rule. An episode has none before its `earliest` time."""
        found = self._trie.occurrences(self._nodes, episodes)
        rules, times = self._rules[found.nodes], episodes.times[found.ends]
        order = np.lexsort((rules, -self._probabilities[rules], times, found.owners))
        if earliest is not None:
            order = order[times[order] >= earliest[found.owners[order]]]
        order = order[new_occasions(found.owners[order], times[order], self._trie.within)]
        return Alerts(found.owners[order], found.ends[order], rules[order])
