"""What each route of the API replies. A reply is whole before any of it goes to a client."""

import sqlite3
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import orjson

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.model import Model
from rulestream.models.results import Table, json_ready

MOST_ROWS = 100_000
"""In a request, and in its answer."""
MOST_REPLY_BYTES = 64_000_000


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
    return Reply(orjson.dumps({"detail": str(error).encode(errors="replace").decode()}), status)


def status(model: Model) -> Reply:
    return Reply(orjson.dumps(model.status()))


def _listing(method: Callable[..., Table], model: Model, limit: int, **filters: Any) -> Reply:
    table = method(model, **filters)
    return _rows(table, limit, {"X-Total-Count": str(len(table))})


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
    return _rows(table, headers={"X-Total-Count": str(len(table)), "X-Unseen-Count": str(unseen)})


rules = partial(_listing, Model.rules)
itemsets = partial(_listing, Model.itemsets)
changes = partial(_listing, Model.changes)
segments = partial(_listing, Model.segments)
infer = partial(_table, Model.infer)
query = partial(_table, Model.query)
check = partial(_table, Model.check)
review = partial(_table, Model.review)


def report(model: Model) -> Reply:
    return Reply(model.report().encode(), media_type="text/html")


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
    return Reply(orjson.dumps(list(map(json_ready, table.head(limit)))), headers=headers)
