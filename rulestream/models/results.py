"""Results, the same for Python, the commands and HTTP: rows, best first, with notes for whoever asked."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from html import escape
from itertools import islice
from math import inf
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.searching import Search
from rulestream.report import parts
from rulestream.report.parts import Content, Figures
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.ties import tied

if TYPE_CHECKING:
    import pandas

    from rulestream.report.document import Plot

Row = dict[str, Any]

CHUNK_ROWS = 20_000
PAGE_ROWS = 20
PLOTTED = ("probability", "score", "hit_rate", "weight", "confidence", "count")


def json_ready(row: Mapping[str, Any]) -> Row:
    """JSON has no infinity, and orjson would write it as null, which here means undefined."""
    return {name: str(value) if value in (inf, -inf) else value for name, value in row.items()}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def label_field(name: str) -> str:
    return f"{name}_label"


def shown(row: Mapping[str, Any], name: str) -> Any:
    """A field as people should see it: its label, if the row has one."""
    return row.get(label_field(name), row.get(name))


def atom(fact: Mapping[str, Any]) -> str:
    """A fact for people to read. An entity that is not known is a question mark."""
    return f"{shown(fact, 'predicate')}({shown(fact, 'subject') or '?'}, {shown(fact, 'object') or '?'})"


class Text(str):
    """A result for another program to read."""

    notes: Sequence[str]

    def __new__(cls, text: str, notes: Sequence[str] = ()) -> Self:
        self = super().__new__(cls, text)
        self.notes = notes
        return self


class Table(ABC):
    """`table[0]` is a row, `table[:5]` some rows, and `table["name"]` a column."""

    columns: Sequence[str] = ()
    main_columns: Sequence[str] = ()
    """The columns that a terminal shows, if not all."""
    durations: Sequence[str] = ()
    """The columns that hold seconds, which a terminal shows in a unit that suits each."""
    plotted: Sequence[str] = ()
    """The columns that `plot` draws as bars, if not the first of `PLOTTED` that it has."""
    noun = "row"
    notes: Sequence[str] = ()
    """What was left out, or why nothing was found."""
    total = 0
    """How many rows there would be without a limit, if that is more than are here."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def head(self, count: int | None = PAGE_ROWS) -> Iterator[Row]:
        """The first rows as dicts, or all of them for None."""

    def noting(self, *notes: str) -> Self:
        self.notes = [*self.notes, *notes]
        return self

    def mapped(self, change: Callable[[Row], Row]) -> "ListTable":
        """The same table with each row changed."""
        table = ListTable(map(change, self.head(None)), self.columns, self.noun).noting(*self.notes)
        table.total, table.main_columns = self.total, self.main_columns
        return table

    def narrowed_to(self, rows: Sequence[Row]) -> "Table":
        """A table that has these rows of ours, and perhaps others. One of millions finds them without a search."""
        return self

    def folded(self, rows: Sequence[Row]) -> list[Row]:
        """Those of these rows, and perhaps others, that stand under one of ours, each with that one as `under`."""
        return []

    def found(self, search: Search) -> "Table":
        """The rows that a search finds."""
        return ListTable(filter(search.finds, self.head(None)), self.columns, self.noun).noting(*self.notes)

    def for_page(self) -> Content:
        """The first rows, for a report's file."""
        rows = list(map(json_ready, self.head(parts.MOST_RULES)))
        columns = parts.columns(rows, list(dict.fromkeys(name for row in rows for name in row)))
        return {"columns": columns, "total": self.total or len(self), "notes": self.notes}

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(list(self.head(None)), columns=None if len(self) else self.columns)

    def plot(self, *columns: str) -> "Plot":
        """Charts for a notebook: those of the report, or else the first rows as bars of some columns of numbers."""
        from rulestream.report.document import plot

        return plot(plural(len(self), self.noun), self._bars(columns) if columns else self._figures())

    def _figures(self) -> Figures:
        return self._bars(self.plotted or [name for name in PLOTTED if name in self.columns][:1])

    def _bars(self, columns: Sequence[str]) -> Figures:
        rows = list(self.head())
        numeric = [name for name in self.columns if all(isinstance(row.get(name), Real | None) for row in rows)]
        if not set(columns := columns or numeric[-1:]) <= set(numeric) or not columns:
            raise UsageError(f"a plot needs a column of numbers; this table has {', '.join(numeric) or 'none'}")
        labels = [_label(row, [name for name in self.columns if name not in numeric] or self.columns) for row in rows]
        return Figures({"labels": labels, "bars": parts.columns(rows, columns)}, [parts.ASSETS / "bars.js"])

    def __repr__(self) -> str:
        return "\n".join([f"<{plural(len(self), self.noun)}>", *map(str, self.head(5))])

    def _repr_html_(self) -> str:
        def line(tag: str, values: Iterable[Any]) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(_cell(value))}</{tag}>' for value in values)}</tr>"

        rows = "".join(line("td", map(row.get, self.columns)) for row in self.head())
        return f"<table><caption>{plural(len(self), self.noun)}</caption>{line('th', self.columns)}{rows}</table>"


class ListTable(list[Any], Table):
    """Rows that are all at hand."""

    def __init__(self, rows: Iterable[Any] = (), columns: Sequence[str] = (), noun: str | None = None) -> None:
        super().__init__(rows)
        self.columns = columns or self.columns or [name for row in self.head(1) for name in row]
        self.noun = noun or self.noun

    def head(self, count: int | None = PAGE_ROWS) -> Iterator[Row]:
        return islice(self, count)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return [row[key] for row in self.head(None)]
        found = super().__getitem__(key)
        return type(self)(found, self.columns, self.noun) if isinstance(key, slice) else found

    __repr__ = Table.__repr__


class ArrayTable(Table):
    """Rows that may be millions. They, and their order, are worked out from arrays only when asked for."""

    @abstractmethod
    def _column(self, name: str, rows: Ints) -> Any: ...

    @abstractmethod
    def _scores(self) -> Floats | Ints:
        """Each row's score. Higher is better."""

    @abstractmethod
    def _tie_breakers(self, rows: Ints) -> Sequence[Any]: ...

    def head(self, count: int | None = PAGE_ROWS) -> Iterator[Row]:
        return self._rows(self._order if count is None else self._best(count))

    def __iter__(self) -> Iterator[Row]:
        return self.head(None)

    def __eq__(self, other: object) -> bool:
        """Rows are compared as text, in which an undefined measure equals itself."""
        if not isinstance(other, ArrayTable | list) or len(self) != len(other):
            return False
        return all(repr(ours) == repr(theirs) for ours, theirs in zip(self, other, strict=True))

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, str):
            return self._column(key, self._order)
        if isinstance(key, slice):
            return ListTable(self._rows(self._order[key]), self.columns, self.noun)
        if not -len(self) <= key < len(self):
            raise IndexError(f"there is no row {key} among {plural(len(self), self.noun)}")
        return next(self._rows(self._order[[key]]))

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        def array(column: Any) -> Any:
            is_lists = isinstance(column, list) and column and isinstance(column[0], list)
            return np.fromiter(column, object, len(column)) if is_lists else column  # which pandas would inspect

        return pandas.DataFrame({name: array(self[name]) for name in self.columns}, copy=False)

    def _rows(self, rows: Ints) -> Iterator[Row]:
        for first in range(0, len(rows), CHUNK_ROWS):
            columns = (self._column(name, rows[first : first + CHUNK_ROWS]) for name in self.columns)
            for values in zip(*(c if isinstance(c, list) else c.tolist() for c in columns), strict=True):
                yield dict(zip(self.columns, values, strict=True))

    @cached_property
    def _order(self) -> Ints:
        return self._best(len(self))

    def _best(self, count: int) -> Ints:
        """The best rows, without sorting the others."""
        badness = -np.nan_to_num(self._scores(), nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        rows = np.arange(len(self))
        if 0 < count < len(self):
            rows = np.flatnonzero(badness <= np.partition(badness, count - 1)[count - 1])
        rows = rows[np.argsort(badness[rows])]
        if len(places := tied(badness[rows])):
            ties = rows[places]
            rows[places] = ties[np.lexsort([ties, *reversed(self._tie_breakers(ties)), badness[ties]])]
        return np.asarray(rows[:count])


def _label(row: Row, columns: Sequence[str]) -> str:
    """What names a row: its rule, its fact, or else the first of these columns."""
    if "if" in row and "item" not in row:
        return " → ".join(_cell(row[side]) for side in ("if", "then") if row[side])
    return atom(row) if "subject" in row else _cell(shown(row, "rule" if "rule" in row else columns[0]))


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
