"""Requests that are too large, too slow or too many cost only themselves."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection

import psutil
import pytest
from prometheus_client import CollectorRegistry

import rulestream
from rulestream.samples import facts
from rulestream.service.health import Health
from rulestream.service.http import clients, workers
from rulestream.service.http.server import ServerOptions, serving
from rulestream.service.http.worker import OpenModel
from tests.conftest import Cli
from tests.daemon import Server, request
from tests.service.test_api import ROWS

PROBES = "/healthz", "/readyz", "/metrics"
HALF_SENT = b"", b"GET /api/sta", b"POST /api/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n[{"


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("requests"))
    triples = [fact for document in facts.news() for fact in document["facts"]]
    cli("learn", "churn.db", cli.write("churn.jsonl", ROWS), "--target", "churn=yes")
    cli("learn", "news.db", cli.write("news.jsonl", list(facts.news())))
    cli("learn", "graph.db", cli.write("graph.jsonl", triples), "--format", "triples")
    return cli


class Here:
    """A server in this process, whose limits a test can lower."""

    def __init__(self, url, stack):
        self.url, self.address, self._stack = url, ("127.0.0.1", int(url.rpartition(":")[2])), stack

    def get(self, path, *arguments, **query):
        return request(f"{self.url}{path}", *arguments, **query)

    def send(self, data):
        """From a client that reads nothing until the test does."""
        client = self._stack.enter_context(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(60)
        client.connect(self.address)
        client.sendall(data)
        return client

    def accepted(self):
        return [found for found in psutil.Process().net_connections() if found.raddr and found.laddr == self.address]

    def assert_probes_answer(self):
        assert [self.get(path).status for path in PROBES] == [200] * 3


@pytest.fixture
def here(cli):
    def start(model="churn.db", **options):
        health, options = Health(), ServerOptions(listen="127.0.0.1:0", **options)
        health.report("startup", None)
        return Here(stack.enter_context(serving(cli.folder / model, options, health, CollectorRegistry())), stack)

    with ExitStack() as stack:
        yield start
    assert not workers_of(os.getpid())


@contextmanager
def command(cli, model, *options, **env):
    server = Server(cli.folder, "serve", model, *options, env=env)
    try:
        yield server.wait_until_ready()
        if server.process.poll() is None:
            server.stop()
    finally:
        server.kill()


def workers_of(pid):
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            found += [child] * ("rulestream.service.http.worker" in child.cmdline())
    return found


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def read_all(client):
    received = bytearray()
    with suppress(ConnectionError):
        while part := client.recv(1 << 20):
            received += part
    return received


def post(path, body):
    return b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (path, len(body), body)


def empty_lists(count):
    """Three bytes each in a request, and about eighty once read."""
    return b"[" + b"[]," * count + b"[]]"


def test_a_request_may_have_so_many_records_and_no_more(here):
    get = here().get
    assert len(get("/api/predict", [{"calls": 1}] * 100_000).json) == 100_000
    refused = get("/api/predict", [{"calls": 1}] * 100_001)
    assert (refused.status, refused.json) == (413, {"detail": "it has 100,001 records, and a request may have 100,000"})


def test_a_daemon_goes_on_learning_through_large_and_half_sent_requests(broker, start):
    topic, messages = broker.create_topic(), [json.dumps(row).encode() for row in ROWS]
    broker.produce(topic, messages)
    daemon = start(topic, "--format", "table", "--target", "churn=yes", model="live.db").wait_for(400)
    with ExitStack() as stack:
        for number in range(300):
            stack.enter_context(socket.create_connection(daemon.listen.split(":"))).sendall(HALF_SENT[number % 3])
        assert daemon.get("/api/predict", b"[" + b'{"calls":1},' * 2_600_000 + b"{}]").status == 413
        broker.produce(topic, messages)
        daemon.wait_for(800)
        assert [daemon.get(path).status for path in PROBES] == [200] * 3
        daemon.stop()


def test_a_request_that_needs_too_much_memory_is_stopped_and_the_server_goes_on(cli):
    with command(cli, "churn.db", "--request-megabytes", 200) as server:
        refused = server.get("/api/predict", empty_lists(10_000_000))
        assert (refused.status, "needs over 200 MB" in refused.json["detail"]) == (503, True)
        assert len(server.log("request stopped")) == 1
        assert psutil.Process(server.process.pid).memory_info().rss < 200e6
        assert server.get("/api/predict", {"calls": 9}).json[0]["positive"]


def test_requests_that_fit_in_memory_only_one_at_a_time_are_all_answered(here, monkeypatch):
    sizes = {}  # by worker: one that has a request counts as 600 MB
    monkeypatch.setattr(workers._Worker, "resident_bytes", property(lambda worker: sizes.setdefault(worker, 600e6)))
    server = here(request_megabytes=1000)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda calls: server.get("/api/predict", {"calls": calls}), (9, 1, 8, 2)))
    assert [reply.json[0]["positive"] for reply in replies] == [True, False, True, False]
    assert len(sizes) > len(workers_of(os.getpid())) == 1


def test_a_request_that_takes_too_long_is_stopped(here):
    server = here(request_seconds=0.001)
    refused = server.get("/api/rules")
    assert (refused.status, "took over 0.001 s" in refused.json["detail"]) == (503, True)
    assert not workers_of(os.getpid())


def test_a_crowd_at_one_route_holds_up_no_other_and_its_excess_is_refused(here, monkeypatch):
    monkeypatch.setattr(workers, "MOST_REQUESTS", 5)
    server, asking = here(), b"GET /api/rules HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    crowd = [server.send(asking) for _ in range(4)]
    stuck = until(lambda: len(found := workers_of(os.getpid())) == 2 and found)
    for worker in stuck:
        worker.suspend()
    server.assert_probes_answer()
    assert server.get("/api/predict", {"calls": 9}).status == server.get("/api/status").status == 200

    crowd.append(server.send(asking))
    assert "5 requests are waiting" in server.get("/api/rules").json["detail"]
    stuck[0].kill()
    stuck[1].resume()
    assert sorted(read_all(client).split()[1] for client in crowd) == [b"200"] * 4 + [b"503"]


def test_half_sent_requests_are_timed_out(here, monkeypatch, caplog):
    monkeypatch.setattr(clients, "CLIENT_SECONDS", 0.5)
    server = here()
    answered = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\nGET /heal"
    received = map(read_all, [server.send(data) for data in (*HALF_SENT, answered)])
    assert [bytes(data[:12]) for data in received] == [b"", b"", b"", b"HTTP/1.1 200"]
    assert not caplog.records


def test_half_sent_requests_cannot_take_every_connection(here):
    server = here()
    for number in range(300):
        server.send(HALF_SENT[number % 3])
    server.assert_probes_answer()
    assert server.get("/api/predict", {"calls": 9}).status == 200
    assert 200 < len(server.accepted()) <= 256


def test_bodies_on_their_way_share_a_limit_that_small_ones_pass(here, monkeypatch):
    monkeypatch.setattr(clients, "MOST_HELD_BYTES", 1_000_000)
    server, padded = here(), b'{"calls": 9}' + b" " * 600_000
    unfinished = server.send(post(b"/api/predict", padded)[:-1])
    server.assert_probes_answer()
    until(lambda: server.get("/api/predict", padded).status == 503)
    assert server.get("/api/predict", padded.strip()).status == 200
    unfinished.close()
    until(lambda: server.get("/api/predict", padded).status == 200)


def test_a_client_that_does_not_read_holds_no_transaction_and_little_memory(cli, here, monkeypatch):
    shutil.copy(cli.folder / "churn.db", cli.folder / "slow.db")
    server, many = here("slow.db"), json.dumps([{"calls": 9}] * 80_000).encode()
    whole = server.get("/api/predict", many)
    monkeypatch.setattr(clients, "MOST_HELD_BYTES", 1.5 * len(whole.text.encode()))
    slow = server.send(post(b"/api/predict", many))
    assert slow.recv(12) == b"HTTP/1.1 200"
    with closing(sqlite3.connect(cli.folder / "slow.db", timeout=0, isolation_level=None)) as sql:
        sql.execute("CREATE TABLE written (since)")
        assert sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
    assert "large requests and answers" in server.get("/api/predict", many).json["detail"]
    server.assert_probes_answer()
    slow.close()

    monkeypatch.setattr(clients, "CLIENT_SECONDS", 1)
    until(lambda: not server.accepted())
    stalled = server.send(post(b"/api/predict", many))
    assert stalled.recv(12) == b"HTTP/1.1 200"
    until(lambda: not server.accepted())
    assert len(read_all(stalled)) < len(whole.text)


def test_a_kept_connection_sends_each_answer_at_once(here):
    server = here()
    with closing(HTTPConnection(*server.address)) as client:
        client.request("GET", "/healthz")
        client.getresponse().read()
        with socket.fromfd(server.accepted()[0].fd, socket.AF_INET, socket.SOCK_STREAM) as accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.parametrize("model", ["news.db", "graph.db"])
def test_concurrent_requests_get_what_each_would_alone_and_odd_bodies_get_400(here, model):
    server, today = here(model), facts.TODAY["facts"]
    options = {"explain": True, "min_probability": 0.02}
    asked = [("/api/infer", {"facts": today[:size]}, options) for size in range(1, len(today) + 1)]
    asked += [("/api/query", None, {"subject": fact["subject"]}) for fact in next(iter(facts.news()))["facts"][:3]]
    asked.append(("/api/rules", None, {}))

    def answer(question):
        path, body, query = question
        return server.get(path, body, **query)[:2]

    alone = list(map(answer, asked))
    assert ({status for status, _ in alone}, len(set(alone)) > 3) == ({200}, True)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(answer, asked * 8)) == alone * 8
    for odd in (
        b"5",
        b"null",
        b"true",
        b'"subject"',
        b"[5]",
        b"[[5]]",
        b'[{"subject": 1}, 5]',
        b'[["subject"]]',
        b"{}",
    ):
        assert server.get("/api/infer", odd).status == 400, odd


def test_serve_is_not_ready_while_its_model_is_gone(cli):
    model = shutil.copy(cli.folder / "churn.db", cli.folder / "moving.db")
    with command(cli, "moving.db") as server:
        moved = model.rename(model.with_name("moved.db"))
        assert (server.get("/readyz").status, server.get("/readyz").json["troubles"]) == (503, ["model"])
        moved.rename(model)
        server.wait_until_ready()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_the_server(cli, ending):
    with command(cli, "churn.db") as server, socket.create_connection(server.listen.split(":")) as half_sent:
        half_sent.sendall(HALF_SENT[-1])
        assert server.get("/api/rules").status == 200
        (worker,) = workers_of(server.process.pid)
        server.process.send_signal(ending)
        assert server.process.wait() == (0 if ending == signal.SIGTERM else -ending)
        with suppress(psutil.NoSuchProcess):
            until(lambda: worker.status() == psutil.STATUS_ZOMBIE)
        assert {line["level"] for line in server.log()} == {"info"}


@pytest.mark.parametrize("token", ["sesame", "voilà", "пароль", "pass:wörd"])
def test_a_token_and_a_user_name_may_have_any_letters(here, token):
    def status(authorization):
        return get("/api/status", headers={"Authorization": authorization}).status

    get = here(token=token).get
    for encoding in ["utf-8"] + ["latin-1"] * (max(token) <= "ÿ"):
        assert status(f"Bearer {token}".encode(encoding)) == 200
        assert status(b"Basic " + b64encode(f"Zoë:{token}".encode(encoding))) == 200
        assert status(f"Bearer {token[:-1]}é".encode(encoding)) == 401
    assert status("Basic é") == status("Basic") == status("Bearer") == 401


@pytest.mark.parametrize("token", ["sesame ", "two\tparts", "caf\udce9"], ids=ascii)
def test_a_token_that_cannot_be_sent_is_refused_at_the_start(cli, token):
    assert "token" in cli.refuses(
        "serve", "churn.db", "--listen", "127.0.0.1:0", status=2, env={"RULESTREAM_TOKEN": token}
    )


def test_a_worker_answers_from_the_file_as_it_is_now(tmp_path):
    path, other = tmp_path / "m.db", tmp_path / "other.db"
    rulestream.open(other).learn([["tea", "rum"]] * 9 + [["gin"]] * 9)
    model = rulestream.open(path)
    model.learn([["tea", "jam"]] * 9 + [["gin"]] * 9)
    with closing(OpenModel(path)) as kept:
        assert kept.recommend(["tea"])[0]["item"] == "jam"
        model.learn([["tea", "milk"]] * 90 + [["gin"]] * 90)
        assert kept.recommend(["tea"])[0]["item"] == "milk"
        model.restore(other)
        assert kept.recommend(["tea"])[0]["item"] == "rum"
        path.unlink()
        with pytest.raises(rulestream.RulestreamError, match="no model"):
            kept.rules()
