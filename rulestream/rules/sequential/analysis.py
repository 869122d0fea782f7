"""From snapshots of a log to patterns that carry their rules' delays and tests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.association.limits import Limits
from rulestream.rules.fisher import fisher_p
from rulestream.rules.sequential.counter import PatternCounter
from rulestream.rules.sequential.delays import Delays
from rulestream.rules.sequential.log import Snapshot
from rulestream.rules.sequential.order import OrderEvidence, tail_bound
from rulestream.rules.sequential.outcomes import Outcome, forecasts, process_steps
from rulestream.rules.sequential.patterns import Patterns
from rulestream.rules.sequential.rules import SequentialRules
from rulestream.rules.sequential.sequences import Sequences
from rulestream.rules.sequential.trie import PatternTrie


class Analysis:
    """Counts, delays and tests of order, each brought up to date from what changed since it was last asked."""

    def __init__(self, limits: Limits, within: int | None) -> None:
        self.counter = PatternCounter(limits, within)
        self._kept: tuple[PatternTrie, OrderEvidence, Delays] | None = None

    def counts(self, snapshot: Snapshot, names: Sequence[str]) -> Patterns:
        return self.counter.patterns(snapshot, names)[0]

    def described(self, snapshot: Snapshot, names: Sequence[str]) -> Patterns:
        patterns, nodes = self.counter.patterns(snapshot, names)
        trie, kept, self._kept = self.counter.trie, self._kept, None  # should this fail, the next call starts afresh
        if not kept or kept[0] is not trie:
            kept = trie, OrderEvidence(trie), Delays(trie, banded=self.counter.watching)
        _, order, delays = kept
        p_values, pairs = np.ones(len(nodes)), np.flatnonzero(patterns.sizes == 2)
        p_values[pairs] = order.p_values(snapshot, nodes[pairs])
        patterns = _with_delays(replace(patterns, p_values=p_values), nodes, delays, snapshot)
        longer = _contenders(patterns)
        p_values[longer] = order.p_values(snapshot, nodes[longer])
        self._kept = kept
        return patterns


def outcome_rules(
    examples: Sequences, names: Sequence[str], outcome: Outcome, now: int, limits: Limits, within: int | None
) -> Patterns:
    """The patterns of an outcome's examples. They are mined afresh, as every chance moves with the time `now`."""
    snapshot, counter = Snapshot.of(examples), PatternCounter(limits, within)
    patterns, nodes = counter.patterns(snapshot, names)
    patterns, trie = replace(patterns, outcome=names[outcome.code]), counter.trie
    ends = patterns.rule_ends()
    lefts = nodes[patterns.parents[ends]]
    found = forecasts(trie, lefts, examples, outcome, now)
    occasions, p_values, probabilities = patterns.counts.astype(np.int64), np.ones(len(nodes)), np.zeros(len(nodes))
    occasions[patterns.parents[ends]], occasions[ends] = found.occasions[lefts], found.hits[lefts]
    p_values[ends], probabilities[ends] = found.p_values[lefts], found.probabilities[lefts]
    patterns = replace(patterns, occasions=occasions, p_values=p_values, probabilities=probabilities)
    # Where the left side is all steps of a process, length is its effect, and it is compared with all other sequences.
    by_chance = patterns.total(~process_steps(examples, outcome, len(names))[patterns.items]) > 0
    steps = SequentialRules.of(patterns, ends[~by_chance[patterns.parents[ends]]])
    plain = fisher_p(*(np.maximum(cell, 0) for cell in steps.table.cells()))
    p_values[steps.both] = np.minimum(2 * np.minimum(p_values[steps.both], plain), 1)
    # Any other longer left side is met later, so it must have more of a shorter one's hits than that explains.
    longer, expected = SequentialRules.of(patterns, _contenders(patterns)), found.expected[nodes]
    longer = longer[by_chance[longer.left]]
    for rows, shorter in longer.shorter():
        own = longer[rows]
        hits = np.maximum(occasions[shorter.both], occasions[own.both]).astype(np.float64)  # a step may be out of reach
        share = np.minimum(expected[own.left] / np.maximum(expected[shorter.left], 1e-9), 1)
        beyond = tail_bound(hits, occasions[own.both], hits * share, hits * share * (1 - share))
        p_values[own.both] = np.maximum(p_values[own.both], beyond)
    return _with_delays(patterns, nodes, Delays(trie, banded=False), snapshot)


def _with_delays(patterns: Patterns, nodes: Ints, delays: Delays, snapshot: Snapshot) -> Patterns:
    ends, medians = patterns.rule_ends(), np.full(len(nodes), np.nan)
    medians[ends] = delays.medians(snapshot, nodes[ends])
    return replace(patterns, delays=medians)


def _contenders(patterns: Patterns) -> Ints:
    """The rules with several events on the left that pass the cheap tests, and so are worth a test of each event."""
    ends = patterns.rule_ends()
    rules = SequentialRules.of(patterns, ends[patterns.sizes[ends] > 2])
    rules = rules[rules.plausible()]
    return rules.both[rules.beats_shorter(1 / max(len(ends), 1))]  # no `significance` gives a higher level
