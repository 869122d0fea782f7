"""The API on kept connections, beside an empty route of the same framework: idle, and while records trickle in."""

import asyncio
import gzip
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from time import perf_counter, sleep
from urllib.parse import urlencode

import pandas
import psutil

from benchmarks import kafka
from benchmarks.timing import COMMAND, DATA, header, load, process, row
from tests.broker import free_port
from tests.daemon import Server, request

CONNECTIONS, SECONDS, TRICKLE_SECONDS = 4, 5, 30
EMPTY = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/")
async def empty():
    return []
uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="error")
"""


def get(path, **query):
    return f"GET {path}?{urlencode(query, doseq=True)} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post(path, body):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return file.read().splitlines()


def cases():
    """Each job's name, what `learn` takes, different requests, and further messages for its topic."""
    baskets = load("retail")[:2000]
    asked = [get("/api/recommend", item=basket[:5], limit=10) for basket in baskets]
    yield "`recommend`, retail", [DATA / "baskets/retail.dat.gz"], asked, baskets

    rows = pandas.read_csv(DATA / "tables/churn_test.csv.gz").to_dict("records")
    asked = [post("/api/predict", json.dumps(one).encode()) for one in rows]
    yield "`predict`, churn", [DATA / "tables/churn_train.csv.gz", "--target", "churn=yes"], asked, rows

    documents = list(map(json.loads, lines(DATA / "documents/test_input.jsonl.gz")))
    facts = [one["facts"][0] for one in map(json.loads, lines(DATA / "documents/stream.jsonl.gz")) if one["facts"]]
    asked = [get("/api/query", subject=fact["subject"], limit=10) for fact in facts]
    yield "`query`, documents", [DATA / "documents/stream.jsonl.gz"], asked, documents

    [train], [valid] = ((DATA / "graphs/codex-s").glob(f"{part}.*") for part in ("train", "valid"))
    triples = [dict(zip(("subject", "predicate", "object"), line.split("\t"), strict=True)) for line in lines(valid)]
    asked = [get("/api/query", subject=one["subject"], predicate=one["predicate"], limit=10) for one in triples]
    yield "`query`, codex-s", [train, "--format", "triples"], asked, triples


def rate(listen, requests, seconds):
    """Answers a second. The client is only as much of HTTP as that takes, since it shares the cores."""
    waiting = cycle(requests)

    async def client():
        (reader, writer), answers = await asyncio.open_connection(*listen.split(":")), 0
        while perf_counter() < end:
            writer.write(next(waiting))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.startswith(b"HTTP/1.1 200"), body
            answers += 1
        writer.close()
        return answers

    async def clients():
        return sum(await asyncio.gather(*(client() for _ in range(CONNECTIONS))))

    end = perf_counter() + seconds
    return asyncio.run(clients()) / seconds


def empty_rate():
    listen = f"127.0.0.1:{free_port()}"
    with subprocess.Popen([sys.executable, "-c", EMPTY, listen.split(":")[1]]) as server:
        while request(f"http://{listen}/").status != 200:
            sleep(0.1)
        answers = rate(listen, [get("/")], SECONDS)
        server.terminate()
    return answers


def megabytes(server):
    """Those of the workers, which answer the requests."""
    return sum(child.memory_info().rss for child in psutil.Process(server.process.pid).children()) / 1e6


def trickle(broker, topic, messages, stopping):
    sender = kafka.producer(broker)
    for message in messages:
        if stopping.wait(1):
            return
        sender.produce(topic, json.dumps(message).encode())
        sender.flush()


def main():
    empty = empty_rate()
    header("Route", "Answers a second", "Of an empty route", "With a record a second", "Workers' memory", "Then")
    row("an empty route", f"{empty:,.0f}", "", "", "", "")
    with kafka.broker() as broker:
        for name, arguments, requests, messages in cases():
            with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
                process(COMMAND, "learn", "m.db", *arguments, cwd=folder)
                topic, stopping = broker.create_topic(), Event()
                server = Server(Path(folder), "run", "m.db", "--kafka", broker.address, "--topic", topic)
                try:
                    rate(server.wait_until_ready().listen, requests, SECONDS)  # starts the workers
                    idle, memory = rate(server.listen, requests, SECONDS), megabytes(server)
                    pool.submit(trickle, broker, topic, messages, stopping)
                    shares = f"{idle / empty:.0%}", f"{rate(server.listen, requests, TRICKLE_SECONDS) / idle:.0%}"
                    row(name, f"{idle:,.0f}", *shares, f"{memory:,.0f} MB", f"{megabytes(server):,.0f} MB")
                finally:
                    stopping.set()
                    server.kill()
