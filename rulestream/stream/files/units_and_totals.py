"""The rows that people add to a table for its readers, and that are no records: units and totals."""

import re
from collections.abc import Sequence

from rulestream.stream.rows import TextRow
from rulestream.stream.values.numbers import is_number

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)
_NO_NAME = re.compile(r"-*|\(.*\)|\[.*\]")
_ROWS_COMPARED = 20


def starts_with_units(rows: Sequence[TextRow]) -> bool:
    """Whether the first row has words or signs only above columns of numbers."""
    columns = [[cell for cell in cells if cell.strip()] for cells in zip(*rows[1:_ROWS_COMPARED], strict=False)]
    numeric = [len(cells) > 2 and all(map(is_number, cells)) for cells in columns]
    cells = [(cell.strip(), holds_numbers) for cell, holds_numbers in zip(rows[0], numeric, strict=False)]
    return any(cell and holds_numbers for cell, holds_numbers in cells) and all(
        not any(map(str.isdecimal, cell)) if holds_numbers else _NO_NAME.fullmatch(cell)
        for cell, holds_numbers in cells
    )


def ends_with_totals(rows: Sequence[TextRow]) -> bool:
    """Whether the last row is a word such as Total, which no other row holds, and then only numbers."""
    label, *rest = [cell for cell in rows[-1] if cell.strip()] or [""]
    return (
        bool(_TOTAL.fullmatch(label.strip()) and rest)
        and all(map(is_number, rest))
        and sum(label in row for row in rows) == 1
    )
