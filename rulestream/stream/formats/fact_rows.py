"""A fact from a row of a delimited file."""

from collections.abc import Sequence

from rulestream.errors import RulestreamError
from rulestream.stream.facts import Fact
from rulestream.stream.files.file import File
from rulestream.stream.formats.fact_checks import as_claimed, looks_like_verdicts, truth_of
from rulestream.stream.formats.fact_layouts import FactLayout
from rulestream.stream.formats.fact_messages import FACT_FIELDS, READ_FIELDS, check_lengths
from rulestream.stream.records import MissingField
from rulestream.stream.rows import Header, TextRow, unprotected
from rulestream.stream.values.numbers import NumberReader


class FactColumns:
    def __init__(self, layout: FactLayout, notes: set[str], is_exact: bool) -> None:
        header, self._full_stops, self._is_exact = layout.header, layout.full_stops, is_exact
        self._places, self._predicate = [find_column(header, name) for name in FACT_FIELDS], layout.predicate or ""
        self._negated, self._verdict, self._notes = header.find("negated"), header.find("verdict"), notes
        self.has_verdicts = self._verdict is not None
        self._is_our_output = self.has_verdicts or header.find("probability") is not None

    def fact(self, row: TextRow) -> Fact:
        cells = ["" if place is None else row[place].strip() for place in self._places]
        cells[1] = self._predicate if self._places[1] is None else cells[1]
        if self._full_stops:
            cells[2] = cells[2].removesuffix(".").rstrip()
        subject, predicate, object, subject_type, object_type, confidence = cells
        if not (subject and predicate and object):
            raise ValueError(MissingField(f"its {FACT_FIELDS[cells.index('')]} is empty"))
        check_lengths(*cells)
        if self._is_our_output:
            subject, predicate, object = map(unprotected, cells[:3])
        fact = subject, predicate, object, subject_type or None, object_type or None, _confidence(confidence)
        if self._is_exact and self._negated is None:  # so that its names are not taken for pronouns
            return fact
        return as_claimed(fact, self._negated is not None and row[self._negated], self._notes)

    def verdict(self, row: TextRow) -> bool | None:
        return None if self._verdict is None else truth_of(row[self._verdict], "verdict")


def other_columns(header: Header, names: Sequence[str]) -> list[str]:
    """Those that are neither named nor read by `FactColumns`. Beside verdicts, they are for the reviewer to read."""
    known = {find_column(header, name) for name in (*names, *READ_FIELDS)}
    others = [name for place, name in enumerate(header.names) if name and place not in known]
    return others if header.find("verdict") is None else []


def verdict_header(file: File) -> Header | None:
    headers = [] if file.is_json else map(Header, file.sample_rows()[:10])
    return next((header for header in headers if None not in map(header.find, ("verdict", *FACT_FIELDS[:3]))), None)


def refuse_answers(file: File, layout: FactLayout, others: Sequence[str]) -> None:
    """Answers, or verdicts under another heading, would be stated as certain and would replace their documents."""
    header, rows = layout.header, [row for row in file.sample_rows() if not layout.own or row != layout.own.cells]
    for name in others:
        place = header[name]
        if looks_like_verdicts(name, (row[place] for row in rows if place < len(row))):
            raise RulestreamError(
                f"{file.name} has no column 'verdict', and its column {name!r:.100} seems to hold verdicts; "
                "name that column verdict, or remove it to learn every row as a stated fact"
            )
    if "probability" in map(str.lower, others) and header.find("confidence") is None:
        raise RulestreamError(
            f"{file.name} has a column 'probability', as a model's answers do, but no column 'verdict'; put yes or no "
            "under verdict, or name probability confidence to learn every row as a stated fact"
        )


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
