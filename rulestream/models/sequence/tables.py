"""Sequential rules as a table, and which of them to show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from rulestream.errors import UsageError
from rulestream.models.arguments import parse_options
from rulestream.models.association.tables import RuleQuery, RuleTable, threshold_in_force
from rulestream.rules.association.filtering import Test
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.naming import not_found
from rulestream.rules.association.rules import Rules
from rulestream.rules.sequential.patterns import Patterns
from rulestream.rules.sequential.rules import OWN_MEASURES, SequentialRules

WHAT = "a sequences model"


@dataclass(frozen=True, kw_only=True)
class SequenceQuery(RuleQuery):
    """A rule is misleading if order does not explain its last step, or if it does not foretell the outcome."""

    min_confidence: float = 0.4

    @classmethod
    def of(cls, options: dict[str, Any], patterns: Patterns) -> "SequenceQuery":
        """A sign of a rare outcome is worth reading at any confidence."""
        given = {name: value for name, value in options.items() if value is not None}
        query = parse_options(cls, ({"min_confidence": 0} if patterns.outcome else {}) | given, WHAT)
        if query.negative:
            raise UsageError("`negative` does not apply to sequences; learn with `target='not EVENT'`")
        if query.max_then != 1:
            raise UsageError("a sequential rule has one event on the right, so `max_then` does not apply")
        return query

    def candidates(self, itemsets: Itemsets) -> Iterator[Rules]:
        assert isinstance(itemsets, Patterns)
        yield SequentialRules.of(itemsets)

    def _tests(self, itemsets: Itemsets) -> Iterator[tuple[str, Test]]:
        yield from RuleQuery._tests(replace(self, all=True), itemsets)
        tests: dict[Any, Any] = {
            "misleading": SequentialRules.plausible,
            "redundant": lambda rules: rules.by_occasion().productive(),
        }
        yield from ((flaw, test) for flaw, test in tests.items() if self._hides(flaw))


class SequenceRuleTable(RuleTable):
    """`delay` is in seconds. `probability`, for an outcome, allows for the sequences that may yet reach it."""

    durations = ("delay",)
    own_measures = (*RuleTable.own_measures, *OWN_MEASURES)

    def __init__(self, rules: Rules, hidden: Counter[str], query: RuleQuery = RuleQuery()) -> None:  # noqa: B008
        super().__init__(rules, hidden, query)
        assert isinstance(rules.itemsets, Patterns)
        self._outcome = rules.itemsets.outcome
        self.columns = tuple(dict.fromkeys([*self.columns, "delay", *(["probability"] if self._outcome else [])]))

    def _column(self, name: str, rows: Any) -> Any:
        values = super()._column(name, rows)
        if name == "delay" and (values != values).any():
            return [None if delay != delay else delay for delay in values.tolist()]
        return values

    def _left_out(self) -> Iterator[str]:
        patterns = self.rules.itemsets
        if len(self) or self.hidden:
            yield from super()._left_out()
            if self._outcome and not len(self) and self.hidden["misleading"]:
                yield f"A misleading rule makes {self._outcome!r} no likelier than chance and length explain."
        elif self._outcome in patterns.singles:
            yield f"No rules: nothing that precedes {self._outcome!r} reaches {threshold_in_force(patterns)}."
        elif self._outcome:
            yield f"No rules. {not_found(self._outcome, patterns.singles, patterns.min_count)}"
            yield "An outcome counts once in a sequence. `gap` cuts long ones, and `watch` counts each time it comes."
        else:
            yield f"No rules: no event follows another at {threshold_in_force(patterns)}."


def rule_table(patterns: Patterns, options: dict[str, Any]) -> RuleTable:
    query = SequenceQuery.of(options, patterns)
    if query.open:
        raise UsageError("no sequential rule is folded under another, so `open` does not apply")
    table = SequenceRuleTable.of(patterns, query)
    if query.top is not None and query.top < 1:
        raise UsageError("`top` takes a number of rules, from 1")
    return table if query.top is None else table.top(query.top)
