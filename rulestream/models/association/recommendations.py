"""Recommendations by name, and how often they would have been right."""

from collections.abc import Iterable, Sequence

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.models.association.tables import threshold_in_force
from rulestream.models.results import ListTable
from rulestream.rules.arrays import Floats
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.naming import find_items, not_found
from rulestream.rules.association.recommending import Recommender
from rulestream.rules.association.rules import Rules
from rulestream.stream.values.hierarchy import Hierarchy

MOST_TRIALS = 20_000


class Recommendations:
    """With a hierarchy, an item brings its groups to the basket, and only items are recommended."""

    def __init__(self, itemsets: Itemsets, hierarchy: Hierarchy | None) -> None:
        self._recommend, self._hierarchy, self.itemsets = Recommender(itemsets), hierarchy, itemsets
        self.known = {*itemsets.singles, *(hierarchy.items if hierarchy else ())}
        self._is_item = np.ones(len(self.itemsets.counts), np.bool_)
        self._is_item[self._singles(hierarchy.groups if hierarchy else ())] = False

    def __call__(self, basket: Sequence[str], count: int | None) -> ListTable:
        """Items for a basket, best first, each with its rule."""
        found = {typed: find_items(typed, self.known, patterns=False) for typed in basket}
        rules, scores = self._ranked([name for names in found.values() for name in names])
        rules, names_of = rules[:count], self.itemsets.names_of
        figures = scores, rules.table.both, rules.table.left, rules.measure("lift")
        rows = [
            {
                "item": item,
                "score": score,
                "because": f"{', '.join(left)} → {item} ({both:,} of {holders:,} baskets, lift {lift:.2f})",
                "if": left,
                "confidence": both / holders,
                "lift": lift,
            }
            for (item,), left, score, both, holders, lift in zip(
                names_of(rules.right), names_of(rules.left), *(column.tolist() for column in figures), strict=False
            )
        ]
        notes = [not_found(typed, self.known, self.itemsets.min_count) for typed in found if not found[typed]]
        if not rows:
            notes.append(f"No rule with a lift above 1 leads from these items at {threshold_in_force(self.itemsets)}.")
        return ListTable(rows, ["item", "score", "because"], "item").noting(*notes)

    def evaluate(self, baskets: Sequence[Sequence[str]], count: int = 10) -> ListTable:
        """Hide one item of each basket, and see whether it is among the first `count` recommended from the rest."""
        trials = [sorted(set(basket)) for basket in baskets if len(set(basket)) > 1]
        if not trials:
            raise RulestreamError("there is no basket of two or more items to score on")
        trials, random = trials[:: -(-len(trials) // MOST_TRIALS)], np.random.default_rng(0)
        singles, counts = self.itemsets.singles, self.itemsets.counts
        items = (singles[name] for name in sorted(singles) if self._is_item[singles[name]])
        popular = sorted(items, key=lambda single: -counts[single])
        ranks: dict[str, list[float]] = {"rules": [], "rules, then most popular": [], "most popular": []}
        for basket in trials:
            hidden = singles.get(basket.pop(random.integers(len(basket))), -1)
            held, by_rules = set(self._singles(basket)), self._ranked(basket)[0].right[:count].tolist()
            by_popularity = [single for single in popular[: count + len(held)] if single not in held]
            lists = by_rules, list(dict.fromkeys(by_rules + by_popularity)), by_popularity
            for found, offered in zip(ranks.values(), lists, strict=True):
                found.append(offered.index(hidden) + 1 if hidden in offered[:count] else np.inf)
        return ListTable(
            {
                "method": method,
                "baskets": len(trials),
                "top": count,
                "hit_rate": float(np.isfinite(found).mean()),
                "mrr": float(np.reciprocal(found, dtype=np.float64).mean()),
            }
            for method, found in ranks.items()
        )

    def _ranked(self, basket: Sequence[str]) -> tuple[Rules, Floats]:
        groups = [group for name in basket for group in self._hierarchy.above(name)] if self._hierarchy else []
        rules, scores = self._recommend(self._singles([*basket, *groups]))
        wanted = self._is_item[rules.right]
        return rules[wanted], scores[wanted]

    def _singles(self, names: Iterable[str]) -> list[int]:
        return [self.itemsets.singles[name] for name in names if name in self.itemsets.singles]
