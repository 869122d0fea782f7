"""Whatever a Python user has, as a batch of baskets: lists, a data frame or a sparse matrix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.settings import Settings
from rulestream.rules.arrays import Floats, Ints, offsets_of
from rulestream.stream.batches import Baskets, table_batch, to_milliseconds
from rulestream.stream.files.file import SAMPLE_LINES
from rulestream.stream.formats.basket_layouts import are_baskets, basket_layout
from rulestream.stream.formats.sales import SaleFields
from rulestream.stream.paths import is_path
from rulestream.stream.rows import column_values, is_one_hot, text_rows
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import Vocabulary, clean, column_name
from rulestream.stream.values.numbers import NumberReader
from rulestream.stream.values.times import NO_TIME, TimeReader, check_event_time

Column = str | None


def as_baskets(
    data: Any,
    vocabulary: Vocabulary | None,
    time: Any = None,
    names: Sequence[object] | None = None,
    key: Sequence[str] = (),
    item: Column = None,
    is_table: bool = False,
    **sales: Column,
) -> tuple[str, Baskets]:
    """The data's format and batch. `time` is a column's name, or a value a record. Lists go into `vocabulary`.

    `sales` may have the settings `price`, `quantity` and `by`. `is_table` says that earlier frames were tables, so
    that this one is not taken for baskets by its values.
    """
    has_lists_of_prices = not key and sales.keys() & {"price", "quantity"}
    if has_lists_of_prices or (item and _has_paths(data, [*key, item, time, *sales.values()])):
        return _from_nested(data, time, key, item, sales)
    if sales and not hasattr(data, "columns"):
        return _from_nested(data, time, key, item, sales)
    if not isinstance(data, list | tuple):
        if hasattr(data, "tocsr") or (isinstance(data, np.ndarray) and data.dtype.kind in "biuf"):
            return "baskets", _from_matrix(data, names, time, vocabulary)
        import narwhals

        frame = narwhals.from_native(data, eager_only=True, pass_through=True)
        if isinstance(frame, narwhals.DataFrame):
            return _from_frame(frame, time, key, item, sales, is_table)
        if isinstance(data, str) or not isinstance(data, Iterable):
            raise UsageError(f"give a list of baskets, a data frame or a matrix, not {data!r:.100}")
        data = data.to_pylist() if hasattr(data, "to_pylist") else list(data)
    return "baskets", _from_lists(data, None if time is None else _read_times(time, len(data)), vocabulary)


def check_event_times(*times: int) -> None:
    try:
        for time in times:
            check_event_time(int(time))
    except ValueError as error:
        raise UsageError(f"a record cannot be learned: {error}") from None


def refuse_rows(refusals: Mapping[int, str]) -> None:
    if refusals:
        row, reason = min(refusals.items())
        raise UsageError(f"row {row} cannot be learned: {reason}")


def _from_lists(data: Sequence[Any], times: Ints | None, vocabulary: Vocabulary | None) -> Baskets:
    if odd := set(map(type, data)) & {str, bytes, dict, int, float, type(None)}:
        raise UsageError(f"a basket is a list of items, not a {odd.pop().__name__}; pass a list of such lists")
    return Baskets.of(data, times, vocabulary)


def _has_paths(data: Any, names: Sequence[object]) -> bool:
    columns = {column_name(str(name)) for name in getattr(data, "column_names", getattr(data, "columns", ()))}
    return any(isinstance(name, str) and is_path(name) and column_name(name) not in columns for name in names)


def _from_nested(
    data: Any, time: Any, key: Sequence[str], item: Column, sales: dict[str, Column]
) -> tuple[str, Baskets]:
    """Nested records are read as messages are."""
    from rulestream.models.inputs import as_input  # loads pydantic

    if not isinstance(time, str | None):
        raise UsageError("with a path to the items, `time` takes the name or the path of a field")
    settings = Settings(format="long" if key else "baskets", key=list(key) or None, item=item, time=time, **sales)
    format = settings.new_format()
    [chunk] = as_input(data).chunks(lambda _: format)
    return ("long", replace(chunk.batch, whole=True)) if key else ("baskets", chunk.batch)


def _from_matrix(data: Any, names: Sequence[object] | None, times: Any, vocabulary: Vocabulary | None) -> Baskets:
    """A row is a basket, and holds the columns where it is neither zero nor NaN."""
    from scipy.sparse import csr_array

    matrix = csr_array(data)
    rows, width = matrix.shape
    if names is not None and len(names) != width:
        raise UsageError(f"the matrix has {width} columns, but there are {len(names)} names")
    is_held = (matrix.data != 0) & (matrix.data == matrix.data)
    columns = matrix.indices if is_held.all() else np.where(is_held, matrix.indices, width)
    used, numbers = np.zeros(width + 1, np.bool_), np.full(width + 1, -1, np.int32)
    used[columns] = True
    places, vocabulary = np.flatnonzero(used[:-1]).tolist(), Vocabulary() if vocabulary is None else vocabulary
    numbers[places] = vocabulary.encode(map(str, places if names is None else map(list(names).__getitem__, places)))
    return Baskets(vocabulary.names, numbers[columns], matrix.indptr.astype(np.int64), _read_times(times, rows))


def _from_frame(
    frame: Any, times: Any, key: Sequence[str], item: Column, sales: dict[str, Any], is_table: bool
) -> tuple[str, Baskets]:
    if not sales:
        return _from_columns(frame, times, key, item, is_table)
    fields = SaleFields(InputSettings(**sales), NumberReader())
    places = {column_name(str(name)): name for name in frame.columns}
    if absent := [name for name in fields.columns if name not in places]:
        raise _no_column(frame, absent[0])
    prices, quantities, segments = (
        column_values(frame.get_column(places[name])) if name else [None] * len(frame) for name in fields.named
    )
    format, batch = _from_columns(
        frame.drop(places[fields.by]) if fields.by and not key else frame, times, key, item, is_table
    )
    fields.amount.detect_mark((cell for cell in (*prices, *quantities) if isinstance(cell, str)), ",")
    amounts: dict[int, float] = {}
    for row in range(len(frame)):
        try:
            if (amount := fields.amount(prices[row], quantities[row])) is not None:
                amounts[row] = amount
        except ValueError as error:
            refuse_rows({row: str(error)})
    batch = batch if len(amounts) == len(batch) else batch.only(list(amounts))
    return format, fields.add_to(
        batch, list(amounts.values()), [fields.segment(segments[row]) for row in amounts], set()
    )


def _no_column(frame: Any, name: str) -> UsageError:
    return UsageError(f"the table has no column {name!r}; it has {', '.join(map(str, frame.columns)):.300}")


def _from_columns(frame: Any, times: Any, key: Sequence[str], item: Column, is_table: bool) -> tuple[str, Baskets]:
    columns = {column_name(str(name)): frame.get_column(name) for name in frame.columns}

    def take(name: str) -> Any:
        if column_name(name) not in columns:
            raise _no_column(frame, name)
        return columns.pop(column_name(name))

    fine = _read_microseconds(column_values(take(times)) if isinstance(times, str) else times, len(frame))
    stamps = to_milliseconds(fine)
    keys = [column_values(take(name)) for name in key]
    if item and keys:
        if any(None in values for values in keys):
            raise UsageError("some rows have no key, and so no basket; drop them or fill them in")
        names, texts = Vocabulary(), [map(str, values) for values in keys]
        items, whose = names.encode(column_values(take(item))), list(map("\x1f".join, zip(*texts, strict=True)))
        return "long", Baskets(
            names.names,
            items,
            np.arange(len(items) + 1),
            stamps,
            keys=whose,
            opened=stamps,
            whole=True,
            item_times=fine,
        )
    with_lists = [name for name, column in columns.items() if _holds(column, list, tuple, set, np.ndarray)]
    if item or with_lists:
        if not item and len(with_lists) > 1:
            raise UsageError("several columns hold lists; name the one with the items, as in item='products'")
        lists = column_values(take(item or with_lists[0]))
        if isinstance(next((cell for cell in lists if cell is not None), None), str):
            lists = _laid_out([{"items": cell} for cell in lists], "items")
        return "baskets", _from_lists([() if basket is None else basket for basket in lists], stamps, None)
    if columns and all(_holds(column, bool, np.bool_) for column in columns.values()):
        held = np.array([column_values(column) for column in columns.values()], np.bool_).T
        labels = [clean(str(column.name)) for column in columns.values()]
        return "baskets", Baskets(labels, np.nonzero(held)[1].astype(np.int32), offsets_of(held.sum(axis=1)), stamps)
    if not is_table and (baskets := _baskets_in(columns, stamps)) is not None:
        return "baskets", baskets
    return "table", table_batch({name: _cells(column) for name, column in columns.items()}, stamps)


def _baskets_in(columns: Mapping[str, Any], times: Ints) -> Baskets | None:
    """The baskets of a frame of zeros and ones, of padded lists, or in another layout of a basket file."""
    some = list(columns.values())
    if len(some) > 1 and all(column.dtype.is_numeric() and is_one_hot(_numbers(column)) for column in some):
        held = np.stack([_numbers(column) == 1 for column in some], axis=1)
        return replace(_from_matrix(held, [column.name for column in some], None, None), times=times)
    rows = [column_values(column[:SAMPLE_LINES]) for column in some]
    sample = [dict(zip((str(one.name) for one in some), row, strict=True)) for row in zip(*rows, strict=True)]
    if not sample:
        return None
    texts, is_unnamed = text_rows(sample), not any(isinstance(column.name, str) for column in some)
    if is_unnamed and are_baskets(texts[1:]):
        return Baskets.of(list(zip(*map(column_values, some), strict=True)), times)
    if not ((layout := basket_layout(texts)) and layout.header and layout.is_certain):
        return None
    whole = (dict(zip(texts[0], row, strict=True)) for row in zip(*map(column_values, some), strict=True))
    return Baskets.of(_laid_out(list(whole), None), times)


def _laid_out(records: Sequence[Mapping[str, Any]], item: Column) -> list[list[str]]:
    rows = text_rows(records)
    layout = basket_layout(rows[:SAMPLE_LINES], item)
    try:
        return list(map(layout.items, rows[1:])) if layout else []
    except ValueError as error:
        raise UsageError(f"a row cannot be learned: {error}") from None


def _numbers(column: Any) -> Floats:
    import narwhals

    return np.asarray(column.cast(narwhals.Float64).to_numpy(), np.float64)


def table_cells(data: Any) -> dict[str, Any]:
    """A data frame's columns, as `table_batch` takes them; nothing for any other data."""
    import narwhals

    frame = narwhals.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        return {}
    return {column.name: _cells(column) for column in frame.iter_columns()}


def _holds(column: Any, *kinds: type) -> bool:
    return any(isinstance(value, kinds) for value in column.drop_nulls().head(1).to_list())


def _cells(column: Any) -> Any:
    return _numbers(column) if column.dtype.is_numeric() else list(map(_cell, column_values(column)))


def _cell(value: object) -> object:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return float(value) if isinstance(value, Real | Decimal) else value


def _read_times(times: Iterable[object] | None, records: int) -> Ints:
    return np.asarray(to_milliseconds(_read_microseconds(times, records)))


def _read_microseconds(times: Iterable[object] | None, records: int) -> Ints:
    if times is None:
        return np.full(records, NO_TIME)
    if isinstance(times, str) or not isinstance(times, Iterable):
        raise UsageError(f"`time` takes a time for each record, or a data frame's column; not {times!r:.100}")
    if isinstance(times, np.ndarray):
        times = (times.astype("datetime64[us]") if times.dtype.kind == "M" else times).tolist()
    values, read = list(times), TimeReader()
    if len(values) != records:
        raise UsageError(f"there are {records:,} records but {len(values):,} times")
    read.detect_order(value for value in values if isinstance(value, str))
    return np.fromiter(map(read.microseconds, values), np.int64, records)
