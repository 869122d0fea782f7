"""Whether sequences hold a pattern more often than they would in a random order.

Each event of the pattern is judged in turn. In every sequence the pattern's other events stay as they are, and all the
copies of this one go to random places. The chance that the sequence then holds the pattern has a closed form. So an
event that is merely common, or that rides on the order of the others, gains nothing, however long the sequences are.

At the very end of a long sequence, nearly any place is before the last event. So an event of a longer pattern may also
prove itself by being nearer to its neighbour than a random place is.

The copies go anywhere between the other events. Where a limit on steps can matter, times must stay as they are, so
there the copies change places with events that are not in the pattern.
"""

from typing import Any

import numpy as np

from rulestream.rules.arrays import Floats, Index, Ints, spans, with_room
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.sequential.log import Snapshot
from rulestream.rules.sequential.sequences import Sequences
from rulestream.rules.sequential.trie import PatternTrie, positions_after

TRIALS, HELD, MEAN, VARIANCE = range(4)
"""Sums over the sequences that could have gone either way."""
UNIT = 2**30
"""Chances are summed as multiples of its inverse, so that taking a sequence out undoes putting it in."""

ANYWHERE, NEAR = range(2)
"""Whether the event is anywhere that completes the pattern, or in the half of that range next to its neighbour."""
FIRST, COPIES = range(2)
FORWARD, BACKWARD = range(2)


class OrderEvidence:
    """The sums for the nodes of one trie that have been asked about, kept up to date from snapshot to snapshot."""

    def __init__(self, trie: PatternTrie) -> None:
        self._trie = trie
        self._seen: Snapshot | None = None
        self._nodes, self._sums = np.empty(0, np.int64), np.empty((0, 2, 4), np.int64)
        self._starts = np.empty(0, np.int64)  # for each node, one more than its first row of sums

    def p_values(self, snapshot: Snapshot, nodes: Ints) -> Floats:
        """A pair makes one claim, which either event may prove. In a longer pattern, each event must prove its own."""
        self._follow(snapshot, nodes)
        events, offsets = self._trie.contents(nodes)
        if not len(nodes):
            return np.empty(0)
        sizes = np.diff(offsets)
        trials, held, mean, variance = self._sums[spans(self._starts[nodes] - 1, sizes)].T
        bounds = tail_bound(trials, held, mean / UNIT, variance / UNIT)
        keys = np.repeat(np.arange(len(nodes)), sizes) << 32 | events
        _, places, copies = np.unique(keys, return_inverse=True, return_counts=True)
        movable = copies[places] == 1
        worst = np.maximum.reduceat(np.where(movable, bounds.min(axis=0), 0), offsets[:-1])
        best = np.minimum.reduceat(bounds[ANYWHERE], offsets[:-1])
        is_longer = (sizes > 2) & np.logical_or.reduceat(movable, offsets[:-1])
        return np.asarray(np.minimum(2 * np.where(is_longer, worst, best), 1))  # either is the better of two tests

    def _follow(self, snapshot: Snapshot, nodes: Ints) -> None:
        if self._seen and snapshot is not self._seen:
            for sequences, sign in snapshot.changes_since(self._seen):
                self._sums += sign * self._sum(sequences, *self._trie.contents(self._nodes))
        self._seen, self._starts = snapshot, with_room(self._starts, self._trie.size)
        if len(new := nodes[self._starts[nodes] == 0]):
            events, offsets = self._trie.contents(new)
            self._starts[new] = len(self._sums) + offsets[:-1] + 1
            self._sums = np.concatenate(
                [self._sums, self._sum(snapshot.that_may_hold(events, offsets), events, offsets)]
            )
            self._nodes = np.append(self._nodes, new)

    def _sum(self, sequences: Sequences, events: Ints, offsets: Ints) -> Ints:
        sums = np.zeros((len(events), 2, 4), np.int64)
        if not len(events) or not len(sequences.events):
            return sums
        # A pattern is looked at only in the sequences that have its rarest event.
        frequency = np.bincount(sequences.events, minlength=events.max() + 1)
        rarest = np.minimum.reduceat(frequency[events] << 32 | events, offsets[:-1]) & 0xFFFFFFFF
        anchored, within = Index(rarest, len(frequency)), self._trie.within
        spans = (0, -1) if within is None else (0, -1, within, -within - 1)
        bounds = np.stack([positions_after(sequences, span) for span in spans])
        longest = int(sequences.sizes.max()), int(np.diff(offsets).max())
        patterns = events, offsets, anchored.order, anchored.offsets
        _sum_chances(sequences.events, sequences.offsets, bounds, *patterns, *longest, sums)
        return sums


def tail_bound(trials: Any, held: Any, mean: Floats, variance: Floats) -> Floats:
    """At least the chance of so many successes in independent trials: the lower of Hoeffding's and Bennett's bounds."""
    excess, missed = held - mean, trials - held
    with np.errstate(divide="ignore", invalid="ignore"):
        hoeffding = held * np.log(held / mean) + np.where(missed > 0, missed * np.log(missed / (trials - mean)), 0)
        return np.where(excess > 0, np.fmin(np.exp(-hoeffding), bennett_bound(excess, variance)), 1.0)


def bennett_bound(excess: Floats, variance: Floats) -> Floats:
    """At least the chance that a sum of trials passes its mean by so much. Each trial may depend on those before it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        bound = np.exp(excess - (variance + excess) * np.log1p(excess / variance))
    return np.where((excess > 0) & (variance > 0), bound, 1.0)


AFTER, SAME_TIME, REACH, REACHED_FROM = range(4)
"""For each position, the first that is later, that is as late, that is out of its reach, and that has it in reach."""


@kernel
def _sum_chances(
    events: Any,
    offsets: Any,
    bounds: Any,
    steps: Any,
    step_offsets: Any,
    anchored: Any,
    anchored_offsets: Any,
    longest_sequence: int,
    longest_pattern: int,
    sums: Any,
) -> None:
    copies = np.zeros((len(anchored_offsets), 2), np.int64)
    positions, distinct = np.empty(longest_sequence, np.int64), np.empty(longest_sequence, np.int64)
    most_ranges = longest_sequence + 1 if len(bounds) > REACH else 1
    ranges = np.empty((2 * longest_pattern + 1, most_ranges, 2), np.int32)
    sizes = np.empty(2 * longest_pattern + 1, np.int64)
    for owner in range(len(offsets) - 1):
        start, end = offsets[owner], offsets[owner + 1]
        kinds = _index(events, start, end, copies, positions, distinct)
        limited = len(bounds) > REACH and end > start and bounds[REACH, start] < end
        for kind in range(kinds):
            for entry in range(anchored_offsets[distinct[kind]], anchored_offsets[distinct[kind] + 1]):
                first, last = step_offsets[anchored[entry]], step_offsets[anchored[entry] + 1]
                step = first
                while step < last and copies[steps[step], COPIES]:
                    step += 1
                if step == last:
                    pattern, own = steps[first:last], sums[first:last]
                    _lay_ranges(pattern, start, end, limited, bounds, copies, positions, ranges, sizes)
                    for moved in range(len(pattern)):
                        _judge(pattern, moved, end - start, limited, copies, positions, ranges, sizes, own)
        for kind in range(kinds):
            copies[distinct[kind], COPIES] = 0


@borrowing_kernel
def _index(events: Any, start: int, end: int, copies: Any, positions: Any, distinct: Any) -> int:
    """List a sequence's distinct events, and the positions of each. Returns their number."""
    kinds = used = 0
    for at in range(start, end):
        distinct[kinds] = events[at]
        kinds += copies[events[at], COPIES] == 0
        copies[events[at], COPIES] += 1
    for kind in range(kinds):
        used += copies[distinct[kind], COPIES]
        copies[distinct[kind], FIRST] = used
    for at in range(end - 1, start - 1, -1):
        copies[events[at], FIRST] -= 1
        positions[copies[events[at], FIRST]] = at
    return kinds


@borrowing_kernel
def _lay_ranges(
    pattern: Any, start: int, end: int, limited: bool, bounds: Any, copies: Any, positions: Any, ranges: Any, sizes: Any
) -> None:
    """List `2 * step + FORWARD` gets the ranges that earlier steps reach; `BACKWARD`, those that reach the rest."""
    for direction in range(2):
        step = len(pattern) - 1 if direction == BACKWARD else 0
        source = 2 * step + direction
        ranges[source, 0, 0], ranges[source, 0, 1], sizes[source] = start, end, 1
        for _ in range(len(pattern) - 1):
            target, found, inside = source + (-2 if direction == BACKWARD else 2), 0, 0
            first = copies[pattern[source // 2], FIRST]
            for copy in range(first, first + copies[pattern[source // 2], COPIES]):
                at = positions[copy]
                while inside < sizes[source] and ranges[source, inside, 1] <= at:
                    inside += 1
                if inside == sizes[source]:
                    break
                if at < ranges[source, inside, 0]:
                    continue
                if direction == FORWARD:
                    low, high = wide(bounds[AFTER, at]), wide(bounds[REACH, at]) if limited else end
                else:
                    low, high = wide(bounds[REACHED_FROM, at]) if limited else start, wide(bounds[SAME_TIME, at])
                if not found or low > ranges[target, found - 1, 1]:
                    ranges[target, found, 0] = low
                    found += 1
                ranges[target, found - 1, 1] = high
            sizes[target], source = found, target


@borrowing_kernel
def _judge(
    pattern: Any,
    moved: int,
    length: int,
    limited: bool,
    copies: Any,
    positions: Any,
    ranges: Any,
    sizes: Any,
    sums: Any,
) -> None:
    """Add to the sums of one step whether the sequence holds the pattern, and its chance to, were that step moved."""
    for step in range(len(pattern)):
        if step != moved and pattern[step] == pattern[moved]:
            return
    forward, backward, good = 2 * moved + FORWARD, 2 * moved + BACKWARD, len(sizes) - 1
    width = _intersect(ranges, sizes, forward, backward, good)
    if not sizes[good]:
        return
    held = _copies_inside(ranges, sizes, good, copies, positions, pattern[moved])
    first, moving = copies[pattern[moved], FIRST], copies[pattern[moved], COPIES]
    if limited:  # a draw from the positions that the pattern's other events leave free
        places, lucky = length, width
        for step in range(len(pattern)):
            earlier = 0
            while pattern[earlier] != pattern[step]:
                earlier += 1
            if step != moved and earlier == step:
                places -= copies[pattern[step], COPIES]
                lucky -= _copies_inside(ranges, sizes, good, copies, positions, pattern[step])
        _add_trial(sums[moved, ANYWHERE], held > 0, places, lucky, moving, wide(-1))
        return
    places, lucky = length - moving + 1, width - held + 1  # a draw from the gaps between the other events
    _add_trial(sums[moved, ANYWHERE], held > 0, places, lucky, moving, wide(1))
    if len(pattern) > 2:
        low, high, nearest = ranges[good, 0, 0], ranges[good, 0, 1], length
        for copy in range(first, first + moving):
            if low <= positions[copy] < high:
                nearest = min(
                    nearest, positions[copy] - low if moved == len(pattern) - 1 else high - 1 - positions[copy]
                )
        _add_trial(sums[moved, NEAR], nearest < lucky // 2, places, lucky // 2, moving, wide(1))


@borrowing_kernel
def _add_trial(sums: Any, held: bool, places: int, lucky: int, draws: int, change: int) -> None:
    """Some draw is to hit a lucky place. Each takes its place away, or by splitting a gap adds one like it."""
    missed = 1.0
    for draw in range(draws):
        missed *= max(places - lucky + change * draw, 0) / (places + change * draw)
        if missed * UNIT < 1:
            break
    chance = wide((1 - missed) * UNIT + 0.5)
    if 0 < chance < UNIT:
        sums[TRIALS] += 1
        sums[HELD] += held
        sums[MEAN] += chance
        sums[VARIANCE] += chance * (UNIT - chance) // UNIT + 1


@borrowing_kernel
def _intersect(ranges: Any, sizes: Any, one: int, other: int, target: int) -> int:
    """Returns the number of positions in common. Two ranges that only touch leave an empty one, which is a gap."""
    ours = theirs = found = width = 0
    while ours < sizes[one] and theirs < sizes[other]:
        low = max(ranges[one, ours, 0], ranges[other, theirs, 0])
        high = min(ranges[one, ours, 1], ranges[other, theirs, 1])
        if low <= high:
            ranges[target, found, 0], ranges[target, found, 1] = low, high
            found, width = found + 1, width + high - low
        if ranges[one, ours, 1] == high:
            ours += 1
        else:
            theirs += 1
    sizes[target] = found
    return width


@borrowing_kernel
def _copies_inside(ranges: Any, sizes: Any, which: int, copies: Any, positions: Any, event: int) -> int:
    inside = found = 0
    for copy in range(copies[event, FIRST], copies[event, FIRST] + copies[event, COPIES]):
        while inside < sizes[which] and ranges[which, inside, 1] <= positions[copy]:
            inside += 1
        if inside == sizes[which]:
            break
        found += ranges[which, inside, 0] <= positions[copy]
    return found
