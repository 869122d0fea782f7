"""What each route of the API replies. A reply is whole, and the model closed, before any of it goes to a client."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import orjson

from rulestream.errors import RulestreamError, UsageError
from rulestream.models import queries, reading
from rulestream.models.facts import reader as fact_queries
from rulestream.models.results import Row, json_ready
from rulestream.service import answers
from rulestream.storage.store import Store

MOST_ROWS = 100_000
"""In a request, and in its answer."""
MOST_REPLY_BYTES = 64_000_000

Made = TypeVar("Made")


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


def reply(route: Route, model: Path, arguments: Mapping[str, Any]) -> Reply:
    try:
        with Store(model) as store:
            made = route(store, **arguments)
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


def status(store: Store) -> Reply:
    return Reply(orjson.dumps(reading.status(store)))


def rules(store: Store, **filters: Any) -> Reply:
    total, rows = answers.rules(store, **filters)
    return _rows(rows, {"X-Total-Count": str(total)})


def recommend(store: Store, item: list[str], limit: int) -> Reply:
    reading.need_kind(store, "transactions")
    return _rows(_recommender(store)(item, limit))


def predict(store: Store, body: bytes) -> Reply:
    return _rows(answers.predict(store, _records(body)))


def infer(store: Store, body: bytes, **question: Any) -> Reply:
    return _rows(answers.infer(store, _records(body), **question))


def query(store: Store, **pattern: Any) -> Reply:
    reading.need_kind(store, "facts")
    return _rows(fact_queries.query(store, **pattern))


def report(store: Store) -> Reply:
    return Reply(_page(store), media_type="text/html")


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


def _rows(rows: Iterable[Row], headers: Mapping[str, str] | None = None) -> Reply:
    return Reply(orjson.dumps(list(map(json_ready, rows))), headers=headers)


class _Latest(Generic[Made]):
    """Something made from a model once for each publication."""

    def __init__(self, make: Callable[[Store], Made]) -> None:
        self._make, self._made = make, dict[str, Made]()

    def __call__(self, store: Store) -> Made:
        if (edition := str(store.get("status"))) not in self._made:
            self._made.clear()  # first, so that two are never held
            self._made[edition] = self._make(store)
        return self._made[edition]


@_Latest
def _page(store: Store) -> bytes:
    from rulestream.report import page  # loads plotly

    return page(store).encode()


_recommender = _Latest(queries.recommender)
