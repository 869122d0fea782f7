"""Which format the rows of a delimited file or a sheet seem to be in."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rulestream.stream.files.delimited import find_header
from rulestream.stream.files.file import SURVEY_LINES, File
from rulestream.stream.formats import samples
from rulestream.stream.formats.basket_layouts import KEY_NAME, BasketLayout, are_baskets, holds_lists
from rulestream.stream.formats.baskets import layout_in
from rulestream.stream.formats.fact_layouts import (
    edge_heading,
    is_in_order,
    likeliest_places,
    positional_options,
    triple_columns,
)
from rulestream.stream.formats.headings import PARTS, FactNames, heading_of
from rulestream.stream.formats.sequences import is_xes
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.numbers import is_number

ANY = ("table", "long", "events", "sequences", "baskets", "triples", "documents")
ITEM_NAME = re.compile(r"(item|product|article|stock)s?(name|description|id|code|no)?|sku|description|movie(id)?|title")

_EVENT_NAME = re.compile(r"(event|action|activity|page)(name|type)?")
_ID_NAME = re.compile(r".+id")
_ANY_NAME = re.compile(r".*(name|item|product|description)")
_TIME_NAME = re.compile(r".*(time|timestamp|date)|ts")
_MOST_EDGE_COLUMNS = 5
_MOST_FACT_COLUMNS = 6
"""With more, rows from one place to another may as well be a table of trips or payments."""
_LEAST_EDGES = 50
"""So many different lines of the same few words, and none of another length, are likelier edges than baskets."""
_RECTANGULAR = 0.7
"""The share of a table's rows that have its usual width, at the least."""
_UNIQUE, _REPEATING = 0.98, 0.8
"""The different values in a column, as a share of its rows: the least for ids, and the most for predicates."""
_NO_HEADER = "has no header, so `columns` must name its columns, unless each line is a basket, as `format=baskets` says"


class Guess(NamedTuple):
    formats: Sequence[str]
    """Those that the records could be in, the likeliest first."""
    options: Mapping[str, str] | None = None
    """If there is doubt: what the likeliest needs besides its name."""
    doubt: str = "could be read in several ways"


def guess_rows(file: File, given: InputSettings) -> Guess:
    if not (rows := file.sample_rows()):
        return Guess(())
    if is_xes(rows):
        return Guess(("sequences", *ANY))
    heading = edge_heading(rows, names := FactNames.of(given))
    if heading and (any(names) or heading.own.find("start") is None):  # a start is more often a time or a place
        has_documents = heading.standard.find("document") is not None
        is_wide = len(heading.own.names) > _MOST_FACT_COLUMNS and heading.own.find("from") is not None
        formats = ("documents", "triples") if has_documents else ("triples", "documents")
        return Guess((*formats, "table"), {} if is_wide else None)
    top = 0 if file.header else samples.leading_comments(rows) or find_header(rows, []) or 0
    survey = file.sample_rows(SURVEY_LINES)[top:]
    is_numbered, header = samples.is_numbered_header(survey), Header(survey[0])
    width, alike = Counter(map(len, survey)).most_common(1)[0]
    is_ragged = alike < _RECTANGULAR * len(survey) or width == 1 or len(survey) < min(3, len(rows))
    has_header = bool(file.header) or (not (is_ragged or is_numbered) and _is_header(survey, given.target))
    columns = [] if is_ragged else samples.columns_of(survey[has_header or is_numbered :], width)
    if not has_header and (parts := triple_columns(columns)) and are_triples(parts, file.delimiter == "\t"):
        return Guess(("triples", *ANY))
    layout, _ = layout_in(file)
    has_target = given.target and header.find(given.target) is not None
    if layout and layout.is_certain and not (has_target and layout.header):
        return Guess(("baskets", *ANY) if layout.header else ("baskets", "sequences", "triples"))
    if width == 1:
        return Guess(("baskets", *ANY))
    if is_ragged or (file.delimiter is None and not _may_be_edges(file, survey)):
        return Guess(("baskets", "sequences", "triples"))
    if not (has_header or is_numbered):
        return _without_header(survey, columns)
    return _under_header(survey, columns, layout, given, is_declared=file.is_exact)


def _under_header(
    survey: Sequence[TextRow],
    columns: Sequence[Sequence[str]],
    layout: BasketLayout | None,
    given: InputSettings,
    is_declared: bool,
) -> Guess:
    """Rows that may be padded baskets, or have lists in a column, leave doubt. ARFF declares its own to be a table."""
    if len(set(map(len, map(samples.filled, survey[1:])))) > 2 and not layout and are_baskets(survey[1:]):
        return Guess(("baskets", *ANY), {})
    if (as_table := guess_table(survey)).options and not given.item:
        return as_table
    header, name = Header(survey[0]), given.item or (layout.column if layout else None)
    place = header.find(name) if name and not (given.target or is_declared) else None
    if place is not None and place < len(columns) and holds_lists(columns[place]):
        return Guess(("baskets", *ANY), {"item": header.names[place]})
    return as_table


def guess_table(rows: Sequence[TextRow]) -> Guess:
    """Rows under a header are a table, unless they look like events, the lines of orders, or edges."""
    header, body = Header(rows[0]), rows[1:]
    if None not in map(header.find, ("key", "time", "event")):
        return Guess(("events", *ANY))
    columns = dict(zip(header.names, samples.columns_of(body, len(header.names)), strict=True))

    def named(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in columns if name and pattern.fullmatch(samples.plain(name))]

    keys = [name for name in named(KEY_NAME) if len(set(columns[name])) < _UNIQUE * len(body)]
    keys.sort(key=_is_of_a_buyer)
    items, events, times = named(ITEM_NAME), named(_EVENT_NAME), named(_TIME_NAME)
    if keys and not (items or _is_of_a_buyer(keys[0])):
        items = [name for name in named(_ANY_NAME) if not _is_of_a_buyer(name)]
    items.sort(key=lambda name: all(any(map(str.isdecimal, cell)) for cell in columns[name][:20]))  # words before codes
    if keys and events and times:
        return Guess(("events", *ANY), {"key": keys[0], "item": events[0], "time": times[0]})
    if keys and (items or events or len(columns) == 2):
        item = next(name for name in (*items, *events, *columns) if name != keys[0])
        return Guess(("long", *ANY), {"key": keys[0], "item": item})
    names, cells = list(columns), list(columns.values())
    if len(names) == 2 and len(named(_ID_NAME)) == 2:
        return Guess(("long", *ANY), {"key": names[0], "item": names[1]})
    if len(names) > 2 and (heading := heading_of(header, FactNames())) and header.find("start") is None:
        ends = {part: header.names[heading.standard[part]] for part in ("subject", "object")}
        others = [name for name in names if name not in ends.values()]
        predicate = next((name for name in others if not _are_numbers(columns[name])), "=related_to")
        return Guess(("triples", *ANY), {**ends, "predicate": predicate})
    if len(PARTS) <= len(names) <= _MOST_EDGE_COLUMNS and _is_edge_list(cells):
        return Guess(("triples", *ANY), dict(zip(PARTS, map(names.__getitem__, likeliest_places(cells)), strict=True)))
    return Guess(ANY)


def _is_of_a_buyer(column: str) -> bool:
    return column.lower().startswith(("member", "customer", "user"))


def are_triples(columns: Sequence[Sequence[str]], has_tabs: bool) -> bool:
    """Whether the middle column has words that are no entities, and the other two share entities or tabs part them."""
    subjects, predicates, objects = columns
    rows = len(set(zip(*columns, strict=True)))
    if not (rows >= max(samples.LEAST_ROWS, len(subjects) / 10) and is_in_order(columns)) or _are_numbers(predicates):
        return False
    are_linked = not set(subjects).isdisjoint(objects) and len(set(predicates)) < _REPEATING * rows
    return not samples.share_names(predicates, [*subjects, *objects]) and (has_tabs or are_linked)


def _is_header(rows: Sequence[TextRow], target: str | None) -> bool:
    """Whether the first row has names that never come again, above numbers or above values that do."""
    first, body = rows[0], [row for row in rows if row != rows[0]]
    columns = samples.columns_of(body, len(first))
    pairs = [(name.strip(), column) for name, column in zip(first, columns, strict=True) if name.strip()]
    if any(name in column for name, column in pairs) or not body:
        return False
    if target and Header(first).find(target.partition("=")[0]) is not None:
        return True
    is_over_numbers = any(_are_numbers(column) and not is_number(name) for name, column in pairs)
    return is_over_numbers or samples.stands_apart([first, *body], tolerance=0.1)


def _may_be_edges(file: File, rows: Sequence[TextRow]) -> bool:
    is_even = len(widths := set(map(len, rows[1:-1]))) == 1 and widths.pop() <= _MOST_EDGE_COLUMNS
    return (
        file.suffix != ".dat"
        and is_even
        and len(set(map(tuple, rows))) >= max(_LEAST_EDGES, samples.NEARLY_ALL * len(rows))
    )


def _without_header(rows: Sequence[TextRow], columns: Sequence[Sequence[str]]) -> Guess:
    width, sizes = len(columns), set(map(len, map(samples.filled, rows)))
    if are_baskets(rows) and (width > _MOST_EDGE_COLUMNS or len(sizes) > 1):
        return Guess(("baskets", "sequences", "triples"))
    if width == 2 and len(set(columns[0])) < len(rows) and not samples.share_names(*columns):
        return Guess(("long", *ANY), {"columns": "basket,item", "key": "basket", "item": "item"}, _NO_HEADER)
    is_reordered = width == len(PARTS) and are_triples([columns[place] for place in likeliest_places(columns)], True)
    if is_reordered or (width <= _MOST_EDGE_COLUMNS and _is_edge_list(columns, may_be_numbers=True)):
        return Guess(("triples", *ANY), positional_options(columns), _NO_HEADER)
    if are_baskets(rows) or len(rows) < samples.LEAST_ROWS:
        return Guess(("baskets", *ANY), {})
    return Guess(ANY, {"columns": samples.numbered_names(width)}, _NO_HEADER)


def _is_edge_list(columns: Sequence[Sequence[str]], may_be_numbers: bool = False) -> bool:
    """Whether two columns share many names, which are neither a few answers nor measurements."""
    subject, _, object = likeliest_places(columns) if len(columns) > 2 else (0, None, 1)
    names = {*columns[subject], *columns[object]} - {""}
    are_measured = _are_numbers(columns[subject]) and not (may_be_numbers and all(map(str.isdecimal, names)))
    return len(names) > 10 and not are_measured and samples.share_names(columns[subject], columns[object])


def _are_numbers(column: Sequence[str]) -> bool:
    cells = samples.filled(list(column))[:20]
    return sum(map(is_number, cells)) > len(cells) / 2
