"""Which rules to show: the user's thresholds, and the flaws that keep a rule out of a plain list."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, get_args

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.naming import find_items, not_found
from rulestream.rules.association.rules import Rules, derive
from rulestream.rules.association.templates import Groups, Template
from rulestream.rules.measures import at_least, at_most

Flaw = Literal["misleading", "redundant", "insignificant", "explained"]
FLAWS: tuple[Flaw, ...] = get_args(Flaw)

Test = Callable[[Rules], Bools]


@dataclass(frozen=True, kw_only=True)
class RuleFilter:
    all: bool = False
    keep: Sequence[Flaw] = ()
    open: Sequence[str] = ()
    min_confidence: float = 0
    min_lift: float | None = None
    min_importance: float | None = None
    min_support: float | None = None
    max_support: float | None = None
    min_count: int | None = None
    min_size: int | None = None
    max_size: int | None = None
    if_: Sequence[str] = ()
    then: Sequence[str] = ()
    negative: bool = False
    max_then: int = 1
    significance: float = 0.05
    groups: Groups = field(default_factory=dict)
    templates: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("min_confidence", "min_support", "max_support", "significance"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise UsageError(f"`{name}` is a share from 0 to 1, not {getattr(self, name)}")

    def select(self, itemsets: Itemsets) -> tuple[Rules, Counter[str]]:
        """The rules as a plain list, which takes no account of basket size, and how many each test removed."""
        parts, removed, candidates = [], Counter[str](), 0
        tests = list(self._tests(itemsets))
        for rules in self.candidates(itemsets):
            candidates += len(rules)
            for reason, test in tests:
                rules = _passing(rules, test(rules), reason, removed)
            parts.append(rules)
        if self._hides("insignificant"):
            # Bonferroni's correction, over every candidate, so that narrowing the view never changes a verdict.
            level = self.significance / max(candidates, 1)
            for place, rules in enumerate(parts):  # a part at a time, as the test takes 200 bytes a rule
                parts[place] = _passing(rules, rules.without_giants().significant(level), "insignificant", removed)
        return Rules.join(itemsets, parts), +removed

    @property
    def folds(self) -> bool:
        """Whether this asks for the default view, with a row for each bundle."""
        return not self.all and not self.keep

    @property
    def bounds_rules(self) -> bool:
        """Whether it has a threshold or a template, beside any items that it names."""
        bounds = (name for name in vars(self) if name.startswith(("min_", "max_")) or name in ("templates", "exclude"))
        return any(getattr(self, name) != getattr(type(self), name) for name in bounds)

    def within_bounds(self, rules: Rules) -> tuple[Ints, Counter[str]]:
        """The rows of the rules that meet the thresholds, whatever their flaws, and how many each removed."""
        rows, removed = np.arange(len(rules)), Counter[str]()
        for reason, test in self._bounds(rules.itemsets):
            passing = test(rules)
            rules, rows = _passing(rules, passing, reason, removed), rows[passing]
        return rows, +removed

    def _hides(self, flaw: Flaw) -> bool:
        return not self.all and flaw not in self.keep

    def candidates(self, itemsets: Itemsets) -> Iterator[Rules]:
        least = itemsets.min_count
        for rules in derive(itemsets, self.max_then or len(itemsets)):
            if not self.negative:
                yield rules
                continue
            yield rules[rules.table.both >= least]
            negated = rules.negation()
            is_single = itemsets.sizes[rules.right] == 1
            yield negated[is_single & (negated.table.both >= least) & (rules.table.right >= least)]

    def _tests(self, itemsets: Itemsets) -> Iterator[tuple[str, Test]]:
        yield from self._bounds(itemsets)
        if self._hides("misleading"):
            yield "misleading", lambda rules: rules.without_giants().table.positively_correlated()
        if self._hides("redundant"):
            yield "redundant", lambda rules: rules.without_giants().productive()

    def _bounds(self, itemsets: Itemsets) -> Iterator[tuple[str, Test]]:
        yield from self._shape_tests(itemsets)
        bounds: dict[str, Callable[[float, Rules], Bools]] = {
            "min_size": lambda size, rules: itemsets.sizes[rules.both] >= size,
            "max_size": lambda size, rules: itemsets.sizes[rules.both] <= size,
            "min_count": lambda count, rules: rules.table.both >= count,
            "min_support": lambda share, rules: at_least(rules.table.both, itemsets.counts[:1], share),
            "max_support": lambda share, rules: at_most(rules.table.both, itemsets.counts[:1], share),
            "min_confidence": lambda share, rules: at_least(rules.table.both, rules.table.left, share),
            "min_lift": lambda lift, rules: rules.table.lift_at_least(lift),
            "min_importance": lambda importance, rules: rules.measure("importance") >= importance,
        }
        for name, within in bounds.items():
            if (bound := getattr(self, name)) != getattr(RuleFilter, name):
                yield f"`{name}={bound}`", partial(within, bound)
        if itemsets.giants and not self.all:  # giants that hold two rare items would make a confident rule of them
            confident = partial(bounds["min_confidence"], self.min_confidence)
            yield f"`min_confidence={self.min_confidence}`", lambda rules: confident(rules.without_giants())

    def _shape_tests(self, itemsets: Itemsets) -> Iterator[tuple[str, Test]]:
        if self.if_:
            holding = [itemsets.how_many(singles_named(itemsets, [typed])) > 0 for typed in self.if_]
            fits = np.all(holding, axis=0)
            yield "`if_`", lambda rules: fits[rules.left]
        if self.then:
            wanted = itemsets.how_many(singles_named(itemsets, self.then)) > 0
            yield "`then`", lambda rules: wanted[rules.right]
        included = [Template(text, self.groups, itemsets) for text in self.templates]
        excluded = [Template(text, self.groups, itemsets) for text in self.exclude]
        if included:
            yield "`templates`", lambda rules: _matching(included, rules)
        if excluded:
            yield "`exclude`", lambda rules: ~_matching(excluded, rules)

    def unknown_items(self, itemsets: Itemsets) -> list[str]:
        """A remark on each item asked for that is in no itemset."""
        unknown = (typed for typed in (*self.if_, *self.then, *self.open) if not find_items(typed, itemsets.singles))
        return [not_found(typed, itemsets.singles, itemsets.min_count) for typed in unknown]


def singles_named(itemsets: Itemsets, typed: Sequence[str]) -> list[int]:
    return [itemsets.singles[name] for text in typed for name in find_items(text, itemsets.singles)]


def _matching(templates: Sequence[Template], rules: Rules) -> Bools:
    return np.asarray(np.any([template.matches(rules) for template in templates], axis=0))


def _passing(rules: Rules, passing: Bools, reason: str, removed: Counter[str]) -> Rules:
    kept = rules[passing]
    removed[reason] += len(rules) - len(kept)
    return kept
