"""Recommendations by name, each with its reason, and how often they would have been right."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.models.batches import Answer
from rulestream.models.results import ListTable, Row
from rulestream.rules.arrays import Index, Ints
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.naming import column_of
from rulestream.rules.association.recommending import Ranking, Recommender, WeightedRules
from rulestream.stream.values.hierarchy import Hierarchy
from rulestream.stream.values.names import clean

MOST_TRIALS = 20_000
RARE = 5
"""With a hierarchy, an item in fewer baskets brings its groups to the basket."""
NAMED_REASONS = 3
NOTABLY_LOW_LIFT = 0.8


class Recommendations:
    """Only items are recommended, never a hierarchy's groups; and in a table, no second value for a column."""

    def __init__(
        self, rules: WeightedRules, hierarchy: Hierarchy | None, itemsets: Callable[[], Itemsets], is_table: bool
    ) -> None:
        groups = hierarchy.groups if hierarchy else set()
        self._rules = rules = rules.with_pairs(itemsets(), groups) if groups else rules
        self._hierarchy, self._is_table = hierarchy, is_table
        self._known = rules.numbers.keys() | hierarchy.items if hierarchy else rules.numbers
        offered = np.ones(len(rules.names), np.bool_)
        offered[[rules.numbers[group] for group in groups & rules.numbers.keys()]] = False
        self._recommend = Recommender(rules, offered)

    def __call__(self, basket: Sequence[str], count: int | None) -> ListTable:
        """Items for a basket, best first, each with the rules that speak most for it."""
        found = {typed: [typed] if typed in self._known else self._alike(typed) for typed in basket}
        ranking = self._ranked([name for names in found.values() for name in names], count or len(self._rules.names))
        answer = Answer(self._rows(ranking), ["item", "score", "because"], "item")
        answer.unknown, answer.known = [typed for typed, names in found.items() if not names], self._known
        answer.remarks = [] if answer else ["The model knows no item that is not in this basket."]
        return answer

    def evaluate(self, baskets: Sequence[Sequence[str]], count: int = 10) -> ListTable:
        """Hide one item of each basket, and see whether it is among the first `count` recommended from the rest."""
        trials = [sorted(set(basket)) for basket in baskets if len(set(basket)) > 1]
        if not trials:
            raise RulestreamError("there is no basket of two or more items to score on")
        trials, random = trials[:: -(-len(trials) // MOST_TRIALS)], np.random.default_rng(0)
        hidden = [self._rules.numbers.get(basket.pop(random.integers(len(basket))), -1) for basket in trials]
        methods: dict[str, Callable[[Sequence[str]], Ints]] = {
            "rules": lambda basket: self._ranked(basket, count).items,
            "most popular": lambda basket: self._recommend.most_popular(count, self._barred(self._items(basket))),
        }
        return ListTable(
            {"method": method, "baskets": len(trials), "top": count}
            | self._scores([recommend(basket).tolist() for basket in trials], hidden)
            for method, recommend in methods.items()
        )

    def _scores(self, answers: list[list[int]], hidden: list[int]) -> Row:
        ranks = [items.index(item) + 1 for items, item in zip(answers, hidden, strict=True) if item in items]
        return {
            "hit_rate": len(ranks) / len(answers),
            "mrr": sum(1 / rank for rank in ranks) / len(answers),
            "coverage": len(set().union(*answers)) / max(self._recommend.catalogue, 1),
        }

    def _rows(self, ranking: Ranking) -> Iterator[Row]:
        """An item's reason is its rule of most weight with a lift above 1."""
        names, counts, records = self._rules.names, self._rules.counts, self._rules.records
        right, ends = np.repeat(ranking.items, ranking.lengths), np.cumsum(ranking.lengths).tolist()
        lifts = (ranking.both * float(records) / (counts[ranking.left] * counts[right])).tolist()
        left, weights, first = ranking.left.tolist(), ranking.weights.tolist(), 0
        for item, score, end in zip(ranking.items.tolist(), ranking.scores.tolist(), ends, strict=True):
            reasons = list(islice((rule for rule in range(first, end) if lifts[rule] > 1), NAMED_REASONS))
            also = [names[left[rule]] for rule in reasons[1:] if weights[rule] > 0]
            given = [names[left[rule]] for rule in reasons[:1]]
            if reasons:
                both, among, lift = int(ranking.both[reasons[0]]), int(counts[left[reasons[0]]]), lifts[reasons[0]]
                because = f"{given[0]} → {names[item]} ({both:,} of {among:,} baskets, lift {lift:.2f})"
                because += f"; also from {', '.join(also)}" if also else ""
            else:
                both, among, lift = int(counts[item]), records, 1.0
                because = f"by popularity (in {both:,} of {among:,} baskets)"
                if end > first and lifts[end - 1] < NOTABLY_LOW_LIFT:
                    because += f", though less often with {names[left[end - 1]]} (lift {lifts[end - 1]:.2f})"
            figures = {"confidence": both / among, "lift": lift}
            yield {"item": names[item], "score": score, "because": because, "if": given, **figures, "also": also}
            first = end

    def _ranked(self, basket: Sequence[str], count: int) -> Ranking:
        items = self._items(basket)
        return self._recommend(items, count, self._barred(items))

    def _items(self, basket: Sequence[str]) -> Ints:
        numbers, counts = self._rules.numbers, self._rules.counts
        if self._hierarchy:
            rare = [name for name in basket if name not in numbers or counts[numbers[name]] < RARE]
            basket = [*basket, *(group for name in rare for group in self._hierarchy.above(name))]
        return np.array(sorted({numbers[name] for name in basket if name in numbers}), np.int64)

    def _barred(self, items: Ints) -> Ints:
        if not self._is_table:
            return items
        columns, by_column = self._columns
        return by_column.join(columns[items])[1]

    @cached_property
    def _columns(self) -> tuple[Ints, Index]:
        """Each item's column as a number, and the items of each."""
        numbers: dict[str, int] = {}
        columns = np.array([numbers.setdefault(column_of(n) or n, len(numbers)) for n in self._rules.names], np.int64)
        return columns, Index(columns, len(numbers))

    def _alike(self, typed: str) -> list[str]:
        """The item of this name once it is cleaned, or else those that have it in another letter case."""
        name = clean(typed)
        return [name] if name in self._known else self._by_lower_case.get(name.lower(), [])

    @cached_property
    def _by_lower_case(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self._known:
            names.setdefault(name.lower(), []).append(name)
        return names
