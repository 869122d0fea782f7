"""The read-only JSON API. Each request reads the model's file as a command would, and answers with the same fields."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from prometheus_client import CollectorRegistry, Counter

from rulestream.models.model import Model
from rulestream.service.http import parameters, replies, schemas
from rulestream.service.http.clients import Buffers, PacedResponse, body_of
from rulestream.service.http.replies import Route
from rulestream.service.http.workers import Workers


class Operation(NamedTuple):
    path: str
    summary: str
    reply: Route
    parameters: Any
    schema: schemas.Schema
    example: object = None
    """A body. An operation that takes one is a POST."""
    response: type[Response] = JSONResponse


OPERATIONS: Sequence[Operation] = (
    Operation("/api/rules", "The best rules", replies.rules, parameters.Rules, schemas.RULES),
    Operation(
        "/api/itemsets", "Frequent itemsets or patterns", replies.itemsets, parameters.Itemsets, schemas.ITEMSETS
    ),
    Operation("/api/changes", "What changed in the window", replies.changes, parameters.Changes, schemas.CHANGES),
    Operation(
        "/api/segments", "The segments, or where one differs", replies.segments, parameters.Segments, schemas.SEGMENTS
    ),
    Operation("/api/recommend", "Items for a basket", replies.recommend, parameters.Basket, schemas.RECOMMENDATIONS),
    Operation(
        "/api/recommend",
        "Items for each basket, whose number from 0 is a row's query",
        replies.recommend_batch,
        parameters.Baskets,
        schemas.RECOMMENDATIONS,
        schemas.BASKETS_EXAMPLE,
    ),
    Operation(
        "/api/predict",
        "Each record's class; X-Unseen-Count says how many have a value never seen",
        replies.predict,
        parameters.Prediction,
        schemas.PREDICTIONS,
        schemas.RECORD_EXAMPLE,
    ),
    Operation(
        "/api/infer",
        "The facts that documents leave out; nothing is learned from them",
        replies.infer,
        parameters.Infer,
        schemas.FACTS,
        schemas.DOCUMENT_EXAMPLE,
    ),
    Operation("/api/query", "Inferred facts from the model's records", replies.query, parameters.Query, schemas.FACTS),
    Operation(
        "/api/check", "Stated facts, the least probable first", replies.check, parameters.StatedFacts, schemas.FACTS
    ),
    Operation(
        "/api/check",
        "How likely each triple is",
        replies.check,
        parameters.Claims,
        schemas.FACTS,
        schemas.TRIPLE_EXAMPLE,
    ),
    Operation("/api/review", "What is most worth reviewing", replies.review, parameters.Review, schemas.REVIEWS),
    Operation("/api/evaluate", "Scores on held-out records", replies.evaluate, parameters.Evaluation, schemas.SCORES),
    Operation(
        "/api/evaluate",
        "Scores on the records in the body",
        replies.evaluate,
        parameters.Evaluation,
        schemas.SCORES,
        schemas.BASKETS_EXAMPLE,
    ),
    Operation(
        "/api/export",
        "The rules for another tool",
        replies.export,
        parameters.Export,
        schemas.TEXT,
        None,
        PlainTextResponse,
    ),
    Operation("/api/rejects", "The records that were refused", replies.rejects, parameters.Limited, schemas.REJECTS),
    Operation(
        "/api/verify", "Read the whole file; damage is a 503", replies.verify, parameters.Parameters, schemas.VERIFIED
    ),
    Operation(
        "/api/report", "The figures that the report draws", replies.figures, parameters.Parameters, schemas.FIGURES
    ),
)


def router(model: Path, workers: Workers, metrics: CollectorRegistry) -> APIRouter:
    api, buffers = APIRouter(responses=schemas.refusals()), Buffers()
    predicted, unseen = (
        Counter(name, meaning, namespace="rulestream", registry=metrics)
        for name, meaning in (
            ("predicted_records", "Records that the API has classified."),
            ("unseen_value_records", "Those of them with a value that the rules never saw in learning."),
        )
    )

    async def answer(request: Request, route: Route, **arguments: Any) -> Response:
        reply = await workers.reply(route, arguments, request.is_disconnected)
        if route is replies.predict and reply.headers:
            predicted.inc(int(reply.headers["X-Total-Count"]))
            unseen.inc(int(reply.headers["X-Unseen-Count"]))
        return PacedResponse(reply, buffers)

    def add(operation: Operation) -> None:
        has_body = operation.example is not None

        async def endpoint(request: Request, given: Annotated[operation.parameters, Query()]) -> Response:  # type: ignore[name-defined]
            async with body_of(request, buffers) if has_body else nullcontext() as body:
                return await answer(request, operation.reply, **given.arguments(), **{"body": body} if has_body else {})

        api.add_api_route(
            operation.path,
            endpoint,
            methods=["POST" if has_body else "GET"],
            name=operation.path.removeprefix("/api/"),
            summary=operation.summary,
            response_class=operation.response,
            responses={200: schemas.answer(operation.schema, media_type=operation.response.media_type or "")},
            openapi_extra=schemas.body(operation.example) if has_body else None,
        )

    @api.get("/api/status", summary="What the model holds", responses={200: schemas.answer(schemas.STATUS)})
    def status() -> Response:
        return PacedResponse(replies.reply(replies.status, Model(model), {}), buffers)  # too small to need a worker

    for operation in OPERATIONS:
        add(operation)

    @api.get(
        "/",
        summary="The report, which asks this API",
        responses={200: schemas.answer(schemas.TEXT, media_type="text/html")},
        response_class=HTMLResponse,
    )
    async def report(request: Request) -> Response:
        return await answer(request, replies.report)

    return api
