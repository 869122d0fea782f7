"""Where the items lie in the rows of a basket file: in a column each, as a list in one cell, or one to a cell."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import NamedTuple

from rulestream.stream.formats import samples
from rulestream.stream.formats.samples import filled, plain
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.values.lists import bracketed_items, is_bracketed, separator_in
from rulestream.stream.values.numbers import is_number

_ITEM = "(item|product|article|sku|good|purchase)"
_KEY = "(order|invoice|transaction|trans|txn|basket|receipt|ticket|bill|cart|session|member|customer|user|case)"
ITEMS_NAME = re.compile(
    rf"{_ITEM}s?(list|names?|ids?|sets?|purchased|bought)?|listof{_ITEM}s?(ids)?|(transaction|basket)s?"
)
KEY_NAME = re.compile(rf"|unnamed0|index|id|tid|{_KEY}(id|no|nr|num|number|key)?")
"""Both are for names as `plain` spells them."""

_NUMBERED_ITEM = re.compile(rf"{_ITEM}s?(no|id)?(\d{{1,5}})")
_ID = re.compile(r"(\D*)(\d{1,18})")
_ANSWERS = frozenset(["yes", "y", "no", "n"])
_PRESENT = frozenset(["1", "1.0", "true", "t", "x", "yes", "y"])
_ABSENT = frozenset(["", "0", "0.0", "false", "f", "?", "nan", "na", "n/a", "no", "n"])
_MARKS = _PRESENT | _ABSENT
_PLAIN_MARKS = frozenset(["", "0", "1", "true", "false"])
_PADDING = frozenset(["NaN", "nan", "NA"])
_MOST_HEADERS, _MOST_SPARE_WIDTH = 2, 10
_MOVING = 1.1
"""Names that are in more columns than this, on average, do not keep to one."""
_MARKED_COLUMNS = 0.6
"""The share of a matrix's columns that hold marks, at the least."""
_LEAST_NUMBERED_ROWS = 20
"""It takes so many to tell the numbers of the rows from items that are numbers too."""


class BasketLayout(NamedTuple):
    items: Callable[[TextRow], TextRow]
    """A row's items. A `ValueError` rejects it."""
    name: str
    header: Header | None = None
    is_certain: bool = True
    """False if the rows would serve as well for a table."""
    column: str | None = None
    """The one that holds lists."""


def basket_layout(
    rows: Sequence[TextRow], item: str | None = None, others: Collection[str] = ()
) -> BasketLayout | None:
    """The layout that starts at the first row, unless every cell is an item. `others` are columns with no items."""
    if not (rows and rows[0]):
        return None
    if item:
        return _named_lists(rows, item)
    header = Header(rows[0])
    unread = {place for place in map(header.find, others) if place is not None}
    body = [row for row in rows[1:] if row != rows[0]]
    if len(rows) - len(body) > _MOST_HEADERS:  # the first row is a basket that is often bought
        return _lines_of_lists(rows) or _column_of_lists(rows) or _after_ids(rows)
    layout = _matrix(header, body, unread) or _lines_of_lists(rows) or _column_of_lists(rows)
    return layout or _item_columns(header, body, unread) or _after_ids(rows)


def are_baskets(rows: Sequence[TextRow]) -> bool:
    """Whether the rows are filled from the left with different names, which do not keep to a column."""
    lists = [[cell for cell in filled(row) if cell not in _PADDING] for row in rows]
    pairs = zip(rows, lists, strict=True)
    tidy = sum(len(set(cells)) == len(cells) and filled(row[: len(cells)]) == cells for row, cells in pairs)
    names, placed = set(chain(*lists)), {pair for cells in lists for pair in enumerate(cells)}
    if tidy < samples.NEARLY_ALL * len(rows) or any(map(samples.is_fraction, names)):
        return False
    is_ragged = len(set(map(len, lists))) > (1 if len(rows) < samples.LEAST_ROWS else 2)
    return is_ragged or len(placed) > _MOVING * len(names)


def holds_lists(cells: Sequence[str]) -> bool:
    return _splitter(cells) is not None


def _matrix(header: Header, body: Sequence[TextRow], unread: set[int]) -> BasketLayout | None:
    """A column for each item, beside any ids. With quantities, answers or other columns, it may as well be a table."""
    names = header.names
    if not body or samples.usual_width(body) != len(names) or _MARKS.issuperset(map(str.lower, names)):
        return None
    columns = dict(enumerate(samples.columns_of(body, len(names))))
    values = {place: _usual_values(cells) for place, cells in columns.items() if place not in unread and names[place]}
    values = {
        place: some for place, some in values.items() if some <= _MARKS or not _is_id(names[place], columns[place])
    }
    places = [place for place, some in values.items() if all(map(is_number, some - _MARKS))]
    marks, items = set[str]().union(*map(values.__getitem__, places)), {names[place].lower() for place in places}
    are_marks = marks & _ABSENT and marks - _ABSENT and (len(body) >= samples.LEAST_ROWS or marks <= _PLAIN_MARKS)
    used = sum(bool(values[place] - _ABSENT) for place in places)
    if (
        not are_marks
        or len(items) < max(len(places), 2, _MARKED_COLUMNS * len(values))
        or used <= len(values) - len(places)
    ):
        return None
    if any(map(is_number, items)) and (marks - _MARKS or "" in marks or len(body) < samples.LEAST_ROWS):
        return None  # the first row is a basket of numbered items
    if any(not name.isdecimal() for name in set(map(str.lower, filled(names))) & set[str]().union(*values.values())):
        return None  # or of items that come again

    def marked(row: TextRow) -> TextRow:
        cells = header.fit(row)
        return [names[place] for place in places if cells[place] != "0" and _is_present(cells[place])]

    others = [names[place] for place in values.keys() - places]
    name = "a column for each item" + (f" but {', '.join(sorted(others)):.100}" if others else "")
    return BasketLayout(marked, name, header, marks <= _MARKS - _ANSWERS and not others)


def _usual_values(cells: Sequence[str]) -> set[str]:
    """A column's values, without a few stray words among marks, which cost only their rows."""
    values = set(map(str.lower, set(cells)))
    words = {value for value in values - _MARKS if not value.isdecimal()}
    is_stray = words and values - words - {""} and sum(cell.lower() in words for cell in cells) <= len(cells) / 20
    return values - words if is_stray and values - words <= _MARKS else values


def _is_present(cell: str) -> bool:
    if (mark := cell.strip().lower()) in _MARKS:
        return mark in _PRESENT
    if not is_number(mark):
        raise ValueError(f"it has {cell!r:.100} where an item is marked as present or absent")
    return not mark.startswith("-") and bool(mark.strip("0.,"))


def _is_id(name: str, cells: Sequence[str]) -> bool:
    is_unique = len(set(cells)) == len(cells) >= samples.LEAST_ROWS
    return bool(KEY_NAME.fullmatch(plain(name))) or samples.counts_up(cells) or (is_unique and not is_number(cells[0]))


def _lines_of_lists(rows: Sequence[TextRow]) -> BasketLayout | None:
    """Lists in brackets, which were split at their commas since they are not in quotes."""
    whole = rows[:-1] or rows  # the last may be half written
    if not all(is_bracketed(",".join(row)) and (len(row) == 1 or not is_bracketed(row[0])) for row in whole):
        return None
    return BasketLayout(lambda row: bracketed_items(",".join(row)), "a list to a line")


def _splitter(cells: Sequence[str], is_only_column: bool = False) -> Callable[[str], TextRow] | None:
    """What makes the items of each cell, if they hold lists."""
    cells = [cell for cell in cells if cell.strip()]
    if sum(map(is_bracketed, cells)) > len(cells) / 2:
        return bracketed_items
    separator = separator_in(cells, is_only_column)
    return None if separator is None else lambda cell: cell.split(separator)


def _in_column(header: Header, place: int, split: Callable[[str], TextRow], is_certain: bool = True) -> BasketLayout:
    name = header.names[place]
    return BasketLayout(lambda row: split(header.fit(row)[place]), f"lists in {name}", header, is_certain, name)


def _named_lists(rows: Sequence[TextRow], item: str) -> BasketLayout | None:
    """Without brackets or separators, white space parts codes, and a name stays whole."""
    if (place := (header := Header(rows[0])).find(item)) is None:
        return None
    cells = [row[place] for row in rows[1:] if place < len(row)]
    are_codes = all(any(map(str.isdecimal, word)) for cell in cells for word in cell.split())
    return _in_column(header, place, _splitter(cells) or (str.split if are_codes else lambda cell: [cell]))


def _column_of_lists(rows: Sequence[TextRow]) -> BasketLayout | None:
    header = Header(rows[0])
    if any(filled(row[len(header.names) :]) for row in rows):
        return None
    columns = dict(enumerate(samples.columns_of(rows[1:] or rows, len(header.names))))
    columns = {place: cells for place, cells in columns.items() if any(cells)}
    if not (
        found := {place: split for place, cells in columns.items() if (split := _splitter(cells, len(columns) == 1))}
    ):
        return None
    named = [place for place in found if ITEMS_NAME.fullmatch(plain(header.names[place]))]
    place = (named or list(found))[0]
    first, split, others = header.names[place], found[place], [cells for at, cells in columns.items() if at != place]
    is_alone = len(others) <= 1 and all(len(set(ids)) == len(ids) for ids in others)
    if split is bracketed_items:
        is_header = not is_bracketed(first)
    else:
        is_header = bool(others) and len(split(first)) == 1 and not any(first in cell for cell in columns[place])
    if named or is_header:
        return _in_column(header, place, split, len(found) == 1 and (bool(named) or is_alone))
    return BasketLayout(lambda row: split(header.fit(row)[place]), "a list in a cell") if is_alone else None


def _item_columns(header: Header, body: Sequence[TextRow], unread: set[int]) -> BasketLayout | None:
    """A header such as `size,item 1,item 2`, `TID,items` or `0,1,2`; or any that has the columns to pass over."""
    names, width = list(map(plain, header.names)), len(header.names)
    is_keyed = width > 1 and bool(KEY_NAME.fullmatch(names[0])) and len({row[0] for row in body}) == len(body)
    places = (numbered := _numbered_items(names)) or [
        p for p in range(width) if p not in (unread or ({0} if is_keyed else ()))
    ]
    if not (unread or samples.is_numbered_header([header.cells, *body])):
        is_apart = set(filled([header.names[place] for place in places])).isdisjoint(chain(*map(filled, body)))
        is_apart = is_apart and not any(_NUMBERED_ITEM.fullmatch(plain(cell)) for cell in chain(*body[:20]))
        is_giant_basket = width > _MOST_SPARE_WIDTH * max(map(len, body), default=0)
        if not ((numbered or (is_keyed and names[0])) and is_apart) or is_giant_basket:
            return None

    def items(row: TextRow) -> TextRow:
        cells = [row[place] for place in places if place < len(row)] + row[width:]
        return [cell for cell in cells if cell.strip() not in _PADDING]

    baskets = list(map(items, body))
    are_words = not all(map(is_number, filled(list(chain(*baskets[:20])))))
    says_items = numbered or any(map(ITEMS_NAME.fullmatch, names[1:2])) or names[-1].isdecimal()
    is_ragged = len(set(map(len, map(filled, baskets)))) > 1
    is_certain = bool(numbered and are_words) or (
        are_baskets(baskets) and bool(says_items or (is_ragged and are_words))
    )
    return BasketLayout(items, "an item to a cell", header, is_certain)


def _numbered_items(names: Sequence[str]) -> list[int]:
    """The places of columns such as `item 1` and `item 2`, if they are numbered from 0 or 1 without a gap."""
    numbers = {int(found[3]): place for place, found in enumerate(map(_NUMBERED_ITEM.fullmatch, names)) if found}
    is_whole = len(numbers) > 1 and min(numbers) <= 1 and max(numbers) - min(numbers) == len(numbers) - 1
    return [numbers[number] for number in sorted(numbers)] if is_whole else []


def _after_ids(rows: Sequence[TextRow]) -> BasketLayout | None:
    """Rows with no header that start with an id, their number of items, or both."""
    baskets, first = list(map(filled, rows[:-1])), 0
    while len(baskets) >= samples.LEAST_ROWS - 1 and all(len(basket) > first for basket in baskets):
        rests = [basket[first + 1 :] for basket in baskets]
        items = list(chain(*(rest[1:] for rest in rests) if _start_with_sizes(rests) else rests))
        leading = [basket[first] for basket in baskets]
        if not (_start_with_sizes([basket[first:] for basket in baskets]) or _are_ids(leading, items)):
            break
        first += 1
    if not first:
        return None
    is_certain = are_baskets([basket[first:] for basket in baskets])
    return BasketLayout(lambda row: row[first:], f"items from column {first + 1}", None, is_certain)


def _start_with_sizes(rows: Sequence[TextRow]) -> bool:
    return len(set(map(len, rows))) > 1 and all(row[:1] == [str(len(row) - 1)] for row in rows)


def _are_ids(cells: Sequence[str], items: Sequence[str]) -> bool:
    """Ids rise, as in 1, 2, 3 or T100, T200, and look unlike the items."""
    found = [match for match in map(_ID.fullmatch, cells) if match]
    numbers, prefixes = [int(match[2]) for match in found], {plain(match[1]) for match in found}
    if len(found) < len(cells) or len(prefixes) > 1 or numbers != sorted(set(numbers)) or len(set(items)) == len(items):
        return False
    if prefix := prefixes.pop():
        return prefix == "t" or bool(KEY_NAME.fullmatch(prefix))
    is_numbered = samples.counts_up(cells) and len(cells) >= _LEAST_NUMBERED_ROWS
    return is_numbered or not any(map(str.isdecimal, items))
