"""The likely next events after a history, by name, and how often they are right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.models.batches import Answer
from rulestream.models.results import ListTable, plural
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.association.naming import find_items
from rulestream.rules.sequential.next_events import END, ORDER, NextEvents, successors, with_ties_sorted
from rulestream.rules.sequential.sequences import Sequences

LEARNED_EVENTS = 200_000
"""A predictor learns from the newest sequences that hold about so many events."""
MOST_QUESTIONS = 100_000
NOTABLE_END = 0.05
METHODS = {"history": ORDER, "last event": 1, "most common": 0}


@dataclass(frozen=True)
class Predictor:
    model: NextEvents
    names: list[str]

    @classmethod
    def fit(cls, sequences: Sequences, names: Sequence[str], now: int) -> Self:
        """The sequences are the oldest first. Events are numbered by name, so that ties do not depend on arrival."""
        used = sorted(np.flatnonzero(np.bincount(sequences.events)).tolist(), key=names.__getitem__)
        codes = np.zeros(len(names), np.int32)
        codes[used] = np.arange(len(used))
        model = NextEvents.fit(sequences._replace(events=codes[sequences.events]), len(used), now)
        return cls(model, [names[code] for code in used])

    def to_arrays(self) -> dict[str, Any]:
        return vars(self.model) | {"names": self.names}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        return cls(NextEvents(**{name: value for name, value in arrays.items() if name != "names"}), arrays["names"])

    def recommend(self, history: Sequence[str], limit: int | None) -> ListTable:
        """The events that may come next, likeliest first. Their probabilities leave room for the sequence's end."""
        found = [min(find_items(typed, self.names, patterns=False), default=None) for typed in history]
        events, size = self._codes([name or "" for name in found]), len(history)
        contexts = self.model.contexts_of(Sequences(events, np.arange(size), np.array([0, size])))
        probabilities, length, total, seen = self.model.predict(int(contexts[-1]) if size else 0)
        left = [name or "" for name in found[max(size - length, 0) :]]
        context = f"{'at the start, ' if length > size else ''}{', '.join(left) or 'any event'}"
        rows = [
            {
                "item": self.names[code - 1],
                "score": float(probabilities[code]),
                "because": f"{context} → {self.names[code - 1]} (next {int(seen[code]):,} of {plural(total, 'time')})",
                "if": left,
            }
            for code in (1 + np.argsort(-probabilities[1:], kind="stable"))[:limit].tolist()
            if probabilities[code]
        ]
        answer = Answer(rows, ["item", "score", "because"], "event")
        answer.unknown = [typed for typed, name in zip(history, found, strict=True) if not name]
        answer.known = self.names
        if probabilities[END] >= NOTABLE_END:
            answer.remarks = [f"The sequence ends here with a probability of {probabilities[END]:.2f}."]
        return answer

    def evaluate(self, later: Sequences, names: Sequence[str], top: int) -> ListTable:
        """Ask after each event that has a later one. Any event at the next time is a right answer."""
        later = with_ties_sorted(later._replace(events=self._codes(names)[later.events]))
        positions, answers = successors(later)
        if not len(asked := np.unique(positions[answers != END])):
            raise RulestreamError("there is no sequence with events at two or more times to score on")
        chosen = np.isin(positions, asked[:: -(-len(asked) // MOST_QUESTIONS)])
        positions, answers = positions[chosen], answers[chosen]
        questions, rows = np.flatnonzero(np.diff(positions, prepend=-1)), []
        for method, longest in METHODS.items():
            ranks = self._ranks(self.model.contexts_of(later, longest)[positions], answers, top)
            ranks = np.minimum.reduceat(ranks, questions)
            scores = {"accuracy": ranks == 1, "hit_rate": ranks <= top, "mrr": 1 / ranks}
            means = {name: float(each.mean()) for name, each in scores.items()}
            rows.append({"method": method, "questions": len(ranks), "top": top, **means})
        return ListTable(rows, noun="score")

    def _ranks(self, contexts: Ints, answers: Ints, top: int) -> Floats:
        """Each answer's place among the first `top` events for its context, or infinity."""
        ranks, order = np.full(len(answers), np.inf), np.argsort(contexts, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(contexts[order])) + 1):
            probabilities = self.model.predict(int(contexts[rows[0]])).probabilities[1:]
            likely = np.flatnonzero(probabilities >= np.sort(probabilities)[-top:][:1].sum())
            best = 1 + likely[np.argsort(-probabilities[likely], kind="stable")[:top]]
            hits, places = np.nonzero(answers[rows, None] == best)
            ranks[rows[hits]] = places + 1
        return ranks

    def _codes(self, names: Sequence[str]) -> Ints:
        codes = {name: code for code, name in enumerate(self.names)}
        return np.array([codes.get(name, len(codes)) for name in names], np.int32)
