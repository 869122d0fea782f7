"""Files in each shape, limits, shards and alerts, through the API that the commands share."""

import json
import random

import pytest

import rulestream
from rulestream import RulestreamError, SequenceLearner
from rulestream.models import combining
from rulestream.models.executors import LocalExecutor
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from rulestream.stream.records import Message
from rulestream.stream.values.times import format_time
from tests.sequences import logs
from tests.sequences.logs import DELAY, START


def counts(model):
    return {" ".join(row["items"]): row["count"] for row in model.itemsets()}


def learned(folder, name, text, **settings):
    (folder / name).write_text(text)
    model = rulestream.open(folder / "m.db")
    return model, model.learn(folder / name, **{"format": "sequences", "min_count": 1} | settings)


@pytest.mark.parametrize(
    ("name", "text", "settings"),
    [
        ("rows.csv", "key,time,event\nk,2026-01-02,a\nj,2026-01-01,a\nk,2026-01-01,b\n", {}),
        ("untimed.csv", "Event,Key\nb,k\na,j\na,k\n", {}),
        (
            "named.tsv",
            "case\tstep\tat\nNA\ta\t2026-01-02\nNA\tb\t2026-01-01\nj\ta\t2026-01-01\n",
            {"key": "case", "item": "step", "time": "at"},
        ),
        (
            "xes.csv",
            "concept:name,case:concept:name,time:timestamp\na,k,2026-01-02\nb,k,2026-01-01\na,j,2026-01-01\n",
            {},
        ),
        ("clock.csv", "key,time,event\nk,9:00,b\nk,9:00,a\nj,9:00,a\n", {"time": "none"}),
        ("lines.txt", "b a\na\n", {}),
        ("lines.csv", "b,,a\n\na\n", {}),
        ("mixed.jsonl", '{"key": "k", "event": "b"}\n["a"]\n{"key": "k", "event": "a"}\n', {}),
        ("lists.jsonl", '{"items": ["b", "a"]}\n["a"]\n', {}),
        (
            "spmf.txt",
            "@CONVERTED_FROM_TEXT\n@ITEM=1=a\n@ITEM=2=b\n2 -1 1 -1 -2\n# note\n<0> 1 -1 -2\n",
            {"format": None},
        ),
    ],
)
def test_each_shape_of_file_keeps_its_order(tmp_path, name, text, settings):
    model, summary = learned(tmp_path, name, text, **settings)
    assert (counts(model), summary.records, summary.rejected) == ({"a": 2, "b": 1, "b a": 1}, 2, 0)
    model.learn(min_count=2)
    assert counts(model) == {"a": 2}


def test_an_xes_log_needs_no_options_and_counts_each_activity_once(tmp_path):
    rows = [f"k,{'aabb'[n]},{('start', 'complete')[n % 2]},2026-01-0{n + 1}\n" for n in range(4)]
    header = "case:concept:name,concept:name,lifecycle:transition,time:timestamp\n"
    model, _ = learned(tmp_path, "log.csv", header + "".join(rows), format=None)
    assert counts(model) == {"a": 1, "b": 1, "a b": 1}


def test_events_at_one_time_are_in_no_order_also_after_saving(tmp_path):
    model, _ = learned(tmp_path, "s.txt", "1 -1 2 3 -1 -2\n1 4 -1 3 -1 -2\n")
    expected = {"1": 2, "2": 1, "3": 2, "4": 1, "1 2": 1, "1 3": 2, "4 3": 1}
    assert counts(model) == expected
    with model._reading(object, "") as reader:
        reader.learner().save(tmp_path / "saved.db")
    assert counts(rulestream.open(tmp_path / "saved.db")) == expected


def test_what_lacks_columns_or_times_is_refused(tmp_path):
    table = "case,activity\n" + "".join(f"{number},a\n" for number in range(9))
    with pytest.raises(RulestreamError, match="has no column 'key', 'event'"):
        learned(tmp_path, "log.csv", table)
    with pytest.raises(RulestreamError, match="`within` needs a time"):
        SequenceLearner(within="1h").update([["a", "b"]])
    model, _ = learned(tmp_path, "lines.txt", "a b\n")
    with pytest.raises(RulestreamError, match="have no times"):
        model.learn(within="1h")


def test_a_key_that_never_pauses_is_cut_at_the_limit(tmp_path):
    rows = "".join(f"k,{START + second},{'ab'[second % 2]}\n" for second in range(26_000))
    model, summary = learned(tmp_path, "log.csv", f"key,time,event\n{rows}")
    assert (summary.records, summary.rejected, counts(model)["b b a"]) == (5, 0, 5)
    assert any("may have 10,000 events" in note for note in summary.notes)
    assert model.learn().status["window_records"] == 5


def test_a_half_written_last_row_is_taken_back(tmp_path):
    text = "key,time,event\nk,2026-01-01,login\nk,2026-01-02,log"
    assert counts(learned(tmp_path, "log.csv", text)[0]) == {"login": 1, "log": 1, "login log": 1}
    assert counts(learned(tmp_path, "log.csv", f"{text}out\n")[0]) == {"login": 1, "logout": 1, "login logout": 1}


def test_what_leaves_the_window_leaves_the_file(tmp_path):
    rows = [{"key": "secret-key", "event": "secret-event"}, *({"key": f"k{n}", "event": "a"} for n in range(3))]
    model = rulestream.open(tmp_path / "m.db")
    for row in rows:
        model.learn([row], format="sequences", window=3, min_count=1)
    assert b"secret" not in model.path.read_bytes()


@pytest.mark.parametrize("settings", [{"gap": "1h"}, {"target": "outage", "window": "3d"}])
def test_combined_shards_equal_one_model(tmp_path, settings):
    records = logs.planted(0, 600).to_dict("records")
    parts = {"whole": records, "0": [], "1": []}
    for number, record in enumerate(records):  # with no window, even a key may be split between shards
        parts[str((int(record["key"][1:]) if "window" in settings else number) % 2)].append(record)
    for name, part in parts.items():
        rulestream.open(tmp_path / f"{name}.db").learn(part, format="sequences", **settings)
    combining.combine(tmp_path / "all.db", [tmp_path / f"{name}.db" for name in list(parts)[1:]], LocalExecutor())
    whole, combined = (rulestream.open(tmp_path / name) for name in ("whole.db", "all.db"))
    assert list(combined.rules()) == list(whole.rules()) != []
    assert combined.recommend(["warning", "overheat", "outage"])[0]["item"] == "reboot"


@pytest.mark.parametrize("spelling", ["2026-03-04T10:00:00.00000{}", "177260000000000{}", "177260000000000{}000"])
def test_events_within_one_millisecond_keep_their_order(tmp_path, spelling):
    story = [(3, "crash"), (1, "load"), (2, "retry"), (2, "log")]
    rows = [f"{key},{event},{spelling.format(time)}\n" for key in range(9) for time, event in story]
    (tmp_path / "log.csv").write_text("".join(["key,event,event_timestamp\n", *rows]))
    model = rulestream.open(tmp_path / "m.db")
    model.learn(tmp_path / "log.csv", format="sequences")
    model.learn(min_count=9)
    pairs = {tuple(row["items"]) for row in model.itemsets(min_size=2, max_size=2)}
    assert pairs == {("load", "retry"), ("load", "log"), ("load", "crash"), ("retry", "crash"), ("log", "crash")}


def test_a_time_of_day_beside_a_date_is_not_taken_for_seconds(tmp_path):
    (tmp_path / "log.csv").write_text("Date,Time,key,event\n081109,203615,a,read\n081110,010203,a,write\n")
    with pytest.raises(RulestreamError, match="date and time"):
        rulestream.open(tmp_path / "m.db").learn(tmp_path / "log.csv", format="sequences")


def test_class_rules_for_events_do_not_learn_from_what_followed(tmp_path, shared):
    model = rulestream.open(tmp_path / "m.db")
    model.learn(shared / "inputs" / "reboots.csv", format="events", target="outage")
    assert "reboot" not in json.dumps(list(model.rules().head(None)))


@pytest.mark.parametrize("seed", range(3))
def test_class_rules_go_by_the_times_of_events_and_not_by_their_arrival(tmp_path, seed):
    failing = [(0, "ping"), (1, "overheat"), (5, "outage"), (5, "page"), (8, "reboot"), (9, "overheat")]
    events = [
        {"key": key, "time": START + 60 * minute, "event": event}
        for key in range(90)
        for minute, event in (failing if key % 3 == 0 else [(0, "ping")])
    ]
    events += [{"key": key, "time": START, "event": "overheat"} for key in (1, 2, 4)]
    random.Random(seed).shuffle(events)
    events.sort(key=lambda event: event["event"] == "outage")
    model = rulestream.open(tmp_path / "m.db")
    for first in range(0, len(events), 100):
        model.learn(events[first : first + 100], format="events", target="outage")
    assert [(rule["if"], rule["count"]) for rule in model.rules() if rule["weight"] > 0] == [(["overheat"], 30)]


@pytest.mark.parametrize("within", [None, "20m"])
@pytest.mark.parametrize("size", [1, 3, 100])
def test_each_occasion_raises_one_alert_whatever_the_batches_and_restarts(tmp_path, size, within):
    path, later = tmp_path / "m.db", START + 10**7
    rulestream.open(path).learn(logs.planted(0, 500), format="sequences", watch="outage", within=within)
    story = {0: "overheat", 1: "warning", 3: "overheat", 4: "warning", 5: "overheat", 9: "outage", 10: "overheat"}
    story |= {13: "overheat", 12: "warning", 50: "warning", 51: "overheat"}  # the first warning comes late
    events = [
        {"key": key, "time": later + 60 * minute, "event": event} for minute, event in story.items() for key in "xy"
    ]
    alerts, chance = [], random.Random(size)
    with Writer(path) as writer:
        writer.start(settings := Settings.stored(writer.store))
        for first in range(0, len(events), size):
            messages = [Message(json.dumps(event).encode()) for event in events[first : first + size]]
            with writer.transaction():
                writer.commit(Chunk(settings.new_format().from_messages(messages, JSON).batch, {}))
                alerts += [json.loads(message.value) for message in writer.model.alerts()]
            if chance.random() < 0.4:
                writer.recover()
    times = [format_time(1000 * (later + 60 * minute)) for minute in ((3, 13, 51) if within else (3, 13))]
    assert sorted((alert["key"], alert["time"]) for alert in alerts) == [(key, time) for key in "xy" for time in times]
    assert all(alert["if"] == ["warning", "overheat"] and alert["probability"] > 0.7 for alert in alerts)
    assert alerts[0]["delay"] == pytest.approx(DELAY, abs=30)
