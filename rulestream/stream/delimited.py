"""Lines of delimited text into rows: finding the delimiter and the header, and surviving a stray quote."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from rulestream.stream.records import Header, Row

Delimiter = str | None
"""None stands for any run of white space."""


class Split(NamedTuple):
    rows: list[Row]
    starts: Sequence[int]
    """The index of the line on which each row starts."""
    misquoted: list[int]
    used: int
    """The lines consumed. The rest hold the start of a quoted cell that later lines may close."""


def split_rows(lines: list[str], delimiter: Delimiter, more: bool = False) -> Split:
    if delimiter is None:
        return Split(list(map(str.split, lines)), range(len(lines)), [], len(lines))
    rows, starts, misquoted, line = [], [], [], 0
    while line < len(lines):
        base, rest = line, map(lines.__getitem__, range(line, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                rows.append(row)
                starts.append(line)
                line = base + reader.line_num
        except csv.Error:
            if more and base + reader.line_num == len(lines):
                break
            if delimiter == "\t":  # plain TSV has no quoting
                rows.append(lines[line].rstrip("\n").split("\t"))
                starts.append(line)
            else:
                misquoted.append(line)
            line += 1
    return Split(rows, starts, misquoted, line)


def is_blank(row: Row) -> bool:
    return not (row and (row[0].strip() or "".join(row).strip()))


def find_delimiter(lines: list[str], suffix: str) -> Delimiter:
    """The delimiter that splits the most lines. Of equals, the comma comes last: it may be a decimal mark."""
    if suffix == ".dat":
        return None
    if suffix in (".tsv", ".tab") and any("\t" in line for line in lines):
        return "\t"

    def lines_split(delimiter: str) -> int:
        return sum(len(row) > 1 for row in split_rows(lines, delimiter).rows)

    best = max("\t;|,", key=lines_split)
    # A name may hold a semicolon or a bar, so one that seldom splits a line is no delimiter.
    if lines_split(best) > (len(lines) / 10 if best in ";|" else 0):
        return best
    return {".csv": ",", ".tsv": "\t", ".tab": "\t"}.get(suffix)


def find_header(rows: list[Row], columns: Sequence[str]) -> int | None:
    """The first row that holds these columns or, given none, that is about as full as the rows below it."""
    if columns:
        holds = (all(header.find(name) is not None for name in columns) for header in map(Header, rows))
        return next((index for index, found in enumerate(holds) if found), None)
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    with suppress(IndexError):
        usual = Counter(filter(None, reversed(filled))).most_common(1)[0][0]
        return next(index for index, cells in enumerate(filled) if cells >= max(usual - 1, min(usual, 3)))
    return None
