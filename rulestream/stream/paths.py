"""Paths to nested fields, such as `order.lines[].sku`, where `[]` stands for each element of a list.

The value that a path leads to becomes a field of the record, under the path as its name. So a format looks up a path
as it does any other field, and a field that really has dots in its name is still found.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import orjson

from rulestream.errors import UsageError
from rulestream.stream.records import TooLarge
from rulestream.stream.values.names import column_name

Fields = dict[str, Any]
Steps = tuple[str | int, ...]

MOST_CELLS = 2_000_000
"""In all the rows that one record becomes."""
MOST_HINTS = 30

_PATH = re.compile(r"\.|\[(\*|\d*)\]")
_EACH = re.compile(r"\[\*?\]")
_STEP = re.compile(r"\[(\d{1,9})\]|((?:(?!\[\d{1,9}\])[^.])+)")
_MISSING: Any = object()


def is_path(name: str) -> bool:
    return bool(_PATH.search(name))


def root_of(name: str) -> str:
    """The field at the top of a record in which a path starts."""
    return _PATH.split(name)[0]


class Paths:
    """The paths among the names of some fields. Those through lists are read in step, so they must share them."""

    def __init__(self, names: Sequence[str]) -> None:
        self.roots = set(map(root_of, names))
        legs = {name: list(map(_steps, _EACH.split(name))) for name in names if is_path(name)}
        deepest = max(legs, key=lambda name: len(legs[name]), default="")
        self._lists = legs[deepest][:-1] if legs else []
        """The steps to the first list, from its elements to the second, and so on."""
        self._ends: list[dict[str, Steps]] = [{} for _ in range(len(self._lists) + 1)]
        """For each number of lists, the paths through so many, each with its steps after the last."""
        for name, (*lists, end) in legs.items():
            if str(lists).lower() != str(self._lists[: len(lists)]).lower():
                raise UsageError(f"the paths {name!r} and {deepest!r} lead through different lists")
            self._ends[len(lists)][name] = end

    def __bool__(self) -> bool:
        return any(self._ends)

    def rows(self, record: Any) -> list[Any]:
        """The record once for each element of its list, as a flat export of the same data would have it."""
        fields, (columns, count) = self._single_fields(record), self._columns(record)
        if not (fields or columns):
            return [record]
        own = record if type(record) is dict else {}
        if self._lists:  # a list or an object that every row carried would be checked again in each
            own = {name: value for name, value in own.items() if type(value) not in (list, dict)}
        if count * len(fields := own | fields) > MOST_CELLS:
            raise ValueError(
                TooLarge(f"its lists make {count * len(fields):,} cells, and a record may have {MOST_CELLS:,}")
            )
        rows = [fields.copy() for _ in range(count)]
        for name, values in columns.items():
            for row, value in zip(rows, values, strict=True):
                row[name] = None if value is _MISSING else value
        return rows

    def with_lists(self, record: Any) -> Any:
        """The record, with a list of values for each path through a list. A null or a missing value is a blank."""
        fields = self._single_fields(record)
        for name, values in self._columns(record)[0].items():
            fields[name] = ["" if value is None or value is _MISSING else value for value in values]
        return (record if type(record) is dict else {}) | fields if fields else record

    def _single_fields(self, record: Any) -> Fields:
        return {name: found for name, steps in self._ends[0].items() if (found := _at(record, steps)) is not _MISSING}

    def _columns(self, record: Any) -> tuple[dict[str, list[Any]], int]:
        """The number of innermost elements, and each path's value for each. A path that no element has is left out."""
        columns, elements = dict[str, list[Any]](), [record]
        for steps, ends in zip(self._lists, self._ends[1:], strict=True):
            lists = [_elements(_at(element, steps)) for element in elements]
            for name, values in columns.items():
                columns[name] = [value for value, inner in zip(values, lists, strict=True) for _ in inner]
            elements = lists[0] if len(lists) == 1 else list(chain.from_iterable(lists))
            for name, end in ends.items():
                values = _at_each(elements, end)
                if not values or values[0] is not _MISSING or values.count(_MISSING) < len(values):
                    columns[name] = values
        return columns, len(elements)


def flattened(record: Fields) -> Fields:
    """The record with the fields of each object in it under their paths, such as `address.city`."""
    if dict not in map(type, record.values()):
        return record
    flat: Fields = {}
    for name, value in record.items():
        inner = flattened(value) if type(value) is dict else None
        flat |= {name: value} if inner is None else {f"{name}.{field}": cell for field, cell in inner.items()}
    return flat


def fields_hint(record: Any) -> str:
    """The end of a message about a missing field: the paths that do lead somewhere in this record."""
    paths = ", ".join(islice(filter(None, _paths_in(record, "")), MOST_HINTS))
    return f"; its fields are {paths:.400}" if paths else ""


def _paths_in(value: Any, path: str) -> Iterator[str]:
    if type(value) is dict:
        for name, inner in value.items():
            yield from _paths_in(inner, f"{path}.{name}" if path else name)
    elif type(value) is list:
        yield from _paths_in(next(iter(value), None), f"{path}[]")
    else:
        yield path


def _steps(text: str) -> Steps:
    return tuple(int(index) if index else name for index, name in _STEP.findall(text))


def _at_each(values: list[Any], steps: Steps) -> list[Any]:
    if len(steps) == 1 and type(step := steps[0]) is str:
        try:
            return [value[step] for value in values]
        except (KeyError, TypeError):
            pass
    return [_at(value, steps) for value in values]


def _at(value: Any, steps: Sequence[str | int]) -> Any:
    for place, step in enumerate(steps):
        if type(value) is not dict or step not in value:
            return _search(value, steps[place:])
        value = value[step]
    return value


def _search(value: Any, steps: Sequence[str | int]) -> Any:
    """The slow way, for a null, an index, and a name that has dots or is in another letter case."""
    value, step = embedded_json(value), steps[0]
    if value is None:
        return None
    if type(value) is list and type(step) is int:
        return _at(value[step], steps[1:]) if step < len(value) else None
    if type(value) is dict:
        fields = {column_name(name): inner for name, inner in value.items()}
        for count in range(1, len(steps) + 1):
            if (name := column_name(".".join(map(str, steps[:count])))) in fields:
                return _at(fields[name], steps[count:])
    return _MISSING


def _elements(value: Any) -> list[Any]:
    """Converters from XML write a list of one as that element alone."""
    value = embedded_json(value)
    return value if type(value) is list else [] if value is None else [value]


def embedded_json(value: Any) -> Any:
    """A database's JSON column often arrives as text."""
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            pass
    return value
