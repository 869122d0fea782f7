"""Lines of delimited text into rows: finding the delimiter and the header, and surviving a stray quote."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rulestream.stream.records import MOST_MESSAGE_BYTES
from rulestream.stream.rows import Header, TextRow

Delimiter = str | None
"""None stands for any run of white space."""

csv.field_size_limit(max(csv.field_size_limit(), MOST_MESSAGE_BYTES))

_ENDS_IN_NUMBER = re.compile(r"(^|\s)\d[\d.,/:-]*\s*$")


class Split(NamedTuple):
    """Lines split into rows."""

    rows: list[TextRow]
    starts: Sequence[int]
    """The index of the line on which each row starts."""
    problems: dict[int, str]
    """Why a line cannot be read, by its index."""
    used: int
    """The lines consumed. The rest hold the start of a quoted cell that later lines may close."""
    unclosed: int | None = None
    """The first line whose quote is still open at the end of the file."""


def split_rows(lines: list[str], delimiter: Delimiter, more: bool = False) -> Split:
    if delimiter is None:
        return Split(list(map(str.split, lines)), range(len(lines)), {}, len(lines))
    rows, starts, misquoted, unclosed, line = [], [], [], [], 0
    while line < len(lines):
        base, rest = line, map(lines.__getitem__, range(line, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                rows.append(row)
                starts.append(line)
                line = base + reader.line_num
        except csv.Error:
            if base + reader.line_num == len(lines):
                if more:
                    break
                unclosed.append(line)
            if delimiter == "\t":  # plain TSV has no quoting
                rows.append(lines[line].rstrip("\n").split("\t"))
                starts.append(line)
            else:
                misquoted.append(line)
            line += 1
    return Split(rows, starts, dict.fromkeys(misquoted, "its quotes do not pair up"), line, min(unclosed, default=None))


def is_blank(row: TextRow) -> bool:
    return not (row and (row[0].strip() or "".join(row).strip()))


def find_delimiter(lines: list[str], suffix: str) -> Delimiter:
    """The delimiter that makes a table, or else splits the most lines. The comma, a decimal mark too, is last."""
    if suffix == ".dat":
        return None
    if suffix in (".tsv", ".tab") and any("\t" in line for line in lines):
        return "\t"

    widths = {delimiter: Counter(map(len, split_rows(lines, delimiter).rows)) for delimiter in "\t;|,"}
    for least in (len(lines), len(lines) // 2 + 1):  # a list in a cell may have a delimiter of its own
        for delimiter, counts in widths.items():
            if any(width > 1 and count >= least for width, count in counts.items()):
                return delimiter

    def lines_split(delimiter: str) -> int:
        return widths[delimiter].total() - widths[delimiter][1]

    best = max(widths, key=lines_split)
    # A name may hold a semicolon or a bar, so one that seldom splits a line is no delimiter.
    if lines_split(best) > (len(lines) / 10 if best in ";|" else 0):
        return best
    return {".csv": ",", ".tsv": "\t", ".tab": "\t"}.get(suffix)


def find_header(rows: list[TextRow], columns: Sequence[str]) -> int | None:
    """The first row that holds these columns or, given none, that is about as full as the rows below it."""
    if columns:
        holds = (all(header.find(name) is not None for name in columns) for header in map(Header, rows))
        return next((index for index, found in enumerate(holds) if found), None)
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    if not any(filled):
        return None
    usual = Counter(filter(None, reversed(filled))).most_common(1)[0][0]
    full = [index for index, cells in enumerate(filled) if cells >= max(usual - 1, min(usual, 3))]
    # A title that holds the delimiter can look full, but it tends to hold a date or a number too.
    numberless = (index for index in full[:4] if not any(map(_ENDS_IN_NUMBER.search, rows[index])))
    # A header's names do not come again below it, as a first row's values may.
    return next((i for i in numberless if i == full[0] or _is_unique(rows[i], rows[i + 1 :])), full[0])


def _is_unique(row: TextRow, others: list[TextRow]) -> bool:
    return not any(cell and cell == other for below in others for cell, other in zip(row, below, strict=False))
