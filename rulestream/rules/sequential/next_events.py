"""The next event after a history: a Markov model of variable order, which needs numpy alone.

A context is the last event, then also the one before, and so on. Each context pulls the estimate of the shorter one
towards its own counts, the more so the more it has been seen (after Witten and Bell). Processes change, so old
sequences count for less: the half-life is the one that best predicts the newest sequences from the others.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.sequential.sequences import UNTIMED, Sequences

END = 0
"""Among the outcomes, which are the events plus 1. In a context, the same number stands for the sequence's start."""
ORDER = 4
"""The most events in a context."""
SMOOTHING = 2
"""A context counts for as much as the shorter one once it has been seen this often for each outcome that it has had."""
HALF_LIVES = (0.3, 0.15, 0.07)
"""As shares of the sequences."""
SHORTEST_HALF_LIFE = 200
"""In sequences, so that a small log is not predicted from its last few."""
HELD_OUT = 0.2
LEAST_WEIGHT = 0.01
MOST_TIED = 16
"""Where more events share the next time, a position is paired with only so many, in rotation."""
_LOW = 2**32 - 1


class Prediction(NamedTuple):
    probabilities: Floats
    """Of the end, and of each event."""
    length: int
    """That of the longest context that was seen before."""
    total: int
    """How often it was."""
    seen: Floats
    """How often each outcome followed it."""


@dataclass(frozen=True, eq=False)
class NextEvents:
    """Context 0 is empty. The others are numbered from 1 in the order of their keys: a shorter context and an event."""

    contexts: Ints
    totals: Ints
    """How often each context was seen."""
    pairs: Ints
    """Each a context and an outcome, in order."""
    counts: Ints
    weights: Floats
    outcomes: int

    @classmethod
    def fit(cls, sequences: Sequences, events: int, now: int) -> Self:
        """The sequences are the oldest first, and none is empty."""
        sequences = with_ties_sorted(sequences)
        contexts, levels = [np.zeros(len(sequences.events), np.int64)], [np.empty(0, np.int64)]
        for earlier in _earlier_events(sequences):
            keys, places = np.unique(contexts[-1] << 32 | earlier, return_inverse=True)
            contexts.append(1 + sum(map(len, levels)) + places)
            levels.append(keys)
        positions, following = successors(sequences)
        pairs, places = np.unique((np.stack(contexts)[:, positions] << 32 | following).ravel(), return_inverse=True)
        places, ages = places.reshape(ORDER + 1, -1), 1 - (sequences.owners[positions] + 1) / max(sequences.size, 1)
        shares = np.where(following == END, _certainty(sequences, now)[positions], 1)
        shares, held = shares / np.bincount(positions)[positions], ages < HELD_OUT

        def weights(half_life: float, ages: Floats, counted: Bools | bool = True) -> Floats:
            half_life = max(half_life, SHORTEST_HALF_LIFE / max(sequences.size, 1))
            each = shares * counted * np.maximum(0.5 ** (ages / half_life), LEAST_WEIGHT)
            return np.bincount(places.ravel(), np.tile(each, ORDER + 1), len(pairs)).astype(np.float64)

        asked = places[:, held & (following != END)]
        best = max(HALF_LIVES, key=lambda life: _fit_of(pairs, weights(life, ages - HELD_OUT, ~held), asked))
        totals, counts = np.bincount(np.concatenate(contexts), minlength=1), np.bincount(places.ravel())
        return cls(np.concatenate(levels), totals, pairs, counts, weights(best, ages), events + 1)

    def contexts_of(self, sequences: Sequences, longest: int = ORDER) -> Ints:
        """For each position, the longest context up to it that was seen before."""
        found, rows = np.zeros(len(sequences.events), np.int64), np.arange(len(sequences.events))
        for earlier in _earlier_events(sequences)[: longest if len(self.contexts) else 0]:
            keys = found[rows] << 32 | earlier[rows]
            places = np.minimum(np.searchsorted(self.contexts, keys), len(self.contexts) - 1)
            known = self.contexts[places] == keys
            rows = rows[known]
            found[rows] = places[known] + 1
        return found

    def predict(self, context: int) -> Prediction:
        chain = [context]
        while chain[-1]:
            chain.append(int(self.contexts[chain[-1] - 1] >> 32))
        probabilities = np.zeros(self.outcomes)
        for step in reversed(chain):
            rows = slice(*np.searchsorted(self.pairs, [step << 32, (step + 1) << 32]))
            outcomes, weights = self.pairs[rows] & _LOW, self.weights[rows]
            pull = SMOOTHING * np.count_nonzero(weights) if step else 0
            if total := weights.sum() + pull:
                probabilities = (np.bincount(outcomes, weights, self.outcomes) + pull * probabilities) / total
        seen = np.bincount(outcomes, self.counts[rows], self.outcomes).astype(np.float64)
        return Prediction(probabilities, len(chain) - 1, int(self.totals[context]), seen)


def with_ties_sorted(sequences: Sequences) -> Sequences:
    """Events at one time are in no order, so they go once each and by number, however their rows lay."""
    starts = _starts_of_times(sequences)
    events = sequences.events[np.lexsort((sequences.events, np.cumsum(starts)))]
    return sequences._replace(events=events).keep(starts | (events != np.roll(events, 1)))


def successors(sequences: Sequences) -> tuple[Ints, Ints]:
    """Pairs of a position and an outcome: each event at its sequence's next time, or else the end."""
    starts = _starts_of_times(sequences)
    bounds, moments = np.append(np.flatnonzero(starts), [len(starts)] * 2), np.cumsum(starts)
    firsts, ends = bounds[moments], bounds[moments] == sequences.offsets[sequences.owners + 1]
    sizes = np.where(ends, 1, bounds[moments + 1] - firsts)
    positions = np.repeat(np.arange(len(starts)), np.minimum(sizes, MOST_TIED))
    chosen = firsts[positions] + np.arange(len(positions)) % sizes[positions]
    return positions, np.where(ends[positions], END, np.append(sequences.events, 0)[chosen] + 1)


def _starts_of_times(sequences: Sequences) -> Bools:
    return np.asarray((sequences.depths == 0) | (sequences.times != np.roll(sequences.times, 1)))


def _earlier_events(sequences: Sequences) -> list[Ints]:
    depths, events = sequences.depths, sequences.events.astype(np.int64) + 1
    return [np.where(depths >= back, np.roll(events, back), END) for back in range(ORDER)]


def _certainty(sequences: Sequences, now: int) -> Floats:
    """A sequence may yet go on, so its end counts only by the share of pauses that its silence has outlasted."""
    times = sequences.times
    pauses = np.sort(np.diff(times)[(sequences.depths[1:] > 0) & (times[:-1] > UNTIMED)])
    return np.searchsorted(pauses, now - times, side="right") / len(pauses) if len(pauses) else np.ones(len(times))


def _fit_of(pairs: Ints, weights: Floats, asked: Ints) -> float:
    """The log-likelihood of some outcomes. `asked` has their pairs, a row for each length of context."""
    contexts = pairs >> 32
    totals, pulls = np.bincount(contexts, weights), SMOOTHING * np.bincount(contexts, weights > 0)
    probabilities = np.full(asked.shape[1], 1 / max(len(pairs), 1))
    for places in asked:
        pull = np.maximum(pulls[contexts[places]], SMOOTHING)
        probabilities = (weights[places] + pull * probabilities) / (totals[contexts[places]] + pull)
    return float(np.log(probabilities).sum())
