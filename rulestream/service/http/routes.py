"""The read-only JSON API. Each request reads the model's file as a command would, and answers with the same fields."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel, ConfigDict, Field

from rulestream.models.model import Model
from rulestream.service.http import replies
from rulestream.service.http.clients import Buffers, PacedResponse, body_of
from rulestream.service.http.replies import MOST_ROWS, Route
from rulestream.service.http.workers import Workers

Share = Annotated[float, Field(ge=0, le=1)]

_BODY = {
    "requestBody": {
        "description": "A record as a Kafka message holds it, or a list of them.",
        "required": True,
        "content": {"application/json": {"schema": {"type": ["object", "array"]}}},
    }
}


class LimitParameter(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    limit: int = Field(100, ge=1, le=MOST_ROWS)


class FilterParameters(LimitParameter):
    all: bool = Field(False, description="Every rule, with none hidden or folded.")
    open: list[str] = Field([], description="List the rules under the rows that hold this item.")
    if_: list[str] = Field([], alias="if", description="What must be on the left.")
    then: list[str] = Field([], description="What may be on the right.")
    min_confidence: Share | None = None
    min_count: int | None = Field(None, ge=0, le=10**12)
    min_lift: float | None = None
    min_support: Share | None = None


class ChangeParameters(FilterParameters):
    since: str | None = Field(None, description="A time, a span such as 7d, or a number of records. Default: halfway.")


class SegmentParameters(FilterParameters):
    segment: str | None = Field(None, description="List where this one differs significantly from the rest.")


class ItemsetParameters(LimitParameter):
    closed: bool = Field(False, description="Only those that no larger itemset equals in count.")
    maximal: bool = Field(False, description="Only those that no larger itemset contains.")
    min_size: int | None = Field(None, ge=0, le=10**12)
    max_size: int | None = Field(None, ge=0, le=10**12)
    min_support: Share | None = None
    max_support: Share | None = None
    sort: str | None = Field(None, description="count, support, size, lift, leverage or all_confidence.")


class RuleParameters(FilterParameters):
    sort: str | None = Field(None, description="A measure. Default: leverage, or weight.")
    segment: str | None = Field(None, description="The rules of one segment, beside the rest.")
    associations: bool = Field(False, description="Association rules, even though the model has a target.")
    constraints: bool = Field(False, description="For facts: the constraints, in place of the rules.")


class RecommendParameters(LimitParameter):
    item: list[str] = Field(description="An item in the basket. Repeat it for several.")


class BatchParameters(LimitParameter):
    limit: int = Field(10, ge=1, le=MOST_ROWS, description="The items for each basket.")


class PredictionParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")
    key: list[str] = Field([], description="A field to copy into each answer, such as an id.")


class InferenceParameters(LimitParameter):
    min_probability: Share | None = Field(None, description="Leave out facts that are less probable. Default: 0.1.")
    explain: bool = Field(False, description="Add each fact's proof.")
    stated: bool = Field(False, description="Also give the facts that were stated.")


class QueryParameters(InferenceParameters):
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None
    document: str | None = None


class CheckParameters(LimitParameter):
    explain: bool = Field(True, description="Add the reasons for and against each fact.")
    document: str | None = None


class StatedFactParameters(CheckParameters):
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None


class ReviewParameters(LimitParameter):
    facts: bool = Field(False, description="Single facts, each with an empty verdict.")


def router(model: Path, workers: Workers, metrics: CollectorRegistry) -> APIRouter:
    api, buffers = APIRouter(), Buffers()
    predicted, unseen = (
        Counter(name, meaning, namespace="rulestream", registry=metrics)
        for name, meaning in (
            ("predicted_records", "Records that the API has classified."),
            ("unseen_value_records", "Those of them with a value that the rules never saw in learning."),
        )
    )

    async def answer(request: Request, route: Route, **arguments: Any) -> Response:
        return PacedResponse(await workers.reply(route, arguments, request.is_disconnected), buffers)

    @api.get("/api/status")
    def status() -> Response:
        """What the model holds."""
        return PacedResponse(
            replies.reply(replies.status, Model(model), {}), buffers
        )  # so small that it needs no worker

    @api.get("/api/rules")
    async def rules(request: Request, filters: Annotated[RuleParameters, Query()]) -> Response:
        """The best rules. The header X-Total-Count says how many pass the filters."""
        given = filters.model_dump(exclude_unset=True, exclude={"limit"})
        return await answer(request, replies.rules, limit=filters.limit, **given)

    @api.get("/api/itemsets")
    async def itemsets(request: Request, filters: Annotated[ItemsetParameters, Query()]) -> Response:
        """The frequent itemsets or patterns, with X-Total-Count."""
        return await answer(request, replies.itemsets, **filters.model_dump())

    @api.get("/api/changes")
    async def changes(request: Request, filters: Annotated[ChangeParameters, Query()]) -> Response:
        """The items and rules that changed within the window, the surest first, with X-Total-Count."""
        given = filters.model_dump(exclude_unset=True, exclude={"limit"})
        return await answer(request, replies.changes, limit=filters.limit, **given)

    @api.get("/api/segments")
    async def segments(request: Request, filters: Annotated[SegmentParameters, Query()]) -> Response:
        """The segments; or, given one, the items and rules in which it differs from the rest."""
        given = filters.model_dump(exclude_unset=True, exclude={"limit"})
        return await answer(request, replies.segments, limit=filters.limit, **given)

    @api.get("/api/recommend")
    async def recommend(request: Request, basket: Annotated[RecommendParameters, Query()]) -> Response:
        """Items for a basket, each with its reason."""
        return await answer(request, replies.recommend, **basket.model_dump())

    @api.post("/api/recommend", openapi_extra=_BODY)
    async def recommend_batch(request: Request, parameters: Annotated[BatchParameters, Query()]) -> Response:
        """Items for each basket in the body. A row's `query` is the number of its basket, from 0."""
        async with body_of(request, buffers) as body:
            return await answer(request, replies.recommend_batch, body=body, limit=parameters.limit)

    @api.post("/api/predict", openapi_extra=_BODY)
    async def predict(request: Request, parameters: Annotated[PredictionParameters, Query()]) -> Response:
        """Classify records, each with its deciding rule. X-Unseen-Count says how many have a value never seen."""
        async with body_of(request, buffers) as body:
            response = await answer(request, replies.predict, body=body, **parameters.model_dump())
        predicted.inc(int(response.headers.get("X-Total-Count", 0)))
        unseen.inc(int(response.headers.get("X-Unseen-Count", 0)))
        return response

    @api.post("/api/infer", openapi_extra=_BODY)
    async def infer(request: Request, parameters: Annotated[InferenceParameters, Query()]) -> Response:
        """The facts that documents leave out. Nothing is learned from them."""
        async with body_of(request, buffers) as body:
            return await answer(request, replies.infer, body=body, **parameters.model_dump())

    @api.get("/api/query")
    async def query(request: Request, pattern: Annotated[QueryParameters, Query()]) -> Response:
        """Inferred facts from the records in the model."""
        return await answer(request, replies.query, **pattern.model_dump())

    @api.get("/api/check")
    async def check_stated(request: Request, pattern: Annotated[StatedFactParameters, Query()]) -> Response:
        """The stated facts, each as judged by all the others, the least probable first."""
        return await answer(request, replies.check, **pattern.model_dump())

    @api.post("/api/check", openapi_extra=_BODY)
    async def check(request: Request, parameters: Annotated[CheckParameters, Query()]) -> Response:
        """How likely each triple in the body is, in their order. All are answered, unless a limit is given."""
        async with body_of(request, buffers) as body:
            return await answer(request, replies.check, body=body, **parameters.model_dump(exclude_unset=True))

    @api.get("/api/review")
    async def review(request: Request, parameters: Annotated[ReviewParameters, Query()]) -> Response:
        """The documents or facts most worth reviewing, or a graph's synonyms to join."""
        return await answer(request, replies.review, **parameters.model_dump())

    @api.get("/", response_class=HTMLResponse)
    async def report(request: Request) -> Response:
        """The page that `rulestream report` writes."""
        return await answer(request, replies.report)

    return api
