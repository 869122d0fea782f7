"""Every feature through every interface, on an input and on ten renamed copies of it, and the first run."""

import gzip
import json
import os
import shlex
import sys
from contextlib import chdir
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import kafka
from benchmarks.timing import COMMAND, DATA, best, header, measured, ms, process, row, timed, times
from rulestream import AssociationLearner, FactLearner, GraphLearner, RuleClassifier
from tests.daemon import Server

COMMANDS = """
learn invoices.db invoices.csv --key InvoiceNo --item StockCode --where Quantity>0 --min-support 0.005
rules invoices.db
rules invoices.db --all --min-confidence 0.4 --output csv
rules invoices.db --negative
rules invoices.db --top 100 --sort leverage
itemsets invoices.db --closed
recommend invoices.db 85123A 22423
changes invoices.db
evaluate invoices.db
export invoices.db --to pmml
report invoices.db invoices.html
backup invoices.db copy.db
combine whole.db invoices.db
learn events.db events.jsonl --format events
learn bank.db bank.csv --format table
learn bank.db --target 'term deposit=yes'
tune bank.db
predict bank.db bank.csv --output csv
evaluate bank.db bank.csv
report bank.db bank.html
learn news.db news.jsonl
infer news.db news.jsonl --output jsonl
query news.db --predicate country
review news.db
tune news.db
export news.db --to problog
report news.db news.html
learn graph.db graph.tsv --format triples
query graph.db --subject Q42 --explain
query graph.db --predicate P27
report graph.db graph.html
"""


def lines(name):
    with gzip.open(DATA / name, "rt") as file:
        yield from file


def write_inputs(copies):
    """A copy has keys, documents and entities of its own, and shares the items, columns and predicates."""
    marks = ["", *(f"c{copy}" for copy in range(1, copies))]

    def write(name, source, rename, has_header=False, most=None):
        rows = list(lines(source))[:most]
        with Path(name).open("w") as file:
            file.writelines(rows[:has_header])
            file.writelines(rename(line, mark) for mark in marks for line in rows[has_header:])

    def event(line, mark):
        player, _, time, action = line.split("\t")
        return (
            json.dumps({"key": mark + player, "time": time, "event": action.strip()}) + "\n" if time != "time" else ""
        )

    def document(line, mark):
        old = json.loads(line)
        facts = [fact | {end: mark + fact[end] for end in ("subject", "object")} for fact in old["facts"]]
        return json.dumps({"id": f"{mark}{old['id']}", "facts": facts}) + "\n"

    write("invoices.csv", "baskets/online_retail.csv.gz", lambda line, mark: mark + line, True, 200_000)
    write("events.jsonl", "baskets/waves_events.tsv.gz", event)
    write("bank.csv", "tables/bank_test.csv.gz", lambda line, _: line, True)
    write("news.jsonl", "documents/hidden30_stream.jsonl.gz", document, most=1000)
    write("graph.tsv", "graphs/codex-s/train.tsv.gz", lambda line, mark: mark + line.replace("\tQ", f"\t{mark}Q"))


def by_command():
    for line in COMMANDS.strip().splitlines():
        seconds, _, gigabytes = measured(*shlex.split(line))
        yield f"`{line.partition(' --key')[0]}`", seconds, gigabytes


def by_http():
    record = pd.read_csv("bank.csv", nrows=1).to_json(orient="records")
    document = Path("news.jsonl").read_bytes().partition(b"\n")[0]
    for model, path, body, query in (
        ("invoices.db", "/api/status", None, {}),
        ("invoices.db", "/api/rules", None, {}),
        ("invoices.db", "/api/recommend", None, {"item": "85123A"}),
        ("bank.db", "/api/predict", record.encode(), {}),
        ("news.db", "/api/infer", document, {}),
        ("news.db", "/api/query", None, {"document": json.loads(document)["id"]}),
        ("graph.db", "/api/query", None, {"subject": "Q42"}),
    ):
        server = Server(Path(), "serve", model).wait_until_ready()
        server.get(path, body, **query)
        seconds, reply = best(server.get, path, body, **query)
        server.stop()
        assert reply.status == 200, reply.text
        yield f"HTTP `{path}` on {model}", seconds, None


def by_python():
    invoices, bank = pd.read_csv("invoices.csv", dtype=str), pd.read_csv("bank.csv")
    documents = list(map(json.loads, Path("news.jsonl").read_text().splitlines()))
    triples = [line.split("\t") for line in Path("graph.tsv").read_text().splitlines()]
    baskets, reader, graph = AssociationLearner(0.005), FactLearner(), GraphLearner()
    for name, job in {
        "AssociationLearner": lambda: baskets.update(invoices, key="InvoiceNo", item="StockCode").rules().to_pandas(),
        "RuleClassifier": lambda: RuleClassifier().fit(bank.iloc[:, :-1], bank.iloc[:, -1]).predict(bank.iloc[:, :-1]),
        "FactLearner": lambda: (reader.update(documents), reader.infer(documents)),
        "GraphLearner": lambda: (graph.update(triples), graph.query(subject="Q42")),
    }.items():
        yield f"Python `{name}`", timed(job)[0], None


def is_current(daemon, messages):
    read = sum(position["offset"] for position in daemon.state("positions").values())
    return read == messages and daemon.state("status")["records"] == daemon.state("totals")["records"]


def by_kafka(broker):
    fields = "subject", "predicate", "object"
    triples = (dict(zip(fields, line.split("\t"), strict=True)) for line in Path("graph.tsv").read_text().splitlines())
    for format, messages in {
        "events": Path("events.jsonl").read_text().splitlines(),
        "table": pd.read_csv("bank.csv").to_json(orient="records", lines=True).splitlines(),
        "documents": Path("news.jsonl").read_text().splitlines(),
        "triples": list(map(json.dumps, triples)),
    }.items():
        kafka.produce(broker, topic := broker.create_topic(), messages)
        with kafka.daemon(broker, topic, format) as daemon:
            seconds = timed(daemon.wait, partial(is_current, daemon, len(messages)), pause=0.05)[0]
            yield f"Kafka, {format}", seconds, daemon.metrics()["process_resident_memory_bytes",] / 2**30


def first_run():
    with TemporaryDirectory() as cache:
        first, second = (timed(process, COMMAND, "demo", env=os.environ | {"NUMBA_CACHE_DIR": cache})[0] for _ in "12")
    header("`demo` with no compiled kernels", "Again", "Ratio")
    row(f"{first:.1f} s", f"{second:.1f} s", times(first / second))


def main():
    results = {}
    with kafka.broker() as broker:
        for copies in (1, 1, 10):  # the first pass compiles
            with TemporaryDirectory() as folder, chdir(folder):
                write_inputs(copies)
                results[copies] = []
                for name, seconds, gigabytes in chain(by_command(), by_http(), by_python(), by_kafka(broker)):
                    print(f"{copies}x {name}: {ms(seconds)}", file=sys.stderr)
                    results[copies].append((name, seconds, gigabytes))
    header("Job", "1x", "10x", "Growth", "Memory at 1x", "at 10x")
    for (name, small, *less), (_, large, *more) in zip(results[1], results[10], strict=True):
        memory = (f"{1024 * gigabytes:,.0f} MB" if gigabytes else "" for gigabytes in (*less, *more))
        row(name, ms(small), ms(large), times(large / small), *memory)
    print()
    first_run()
