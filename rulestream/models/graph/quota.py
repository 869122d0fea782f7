"""The limits on a graph's names. Each triple is judged by the window that those before it leave."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from heapq import heappop, heappush
from itertools import chain, repeat

import numpy as np

from rulestream.models.facts.admission import limit_with_reserve
from rulestream.models.graph.records import TripleWindow, size_of_names
from rulestream.rules.arrays import Index, Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.edges import unpacked
from rulestream.rules.relational.keys import distinct
from rulestream.stream.facts import Statement
from rulestream.stream.values.names import clean

LIMITS = {"entities": 2_500_000, "predicates": 250_000, "types": 250_000, "characters of names": 100_000_000}

_VOCABULARY_OF = (0, 1, 0, 2, 2)
"""For each name in a fact, its vocabulary, which is also its place among the limits."""
_CHARACTERS = 3


def refusals(records: TripleWindow, statements: Sequence[Statement]) -> dict[int, str]:
    """The reasons why some of the statements must not be learned, by their places."""
    facts = [fact for fact, _, _ in statements]
    spellings = [{fact[place] for place in places for fact in facts} - {None} for places in ((0, 2), (1,), (3, 4))]
    characters = 3 * size_of_names(map(str, chain(*spellings)))  # cleaning a name can triple its length
    most = *map(len, spellings), characters
    held = *(len(known.names) for known in records.vocabularies), records.characters
    if all(now + more <= limit for now, more, limit in zip(held, most, LIMITS.values(), strict=True)):
        return {}
    return dict(_Simulation(records, statements).refusals())


class _Simulation:
    """Plays a batch through the window. Each row, the window's and then the batch's, is the numbers of five names."""

    def __init__(self, records: TripleWindow, statements: Sequence[Statement]) -> None:
        self._records, self._statements, self._rows = records, statements, records.rows
        self._new: list[dict[str, int]] = [{}, {}, {}]
        subject, step, object = unpacked(self._rows["fact"])
        own = np.stack([subject, step // 2, object, *self._rows["types"].T], 1, dtype=np.int32)
        coming = [list(map(self._number, _VOCABULARY_OF, fact)) for fact, _, _ in statements]
        self._numbers = np.vstack([own, np.array(coming, np.int32).reshape(-1, 5)])
        self._held = np.arange(len(self._numbers)) < len(own)
        self._names = [[*known.names, *new] for known, new in zip(records.vocabularies, self._new, strict=True)]
        self._uses, self._totals = list[Ints](), [0, 0, 0, records.characters]
        for vocabulary, known in enumerate(records.vocabularies):
            numbers = own[:, np.equal(_VOCABULARY_OF, vocabulary)]
            uses = np.bincount(numbers[numbers != NONE], minlength=len(self._names[vocabulary]))
            unused = np.flatnonzero(uses[: len(known.names)] == 0).tolist()
            self._uses.append(uses)
            self._totals[vocabulary] = len(known.names) - len(unused)
            self._totals[_CHARACTERS] -= size_of_names(map(known.names.__getitem__, unused))

    def refusals(self) -> Iterator[tuple[int, str]]:
        window, clock, arrived = self._records.window, deepcopy(self._records.clock), self._records.arrived
        # Rows leave in order of these keys. Those of the window are in `leaving`, and those of the batch in a heap.
        keys = self._rows["number" if window.records else "time"]
        order = np.argsort(keys) if window.records or window.span else np.arange(0)
        leaving, heap = zip(keys[order], order, repeat(True)), list[tuple[int, int, bool]]()
        if first := next(leaving, None):
            heap.append(first)
        _, fact = distinct(*self._numbers.T[:3]) if any(last for *_, last in self._statements) else (None, order[:0])
        rows_of = Index(fact, 0)
        for place, (_, time, is_retraction) in enumerate(self._statements):
            row = len(self._rows) + place
            if is_retraction:
                same = rows_of[fact[row]]
                for earlier in same[self._held[same]]:
                    self._hold(earlier, False)
                continue
            before = list(self._totals)
            self._hold(row, True)
            if over := [
                f"it would make {total:,} {vocabulary} in the window, and a graph may have {limit:,}"
                for (vocabulary, limit), total, was in zip(LIMITS.items(), self._totals, before, strict=True)
                if total > max(was, limit_with_reserve(limit, time, clock))
            ]:
                self._hold(row, False)
                yield place, f"{over[0]}; a narrower `window` leaves room"
            elif window.records or window.span:
                arrived += 1
                heappush(heap, (arrived if window.records else time, row, False))
                cutoff = arrived - window.records + 1 if window.records else clock.advance([time]).item()
                while heap and heap[0][0] < cutoff:
                    _, oldest, is_of_window = heappop(heap)
                    self._hold(oldest, False)
                    if is_of_window and (following := next(leaving, None)):
                        heappush(heap, following)

    def _number(self, vocabulary: int, spelling: object) -> int:
        known, new = self._records.vocabularies[vocabulary], self._new[vocabulary]
        if not isinstance(spelling, str) or not (name := clean(spelling, known.ignore_case)):
            return NONE
        return known[name] if name in known else new.setdefault(name, len(known.names) + len(new))

    def _hold(self, row: int, is_held: bool) -> None:
        if self._held[row] == is_held:
            return
        self._held[row], change = is_held, 1 if is_held else -1
        for vocabulary, number in zip(_VOCABULARY_OF, self._numbers[row].tolist(), strict=True):
            if number != NONE:
                self._uses[vocabulary][number] = uses = self._uses[vocabulary].item(number) + change
                if uses == is_held:  # its first use, or none any more
                    self._totals[vocabulary] += change
                    self._totals[_CHARACTERS] += change * size_of_names([self._names[vocabulary][number]])
