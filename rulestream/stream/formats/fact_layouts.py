"""Where the parts of a fact lie in the rows of a file: under a known header, or in order where there is no header."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from rulestream.errors import AmbiguousFileError, RulestreamError
from rulestream.stream.files.delimited import find_header
from rulestream.stream.files.file import SURVEY_LINES, File
from rulestream.stream.formats import samples
from rulestream.stream.formats.headings import PARTS, FactNames, Heading, find_heading, heading_of, is_heading_word
from rulestream.stream.rows import Header, TextRow

DIRECTION = "direction of the edge"
"""Our name for a column that says whether an edge is directed."""

_EDGE_DETAILS = frozenset(["", "id", "weight", "value", "time", "timestamp", "date", "confidence", "document", "score"])
_GEPHI_TYPES = frozenset(["directed", "undirected", "mixed"])
_CONFIDENCE = re.compile(r"|0?[.,]\d+([eE]-\d+)?|[01]([.,]0*)?|\d([.,]\d+)?[eE]-\d+|[\d.,]+ ?%")
_FEW_PREDICATES = 10
_HEADER_TOLERANCE = 0.01
"""A first row that shares no name with the others may be a fact, if more than this share of them share none."""


class FactLayout(NamedTuple):
    header: Header
    """The columns under our names."""
    own: Header | None = None
    """The file's own header, if it has one."""
    predicate: str | None = None
    """That of every fact, where no column holds it."""
    full_stops: bool = False
    """Whether each object has a full stop after it, as in AMIE's files."""

    def own_names(self, *ours: str) -> list[str]:
        """The file's names for those of these columns that it has."""
        return [self.own.names[place] for place in map(self.header.find, ours) if self.own and place is not None]


def fact_layout(file: File, names: FactNames, notes: set[str]) -> FactLayout:
    if not (rows := file.sample_rows()):
        return FactLayout(Header([*PARTS, "confidence"]))
    if heading := find_heading(rows, names):
        return _under(heading, file, names, notes)
    if any(names.columns) or file.header or list(map(Header(rows[0]).find, PARTS)).count(None) == 1:
        raise _unknown_header(file, names)
    return _in_order(file, names)


def edge_heading(rows: Sequence[TextRow], names: FactNames) -> Heading | None:
    """A heading that leaves no doubt: it has a predicate, or nothing that could be one."""
    if heading := find_heading(rows, names):
        heading = _with_direction(heading, rows, names)
        if heading.has_predicate or names.constant or not _other_columns(heading, rows):
            return heading
    return None


def likeliest_places(columns: Sequence[Sequence[str]]) -> tuple[int, int, int]:
    """The two columns that share the most names are the ends. The predicate is between them, or the least varied."""
    variety = [len(set(column)) for column in columns]
    textual = [place for place, column in enumerate(columns) if any(map(str.isalpha, "".join(column[:20])))]
    places = textual if len(textual) > 2 else range(len(columns))

    def fit(pair: tuple[int, int]) -> tuple[int, int]:
        return len(set(columns[pair[0]]) & set(columns[pair[1]])), min(variety[pair[0]], variety[pair[1]])

    subject, object = max(combinations(places[:20], 2), key=fit)
    others = [place for place in places if place not in (subject, object)]
    return (
        subject,
        min(others, key=lambda place: (not subject < place < object, variety[place] < 2, variety[place])),
        object,
    )


def is_in_order(columns: Sequence[Sequence[str]]) -> bool:
    """Whether the second of three columns can be predicates: not if it is far more varied than another that could."""
    subjects, predicates, objects = columns
    kinds = len(set(predicates))
    if kinds > 2 * len(set(objects)) and (kinds > _FEW_PREDICATES or samples.share_names(predicates, subjects)):
        return False
    return kinds <= 2 * len(set(subjects)) or not samples.share_names(
        predicates, objects
    )  # rows may be sorted by subject


def _under(heading: Heading, file: File, names: FactNames, notes: set[str]) -> FactLayout:
    if not (whole := edge_heading(rows := file.sample_rows(), names)):
        others = _other_columns(_with_direction(heading, rows, names), rows)
        likeliest = min(others, key=lambda name: len(_values(rows, heading.own, name)))
        problem = (
            f"{file.name} has no column 'predicate'; `predicate` names another, and `predicate='=knows'` gives all one"
        )
        raise AmbiguousFileError(problem, {"predicate": likeliest})
    predicate = None if whole.has_predicate else names.constant
    if not (whole.has_predicate or predicate):
        predicate = own_predicate(file, notes)
    return FactLayout(_with_score(whole.standard, file), whole.own, predicate)


def own_predicate(file: File, notes: set[str]) -> str:
    notes.add("A file with no predicates gives its own name to all its facts; `predicate='=knows'` gives another.")
    return Path(file.name).name.partition(".")[0]


def _with_score(header: Header, file: File) -> Header:
    """A score is a confidence if it is never outside 0 to 1."""
    scores = _values(file.sample_rows(), header, "score") if header.find("confidence") is None else set()
    numbers = [float(text) for cell in scores if (text := cell.replace(",", ".")).replace(".", "", 1).isdecimal()]
    if not numbers or len(numbers) < len(scores - {"score", ""}) or max(numbers) > 1:
        return header
    return Header(["confidence" if name.lower() == "score" else name for name in header.names], header.delimiter)


def _with_direction(heading: Heading, rows: Sequence[TextRow], names: FactNames) -> Heading:
    """Gephi's column Type says whether an edge is directed, and its Label may be empty."""
    own = heading.own
    if not (types := _values(rows, own, "type") - {"type"}) or not types <= _GEPHI_TYPES:
        return heading
    renamed = {"type": DIRECTION, "label": "" if _values(rows, own, "label") <= {"label", ""} else "label"}
    rest = heading_of(Header([renamed.get(name.lower(), name) for name in own.names]), names)
    return heading._replace(standard=rest.standard) if rest else heading


def _values(rows: Sequence[TextRow], header: Header, column: str) -> set[str]:
    place = header.find(column)
    return {row[place].strip().lower() for row in rows if place is not None and place < len(row)}


def _other_columns(heading: Heading, rows: Sequence[TextRow]) -> list[str]:
    """Those that could hold predicates. Neo4j's properties do not, nor do measurements."""
    if any(":START_ID" in name for name in heading.own.names):
        return []
    known = {*_EDGE_DETAILS, *PARTS, DIRECTION, "subject_type", "object_type"}
    others = [
        own for own, ours in zip(heading.own.names, heading.standard.names, strict=True) if ours.lower() not in known
    ]
    return [name for name in others if not any(map(samples.is_fraction, _values(rows, heading.own, name)))]


def _unknown_header(file: File, names: FactNames) -> RulestreamError:
    rows = file.sample_rows(SURVEY_LINES)
    header, *rows = rows[find_header(rows, []) or 0 :]
    found = Header(header)
    has = f"it has {', '.join(found.names):.300}"
    if absent := [column for column in names.columns.values() if found.find(column) is None]:
        return RulestreamError(f"{file.name} has no column {absent[0]!r}; {has}")
    unnamed = [part for part in PARTS if found.find(part) is None and not getattr(names, part)]
    problem = f"{file.name} has no column {', '.join(map(repr, unnamed))}; {has}"
    if len(header) < len(PARTS):
        return AmbiguousFileError(problem, {"subject": header[0], "object": header[-1], "predicate": "=related_to"})
    likeliest = [found.names[place] for place in likeliest_places(samples.columns_of(rows, len(header)))]
    taken = {found.find(names.columns.get(part, part)) for part in PARTS}
    free = [name for name in likeliest if found.find(name) not in taken]
    options = dict(zip(unnamed, free, strict=False))
    if len(unnamed) == len(PARTS):
        problem += ". If that line is a fact, add `columns=subject,predicate,object` instead"
    return AmbiguousFileError(problem, options)


def _in_order(file: File, names: FactNames) -> FactLayout:
    if file.skip is None:
        _skip_preamble(file)
    rows = file.sample_rows(SURVEY_LINES)
    if rows and _is_header(rows):
        raise _unknown_header(file, names)
    width = samples.usual_width([samples.filled(row) for row in rows])
    columns = samples.columns_of([row for row in rows if len(row) >= width], width)
    if width == 2 and names.constant:
        return FactLayout(Header(["subject", "object"]), predicate=names.constant)
    before, after = _around(columns)
    parts = columns[len(before) :][: len(PARTS)]
    if len(rows) >= samples.LEAST_ROWS and width > 1 and (width != len(before + after) + 3 or not is_in_order(parts)):
        problem = f"{file.name} has no header, and its columns do not seem to be a subject, a predicate and an object"
        raise AmbiguousFileError(problem, positional_options(columns))
    objects = parts[2][:-1] or parts[2] if len(parts) > 2 else []  # the last may be half written
    stop = "." if len(objects) >= samples.LEAST_ROWS else " ."
    full_stops = bool(objects) and all(object.endswith(stop) for object in objects)
    header = Header([*before, *PARTS, *(after or ["confidence"] * ("confidence" not in before))])
    return FactLayout(header, full_stops=full_stops)


def positional_options(columns: Sequence[Sequence[str]]) -> dict[str, str]:
    """The likeliest names for the columns of a file that has no header."""
    if len(columns) < len(PARTS):
        return {"columns": "subject,object", "predicate": "=related_to"}
    names = dict(zip(likeliest_places(columns), PARTS, strict=True))
    return {"columns": ",".join(names.get(place, "") for place in range(len(columns)))}


def triple_columns(columns: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """The three columns that are left beside an index, a confidence or a full stop; or nothing."""
    before, after = _around(columns)
    return columns[len(before) :][: len(PARTS)] if len(columns) == len(before + after) + len(PARTS) else []


def _around(columns: Sequence[Sequence[str]]) -> tuple[list[str], list[str]]:
    """Names for any column before the three of a fact, and for any after them."""
    if len(columns) <= len(PARTS):
        return [], []
    after = [""] if set(columns[-1]) == {"."} else ["confidence"] if _are_confidences(columns[-1]) else []
    if len(columns) == len(PARTS) + len(after):
        return [], after
    return [""] if samples.counts_up(columns[0]) else ["confidence"] if _are_confidences(columns[0]) else [], after


def _are_confidences(cells: Sequence[str]) -> bool:
    return sum(map(bool, map(_CONFIDENCE.fullmatch, cells))) > len(cells) / 2


def _skip_preamble(file: File) -> None:
    """Comments, and a header that only numbers the columns."""
    rows = file.sample_rows()
    above = samples.leading_comments(rows)
    if skipped := above + samples.is_numbered_header(rows[above:]):
        file.skip = file.line_of_row(skipped)


def _is_header(rows: Sequence[TextRow]) -> bool:
    first = samples.filled(rows[0])
    if len(first) < 2 or len(first) < samples.usual_width(list(map(samples.filled, rows))):
        return False  # a title, which is rejected as a row
    if not set(first).isdisjoint(cell.strip() for row in rows[1:] for cell in row):
        return False
    return sum(map(is_heading_word, first)) > 1 or samples.stands_apart(rows, _HEADER_TOLERANCE)
