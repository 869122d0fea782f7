"""Whenever records are dropped or results fall behind, a probe, a metric and the log say so."""

import json
import signal
import time
from threading import Event

import pytest

from rulestream.samples import facts
from rulestream.service import drops, monitor
from rulestream.service.health import Health
from rulestream.storage import background
from tests.daemon import BASKETS, with_sitecustomize
from tests.service.streams import START

HOUR = 3_600_000

# Python runs this at its start. The function then fails for as long as the file exists.
SITECUSTOMIZE = """
import os, {module}

def failing(*arguments, real={module}.{function}, **options):
    if os.path.exists("failing"):
        raise MemoryError
    return real(*arguments, **options)

{module}.{function} = failing
"""


def encoded(records):
    return [json.dumps(record).encode() for record in records]


def wait_for_trouble(daemon, part):
    """Returns its reason."""
    daemon.wait(lambda: daemon.get("/readyz").status == 503 and daemon.get("/readyz").json["troubles"] == [part])
    assert (daemon.metrics()["rulestream_trouble", part], daemon.get("/healthz").status) == (1, 200)
    return next(line["reason"] for line in daemon.log("trouble") if line["part"] == part)


def test_floods_of_rejects_and_of_late_records_are_troubles_until_they_pass(broker, start):
    def baskets(count, time):
        return encoded([{"items": ["tea", "jam"], "time": time}] * count)

    topic, now = broker.create_topic(), round(time.time() * 1000)
    broker.produce(topic, [*baskets(1000, now), b"bad", *baskets(1, now - 2 * HOUR)])
    daemon = start(topic, *BASKETS, "--window", "1h").wait_for(1001).wait_until_ready()
    assert [[line["total"] for line in daemon.log(event)] for event in ("rejected", "late")] == [[1], [1]]
    for part, flood in (("rejects", [b"bad"] * 300), ("late", baskets(300, now - 2 * HOUR))):
        broker.produce(topic, flood)
        wait_for_trouble(daemon, part)
        broker.produce(topic, baskets(1000, now))
        daemon.wait_until_ready()
    assert daemon.metrics()["rulestream_late_records_total",] == 301
    assert [line["part"] for line in daemon.log("recovered")] == ["rejects", "late"]


def test_a_replay_of_several_partitions_is_no_flood_and_a_jump_in_time_is_logged(broker, start):
    topic, minutes = broker.create_topic(3), [{"items": ["tea"], "time": START + n * 60_000} for n in range(3000)]
    broker.produce(topic, encoded(minutes), partitions=3)
    daemon = start(topic, *BASKETS, "--window", "5h").wait_for(3000).wait_until_ready()
    assert (daemon.state("status")["window_records"], daemon.log("trouble")) == (300, [])
    assert daemon.metrics()["rulestream_late_records_total",] > 1000

    broker.produce(topic, encoded([{"items": ["tea"], "time": "2026-06-01"}] * 25))
    daemon.wait(lambda: daemon.log("window shrank"))
    assert (
        daemon.log("window shrank")[0]["event_time"] == daemon.state("status")["event_time"] == "2026-06-01T00:00:00Z"
    )
    broker.produce(topic, encoded(minutes[-100:]), partitions=3)
    wait_for_trouble(daemon, "late")


def test_a_wrong_format_or_time_field_stops_the_daemon_and_can_be_corrected(broker, start):
    topic = broker.create_topic()
    broker.produce(topic, encoded({"fare": n % 7, "pickup": START + n * HOUR} for n in range(200)))
    table = "--format", "table", "--window", "1d", "--time"
    for options, cause in [
        (["--format", "triples"], "subject"),
        ([*table, "pickup_time"], "its pickup_time is missing"),
    ]:
        daemon = start(topic, *options)
        assert (daemon.process.wait(), cause in daemon.log("failed")[0]["reason"]) == (1, True)
    daemon = start(topic, *table, "pickup").wait_for(200)
    assert daemon.state("status")["window_records"] == 24


STORIES = list(facts.news())
SHOPPING = [["gin", "tonic"], ["rum"], ["rum"]] * 100
TRIPLES = [{"subject": f"a{n}", "predicate": name, "object": f"b{n}"} for n in range(100) for name in "pq"]


@pytest.mark.parametrize(
    ("module", "function", "options", "records"),
    [
        ("models.documents.fitting", "DocumentFitter.program", ["--format", "documents"], STORIES),
        ("models.graph.fitting", "GraphFitter.done", ["--format", "triples"], TRIPLES),
        (
            "models.classification.learner",
            "ClassLearner.fit",
            [*BASKETS, "--target", "tonic", "--tune-every", "never"],
            SHOPPING,
        ),
        ("rules.association.counter", "ItemsetCounter.itemsets", BASKETS, SHOPPING),
        ("storage.store", "Store.publish", BASKETS, SHOPPING),
    ],
    ids=["documents", "graph", "classes", "mining", "publishing"],
)
def test_a_failed_fit_leaves_the_last_rules_and_is_tried_again(cli, broker, start, module, function, options, records):
    topic = broker.create_topic()
    cli.write("sitecustomize.py", SITECUSTOMIZE.format(module=f"rulestream.{module}", function=function))
    broker.produce(topic, encoded(records))
    daemon = start(topic, *options, env=with_sitecustomize(cli.folder)).wait_for(len(records))
    daemon.wait(lambda: daemon.state("status").get("rules", True))
    rules = cli.json("rules", "m.db")
    assert rules

    cli.write("failing", "")
    broker.produce(topic, encoded(records[:10]))
    assert "out of memory" in wait_for_trouble(daemon, "fitting")
    broker.produce(topic, encoded(records[:10]))
    daemon.wait_for(len(records) + 20, "totals")
    assert cli.json("rules", "m.db") == rules

    (cli.folder / "failing").unlink()
    daemon.wait_for(len(records) + 20).wait_until_ready().stop()
    assert [line["part"] for line in daemon.log("recovered")] == ["fitting"]


@pytest.mark.parametrize("lost", ["m.db", "m.db-wal", "moved"])
def test_a_daemon_whose_model_is_deleted_or_moved_stops_and_says_why(cli, broker, start, lost):
    topic = broker.create_topic()
    broker.produce(topic, encoded(SHOPPING))
    daemon = start(topic).wait_for(len(SHOPPING)).wait_until_ready()
    daemon.model.rename(cli.folder / "moved.db") if lost == "moved" else (cli.folder / lost).unlink()
    assert daemon.process.wait() == 1
    assert "was deleted, moved or replaced" in daemon.log("failed")[0]["reason"]
    if survivor := {"moved": "moved.db", "m.db-wal": "m.db"}.get(lost):
        assert cli.json("status", survivor)[0]["records"] == len(SHOPPING)
        cli("verify", survivor)


def test_a_failure_that_lasts_stays_one_trouble_while_records_are_stored(cli, broker, start):
    topic = broker.create_topic()
    cli.write(
        "sitecustomize.py",
        SITECUSTOMIZE.format(module="rulestream.models.association.writer", function="AssociationWriter._save")
        + SITECUSTOMIZE.format(module="rulestream.models.association.writer", function="_restore").replace(
            '"failing"', '"no memory"'
        ),
    )
    daemon = start(topic, env=with_sitecustomize(cli.folder)).wait_until_ready()
    for name in ("failing", "no memory"):
        cli.write(name, "")
    broker.produce(topic, encoded(SHOPPING))
    daemon.wait(lambda: "memory" in daemon.get("/readyz").json["troubles"])
    (cli.folder / "no memory").unlink()
    broker.produce(topic, encoded(SHOPPING))
    daemon.wait_for(600, "totals").wait(lambda: daemon.metrics()["rulestream_publish_duration_seconds_count",] >= 6)
    assert [line["part"] for line in daemon.log("recovered")] == ["memory"]
    (cli.folder / "failing").unlink()
    daemon.wait_for(600).wait_until_ready().stop()


def test_sighup_is_a_clean_stop(broker, start):
    ignored = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests themselves may run under nohup
    daemon = start(broker.create_topic()).wait_until_ready()
    signal.signal(signal.SIGHUP, ignored)
    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.process.wait() == 0
    assert [(line["event"], line.get("signal")) for line in daemon.log()[-2:]] == [
        ("stopping", "SIGHUP"),
        ("stopped", None),
    ]


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1000.0

    for module in (background, drops, monitor):
        monkeypatch.setattr(module, "monotonic", lambda: Clock.now)
    return Clock


def test_a_flood_shows_in_a_slow_stream_and_after_a_large_batch_and_ends_in_silence(clock):
    slow, after_backlog = drops.Drops(), drops.Drops()
    after_backlog.add(50_000, 0)
    after_backlog.add(150, 150)
    for count in range(1, 11):
        slow.add(1, 1)
        assert slow.flooded() == (count == 10)
    assert after_backlog.flooded()
    clock.now += 301
    assert (slow.flooded(), after_backlog.flooded()) == (False, False)


def test_a_backlog_is_a_trouble_only_if_it_does_not_shrink(clock):
    health = Health()
    watching = monitor.Monitor(health)
    for lag, behind in zip(
        [0, 9e6, 8e6, 7e6, 6e6, 7e6, 8e6, 4e6, 0, 900, 9000], [0] * 5 + [1, 1] + [0] * 4, strict=True
    ):
        clock.now += 400
        watching.check_lag(lag)
        assert ("lag" in health.troubles) == behind


def test_rules_that_wait_ten_minutes_for_a_fit_are_stale(clock):
    health, released = Health(), Event()
    jobs = [background.BackgroundJob("fitting"), background.BackgroundJob("tuning", may_take_long=True)]
    for job in jobs:
        job.start(released.wait)
    for seconds, watched, stale in [(500, jobs, False), (200, jobs, True), (0, jobs[1:], False)]:
        clock.now += seconds
        monitor.Monitor(health).check_fitting(watched, None)
        assert ("stale" in health.troubles) == stale
    released.set()
