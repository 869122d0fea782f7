"""The answers to many questions at once, in which each row has the number of its question."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from rulestream.errors import UsageError
from rulestream.models.arguments import as_basket
from rulestream.models.results import ListTable, Table, plural


def numbered(number: int, answer: Table) -> ListTable:
    table = ListTable(({"query": number, **row} for row in answer.head(None)), ["query", *answer.columns], answer.noun)
    table.main_columns = ["query", *(answer.main_columns or answer.columns)]
    return table


def joined(tables: Iterable[Table]) -> Table:
    first, *_ = parts = list(tables)
    whole = ListTable((row for part in parts for row in part.head(None)), first.columns, first.noun)
    return whole.noting(*(note for part in parts for note in part.notes))


def recommendations(recommend: Callable[[list[str]], Table], baskets: Iterable[Any]) -> Iterator[Table]:
    """A table for each basket, and then an empty one with the notes on all. None takes a number and is not answered."""
    if isinstance(baskets, str | Mapping) or not isinstance(baskets, Iterable) or hasattr(baskets, "columns"):
        raise UsageError(f"a batch is a list of baskets, each a list of items; not {baskets!r:.100}")
    answered = without_rules = 0
    for number, basket in enumerate(baskets):
        if basket is not None:
            answer = numbered(number, recommend(_items(number, basket)))
            answered, without_rules = answered + 1, without_rules + (not any(answer["if"]))
            yield answer
    note = f"No rule applies to {without_rules:,} of {plural(answered, 'basket')}, which got the most popular items."
    yield ListTable([], ["query", *recommend([]).columns], "item").noting(*([note] if without_rules else []))


def _items(number: int, basket: Any) -> list[str]:
    """A basket may also be an object with `items`, as in a message."""
    items = basket.get("items") if isinstance(basket, Mapping) else basket
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise UsageError(f"query {number} is not a list of items: {basket!r:.100}")
    return as_basket(items)
