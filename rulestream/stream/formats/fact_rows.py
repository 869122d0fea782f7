"""A fact from a row of a delimited file."""

from collections.abc import Sequence

from rulestream.stream.facts import Fact
from rulestream.stream.formats.fact_messages import FACT_FIELDS, check_lengths
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.values.numbers import NumberReader


class FactColumns:
    def __init__(self, header: Header, names: Sequence[str] = FACT_FIELDS[:3]) -> None:
        """`names` are the header's own for the subject, the predicate and the object."""
        self._places = [find_column(header, name) for name in (*names, *FACT_FIELDS[3:])]

    def fact(self, row: TextRow) -> Fact:
        cells = ["" if place is None else row[place].strip() for place in self._places]
        subject, predicate, object, subject_type, object_type, confidence = cells
        if not (subject and predicate and object):
            raise ValueError(f"its {FACT_FIELDS[cells.index('')]} is empty")
        check_lengths(*cells)
        return subject, predicate, object, subject_type or None, object_type or None, _confidence(confidence)


def find_column(header: Header, name: str) -> int | None:
    places = (header.find(name.replace("_", between)) for between in ("_", " ", "-", ""))
    return next((place for place in places if place is not None), None)


def _confidence(cell: str) -> float | None:
    if not cell:
        return None
    # No confidence reaches a thousand, so a comma in one can only be a decimal mark.
    confidence = NumberReader()(cell.replace(",", "."))
    if confidence is None or not 0 <= confidence <= 1:
        raise ValueError(f"its confidence should be from 0 to 1, not {cell!r}")
    return confidence
