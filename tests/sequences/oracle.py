"""Sequential patterns by brute force, from the definitions. A sequence is a list of times and events."""

from collections import defaultdict
from itertools import combinations, pairwise
from statistics import median


def occurrences(sequence, max_length, within=None):
    """Each pattern that a sequence holds, with the delay of its first occurrence."""
    first, ordered = {}, sorted(sequence)
    for length in range(1, (max_length or len(ordered)) + 1):
        for chosen in combinations(ordered, length):
            times, pattern = zip(*chosen, strict=True)
            if all(0 < later - earlier <= (within or float("inf")) for earlier, later in pairwise(times)):
                first[pattern] = min(first.get(pattern, times[::-1]), times[::-1])
    return {pattern: times[0] - times[1] if len(times) > 1 else None for pattern, times in first.items()}


def mine(sequences, min_count, max_length, within=None):
    """Each frequent pattern's count, and its median delay."""
    delays = defaultdict(list)
    for sequence in sequences:
        for pattern, delay in occurrences(sequence, max_length, within).items():
            delays[pattern].append(delay)
    frequent = {pattern: found for pattern, found in delays.items() if len(found) >= min_count}
    return {pattern: (len(found), median(found) if len(pattern) > 1 else None) for pattern, found in frequent.items()}


class Window:
    """Keyed events in the last so many sequences, or in those that reach a cutoff."""

    def __init__(self, gap=None, records=None):
        self.gap, self.records, self.held = gap or float("inf"), records, []

    def add(self, key, time, event, cutoff=float("-inf")):
        self.held = [(owner, events) for owner, events in self.held if max(events)[0] >= cutoff]
        near = [one for one in self.held if one[0] == key and any(abs(time - t) <= self.gap for t, _ in one[1])]
        if near or time >= cutoff:
            joined = [(time, event), *(earlier for _, events in near for earlier in events)]
            self.held = [*(one for one in self.held if one not in near), (key, joined)][-(self.records or 10**9) :]

    @property
    def sequences(self):
        return [events for _, events in self.held]
