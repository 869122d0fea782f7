"""What each route of the API replies. A reply is whole before any of it goes to a client."""

import json
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate, chain, islice
from math import inf, isnan
from numbers import Real
from typing import Any, NamedTuple

import orjson

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.model import Model
from rulestream.models.results import ListTable, Table, json_ready
from rulestream.models.searching import Search
from rulestream.report import document

MOST_ROWS = 100_000
"""In a request, and in its answer."""
MOST_REPLY_BYTES = 64_000_000
MOST_NOTE_BYTES = 3000


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    headers: Mapping[str, str] | None = None
    media_type: str = "application/json"


class TooLargeError(UsageError):
    """A request is past a stated limit."""


class UnavailableError(RulestreamError):
    """A request could not be given the time or the memory that it needs."""


Route = Callable[..., Reply]


def reply(route: Route, model: Model, arguments: Mapping[str, Any]) -> Reply:
    try:
        made = route(model, **arguments)
    except (RulestreamError, sqlite3.Error) as error:
        return refusal(error)
    if len(made.body) > MOST_REPLY_BYTES:
        size = f"the answer has {len(made.body):,} bytes, and an answer may have {MOST_REPLY_BYTES:,}"
        return refusal(UsageError(f"{size}; ask for less, or use the command"))
    return made


def refusal(error: Exception) -> Reply:
    statuses = {TooLargeError: 413, UsageError: 400, UnavailableError: 503, RulestreamError: 409, Exception: 503}
    status = next(status for kind, status in statuses.items() if isinstance(error, kind))
    return Reply(_detail(error), status)


def status(model: Model) -> Reply:
    return Reply(orjson.dumps(model.status()))


def _listing(
    method: Callable[..., Table],
    model: Model,
    limit: int,
    search: str = "",
    search_in: str | None = None,
    holding: str | None = None,
    order: str | None = None,
    **filters: Any,
) -> Reply:
    table, wanted = method(model, **filters), Search(search, search_in, holding)
    table = table.found(wanted) if wanted.terms else table
    return _rows(table if order is None else _ordered(table, order), limit)


def _ordered(table: Table, field: str) -> Table:
    if not isinstance(table, ListTable):
        raise UsageError("these rules are ordered by `sort`")
    if not all(field in row and isinstance(row[field], Real | None) for row in table):
        raise UsageError(f"`order` takes a field of numbers, not {field!r}")
    rows = sorted(table, key=lambda row: -inf if row[field] is None or isnan(row[field]) else row[field], reverse=True)
    return ListTable(rows).noting(*table.notes)


def recommend(model: Model, item: list[str], limit: int) -> Reply:
    return _rows(model.recommend(item, limit))


def recommend_batch(model: Model, body: bytes, limit: int) -> Reply:
    baskets = _records(body)
    if len(baskets) * limit > MOST_ROWS:
        raise TooLargeError(f"it asks for {len(baskets) * limit:,} rows, and an answer may have {MOST_ROWS:,}")
    return _rows(model.recommend_batch(baskets, limit))


def _table(method: Callable[..., Table], model: Model, body: bytes | None = None, **options: Any) -> Reply:
    """The rows that a method of the model gives, for the records in the body if there is one."""
    records = [] if body is None else [_records(body)]
    return _rows(method(model, *records, **options))


def predict(model: Model, body: bytes, key: list[str]) -> Reply:
    table = model.predict(_records(body), key)
    unseen = sum(bool(row["unseen"]) for row in table.head(None))
    return _rows(table, headers={"X-Unseen-Count": str(unseen)})


rules = partial(_listing, Model.rules)
itemsets = partial(_listing, Model.itemsets)
changes = partial(_listing, Model.changes)
segments = partial(_listing, Model.segments)
infer = partial(_table, Model.infer)
query = partial(_table, Model.query)
check = partial(_table, Model.check)
review = partial(_table, Model.review)
evaluate = partial(_table, Model.evaluate)


def rejects(model: Model, limit: int) -> Reply:
    with closing(model.reject_pages()) as pages:
        heading = next(pages)
        table = ListTable(islice(chain.from_iterable(page.head(None) for page in pages), limit))
    table.total = heading.total
    return _rows(table.noting(*heading.notes))


def export(model: Model, **options: Any) -> Reply:
    return Reply(model.export(**options).encode(), media_type="text/plain")


def verify(model: Model) -> Reply:
    return Reply(_detail(model.verify()))


def report(model: Model) -> Reply:
    return Reply(document.served_page(model.figures()).encode(), media_type="text/html")


def figures(model: Model) -> Reply:
    return Reply(document.as_json(model.figures().content))


def _detail(message: object) -> bytes:
    return orjson.dumps({"detail": str(message).encode(errors="replace").decode()})


def _records(body: bytes) -> list[Any]:
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise UsageError(f"the body is not valid JSON: {error}") from None
    if not isinstance(value, list | dict):
        raise UsageError("the body should be a JSON object or list")
    if isinstance(value, dict) or not all(isinstance(record, list | dict) for record in value):
        return [value]  # a list of names is one basket
    if len(value) > MOST_ROWS:
        raise TooLargeError(f"it has {len(value):,} records, and a request may have {MOST_ROWS:,}")
    return value


def _rows(table: Table, limit: int | None = None, headers: Mapping[str, str] | None = None) -> Reply:
    about = {"X-Total-Count": str(table.total or len(table)), "X-Notes": _header(table.notes)}
    return Reply(orjson.dumps(list(map(json_ready, table.head(limit)))), headers={**about, **(headers or {})})


def _header(notes: Sequence[str]) -> str:
    """As many notes as a proxy lets through, in the printable ASCII that a header takes."""
    sizes = accumulate(len(json.dumps(note)) for note in notes)
    return json.dumps([note for note, size in zip(notes, sizes, strict=True) if size <= MOST_NOTE_BYTES])
