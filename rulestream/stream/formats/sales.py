"""What `price`, `quantity` and `by` add to the records of any format of baskets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulestream.stream.batches import Baskets
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.money import AmountReader
from rulestream.stream.values.names import column_name
from rulestream.stream.values.numbers import NumberReader, spell_number


class SaleFields:
    """The columns or fields that the settings name. It is false if they name none."""

    def __init__(self, settings: InputSettings, read_number: NumberReader) -> None:
        self.named = [column_name(name or "") for name in (settings.price, settings.quantity, settings.by)]
        self.price, self.quantity, self.by = self.named
        self.money = [column for column in (self.price, self.quantity) if column]
        self.columns = list(filter(None, self.named))
        self.amount = AmountReader(self.price, self.quantity, read_number)

    def __bool__(self) -> bool:
        return bool(self.columns)

    def segment(self, value: Any) -> str:
        if isinstance(value, list | dict):
            raise ValueError(f"its {self.by} should be text or a number, not a list or an object")
        if isinstance(value, bool):
            return str(value).lower()
        if value is None or value != value:
            return ""
        return spell_number(value) if isinstance(value, float) else str(value).strip()

    def lines(self, items: Sequence[Any], prices: Any, quantities: Any) -> tuple[list[Any], list[float]]:
        """The items of a whole basket that were bought or returned, and what each comes to."""
        if not self.money:
            return list(items), []
        columns = [[None] * len(items) if values is None else values for values in (prices, quantities)]
        for name, values in zip((self.price, self.quantity), columns, strict=True):
            if not isinstance(values, list | tuple | np.ndarray) or len(values) != len(items):
                raise ValueError(f"its {name} should be a list with a number for each of its {len(items):,} items")
        lines = [
            (item, amount) for item, amount in zip(items, map(self.amount, *columns), strict=True) if amount is not None
        ]
        return [item for item, _ in lines], [amount for _, amount in lines]

    def add_to(self, batch: Baskets, amounts: Sequence[float], segments: Sequence[str], notes: set[str]) -> Baskets:
        """The batch with an amount for each item and a segment for each basket, as far as those were asked for."""
        batch = replace(
            batch,
            amounts=np.array(amounts, np.float64) if self.money else None,
            segments=list(segments) if self.by else None,
        )
        notes.update(self._notes(batch))
        return batch

    def _notes(self, batch: Baskets) -> list[str]:
        notes = []
        if batch.amounts is not None and (batch.amounts < 0).any():
            notes.append("Returns and discounts were taken off the same item in their basket, or else left out.")
        if batch.amounts is not None and len(batch.amounts) and np.isnan(batch.amounts).all():
            notes.append(f"Some records have no {self.price} at all.")
        if batch.segments and not any(batch.segments):
            notes.append(f"Records with no {self.by} are in no segment.")
        if batch.keys and batch.segments:
            stated = {pair for pair in zip(batch.keys, batch.segments, strict=True) if pair[1]}
            if len(stated) > len({key for key, _ in stated}):
                notes.append(
                    f"Some rows share a key but differ in {self.by}, and a basket takes the first that it has. "
                    f"If each {self.by} numbers its own baskets, add `key={self.by}`."
                )
        return notes
