"""The answers to many questions at once, in which each row has the number of its question."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from rulestream.errors import UsageError
from rulestream.models.arguments import as_basket
from rulestream.models.results import ListTable, Table, plural
from rulestream.rules.suggestions import did_you_mean, nearest


class Answer(ListTable):
    """Recommendations. Seeking a name like an unknown one takes far longer than they do, so it waits for the notes."""

    unknown: Sequence[str] = ()
    known: Collection[str] = ()
    remarks: Sequence[str] = ()

    @cached_property
    def notes(self) -> Sequence[str]:  # type: ignore[override]
        return [*(f"The model does not know {self.hint(typed)}" for typed in self.unknown), *self.remarks]

    def hint(self, typed: str) -> str:
        return f"{typed!r}{did_you_mean(nearest(typed, self.known))}"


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
    with_unknown, example = 0, ""
    for number, basket in enumerate(baskets):
        if basket is not None:
            answer = recommend(_items(number, basket))
            if isinstance(answer, Answer) and answer.unknown:
                with_unknown, example = (
                    with_unknown + 1,
                    example or f"query {number} has {answer.hint(answer.unknown[0])}",
                )
            yield numbered(number, answer)
    notes = [f"Unknown items were passed over in {plural(with_unknown, 'basket')}: {example}"] if example else []
    yield ListTable([], ["query", *recommend([]).columns], "item").noting(*notes)


def _items(number: int, basket: Any) -> list[str]:
    """A basket may also be an object with `items`, as in a message."""
    items = basket.get("items") if isinstance(basket, Mapping) else basket
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise UsageError(f'query {number} is not a list of items, such as ["tea", "jam"] in JSON: {basket!r:.100}')
    return as_basket(items)
