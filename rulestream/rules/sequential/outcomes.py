"""What foretells an outcome: sequences cut where it happens, and the occasions on which a pattern gave warning."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints, offsets_of
from rulestream.rules.jit import borrowing_kernel
from rulestream.rules.sequential.delays import in_chunks
from rulestream.rules.sequential.order import bennett_bound, tail_bound
from rulestream.rules.sequential.sequences import Sequences
from rulestream.rules.sequential.trie import PatternTrie

FOREVER = 2**62 - 1
BINS_PER_DOUBLING, BINS = 2, 128
"""Of the life table from which a probability is estimated."""
EXACT_STAGES = 8
"""So many first positions of a sequence are each a stage. Later stages double in length."""
STEP_SHARE = 0.1
"""An event is a step of a process if the stage explains this share of its entropy."""
FEWEST_AT_RISK = 10
"""The last few occasions at risk cannot move a probability by more than one of so many could."""


@dataclass(frozen=True)
class Outcome:
    event: int
    """The event that decides it, which no sequence need have."""
    code: int
    """What stands for it at the end of a sequence: the event itself, or an unused number for its absence."""
    recurs: bool = False
    """Whether what follows it starts a new episode. Otherwise that is left out."""

    @property
    def is_absence(self) -> bool:
        return self.code != self.event

    @property
    def lag(self) -> int:
        """An absence stands so many microseconds after the last event, only to be in order."""
        return int(self.is_absence)

    def episodes(self, sequences: Sequences) -> tuple[Sequences, Ints]:
        """The runs of events up to and with the deciding event, and the sequence that each is from."""
        starts = np.ones(len(sequences.events), np.bool_)
        starts[1:] = sequences.times[1:] != sequences.times[:-1]
        starts[sequences.offsets[:-1][sequences.sizes > 0]] = True
        moments, deciding = np.cumsum(starts), np.flatnonzero(sequences.events == self.event)
        decided = np.zeros(len(moments) + 1, np.bool_)
        decided[moments[deciding]] = True
        kept = ~decided[moments]  # events at the same time as the deciding one are not before it
        kept[deciding[np.diff(moments[deciding], prepend=0) > 0]] = True
        events, times, offsets = sequences.keep(kept)
        cuts = np.union1d(offsets, np.flatnonzero(events == self.event) + 1)
        episodes, owners = Sequences(events, times, cuts), np.searchsorted(offsets, cuts[:-1], side="right") - 1
        if self.recurs and not self.is_absence:
            return episodes, owners
        first = np.flatnonzero(cuts[:-1] == offsets[owners])
        return episodes.take(first), owners[first]

    def examples(self, sequences: Sequences, ended: Bools) -> Sequences:
        """Episodes in which the outcome, where it happens, is the last event. An absence needs an ended sequence."""
        if not self.is_absence:
            return self.episodes(sequences)[0]
        events, times, offsets = episodes = self.episodes(sequences.take(np.flatnonzero(ended)))[0]
        lacking = events[offsets[1:] - 1] != self.event
        ends = offsets[1:][lacking]
        events, times = np.insert(events, ends, self.code), np.insert(times, ends, times[ends - 1] + self.lag)
        return Sequences(events, times, offsets_of(episodes.sizes + lacking)).keep(events != self.event)

    def waits(self, examples: Sequences) -> Ints:
        """For each position, the microseconds until the outcome, or `FOREVER`."""
        lasts = np.repeat(examples.offsets[1:] - 1, examples.sizes)
        return np.where(examples.events[lasts] == self.code, examples.times[lasts] - examples.times, FOREVER)


class Forecasts(NamedTuple):
    """For each node of a trie, what followed its occasions."""

    occasions: Ints
    hits: Ints
    expected: Floats
    """The hits, had each occasion the chance of any sequence as far along."""
    p_values: Floats
    """The chance of so many hits, or of hits so soon, had the occasions the chances of any sequence as far along."""
    probabilities: Floats
    """Kaplan and Meier's estimate, in which an occasion counts only for as long as it has been followed."""


def forecasts(trie: PatternTrie, nodes: Ints, examples: Sequences, outcome: Outcome, now: int) -> Forecasts:
    reach = min(trie.within or FOREVER, FOREVER - 1)
    waits, depths, before = outcome.waits(examples), examples.depths, examples.events != outcome.code
    hit = (waits <= reach) & before
    usual = (np.bincount(depths, hit) / np.maximum(np.bincount(depths, before), 1))[depths]
    open_to_chance = (usual > 0) & (usual < 1)
    followed = np.where(hit, waits, now - examples.times)
    bins = (BINS_PER_DOUBLING * np.log2(1.0 + np.maximum(followed, 0))).astype(np.int8)
    terms: tuple[Any, ...] = (
        np.ones(len(hit)),
        usual,
        hit,
        open_to_chance,
        hit & open_to_chance,
        usual * open_to_chance,
        usual * (1 - usual),
    )
    terms += _exposure(examples, before)
    sums, probabilities = np.zeros((len(terms), trie.size)), np.zeros(trie.size)
    for found in in_chunks(trie, nodes, examples):
        groups = found.nodes.astype(np.int64) << 32 | found.owners
        fresh = new_occasions(groups, examples.times[found.ends], trie.within)
        whose, ends = found.nodes[fresh], found.ends[fresh]
        for total, term in zip(sums, terms, strict=True):
            total += np.bincount(whose, term[ends], trie.size)
        firsts = np.diff(whose, prepend=-1) != 0
        probabilities[whose[firsts]] = _kaplan_meier(np.cumsum(firsts) - 1, bins[ends], hit[ends])
    occasions, expected, hits, *evidence, exposure, variance = sums
    p_values = tail_bound(*evidence)
    if trie.within is None:  # in a process, being far along can itself be what the sign tells of
        likelier = hits * examples.size > occasions * np.count_nonzero(~before)
        sooner = np.where(likelier, bennett_bound(hits - exposure, variance), 1)
        p_values = np.minimum(2 * np.minimum(p_values, sooner), 1)
    return Forecasts(occasions.astype(np.int64), hits.astype(np.int64), expected, p_values, probabilities)


def _exposure(examples: Sequences, before: Bools) -> tuple[Floats, Floats]:
    """For the log-rank test: from each position to its sequence's end, the expected outcomes and their variance."""
    depths, ends = examples.depths, np.repeat(examples.offsets[1:], examples.sizes)
    is_next = np.roll(~before, -1) & np.roll(depths > 0, -1)
    hazards = before * (np.bincount(depths, is_next) / np.maximum(np.bincount(depths, before), 1))[depths]
    expected, variance = (np.append(0, np.cumsum(terms)) for terms in (hazards, hazards * (1 - hazards)))
    return expected[ends] - expected[:-1], variance[ends] - variance[:-1]


def process_steps(examples: Sequences, outcome: Outcome, events: int) -> Bools:
    """Which events have their own place in a process: how far a sequence has come tells much of whether they are next.

    Any other event is likelier in a sequence merely because that is long. A step is itself why its sequence goes on.
    """
    before = examples.events != outcome.code
    depths = examples.depths[before]
    stages = np.minimum(depths, EXACT_STAGES + np.log2(1 + depths // EXACT_STAGES).astype(np.int64))
    sizes = np.bincount(stages)
    cells, counts = np.unique(examples.events[before].astype(np.int64) * len(sizes) + stages, return_counts=True)
    owners, stage_sizes = cells // max(len(sizes), 1), sizes[cells % max(len(sizes), 1)]
    overall = _entropy(np.bincount(owners, counts, events), len(depths))
    explained = overall - np.bincount(owners, _entropy(counts, stage_sizes), events)
    return np.asarray(explained - 2 * len(sizes) > STEP_SHARE * overall)  # chance explains half a nat a stage


def _entropy(hits: Any, trials: Any) -> Floats:
    """In nats, of so many trials in all."""
    trials = np.maximum(trials, 1)
    return np.asarray(-sum(part * np.log(np.maximum(part, 1) / trials) for part in (hits, trials - hits)))


def new_occasions(groups: Ints, times: Ints, within: int | None) -> Bools:
    """Which of these moments, in order in each group, lie beyond the reach of the group's last new one."""
    fresh = np.empty(len(groups), np.bool_)
    _mark_occasions(groups.astype(np.int64, copy=False), times, within or FOREVER, fresh)
    return fresh


@borrowing_kernel
def _mark_occasions(groups: Any, times: Any, reach: int, fresh: Any) -> None:
    since = 0
    for at in range(len(groups)):
        fresh[at] = at == 0 or groups[at] != groups[at - 1] or times[at] - reach > since
        if fresh[at]:
            since = times[at]


def _kaplan_meier(rows: Ints, bins: Ints, hit: Bools) -> Floats:
    cells, size = rows * BINS + bins, (rows.max(initial=-1) + 1) * BINS
    leaving, hits = (np.bincount(cells, weights, size).reshape(-1, BINS) for weights in (None, hit))
    at_risk = np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1]
    unhit = at_risk[:, :1] - np.cumsum(hits, axis=1) + hits
    return np.asarray(1 - np.prod(1 - hits / np.maximum(at_risk, np.clip(unhit, 1, FEWEST_AT_RISK)), axis=1))
