"""The HTTP API gives what the commands give, to those who may have it."""

import asyncio
import json
from pathlib import Path

import pytest
import schemathesis
from fastapi import HTTPException, Request
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rulestream.cli import build_app
from rulestream.samples import baskets, facts
from rulestream.service.http.access import guard
from tests.conftest import Cli
from tests.daemon import Server

ROWS = [{"calls": n % 10, "plan": "ab"[n % 7 < 3], "churn": "yes" if n % 10 > 6 else "no"} for n in range(400)]


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("api"))
    cli("learn", "shop.db", cli.write("shop.jsonl", list(baskets.baskets())))
    cli("learn", "news.db", cli.write("news.jsonl", list(facts.news())))
    cli("learn", "churn.db", cli.write("churn.jsonl", ROWS), "--target", "churn=yes")
    return cli


@pytest.fixture(scope="module")
def served(cli):
    tokens = {"news": {"RULESTREAM_TOKEN": "sesame"}}
    servers = {
        name: Server(cli.folder, "serve", f"{name}.db", env=tokens.get(name)) for name in ("shop", "news", "churn")
    }
    try:
        yield {name: server.wait_until_ready() for name, server in servers.items()}
    finally:
        for server in servers.values():
            server.stop()


def test_a_transactions_model_answers_as_the_commands_do(cli, served):
    get, item = served["shop"].get, cli.json("rules", "shop.db")[0]["if"][0]
    assert [get("/api/status").json] == cli.json("status", "shop.db")
    assert get("/api/rules").json == cli.json("rules", "shop.db", "--limit", 100)
    narrowed = get("/api/rules", all=True, sort="conviction", limit=3, min_lift=2, **{"if": item})
    expected = cli.json("rules", "shop.db", "--all", "--sort", "conviction", "--min-lift", 2, "--if", item)
    assert (narrowed.json, narrowed.headers["X-Total-Count"]) == (expected[:3], str(len(expected)))
    assert get("/api/rules", open=item).json == cli.json("rules", "shop.db", "--open", item) != []
    assert get("/api/itemsets", sort="lift").json == cli.json("itemsets", "shop.db", "--sort", "lift", "--limit", 100)
    assert get("/api/changes", since=500).headers["X-Total-Count"] == "0"
    assert get("/api/recommend", item=[item]).json == cli.json("recommend", "shop.db", item) != []


def test_class_rules_and_predictions(cli, served):
    get, new = served["churn"].get, [{"calls": 9, "plan": "a"}, {"calls": 1}]
    assert get("/api/rules").json == cli.json("rules", "churn.db")
    assert get("/api/predict", new).json == cli.json("predict", "churn.db", cli.write("new.jsonl", new))
    assert [answer["positive"] for answer in get("/api/predict", new[0]).json] == [True]
    unseen = get("/api/predict", [new[0] | {"id": "007", "calls": "many"}, new[0] | {"id": 8}], key="id")
    assert [(row["key"], row["unseen"]) for row in unseen.json] == [(["007"], {"calls": "many"}), (["8"], {})]
    assert "rulestream_unseen_value_records_total 1.0" in get("/metrics").text


def test_facts_answer_as_the_commands_do(cli, served):
    def get(path, body=None, **query):
        return served["news"].get(path, body, {"Authorization": "Bearer sesame"}, **query).json

    inferred = cli.json("infer", "news.db", cli.write("today.jsonl", [facts.TODAY]), "--explain")
    assert get("/api/infer", facts.TODAY, explain=True) == inferred != []
    predicate = inferred[0]["predicate"]
    assert get("/api/query", predicate=predicate) == cli.json(
        "query", "news.db", "--predicate", predicate, "--limit", 100
    )
    assert get("/api/rules", then=predicate) == cli.json("rules", "news.db", "--then", predicate, "--limit", 100)
    assert get("/api/check", limit=3) == cli.json("check", "news.db", "--limit", 3) != []
    sheet = get("/api/review", facts=True, limit=3)
    assert sheet == cli.json("review", "news.db", "--facts", "--limit", 3) != []
    assert [row["probability"] for row in get("/api/check", sheet)] == pytest.approx(
        [row["probability"] for row in sheet], abs=1e-4
    )


@pytest.mark.parametrize(
    ("model", "path", "body", "query", "status", "said"),
    [
        ("shop", "/api/rules", None, {"sort": "beauty"}, 400, "beauty"),
        ("shop", "/api/rules", None, {"min_lif": 2}, 400, "min_lif"),
        ("shop", "/api/rules", None, {"limit": 10**6}, 400, "100000"),
        ("shop", "/api/query", None, {}, 409, "needs a facts model"),
        ("shop", "/api/predict", [["a"]], {}, 409, "model with a `target`"),
        ("churn", "/api/predict", [{"calls": 1}, {"size": 1}], {}, 400, "record 1"),
        ("churn", "/api/predict", b"{", {}, 400, "JSON"),
        ("churn", "/api/predict", b"[" * 5000 + b"]" * 5000, {}, 400, "JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(served, model, path, body, query, status, said):
    reply = served[model].get(path, body, **query)
    assert (reply.status, said in reply.json["detail"]) == (status, True), reply.text


def test_a_request_past_the_limit_is_refused_unread(served):
    assert served["churn"].get("/api/predict", b"[]", {"Content-Length": "32000001"}).status == 413


def test_a_token_guards_the_api_and_the_report_but_not_the_probes(served):
    get = served["news"].get
    assert [get(path).status for path in ("/", "/api/status", "/metrics", "/healthz", "/docs")] == [
        401,
        401,
        *[200] * 3,
    ]
    offers = "Bearer wrong", "Bearer sésame", "Basic Om5v", "Bearer sesame", "Basic OnNlc2FtZQ=="
    assert [get("/api/status", headers={"Authorization": offer}).status for offer in offers] == [401] * 3 + [200] * 2


def test_without_a_token_only_loopback_is_served(served):
    assert served["shop"].get("/api/status", headers={"Host": "rebound.example"}).status == 403
    request = Request({"type": "http", "path": "/", "headers": [(b"host", b"localhost:9464")]})
    asyncio.run(guard(None, "::1")(request))
    with pytest.raises(HTTPException, match="needs a token"):
        asyncio.run(guard(None, "0.0.0.0")(request))


def test_the_openapi_page_needs_no_other_site_and_lists_what_the_manual_does(served):
    get, manual = served["shop"].get, (Path(__file__).parents[2] / "docs/http.md").read_text()
    assert "//" not in get("/docs").text
    paths = json.loads(get("/openapi.json").text)["paths"]
    assert len(paths) == 20
    assert all(f"{method.upper()} {path}`" in manual for path, methods in paths.items() for method in methods)


def test_each_option_of_a_reading_command_is_a_parameter(served):
    paths, app = served["shop"].get("/openapi.json").json["paths"], build_app()
    for_files = {"output", "batch", "against", "encoding", "delimiter", "columns", "skip"}
    for command in ("rules", "itemsets", "changes", "segments", "query", "infer", "check", "review", "export"):
        flags = (argument.name for argument in app[command].assemble_argument_collection() if not argument.children)
        options = {flag[2:].replace("-", "_") for flag in flags if flag.startswith("--")} - for_files
        parameters = {given["name"] for method in paths[f"/api/{command}"].values() for given in method["parameters"]}
        assert options <= parameters, command


ANSWERED_BY = {"predict": "churn", "infer": "news", "query": "news", "check": "news", "review": "news"}
CHECKS = "not_a_server_error", "status_code_conformance", "content_type_conformance", "response_schema_conformance"


def test_the_examples_run_and_every_answer_fits_its_schema(served):
    login = {"Authorization": "Bearer sesame"}
    description = served["shop"].get("/openapi.json").json
    schema, checks = (
        schemathesis.openapi.from_dict(description),
        [getattr(schemathesis.checks, name) for name in CHECKS],
    )
    for path in (path for path in description["paths"] if path.startswith("/api/")):
        url = f"http://{served[ANSWERED_BY.get(path.removeprefix('/api/'), 'shop')].listen}"
        for method, about in description["paths"][path].items():
            operation, body = schema[path][method], about.get("requestBody")
            needed = (given for given in about.get("parameters", []) if given["required"])
            example = {"query": {given["name"]: given["schema"]["examples"][0] for given in needed}}
            example |= {"body": body["content"]["application/json"]["example"]} if body else {}
            answer = operation.Case(**example).call_and_validate(url, headers=login, checks=checks)
            assert answer.status_code == (409 if path == "/api/segments" else 200), (path, answer.text)

            @settings(max_examples=5, suppress_health_check=list(HealthCheck))
            @given(operation.as_strategy(), st.just(url))
            def conforms(case, url):
                case.call_and_validate(url, headers=login, checks=checks)

            conforms()
