"""The settings that say how to read records."""

import re
from dataclasses import dataclass

from rulestream.stream.values.names import column_name
from rulestream.stream.values.numbers import DecimalMark
from rulestream.stream.values.times import DateOrder
from rulestream.stream.windows import Window

_FACT_COLUMNS = ("subject", "predicate", "object", "undirected")
_MONEY = ("price", "quantity")
_NOT_FOR_FACTS = ("ignore", "target", "cuts", "gap", *_MONEY, "by")
UNUSED = {
    "baskets": _FACT_COLUMNS,
    "long": _FACT_COLUMNS,
    "events": _FACT_COLUMNS,
    "sequences": (*_FACT_COLUMNS, "cuts", "ignore", *_MONEY, "by"),
    "table": (*_FACT_COLUMNS, "item", *_MONEY),
    "documents": (*_NOT_FOR_FACTS, "undirected"),
    "triples": _NOT_FOR_FACTS,
}
"""The settings that mean nothing to a format, and are refused with it."""


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    """Reading records"""

    format: str | None = None
    """What a record is. It may be left out where the file leaves no doubt."""
    window: str | None = None
    """The records that count: all, a number of records, or a span of event time such as 7d."""
    key: list[str] | None = None
    """The column or field that names a row's basket or document. Repeat it for a compound key."""
    item: str | None = None
    """The column or field that holds the item or event."""
    time: str | None = None
    """The column or field that holds the event time."""
    price: str | None = None
    """The column or field with an item's unit price, or without a quantity its line's total. Rules gain a value."""
    quantity: str | None = None
    """The column or field with the number of units. A negative one is a return."""
    by: str | None = None
    """The column or field that names a basket's segment, such as its store or country."""
    subject: str | None = None
    """The column or field that holds a fact's subject."""
    predicate: str | None = None
    """The column or field that holds a fact's predicate; or the one predicate of all facts, as in '=knows'."""
    object: str | None = None
    """The column or field that holds a fact's object."""
    undirected: bool | None = None
    """For triples: each states its fact in both directions."""
    gap: str | None = None
    """A key's basket or sequence ends after a pause of more than this. Default: 30m for events, else none."""
    where: list[str] | None = None
    """Learn only the rows that pass a test such as 'Quantity>0'. Repeat it for several."""
    target: str | None = None
    """The class to learn rules for: column=value, an item, or a column of several classes; for sequences, an event or
    'not EVENT'. 'none' removes it."""
    ignore: list[str] | None = None
    """A column of a table to leave out; for class rules, also an item. Repeat it for several; 'none' forgets them."""
    cuts: list[str] | None = None
    """For tables: your own cut points, as in age=18,65; zip=none keeps each value. Repeat it for several columns."""
    dates: DateOrder | None = None
    """Whether 03/04/2026 has the day or the month first."""
    decimal: DecimalMark | None = None
    """Whether 1,234 has a decimal comma, or a comma between thousands."""
    ignore_case: bool | None = None
    """Merge names that differ only by letter case."""

    @property
    def named_fields(self) -> list[str]:
        """The fields that options name. Each may be a path to a nested field."""
        tested = [re.split("[<>=]|!=", test)[0].strip() for test in self.where or ()]
        parts = [name for name in (self.subject, self.predicate, self.object) if name and not name.startswith("=")]
        sales = self.price, self.quantity, self.by
        return [name for name in (*(self.key or ()), self.item, self.time, *sales, *parts, *tested) if name]

    def ignores(self, column: str) -> bool:
        """Whether `ignore` names a column, or an object that it lies in."""
        return any(f"{column}.".startswith(f"{column_name(name)}.") for name in self.ignore or ())

    @property
    def pause(self) -> str | None:
        """The gap in force: only events have one."""
        return (self.gap or "30m") if self.format == "events" else None

    @property
    def needs_times(self) -> bool:
        return Window.parse(self.window).span is not None
