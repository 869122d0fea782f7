"""A model is the same however its stream is batched, stopped or shared out, and holds nothing that has left."""

import json
import random
import sqlite3
import tracemalloc
from contextlib import closing
from math import inf
from time import monotonic

import numpy as np
import pandas
import pytest

from rulestream import AssociationLearner
from rulestream.errors import UsageError
from rulestream.models import combining, inspection
from rulestream.models.association import learner as association
from rulestream.models.association import state
from rulestream.models.association import window as basket_window
from rulestream.models.association import writer as association_writer
from rulestream.models.association.tables import ItemsetTable
from rulestream.models.executors import LocalExecutor
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.records import Message
from tests.transactions.oracle import count_itemsets, listed

START = 1_700_000_000
SETTINGS = {
    "baskets": {},
    "long": {"key": ["key"], "item": "event", "time": "time"},
    "events": {"gap": "20s"},
    "table": {"time": "time"},
}


def feed(path, batches, stop=True, **settings):
    """Without a `stop`, the model is left as a kill would leave it."""
    with Writer(path) as writer:
        writer.start(writer.settings.updated(Settings(**SETTINGS[settings["format"]] | settings), discard=True))
        format = writer.settings.new_format()
        for records in batches:
            decoded = format.from_messages([Message(json.dumps(record).encode()) for record in records], JSON)
            assert not decoded.problems
            writer.commit(Chunk(decoded.batch, {}))
        if stop:
            writer.publish()
    return path


def counts(path):
    with Store(path) as store:
        return listed(ItemsetTable(state.itemsets(store)))


def everything(path):
    with Store(path) as store:
        status, baskets = inspection.status(store), association_writer.restore(store).baskets.plain().as_lists()
    figures = {name: status[name] for name in ("records", "rejected", "window_records", "late", "cuts")}
    return figures, counts(path), list(map(sorted, baskets))


def text_of(path):
    """Whatever the model's tables hold."""
    with closing(sqlite3.connect(path)) as sql:
        tables = [name for (name,) in sql.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return repr([sql.execute(f"SELECT * FROM {table}").fetchall() for table in tables])


def record(format, rng, number, time):
    items = [f"i{int(number / 50 + rng.expovariate(0.4))}" for _ in range(3)]
    if format == "table":
        now_and_then = {f"y{number // 150 % 3}": rng.random() * number} if rng.random() < 0.4 else {}
        return {"time": time, "x": number + 99 * rng.random(), "z": rng.choice([1, "1", 2, "b"]), **now_and_then}
    key = str(rng.randrange(rng.choice([3, 12, 200])))
    return {"time": time, "items": items} if format == "baskets" else {"time": time, "key": key, "event": items[0]}


def cut(records, rng, sizes):
    first = 0
    while first < len(records):
        yield records[first : (first := first + rng.choice(sizes))]


@pytest.mark.parametrize("window", ["all", "70", "2m", "15s"])
@pytest.mark.parametrize("format", SETTINGS)
@pytest.mark.parametrize("seed", range(2))
def test_batches_and_kills_change_nothing(tmp_path, monkeypatch, format, window, seed):
    monkeypatch.setattr(basket_window, "FIRST_CHECK", 100)
    monkeypatch.setattr(basket_window, "FEWEST_BETWEEN_CHECKS", 35)
    monkeypatch.setattr(association, "MOST_ITEMS", 5)
    rng, settings = random.Random(seed), {"format": format, "window": window, "min_count": 1}
    slips = rng.choices([0, -8, -40, -200, 9000], [70, 15, 9, 5, 1], k=700)
    records = [record(format, rng, n, START + n + 500 * (n > 300) + slip) for n, slip in enumerate(slips)]
    for life in cut(records, rng, [40, 150]):
        feed(tmp_path / "cut.db", cut(life, rng, [1, 2, 9, 60]), stop=rng.random() < 0.3, **settings)
    whole = everything(feed(tmp_path / "whole.db", [records], **settings))
    assert everything(feed(tmp_path / "cut.db", [], **settings)) == whole
    assert whole[1] == count_itemsets(whole[2], 1, 3) != {}


def sessions_of(events, gap, span):
    """Sort each key's events, cut them at the pauses, and keep what ends inside the window."""
    sessions, newest = [], max(event["time"] for event in events)
    for event in sorted(events, key=lambda event: (event["key"], event["time"])):
        last = sessions[-1][-1] if sessions else None
        if not last or last["key"] != event["key"] or event["time"] - last["time"] > min(gap, span - 1):
            sessions.append([])
        sessions[-1].append(event)
    return [[event["event"] for event in session] for session in sessions if session[-1]["time"] > newest - span]


@pytest.mark.parametrize(("format", "gap"), [("events", 20), ("events", 90), ("long", inf)])
@pytest.mark.parametrize("lag", [0, 25, 100, 500])
@pytest.mark.parametrize("seed", range(2))
def test_shards_equal_one_model_whatever_the_lag_and_the_order_of_the_rows(tmp_path, format, gap, lag, seed):
    def arrival(event):
        """The keys that end in b are the second shard's, which lags. Any row may be half a window out of order."""
        return event["time"] + rng.uniform(0, 30) + min(lag, 25) * event["key"].endswith("b")

    rng, span = random.Random(seed), 60
    settings = {"format": format, "window": f"{span}s", "min_count": 1} | ({"gap": f"{gap}s"} if gap < inf else {})
    events = [
        {"key": f"{rng.randrange(150)}{rng.choice('ab')}", "time": START + n // 5, "event": f"e{rng.randrange(9)}"}
        for n in range(1500)
    ]
    events = [event for event in events if event["key"].endswith("a") or event["time"] < START + 310 - lag]
    events.sort(key=arrival)
    parts = [[event for event in events if event["key"].endswith(shard)] for shard in "ab"]
    shards = [feed(tmp_path / f"{n}.db", cut(part, rng, [5, 90]), **settings) for n, part in enumerate(parts)]
    combining.combine(tmp_path / "whole.db", shards, LocalExecutor())
    one = feed(tmp_path / "one.db", cut(events, rng, [5, 90]), **settings)
    assert counts(tmp_path / "whole.db") == counts(one) == count_itemsets(sessions_of(events, gap, span), 1, 3)


@pytest.mark.parametrize("format", ["long", "events"])
def test_every_row_of_a_late_basket_is_late(tmp_path, format):
    usual = [{"key": str(n), "time": START + n, "event": "tea"} for n in range(100)]
    late = [{"key": "late", "time": START + 35, "event": f"i{n}"} for n in range(20)]
    figures, itemsets, _ = everything(feed(tmp_path / "m.db", [usual + late], format=format, window="60s"))
    assert (figures["late"], itemsets) == (20, {("tea",): 60})


def test_an_invoice_with_a_stray_time_has_one_vote(tmp_path):
    lines = [{"key": "stray", "time": START + 9 * 3600, "event": f"i{n}"} for n in range(100)]
    usual = [{"key": str(n), "time": START + n, "event": "tea"} for n in range(200)]
    path = feed(tmp_path / "m.db", [usual[:100] + lines + usual[100:]], format="long", window="1h")
    assert counts(path) == {("tea",): 200}


@pytest.mark.parametrize("format", ["long", "events"])
def test_a_key_stops_at_the_most_items_across_batches_and_restarts(tmp_path, format):
    events = [{"key": "k", "time": START, "event": f"e{n}"} for n in range(24_000)]
    others = [{"key": key, "time": START, "event": "e5"} for key in "klmno"]
    feed(tmp_path / "m.db", [events[:6000], events[6000:12_000]], format=format)
    figures, itemsets, baskets = everything(feed(tmp_path / "m.db", [events[12_000:] + others], format=format))
    assert (figures["rejected"], itemsets, list(map(len, baskets))) == (14_000, {("e5",): 5}, [10_000, 1, 1, 1, 1])


def test_a_file_and_a_frame_stop_at_the_most_items_too(cli):
    cli.write("l.csv", "order,product\n" + "".join(f"1,p{n}\n" for n in range(10_002)) + "2,p0\n")
    settings = Settings(format="long", key=["order"], item="product", min_count=2)
    with Writer(cli.folder / "m.db") as writer:
        writer.start(settings)
        (chunk,) = FileSource(File(str(cli.folder / "l.csv")), settings.new_format())
        rejects = writer.commit(chunk).rejects
        writer.publish()
    assert [reject.position for reject in rejects] == [10_002, 10_003]
    assert "10,001 items, and a basket may have 10,000" in rejects[0].reason
    assert counts(cli.folder / "m.db") == {("p0",): 2}
    with pytest.raises(UsageError, match="row 10000"):
        AssociationLearner().update(pandas.DataFrame({"k": 1, "i": range(10_001)}), key="k", item="i")


def test_memory_and_the_file_follow_the_cells(tmp_path):
    usual = [{"time": START, "x": n % 97, "plan": "ab"[n % 2]} for n in range(20_000)]
    wide = {"time": START} | {f"wide{n}": n for n in range(5000)}
    novel = [{"time": START, f"new{n}": n} for n in range(3000)]
    path = feed(tmp_path / "m.db", [usual], format="table", max_itemsets=1000)
    tracemalloc.start()
    feed(path, [[*usual[:500], wide], novel], stop=False, format="table")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000_000  # whole columns would take 1,500,000,000
    assert path.stat().st_size < 1_500_000
    assert counts(feed(path, [], format="table"))["plan=a",] == 10_250


def test_a_row_may_have_so_many_fields():
    rows = [{f"f{n}": n for n in range(size)} for size in (10_001, 10_000)]
    decoded = Settings(format="table").new_format().from_messages([Message(json.dumps(r).encode()) for r in rows], JSON)
    assert decoded.problems == {0: "it has 10,001 fields, and a row may have 10,000"}
    assert sum(decoded.batch.numbers.sizes.values()) == 10_000


def test_columns_that_have_left_are_freed():
    learner = AssociationLearner(window=100)
    for number in range(300):
        learner.update(pandas.DataFrame({f"c{number}": np.arange(100)}))
    assert learner.baskets.ranges.cuts.keys() == learner.baskets.contents().numbers.keys() == {"c299"}
    assert learner.baskets.cells.used < 11_000


def with_secrets(format):
    def one(number):
        name, time = "secret" if number < 20 else "plain", START + number
        return {
            "baskets": {"time": time, "items": [name]},
            "table": {"time": time, "who": name, f"{name} number": number},
        }.get(format, {"time": time, "key": f"{name} key {number // 2}", "event": name})

    return list(map(one, range(300)))


@pytest.mark.parametrize("window", ["100", "120s"])
@pytest.mark.parametrize("format", SETTINGS)
def test_a_name_that_has_left_is_gone_from_the_model(tmp_path, format, window):
    records, path = with_secrets(format), tmp_path / "m.db"
    assert "secret" in text_of(feed(path, [records[:100]], format=format, window=window))
    assert "secret" not in text_of(feed(path, [records[100:]], format=format, window=window))
    assert "plain" in text_of(path)


def test_the_name_of_a_text_column_leaves_with_its_last_cell(cli):
    cli("learn", "m.db", cli.write("a.csv", "secret,zip\n007,007\n"), "--format", "table", "--window", 9)
    cli("learn", "m.db", cli.write("b.csv", "zip,age\n" + "1000,5\n" * 9))
    assert b"secret" not in (cli.folder / "m.db").read_bytes()
    with Store(cli.folder / "m.db") as store:
        assert store.get("habits")["text"] == ["zip"]


def test_a_running_model_erases_names_without_a_stop(tmp_path):
    settings, records = Settings(format="baskets", window="100"), with_secrets("baskets")
    with Writer(tmp_path / "m.db") as writer:
        writer.start(settings)
        messages = [Message(json.dumps(record).encode()) for record in records]
        writer.commit(Chunk(settings.new_format().from_messages(messages, JSON).batch, {}))
        assert "secret" in text_of(tmp_path / "m.db")
        deadline = monotonic() + 60
        while "secret" in text_of(tmp_path / "m.db") and monotonic() < deadline:
            if writer.model.stale:
                writer.publish(wait=False)
        assert "secret" not in text_of(tmp_path / "m.db")


def test_a_number_and_its_text_count_the_same_everywhere(tmp_path):
    rows = [{"time": START, "code": code, "plan": "a"} for code in [1, "1"] * 10]
    rows += [{"time": START, "code": 2, "plan": "b"}] * 20
    path = feed(tmp_path / "m.db", [rows], format="table")
    combining.combine(tmp_path / "whole.db", [path], LocalExecutor())
    assert counts(path)["code=1", "plan=a"] == 20
    assert counts(tmp_path / "whole.db") == counts(path)
    with Store(path) as store:
        learner = association_writer.restore(store)
    assert set(learner.rules(top=10, sort="count")["count"]) == {20}
    assert listed(learner.split(20)[0].itemsets())["code=1",] == 20


def test_the_order_of_the_shards_does_not_matter(cli):
    for name, start in (("a", 0), ("b", 100)):
        feed(cli.folder / f"{name}.db", [[{"x": start + n} for n in range(100)]], format="table")
    (cli.folder / "b.db").chmod(0o600)
    for order in ("ab", "ba"):
        combining.combine(cli.folder / f"{order}.db", [cli.folder / f"{name}.db" for name in order], LocalExecutor())
        assert (cli.folder / f"{order}.db").stat().st_mode & 0o777 == 0o600
    assert counts(cli.folder / "ab.db") == counts(cli.folder / "ba.db")


def test_rules_imported_into_any_shard_are_in_the_whole(cli):
    for name in "ab":
        cli("import", f"{name}.db", cli.write(f"{name}.pl", f"0.7::from_{name}(X, Y) :- knows(X, Y).\n"))
    combining.combine(cli.folder / "whole.db", [cli.folder / "a.db", cli.folder / "b.db"], LocalExecutor())
    rules = cli("export", "whole.db", "--to", "problog").out
    assert "from_a" in rules
    assert "from_b" in rules
