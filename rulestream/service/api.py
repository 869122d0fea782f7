"""The read-only JSON API. Each request reads the model's file as a command would, and answers with the same fields."""

from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, Generic, TypeVar

import orjson
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from rulestream.errors import UsageError
from rulestream.learners.results import Row, json_ready
from rulestream.model import fact_queries, queries, reading
from rulestream.model.store import Store
from rulestream.service import answers
from rulestream.stream.records import MOST_MESSAGE_BYTES

MOST_ROWS = 100_000

Made = TypeVar("Made")
Share = Annotated[float, Field(ge=0, le=1)]

_BODY = {
    "requestBody": {
        "description": "A record as a Kafka message holds it, or a list of them.",
        "required": True,
        "content": {"application/json": {"schema": {"type": ["object", "array"]}}},
    }
}


async def _records(request: Request) -> list[Any]:
    """Read here, and not by FastAPI, so that the token and the size are checked first."""
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    async for part in request.stream():
        body += part
        if max(len(body), declared) > MOST_MESSAGE_BYTES:
            raise HTTPException(413, f"a request may have {MOST_MESSAGE_BYTES:,} bytes")
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise UsageError(f"the body is not valid JSON: {error}") from None
    is_several = isinstance(value, list) and all(isinstance(record, list | dict) for record in value)
    return list(value) if is_several else [value]  # a list of names is one basket


Records = Annotated[list[Any], Depends(_records)]


class Limited(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    limit: int = Field(100, ge=1, le=MOST_ROWS)


class RuleFilters(Limited):
    all: bool = Field(False, description="Also misleading, redundant and insignificant rules.")
    if_: list[str] = Field([], alias="if", description="What must be on the left.")
    then: list[str] = Field([], description="What may be on the right.")
    min_confidence: Share | None = None
    min_count: int | None = Field(None, ge=0, le=10**12)
    min_lift: float | None = None
    min_support: Share | None = None
    sort: str | None = Field(None, description="A measure. Default: leverage, or weight.")
    associations: bool = Field(False, description="Association rules, even though the model has a target.")


class Basket(Limited):
    item: list[str] = Field(description="An item in the basket. Repeat it for several.")


class Asking(Limited):
    min_probability: Share = 0.1
    explain: bool = Field(False, description="Add each fact's proof.")
    stated: bool = Field(False, description="Also give the facts that were stated.")


class Pattern(Asking):
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None
    document: str | None = None


def router(model: Path) -> APIRouter:
    api, recommender, page = APIRouter(), _Latest(queries.recommender), _Latest(_page)

    @api.get("/api/status")
    def status() -> Response:
        """What the model holds."""
        with Store(model) as store:
            return _json(reading.status(store))

    @api.get("/api/rules")
    def rules(filters: Annotated[RuleFilters, Query()]) -> Response:
        """The best rules. The header X-Total-Count says how many pass the filters."""
        with Store(model) as store:
            total, rows = answers.rules(
                store, filters.limit, **filters.model_dump(exclude_unset=True, exclude={"limit"})
            )
        return _rows(rows, {"X-Total-Count": str(total)})

    @api.get("/api/recommend")
    def recommend(basket: Annotated[Basket, Query()]) -> Response:
        """Items for a basket, each with its rule."""
        with reading.read(model, "transactions") as store:
            return _rows(recommender(store)(basket.item, basket.limit))

    @api.post("/api/predict", openapi_extra=_BODY)
    def predict(records: Records) -> Response:
        """Classify records, each with its deciding rule."""
        with Store(model) as store:
            return _rows(answers.predict(store, records))

    @api.post("/api/infer", openapi_extra=_BODY)
    def infer(documents: Records, asking: Annotated[Asking, Query()]) -> Response:
        """The facts that documents leave out. Nothing is learned from them."""
        with Store(model) as store:
            return _rows(answers.infer(store, documents, **asking.model_dump()))

    @api.get("/api/query")
    def query(pattern: Annotated[Pattern, Query()]) -> Response:
        """Inferred facts from the records in the model."""
        with reading.read(model, "facts") as store:
            return _rows(fact_queries.query(store, **pattern.model_dump()))

    @api.get("/", response_class=HTMLResponse)
    def report() -> str:
        """The page that `rulestream report` writes."""
        with Store(model) as store:
            return page(store)

    return api


class _Latest(Generic[Made]):
    """Something made from a model once for each publication, however many ask for it at a time."""

    def __init__(self, make: Callable[[Store], Made]) -> None:
        self._make, self._lock, self._status = make, Lock(), None

    def __call__(self, store: Store) -> Made:
        with self._lock:
            if (status := store.get("status")) != self._status:
                self._made, self._status = self._make(store), status
            return self._made


def _page(store: Store) -> str:
    from rulestream.report import page  # loads plotly

    return page(store)


def _rows(rows: Iterable[Row], headers: dict[str, str] | None = None) -> Response:
    return _json(list(map(json_ready, rows)), headers)


def _json(value: Any, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(value), media_type="application/json", headers=headers)
